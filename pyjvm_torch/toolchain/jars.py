"""Fetches jars and AARs from Maven repositories, each checked against a pinned SHA-256."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from pyjvm_torch import files
from pyjvm_torch.errors import SetupError
from pyjvm_torch.toolchain import cache
from pyjvm_torch.toolchain.maven import repositories as maven
from pyjvm_torch.toolchain.maven.repositories import MIRROR_VARIABLE as MIRROR_VARIABLE

PINS = Path(__file__).with_name("pins")


class Artifact(NamedTuple):
    group: str
    name: str
    version: str
    classifier: str = ""
    packaging: str = "jar"

    @classmethod
    def parse(cls, coordinate: str) -> Artifact:
        """Read Gradle's notation: ``group:name:version[:classifier][@packaging]``."""
        names, _, packaging = coordinate.partition("@")
        return cls(*names.split(":"))._replace(packaging=packaging or "jar")

    @property
    def file_name(self) -> str:
        return "-".join(filter(None, (self.name, self.version, self.classifier))) + f".{self.packaging}"


def pinned(group: str, folder: Path | None = None, *, only: int | None = None) -> list[Path]:
    """The files listed in ``<group>.txt``, in order, downloaded on first use. ``only`` picks one line."""
    pins = _pins(group, folder)
    return [_fetch(*pin) for pin in (pins if only is None else [pins[only]])]


def is_cached(group: str) -> bool:
    return all((cache.root() / "jars" / _entry_name(*pin)).is_dir() for pin in _pins(group))


def artifacts(group: str) -> list[Artifact]:
    return [artifact for artifact, _ in _pins(group)]


def _pins(group: str, folder: Path | None = None) -> list[tuple[Artifact, str]]:
    lines = ((folder or PINS) / f"{group}.txt").read_text(encoding="utf-8").splitlines()
    return [(Artifact.parse(coordinate), digest) for coordinate, digest in map(str.split, lines)]


def _entry_name(artifact: Artifact, digest: str) -> str:
    return f"{artifact.name}-{digest[:16]}"


def _fetch(artifact: Artifact, pinned_digest: str) -> Path:
    def build(staging: Path) -> None:
        digest = files.sha256(download(artifact, staging))
        if digest != pinned_digest:
            raise SetupError(
                f"{artifact.file_name} was downloaded with SHA-256 {digest}, but {pinned_digest} is pinned. "
                f"It was discarded.",
                f"Check your proxy and Maven mirror ({MIRROR_VARIABLE}), then try again.",
            )

    return cache.entry("jars", _entry_name(artifact, pinned_digest), build) / artifact.file_name


def repositories() -> list[str]:
    """The addresses that are asked, in order."""
    return [each.url or each.name for each in maven.configured()]


def download(artifact: Artifact, folder: Path) -> Path:
    """Download into ``folder`` with no check."""
    path = "/".join([*artifact.group.split("."), artifact.name, artifact.version, artifact.file_name])
    maven.download(":".join(artifact[:3]), path, folder / artifact.file_name)
    return folder / artifact.file_name
