"""The Android library that an app ships (``Target``), and which PyTorch stands in for it (``Runtime``)."""

from __future__ import annotations

import enum
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from pyjvm_torch.errors import UsageError

DEFAULT_TARGET = "lite:2.1.0"
DEFAULT_EXECUTORCH_TARGET = "executorch:1.3.1"
DEFAULT_RUNTIME = "release"


class Family(str, enum.Enum):
    """Which library it is. Each has its own interpreter and its own way to load a model."""

    LITE = "lite"
    FULL = "full"
    EXECUTORCH = "executorch"

    @property
    def artifact(self) -> str:
        return _ARTIFACTS[self]

    @property
    def releases(self) -> list[str]:
        """Those that we know and can run, oldest first."""
        return list(EXECUTORCH_RELEASES if self is Family.EXECUTORCH else RELEASES)

    def __str__(self) -> str:
        return self.value


_ARTIFACTS = {
    Family.LITE: "pytorch_android_lite",
    Family.FULL: "pytorch_android",
    Family.EXECUTORCH: "executorch-android",
}


class Flavour(str, enum.Enum):
    """Which of ExecuTorch's AARs it is. All have the same classes and XNNPACK; two add a backend."""

    DEFAULT = ""
    VULKAN = "vulkan"
    QNN = "qnn"

    @property
    def suffix(self) -> str:
        """What it adds to the names of the artifact and of the target."""
        return f"-{self.value}" if self.value else ""


# The name of each AAR in the group org.pytorch.
ARTIFACTS = {
    family.artifact + flavour.suffix: (family, flavour)
    for family in Family
    for flavour in (Flavour if family is Family.EXECUTORCH else [Flavour.DEFAULT])
}
_SHORT_NAMES = {f"{family}{flavour.suffix}": (family, flavour) for family, flavour in ARTIFACTS.values()}


class Release(NamedTuple):
    bytecode_versions: range
    newest_archive_version: int


# PyTorch Mobile's releases, oldest first.
RELEASES = {
    "1.9.0": Release(range(3, 6), 6),
    "1.10.0": Release(range(3, 8), 6),
    "1.11.0": Release(range(3, 9), 9),
    "1.12.2": Release(range(4, 10), 10),
    "1.13.1": Release(range(4, 10), 10),
    "2.1.0": Release(range(4, 10), 10),
}
EXECUTORCH_RELEASES = ("1.0.1", "1.1.0", "1.2.0", "1.3.1", "1.4.1", "1.5.1", "1.6.0")

_SHORT = re.compile(r"([\w-]+):\s*(.+)")
_COORDINATE = re.compile(r"org\.pytorch:([\w-]+):([^@]+)(?:@aar)?")
_VERSION = re.compile(r"[0-9]{1,4}(\.[0-9]{1,4}){1,2}")


@dataclass(frozen=True)
class Target:
    """The AAR that an app ships."""

    family: Family
    # The known release whose rules and runtime apply.
    release: str
    # The app's own version, where that is not ``release``.
    declared: str = ""
    flavour: Flavour = Flavour.DEFAULT

    @classmethod
    def parse(cls, text: str | Target) -> Target:
        """Read ``lite:2.1.0``, ``executorch:1.3.1``, ``executorch-vulkan:1.3.1`` or a Gradle coordinate."""
        spelling = str(text).strip().strip("'\"").lower()
        for pattern, names in ((_SHORT, _SHORT_NAMES), (_COORDINATE, ARTIFACTS)):
            if (found := pattern.fullmatch(spelling)) and found[1] in names:
                family, flavour = names[found[1]]
                return cls.of(family, found[2], flavour)
        raise UsageError(
            f"{text!r} is not a target.",
            f"Write NAME:RELEASE, such as {DEFAULT_EXECUTORCH_TARGET} or {DEFAULT_TARGET}, where the name is "
            f"one of {', '.join(_SHORT_NAMES)}. Or give a Gradle coordinate, such as "
            "org.pytorch:pytorch_android_lite:2.1.0.",
        )

    @classmethod
    def of(cls, family: Family, version: str, flavour: Flavour = Flavour.DEFAULT) -> Target:
        """The target for any version of the family that we can judge. Raises UsageError for the others."""
        release = _judged_as(family, version) if _VERSION.fullmatch(version) else None
        if release is None:
            raise _unknown(family, version)
        return cls(family, release, "" if version == release else version, flavour)

    @property
    def version(self) -> str:
        return self.declared or self.release

    @property
    def artifact(self) -> str:
        return self.family.artifact + self.flavour.suffix

    @property
    def coordinate(self) -> str:
        return f"org.pytorch:{self.artifact}:{self.version}"

    @property
    def is_newer_than_known(self) -> bool:
        """Then ``release`` is only our best guess, where for another patch release it is a sibling."""
        return version_numbers(self.version)[:2] > version_numbers(self.release)[:2]

    @property
    def description(self) -> str:
        """For a headline, which must name the release that was really checked."""
        return f"{self} (judged as {self.release})" if self.declared else str(self)

    def older_than(self, release: str) -> bool:
        return version_numbers(self.release) < version_numbers(release)

    def __str__(self) -> str:
        return f"{self.family}{self.flavour.suffix}:{self.version}"


def _judged_as(family: Family, version: str) -> str | None:
    wanted, newest = version_numbers(version)[:2], family.releases[-1]
    # PyTorch Mobile has had its last release.
    if family is Family.EXECUTORCH and wanted > version_numbers(newest)[:2]:
        return newest
    return next((release for release in family.releases if version_numbers(release)[:2] == wanted), None)


def _unknown(family: Family, version: str) -> UsageError:
    oldest = family.releases[0]
    if (
        family is not Family.EXECUTORCH
        and _VERSION.fullmatch(version)
        and version_numbers(version) < version_numbers(oldest)
    ):
        return UsageError(
            f"PyTorch Android {version} is older than {oldest}, the oldest release that can be checked.",
            f"The target full:{oldest} shows whether a file is damaged or too new even for {oldest}. "
            f"It cannot show that {version} has the file's operators or gives the same numbers: run that "
            "on a device, or upgrade the app.",
        )
    return UsageError(
        f"'{family}:{version}' names a release that is not known.",
        f"Choose one of {', '.join(reversed(family.releases))}.",
    )


def version_numbers(release: str) -> list[int]:
    """Such as [1, 13, 1]. They compare as the versions do."""
    return [int(part) for part in release.split(".")]


@dataclass(frozen=True)
class Runtime:
    """Which PyTorch runs a model: ``release``, ``host``, ``arm64``, or the absolute path of a Python."""

    # A desktop build of the target's own version, in a worker process.
    RELEASE: ClassVar[Runtime]
    # This environment's PyTorch, in this process if Python hosts the JVM.
    HOST: ClassVar[Runtime]
    # The target's own version, built for ARM and run under qemu.
    ARM64: ClassVar[Runtime]
    HELP: ClassVar[str] = (
        "which PyTorch runs the model: release (the target's own version; the default), "
        "host (this environment's), arm64 (the target's version for ARM), or the path of a Python"
    )

    name: str

    @classmethod
    def parse(cls, text: str | os.PathLike[str] | Runtime, base: Path | None = None) -> Runtime:
        """A relative path starts at ``base``, or else at the working folder."""
        spelling = str(text).strip()
        if (named := cls(spelling.lower())) in (cls.RELEASE, cls.HOST, cls.ARM64):
            return named
        path = Path(spelling.replace("\\", "/")).expanduser()
        python = shutil.which(str((base or Path.cwd()) / path)) or shutil.which(str(path))
        if python is None:
            raise UsageError(
                f"Unknown runtime {spelling!r}.",
                "Use release, host, arm64, or the path of a Python that has torch.",
            )
        return cls(os.path.abspath(python))  # noqa: PTH100 - a venv's Python is a link that must stay one.

    @property
    def is_targets_version(self) -> bool:
        """Whether we install it, at the version of the target's release."""
        return self in (Runtime.RELEASE, Runtime.ARM64)

    @property
    def python(self) -> Path | None:
        """The Python that the user named, if any."""
        return None if self.is_targets_version or self == Runtime.HOST else Path(self.name)

    def __str__(self) -> str:
        return self.name


Runtime.RELEASE, Runtime.HOST, Runtime.ARM64 = map(Runtime, ("release", "host", "arm64"))
