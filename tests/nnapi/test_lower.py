"""The compile spec, and how a lowered module behaves, by both routes."""

import io

import pytest
import torch
from torch import nn
from torch.jit.mobile import _load_for_lite_interpreter

from pyjvm_torch import Error, ParityError, nnapi, torch_internals
from pyjvm_torch.golden import Tolerance
from tests.nnapi.models import ROUTES, Cancelling, assert_same, classifier, quantised, spec_of, trace

pytestmark = pytest.mark.usefixtures("qnnpack")
by_both_routes = pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)

X = torch.arange(-3.0, 3.0).reshape(2, 3)
NO_FORWARD = 'method_compile_spec does not contain the "forward" key.'
NO_INPUTS = (
    'method_compile_spec does not contain a dictionary with an "inputs" key, under it\'s "forward" key.'
)
NO_TENSORS = 'method_compile_spec does not contain either a Tensor or TensorList, under it\'s "inputs" key.'
TAIL = """
method_compile_spec should contain a Tensor or Tensor List which bundles input parameters: \
shape, dtype, quantization, and dimorder.
For input shapes, use 0 for run/load time flexible input.
method_compile_spec must use the following format:
{"forward": {"inputs": at::Tensor}} OR {"forward": {"inputs": c10::List<at::Tensor>}}"""


class Difference(nn.Module):
    def forward(self, left, right):
        return ((left - right).relu(),)


def reloaded(module):
    return _load_for_lite_interpreter(io.BytesIO(module._save_to_buffer_for_lite_interpreter()))


@by_both_routes
@pytest.mark.parametrize(
    ("compile_spec", "lead"),
    [
        ({"backward": {"inputs": X}}, NO_FORWARD),
        ({"forward": 1}, NO_INPUTS),
        ({"forward": {"not_inputs": X}}, NO_INPUTS),
        ({"forward": {"inputs": 1}}, NO_TENSORS),
        ({"forward": {"inputs": [1]}}, NO_TENSORS),
    ],
)
def test_a_bad_spec_gives_pytorchs_text(route, compile_spec, lead):
    with pytest.raises(RuntimeError) as caught:
        route(trace(nn.ReLU(), X), compile_spec)
    assert str(caught.value) == lead + TAIL


@by_both_routes
@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([X, X], r"has 2 inputs, but the model is called as forward\(input\)"),
        ([X.half()], "Can't handle input with dtype 'torch.float16'"),
        ([X[0, 0]], "rank 0"),
        ([X.t()], r"The model itself fails on inputs \[3, 2\]"),
    ],
)
def test_a_spec_that_does_not_fit_the_model(route, inputs, cause):
    with pytest.raises(Error, match=cause):
        route(trace(nn.Linear(3, 2), X), {"forward": {"inputs": inputs}})


def test_only_a_module_of_tensors_is_taken():
    class Scaled(nn.Module):
        def forward(self, x, factor: float):
            return x * factor

    with pytest.raises(Error, match="not a builtin_function"):
        nnapi.lower(torch.relu, spec_of(X))
    with pytest.raises(Error, match="only tensors, but factor is float"):
        nnapi.lower(torch_internals.script(Scaled()), spec_of(X))
    with pytest.raises(Error, match="layout of 4-D tensors"):
        nnapi.nhwc(X)


@by_both_routes
@pytest.mark.parametrize(
    "capture", [torch_internals.script, lambda module: trace(module, X, X)], ids=["script", "trace"]
)
def test_it_is_called_like_the_original(route, capture):
    lowered = route(capture(Difference()), spec_of(X, X))
    assert_same(lowered(right=X, left=2 * X), Difference()(2 * X, X))


@by_both_routes
@pytest.mark.parametrize("inputs", [X, [X]], ids=["tensor", "list"])
def test_one_input_may_stand_alone_or_in_a_list(route, inputs):
    assert_same(route(trace(nn.ReLU(), X), {"forward": {"inputs": inputs}})(X), X.relu())


@by_both_routes
def test_it_saves_after_it_has_run_and_the_file_is_still_flexible(route):
    lowered = route(trace(nn.Sigmoid(), X), spec_of(torch.zeros(0, 3)))
    assert_same(lowered(X), X.sigmoid())
    assert_same(reloaded(lowered)(X[:1]), X[:1].sigmoid())
    assert_same(torch_internals.load(io.BytesIO(lowered.save_to_buffer()))(X[:1]), X[:1].sigmoid())


@by_both_routes
def test_a_second_shape_is_refused_with_nnapis_reason(route):
    lowered = route(trace(nn.ReLU(), X), spec_of(torch.zeros(0, 3)))
    first = lowered(X)
    with pytest.raises(RuntimeError, match=r"input 0 is TENSOR_FLOAT32\[1, 3\], but the model was built for"):
        lowered(X[:1])
    assert_same(lowered(-X), (-X).relu())
    assert_same(first, X.relu())


def test_a_refused_first_call_does_not_fix_the_flexible_sizes():
    lowered = nnapi.lower(trace(nn.ReLU(), X), spec_of(torch.zeros(0, 3)))
    with pytest.raises(RuntimeError, match="the model was built for"):
        lowered(X.t())
    assert_same(lowered(X), X.relu())


def test_a_scripted_model_that_does_not_convert_is_told_to_be_traced():
    x = torch.zeros(1, 1, 2, 2)
    with pytest.raises(nnapi.ConversionError, match="trace it instead") as caught:
        nnapi.lower(torch_internals.script(nn.Upsample(scale_factor=2)), spec_of(x))
    assert "code/__torch__" not in str(caught.value)


def test_flexible_sizes_do_not_broadcast():
    lowered = nnapi.lower(trace(torch.add, X, X), spec_of(torch.zeros(0, 3), torch.zeros(0, 3)))
    with pytest.raises(torch.jit.Error, match="cannot broadcast flexible sizes"):
        lowered(X, X[:1])


@by_both_routes
def test_an_nhwc_result_is_channels_last(route):
    x = nnapi.nhwc(torch.randn(2, 3, 4, 5))
    assert route(trace(nn.ReLU(), x), spec_of(x))(x).is_contiguous(memory_format=torch.channels_last)


def test_flexible_sizes_are_guessed_for_a_scripted_model_or_taken_from_an_example():
    model, x = nn.Conv2d(3, 2, 9).eval(), torch.randn(1, 3, 10, 12)
    assert_same(nnapi.lower(torch_internals.script(model), spec_of(torch.zeros(0, 3, 0, 0)))(x), model(x))

    wide, x = torch_internals.script(nn.Conv2d(1, 1, (1, 300)).eval()), torch.randn(1, 1, 1, 301)
    with pytest.raises(Error, match="real arguments as example="):
        nnapi.lower(wide, spec_of(torch.zeros(1, 1, 1, 0)))
    assert_same(nnapi.lower(wide, spec_of(torch.zeros(1, 1, 1, 0)), example=x)(x), wide(x))


def test_a_model_that_magnifies_rounding_needs_a_tolerance():
    model, x = Cancelling(), torch.randn(4, 64)
    with pytest.raises(ParityError, match="each operator agrees"):
        nnapi.lower(trace(model, x), spec_of(x))
    assert_same(nnapi.lower(trace(model, x), spec_of(x), tolerance=Tolerance(atol=1e-5))(x), model(x))


def test_the_callers_module_and_settings_are_left_alone():
    model, x = nn.Sequential(nn.Sequential(classifier())), torch.randn(1, 3, 8, 8)
    traced = trace(model, x).train()
    torch.backends.quantized.engine = torch.backends.quantized.supported_engines[-1]
    before = torch.backends.quantized.engine, torch.get_rng_state().tolist(), str(traced.inlined_graph)
    with torch.autocast("cpu"), torch.jit.optimized_execution(False):
        lowered = nnapi.lower(traced, spec_of(x))
    assert (
        torch.backends.quantized.engine,
        torch.get_rng_state().tolist(),
        str(traced.inlined_graph),
    ) == before
    assert traced.training
    assert_same(lowered(x), model(x))


@pytest.mark.filterwarnings("ignore")
def test_a_quantised_module_can_be_wrapped_for_floats():
    x = torch.randn(1, 3, 8, 8)
    model = quantised(nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU()), x)
    codes = nnapi.nhwc(model.quant(x))
    lowered = nnapi.lower(trace(model.module, codes), spec_of(codes))
    expected = model.module(codes)
    wrapped = reloaded(trace(nn.Sequential(model.quant, lowered, model.dequant), x))
    torch.testing.assert_close(wrapped(x), expected.dequantize(), rtol=0, atol=1.01 * expected.q_scale())
