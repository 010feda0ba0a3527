"""Works out the inputs of a new method from calls of the old one, and from what the user declared."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from pyjvm_torch.errors import UsageError, option
from pyjvm_torch.migration.refusal import Unconvertible, dynamic_option, freeze_option
from pyjvm_torch.migration.signature import SCALAR_DTYPES, Fixed, Layout, Misfit, Slot, flatten, slots_in
from pyjvm_torch.migration.sizes import BoundedAxis
from pyjvm_torch.ptl import Method
from pyjvm_torch.values.dtypes import dtype_name
from pyjvm_torch.values.nested import is_channels_last, tensors_in
from pyjvm_torch.values.tree import plain

# The bounds of each size that varies, by the input's path and the dimension: {"x": {0: (1, 8)}}.
# A path such as "encode.x" stands for the input of one method alone.
Dynamic = Mapping[str, Mapping[int, tuple[int, int]]]
MAX_ELEMENTS = 100_000_000


@dataclass(frozen=True)
class Arguments:
    layouts: tuple[Layout, ...]
    axes: list[BoundedAxis]
    # The given calls, with defaults filled in up to the longest.
    calls: list[tuple[Any, ...]]
    # The paths of the frozen arguments.
    frozen: list[str]

    @classmethod
    def of(
        cls,
        method: Method,
        calls: Sequence[tuple[Any, ...]],
        defaults: Sequence[Any],
        dynamic: Dynamic,
        freeze: Collection[str],
    ) -> Arguments:
        count = max(map(len, calls))
        filled = [(*plain(call), *defaults[len(call) : count]) for call in calls]
        builder = _Builder(method.name, dynamic, freeze)
        given = [
            builder.layout(value, each.name)
            for value, each in zip(filled[0], method.parameters, strict=False)
        ]
        arguments = cls((*given, *map(Fixed, defaults[count:])), builder.axes, filled, builder.frozen)
        for number, call in enumerate(filled, start=1):
            arguments._check(call, f"Call {number} of {method.name}")
        return arguments

    @property
    def slots(self) -> list[Slot]:
        return slots_in(self.layouts)

    def built_in(self, method: Method) -> list[str]:
        """The frozen arguments, the defaults and the Nones, none of which the new method takes."""
        pairs = zip(method.parameters, self.layouts, strict=True)
        whole = {each.name: layout.value for each, layout in pairs if isinstance(layout, Fixed)}
        return [f"{name}={value!r}" for name, value in whole.items()] + [
            path for path in self.frozen if path not in whole
        ]

    def changed(self, call: tuple[Any, ...], slot: Slot, change: Callable[[Any], Any]) -> tuple[Any, ...]:
        """The call with another value in one slot."""

        def visit(layout: Layout, value: Any) -> Any:
            if isinstance(layout, (Slot, Fixed)):
                return change(value) if layout == slot else value
            if isinstance(layout, dict):
                return {key: visit(layout[key], item) for key, item in value.items()}
            return type(layout)(map(visit, layout, value))

        return tuple(map(visit, self.layouts, call))

    def unflatten(self, tensors: Sequence[torch.Tensor]) -> tuple[Any, ...]:
        """The call of the old method that these inputs of the new one stand for."""
        call = self.calls[0]
        for slot, tensor in zip(self.slots, tensors, strict=True):
            value = (
                tensor
                if slot.kind == "Tensor"
                else (tensor.bool() if "bool" in slot.kind else tensor).tolist()
            )
            call = self.changed(call, slot, lambda _, value=value: value)  # type: ignore[misc]
        return call

    def flatten(self, call: tuple[Any, ...]) -> tuple[torch.Tensor, ...]:
        return flatten(self.layouts[: len(call)], call)

    def _check(self, call: tuple[Any, ...], name: str) -> None:
        try:
            tensors = self.flatten(call)
        except Misfit as misfit:
            raise UsageError(
                f"{name} does not fit the first call: {misfit}.",
                "An ExecuTorch method takes one fixed list of "
                "tensors, so give calls that have the same structure.",
            ) from None
        for slot, tensor in zip(self.slots, tensors, strict=True):
            if dtype_name(tensor.dtype) != slot.dtype or tensor.dim() != len(slot.shape):
                raise UsageError(
                    f"{name} has {dtype_name(tensor.dtype)}{list(tensor.shape)} where the first has {slot}.",
                    "An ExecuTorch method takes one dtype and rank, so give calls that agree on those.",
                )
            for dimension, (size, wanted) in enumerate(zip(tensor.shape, slot.shape, strict=True)):
                if wanted not in (None, size):
                    raise UsageError(
                        f"{name} has {size} in dimension {dimension} of {slot.path}, and the first has "
                        f"{wanted}.",
                        f"Give its bounds with {_bounds_option(slot.path, dimension)}.",
                    )
        for axis in self.axes:
            if not axis.low <= (size := tensors[axis.input].size(axis.dimension)) <= axis.high:
                raise UsageError(
                    f"{name} has the size {size}, which is outside {axis}.",
                    f"Widen the bounds in {dynamic_option()}.",
                )


class _Builder:
    def __init__(self, method: str, dynamic: Dynamic, freeze: Collection[str]) -> None:
        self._method = method
        self._dynamic = dynamic
        self._freeze = freeze
        self._count = 0
        self.axes: list[BoundedAxis] = []
        self.frozen: list[str] = []

    def layout(self, value: Any, path: str) -> Layout:
        if path in self._freeze or f"{self._method}.{path}" in self._freeze:
            if tensors_in(value):
                raise UsageError(
                    f"{path} holds a tensor.", f"Use {freeze_option()} only for numbers, flags and strings."
                )
            self.frozen.append(path)
            return Fixed(value)
        if value is None:
            return Fixed(None)
        if isinstance(value, str):
            raise Unconvertible(
                f"takes the string {path}, and ExecuTorch takes no strings",
                f"If the app always passes {value[:40]!r}, build that in with {_freeze_option(path)}. "
                "Otherwise, handle the string in the app.",
            )
        if isinstance(value, torch.Tensor):
            return self._slot(path, "Tensor", value)
        if (kind := type(value).__name__) in SCALAR_DTYPES:
            return self._slot(path, kind, torch.tensor(value, dtype=SCALAR_DTYPES[kind]))
        if isinstance(value, dict):
            return {key: self.layout(item, f"{path}[{key!r}]") for key, item in value.items()}
        kinds = {type(item).__name__ for item in value}
        if isinstance(value, list) and len(kinds) == 1 and (kind := kinds.pop()) in SCALAR_DTYPES:
            return self._slot(path, f"List[{kind}]", torch.tensor(value, dtype=SCALAR_DTYPES[kind]))
        return type(value)(self.layout(item, f"{path}[{index}]") for index, item in enumerate(value))

    def _slot(self, path: str, kind: str, tensor: torch.Tensor) -> Slot:
        shape: list[int | None] = list(tensor.shape)
        declared = {**self._dynamic.get(path, {}), **self._dynamic.get(f"{self._method}.{path}", {})}
        # Another method may have an input of this name and a higher rank.
        ranges = {
            dimension % tensor.dim(): bounds
            for dimension, bounds in declared.items()
            if kind == "Tensor" and -tensor.dim() <= dimension < tensor.dim()
        }
        for dimension, (low, high) in ranges.items():
            shape[dimension] = None
            self.axes.append(BoundedAxis(self._count, dimension, path, low, high))
        largest = math.prod(ranges.get(index, (0, size))[1] for index, size in enumerate(tensor.shape))
        if ranges and largest > MAX_ELEMENTS:
            raise UsageError(
                f"At its upper bounds, {path} has {largest:,} elements, and the limit is {MAX_ELEMENTS:,}.",
                "ExecuTorch reserves memory for those bounds, so give lower ones.",
            )
        self._count += 1
        return Slot(
            self._count - 1, path, kind, dtype_name(tensor.dtype), tuple(shape), is_channels_last(tensor)
        )


def _freeze_option(path: str) -> str:
    return option(f"freeze=[{path!r}]", f"--freeze {path}" if path.isidentifier() else f'--freeze "{path}"')


def _bounds_option(path: str, dimension: int) -> str:
    return option(
        f"dynamic={{{path!r}: {{{dimension}: (MIN, MAX)}}}}", f"--dynamic {path}:{dimension}=MIN..MAX"
    )
