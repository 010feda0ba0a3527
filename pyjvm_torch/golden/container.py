"""The bytes of a golden: a version, a checksum and frames. Imports no torch."""

from __future__ import annotations

import contextlib
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from pyjvm_torch.errors import Error, UsageError
from pyjvm_torch.files import LFS_FIX, LFS_POINTER
from pyjvm_torch.golden.paths import MAGIC
from pyjvm_torch.values.containers import MAX_BYTES

VERSION = 3

_HEAD = struct.Struct(f"<{len(MAGIC)}sII")
_LENGTH = struct.Struct("<I")
_BLOCK = 1 << 20
RESTORE = "Restore it from version control, or export or record the model again."


def pack(frames: list[bytes], version: int) -> bytes:
    if _HEAD.size + sum(_LENGTH.size + len(frame) for frame in frames) > MAX_BYTES:
        raise UsageError(f"A golden holds at most {MAX_BYTES:,} bytes.", "Give fewer or smaller inputs.")
    body = b"".join(part for frame in frames for part in (_LENGTH.pack(len(frame)), frame))
    return _HEAD.pack(MAGIC, version, zlib.crc32(body)) + body


def opened(path: Path) -> BinaryIO:
    if path.stat().st_size > MAX_BYTES or not path.is_file():
        raise Error(
            f"{path} is not a pyjvm-torch golden, which is a file of at most {MAX_BYTES:,} bytes.",
            "Name the golden that was written with the model.",
        )
    return path.open("rb")


def unpack(file: BinaryIO, name: str) -> tuple[int, Iterator[bytes]]:
    """The version, and the frames, which are read as they are asked for."""
    head = file.read(_HEAD.size)
    if not head.startswith(MAGIC) or len(head) < _HEAD.size:
        if LFS_POINTER.match(head + file.read(_HEAD.size)):
            raise Error(f"{name} is a Git LFS pointer, not the golden.", LFS_FIX)
        raise Error(
            f"{name} is not a pyjvm-torch golden.",
            f"If it was one, it was cut short or changed as text. {RESTORE}",
        )
    _, version, checksum = _HEAD.unpack(head)
    if not 1 <= version <= VERSION:
        raise Error(
            f"{name} is a golden of version {version}, and we read 1 to {VERSION}.", "Upgrade pyjvm-torch."
        )
    with as_damage(name):
        found = 0
        while block := file.read(_BLOCK):
            found = zlib.crc32(block, found)
        if found != checksum:
            raise Error("Its checksum is wrong.", RESTORE)
    return version, _frames(file, end=file.tell())


def _frames(file: BinaryIO, end: int) -> Iterator[bytes]:
    file.seek(_HEAD.size)
    while (left := end - file.tell()) > 0:
        if (length := int.from_bytes(file.read(_LENGTH.size), "little")) > left - _LENGTH.size:
            raise Error("It is cut short.", RESTORE)
        yield file.read(length)


@contextlib.contextmanager
def as_damage(name: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"{name} is a damaged golden. {error.cause}", RESTORE) from None
