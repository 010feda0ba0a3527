"""Turns plain Python values into trees, and refuses whatever Java cannot hold."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from itertools import repeat
from typing import Any

import numpy as np
import torch

from pyjvm_torch.errors import UsageError
from pyjvm_torch.ptl import ScriptType
from pyjvm_torch.values.dtypes import dtype_name
from pyjvm_torch.values.tree import (
    DTYPE_CODES,
    KINDS,
    MAX_BYTES,
    MAX_DEPTH,
    MAX_RANK,
    TYPED_LISTS,
    DictLongKey,
    DictStringKey,
    DoubleList,
    GenericList,
    Held,
    Tree,
    Unfit,
    cast_advice,
    convert_each,
    kind_of,
)

_LONG_RANGE = range(-(2**63), 2**63)
_LISTS_BY_ELEMENT = {KINDS[kind].removesuffix("List"): kind for kind in TYPED_LISTS.values()}
_NUMPY_DTYPES = {np.dtype(dtype_name(dtype)) for dtype in DTYPE_CODES}
_NUMPY_CASTS = {"b": "uint8", "f": "float32", "i": "int64", "u": "int64"}
_JAVA_DTYPES = "Java has uint8, int8, int32, int64, float32 and float64"


def to_tree(value: object, declared: ScriptType | None = None, name: str = "value") -> Tree:
    """``declared`` settles what an empty container or a list of ints is. ``name`` starts an error's path."""
    try:
        return _convert(value, declared, 0)
    except Unfit as unfit:
        path = unfit.path if len(unfit.path) < 200 else f"{unfit.path[:60]}..."
        raise UsageError(f"{name}{path} {unfit.reason}.", f"{unfit.advice}.") from None


def _convert(value: Any, declared: ScriptType | None, depth: int) -> Tree:
    if isinstance(value, torch.Tensor):
        return _tensor(value)
    if value is None or isinstance(value, (bool, Held)):
        return value
    if isinstance(value, int):
        if int(value) not in _LONG_RANGE:
            raise Unfit("is an int that needs more than 64 bits", "Pass float(it) or str(it)")
        return int(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, np.ndarray):
        return _tensor(_from_numpy(value))
    if isinstance(value, (np.bool_, np.integer, np.float16, np.float32)):
        return _convert(value.item(), declared, depth)
    if not isinstance(value, (tuple, list, Mapping)):
        raise Unfit(
            f"is of type {type(value).__name__}, which an IValue cannot hold",
            "Use None, bool, int, float, str, a tensor or array, or a tuple, list or dict of them",
        )
    if depth >= MAX_DEPTH:
        raise Unfit(
            f"is nested more than {MAX_DEPTH} deep", "Flatten it, and see that it does not hold itself"
        )
    if declared and declared.name == "Optional":
        declared = declared.args[0]
    if isinstance(value, tuple):
        fits = declared and declared.name == "Tuple" and len(declared.args) == len(value)
        return tuple(
            _each(range(len(value)), value, declared.args if declared and fits else repeat(None), depth)
        )
    if isinstance(value, list):
        return _list(value, declared.args[0] if declared and declared.name == "List" else None, depth)
    return _dict(value, declared if declared and declared.name == "Dict" else None, depth)


def _each(
    indices: Iterable[object], items: Collection[Any], declared: Iterable[ScriptType | None], depth: int
) -> Collection[Tree]:
    if _need_nothing(items):
        return items
    return convert_each(_convert, indices, items, declared, depth + 1)


def _need_nothing(items: Collection[Any]) -> bool:
    """Clears a long run of plain scalars without a Python call for each."""
    kinds = set(map(type, items))
    if kinds == {int}:
        return min(items) in _LONG_RANGE and max(items) in _LONG_RANGE
    if kinds == {str}:
        return "".join(items).isascii()
    return kinds <= {bool, float}


def _list(value: list[Any], element: ScriptType | None, depth: int) -> Tree:
    items = _each(range(len(value)), value, repeat(element), depth)
    types = set(map(type, items))
    has_ivalues = any(issubclass(kind, Held) and kind.is_ivalue for kind in types)
    if type(value) is GenericList or has_ivalues:
        wanted: type = GenericList
    elif not items:
        stated = type(value) if type(value) in KINDS else GenericList
        return TYPED_LISTS.get(element.name, stated)() if element else stated()
    else:
        wanted = _LISTS_BY_ELEMENT.get(kind_of(next(iter(items))), GenericList)
    if element and element.name == "float" and int in types and types <= {int, float}:
        return DoubleList(_exact_float(item, index) for index, item in enumerate(items))
    if len(types) > 1 or has_ivalues:
        kinds = list(map(kind_of, items))
        for index, kind in enumerate(kinds):
            if kind != kinds[0]:
                raise Unfit(
                    f"is a {kind} in a list that starts with a {kinds[0]}",
                    "List must contain items of the same type: cast them, or use a tuple",
                ).inside(index)
    return wanted(items)


def _exact_float(number: float, index: int) -> float:
    if isinstance(number, int) and float(number) != number:
        raise Unfit(f"is {number}, which a double cannot hold exactly", "Pass float(it)").inside(index)
    return float(number)


def _dict(value: Mapping[Any, Any], declared: ScriptType | None, depth: int) -> Tree:
    keys = _each(value, value.keys(), repeat(None), depth)
    key_types = set(map(type, keys))
    if key_types not in ({str}, {int}, set()):
        found = " and ".join(sorted(kind.__name__ for kind in key_types))
        raise Unfit(
            f"is a dict with {found} keys", "Java's are all str or all int: cast them with str() or int()"
        )
    if keys:
        long_keys = key_types == {int}
    else:
        long_keys = declared.args[0].name == "int" if declared else type(value) is DictLongKey
    items = _each(value, value.values(), repeat(declared.args[1] if declared else None), depth)
    return (DictLongKey if long_keys else DictStringKey)(zip(keys, items, strict=True))


def _text(value: str) -> str:
    try:
        return value.encode().decode()
    except UnicodeEncodeError as error:
        raise Unfit(
            f"has a lone surrogate at index {error.start}, which UTF-8 cannot hold", "Remove or replace it"
        ) from None


def _from_numpy(array: np.ndarray[Any, Any]) -> torch.Tensor:
    dtype = array.dtype.newbyteorder("=")
    if dtype not in _NUMPY_DTYPES:
        cast = _NUMPY_CASTS.get(dtype.kind, "float32")
        raise Unfit(f"is a {dtype} array, and {_JAVA_DTYPES}", f"Cast it with .astype(numpy.{cast})")
    if isinstance(array, np.ma.MaskedArray):
        raise Unfit("is a masked array, and Java has no mask", "Pass its .filled()")
    _check_size(array.nbytes, array.ndim)
    odd_strides = any(stride < 0 or stride % dtype.itemsize for stride in array.strides)
    # A model may write to its input, so read-only memory is never shared.
    if odd_strides or not array.flags.writeable or not array.dtype.isnative:
        array = array.astype(dtype)
    return torch.from_numpy(array)


def _tensor(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.dtype not in DTYPE_CODES:
        dtype = dtype_name(tensor.dtype)
        raise Unfit(f"is a {dtype} tensor, and {_JAVA_DTYPES}", f"Cast it with {cast_advice(tensor)}")
    if not tensor.is_cpu:
        raise Unfit(f"is a tensor on {tensor.device}", "Move it with .cpu()")
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise Unfit("is not a dense tensor", "Convert it with .to_dense() or .to_padded_tensor()")
    _check_size(tensor.nbytes, tensor.ndim)
    if type(tensor) is not torch.Tensor or tensor.requires_grad:
        tensor = tensor.detach().as_subclass(torch.Tensor)
    return tensor.resolve_neg() if tensor.is_neg() else tensor


def _check_size(size: int, rank: int) -> None:
    if size > MAX_BYTES:
        raise Unfit(f"is a tensor of {size:,} bytes, past the limit of {MAX_BYTES:,}", "Split it")
    if rank > MAX_RANK:
        raise Unfit(f"is a tensor of rank {rank}, past the limit of {MAX_RANK}", "Reshape it")
