"""Joins ``.ptd`` files, such as a base model's and an adapter's. Java takes several, and the binding one."""

from __future__ import annotations

import contextlib
import itertools
import shutil
import struct
from collections.abc import Iterable, Iterator, Sequence

from pyjvm_torch import platforms
from pyjvm_torch.pte.llm.weights import HEADER, TAGS, WeightsFile

_ALIGNMENT = 4096
# Each table starts with the distance back to its vtable.
_ROOT, _SEGMENT, _ENTRY = struct.Struct("<iII4x"), struct.Struct("<i4xQQ"), struct.Struct("<iIII")
# A vtable has its own size, the table's, and the place of each field; 0 leaves a field out.
_VTABLES = [
    struct.pack("<5H6x", 10, size, *places)
    for size, *places in [(16, 0, 4, 8), (24, 8, 16, 0), (16, 4, 8, 12), (16, 4, 8, 0)]
]
_FOR_ROOT, _FOR_SEGMENT, _FOR_TENSOR, _FOR_BLOB, _ROOT_AT = range(HEADER.size, HEADER.size + 80, 16)


@contextlib.contextmanager
def as_one_file(files: Sequence[WeightsFile]) -> Iterator[str | None]:
    if len(files) < 2:
        yield str(files[0].path) if files else None
        return
    with platforms.scratch_file() as (merged, path):
        index, starts = _index(files)
        merged.write(index)
        for file, start in zip(files, starts):
            merged.seek(start)
            with file.path.open("rb") as source:
                shutil.copyfileobj(source, merged)
        merged.flush()
        yield path


def _index(files: Sequence[WeightsFile]) -> tuple[bytes, list[int]]:
    """The new file's start, and where each old file goes, whole.

    The new tables are followed by the old indexes, so they can refer to the names and layouts in those.
    """
    count = sum(len(file.weights) for file in files)
    segment_list = _ROOT_AT + _ROOT.size
    entry_list = segment_list + 4 + 4 * count
    segments = entry_list + 4 + 4 * count
    entries = segments + _SEGMENT.size * count
    *index_starts, data_start = _starts(entries + _ENTRY.size * count, (len(file.head) for file in files))
    sizes = [file.path.stat().st_size for file in files]
    *file_starts, _ = _starts(data_start, sizes)

    index = bytearray(data_start)
    data_size = file_starts[-1] + sizes[-1] - data_start
    HEADER.pack_into(
        index, 0, _ROOT_AT, TAGS, 40, HEADER.size, data_start - HEADER.size, data_start, data_size
    )
    index[_FOR_ROOT:_ROOT_AT] = b"".join(_VTABLES)
    _ROOT.pack_into(
        index, _ROOT_AT, _ROOT_AT - _FOR_ROOT, segment_list - _ROOT_AT - 4, entry_list - _ROOT_AT - 8
    )
    for at, first, size in ((segment_list, segments, _SEGMENT.size), (entry_list, entries, _ENTRY.size)):
        distances = (first + size * number - (at + 4 + 4 * number) for number in range(count))
        struct.pack_into(f"<{1 + count}I", index, at, count, *distances)
    numbers = itertools.count()
    for file, old_index, start in zip(files, index_starts, file_starts):
        index[old_index : old_index + len(file.head)] = file.head
        for weight, number in zip(file.weights.values(), numbers):
            at = segments + _SEGMENT.size * number
            _SEGMENT.pack_into(index, at, at - _FOR_SEGMENT, start + weight.start - data_start, weight.size)
            at = entries + _ENTRY.size * number
            vtable = _FOR_BLOB if weight.layout_at is None else _FOR_TENSOR
            name, layout = (
                old_index + weight.name_at - (at + 4),
                old_index + (weight.layout_at or 0) - (at + 12),
            )
            _ENTRY.pack_into(index, at, at - vtable, name, number, layout)
    return bytes(index), file_starts


def _starts(first: int, sizes: Iterable[int]) -> list[int]:
    """The aligned places of blocks with these sizes, and then their end."""
    return list(itertools.accumulate(-(-size // _ALIGNMENT) * _ALIGNMENT for size in (first, *sizes)))
