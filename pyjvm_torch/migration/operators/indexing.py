"""Indexes that are known only when the model runs. The old model has a view, and the new one a copy."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch

from pyjvm_torch.migration.memory import Memory, Part
from pyjvm_torch.migration.operators.schemas import ScriptOperator
from pyjvm_torch.migration.refusal import NeedsValue
from pyjvm_torch.migration.values import Number, is_known, is_scalar, kind_of, scalar_tensor


def apply(operator: ScriptOperator, arguments: list[Any], memory: Memory) -> Any:
    """NotImplemented unless the operator takes a view at such an index."""
    match operator.name, arguments:
        case "select", [tensor, int(dimension), Number() as index]:
            return _window(tensor, dimension, index, 1, memory).squeeze(dimension)
        case "narrow", [tensor, int(dimension), Number() as start, int(length)]:
            return _window(tensor, dimension, start, length, memory)
    return NotImplemented


def chosen(items: Sequence[Any], index: torch.Tensor, memory: Memory) -> Any:
    """One of several numbers or tensors. An index out of range makes the call fail."""
    position = _from_the_start(index, len(items))
    if all(map(is_scalar, items)) and len(set(map(kind_of, items))) == 1:
        return Number(_at(list(map(scalar_tensor, items)), position))
    first = items[0]
    if not all(
        isinstance(each, torch.Tensor) and (each.dtype, each.shape) == (first.dtype, first.shape)
        for each in items
    ):
        raise NeedsValue("chooses among values of different kinds or shapes, by an index from the inputs")
    result = _at(memory.stored(list(items)), position).clone()
    for number, each in enumerate(items):
        memory.link(result, each, Part(), functools.partial(torch.eq, position, number))
    if not all(map(memory.is_plain, items)):
        memory.note_reordered(result)
    return result


def replace_item(items: list[Any], index: Number, new: Any, memory: Memory) -> None:
    count = len(items)
    is_here = torch.zeros(count, dtype=torch.int64).index_fill(0, _from_the_start(index.tensor, count), 1)
    items[:] = [chosen([old, new], is_here[number], memory) for number, old in enumerate(items)]


def _at(tensors: list[torch.Tensor], position: torch.Tensor) -> torch.Tensor:
    return torch.stack(tensors).index_select(0, position.reshape(1)).squeeze(0)


def _from_the_start(index: torch.Tensor, size: Any) -> torch.Tensor:
    return torch.where(index < 0, index + size, index)


def _window(tensor: torch.Tensor, dimension: int, start: Number, length: int, memory: Memory) -> torch.Tensor:
    positions = _from_the_start(start.tensor, tensor.size(dimension)).reshape(1)
    positions = positions if length == 1 else positions + torch.arange(length)
    part = Part(
        lambda whole: whole.index_select(dimension, positions),
        lambda whole, new: whole.index_copy_(dimension, positions, new),
    )
    copy = part.read(memory.stored(tensor))
    memory.link(copy, tensor, part)
    before = list(tensor.shape[:dimension])
    if not (memory.is_plain(tensor) and is_known(before) and set(before) <= {1}):
        memory.note_reordered(copy)
    return copy
