"""Arithmetic on numbers that are not known yet: sizes that vary, and numbers that come from tensors."""

from __future__ import annotations

import math
import operator as python
from collections.abc import Callable, Sequence
from typing import Any

import torch

from pyjvm_torch.migration.operators.schemas import DTYPES, ScriptOperator
from pyjvm_torch.migration.sizes import SymbolicSizes
from pyjvm_torch.migration.values import (
    DTYPE_OF_KIND,
    Number,
    SizeTensor,
    cast,
    computing_now,
    is_constant_tensor,
    is_scalar,
    kind_of,
    scalar_tensor,
)

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_ON_SIZES: dict[str, Callable[..., Any]] = {
    **{name: getattr(python, name) for name in (*_COMPARISONS, "add", "sub", "mul", "neg", "floordiv")},
    "div": python.truediv,
    "remainder": python.mod,
    "min": torch.sym_min,
    "max": torch.sym_max,
    "abs": lambda size: torch.sym_max(size, -size),
    "floor": math.floor,
    "ceil": math.ceil,
    "Int": torch.sym_int,
    "Float": torch.sym_float,
}
_ON_TENSORS: dict[str, Callable[..., torch.Tensor]] = {
    "floordiv": lambda one, other: torch.div(one, other, rounding_mode="floor"),
    "min": torch.minimum,
    "max": torch.maximum,
    "__and__": torch.bitwise_and,
    "__or__": torch.bitwise_or,
    "__xor__": torch.bitwise_xor,
    "fabs": torch.abs,
    **dict.fromkeys(("Int", "Float", "Bool"), lambda tensor: tensor),
}


def apply(operator: ScriptOperator, arguments: list[Any], sizes: SymbolicSizes) -> Any:
    """NotImplemented if this is no arithmetic on numbers."""
    if any(isinstance(argument, SizeTensor) for argument in arguments):
        return _on_size_tensors(operator, arguments, sizes)
    if arguments and all(map(is_scalar, arguments)) and operator.result_type in (*DTYPE_OF_KIND, "number"):
        return compute(operator.name, arguments, sizes, operator.result_type)
    return NotImplemented


def compute(name: str, numbers: Sequence[Any], sizes: SymbolicSizes, result_kind: str = "") -> Any:
    if name == "Bool":
        name, numbers = "ne", [*numbers, 0]
    if name in _ON_SIZES and not any(isinstance(number, Number) for number in numbers):
        result = _ON_SIZES[name](*numbers)
        if name not in _COMPARISONS:
            return result
        if (decided := sizes.decide(result)) is not None:
            return decided
    kinds = {*map(kind_of, numbers), result_kind}
    widest = next(kind for kind in ("float", "int", "bool") if kind in kinds)
    function = _ON_TENSORS.get(name) or getattr(torch, name)
    tensor = function(*(scalar_tensor(number, DTYPE_OF_KIND[widest]) for number in numbers))
    return Number(cast(tensor, DTYPE_OF_KIND.get(result_kind, tensor.dtype)))


def negated(flag: Any) -> Any:
    return Number(flag.tensor.logical_not()) if isinstance(flag, Number) else not flag


def _on_size_tensors(operator: ScriptOperator, arguments: list[Any], sizes: SymbolicSizes) -> Any:
    """A trace goes on with the result of an operator, so those that work in place need no care."""
    name = operator.name.rstrip("_")
    named = {key: _unwrapped(value) for key, value in operator.named(arguments).items()}
    own: Any = named.get("self")
    other: Any = named.get("other")
    if any(isinstance(value, torch.Tensor) for value in named.values()) or named.get("alpha", 1) != 1:
        return NotImplemented
    if name in ("detach", "clone", "contiguous"):
        return SizeTensor(own)
    if name == "to" and named.get("dtype") is not None:
        return SizeTensor(_ON_SIZES["Float" if DTYPES[named["dtype"]].is_floating_point else "Int"](own))
    if name == "rsub":
        return SizeTensor(other - own)
    rounding = "floor" if name == "floor_divide" else named.get("rounding_mode")
    if rounding == "floor" or (rounding and sizes.decide(own >= 0) and sizes.decide(other > 0)):
        return SizeTensor(own // other)
    if rounding:
        return SizeTensor(torch.sym_int(own / other))
    if name in _ON_SIZES and name not in (*_COMPARISONS, "min", "max"):
        return SizeTensor(_ON_SIZES[name](*([own] if other is None else [own, other])))
    return NotImplemented


def _unwrapped(value: Any) -> Any:
    if isinstance(value, SizeTensor):
        return value.size
    if is_constant_tensor(value) and value.dim() == 0:
        with computing_now():
            return value.item()
    return value.tensor if isinstance(value, Number) else value
