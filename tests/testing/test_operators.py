"""The project's own scan of operators. --pyjvm-scan-profile=ci or ce makes it deeper."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import strategies as st
from hypothesis.extra.numpy import broadcastable_shapes
from torch import nn

from pyjvm_torch.testing import Case, Ignore, Place, Reason, scan, session, shapes, tensors

PLACES = [
    Place(),
    Place(optimize=True, layout="channels_last", threads=2),
    Place(dtype=torch.float64),
    Place(runtime="host"),
]
SMALL = st.integers(1, 3)
SIDE = st.integers(5, 8)


@st.composite
def at_every_rank(draw, calls):
    """A case with a call for each rank from 0 to 4. ``calls(shape)`` draws a function and its inputs."""
    drawn = [draw(calls(draw(shapes(rank, rank)))) for rank in range(5)]

    def all_ranks(*groups):
        return tuple(function(*group) for (function, _), group in zip(drawn, groups, strict=True))

    return Case(all_ranks, *(inputs for _, inputs in drawn))


def unary(function, low=-4, high=4):
    return at_every_rank(lambda shape: tensors(shape, low, high).map(lambda x: (function, (x,))))


def binary(function, low=-4):
    @st.composite
    def calls(draw, shape):
        other = draw(broadcastable_shapes(shape, max_dims=4, max_side=6))
        return function, tuple(draw(tensors(each, low, 4)) for each in draw(st.permutations([shape, other])))

    return at_every_rank(calls)


def along_a_dimension(function):
    @st.composite
    def calls(draw, shape):
        dim, keepdim = draw(st.integers(-max(len(shape), 1), max(len(shape) - 1, 0))), draw(st.booleans())
        return lambda x: function(x, dim, keepdim), (draw(tensors(shape)),)

    return at_every_rank(calls)


def reordered(function):
    @st.composite
    def calls(draw, shape):
        order = draw(st.permutations(range(len(shape))))
        return lambda x: function(x, order), (draw(tensors(shape)),)

    return at_every_rank(calls)


@st.composite
def convolution(draw, kind, rank):
    groups = draw(st.integers(1, 2))
    channels, kernel = groups * draw(SMALL), draw(SMALL)
    layer = kind(
        channels,
        groups * draw(SMALL),
        kernel,
        stride=draw(SMALL),
        padding=draw(st.integers(0, kernel // 2)),
        dilation=draw(st.integers(1, 2)),
        groups=groups,
        bias=draw(st.booleans()),
    )
    return Case(nn.Sequential(layer), draw(tensors(st.tuples(SMALL, st.just(channels), *[SIDE] * rank))))


def images():
    return tensors(st.tuples(SMALL, SMALL, SIDE, SIDE))


@st.composite
def pooling(draw, kind):
    kernel = draw(SMALL)
    layer = kind(kernel, draw(SMALL), draw(st.integers(0, kernel // 2)), ceil_mode=draw(st.booleans()))
    return Case(layer, draw(images()))


@st.composite
def linear(draw):
    x = draw(tensors(shapes(min_rank=1)))
    return Case(nn.Sequential(nn.Linear(x.shape[-1], draw(SIDE), bias=draw(st.booleans()))), x)


OPERATORS = {
    "conv1d": convolution(nn.Conv1d, 1),
    "conv2d": convolution(nn.Conv2d, 2),
    "conv_transpose2d": convolution(nn.ConvTranspose2d, 2),
    "linear": linear(),
    "max_pool2d": pooling(nn.MaxPool2d),
    "avg_pool2d": pooling(nn.AvgPool2d),
    "adaptive_avg_pool2d": st.builds(
        Case, st.builds(nn.AdaptiveAvgPool2d, st.tuples(SMALL, SMALL)), images()
    ),
    "relu": unary(torch.relu),
    "relu6": unary(F.relu6, high=9),
    "leaky_relu": unary(F.leaky_relu),
    "hardswish": unary(F.hardswish),
    "gelu": unary(F.gelu, low=-2),
    "sigmoid": unary(torch.sigmoid),
    "tanh": unary(torch.tanh),
    "softmax": along_a_dimension(lambda x, dim, _: x.softmax(dim)),
    "add": binary(torch.add),
    "sub": binary(torch.sub),
    "mul": binary(torch.mul),
    "div": binary(torch.div, low=0.1),
    "pow": binary(torch.pow, low=0.1),
    "maximum": binary(torch.maximum),
    "reshape": reordered(lambda x, order: x.reshape([x.size(each) for each in order])),
    "permute": reordered(torch.permute),
    "flatten": unary(torch.flatten),
    "sum": along_a_dimension(torch.sum),
    "mean": along_a_dimension(torch.mean),
    "amax": along_a_dimension(torch.amax),
    "argmax": along_a_dimension(torch.argmax),
}


KNOWN_FAULTS = {
    "linear": [
        Ignore(
            lambda case, place: place.optimize and case.inputs[0].dim() == 4,
            Reason.RUNTIME_UNSUPPORTED,
            "XNNPACK's Linear misreads a channels-last input, so the engine throws",
        )
    ]
}
EXAMPLES_BY_PROFILE = {"dev": 15, "ci": 200, "ce": 1000}


IN_CI = ("conv2d", "linear", "div", "argmax")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in IN_CI else pytest.mark.acceptance) for name in OPERATORS]
)
def test_operator(name):
    examples = EXAMPLES_BY_PROFILE[session.current.profile]
    rules = KNOWN_FAULTS.get(name, ())
    scan(OPERATORS[name], name=name, places=PLACES, ignore=rules, examples=examples, min_comparisons=10)
