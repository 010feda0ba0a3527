"""One cache folder. An entry appears whole or not at all, whoever else is building it."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from pyjvm_torch.errors import SetupError

_CONTENTS = ".contents"


def root() -> Path:
    import platformdirs

    chosen = os.environ.get("PYJVM_TORCH_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("pyjvm-torch")


def key(*parts: str | bytes) -> str:
    """A short name that changes when any part does."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(os.fsencode(part)).digest())
    return digest.hexdigest()[:24]


def entry(section: str, name: str, build: Callable[[Path], None]) -> Path:
    """Return the folder ``section/name``, having ``build`` fill a staging folder if it is absent or damaged.

    A whole entry is returned with no write and no lock, so a filled cache may be read-only.
    """
    folder = root() / section / name
    if _is_whole(folder):
        return folder

    import filelock

    staging = folder.with_name(f"{name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.with_name(f"{name}.lock")):
            if not _is_whole(folder):
                _build_in(staging, folder, build)
    except OSError as error:
        raise SetupError(
            f"Cannot write to the cache at {root()}: {error}. "
            "Free some space, or set PYJVM_TORCH_CACHE to a folder that you can write to."
        ) from error
    return folder


def _build_in(staging: Path, folder: Path, build: Callable[[Path], None]) -> None:
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        build(staging)
        (staging / _CONTENTS).write_text(_fingerprint(staging))
        shutil.rmtree(folder, ignore_errors=True)
        staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _CONTENTS).read_bytes() == _fingerprint(folder).encode()
    except OSError:
        return False


def _fingerprint(folder: Path) -> str:
    """Covers every file's name and size, and the bytes of all but files too large to read at each start."""
    parts: list[str | bytes] = []
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.name != _CONTENTS:
            size = path.stat().st_size
            parts += [path.relative_to(folder).as_posix(), path.read_bytes() if size < 1 << 22 else str(size)]
    return key(*parts)
