"""What stands for a TorchScript value while its graph is evaluated under ``torch.export``.

A value that is known now is itself: a number, a string, a container, or a real tensor, which we call a
constant. A tensor that depends on the inputs is one of torch's fake tensors, which we call traced. A size
that varies is a SymInt. The classes here cover the rest.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from pyjvm_torch.torch_internals import (
    DisableTorchFunction,
    disable_current_modes,
    is_fake,
    no_python_dispatcher,
    pytree,
)

SYMBOLIC = (torch.SymInt, torch.SymFloat)
DTYPE_OF_KIND = {"bool": torch.bool, "int": torch.int64, "float": torch.float64}


@dataclass(eq=False)
class Number:
    """An int, float or bool that is known only when the model runs, held in a tensor of rank 0."""

    tensor: torch.Tensor


@dataclass(eq=False)
class SizeTensor:
    """A size that varies, which tracing wrapped in a tensor. It stays symbolic, to give a shape."""

    size: Any


@dataclass(eq=False)
class Quantized:
    """A traced quantised tensor. XNNPACK has signed integers only, so quint8 is held less 128."""

    values: torch.Tensor
    scale: float
    zero_point: int
    dtype: torch.dtype


@dataclass(eq=False)
class MaybeNone:
    """An Optional attribute that is None in some calls."""

    is_set: Any
    value: Any


@dataclass(eq=False)
class Packed:
    """An object of one of torch's C++ classes, such as the packed weights of a layer."""

    native: Any
    unpacked: Any = None


@dataclass(eq=False)
class Submodule:
    path: str
    native: Any


@dataclass(eq=False)
class Instance:
    """An object of a scripted Python class."""

    attributes: dict[str, Any] = field(default_factory=dict)


class RunTimeText:
    """A string that depends on the inputs. It can only be printed or raised."""


class Uninitialized:
    """What one side of a branch gives for a variable that only the other side defines."""


_FIELDS: dict[type, tuple[str, ...]] = {
    Number: ("tensor",),
    SizeTensor: ("size",),
    Quantized: ("values",),
    MaybeNone: ("is_set", "value"),
    Instance: ("attributes",),
}


def children(value: Any) -> list[Any]:
    """The values directly inside one."""
    if isinstance(value, (tuple, list, dict)):
        return list(value.values() if isinstance(value, dict) else value)
    return [getattr(value, name) for name in _FIELDS.get(type(value), ())]


def outline(value: Any) -> Any:
    """All of a value but its children. None if it is of no kind that has any."""
    if isinstance(value, dict):
        return dict, list(value)
    if isinstance(value, (tuple, list)):
        return list if isinstance(value, list) else tuple, len(value)
    if fields := _FIELDS.get(type(value)):
        return type(value), {name: item for name, item in vars(value).items() if name not in fields}
    return None


def assembled(form: Any, items: Iterable[Any]) -> Any:
    """The value with this outline and these children."""
    kind, rest = form
    if kind in _FIELDS:
        return kind(**dict(zip(_FIELDS[kind], items, strict=True)), **rest)
    return dict(zip(rest, items, strict=True)) if kind is dict else kind(items)


for _kind in _FIELDS:
    pytree.register_pytree_node(
        _kind, lambda value: (children(value), outline(value)), lambda items, form: assembled(form, items)
    )


@contextlib.contextmanager
def computing_now() -> Iterator[None]:
    """Step out of the export: operators run on real tensors, and nothing is recorded."""
    with disable_current_modes(), no_python_dispatcher(), DisableTorchFunction(), torch.no_grad():
        yield


def is_traced(leaf: Any) -> bool:
    return isinstance(leaf, (*SYMBOLIC, RunTimeText)) or (isinstance(leaf, torch.Tensor) and is_fake(leaf))


def is_constant_tensor(leaf: Any) -> bool:
    return isinstance(leaf, torch.Tensor) and not is_fake(leaf)


def is_known(value: Any) -> bool:
    return not any(map(is_traced, pytree.tree_leaves(value)))


def is_empty(tensor: torch.Tensor) -> bool:
    return any(type(size) is int and size == 0 for size in tensor.shape)


def is_scalar(value: Any) -> bool:
    return isinstance(value, (bool, int, float, Number, *SYMBOLIC))


def kind_of(scalar: Any) -> str:
    """``"bool"``, ``"int"`` or ``"float"``."""
    if isinstance(scalar, Number):
        dtype = scalar.tensor.dtype
        return "bool" if dtype is torch.bool else "float" if dtype.is_floating_point else "int"
    if isinstance(scalar, bool):
        return "bool"
    return "float" if isinstance(scalar, (float, torch.SymFloat)) else "int"


def scalar_tensor(scalar: Any, dtype: torch.dtype | None = None) -> torch.Tensor:
    """A traced tensor of rank 0."""
    dtype = dtype or DTYPE_OF_KIND[kind_of(scalar)]
    if isinstance(scalar, Number):
        return cast(scalar.tensor, dtype)
    if isinstance(scalar, SYMBOLIC):
        return torch.scalar_tensor(scalar, dtype=dtype)  # type: ignore[arg-type]
    with computing_now():
        constant = torch.tensor(scalar, dtype=dtype)
    return constant.clone()


def cast(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return tensor if tensor.dtype is dtype else tensor.to(dtype)


def from_script(value: Any, path: str = "") -> Any:
    """A constant or an attribute, in containers of our own."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, torch.ScriptModule):
            return Submodule(path, leaf)
        return Packed(leaf) if isinstance(leaf, torch.ScriptObject) else leaf

    return pytree.tree_map(convert, value)


def copy_of(value: Any) -> Any:
    """New containers around the same leaves."""
    return pytree.tree_map(lambda leaf: leaf, value)


def is_unchanged(value: Any, before: Any) -> bool:
    (leaves, structure), (old_leaves, old_structure) = pytree.tree_flatten(value), pytree.tree_flatten(before)
    return structure == old_structure and all(map(is_same, leaves, old_leaves))


def is_same(one: Any, other: Any) -> bool:
    if isinstance(one, SYMBOLIC) and isinstance(other, SYMBOLIC):
        return bool(one.node.expr == other.node.expr)
    return one is other or (type(one) is type(other) and isinstance(one, (int, float, str)) and one == other)
