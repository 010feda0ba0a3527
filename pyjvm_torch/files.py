"""Where our data files are, and how we list and write files."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from pyjvm_torch import platforms
from pyjvm_torch.errors import UsageError

PACKAGE = Path(__file__).resolve().parent
# A wheel carries java/ and assets/ inside the package; a checkout has them beside it.
DATA = PACKAGE / "_data" if (PACKAGE / "_data").is_dir() else PACKAGE.parent
# The start of the text that a clone holds in place of a file which Git LFS has not downloaded.
LFS_POINTER = re.compile(rb"(\xef\xbb\xbf)?version https?://(git-lfs|hawser)")
LFS_FIX = "Run: git lfs install && git lfs pull"

_being_written: set[Path] = set()


@contextlib.contextmanager
def _holding(lock_file: Path, waiting: str = "") -> Iterator[None]:
    import filelock

    lock = filelock.FileLock(lock_file, is_singleton=True)
    try:
        held = lock.acquire(blocking=not waiting)
    except filelock.Timeout:
        print(f"pyjvm-torch: {waiting}", file=sys.stderr)
        held = lock.acquire()
    with held:
        yield


def locked(folder: Path) -> contextlib.AbstractContextManager[None]:
    """Keep other processes and threads from taking this folder's lock. A thread may take it again.

    The lock's file lies elsewhere, since the folder may be one that an app ships.
    """
    import hashlib
    import tempfile

    # One user cannot open another's lock file.
    user = platforms.user_id()
    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:24]
    return _holding(Path(tempfile.gettempdir(), f"pyjvm-torch-{user}-{name}.lock"))


@contextlib.contextmanager
def staging(scratch: Path, waiting: str = "") -> Iterator[Path]:
    """Lock ``scratch``, and yield it as an empty folder that is removed afterwards.

    ``waiting`` is printed if someone else has the lock.
    """
    scratch.parent.mkdir(parents=True, exist_ok=True)
    with _holding(scratch.with_suffix(".lock"), waiting):
        # What a killed process left.
        platforms.remove_tree(scratch)
        scratch.mkdir()
        try:
            yield scratch
        finally:
            platforms.remove_tree(scratch)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside ``path``, which takes its place only if the block succeeds.

    A link stays, and the file that it leads to is replaced. That file's permissions stay too.
    """
    path = path.resolve()
    with locked(path.parent):
        # The scratch name may be longer than the user's, and so exceed Windows' limit where that does not.
        folder = Path(platforms.long_path(path.parent))
        for left_by_a_killed_process in folder.glob(f".{'[0-9a-f]' * 12}.partial"):
            if left_by_a_killed_process not in _being_written:
                left_by_a_killed_process.unlink(missing_ok=True)
        # Before the work, and so before another file of the same set has taken its place.
        platforms.wait_until_replaceable(path)
        scratch = folder / f".{os.urandom(6).hex()}.partial"
        _being_written.add(scratch)
        try:
            yield scratch
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, scratch)
            platforms.move(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)
            _being_written.remove(scratch)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def walk(folder: Path, wanted: Callable[[Path], bool], above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The wanted files in wanted folders, in a fixed order. Links are followed, but not in a circle."""
    real = folder.resolve()
    if real in above:
        return
    # A folder that cannot be read gives nothing.
    _, folders, names = next(os.walk(folder), ("", [], []))
    yield from filter(wanted, map(folder.joinpath, sorted(names)))
    for inner in filter(wanted, map(folder.joinpath, sorted(folders))):
        yield from walk(inner, wanted, (*above, real))


def relative(path: Path, folder: Path) -> Path:
    """The way from a folder to a path. On Windows none leads to another drive, so that path is absolute."""
    same_drive = path.absolute().drive.lower() == folder.absolute().drive.lower()
    return Path(os.path.relpath(path, folder)) if same_drive else path.absolute()


def members(folder: Path) -> dict[str, Path]:
    """All that lies below a folder, sorted, by its name in a zip file. The paths open at any length."""
    root = Path(platforms.long_path(folder))
    return {name_in_zip(path, root): path for path in sorted(root.rglob("*"))}


def name_in_zip(member: Path, folder: Path) -> str:
    """Java writes file names in UTF-8, whatever Python's locale takes them for."""
    return os.fsencode(member.relative_to(folder).as_posix()).decode(errors="surrogateescape")


def sha256(path: Path) -> str:
    import hashlib

    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def as_model_file(model: str | os.PathLike[str]) -> Path:
    """The path of a model, which need not exist. Raises UsageError for a folder."""
    if Path(model).is_dir():
        raise UsageError(f"{model} is a folder.", "Name a model file.")
    return Path(model)


def start_of(file: str | os.PathLike[str] | bytes) -> bytes:
    """The eight bytes that tell a model's format, from a path or content. Empty for an unreadable path."""
    if isinstance(file, bytes):
        return file[:8]
    path = Path(file)
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(8)
    return b""
