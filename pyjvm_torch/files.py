"""Where our data files are, and how we list and write files."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries java/ and assets/ inside the package; a checkout has them beside it.
DATA = PACKAGE / "_data" if (PACKAGE / "_data").is_dir() else PACKAGE.parent


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside ``path``, which takes its place only if the block succeeds."""
    scratch = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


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


def sha256(path: Path) -> str:
    import hashlib

    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
