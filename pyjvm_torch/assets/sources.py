"""Finds the files that an asset is made from."""

from __future__ import annotations

import ast
import collections
import functools
import glob
import importlib.metadata
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pyjvm_torch import files
from pyjvm_torch.toolchain import cache

CATALOGUE = files.DATA / "assets" / "catalogue.py"


@dataclass(frozen=True)
class Provenance:
    """What building an asset showed about its sources."""

    # All the assets that the definitions declare; none if the same code may declare otherwise next time.
    declared: list[str]
    depends: list[str] | None
    imports: list[str]
    packages: list[str]


def matches(pattern: str, folder: Path) -> list[Path]:
    """The files that one entry of ``depends`` stands for, be it a file, a folder or a glob."""
    named = folder / Path(pattern).expanduser()
    found = [named] if named.exists() else _glob(str(Path(pattern).expanduser()), folder)
    members = (
        member for path in found for member in (files.walk(path, lambda _: True) if path.is_dir() else [path])
    )
    return [path for path in members if path.is_file() and "__pycache__" not in path.parts]


def _glob(pattern: str, folder: Path) -> list[Path]:
    # Unlike pathlib's, this one takes absolute patterns and follows links to folders.
    return [folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207


def relative(path: Path, folder: Path) -> str:
    """As the manifest names a file, so that it holds after the project has moved."""
    return files.relative(path, folder).as_posix()


def local_imports(folder: Path) -> list[Path]:
    """The files of the modules imported so far, but for Python's own and those of installed packages."""
    # Not getattr, which some modules answer by importing more.
    names = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    paths = {Path(name).resolve() for name in names if isinstance(name, str)}
    return sorted(path for path in paths if is_local(path, folder) and path.is_file())


def is_local(path: Path, folder: Path) -> bool:
    """Whether a file is the user's own, for definitions that are in ``folder``."""
    # Definitions may be part of an installed package, as the catalogue is, and their neighbours count then.
    return not _is_installed(path) or (_is_installed(folder) and path.is_relative_to(folder))


def _is_installed(path: Path) -> bool:
    # A .pth file or PYTHONPATH may bring in another environment's packages.
    return "site-packages" in path.parts or any(map(path.is_relative_to, _libraries()))


@functools.cache
def _libraries() -> list[Path]:
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return [files.PACKAGE, *(Path(library).resolve() for library in libraries)]


def imported_packages() -> list[str]:
    """The installed distributions that the modules imported so far belong to."""
    return sorted({owner for module in list(sys.modules) for owner in _owners().get(module, [])})


@functools.cache
def _owners() -> Mapping[str, list[str]]:
    """Python 3.10's ``packages_distributions`` misses each distribution that has no top_level.txt."""
    owners = collections.defaultdict(list)
    for each in importlib.metadata.distributions():
        listed = "\n".join(each.read_text(name) or "" for name in ("top_level.txt", "RECORD"))
        name = each.name
        for module in set(re.findall(r"^\w+", listed, re.MULTILINE)):
            owners[module].append(name)
    return owners


def fingerprint(package: str) -> str:
    """Changes with an installed distribution's files, even where its version stays the same."""
    try:
        installed = importlib.metadata.distribution(package)
    except importlib.metadata.PackageNotFoundError:
        return ""
    return cache.key(installed.read_text("RECORD") or installed.version)


def computes_depends(imports: Iterable[Path]) -> bool:
    """Whether some ``depends`` is not a literal, so that only running the code tells what it names today."""
    trees = (ast.parse(path.read_bytes()) for path in imports if path.suffix == ".py")
    return any(_is_computed(node) for tree in trees for node in ast.walk(tree))


def _is_computed(node: ast.AST) -> bool:
    if isinstance(node, ast.keyword) and node.arg == "depends":
        literal = (ast.List, ast.Tuple, ast.Constant, ast.Load)
        return not all(isinstance(part, literal) for part in ast.walk(node.value))
    # As the key of a dict that is passed with **.
    return isinstance(node, ast.Constant) and node.value == "depends"
