"""Tells that a file has changed without reading it."""

from __future__ import annotations

import os
from os.path import isdir
from pathlib import Path
from typing import NamedTuple

from pyjvm_torch import platforms


class Stamp(NamedTuple):
    changed_at: int
    modified_at: int
    size: int
    inode: int


# For a folder, whose own stamp would change with each scratch file in it.
_PRESENT = Stamp(0, 0, 0, 0)


def stamp_or_presence(path: str | Path) -> Stamp | None:
    return _PRESENT if isdir(path) else stamp_of(path)  # noqa: PTH112


def stamp_of(path: str | Path) -> Stamp | None:
    """None if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path for each of thousands of files doubles the time.
    except (OSError, ValueError):
        return None
    return Stamp(platforms.changed_at(status), status.st_mtime_ns, status.st_size, status.st_ino)
