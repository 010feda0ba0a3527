"""The inputs on which a conversion is checked. The spec's own tensors are often zeros, or empty."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch

Shapes = list[list[int]]
_GUESSED_BATCH = 2
_GUESSED_SIZES = (8, 64, 224)


def traced_shapes(module: torch.jit.ScriptModule) -> Shapes | None:
    """What the module was traced with. One that was scripted, or loaded from a file, does not know."""
    types: list[Any] = [value.type() for value in module.graph.inputs()]
    shapes = [tensor_type.sizes() for tensor_type in types[1:]]
    return None if None in shapes else shapes


def candidate_shapes(inputs: Sequence[torch.Tensor], known: Shapes | None) -> Iterator[Shapes]:
    """Shapes for the inputs, likeliest first. The model may reject any that has a flexible size."""
    if all(tensor.numel() for tensor in inputs):
        yield [list(tensor.shape) for tensor in inputs]
    elif known is not None and [len(shape) for shape in known] == [tensor.dim() for tensor in inputs]:
        yield _filled(inputs, known, growth=0)
        yield _filled(inputs, known, growth=1)
    else:
        for size in _GUESSED_SIZES:
            guess = [[_GUESSED_BATCH] + [size] * (tensor.dim() - 1) for tensor in inputs]
            yield _filled(inputs, guess, growth=0)
            yield _filled(inputs, guess, growth=1)


def random_like(inputs: Sequence[torch.Tensor], shapes: Shapes) -> list[torch.Tensor]:
    generator = torch.Generator().manual_seed(0)
    probes = []
    for like, shape in zip(inputs, shapes, strict=True):
        values = torch.randn(shape, generator=generator, dtype=torch.float32)
        if like.is_quantized:
            # About the zero point, and narrow enough that later results seldom saturate.
            scale = like.q_scale()
            values = torch.quantize_per_tensor(values * scale * 32, scale, like.q_zero_point(), like.dtype)
        elif not like.is_floating_point():
            values = (values * 100).to(like.dtype)
        probes.append(values)
    return probes


def _filled(inputs: Sequence[torch.Tensor], sizes: Shapes, growth: int) -> Shapes:
    """Each axis grows by another amount, which exposes a conversion that mixes two of them up."""
    return [
        [fixed or flexible[axis] + growth * (axis + 1) for axis, fixed in enumerate(tensor.shape)]
        for tensor, flexible in zip(inputs, sizes, strict=True)
    ]
