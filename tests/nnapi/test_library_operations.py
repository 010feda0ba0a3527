"""Each operation through the C API, in each of its types, against NumPy in double precision."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.nnapi.c_api import DTYPES, OPERATIONS, Code, Refused, Result, Value, run_operation

F32, F16, Q8, I32 = Code.TENSOR_FLOAT32, Code.TENSOR_FLOAT16, Code.TENSOR_QUANT8_ASYMM, Code.TENSOR_INT32
SCALE, ZERO_POINT = 1 / 32, 120
NONE, RELU, RELU1, RELU6 = range(4)
# Left, right, top, bottom; across, down. All differ, so that a mix-up shows.
PADDING, STRIDES = (1, 2, 0, 1), (3, 2)


class Operands:
    def __init__(self, code):
        self.code = code
        self._random = np.random.default_rng(0)

    def tensor(self, *shape):
        if self.code == Q8:
            return Value(Q8, self._random.integers(60, 180, shape), SCALE, ZERO_POINT)
        return Value(self.code, self._random.normal(0, 2, shape))

    def bias(self, size):
        return (
            Value(I32, self._random.integers(-999, 999, size), SCALE**2)
            if self.code == Q8
            else self.tensor(size)
        )

    def scalar(self, number):
        return Value(Code.FLOAT16 if self.code == F16 else Code.FLOAT32, number)


def windows(image, height, width, fill):
    """[batch, y, x, channel, dy, dx] of an NHWC image."""
    left, right, top, bottom = PADDING
    padded = np.pad(image, ((0, 0), (top, bottom), (left, right), (0, 0)), constant_values=fill)
    return sliding_window_view(padded, (height, width), axis=(1, 2))[:, :: STRIDES[1], :: STRIDES[0]]


def transposed_convolution(image, kernel):
    (batch, height, width, _), (depth, kernel_height, kernel_width, _) = image.shape, kernel.shape
    (left, right, top, bottom), (across, down) = PADDING, STRIDES
    full = np.zeros((batch, (height - 1) * down + kernel_height, (width - 1) * across + kernel_width, depth))
    for y, x in itertools.product(range(height), range(width)):
        patch = np.einsum("bi,oyxi->byxo", image[:, y, x], kernel)
        full[:, y * down : y * down + kernel_height, x * across : x * across + kernel_width] += patch
    return full[:, top:-bottom, left:-right]


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def cases(make):
    """(operation, arguments, the real result)"""
    a, b, image = make.tensor(2, 1, 4), make.tensor(3, 1), make.tensor(2, 6, 7, 3)
    x, y, pixels = a.real(), b.real(), image.real()
    yield "ADD", [a, b, NONE], x + y
    yield "ADD", [a, b, RELU1], (x + y).clip(-1, 1)
    yield "SUB", [a, b, RELU], (x - y).clip(0)
    yield "MUL", [a, b, RELU6], (x * y).clip(0, 6)
    yield "PRELU", [a, b], np.where(x >= 0, x, x * y)
    yield "RELU", [image], pixels.clip(0)
    yield "RELU1", [image], pixels.clip(-1, 1)
    yield "RELU6", [image], pixels.clip(0, 6)
    yield "LOGISTIC", [image], 1 / (1 + np.exp(-pixels))
    yield "SOFTMAX", [image, make.scalar(0.5), -3], softmax(0.5 * pixels, 1)
    yield "SOFTMAX", [image, make.scalar(1)], softmax(pixels, -1)
    yield "MEAN", [image, [1, -2, 1], 0], pixels.mean((1, 2))
    yield "MEAN", [image, [0, 3], 1], pixels.mean((0, 3), keepdims=True)
    yield "MEAN", [b, [0, 1], 0], y.mean().reshape(1)
    yield "RESHAPE", [image, [4, -1, 3]], pixels.reshape(4, -1, 3)
    yield "EXPAND_DIMS", [image, -2], pixels[..., None, :]
    yield "TRANSPOSE", [image, [2, 0, 3, 1]], pixels.transpose(2, 0, 3, 1)
    yield "TRANSPOSE", [image], pixels.T
    yield (
        "STRIDED_SLICE",
        [image, [0, 1, -1, 0], [9, 6, 0, 1], [1, 2, -4, 1], 0, 0, 0],
        pixels[:, 1::2, :0:-4, :1],
    )
    yield (
        "STRIDED_SLICE",
        [image, [1, 4, 3, 1], [2, 2, 1, 2], [1, 1, -1, 1], 2, 4, 9],
        pixels[1, :2, 3::-1, 1],
    )
    yield "STRIDED_SLICE", [b, [2, 0], [3, 1], [1, 1], 0, 0, 3], y[2]
    other = make.tensor(2, 2, 4)
    yield "CONCATENATION", [a, other, a, 1], np.concatenate([x, other.real(), x], 1)
    weights, bias = make.tensor(5, 21), make.bias(5)
    yield (
        "FULLY_CONNECTED",
        [image, weights, bias, NONE],
        pixels.reshape(-1, 21) @ weights.real().T + bias.real(),
    )
    if make.code != Q8:
        yield "DIV", [a, b, NONE], x / y
        yield "LOG_SOFTMAX", [image, make.scalar(2), 2], np.log(softmax(2 * pixels, 2))

    nchw = Value(image.code, image.data.transpose(0, 3, 1, 2), image.scale, image.zero_point)
    for name, arguments, result in image_cases(make, pixels):
        yield name, [image, *arguments, False], result
        yield name, [nchw, *arguments, True], result.transpose(0, 3, 1, 2)


def image_cases(make, pixels):
    pool = [*PADDING, *STRIDES, 3, 2, NONE]
    yield "AVERAGE_POOL_2D", pool, np.nanmean(windows(pixels, 2, 3, np.nan), (4, 5))
    yield "MAX_POOL_2D", pool, windows(pixels, 2, 3, -np.inf).max((4, 5))

    patches = windows(pixels, 2, 3, 0)
    kernel, bias = make.tensor(4, 2, 3, 3), make.bias(4)
    convolved = np.einsum("bhwiyx,oyxi->bhwo", patches, kernel.real()) + bias.real()
    yield "CONV_2D", [kernel, bias, *PADDING, *STRIDES, RELU], convolved.clip(0)
    spread = transposed_convolution(pixels, kernel.real()) + bias.real()
    yield "TRANSPOSE_CONV_2D", [kernel, bias, *PADDING, *STRIDES, NONE], spread
    kernel, bias = make.tensor(1, 2, 3, 6), make.bias(6)
    convolved = np.einsum("bhwcyx,yxc->bhwc", patches.repeat(2, 3), kernel.real()[0]) + bias.real()
    yield "DEPTHWISE_CONV_2D", [kernel, bias, *PADDING, *STRIDES, 2, NONE], convolved

    yield "RESIZE_NEAREST_NEIGHBOR", [4, 9], pixels[:, np.arange(9) * 6 // 9][:, :, np.arange(4) * 7 // 4]
    yield "RESIZE_NEAREST_NEIGHBOR", [make.scalar(2), make.scalar(0.5)], pixels[:, ::2].repeat(2, 2)


def output_quantisation(name):
    if name in ("LOGISTIC", "SOFTMAX"):
        return 1 / 256, 0
    rescales = name in ("ADD", "SUB", "MUL", "PRELU", "CONCATENATION", "FULLY_CONNECTED") or "CONV" in name
    return (0.07, 100) if rescales else (SCALE, ZERO_POINT)


CASES = [(code, *case) for code in (F32, F16, Q8) for case in cases(Operands(code))]


@pytest.mark.parametrize(
    ("code", "name", "arguments", "real"), CASES, ids=[f"{case[1]}-{case[0].name}" for case in CASES]
)
def test_operation(api, code, name, arguments, real):
    if code == Q8:
        scale, zero_point = output_quantisation(name)
        codes = run_operation(api, name, arguments, Q8, scale, zero_point)
        assert codes.shape == real.shape
        # The nearest code; either one, at a tie.
        assert np.abs(codes - (real / scale + zero_point).clip(0, 255)).max() <= 0.5001
    else:
        result = run_operation(api, name, arguments, code)
        limits = np.finfo(DTYPES[code])
        assert result.shape == real.shape
        np.testing.assert_allclose(result, real, rtol=limits.eps, atol=max(limits.smallest_subnormal, 1e-12))


def test_every_operation_has_a_case():
    assert {case[1] for case in CASES} | {"QUANTIZE", "DEQUANTIZE"} == set(OPERATIONS)
    assert len(OPERATIONS) == 26


@pytest.mark.parametrize("code", [F32, F16])
def test_quantize_rounds_ties_away_from_zero_and_saturates(api, code):
    values = Value(code, [0.25, -0.25, 1.25, 0.7, 900, -900, np.inf, -np.inf])
    assert run_operation(api, "QUANTIZE", [values], Q8, 0.5, 10).tolist() == [11, 9, 13, 11, 255, 0, 255, 0]


@pytest.mark.parametrize("code", [F32, F16])
def test_dequantize(api, code):
    codes = Value(Q8, np.arange(256), 0.25, 7)
    assert run_operation(api, "DEQUANTIZE", [codes], code).tolist() == codes.real().tolist()


@pytest.mark.parametrize("factor", [1, 0.333, 1.5, 1000, 0.001])
def test_every_half_is_decoded_and_rounded_as_numpy_does(api, factor):
    halves = Value(F16, np.arange(1 << 16).astype(np.uint16).view(np.float16))
    multiplier = Value(F16, [factor])
    with np.errstate(all="ignore"):
        expected = (halves.real() * multiplier.real()).astype(np.float16)
    np.testing.assert_array_equal(run_operation(api, "MUL", [halves, multiplier, NONE], F16), expected)


def test_integers_are_exact_and_division_rounds_down(api):
    left, right = Value(I32, [5, -5, 2**31 - 3]), Value(I32, [2])
    assert run_operation(api, "ADD", [left, right, NONE], I32).tolist() == [7, -3, 2**31 - 1]
    assert run_operation(api, "DIV", [left, right, NONE], I32).tolist() == [2, -3, 2**30 - 2]


def test_wild_integer_arguments_give_a_result_or_an_error_code(api):
    """Under the sanitizers, this shows that no size or index escapes a check."""
    wild = [0, -1, -7, 5, 2**31 - 1, -(2**31)]
    results = set()
    for name, arguments, _ in cases(Operands(F32)):
        for position, argument in enumerate(arguments):
            changed = wild if type(argument) is int else []
            if isinstance(argument, list):
                changed = [[number, *argument[1:]] for number in wild] + [argument * 2, argument[:1]]
            if isinstance(argument, Value) and argument.data.ndim:
                changed = [Value(F32, np.ones(shape)) for shape in ((1,), (2, 3), (1, 1, 1, 1), (3, 9, 9, 2))]
            for replacement in changed:
                try:
                    run_operation(
                        api, name, [*arguments[:position], replacement, *arguments[position + 1 :]], F32
                    )
                    results.add(Result.NO_ERROR)
                except Refused as refusal:
                    results.add(refusal.result)
                api.free_all()
    assert results == {Result.NO_ERROR, Result.OP_FAILED}
