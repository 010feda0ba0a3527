"""Operators on quantised tensors, as dequantise, the float operator, and quantise again.

ExecuTorch's XNNPACK backend turns each such triple into one int8 kernel.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional as F

from pyjvm_torch.migration.memory import Memory, tensors_in
from pyjvm_torch.migration.operators import int8, tensors
from pyjvm_torch.migration.operators.rules import RULES
from pyjvm_torch.migration.operators.schemas import DTYPES, ScriptOperator
from pyjvm_torch.migration.refusal import NeedsValue, Unconvertible
from pyjvm_torch.migration.values import Packed, Quantized, computing_now, is_constant_tensor, is_known
from pyjvm_torch.torch_internals import pytree

_OFFSETS = {torch.quint8: 128, torch.qint8: 0}
_UNCHANGING = ("contiguous", "dropout", "dropout_", "feature_dropout", "detach")


def applies(operator: ScriptOperator, arguments: list[Any]) -> bool:
    if operator.name.endswith("_cell_dynamic"):
        return False
    return (
        operator.namespace == "quantized"
        or operator.name == "quantize_per_tensor"
        or any(map(_is_quantized, pytree.tree_leaves(arguments, is_leaf=_is_quantized)))
    )


def apply(operator: ScriptOperator, arguments: list[Any], memory: Memory) -> Any:
    name, first = operator.name, arguments[0]
    if name in _UNCHANGING:
        return first
    if name == "quantize_per_tensor":
        scale, zero_point, dtype = map(_number, arguments[1:])
        return _quantize(first, scale, zero_point, DTYPES[dtype])
    if name == "int_repr":
        return (first.values.int() + _OFFSETS[first.dtype]).to(
            torch.uint8 if first.dtype is torch.quint8 else torch.int8
        )
    floats = memory.stored(pytree.tree_map(_dequantize, arguments, is_leaf=_is_quantized))
    if name == "dequantize":
        return floats[0]
    if operator.namespace == "quantized" and name == "cat":
        # XNNPACK joins only tensors that have the result's scale.
        example = _example_result(operator, arguments)
        floats[0] = [_dequantize(_quantize_like(part, example)) for part in floats[0]]
    if operator.namespace == "quantized":
        result = _float_layer(name, floats)
    else:
        result = tensors.apply(operator, floats)
    if not any(map(_is_quantized, pytree.tree_leaves(arguments, is_leaf=_is_quantized))):
        return result
    result = pytree.tree_map(_quantize_like, result, _example_result(operator, arguments))
    if operator.returns_view:
        for view in tensors_in(result):
            memory.link(view, tensors_in(first)[0])
    if operator.is_in_place:
        memory.overwritten(first.values)
        vars(first).update(vars(result))
        return first
    return result


def _is_quantized(value: Any) -> bool:
    return isinstance(value, Quantized) or (is_constant_tensor(value) and value.is_quantized)


def _number(value: Any) -> Any:
    if not is_known(value):
        raise NeedsValue("quantises with a scale that depends on the inputs")
    with computing_now():
        return value.item() if isinstance(value, torch.Tensor) else value


def _quantize(tensor: torch.Tensor, scale: float, zero_point: int, dtype: torch.dtype) -> Quantized:
    if dtype not in _OFFSETS:
        raise Unconvertible(f"quantises to {dtype}, and XNNPACK has 8 bits only")
    shifted = int(zero_point) - _OFFSETS[dtype]
    values = int8.decomposed.quantize_per_tensor.default(tensor, scale, shifted, *int8.RANGE)
    return Quantized(values, scale, int(zero_point), dtype)


def _dequantize(value: Any) -> Any:
    if not _is_quantized(value):
        return value
    if isinstance(value, torch.Tensor):
        with computing_now():
            return value.dequantize()
    shifted = value.zero_point - _OFFSETS[value.dtype]
    return int8.decomposed.dequantize_per_tensor.default(value.values, value.scale, shifted, *int8.RANGE)


def _quantize_like(result: Any, example: Any) -> Any:
    if not _is_quantized(example):
        return result
    with computing_now():
        parameters = example.q_scale(), example.q_zero_point(), example.dtype
    return _quantize(result, *parameters)


def _example_result(operator: ScriptOperator, arguments: list[Any]) -> Any:
    """The old operator's result for zeros, which shows the scale and zero point that it chooses."""

    def example(value: Any) -> Any:
        if isinstance(value, Quantized):
            return torch.quantize_per_tensor(
                example(value.values).float(), value.scale, value.zero_point, value.dtype
            )
        if isinstance(value, torch.Tensor) and not is_known(value):
            return torch.zeros(list(map(example, value.shape)), dtype=value.dtype)
        if isinstance(value, (torch.SymInt, torch.SymFloat)):
            return value.node.hint
        return value.native if isinstance(value, Packed) else value

    with computing_now():
        return operator(pytree.tree_map(example, arguments, is_leaf=_is_quantized))


def _float_layer(name: str, arguments: list[Any]) -> torch.Tensor:
    has_relu = "_relu" in name and name not in _LAYERS
    layer = _LAYERS.get((name.replace("_relu", "") if has_relu else name).removesuffix("_scalar"))
    if layer is None:
        raise Unconvertible("has no counterpart in ExecuTorch")
    result: torch.Tensor = layer(*arguments)
    return result.relu() if has_relu else result


def _linear(tensor: torch.Tensor, packed: Packed, *_: Any) -> torch.Tensor:
    weight, bias = int8.unpacked(packed)
    return F.linear(tensor, weight.dequantized(), bias)


def _convolution(tensor: torch.Tensor, packed: Packed, *_: Any) -> torch.Tensor:
    native, rank = packed.native, tensor.dim() - 2
    is_transposed = native.transpose()
    weight, bias = int8.unpacked(packed, axis=int(is_transposed))
    # A convolution in one dimension is packed as one in two.
    if weight.values.dim() > tensor.dim():
        with computing_now():
            weight = int8.Weight(weight.values.squeeze(2), weight.scales, weight.zero_points, weight.axis)
    stride, padding, dilation, output_padding = (
        list(sizes)[-rank:]
        for sizes in (native.stride(), native.padding(), native.dilation(), native.output_padding())
    )
    return torch.convolution(
        tensor,
        weight.dequantized(),
        bias,
        stride,
        padding,
        dilation,
        is_transposed,
        output_padding,
        native.groups(),
    )


def _batch_norm(
    tensor: torch.Tensor, weight: Any, bias: Any, mean: Any, var: Any, eps: float, *_: Any
) -> Any:
    return F.batch_norm(tensor, mean, var, weight, bias, eps=eps)


def _embedding(packed: Packed, indices: torch.Tensor, *_: Any) -> torch.Tensor:
    if packed.unpacked is None:
        with computing_now():
            table = torch.ops.quantized.embedding_bag_unpack(packed.native)
            scales = table.q_per_channel_scales().float()[:, None]
            packed.unpacked = table.int_repr(), scales, -scales * table.q_per_channel_zero_points()[:, None]
    values, scales, offsets = (F.embedding(indices.long(), part) for part in packed.unpacked)
    return values.float() * scales + offsets


# By name without "_relu" and "_scalar". Each takes all of the old operator's arguments.
_LAYERS: dict[str, Callable[..., Any]] = {
    "linear": _linear,
    "linear_dynamic": lambda tensor, packed, *_: int8.dynamic_linear(tensor, packed),
    **{f"conv{kind}{rank}d": _convolution for kind in ("", "_transpose") for rank in (1, 2, 3)},
    **dict.fromkeys(("batch_norm", "batch_norm1d", "batch_norm2d", "batch_norm3d"), _batch_norm),
    "add": lambda one, other, *_: one + other,
    "mul": lambda one, other, *_: one * other,
    "matmul": lambda one, other, *_: one @ other,
    "cat": lambda parts, dimension, *_: torch.cat(parts, dimension),
    "relu6": lambda tensor, *_: F.hardtanh(tensor, 0.0, 6.0),
    "hardswish": lambda tensor, *_: F.hardswish(tensor),
    "sigmoid": lambda tensor, *_: tensor.sigmoid(),
    "softmax": lambda tensor, dimension, *_: tensor.softmax(dimension),
    "leaky_relu": lambda tensor, slope, *_: F.leaky_relu(tensor, slope),
    "prelu": lambda tensor, weight, *_: F.prelu(tensor, weight),
    "elu": lambda tensor, _scale, _zero_point, *factors: torch.ops.aten.elu(tensor, *factors),
    "celu": lambda tensor, _scale, _zero_point, alpha, *_: F.celu(tensor, alpha),
    "clamp": lambda tensor, low, high, *_: tensor.clamp(low, high),
    "threshold": lambda tensor, threshold, value, *_: F.threshold(tensor, threshold, value),
    "max_pool1d": RULES["aten::max_pool1d"],
    "max_pool2d": torch.max_pool2d,
    "dropout": lambda tensor, *_: tensor,
    "layer_norm": lambda *arguments: F.layer_norm(*arguments[:5]),
    "group_norm": lambda *arguments: F.group_norm(*arguments[:5]),
    "instance_norm": lambda tensor, weight, bias, eps, *_: F.instance_norm(
        tensor, None, None, weight, bias, eps=eps
    ),
    "embedding_byte": _embedding,
}
