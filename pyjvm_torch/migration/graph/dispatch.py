"""Applies one operator: at once if its arguments are known, and else by recording it or its replacement."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from pyjvm_torch.migration.memory import Memory, is_row_major, key_of, tensors_in
from pyjvm_torch.migration.operators import containers, indexing, quantized, queries, scalars, tensors
from pyjvm_torch.migration.operators.rules import RULES, UNMATCHED_RESULTS
from pyjvm_torch.migration.operators.schemas import ScriptOperator
from pyjvm_torch.migration.refusal import NeedsValue, Unconvertible, first_sentence
from pyjvm_torch.migration.sizes import SymbolicSizes
from pyjvm_torch.migration.values import (
    Packed,
    RunTimeText,
    SizeTensor,
    computing_now,
    from_script,
    is_known,
    scalar_tensor,
)
from pyjvm_torch.torch_internals import pytree

# A constant that grows past this is computed in each call, so that the file stays about its size.
_LARGEST_NEW_CONSTANT = 1 << 20
_OTHER_FORMATS = (torch.channels_last, torch.channels_last_3d)
_SORTS = ("sort", "argsort")
_OF_LAYOUT = ("stride", "as_strided", "as_strided_")
_operator = functools.cache(ScriptOperator)


def apply(node: Any, arguments: list[Any], memory: Memory, sizes: SymbolicSizes) -> Any:
    if node.schema() == "(no schema)":
        raise Unconvertible("is not supported")
    operator = _operator(node.schema())
    if on_container := containers.rule_for(operator, arguments):
        result = on_container(sizes, memory, *arguments)
        for container in operator.written(arguments):
            memory.wrote(container)
        return result
    if operator.draws_random_numbers(arguments):
        raise Unconvertible(
            "draws random numbers, so no run can show that the new model agrees with the old",
            "If this is dropout, the model was saved in training mode. Otherwise, script a module that takes "
            "the random numbers as an argument, and migrate that.",
        )
    origin = next(node.outputs(), None)
    arguments = queries.without_needless_values(operator, arguments)
    if is_known(arguments) and memory.can_write_now(operator.written(arguments)):
        result = _compute(operator, arguments)
        if _bytes(result) <= max(_LARGEST_NEW_CONSTANT, _bytes(arguments)) or _holds_weights(result):
            return memory.adopt(result, origin, is_temporary=True)
    if operator.returns_text:
        return RunTimeText()
    if any(isinstance(leaf, RunTimeText) for leaf in pytree.tree_leaves(arguments)):
        raise NeedsValue("uses a string that depends on the inputs")
    if operator.name in _OF_LAYOUT and memory.is_reordered(arguments[0]):
        raise Unconvertible("depends on how a tensor lies in memory, which is not as in the old model")
    for rules in (queries, scalars):
        if (result := rules.apply(operator, arguments, sizes)) is not NotImplemented:
            return result
    if (unmatched := UNMATCHED_RESULTS.get(operator.schema.name)) and node.outputsAt(unmatched[0]).uses():
        raise Unconvertible(unmatched[1])
    return _record(operator, arguments, memory, origin)


def refusal_for(error: Exception) -> Unconvertible:
    if isinstance(error, GuardOnDataDependentSymNode):
        return NeedsValue("needs a size that depends on a tensor's values")
    return Unconvertible(f"is refused by torch.export ({first_sentence(error)})")


def _compute(operator: ScriptOperator, arguments: list[Any]) -> Any:
    with computing_now():
        # torch's own sort may reorder equal values.
        run = functools.partial(tensors.apply, operator) if operator.name in _SORTS else operator
        result = run(pytree.tree_map_only(Packed, lambda packed: packed.native, arguments))
        # Else the file would hold whatever was in this process's memory.
        if "empty" in operator.name and isinstance(result, torch.Tensor) and not result.is_quantized:
            result.zero_()
    return from_script(result)


def _record(operator: ScriptOperator, arguments: list[Any], memory: Memory, origin: Hashable) -> Any:
    if quantized.applies(operator, arguments):
        return quantized.apply(operator, arguments, memory)
    arguments = pytree.tree_map(
        lambda leaf: scalar_tensor(leaf.size) if isinstance(leaf, SizeTensor) else leaf,
        arguments,
        is_leaf=lambda value: isinstance(value, SizeTensor),
    )
    if (view := indexing.apply(operator, arguments, memory)) is not NotImplemented:
        return view
    written = operator.written_positions(arguments)
    writable = memory.for_reshaping if operator.changes_only_shape else memory.for_writing
    prepared = [
        pytree.tree_map_only(torch.Tensor, writable, each) if position in written else memory.stored(each)
        for position, each in enumerate(arguments)
    ]
    result = tensors.apply(operator, prepared)
    if not operator.changes_only_shape:
        for tensor in tensors_in([prepared[position] for position in written]):
            memory.wrote(tensor)
    if any(operator.writes):
        return result
    placed = functools.partial(_placed, operator, arguments, memory, origin)
    return pytree.tree_map_only(torch.Tensor, placed, result)


def _placed(
    operator: ScriptOperator, arguments: list[Any], memory: Memory, origin: Hashable, result: torch.Tensor
) -> torch.Tensor:
    """The result, sharing memory with the arguments as the operator's schema says."""
    given = tensors_in(arguments)
    asks_for_format = operator.named(operator.decoded(arguments)).get("memory_format") in _OTHER_FORMATS
    is_reordered = asks_for_format or any(map(memory.is_reordered, given))
    is_shared = key_of(result) in map(key_of, given)
    if operator.returns_view and (is_shared or result.dtype is given[0].dtype):
        base = given[0]
        # A size that varies may be 1, and then no stride counts.
        has_known_order = not is_reordered and (is_known(list(base.shape)) or is_row_major(base))
        is_certain = has_known_order if operator.may_copy else is_shared
        return memory.view(result, base, origin, is_certain=is_certain)
    is_replaced = operator.schema.name in RULES
    if is_shared:
        if not is_replaced or operator.has_hidden_aliases:
            return result
        result = result.clone()
    # The file holds each constant contiguous, and a replacement has strides of its own.
    if is_replaced or torch.Tag.pointwise in operator.overload.tags:
        changed = [each for each in (*given, result) if is_replaced or is_known(each)]
        is_reordered = is_reordered or not all(map(is_row_major, changed))
    if is_reordered and result.dim() > 1:
        memory.note_reordered(result)
    return result


def _bytes(value: Any) -> int:
    return sum(tensor.nbytes for tensor in tensors_in(value))


def _holds_weights(value: Any) -> bool:
    return any(tensor.is_quantized for tensor in tensors_in(value))
