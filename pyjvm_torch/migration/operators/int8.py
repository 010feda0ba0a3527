"""Quantised weights, in the patterns that XNNPACK's int8 kernels are chosen for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional as F

from pyjvm_torch.migration.values import Packed, computing_now
from pyjvm_torch.torch_internals import quantized_decomposed  # noqa: F401  (It defines the operators.)

decomposed: Any = torch.ops.quantized_decomposed
RANGE = (-128, 127, torch.int8)
_SMALLEST_SCALE = 2**-23


@dataclass(frozen=True, eq=False)
class Weight:
    """Symmetric, with a scale for each output channel. XNNPACK takes that for every layer."""

    values: torch.Tensor
    scales: torch.Tensor
    zero_points: torch.Tensor
    axis: int

    @classmethod
    def of(cls, weight: torch.Tensor, axis: int = 0) -> Weight:
        channels = weight.size(axis)
        if weight.qscheme() in (torch.per_tensor_affine, torch.per_tensor_symmetric):
            scales, is_exact = torch.full([channels], weight.q_scale()), weight.q_zero_point() == 0
        else:
            scales = weight.q_per_channel_scales().float()
            is_exact = weight.q_per_channel_axis() == axis and not weight.q_per_channel_zero_points().any()
        values = weight.int_repr()
        if not is_exact or weight.dtype is not torch.qint8:
            rows = weight.dequantize().movedim(axis, -1)
            scales = (rows.abs().reshape(-1, channels).amax(0) / 127).clamp(min=_SMALLEST_SCALE)
            values = (rows / scales).round().to(torch.int8).movedim(-1, axis)
        return cls(values.contiguous(), scales, torch.zeros(channels, dtype=torch.int64), axis)

    def dequantized(self) -> torch.Tensor:
        weight: torch.Tensor = decomposed.dequantize_per_channel.default(
            self.values, self.scales, self.zero_points, self.axis, *RANGE
        )
        return weight


def unpacked(packed: Packed, axis: int = 0) -> tuple[Weight, torch.Tensor | None]:
    """The weight and the bias of a quantised linear layer or convolution."""
    if packed.unpacked is None:
        with computing_now():
            is_linear = "Linear" in packed.native._type().qualified_name()
            weight, bias = (
                torch.ops.quantized.linear_unpack(packed.native) if is_linear else packed.native.unpack()
            )
            packed.unpacked = Weight.of(weight, axis), None if bias is None else bias.detach().clone()
    weight, bias = packed.unpacked
    return weight, bias


def dynamic_linear(tensor: torch.Tensor, packed: Packed) -> torch.Tensor:
    """The input is quantised in each call. XNNPACK does that row by row, which QNNPACK does not."""
    weight, bias = unpacked(packed)
    scale, zero_point = decomposed.choose_qparams.tensor(tensor, *RANGE[:2], _SMALLEST_SCALE, torch.int8)
    values = decomposed.quantize_per_tensor.tensor(tensor, scale, zero_point, *RANGE)
    rounded = decomposed.dequantize_per_tensor.tensor(values, scale, zero_point, *RANGE)
    return F.linear(rounded, weight.dequantized(), bias)
