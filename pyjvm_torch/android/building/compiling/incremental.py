"""Compiles only the Kotlin files that an edit can affect, and takes the other classes from an earlier build.

A file is compiled again if its text has changed, or if it has a word that a changed outline declares. An
outline that has such a word counts as changed too, since types are inferred and constants folded through it.
"""

from __future__ import annotations

import contextlib
import json
import shutil
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pyjvm_torch import files, platforms
from pyjvm_torch.android.building.compiling.outline import Outline, words_in
from pyjvm_torch.project.source import Source
from pyjvm_torch.toolchain import cache, javac, kotlin

_FORMAT = "incremental 1"
_JAR = "classes.jar"
_RECORD = "sources.json"
# More than one, since a build that leaves out a broken file is a poor start for the next.
_BUILDS_REMEMBERED = 4
_MODULE_FILE = ".kotlin_module"


class Jars(NamedTuple):
    to_run: Path
    # It stays the same while no outline changes, so what was compiled against it stays in the cache.
    to_compile_against: Path


@dataclass
class _Build:
    """An entry of the cache. Its files are known by a digest of their name and text."""

    folder: Path
    outlines: dict[str, Outline]
    classes: dict[str, list[str]]
    # The first entry with these outlines.
    first: str

    @classmethod
    def read(cls, folder: Path) -> _Build:
        outlines, classes, first = json.loads((folder / _RECORD).read_bytes())
        return cls(folder, {key: Outline(*fields) for key, fields in outlines.items()}, classes, first)


class _Plan(NamedTuple):
    earlier: _Build | None
    to_compile: Set[str]


def compile_kotlin(compiler: kotlin.Compiler, inputs: Mapping[Source, Path], project: Path) -> Jars:
    """Java among ``inputs`` is read for its declarations only."""
    identity = [_FORMAT, *compiler.identity]
    history = cache.root() / "recent-builds" / f"{cache.key(*identity, str(project))}.json"
    recent = _read_history(history)

    def compile_into(folder: Path) -> tuple[int, str]:
        builds = [_Build.read(each) for each in recent if cache.is_whole(each)]
        return _Compilation(compiler, inputs, builds).run(folder)

    folder = javac.cached_classes("Kotlin", identity, list(inputs.values()), compile_into, as_jar=False)
    if recent[:1] != [folder]:
        names = list(dict.fromkeys(each.name for each in [folder, *recent]))
        # A filled cache may be read-only.
        with contextlib.suppress(OSError):
            history.parent.mkdir(exist_ok=True)
            files.write_atomically(history, json.dumps(names[:_BUILDS_REMEMBERED]).encode())
    first = folder.with_name(_Build.read(folder).first or folder.name)
    return Jars(folder / _JAR, (first if cache.is_whole(first) else folder) / _JAR)


def _read_history(file: Path) -> list[Path]:
    try:
        return [cache.root() / javac.SECTION / name for name in json.loads(file.read_bytes())]
    except (OSError, ValueError):
        return []


class _Compilation:
    def __init__(
        self, compiler: kotlin.Compiler, inputs: Mapping[Source, Path], builds: list[_Build]
    ) -> None:
        self._compiler = compiler
        self._builds = builds
        self._sources = {cache.key(source.path.name, source.text): source for source in inputs}
        self._paths = {key: inputs[source] for key, source in self._sources.items()}
        self._kotlin = {key for key, source in self._sources.items() if source.is_kotlin}
        self._words = {key: words_in(source.text) for key, source in self._sources.items()}
        known = {key: outline for build in builds for key, outline in build.outlines.items()}
        self._outlines = {key: known.get(key) or Outline.of(each) for key, each in self._sources.items()}

    def run(self, folder: Path) -> tuple[int, str]:
        plans = [_Plan(None, self._kotlin)]
        if not self._compiler.is_multiplatform:
            plans += [_Plan(build, self._affected_since(build) & self._kotlin) for build in self._builds]
        return self._follow(min(plans, key=lambda plan: len(plan.to_compile)), folder)

    def _changed_outlines(self, earlier: _Build) -> list[Outline]:
        both = [list(earlier.outlines.values()), list(self._outlines.values())]
        old, new = (Counter(outline.digest for outline in each) for each in both)
        return [outline for each in both for outline in each if old[outline.digest] != new[outline.digest]]

    def _affected_since(self, earlier: _Build) -> set[str]:
        changed, unchanged = self._changed_outlines(earlier), dict(self._outlines)
        # Even an import with a star fails once its package is gone.
        gone = {each.package for each in changed} - {each.package for each in unchanged.values()}
        names = {word for package in gone for word in package.split(".")}
        while changed:
            names.update(*(outline.declares for outline in changed))
            # A sealed type lists its subclasses.
            reached = [
                key
                for key, outline in unchanged.items()
                if not names.isdisjoint(outline.uses)
                or (outline.sealed and any(each.may_extend(outline) for each in changed))
            ]
            changed = [unchanged.pop(key) for key in reached]
        edited = self._sources.keys() - earlier.outlines.keys()
        users = {key for key, words in self._words.items() if not names.isdisjoint(words)}
        return _closure(edited | users, self._companions)

    def _companions(self, key: str) -> Iterable[str]:
        """The files that must be compiled with this one, since their classes would not do."""
        own = self._outlines[key]
        for other, outline in self._outlines.items():
            is_used = not self._compiler.trusts_friends and not self._words[key].isdisjoint(outline.declares)
            if is_used or own.may_extend(outline) or outline.may_extend(own):
                yield other

    def _follow(self, plan: _Plan, folder: Path) -> tuple[int, str]:
        earlier, whole = plan.earlier, _Plan(None, self._kotlin)
        kept = {key: earlier.classes[key] for key in self._kotlin - plan.to_compile} if earlier else {}
        kept_names = {name for names in kept.values() for name in names}
        with platforms.temporary_folder() as scratch:
            base, output = Path(scratch, "kept.jar"), Path(scratch, "classes")
            _copy_classes(earlier, kept_names, base)
            made: dict[str, list[str]] = {}
            if plan.to_compile:
                paths = [path for key, path in self._paths.items() if key not in kept]
                status, text = self._compiler.compile_into(output, paths, earlier=base)
                if status:
                    return status, text
                by_source = kotlin.outputs_by_source(text, output)
                made = {key: by_source.get(self._paths[key].resolve(), []) for key in plan.to_compile}
            # A class of no known source can be neither kept nor dropped, so no build may start from it.
            is_traced = len(set().union(*made.values())) == sum(
                name.endswith(".class") for name in files.members(output)
            )
            replaced = [names for key, names in earlier.classes.items() if key not in kept] if earlier else []
            if any(not kept_names.isdisjoint(names) for names in [*made.values(), *replaced]):
                # Two files give one class, by @JvmMultifileClass or by a fault that the compiler should name.
                return self._follow(whole, folder)
            shutil.copyfile(base, folder / _JAR)
            _add_classes(output, folder / _JAR)
        alike = (each for each in self._builds if not self._changed_outlines(each))
        first = next((each.first or each.folder.name for each in alike), "")
        (folder / _RECORD).write_text(
            json.dumps([self._outlines, kept | made, first] if is_traced else [{}, {}, ""])
        )
        return 0, ""


def _closure(start: set[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    found, waiting = set(start), list(start)
    for key in waiting:
        waiting += (new := set(following(key)) - found)
        found |= new
    return found


def _copy_classes(build: _Build | None, names: Set[str], target: Path) -> None:
    with zipfile.ZipFile(target, "w") as jar:
        if build:
            wanted = {*names, *(f"{folder}/" for name in names for folder in PurePosixPath(name).parents)}
            with zipfile.ZipFile(build.folder / _JAR) as source:
                for name in source.namelist():
                    if name in wanted or name.endswith(_MODULE_FILE):
                        jar.writestr(name, source.read(name))


def _add_classes(folder: Path, target: Path) -> None:
    with zipfile.ZipFile(target, "a") as jar:
        present = set(jar.namelist())
        for name, path in files.members(folder).items():
            if name.endswith(_MODULE_FILE) and name in present:
                # It lists the files with top-level functions, of this compilation alone. All lists are read.
                name = f"META-INF/{files.sha256(path)[:16]}{_MODULE_FILE}"
            if present.isdisjoint((name, f"{name}/")):
                jar.write(path, name)
