"""Follows the number of channels from one packed convolution to the next.

A convolution that is sure to get the right input needs no guard, and in a typical network that is all but
the first.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from pyjvm_torch.ptl.flow import operators
from pyjvm_torch.ptl.flow.program import Site
from pyjvm_torch.ptl.read.pickles import PickledCall

_CONVOLUTION = "prepacked::conv2d_clamp_run"
_ACTIVATIONS = ("relu", "relu6", "hardtanh", "hardswish", "hardsigmoid", "leaky_relu", "sigmoid", "silu")
_KEEP_CHANNELS = frozenset(f"aten::{name}{suffix}" for name in _ACTIVATIONS for suffix in ("", "_"))
_COMBINE = frozenset({"aten::add.Tensor", "aten::add_.Tensor", "aten::mul.Tensor", "aten::mul_.Tensor"})
# After one of these, a tensor may no longer have the shape that it was made with.
_RESHAPE_IN_PLACE = frozenset(
    f"aten::{name}_"
    for name in "as_strided resize resize_as set squeeze swapaxes swapdims transpose unsqueeze".split()  # noqa: SIM905
)


class Image(NamedTuple):
    """Stands for a tensor of four dimensions."""

    channels: int


class _Layer(NamedTuple):
    takes: Image
    gives: Image
    # Whether its padding makes even an image of one pixel as large as its kernel.
    fits_any_size: bool


def made_by(operator: str, arguments: list[Any]) -> Image | None:
    first, second, *_ = *arguments, None, None
    if operator == _CONVOLUTION:
        layer = _layer(second)
        return layer and layer.gives
    keeps = operator in _KEEP_CHANNELS or (
        operator in _COMBINE and isinstance(second, Image) and first == second
    )
    return first if keeps and isinstance(first, Image) else None


def without_sure_fits(sites: list[Site]) -> list[Site]:
    if any(operators.base_name(site.operator) in _RESHAPE_IN_PLACE for site in sites):
        return sites
    return [site for site in sites if not (site.operator == _CONVOLUTION and _is_sure_fit(*site.arguments))]


def _is_sure_fit(image: Any = None, packed: Any = None, *_: Any) -> bool:
    layer = _layer(packed)
    return layer is not None and layer.fits_any_size and isinstance(image, Image) and image == layer.takes


def _layer(packed: Any) -> _Layer | None:
    if not isinstance(packed, PickledCall):
        return None
    try:
        weight, _bias, _stride, padding, dilation, groups, *_ = packed.state
        filters, group_channels, *kernel = weight.args[2]
        sides = list(zip(kernel, padding.args[0], dilation.args[0]))
        if len(sides) != 2 or {type(each) for each in (filters, group_channels, groups, *sum(sides, ()))} != {
            int
        }:
            return None
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
    fits = all(2 * pad >= step * (size - 1) for size, pad, step in sides)
    return _Layer(Image(group_channels * groups), Image(filters), fits)
