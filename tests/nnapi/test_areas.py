"""The 28 areas of PyTorch's own NNAPI suite, run and compared with eager in every form that converts."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import pytest
import torch
from torch import nn
from torch.ao.nn import intrinsic, quantized
from torch.backends._nnapi.prepare import convert_model_to_nnapi

from pyjvm_torch import nnapi
from tests.nnapi.models import ROUTES, assert_same, spec_of, trace

pytestmark = [
    pytest.mark.usefixtures("qnnpack"),
    pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning"),
]

IMAGE = (2, 3, 6, 8)
SCALE, ZERO_POINT = 0.03, 128
FLOAT, QUANTISED, BOTH = (False,), (True,), (False, True)


@dataclass
class Case:
    area: str
    make: Callable
    # The kinds of input that eager PyTorch has this operator for.
    quantised: tuple = BOTH
    shapes: tuple = (IMAGE,)
    flexible_axes: tuple = (2, 3)


class Form(NamedTuple):
    quantised: bool
    nhwc: bool
    flexible: bool

    def __str__(self):
        return "-".join(name for name, is_set in self._asdict().items() if is_set) or "plain"


def prelu(channels):
    module = nn.PReLU(channels)
    module.weight.uniform_(0.1, 0.9)
    return module


def with_constant(function):
    constant = torch.randn(1, 3, 1, 1)
    return lambda x: function(x, constant)


def with_quantised_weights(module):
    weight = module.weight()
    module.set_weight_bias(
        torch.quantize_per_tensor(torch.randn(weight.shape) / 4, 0.01, 0, torch.qint8),
        torch.randn(module.out_channels if weight.dim() == 4 else module.out_features),
    )
    module.scale, module.zero_point = 0.05, 120
    return module


def quantised_binary(operator):
    return lambda a, b: operator(a, b, 0.05, 110)


PAIR = (IMAGE, (2, 1, 6, 8))
CASES = [
    Case("prelu", lambda: prelu(1), FLOAT),
    Case("prelu", lambda: prelu(3), FLOAT),
    Case("quantize", lambda: quantized.Quantize(0.02, 100, torch.quint8), FLOAT),
    Case("dequantize", quantized.DeQuantize, QUANTISED),
    Case("unsqueeze", lambda: lambda x: x.unsqueeze(-2)),
    Case("unsqueeze", lambda: lambda x: x.unsqueeze(0), shapes=((4, 2, 3),), flexible_axes=(0,)),
    Case("reshape", lambda: lambda x: x.reshape(2, -1)),
    Case("reshape", lambda: lambda x: x.reshape(6, 4, 12)),
    Case("flatten", nn.Flatten, shapes=((2, 1, 4, 5),), flexible_axes=(0,)),
    Case("flatten", lambda: nn.Flatten(1, -2), shapes=((4, 2, 1, 3, 5),), flexible_axes=(4,)),
    Case("slice", lambda: lambda x: x[1:, :2, 1:5:2], flexible_axes=(3,)),
    Case("cat", lambda: lambda a, b: torch.cat([a, b], 1), shapes=PAIR, flexible_axes=(0, 1, 2, 3)),
    Case("cat", lambda: lambda a, b: torch.cat([a, b, a], 2), shapes=(IMAGE, (2, 3, 1, 8))),
    Case("pointwise_unary", nn.ReLU),
    Case("pointwise_unary", nn.Sigmoid),
    Case("pointwise_binary", lambda: torch.add, FLOAT, PAIR),
    Case("pointwise_binary", lambda: torch.sub, FLOAT, PAIR),
    Case("pointwise_binary", lambda: torch.mul, FLOAT, PAIR),
    Case("pointwise_binary", lambda: torch.div, FLOAT, PAIR),
    Case("pointwise_binary_const", lambda: with_constant(lambda x, c: (c - x) * c), FLOAT),
    Case("hardtanh", nn.Hardtanh),
    Case("hardtanh", lambda: nn.Hardtanh(0.0, 6.0)),
    Case("softmax", lambda: nn.Softmax(1), FLOAT),
    Case("softmax", lambda: nn.Softmax(0), FLOAT, ((3, 4),), (0, 1)),
    Case("to", lambda: lambda x: x.to("cpu").relu()),
    Case("detach", lambda: lambda x: x.detach().relu()),
    Case("log_softmax", lambda: nn.LogSoftmax(-1), FLOAT),
    Case("mean", lambda: lambda x: x.mean([-1, -2])),
    Case("mean", lambda: lambda x: x.mean(1, keepdim=True)),
    Case("max_pool2d", lambda: nn.MaxPool2d((3, 4), (1, 2), 1)),
    Case("avg_pool2d", lambda: nn.AvgPool2d((3, 4), (1, 2))),
    Case("adaptive_avg_pool2d", lambda: nn.AdaptiveAvgPool2d(1)),
    Case("upsample_nearest2d", lambda: nn.UpsamplingNearest2d(size=(9, 20))),
    Case("upsample_nearest2d", lambda: nn.UpsamplingNearest2d(scale_factor=(1.5, 3.0))),
    Case("linear", lambda: nn.Linear(16, 5), FLOAT, ((2, 16),), (0,)),
    Case("conv2d", lambda: nn.Conv2d(3, 4, (3, 2), (2, 1), (1, 0)), FLOAT, flexible_axes=(0, 2, 3)),
    Case("conv2d", lambda: nn.Conv2d(3, 3, 3, padding=1, groups=3, bias=False), FLOAT),
    Case("conv2d", lambda: with_quantised_weights(quantized.Conv2d(3, 4, 3, 2, 1)), QUANTISED),
    Case(
        "conv2d", lambda: with_quantised_weights(intrinsic.quantized.ConvReLU2d(3, 3, 3, groups=3)), QUANTISED
    ),
    Case("conv2d_transpose", lambda: nn.ConvTranspose2d(3, 4, (3, 2), 2, (1, 0)), FLOAT),
    Case(
        "conv2d_transpose", lambda: with_quantised_weights(quantized.ConvTranspose2d(3, 4, 2, 2)), QUANTISED
    ),
    Case("qadd", lambda: quantised_binary(torch.ops.quantized.add), QUANTISED, (IMAGE, IMAGE)),
    Case("qadd", lambda: quantised_binary(torch.ops.quantized.add_relu), QUANTISED, (IMAGE, IMAGE)),
    Case("qadd", lambda: quantised_binary(torch.ops.quantized.mul), QUANTISED, (IMAGE, IMAGE)),
    Case("qlinear", lambda: with_quantised_weights(quantized.Linear(16, 5)), QUANTISED, ((2, 16),), (0,)),
    Case("seblock_mul", lambda: torch.mul, FLOAT, (IMAGE, (2, 3, 1, 1))),
    Case("multi_output", lambda: lambda a, b: (a + b, a - b), FLOAT, PAIR),
    Case("multi_output", lambda: lambda x: (x.relu(), x.sigmoid())),
]


def forms(case):
    layouts = BOTH if len(case.shapes[0]) == 4 else (False,)
    return itertools.starmap(Form, itertools.product(case.quantised, layouts, BOTH))


def tensors(case, form, shapes):
    made = [torch.randn(shape) * 2 for shape in shapes]
    if form.quantised:
        made = [torch.quantize_per_tensor(tensor, SCALE, ZERO_POINT, torch.quint8) for tensor in made]
    # A squeeze-and-excite block scales an NHWC image by an NCHW vector.
    marked = 0 if not form.nhwc else 1 if case.area == "seblock_mul" else len(made)
    return [nnapi.nhwc(tensor) for tensor in made[:marked]] + made[marked:]


def resized(case, size_of):
    """A size of 1 broadcasts, so it stays."""
    return [
        [
            size_of(size) if axis in case.flexible_axes and size > 1 else size
            for axis, size in enumerate(shape)
        ]
        for shape in case.shapes
    ]


@pytest.mark.parametrize(
    ("case", "form"),
    [pytest.param(case, form, id=f"{case.area}-{form}") for case in CASES for form in forms(case)],
)
def test_area(case, form):
    model = case.make()
    inputs = tensors(case, form, case.shapes)
    traced = trace(model, *inputs)
    described = inputs
    if form.flexible:
        described = tensors(case, form, resized(case, lambda size: 0))
        inputs = tensors(case, form, resized(case, lambda size: size + 2))

    try:
        convert_model_to_nnapi(traced, described)
    except Exception:
        assert form.nhwc or form.flexible or case.area in ("prelu", "quantize")  # These two prefer NHWC.
        for route in ROUTES.values():
            with pytest.raises(nnapi.ConversionError):
                route(traced, spec_of(*described))
    else:
        # QNNPACK's hardtanh scrambles a channels-last tensor.
        expected = model(*(tensor.contiguous() for tensor in inputs))
        for route in ROUTES.values():
            assert_same(route(traced, spec_of(*described))(*inputs), expected)


def test_all_areas_have_a_case():
    assert len({case.area for case in CASES}) == 28
