"""Records an operator on tensors, or what ExecuTorch has in its place."""

from __future__ import annotations

from typing import Any

import torch

from pyjvm_torch.migration.operators import (  # noqa: F401
    attention,
    delegation,
    pooling,
    recurrent,
    replacements,
    sorting,
    spectral,
)
from pyjvm_torch.migration.operators.rules import RULES
from pyjvm_torch.migration.operators.schemas import ScriptOperator
from pyjvm_torch.migration.refusal import NeedsValue, Unconvertible
from pyjvm_torch.migration.values import Number, cast, kind_of, scalar_tensor
from pyjvm_torch.torch_internals import pytree

_EXAMPLES = {"bool": True, "int": 1, "float": 1.0}
_DEFAULT_DTYPES = {"bool": torch.bool, "int": torch.int64, "float": torch.float32}


def apply(operator: ScriptOperator, arguments: list[Any]) -> Any:
    if operator.name in ("tensor", "as_tensor", "NumToTensor") and not isinstance(arguments[0], torch.Tensor):
        return _new_tensor(operator, arguments)
    if any(isinstance(leaf, Number) for leaf in pytree.tree_leaves(arguments, is_leaf=_is_number)):
        return _with_numbers(operator, arguments)
    # ExecuTorch's Java API knows one memory format, and a change of it alters no value.
    arguments = [
        torch.contiguous_format if kind == "MemoryFormat" and operator.name != "to" else argument
        for argument, kind in zip(operator.decoded(arguments), operator.types, strict=True)
    ]
    name = f"{operator.namespace}::{operator.name}"
    rule = RULES.get(name) or (operator.is_in_place and RULES.get(name[:-1]))
    if rule and not operator.has_out_argument and (result := rule(*arguments)) is not NotImplemented:
        return arguments[0].copy_(result) if operator.is_in_place and result is not arguments[0] else result
    if operator.namespace != "aten":
        raise Unconvertible("has no counterpart in ExecuTorch")
    if "memory_format" in (named := operator.named(arguments)) and operator.name == "to":
        arguments = list((named | {"memory_format": None}).values())
    return operator(arguments)


def from_numbers(numbers: Any, dtype: torch.dtype | None = None) -> torch.Tensor:
    """A tensor for a number or for nested lists of numbers."""
    if not isinstance(numbers, list):
        return scalar_tensor(numbers, dtype)
    return torch.stack([from_numbers(each, dtype) for each in numbers])


def _is_number(value: Any) -> bool:
    return isinstance(value, Number)


def _new_tensor(operator: ScriptOperator, arguments: list[Any]) -> torch.Tensor:
    dtype = operator.named(operator.decoded(arguments)).get("dtype")
    if dtype is None and operator.name != "NumToTensor":
        dtype = _DEFAULT_DTYPES[kind_of(pytree.tree_leaves(arguments[0], is_leaf=_is_number)[0])]
    return from_numbers(arguments[0], dtype).clone()


def _with_numbers(operator: ScriptOperator, arguments: list[Any]) -> Any:
    """Use the overload that takes tensors where this one takes the numbers."""
    named = operator.named(operator.decoded(arguments))
    if isinstance(fill := named.get("fill_value"), Number):
        example = _EXAMPLES[kind_of(fill)]
        filled = apply(operator, [example if argument is fill else argument for argument in arguments])
        return cast(fill.tensor, filled.dtype).expand(filled.shape).clone()
    if operator.name == "scalar_tensor":
        return scalar_tensor(arguments[0], named["dtype"] or torch.float32).clone()
    subject = next((each for each in arguments if isinstance(each, torch.Tensor)), None)
    if operator.name == "rsub" and subject is not None and named["alpha"] == 1:
        return _operand(named["other"], subject) - subject
    for other in map(operator.packet.__getattr__, operator.packet.overloads()):
        candidate = ScriptOperator(str(other._schema))
        if subject is not None and _takes_as_tensors(candidate, operator, arguments):
            subject = named.get("self") if isinstance(named.get("self"), torch.Tensor) else subject
            converted = [
                _operand(argument, subject) if new != old and argument is not None else argument
                for argument, new, old in zip(arguments, candidate.types, operator.types, strict=True)
            ]
            return apply(candidate, converted)
    raise NeedsValue("needs a number that is known only when the model runs")


def _takes_as_tensors(candidate: ScriptOperator, operator: ScriptOperator, arguments: list[Any]) -> bool:
    return candidate.writes == operator.writes and all(
        (old in ("number", "float") and new == "Tensor")
        or (old == new and not any(map(_is_number, pytree.tree_leaves(argument, is_leaf=_is_number))))
        for argument, new, old in zip(arguments, candidate.types, operator.types, strict=True)
    )


def _operand(number: Any, subject: Any) -> torch.Tensor:
    """Beside a tensor, a number counts only by its kind: an int tensor and a float give float32."""
    return scalar_tensor(number, torch.result_type(subject, _EXAMPLES[kind_of(number)]))
