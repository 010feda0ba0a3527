"""Inputs near the given ones, to catch an export that is right only for those."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch

from pyjvm_torch.golden.trees import map_tensors, tensors_in

_SEED = 20190
_Change = Callable[[torch.Tensor, torch.Generator], torch.Tensor]


def perturbed(inputs: tuple[Any, ...]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Descriptions with their inputs. There are none if no input is a floating-point tensor."""
    if not any(tensor.is_floating_point() for tensor in tensors_in(inputs).values()):
        return
    generator = torch.Generator().manual_seed(_SEED)
    yield "other values in the same range", _changed(inputs, _in_range, generator)
    yield "values in a wider range", _changed(inputs, _wider, generator)


def _changed(inputs: tuple[Any, ...], change: _Change, generator: torch.Generator) -> Any:
    def apply(tensor: torch.Tensor) -> torch.Tensor:
        result = tensor.clone()
        if tensor.is_floating_point() and (finite := tensor.isfinite()).any():
            # Infinities and NaN stay, since they are usually masks.
            result[finite] = change(tensor[finite].double(), generator).to(tensor.dtype)
        return result

    return map_tensors(apply, inputs)


def _in_range(values: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """A blend of the values with themselves in another order. Constant ones get a range first."""
    blend = torch.rand(values.shape, generator=generator, dtype=values.dtype)
    if values.min() == values.max():
        return values + blend * _size(values)
    return values.lerp(values[torch.randperm(len(values), generator=generator)], blend)


def _wider(values: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    spread = float(values.std(correction=0)) or _size(values)
    return values + 2 * spread * torch.randn(values.shape, generator=generator, dtype=values.dtype)


def _size(values: torch.Tensor) -> float:
    return float(values.abs().max()) or 1.0
