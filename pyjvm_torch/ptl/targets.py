"""The Android releases, and the file versions that each one accepts."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from pyjvm_torch.errors import UsageError

DEFAULT_TARGET = "lite:2.1.0"


class Release(NamedTuple):
    bytecode_versions: range
    newest_archive_version: int


# Oldest first.
RELEASES = {
    "1.9.0": Release(range(3, 6), 6),
    "1.10.0": Release(range(3, 8), 6),
    "1.12.2": Release(range(4, 10), 10),
    "1.13.1": Release(range(4, 10), 10),
    "2.1.0": Release(range(4, 10), 10),
}

_SHORT = re.compile(r"(lite|full):(.+)")
_COORDINATE = re.compile(r"org\.pytorch:pytorch_android(_lite)?:([^@]+)(?:@aar)?")


@dataclass(frozen=True)
class Target:
    """The AAR that an app ships."""

    lite: bool
    release: str

    @classmethod
    def parse(cls, text: str | Target) -> Target:
        """Read ``lite:2.1.0``, ``full:1.13.1`` or a Gradle coordinate."""
        spelling = str(text).strip().strip("'\"").lower()
        if short := _SHORT.fullmatch(spelling):
            lite, release = short[1] == "lite", short[2].strip()
        elif coordinate := _COORDINATE.fullmatch(spelling):
            lite, release = bool(coordinate[1]), coordinate[2]
        else:
            raise UsageError(
                f"{text!r} is not a target. Write lite:RELEASE or full:RELEASE, such as {DEFAULT_TARGET}, "
                "or a Gradle coordinate, such as org.pytorch:pytorch_android_lite:2.1.0."
            )
        if release not in RELEASES:
            raise UsageError(
                f"{text!r} names a release that is not known. Choose one of {', '.join(reversed(RELEASES))}; "
                "for a release in between, take the nearest older one."
            )
        return cls(lite, release)

    @property
    def coordinate(self) -> str:
        return f"org.pytorch:pytorch_android{'_lite' if self.lite else ''}:{self.release}"

    def older_than(self, release: str) -> bool:
        return _numbers(self.release) < _numbers(release)

    def __str__(self) -> str:
        return f"{'lite' if self.lite else 'full'}:{self.release}"


def _numbers(release: str) -> list[int]:
    return [int(part) for part in release.split(".")]
