"""How a TorchScript method's arguments and result map to the flat tensors of an ExecuTorch method.

ExecuTorch has no containers, and freezes a scalar argument at its value in the export. So every input and
output of a migrated method is a tensor.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from pyjvm_torch.ptl import Method
from pyjvm_torch.values.flat import leaves

# Java has no bool tensors.
SCALAR_DTYPES = {"int": torch.int64, "float": torch.float64, "bool": torch.uint8}


@dataclass(frozen=True)
class Slot:
    """One input or output tensor of the new method."""

    index: int
    # Where it was in the old method, such as "x", "pair[0]" or "result['boxes']".
    path: str
    # "Tensor"; "int", "float" or "bool" (rank 0); "List[int]" and so on (rank 1); "str" (UTF-8 bytes).
    kind: str
    dtype: str
    # None stands for a size that varies.
    shape: tuple[int | None, ...]
    # The old model had it in NHWC order. The new one never does.
    channels_last: bool = False

    def __str__(self) -> str:
        sizes = ",".join("?" if size is None else str(size) for size in self.shape)
        return f"{self.path}: {self.dtype}[{sizes}]"


@dataclass(frozen=True)
class Fixed:
    """A value that the new method neither takes nor gives: None, a default, or a frozen argument."""

    value: Any


# A Slot, a Fixed, or a tuple, list or dict of layouts.
Layout = Any


class Misfit(Exception):
    """A value does not have the structure that its layout describes."""


@dataclass(frozen=True)
class FlatMethod:
    method: Method
    # One for each of the old method's parameters.
    arguments: tuple[Layout, ...]
    result: Layout
    # For each input that the old method writes to, the last output that has its new content.
    written: Mapping[Slot, Slot] = field(default_factory=dict)
    # The keys of each dict among the arguments that the old method goes through in order.
    ordered_keys: tuple[tuple[Any, ...], ...] = ()
    # The results that the old method gives in NHWC order only if its inputs are in that order.
    nhwc_with_input: tuple[Slot, ...] = ()

    @property
    def inputs(self) -> list[Slot]:
        return slots_in(self.arguments)

    @property
    def outputs(self) -> list[Slot]:
        return [*slots_in(self.result), *self.written.values()]

    def outputs_for(self, result: Any, arguments_after: tuple[Any, ...]) -> tuple[torch.Tensor, ...]:
        """What the new method must give, from what a call of the old one gave and left. Raises Misfit."""
        after = flatten(self.arguments[: len(arguments_after)], arguments_after) if self.written else ()
        return (*flatten(self.result, result), *(after[slot.index] for slot in self.written))

    def __str__(self) -> str:
        return (
            f"{self.method.name}({', '.join(map(str, self.inputs))}) -> ({', '.join(map(str, self.outputs))})"
        )


def slots_in(layout: Layout) -> list[Slot]:
    return [leaf for leaf in leaves(layout).values() if isinstance(leaf, Slot)]


def values_by_slot(layout: Layout, value: Any) -> Iterator[tuple[Slot, Any]]:
    """Each slot with its part of ``value``. Raises Misfit."""
    if isinstance(layout, Slot):
        yield layout, value
    elif isinstance(layout, Fixed):
        if isinstance(value, torch.Tensor) or value != layout.value:
            raise Misfit(f"it has {_describe(value)} where the first has {layout.value!r}")
    elif isinstance(layout, dict):
        if not isinstance(value, Mapping) or value.keys() != layout.keys():
            raise Misfit(f"it has {_describe(value)} where the first has {_describe(layout)}")
        for key, part in layout.items():
            yield from values_by_slot(part, value[key])
    else:
        if not isinstance(value, (tuple, list)) or len(value) != len(layout):
            raise Misfit(f"it has {_describe(value)} where the first has {_describe(layout)}")
        for part, item in zip(layout, value, strict=True):
            yield from values_by_slot(part, item)


def flatten(layout: Layout, value: Any) -> tuple[torch.Tensor, ...]:
    """An old method's arguments or result, as the new method has them. Raises Misfit."""
    return tuple(_as_tensor(slot, part) for slot, part in values_by_slot(layout, value))


def scalar_kind(kind: str) -> str:
    """``"int"`` for both ``"int"`` and ``"List[int]"``."""
    return kind.removeprefix("List[").removesuffix("]")


def _as_tensor(slot: Slot, value: Any) -> torch.Tensor:
    if slot.kind == "Tensor" and isinstance(value, torch.Tensor):
        return value.contiguous()
    if slot.kind == "str" and isinstance(value, str):
        return torch.tensor(list(value.encode()), dtype=torch.uint8)
    items = value if slot.kind.startswith("List") and isinstance(value, list) else [value]
    if any(type(item).__name__ != scalar_kind(slot.kind) for item in items):
        raise Misfit(f"it has {_describe(value)} for {slot.path}, where the first has {slot.kind}")
    return torch.tensor(value, dtype=SCALAR_DTYPES[scalar_kind(slot.kind)])


def _describe(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"the keys {list(value)}"
    if isinstance(value, (tuple, list)):
        return f"{len(value)} item(s)"
    return "a tensor" if isinstance(value, torch.Tensor) else repr(value)
