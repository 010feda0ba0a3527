"""Reads the graph that the XNNPACK backend is handed. Field numbers follow that backend's ``schema.fbs``."""

from __future__ import annotations

import itertools
import math
import struct
from collections.abc import Callable
from typing import NamedTuple

from pyjvm_torch.findings import malformed
from pyjvm_torch.flat_tables import Buffer, Table

BACKEND = "XnnpackBackend"

# After four bytes of padding: a tag, its own length, and where the flatbuffer starts and how long it is.
_HEADER = struct.Struct("<4x4sHII")
_QUANTIZED_VALUE, _HALF_TYPES = 2, (2, 14)
# The bytes of an element, by its type. The other types have four.
_SIZES = {2: 2, 14: 2, 3: 1, 4: 1, 6: 1, 8: 1, 9: 1, 10: 1, 11: 1}
_MAX_RANK = 16

# The kinds of node that add, divide, multiply, subtract, or take a minimum or a maximum.
_ARITHMETIC = (1, 8, 12, 15, 16, 26)
# By the kind of a node: the fields that name its inputs, and the one that names its output.
_ELEMENTWISE = {
    **dict.fromkeys((*_ARITHMETIC, 31), ((0, 1), 2)),
    **dict.fromkeys((4, 6, 17, 22, 23, 24, 27, 28, 30, 40, 41, 42, 43, 44, 45, 46, 47, 3, 18), ((0,), 1)),
    **dict.fromkeys((25, 29), ((1,), 2)),
    20: ((2,), 3),
}
_PORTS: dict[int, tuple[tuple[int, ...], int]] = {
    **_ELEMENTWISE,
    **dict.fromkeys((7, 13, 39), ((15, 16), 18)),
    **dict.fromkeys((5, 9), ((2,), 3)),
    **dict.fromkeys((10, 35), ((3,), 4)),
    **dict.fromkeys((11, 14), ((10,), 11)),
    2: ((0, 1), 3),
    19: ((0,), 1),
    21: ((6,), 7),
    36: ((0, 1, 2, 4), 5),
    37: ((0, 1), 2),
    32: ((1, 2), 5),
    33: ((1, 2, 3), 5),
    34: ((1, 2, 3, 4), 5),
    38: ((1, 2, 3, 4, 7), 5),
}


class Graph(NamedTuple):
    # Kinds of node are numbered in the order in which ExecuTorch gained them.
    kinds: set[int]
    # The keys of its weights among the file's named data.
    weights: list[str]
    has_narrow_values: bool
    # Whether it computes elementwise with a tensor that is stored in it.
    has_stored_operand: bool
    # The most bytes that its own tensors take at one time, at their largest shapes.
    tensor_bytes: int


def read(data: memoryview, tables: Callable[[Table, int], list[Table]]) -> Graph:
    if bytes(data[4:8]) == b"XH00":
        _, _, start, size = _HEADER.unpack_from(data)
        data = data[start : start + size]
    if bytes(data[4:6]) != b"XN":
        raise malformed("the graph for XNNPACK is garbled")
    root = Buffer(bytes(data)).root()
    nodes, values = tables(root, 1), tables(root, 2)
    return Graph(
        {node.number(0, "<B") for node in nodes},
        [key for weight in tables(root, 8) if (key := weight.text(2))],
        any(map(_is_narrow, values)),
        _has_stored_operand(nodes, values),
        _most_alive(nodes, dict(filter(None, map(_own_size, values)))),
    )


def _tensor(union: Table) -> Table | None:
    value = union.table(1)
    return value.table(0) if value and union.number(0, "<B") == _QUANTIZED_VALUE else value


def _has_stored_operand(nodes: list[Table], values: list[Table]) -> bool:
    """Whether an arithmetic node reads a constant that has more than one element."""
    arithmetic = (node.table(1) for node in nodes if node.number(0, "<B") in _ARITHMETIC)
    operands = {fields.number(each) for fields in arithmetic if fields for each in (0, 1)}
    return bool(operands) and any(
        tensor.number(6) in operands and math.prod(tensor.indices(2)[:_MAX_RANK]) > 1
        for tensor in map(_tensor, values)
        if tensor and tensor.number(3)
    )


def _own_size(union: Table) -> tuple[int, int] | None:
    """A value's id and bytes. None for a weight, and for an input or output, which ExecuTorch plans."""
    value = _tensor(union)
    if not value or value.number(3) or value.number(5):
        return None
    return value.number(6), math.prod(value.indices(2)[:_MAX_RANK]) * _SIZES.get(value.number(0, "<h"), 4)


def _most_alive(nodes: list[Table], sizes: dict[int, int]) -> int:
    """XNNPACK reuses a tensor's memory after its last use, and lets an elementwise node overwrite it."""
    steps = []
    for node in nodes:
        if (kind := node.number(0, "<B")) in _PORTS and (fields := node.table(1)):
            inputs, output = _PORTS[kind]
            steps.append((kind, {fields.number(each) for each in inputs}, fields.number(output)))
    last_use = {value: number for number, (_, read, _) in enumerate(steps) for value in read}
    changes = []
    for number, (kind, read, written) in enumerate(steps):
        made = sizes.get(written, 0)
        freed = sum(sizes.get(value, 0) for value in read if last_use[value] == number)
        changes += [made - freed] if kind in _ELEMENTWISE else [made, -freed]
    return max(itertools.accumulate(changes, initial=0))


def _is_narrow(union: Table) -> bool:
    """Whether a value is quantised, float16 or bfloat16."""
    value = union.table(1)
    return union.number(0, "<B") == _QUANTIZED_VALUE or bool(value and value.number(0, "<h") in _HALF_TYPES)
