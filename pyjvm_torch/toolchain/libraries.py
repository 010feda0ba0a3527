"""Turns a user's jars, AARs and Maven coordinates into classpath entries."""

from __future__ import annotations

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyjvm_torch.errors import SetupError, UsageError
from pyjvm_torch.toolchain import cache, jars, javac

_NAME = r"\w[\w.-]*"
COORDINATE = re.compile(rf"{_NAME}:{_NAME}:\w[\w.+-]*(:{_NAME})?(@\w+)?", re.ASCII)
_MOVING_VERSION = re.compile(r"\+$|-SNAPSHOT$|^(latest|release)\b", re.IGNORECASE)
# The host runtime stands in for these, so an app's list of dependencies can be pasted whole.
_REPLACED_GROUPS = ("org.pytorch", "com.facebook.fbjni", "com.facebook.soloader")
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError)

ADDRESS_SCRIPT = Path(__file__).with_name("google.gradle")
GOOGLE_HINT = f"""\
androidx and com.android libraries, which Robolectric needs too, are only in Google's Maven repository.
  1. In your Android project, print its address: ./gradlew -q -I "{ADDRESS_SCRIPT}" googleRepository
  2. Run this again with it, or your company's mirror of it: {jars.MIRROR_VARIABLE}="central ADDRESS"
Downloads are cached, so later runs need no setting."""


def entries(path: Path) -> list[Path]:
    """The classpath entries for a folder, a jar or an AAR."""
    if path.is_dir():
        return [path]
    if not zipfile.is_zipfile(path):
        raise UsageError(f"{path} is not a jar, an AAR or a folder of classes.")
    if path.suffix.lower() != ".aar":
        return [path]

    def build(staging: Path) -> None:
        try:
            with zipfile.ZipFile(path) as aar:
                names = [name for name in aar.namelist() if re.fullmatch(r"classes\.jar|libs/.+\.jar", name)]
                for number, name in enumerate(names):
                    with aar.open(name) as packed, (staging / f"{number:03}.jar").open("wb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)
        except _BAD_ZIP as error:
            raise UsageError(f"{path} is damaged ({error}). Build or download it again.") from None

    return sorted(cache.entry("aars", javac.content_key([path]), build).glob("*.jar"))


def resolve(coordinates: Sequence[str]) -> list[Path]:
    """The classpath entries for these libraries and all that they depend on, downloaded once."""
    wanted = [jars.Artifact.parse(coordinate) for coordinate in coordinates]
    wanted = [artifact for artifact in wanted if artifact.group not in _REPLACED_GROUPS]
    for artifact in wanted:
        if _MOVING_VERSION.search(artifact.version):
            raise UsageError(
                f"{artifact.group}:{artifact.name}:{artifact.version} has no fixed version. "
                "Name an exact release, or give the path of the jar."
            )
    if not wanted:
        return []
    folder = cache.entry("libraries", cache.key(*coordinates), lambda staging: _download(wanted, staging))
    return [entry for library in sorted(folder.glob("*ar")) for entry in entries(library)]


def _download(wanted: Sequence[jars.Artifact], folder: Path) -> None:
    import requests

    with tempfile.TemporaryDirectory(dir=folder) as repository:
        try:
            for number, dependency in enumerate(_with_dependencies(jars.maven(Path(repository)), wanted)):
                component = dependency.artifact.component
                packaging = component.pom().value("packaging")
                if packaging == "pom" or dependency.groupId in _REPLACED_GROUPS:
                    continue
                file = component.artifact(
                    dependency.classifier, "aar" if packaging == "aar" else "jar"
                ).resolve()
                with zipfile.ZipFile(file) as archive:
                    if archive.testzip():
                        raise zipfile.BadZipFile(f"{file.name} is damaged")
                file.rename(folder / f"{number:04}-{file.name}")
        except (RuntimeError, ValueError, SyntaxError, requests.RequestException, *_BAD_ZIP) as error:
            cause = jars.hide_passwords(error)
            advice = f"Check the coordinate and the network, or name repositories in {jars.MIRROR_VARIABLE}."
            raise SetupError(
                f"Cannot download a library: {cause}.\n"
                + (GOOGLE_HINT if re.search(r"androidx|com.(google.)?android", cause) else advice)
            ) from None


def _with_dependencies(maven: Any, wanted: Sequence[jars.Artifact]) -> list[Any]:
    from jgo.maven import Dependency

    def dependency(group: str, name: str, version: str, classifier: str) -> Any:
        return Dependency(maven.project(group, name).at_version(version).artifact(classifier), raw=True)

    roots = [dependency(*artifact[:4]) for artifact in wanted]
    while True:
        found = [*roots, *maven.resolver.resolve(roots)[1]]
        # jgo cannot follow a range, such as androidx's "[1.2.0]"; its lower bound is a release that fits.
        ranged = [
            dependency(each.groupId, each.artifactId, lowest[1], each.classifier)
            for each in found
            if (lowest := re.match(r"\[([^,\]]+)", each.version))
        ]
        known = {(root.groupId, root.artifactId) for root in roots}
        new = [each for each in ranged if (each.groupId, each.artifactId) not in known]
        if not new:
            unique: dict[tuple[str, str, str], Any] = {}
            for each in found:
                unique.setdefault((each.groupId, each.artifactId, each.classifier), each)
            return list(unique.values())
        roots += new
