"""Narrows down which files may hold tests. The compiler and JUnit then say which do.

A class is a test only through an annotation or a supertype that leads to a test framework. So a file is left
out only if it is outside the test source sets and has no such lead.
"""

from __future__ import annotations

import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from pyjvm_torch import files
from pyjvm_torch.project.dependencies import is_for_tests
from pyjvm_torch.project.index import Index
from pyjvm_torch.project.source import Source
from pyjvm_torch.toolchain import cache, javac

_FRAMEWORKS = ("org.junit", "junit", "kotlin.test", "org.testng", "io.kotest")
_FRAMEWORK_IN_BYTECODE = re.compile(rb"junit/|org/testng/")


def candidates(
    index: Index, among: Collection[Source], test_folders: Sequence[Path], libraries: Iterable[Path]
) -> list[Source]:
    packages = {*_FRAMEWORKS, *(package for entry in libraries for package in _test_packages(entry))}
    found = newest = {
        source
        for source in among
        if _is_in_a_test_set(source.path, test_folders) or _mentions(source, packages)
    }
    while newest:
        names = {name for source in newest for name in source.types}
        newest = {
            source
            for source in among
            if source not in found and any(name in source.text for name in names)
            if names & source.bases and found.intersection(index.needs(source))
        }
        found = found | newest
    return sorted(found, key=lambda source: source.path)


def _is_in_a_test_set(path: Path, test_folders: Sequence[Path]) -> bool:
    source_sets = re.findall(r"/src/(\w+)/(?:java|kotlin)/", path.as_posix())
    return any(map(path.is_relative_to, test_folders)) or any(map(is_for_tests, source_sets[-1:]))


def _mentions(source: Source, packages: Collection[str]) -> bool:
    # Searching the text first spares parsing most files.
    named = [package for package in packages if package.rpartition(".")[2] in source.text]
    return bool(named) and (source.package in named or source.mentions(*named))


def _test_packages(entry: Path) -> list[str]:
    """All packages of a library that uses a test framework, since a class may inherit tests from it."""

    def scan(staging: Path) -> None:
        classes = dict(class_files(entry))
        has_tests = any(map(_FRAMEWORK_IN_BYTECODE.search, classes.values()))
        packages = {name.rpartition("/")[0].replace("/", ".") for name in classes if has_tests}
        (staging / "packages.json").write_text(json.dumps(sorted(packages)))

    folder = cache.entry("test-packages", javac.content_key([entry]), scan)
    return list(json.loads((folder / "packages.json").read_bytes()))


def class_files(entry: Path) -> Iterator[tuple[str, bytes]]:
    """The path and content of each, in a folder or a jar."""
    if entry.is_dir():
        members = files.members(entry).items()
        yield from ((name, file.read_bytes()) for name, file in members if name.endswith(".class"))
    else:
        with zipfile.ZipFile(entry) as jar:
            yield from ((name, jar.read(name)) for name in jar.namelist() if name.endswith(".class"))


def classes_by_source(
    compiled: Iterable[tuple[str, str]], sources: Iterable[Source]
) -> dict[Source, list[str]]:
    """``compiled`` has each class with the name of its source file. A class precedes those inside it."""
    namesakes = defaultdict(list)
    for source in sources:
        namesakes[source.path.name].append(source)
    found = defaultdict(list)
    for name, file in sorted(compiled):
        package, _, simple_name = name.rpartition(".")
        owners = namesakes[file]
        if len(owners) > 1:
            owners = [each for each in owners if each.package == package] or owners
            owners = [each for each in owners if simple_name.partition("$")[0] in each.types] or owners
        for owner in owners:
            found[owner].append(name)
    return found
