"""Notes which files a run's Python reads, writes or only names, and which folders it lists."""

from __future__ import annotations

import functools
import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence

# By name, so that a test which mocks one of these does not count our calls.
from os.path import abspath, isdir, isfile, join, lexists, realpath
from pathlib import Path, PurePath
from types import CodeType
from typing import Any

from pyjvm_torch import files
from pyjvm_torch.plugin.watch.stamps import Stamp, stamp_of, stamp_or_presence
from pyjvm_torch.toolchain import cache

_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_SYSTEM_FOLDERS = ("/dev", "/proc", "/sys")
_OF_TOOLS = {"__pycache__", ".pytest_cache", "site-packages"}
_LISTING_EVENTS = {"os.listdir", "os.scandir", "pathlib.Path.glob", "pathlib.Path.rglob"}
# These list the import path, temporary folders and build outputs, none of which is a test's data.
_TOOLS = {"importlib", "_frozen_importlib_external", "_pytest", "pyjvm_torch"}
_SHELL_WORD = re.compile(r"""[^\s"'<>|;&=]+""")


class _Stat(functools.partial[os.stat_result]):
    """Like a built-in function, it does not become a method in a class, and it is pickled by name."""

    def __reduce__(self) -> str:
        return "stat"


class Accesses:
    def __init__(self) -> None:
        self._read: dict[str, Stamp | None] = {}
        self._written: set[str] = set()
        self._listed: set[str] = set()
        self._named: dict[str, Stamp | None] = {}
        self._started = time.time_ns()
        libraries = (Path(os.__file__).parent, files.PACKAGE, cache.root(), *_SYSTEM_FOLDERS)
        self._of_no_project = tuple(f"{folder}{os.sep}" for folder in libraries)
        sys.addaudithook(self._hear)
        self._hear_what_is_not_audited()
        sys.meta_path.append(self)

    def _hear_what_is_not_audited(self) -> None:
        """``exists`` and its like end in ``os.stat``, and native code asks a ``Path`` for its text."""

        def stat(path: Any, **options: Any) -> os.stat_result:
            if options.get("dir_fd") is None and not _is_called_by_a_tool():
                self._name(path)
            return real_stat(path, **options)

        def fspath(path: PurePath) -> str:
            text = real_fspath(path)
            if not _is_called_by_a_tool():
                self._name(text)
            return text

        real_stat, real_fspath = os.stat, PurePath.__fspath__
        noting: Callable[..., Any] = functools.update_wrapper(_Stat(stat), real_stat)
        noting.__module__ = "os"
        for functions in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if real_stat in functions:
                functions.add(noting)
        os.stat, PurePath.__fspath__ = noting, fspath  # type: ignore[method-assign, assignment]

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As the last finder, this is asked only for modules that are missing."""
        for folder in sys.path if path is None else path:
            for suffix in ("", ".py"):
                self._name(f"{folder or os.curdir}{os.sep}{name.rpartition('.')[2]}{suffix}")

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._note(arguments[0], writes=bool(arguments[2] & _WRITING))
        elif event == "os.rename":
            self._note(arguments[1], writes=True)
        elif event == "os.mkdir" and not lexists(arguments[0]):
            self._note(arguments[0], writes=True)
        elif event in _LISTING_EVENTS and not _is_called_by_a_tool():
            self._note(arguments[0] or os.curdir, lists=True)
        elif event == "exec" and isinstance(code := arguments[0], CodeType):
            # A module with cached bytecode is never opened.
            if self._project_path(code.co_filename) and isfile(code.co_filename):  # noqa: PTH113
                self._note(code.co_filename)
                self._name_files(_strings_in(code))
        elif event == "ctypes.dlopen" and not _is_called_by_a_tool():
            self._name(arguments[0])
        elif event == "os.system":
            self._name_files(_words([arguments[0]]))
        elif event == "subprocess.Popen" and not _is_called_by_a_tool():
            _, command, folder, _ = arguments
            self._name_files(_words([command] if isinstance(command, str) else command), folder)

    def _name_files(self, strings: Iterable[str], folder: Any = None) -> None:
        names = (join(os.fsdecode(folder or ""), string) for string in strings)  # noqa: PTH118
        for name in filter(isfile, names):
            self._name(name)

    def _name(self, file: Any) -> None:
        if (name := self._project_path(file)) and name not in self._named and "\0" not in name:
            self._named[name] = stamp_or_presence(name)

    def _project_path(self, file: Any) -> str | None:
        try:
            name = abspath(os.fsdecode(file))  # noqa: PTH100 - this runs for every file.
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
    def named(self) -> dict[Path, Stamp | None]:
        """What native code or another process may have read. What changed in the run is taken for output."""
        written, temporary = self.written, Path(tempfile.gettempdir()).resolve()
        scratch = {path for path in written if temporary in path.parents}
        unchanged = {
            Path(realpath(name)): stamp
            for name, stamp in self._named.copy().items()
            if stamp == stamp_or_presence(name) and not (stamp and stamp.changed_at >= self._started)
        }
        return {
            path: stamp
            for path, stamp in unchanged.items()
            if path.parents and path not in written and scratch.isdisjoint(path.parents)
        }

    @property
    def written(self) -> set[Path]:
        return {Path(realpath(name)) for name in self._written.copy()}

    @property
    def listed(self) -> set[Path]:
        """Folders that the run itself made are left out."""
        return {Path(realpath(name)) for name in self._listed.copy()} - self.written


def _strings_in(constant: object) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, CodeType):
        yield from _strings_in(constant.co_consts)
    elif isinstance(constant, tuple):
        for each in constant:
            yield from _strings_in(each)


def _words(command: Iterable[Any]) -> Iterator[str]:
    """Each argument, and its parts, since it may be ``--option=path`` or a line for a shell."""
    for argument in command:
        if isinstance(argument, (str, bytes, os.PathLike)):
            yield (text := os.fsdecode(argument))
            yield from _SHELL_WORD.findall(text)


def _is_called_by_a_tool() -> bool:
    """Whether the audited call is a tool's own, directly or through the standard library."""
    for frame, _ in traceback.walk_stack(sys._getframe(1).f_back):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in _TOOLS or package not in sys.stdlib_module_names:
            return package in _TOOLS
    return False
