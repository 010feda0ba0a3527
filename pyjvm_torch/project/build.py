"""A module's build scripts: their statements, variables and plugins."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pyjvm_torch import files
from pyjvm_torch.project import multiplatform, values
from pyjvm_torch.project.script import Statement, statements_in
from pyjvm_torch.project.values import Evaluator, is_known
from pyjvm_torch.project.walk import read, walk

BUILD_FILES = ("build.gradle", "build.gradle.kts")
SETTINGS_FILES = ("settings.gradle", "settings.gradle.kts")

_KOTLIN_PLUGIN = "org.jetbrains.kotlin."


class Unread(NamedTuple):
    """A statement that only Gradle could work out."""

    what: str
    path: Path
    line: int
    text: str


@dataclass(frozen=True)
class Build:
    build_file: Path
    # Grows as the module's properties are read.
    unread: list[Unread] = field(default_factory=list, compare=False, repr=False, kw_only=True)

    @property
    def folder(self) -> Path:
        return self.build_file.parent

    @cached_property
    def _lineage(self) -> list[Path]:
        """Its folder and those above, up to the project's root."""
        folders = [self.folder]
        for parent in (self.folder.resolve(), *self.folder.resolve().parents):
            if any((parent / name).is_file() for name in SETTINGS_FILES):
                return folders
            folders.append(Path(os.path.normpath(folders[-1] / "..")))
        return folders[:2]

    @property
    def root(self) -> Path:
        return self._lineage[-1]

    def file(self, name: str) -> Path:
        """A path from a script, relative to the working folder if the module's own is."""
        path = self.folder / name.replace("\0", "").replace("\\", "/")
        return Path(os.path.normpath(path)) if self.folder.is_absolute() else files.relative(path, Path())

    def note_unread(self, what: str, statement: Statement) -> None:
        text = " ".join(read(statement.path).split("\n")[statement.line - 1].split())
        if (unread := Unread(what, statement.path, statement.line, text)) not in self.unread:
            self.unread.append(unread)

    @cached_property
    def _scripts(self) -> dict[Path, list[Statement]]:
        """The other files of the project that may define a variable, nearest first."""
        folders = [*self._lineage, self.root / "gradle", self.root / "config"]
        paths = [path for folder in folders for path in sorted(folder.glob("*.gradle*"))]
        paths += [path for name in ("buildSrc", "build-logic") for path in walk(self.root / name, True)]
        return {
            path: statements_in(path) for path in paths if path.suffix in (".gradle", ".kts", ".kt", ".java")
        }

    def _evaluator_for(self, own: list[Statement]) -> Evaluator:
        scopes = [values.variables(each) for each in (own, *self._scripts.values())]
        scopes += [values.properties(folder / "gradle.properties") for folder in self._lineage]
        scopes += map(values.catalog, sorted(self.root.glob("gradle/*.versions.toml")))
        return Evaluator(scopes, self.folder, self.root)

    @cached_property
    def evaluator(self) -> Evaluator:
        return self._evaluator_for(self.statements)

    @cached_property
    def root_statements(self) -> list[Statement]:
        names = (*BUILD_FILES, *SETTINGS_FILES)
        return [each for name in names for each in self._scripts.get(self.root / name, ())]

    @cached_property
    def statements(self) -> list[Statement]:
        """What the root says of every module, then its build file and the scripts that it applies."""
        found = [each for each in self.root_statements if each.names[0] in ("allprojects", "subprojects")]
        paths = [self.build_file]
        for path in paths:
            found += (own := statements_in(path))
            evaluator = self._evaluator_for(found)
            names = {f"{plugin}.gradle{end}" for plugin in _plugins(own, evaluator) for end in ("", ".kts")}
            applied = [script for script in self._scripts if script.name in names and "src" in script.parts]
            for each in (each for each in own if each.is_at("apply")):
                if name := evaluator.arguments(each.arguments)[1].get("from"):
                    applied.append(self.file(str(name)))
                    if not os.path.isfile(applied[-1]):  # noqa: PTH113 - Path.is_file raises on a long name.
                        self.note_unread("script", each)
            paths += [each for each in dict.fromkeys(applied) if each not in paths]
        return found

    def value(self, *names: str) -> str | None:
        """What the last statement at any of these dotted names sets."""
        places = [name.split(".") for name in names]
        found = [each for each in self.statements if each.arguments and any(each.is_at(*p) for p in places)]
        if not found or is_known(value := self.evaluator.value(found[-1].arguments)):
            return str(value) if found else None
        self.note_unread(places[0][-1], found[-1])
        return None

    def setters(self, *names: str) -> list[Statement]:
        """The statements that set any of these lists of the Android plugin's, or add to it."""
        spellings = {*names, *(f"set{name[0].upper()}{name[1:]}" for name in names)}
        return [
            each
            for each in self.statements
            if not spellings.isdisjoint(each.names[-2:])
            and each.operator != "def"
            and "ext" not in each.names
        ]

    def listed(self, what: str, setters: Iterable[Statement]) -> list[str]:
        """The items that these statements leave in their list. Those that only Gradle knows are left out."""
        found: list[str] = []
        for each in setters:
            replaces = each.operator == "=" or each.names[-1].startswith(("set", "clear"))
            items = self.evaluator.arguments(each.arguments)[0]
            if not is_known(items):
                self.note_unread(what, each)
            found = [] if replaces and not each.branch else found
            found += [str(item) for item in items if is_known(item)]
        return found

    def paths(self, what: str, statement: Statement) -> list[Path]:
        """The files or folders that a statement names."""
        found = self.evaluator.arguments(statement.arguments)[0]
        is_tree = any(isinstance(each, dict) and "fileTree" in each for each in found)
        if is_tree or not is_known(found):
            self.note_unread(what, statement)
        found = [
            i
            for each in found
            for i in (values.items(each.get("files", [])) if isinstance(each, dict) else [each])
        ]
        return [self.file(str(each)) for each in found if is_known(each)]

    @cached_property
    def plugins(self) -> dict[str, str | None]:
        """Those that it applies, each with the version that it or the root asks for."""
        versions = _plugins(self.root_statements, self.evaluator, applied_only=False)
        return {
            name: version or versions.get(name)
            for name, version in _plugins(self.statements, self.evaluator).items()
        }

    @property
    def is_application(self) -> bool:
        has_id = any(each.is_at("applicationId") for each in self.statements)
        return has_id or any(re.search(r"(?i)android[.-]?application\b", name) for name in self.plugins)

    @property
    def is_library(self) -> bool:
        return any(re.search(r"(?i)android[.-]?library\b", name) for name in self.plugins)

    @property
    def is_multiplatform(self) -> bool:
        return multiplatform.PLUGIN in self.plugins

    @cached_property
    def kotlin_version(self) -> str | None:
        statements = [*self.root_statements, *self.statements]
        plugins = _plugins(statements, self.evaluator, applied_only=False)
        found = [version for name, version in plugins.items() if name.startswith(_KOTLIN_PLUGIN)]
        for each in (each for each in statements if each.is_at("classpath")):
            found += re.findall(r"kotlin-gradle-plugin:(\d.*)", str(self.evaluator.value(each.arguments)))
        return next(filter(None, found), None)

    @property
    def kotlin_arguments(self) -> list[str]:
        prefixes = {"freeCompilerArgs": "", "optIn": "-opt-in="}
        implied = ["-Xmulti-platform"] if self.is_multiplatform else []
        return implied + [
            f"{prefix}{value}"
            for each in self.statements
            for name, prefix in prefixes.items()
            if name in each.names
            for value in self.evaluator.arguments(each.arguments)[0]
            if is_known(value)
        ]

    @property
    def repositories(self) -> list[str]:
        """The addresses of its own Maven repositories. A folder is given as a file: URI."""
        found = []
        for each in (*self.root_statements, *self.statements):
            is_address = each.is_at("maven") or each.is_at("maven", "url") or each.is_at("maven", "setUrl")
            if is_address and not {"buildscript", "pluginManagement", "publishing"} & set(each.names):
                positional, named = self.evaluator.arguments(each.arguments)
                found += [str(value) for value in (*positional, *named.values()) if is_known(value)]
        return [*dict.fromkeys(url if "://" in url else self.file(url).absolute().as_uri() for url in found)]

    def gradle_property(self, name: str) -> str | None:
        files = (values.properties(folder / "gradle.properties") for folder in self._lineage)
        return next((file[name,][0] for file in files if (name,) in file), None)

    @property
    def scripts(self) -> list[Path]:
        """The files that its settings may come from."""
        own = [self.build_file, *(each.path for each in self.statements), *self._scripts]
        data = [*(each / "gradle.properties" for each in self._lineage), *self.root.glob("gradle/*.toml")]
        return list(filter(os.path.isfile, dict.fromkeys([*own, *data])))


def _plugins(
    statements: list[Statement], evaluator: Evaluator, applied_only: bool = True
) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for each in statements:
        texts = [token.text.strip("()") for token in each.rest if token.text != "."]
        if each.is_at("apply"):
            name = str(evaluator.arguments(each.arguments)[1].get("plugin", ""))
        elif "plugins" in each.names and not (applied_only and "false" in texts):
            name = str(evaluator.value(each.arguments)) if each.arguments else ""
            name = _KOTLIN_PLUGIN + name if each.is_at("kotlin") else name
        else:
            continue
        name, _, version = re.sub("^kotlin-", _KOTLIN_PLUGIN, name).partition(":")
        if "version" in texts:
            words = [token for token in each.rest if token.text != "."]
            version = str(evaluator.value(words[texts.index("version") + 1 :][:1]))
        if name:
            found[name] = version if version and is_known(version) else found.get(name)
    return found
