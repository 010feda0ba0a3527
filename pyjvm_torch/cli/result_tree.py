"""Describes a result: its tree, and the Java that reads each leaf."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from pyjvm_torch.findings import and_more
from pyjvm_torch.javagen import java_string
from pyjvm_torch.mirror import IValue, Tensor
from pyjvm_torch.values.dtypes import dtype_name

_CHILDREN_SHOWN = 20
_SEE_ALL = " (--all shows them)"
_VALUES_SHOWN = 8
_ARRAY_GETTERS = {
    "uint8": "UnsignedByte",
    "int8": "Byte",
    "int32": "Int",
    "int64": "Long",
    "float16": "Float",
    "float32": "Float",
    "float64": "Double",
}
_EVALUE_KINDS = {
    bool: ("Bool", "toBool"),
    int: ("Int", "toInt"),
    float: ("Double", "toDouble"),
    str: ("String", "toStr"),
}


def describe(
    value: IValue, label: str = "result", java: str = "result", every_child: bool = False
) -> Iterator[str]:
    """Lines for one node. ``java`` is the expression that gives its IValue."""
    kind = value.kind
    if kind == "Tensor":
        yield from _tensor(value.to_tensor(), label, f"{java}.toTensor()")
    elif (children := _children(value, java)) is not None:
        yield f"{label}: {kind} of {len(children)}"
        for child_label, child, child_java in itertools.islice(
            children, None if every_child else _CHILDREN_SHOWN
        ):
            if isinstance(child, Tensor):
                lines = _tensor(child, child_label, child_java)
            else:
                lines = describe(child, child_label, child_java, every_child)
            yield from (f"  {line}" for line in lines)
        if not every_child:
            yield from (f"  {line}" for line in and_more(len(children), _CHILDREN_SHOWN, _SEE_ALL))
    else:
        leaf = value.unwrap()
        text = (
            f"of {len(leaf)} {_values(leaf)}"
            if isinstance(leaf, list)
            else json.dumps(leaf, ensure_ascii=False)
        )
        getter = {"Null": "isNull", "String": "toStr"}.get(kind, f"to{kind}")
        yield f"{label}: {kind}" if leaf is None else f"{label}: {kind} {text}"
        yield f"    java: {java}.{getter}()"


def describe_outputs(value: IValue, every_child: bool = False) -> Iterator[str]:
    """Lines for the ``EValue[]`` that an ExecuTorch method returns."""
    tree = value.tree()
    outputs = tree if isinstance(tree, tuple) else (tree,)
    if not outputs:
        yield "result: no outputs"
    for index, output in enumerate(outputs if every_child else outputs[:_CHILDREN_SHOWN]):
        name = f"result[{index}]"
        if isinstance(output, torch.Tensor):
            yield from _elements(output, "contiguous", name, f"{name}.toTensor()")
        else:
            kind, getter = _EVALUE_KINDS[type(output)]
            yield f"{name}: {kind} {json.dumps(output, ensure_ascii=False)}"
            yield f"    java: {name}.{getter}()"
    if not every_child:
        yield from and_more(len(outputs), _CHILDREN_SHOWN, _SEE_ALL)


def _children(value: IValue, java: str) -> list[tuple[str, Any, str]] | None:
    """Each child's label, value and Java expression; None for a leaf."""
    if value.is_dict_string_key():
        return [
            (
                f"[{json.dumps(key, ensure_ascii=False)}]",
                child,
                f"{java}.toDictStringKey().get({java_string(key)})",
            )
            for key, child in sorted(value.to_dict_string_key().items())
        ]
    if value.is_dict_long_key():
        entries = sorted(value.to_dict_long_key().items())
        return [(f"[{key}]", child, f"{java}.toDictLongKey().get({key}L)") for key, child in entries]
    items: Sequence[Any]
    if value.is_tuple():
        getter, items = "toTuple", value.to_tuple()
    elif value.is_list():
        getter, items = "toList", value.to_list()
    elif value.is_tensor_list():
        getter, items = "toTensorList", value.to_tensor_list()
    else:
        return None
    return [(f"[{index}]", item, f"{java}.{getter}()[{index}]") for index, item in enumerate(items)]


def _tensor(tensor: Tensor, label: str, java: str) -> Iterator[str]:
    return _elements(tensor.torch(), tensor.memory_format.name.lower(), label, java)


def _elements(elements: torch.Tensor, layout: str, label: str, java: str) -> Iterator[str]:
    dtype = dtype_name(elements.dtype)
    yield f"{label}: Tensor {dtype} {list(elements.shape)} {layout}"
    yield f"    {_summary(elements)}"
    order = "" if elements.is_contiguous() else "  // channels vary fastest in this array"
    yield f"    java: {java}.getDataAs{_ARRAY_GETTERS[dtype]}Array(){order}"


def _summary(elements: torch.Tensor) -> str:
    flat = elements.flatten()
    if len(flat) <= _VALUES_SHOWN:
        return f"values {_values(flat.tolist())}"
    finite = flat[flat.isfinite()]
    parts = [f"first {_values(flat[:3].tolist())}"]
    if len(finite):
        peak = int((flat == finite.max()).nonzero()[0])
        parts += [
            f"min {_number(finite.min().item())}",
            f"max {_number(finite.max().item())} at {peak}",
            f"mean {_number(finite.double().mean().item())}",
        ]
    for name, found in (("NaN", flat.isnan()), ("infinite", flat.isinf())):
        if found.any():
            parts.append(f"{int(found.sum())} {name}")
    return ", ".join(parts)


def _values(values: list[Any]) -> str:
    more = ["..."] if len(values) > _VALUES_SHOWN else []
    return f"[{', '.join([*map(_number, values[:_VALUES_SHOWN]), *more])}]"


def _number(number: float) -> str:
    return f"{number:.6g}" if isinstance(number, float) else json.dumps(number)
