"""Tells which files of a project were saved, made, renamed or deleted."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import watchfiles
from watchfiles._rust_notify import WatchfilesRustInternalError  # noqa: PLC2701

from pyjvm_torch.plugin.watch.stamps import Stamp, stamp_of, stamp_or_presence
from pyjvm_torch.toolchain import cache

_GENERATED_FOLDERS = {"__pycache__", "build", "node_modules", "site-packages"}
_SCRATCH_BEGINNINGS = (".", "#", "pytest-cache-files-")
_SCRATCH_ENDINGS = ("~", ".pyc", ".partial", ".swp", "___jb_tmp___", "___jb_old___")
_POLL_MILLISECONDS = 50
# An editor's save is several steps, which follow each other within this.
_QUIET_MILLISECONDS = 15


class Changes:
    """The system says in which folders something has happened, and the files' stamps say what.

    Each folder is watched by itself, since a virtual environment would use up the system's watches.
    """

    def __init__(self, root: Path) -> None:
        self._roots = {root}
        # Files that count whatever their name and place.
        self._read: set[Path] = set()
        self._searched: set[Path] = set()
        # Folders whose entries count, but not what lies deeper.
        self._listed: set[Path] = set()
        # By the folder that is watched for them, which for a missing file may be further up.
        self._read_in: dict[Path, list[Path]] = {}
        self._stamps: dict[Path, dict[Path, Stamp | None]] = {}
        self._events: Iterator[set[tuple[watchfiles.Change, str]]] | None = None
        self._own_output = [os.fstat(descriptor) for descriptor in (1, 2)]
        self._look_everywhere()

    @property
    def present(self) -> set[Path]:
        return {*self._stamps, *(path for stamps in self._stamps.values() for path in stamps)}

    def watch(
        self, roots: Iterable[Path], read: Mapping[Path, Stamp | None], listed: set[Path], since: int
    ) -> set[Path]:
        """Add ``roots``, and replace what was ``read`` and ``listed``. Returns what changed in the run."""
        changed = self._look_everywhere()
        self._roots |= set(roots)
        self._read, self._listed = set(read), listed
        # These are the files that were not watched until now, and any that have changed this moment.
        for path in self._look_everywhere():
            stamp = stamp_of(path)
            if path in read:
                is_new = stamp_or_presence(path) != read[path]
            else:
                is_new = stamp is None or (stamp.changed_at >= since and self._counts(path))
            if is_new:
                changed.add(path)
        return changed

    def poll(self) -> set[Path]:
        """Waits a moment at most."""
        try:
            paths = {Path(name) for _, name in next(self._events or iter(()))}
        except (WatchfilesRustInternalError, StopIteration):
            # It gives up when it meets a name that is not UTF-8.
            self._events = None
            return self._look_everywhere()
        if any(path in self._stamps or (os.path.isdir(path) and self._leads_on(path)) for path in paths):  # noqa: PTH112
            return self._look_everywhere()
        unwatched = {folder for folder in self._stamps if not _can_be_watched(folder)}
        return self._look_in({path.parent for path in paths} & self._stamps.keys() | unwatched)

    def _leads_on(self, folder: Path) -> bool:
        is_searched = folder.parent in self._searched and _is_searched(folder)
        return is_searched or any(
            path.is_relative_to(folder) for path in self._read_in.get(folder.parent, ())
        )

    def _look_everywhere(self) -> set[Path]:
        self._searched = set(self._walk())
        self._read_in = defaultdict(list)
        for path in self._read:
            self._read_in[_nearest_folder(path)].append(path)
        folders = {*self._searched, *self._read_in, *filter(os.path.isdir, self._listed)}
        if folders != self._stamps.keys() or not self._events:
            self._listen(folders)
        changed = self._look_in(folders | self._stamps.keys())
        self._stamps = {folder: self._stamps[folder] for folder in folders}
        return changed

    def _listen(self, folders: set[Path]) -> None:
        self._events = watchfiles.watch(
            *filter(_can_be_watched, folders),
            watch_filter=None,
            recursive=False,
            step=_QUIET_MILLISECONDS,
            rust_timeout=_POLL_MILLISECONDS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        # It starts at its first step. If a folder has gone meanwhile, the next poll starts another.
        with contextlib.suppress(WatchfilesRustInternalError, FileNotFoundError):
            next(self._events)

    def _look_in(self, folders: Iterable[Path]) -> set[Path]:
        before: dict[Path, Stamp | None] = {}
        now: dict[Path, Stamp | None] = {}
        for folder in folders:
            before |= self._stamps.get(folder, {})
            self._stamps[folder] = dict(self._stamps_in(folder))
            now |= self._stamps[folder]
        return {path for path in before.keys() | now.keys() if before.get(path) != now.get(path)}

    def _stamps_in(self, folder: Path) -> Iterator[tuple[Path, Stamp | None]]:
        if folder in self._searched or folder in self._listed:
            with contextlib.suppress(OSError):
                for path in filter(self._counts, folder.iterdir()):
                    yield path, stamp_or_presence(path)
        yield from ((path, stamp_or_presence(path)) for path in self._read_in.get(folder, ()))

    def _walk(self) -> Iterator[Path]:
        seen: set[Path] = set()
        for root in self._roots:
            if not root.is_dir():
                # A file, or what does not exist yet.
                yield _nearest_folder(root.resolve())
            for name, inner, names in os.walk(root, followlinks=True):
                folder = Path(name).resolve()
                is_new = folder not in seen
                seen.add(folder)
                inner[:] = [each for each in inner if is_new and _is_searched(Path(name, each))]
                yield folder
                links = (folder / each for each in names if os.path.islink(f"{name}/{each}"))  # noqa: PTH114
                yield from (link.resolve().parent for link in links if link.exists())

    def _counts(self, path: Path) -> bool:
        name, is_listed = path.name, path.parent in self._listed
        if (is_listed or path.parent in self._searched) and not (
            name.startswith(_SCRATCH_BEGINNINGS) or name.endswith(_SCRATCH_ENDINGS)
        ):
            with contextlib.suppress(OSError):
                if is_listed and path.is_dir():
                    return _is_searched(path)
                return path.is_file() and not any(
                    os.path.samestat(path.stat(), each) for each in self._own_output
                )
        return False


def _is_searched(folder: Path) -> bool:
    # Below src, "build" is a package's name.
    generated = folder.name in _GENERATED_FOLDERS and (folder.name != "build" or "src" not in folder.parts)
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    return not (
        folder.name.startswith(_SCRATCH_BEGINNINGS) or generated or is_environment or folder == cache.root()
    )


def _nearest_folder(path: Path) -> Path:
    return next(filter(os.path.isdir, path.parents))


def _can_be_watched(folder: Path) -> bool:
    return os.fsencode(folder).decode(errors="replace") == str(folder)
