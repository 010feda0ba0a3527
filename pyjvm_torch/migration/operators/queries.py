"""Operators that give a number, a list or a flag for a traced tensor."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import torch

from pyjvm_torch.migration.operators import scalars
from pyjvm_torch.migration.operators.schemas import ScriptOperator
from pyjvm_torch.migration.refusal import NeedsValue
from pyjvm_torch.migration.sizes import SymbolicSizes
from pyjvm_torch.migration.values import (
    DTYPE_OF_KIND,
    SYMBOLIC,
    Number,
    Quantized,
    SizeTensor,
    cast,
    computing_now,
    is_constant_tensor,
    is_scalar,
    kind_of,
)
from pyjvm_torch.torch_internals import parse_schema

_OF_SHAPE: dict[str, Callable[..., Any]] = {
    "size": lambda shape, dimension=None: list(shape) if dimension is None else shape[dimension],
    "shape": list,
    "dim": len,
    "numel": math.prod,
    "len": lambda shape: shape[0],
}
# The kind of number that each gives. Without one, it follows the tensor's dtype.
_TO_NUMBER = {
    "item": "",
    "ScalarImplicit": "",
    "Int": "int",
    "IntImplicit": "int",
    "Float": "float",
    "FloatImplicit": "float",
    "Bool": "bool",
    "is_nonzero": "bool",
}
_OF_TYPE = (
    "dtype",
    "device",
    "layout",
    "requires_grad",
    "element_size",
    "result_type",
    "q_scale",
    "q_zero_point",
)


def apply(operator: ScriptOperator, arguments: list[Any], sizes: SymbolicSizes) -> Any:
    """NotImplemented if the operator is no such query."""
    name, subject = operator.name, next(iter(arguments), None)
    if name == "NumToTensor" and isinstance(subject, SYMBOLIC):
        return SizeTensor(subject)
    if not isinstance(subject, (torch.Tensor, Quantized, SizeTensor)):
        return NotImplemented
    if name in _OF_SHAPE:
        return _OF_SHAPE[name](_shape(subject), *arguments[1:])
    if name in _TO_NUMBER and isinstance(subject, SizeTensor) and _TO_NUMBER[name] != "bool":
        kind = _TO_NUMBER[name]
        return scalars.compute(kind.capitalize(), [subject.size], sizes) if kind else subject.size
    if name in _TO_NUMBER and isinstance(subject, torch.Tensor):
        return number_in(subject, _TO_NUMBER[name])
    if name in ("equal", "allclose") and isinstance(subject, torch.Tensor):
        other = arguments[1]
        if name == "allclose":
            return Number(torch.isclose(*arguments).all())
        return subject.shape == other.shape and Number((subject == other).all())
    if name in ("stride", "is_contiguous", "is_same_size"):
        return operator(arguments)
    if name in _OF_TYPE or name.startswith("is_"):
        with computing_now():
            return operator(list(map(stand_in, arguments)))
    return NotImplemented


def without_needless_values(operator: ScriptOperator, arguments: list[Any]) -> list[Any]:
    """Where only a tensor's dtype counts, a constant takes its place. The result may then be one too."""
    if operator.name.startswith("new_"):
        position = 0
    elif operator.name == "type_as" or str(operator.overload) == "aten.to.other":
        position = 1
    else:
        return arguments
    with computing_now():
        return [*arguments[:position], stand_in(arguments[position]), *arguments[position + 1 :]]


def number_in(tensor: torch.Tensor, kind: str = "") -> Number:
    number = Number(tensor.reshape(()))
    # A copy, since the tensor may be written later.
    return Number(cast(number.tensor, DTYPE_OF_KIND[kind or kind_of(number)]).clone())


def to_list(tensor: torch.Tensor, *_: int) -> Any:
    if is_constant_tensor(tensor):
        with computing_now():
            return tensor.tolist()
    if not all(type(size) is int for size in tensor.shape):
        raise NeedsValue("makes a list whose length depends on the inputs")
    return [to_list(row) for row in tensor.unbind()] if tensor.dim() else number_in(tensor)


def is_instance(node: Any, value: Any) -> bool:
    # Python cannot read this attribute of a node, except in its printed form.
    types = str(node).partition("[types=[")[2].partition("]](")[0]
    if type(value).__name__ in re.findall(r"\b(?:list|tuple)\b", types):
        return True
    schema = parse_schema("type::list() -> ({})".format(re.sub(r"\b(list|tuple)\b", "Device", types)))
    return any(_has_type(value, each.type) for each in schema.returns)


def _has_type(value: Any, declared: Any) -> bool:
    kind, parts = declared.kind(), declared.containedTypes()
    if kind in ("OptionalType", "UnionType"):
        return (value is None and kind == "OptionalType") or any(_has_type(value, part) for part in parts)
    if isinstance(value, list):
        return kind == "ListType" and all(_has_type(item, parts[0]) for item in value)
    if isinstance(value, tuple):
        return kind == "TupleType" and len(parts) == len(value) and all(map(_has_type, value, parts))
    if isinstance(value, dict):
        return kind == "DictType" and all(all(map(_has_type, pair, parts)) for pair in value.items())
    if isinstance(value, (torch.Tensor, Quantized, SizeTensor)):
        return kind in ("TensorType", "AnyType")
    name = kind_of(value) if is_scalar(value) else type(value).__name__
    return str(declared) in (name, "Any")


def _shape(value: Any) -> Any:
    if isinstance(value, SizeTensor):
        return ()
    return (value.values if isinstance(value, Quantized) else value).shape


def stand_in(value: Any) -> Any:
    """A real tensor with the same type and rank, for questions that ignore the values."""
    if isinstance(value, Quantized):
        return torch.quantize_per_tensor(torch.zeros(1), value.scale, value.zero_point, value.dtype)
    if isinstance(value, SizeTensor):
        return torch.zeros((), dtype=DTYPE_OF_KIND[kind_of(value.size)])
    return torch.zeros([1] * value.dim(), dtype=value.dtype) if isinstance(value, torch.Tensor) else value
