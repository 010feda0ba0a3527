"""One cache folder. An entry appears whole or not at all, whoever else is building it."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pyjvm_torch import files, platforms
from pyjvm_torch.errors import SetupError

_WORTH_RECORDING = 1 << 20


def root() -> Path:
    import platformdirs

    chosen = os.environ.get("PYJVM_TORCH_CACHE")
    if chosen:
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_cache_path("pyjvm-torch", appauthor=False)


def key(*parts: str | bytes) -> str:
    """A short name that changes when any part does."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(
            hashlib.sha256(part if isinstance(part, bytes) else part.encode(errors="surrogatepass")).digest()
        )
    return digest.hexdigest()[:24]


def entry(
    section: str,
    name: str,
    build: Callable[[Path], None],
    *,
    checked_from: int = 0,
    movable: bool = True,
    waiting: str = "",
) -> Path:
    """Return the folder ``section/name``, having ``build`` fill a staging folder if it is absent or damaged.

    A whole entry is returned with no lock, so a filled cache may be read-only. Damage is looked for in files
    of at least ``checked_from`` bytes. An entry that is not ``movable`` holds its own path. ``waiting`` is
    printed if another process is building it.
    """
    folder = root() / section / name
    if is_whole(folder):
        return folder
    with _staging(folder, waiting) as staging:
        if not is_whole(folder):
            build(staging)
            inside = Path(platforms.long_path(staging))
            sizes = dict(_sizes_in(inside))
            record = {
                "folder": None if movable else str(folder.resolve()),
                "size": sum(sizes.values()),
                "files": {file: _describe(inside / file) for file in sizes if sizes[file] >= checked_from},
            }
            _discard(folder)
            platforms.move(staging, folder)
            _save(folder, record)
    return folder


def remove(folder: Path) -> bool:
    """Remove an entry, and what an interrupted build left. Returns whether there was either."""
    if not folder.exists() and not folder.with_name(f"{folder.name}.partial").exists():
        return False
    with _staging(folder):
        _discard(folder)
    return True


def size_of(folder: Path) -> int:
    return int(_record(folder)["size"])


def is_whole(folder: Path) -> bool:
    """A file is read only if it was touched since it was last found to be right."""
    try:
        record, recorded_at = _record(folder), _record_path(folder).stat().st_mtime_ns
        touched = {}
        for name, (checksum, *stamp) in record["files"].items():
            now = _stamp(path := platforms.long_path(f"{folder}/{name}"))
            # A change within the clock's tick of the record leaves the same stamp.
            if now != stamp or now[-1] >= recorded_at:
                touched[name] = _describe(Path(path))
                if touched[name][:2] != [checksum, stamp[0]]:
                    return False
        if record["folder"] not in (None, str(folder.resolve())) or not folder.is_dir():
            return False
    except (OSError, ValueError, KeyError, TypeError):
        return False
    # As after a CI system has restored the cache. Without this, large files would be read at every start.
    if sum(size for _, size, *_ in touched.values()) > _WORTH_RECORDING:
        with contextlib.suppress(OSError):
            _save(folder, {**record, "files": record["files"] | touched})
    return True


@contextlib.contextmanager
def _staging(folder: Path, waiting: str = "") -> Iterator[Path]:
    try:
        with files.staging(folder.with_name(f"{folder.name}.partial"), waiting) as staging:
            yield staging
    except OSError as error:
        raise SetupError(
            f"Cannot write to the cache at {root()}: {error}.",
            "Free some space, or set PYJVM_TORCH_CACHE to a folder that you can write to.",
        ) from error


def _discard(folder: Path) -> None:
    # Without its record the entry is out of use at once, however long deleting it then takes.
    _record_path(folder).unlink(missing_ok=True)
    platforms.remove_tree(folder)


def _record_path(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.json")


def _record(folder: Path) -> Any:
    return json.loads(_record_path(folder).read_bytes())


def _save(folder: Path, record: object) -> None:
    files.write_atomically(_record_path(folder), json.dumps(record).encode())


def _sizes_in(folder: str | Path, prefix: str = "") -> Iterator[tuple[str, int]]:
    """Of its files, but not its links. Windows lists a folder with the sizes, and is slow to ask for each."""
    with os.scandir(folder) as listing:
        for member in listing:
            if member.is_dir(follow_symlinks=False):
                yield from _sizes_in(member.path, f"{prefix}{member.name}/")
            elif member.is_file(follow_symlinks=False):
                yield prefix + member.name, member.stat().st_size


def _stamp(path: str | Path) -> list[int]:
    status = os.stat(path)  # noqa: PTH116 - making a Path for each of thousands of files doubles the time.
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _describe(path: Path) -> list[int]:
    """A checksum, and then the stamp. Damage is no attack, so the fastest checksum does."""
    stamp, checksum = _stamp(path), 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return [checksum, *stamp]
