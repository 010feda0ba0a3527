"""Notes which files a run's Python reads or writes, and which folders it lists."""

from __future__ import annotations

import os
import sys
import tempfile
import traceback

# By name, so that a test which mocks one of these does not count our calls.
from os.path import abspath, isdir, isfile, lexists, realpath
from pathlib import Path
from types import CodeType
from typing import Any

from pyjvm_torch import files, platforms
from pyjvm_torch.plugin.watch.stamps import Stamp, stamp_of
from pyjvm_torch.toolchain import cache

_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_SYSTEM_FOLDERS = ("/dev", "/proc", "/sys")
_OF_TOOLS = {"__pycache__", ".pytest_cache", "site-packages"}
_LISTING_EVENTS = {"os.listdir", "os.scandir", "pathlib.Path.glob", "pathlib.Path.rglob"}
# These list the import path, temporary folders and build outputs, none of which is a test's data.
_TOOLS = {"importlib", "_frozen_importlib_external", "_pytest", "pyjvm_torch"}


class Accesses:
    def __init__(self) -> None:
        self._read: dict[str, Stamp | None] = {}
        self._written: set[str] = set()
        self._listed: set[str] = set()
        libraries = (Path(os.__file__).parent, files.PACKAGE, cache.root(), *_SYSTEM_FOLDERS)
        our_locks = str(Path(tempfile.gettempdir(), "pyjvm-torch-"))
        self._of_no_project = (our_locks, *(f"{folder}{os.sep}" for folder in libraries))
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._note(arguments[0], writes=bool(arguments[2] & _WRITING))
        elif event == "os.rename":
            self._note(arguments[1], writes=True)
        elif event == "os.mkdir" and not lexists(arguments[0]):
            self._note(arguments[0], writes=True)
        elif event in _LISTING_EVENTS and not _is_called_by_a_tool():
            self._note(arguments[0] or os.curdir, lists=True)
        elif event == "exec" and self._is_projects_code(arguments[0]):
            # A module with cached bytecode is never opened.
            self._note(arguments[0].co_filename)

    def _is_projects_code(self, code: Any) -> bool:
        file = code.co_filename if isinstance(code, CodeType) else None
        return bool(file and self._project_path(file) and isfile(file))  # noqa: PTH113

    def _project_path(self, file: Any) -> str | None:
        try:
            name = platforms.usual_path(abspath(os.fsdecode(file)))  # noqa: PTH100 - a Path is slower.
        except (TypeError, OSError):
            # A descriptor, or a test has removed the working directory.
            return None
        if name.startswith(self._of_no_project) or not _OF_TOOLS.isdisjoint(name.split(os.sep)):  # noqa: PTH206
            return None
        return name

    def _note(self, file: Any, *, writes: bool = False, lists: bool = False) -> None:
        if not (name := self._project_path(file)):
            return
        if writes:
            self._written.add(name)
        elif lists and isdir(name):  # noqa: PTH112
            self._listed.add(name)
        elif name not in self._read:
            self._read[name] = stamp_of(name)

    @property
    def read(self) -> dict[Path, Stamp | None]:
        """Each file as it was when first opened, or None if it was missing. Temporary files are left out."""
        return {
            Path(realpath(name)): stamp
            for name, stamp in self._read.copy().items()
            if name not in self._written and (stamp is None or isfile(name))  # noqa: PTH113
        }

    @property
    def written(self) -> set[Path]:
        return {Path(realpath(name)) for name in self._written.copy()}

    @property
    def listed(self) -> set[Path]:
        """Folders that the run itself made are left out."""
        return {Path(realpath(name)) for name in self._listed.copy()} - self.written


def _is_called_by_a_tool() -> bool:
    """Whether the audited call is a tool's own, directly or through the standard library."""
    for frame, _ in traceback.walk_stack(sys._getframe(1).f_back):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in _TOOLS or package not in sys.stdlib_module_names:
            return package in _TOOLS
    return False
