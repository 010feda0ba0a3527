"""Fetches jars and AARs from Maven repositories, each checked against a pinned SHA-256."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pyjvm_torch import files
from pyjvm_torch.errors import SetupError
from pyjvm_torch.toolchain import cache

PINS = Path(__file__).with_name("pins")
MIRROR_VARIABLE = "PYJVM_TORCH_MAVEN_MIRROR"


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


def pinned(group: str, folder: Path | None = None) -> list[Path]:
    """The files listed in ``<group>.txt``, in order, downloaded on first use."""
    return [_fetch(artifact, digest) for artifact, digest in _pins(group, folder)]


def is_cached(group: str) -> bool:
    return all((cache.root() / "jars" / _entry_name(*pin)).is_dir() for pin in _pins(group))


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
                f"It was discarded. Check your proxy and Maven mirror ({MIRROR_VARIABLE}), then try again."
            )

    return cache.entry("jars", _entry_name(artifact, pinned_digest), build) / artifact.file_name


def download(artifact: Artifact, folder: Path) -> Path:
    """Download into ``folder`` with no check."""
    import requests

    with tempfile.TemporaryDirectory(dir=folder) as repository:
        component = (
            maven(Path(repository)).project(artifact.group, artifact.name).at_version(artifact.version)
        )
        try:
            downloaded = component.artifact(artifact.classifier, artifact.packaging).resolve()
        except (RuntimeError, requests.RequestException) as error:
            raise SetupError(
                f"Cannot download {':'.join(artifact[:3])}: {hide_passwords(error)}. "
                f"Check the network, or name repositories that have it in {MIRROR_VARIABLE}."
            ) from None
        return Path(downloaded).rename(folder / artifact.file_name)


def hide_passwords(text: object) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", str(text))


def maven(repository: Path) -> Any:
    """A jgo context that downloads into ``repository``."""
    from jgo.maven import MavenContext, PythonResolver

    return MavenContext(
        resolver=PythonResolver(progress_callback=_progress),
        repo_cache=repository,
        local_repos=[],
        remote_repos={str(index): url.rstrip("/") for index, url in enumerate(repositories())},
        timeout=60,
    )


def repositories() -> list[str]:
    """The addresses in our variable, where ``central`` stands for the default; else just the default."""
    named = os.environ.get(MIRROR_VARIABLE, "").replace(",", " ").split() or ["central"]
    return [_central() if address == "central" else address for address in named]


def _central() -> str:
    """Maven Central, or its mirror in the user's Maven settings, which jgo does not read."""
    from xml.etree import ElementTree

    from jgo.constants import MAVEN_CENTRAL_URL

    settings = Path.home() / ".m2" / "settings.xml"
    try:
        mirrors = ElementTree.parse(settings).findall("{*}mirrors/{*}mirror") if settings.is_file() else []
    except ElementTree.ParseError as error:
        raise SetupError(
            f"{settings} is not valid XML ({error}). Mend it, or set {MIRROR_VARIABLE}."
        ) from None
    for mirror in mirrors:
        mirrored = {name.strip() for name in mirror.findtext("{*}mirrorOf", "").split(",")}
        if mirrored & {"*", "external:*", "central"} and "!central" not in mirrored:
            return mirror.findtext("{*}url", "").strip()
    return str(MAVEN_CENTRAL_URL)


@contextlib.contextmanager
def _progress(file_name: str, size: int) -> Iterator[Callable[[int], Any]]:
    from tqdm import tqdm

    with tqdm(desc=file_name, total=size, unit="B", unit_scale=True, leave=False, disable=None) as bar:
        yield bar.update
