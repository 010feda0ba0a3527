"""The AARs that a build names by path, and which of PyTorch's runtimes each one holds."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pyjvm_torch.project import native_libraries
from pyjvm_torch.project.dependencies import Dependency
from pyjvm_torch.project.modules import GradleModule
from pyjvm_torch.project.source import SUFFIXES
from pyjvm_torch.project.walk import files_in, read
from pyjvm_torch.targets import Family, Flavour

ABSENT, DAMAGED = "is not there", "is not a whole zip file"


class LocalAar(NamedTuple):
    path: Path
    dependency: Dependency
    # Set if it has one of PyTorch's runtimes.
    family: Family | None
    flavour: Flavour = Flavour.DEFAULT
    # Why nothing is known of it but its name.
    problem: str = ""


def local_aars(
    modules: list[GradleModule], dependencies: list[Dependency], has_published: bool
) -> list[LocalAar]:
    """Those among the dependencies of an app, which may also take a runtime from a repository."""
    files = {file: each for each in dependencies for file in each.files if file.suffix == ".aar"}
    found = (_identified(path, dependency, modules) for path, dependency in files.items())
    # A build often has a switch for a local AAR, which counts only once that file is there.
    return [each for each in found if not (each.problem and each.dependency.branch and has_published)]


def _identified(path: Path, dependency: Dependency, modules: list[GradleModule]) -> LocalAar:
    try:
        with zipfile.ZipFile(path) as archive:
            libraries = native_libraries.libraries_in(archive, "jni")
            family = next((each.family for each in libraries if each.family), None)
            return LocalAar(path, dependency, family, native_libraries.flavour_of(archive, libraries))
    except (OSError, *native_libraries.ZIP_ERRORS) as error:
        problem = ABSENT if isinstance(error, FileNotFoundError) else DAMAGED
        return LocalAar(path, dependency, _family_by_name(path.name.lower(), modules), problem=problem)


def _family_by_name(name: str, modules: list[GradleModule]) -> Family | None:
    if "executorch" in name:
        return Family.EXECUTORCH
    if "pytorch" not in name or "vision" in name:
        return None
    return Family.LITE if any("LiteModuleLoader" in text for text in _code_of(modules)) else Family.FULL


def _code_of(modules: list[GradleModule]) -> Iterator[str]:
    for folder in (folder for each in modules for folder in each.folders("java", each.shipped_sets)):
        yield from (read(file) for file in files_in(folder) if file.suffix in SUFFIXES)
