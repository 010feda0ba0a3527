"""Imports slow libraries ahead of a run, and keeps each module out of sight until the run imports it.

A test that uses ``PIL.Image`` and has only imported ``PIL`` then fails, as it does in a fresh process.
"""

from __future__ import annotations

import builtins
import contextlib
import importlib
import inspect
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any

# Importing one of their modules can register operators, which cannot be hidden.
_WITH_OPERATORS = {"torch", "torchvision"}
# Slow to import, and no part of a user's project.
_SLOW = {*_WITH_OPERATORS, "PIL", "_pytest", "jpype", "numpy", "pyjvm_torch", "tree_sitter"}


class Imports:
    """A finder and loader for ``sys.meta_path``."""

    def __init__(self) -> None:
        # The modules of torch that the project, or another library, has asked for.
        self.asked_for: set[str] = set()
        self._hidden: dict[str, ModuleType] = {}
        # The hidden modules that were attributes of their packages.
        self._attributes: set[str] = set()
        self._slow = set(_SLOW)
        self._is_preloading = False
        self._at_start = set(sys.modules)
        # The origins of what the warm-up has imported and left in sight.
        self._in_sight: dict[str, str] = {}
        self._imported_by: dict[str, set[str]] = defaultdict(set)

    def install(self) -> None:
        sys.meta_path[:] = [self, *self._other_finders()]

    def preload(self, names: Iterable[str]) -> None:
        present, original = set(sys.modules), builtins.__import__

        def noting(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            module = original(name, globals, locals, fromlist, level)
            whole = getattr(module, "__name__", name) if level else name
            members = getattr(module, "__all__", ()) if fromlist == ("*",) else fromlist or ()
            self._note([whole, *(f"{whole}.{member}" for member in members)])
            return module

        builtins.__import__, self._is_preloading = noting, True
        try:
            for name in names:
                # The run meets any failure again, and reports it as a fresh one would.
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
        finally:
            builtins.__import__, self._is_preloading = original, False
        self._hide(set(filter(_has_its_own_spec, set(sys.modules) - present)))
        for name in set(sys.modules) - self._at_start:
            if "." not in name and _has_its_own_spec(name):
                spec = sys.modules[name].__spec__
                if spec and spec.has_location and spec.origin:
                    self._in_sight[name] = spec.origin

    def is_shadowed(self) -> bool:
        """Whether a fresh process might take a module of the project for one that the warm-up imported."""
        own = [entry for entry in map(str, sys.path) if not _is_installed(entry)]
        found = ((PathFinder.find_spec(name, own), origin) for name, origin in self._in_sight.items())
        return any(spec and spec.origin not in {None, origin} for spec, origin in found)

    def note_libraries_of_plugins(self) -> None:
        """Call this once pytest has loaded its plugins. Many libraries bring one, which imports them whole.

        A package that is only a plugin is left to pytest, which rewrites its assertions.
        """
        for name, module in list(sys.modules.items()):
            is_new_package = "." not in name and name not in self._at_start and "pytest" not in name
            if is_new_package and _is_installed(inspect.getattr_static(module, "__file__", None) or ""):
                self._slow.add(name)

    def loaded(self) -> list[str]:
        """What is worth preloading for a run like this one."""
        return [name for name in list(sys.modules) if _package(name) in self._slow]

    def is_hiding(self, names: Iterable[str]) -> bool:
        return not self._hidden.keys().isdisjoint(names)

    def _note(self, names: Iterable[str]) -> None:
        if self._is_preloading:
            importer = next(each for each in _callers() if each.f_code.co_name == "<module>")
            self._imported_by[importer.f_globals.get("__name__", "")].update(names)

    def _hide(self, names: set[str]) -> None:
        for name in names & set().union(*self._imported_by.values()):
            self._hidden[name] = sys.modules.pop(name)
        for name, module in self._hidden.items():
            siblings, child = self._namespace_of(name)
            if siblings.get(child) is module:
                del siblings[child]
                self._attributes.add(name)

    def _reveal(self, name: str) -> None:
        """With all that importing it would have imported."""
        waiting = [name]
        for each in waiting:
            if (module := self._hidden.pop(each, None)) is not None:
                sys.modules[each] = module
                waiting += [each.rpartition(".")[0], *self._imported_by.get(each, ())]
                if each in self._attributes:
                    siblings, child = self._namespace_of(each)
                    siblings[child] = module

    def _namespace_of(self, name: str) -> tuple[dict[str, Any], str]:
        parent, _, child = name.rpartition(".")
        return getattr(self._hidden.get(parent) or sys.modules.get(parent), "__dict__", {}), child

    def _other_finders(self) -> list[Any]:
        return [finder for finder in sys.meta_path if finder is not self]

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        self._note([name])
        if _package(name) in _WITH_OPERATORS and not self._is_preloading:
            importers = (_package(each.f_globals.get("__name__", "")) for each in _callers())
            if next(each for each in importers if each != "importlib") not in {
                *_WITH_OPERATORS,
                "pyjvm_torch",
            }:
                self.asked_for.add(name)
        if name not in self._hidden:
            return None
        found = (finder.find_spec(name, path, target) for finder in self._other_finders())
        spec: ModuleSpec | None = next(filter(None, found), None)
        # The project may have a module of that name, which comes first.
        if spec and spec.origin == getattr(self._hidden[name].__spec__, "origin", None):
            spec.loader = self  # type: ignore[assignment]
        else:
            del self._hidden[name]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        """Python takes whatever this leaves in ``sys.modules``."""
        self._reveal(placeholder.__name__)


def _has_its_own_spec(name: str) -> bool:
    """Not so an alias, or what an extension has put into ``sys.modules`` by itself. No finder finds those."""
    return getattr(inspect.getattr_static(sys.modules[name], "__spec__", None), "name", None) == name


def _is_installed(folder: str) -> bool:
    return "site-packages" in folder or folder.startswith(sysconfig.get_path("stdlib"))


def _package(name: str) -> str:
    return name.partition(".")[0]


def _callers() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame:
        if frame.f_globals is not globals():
            yield frame
        frame = frame.f_back
