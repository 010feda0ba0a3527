"""Each case runs through the Python comparison and the Java one, which must say the same."""

from math import inf, nan

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from torch import tensor as t

from pyjvm_torch.errors import UsageError
from pyjvm_torch.golden import Tolerance, compare
from pyjvm_torch.mirror.convert import to_tree
from pyjvm_torch.values.tree import DictLongKey, GenericList, LongList
from tests.golden.java_reader import java_verdict

IMAGE = torch.arange(24.0).reshape(2, 3, 2, 2)
VOLUME = torch.arange(48.0).reshape(2, 3, 2, 2, 2)
# Four columns of pixels and one of scores.
BOXES = torch.cat([torch.arange(1.0, 81).reshape(20, 4) * 8, torch.full((20, 1), 0.02)], 1)
CHANNELS = torch.arange(1.0, 49).reshape(1, 3, 4, 4) * t([1e3, 1e3, 1e-1]).reshape(3, 1, 1)
RANDOM = Tolerance(within=(0, 1))
BY_COLUMN = Tolerance(rms=2, channel_rms=((), (3, 3, 3, 3, 0.005)))


def changed(tensor, index, value):
    copy = tensor.clone()
    copy[index] = value
    return copy


def nhwc(tensor):
    return tensor.contiguous(
        memory_format=torch.channels_last if tensor.dim() == 4 else torch.channels_last_3d
    )


def u8(*values):
    return t(values, dtype=torch.uint8)


# Name: actual, expected, tolerance.
MATCHES = {
    "every kind": [(None, True, 3, 0.5, "é", [True], [1], [0.5], [IMAGE], ["a"], {"k": 1}, {2: ()})] * 2,
    "rounding": (t([1.00001, 100.001]), t([1.0, 100.0])),
    "noise near zero": (t([1e-6, 1.0, -2.0]), t([0.0, 1.0, -2.0])),
    "a logit near zero": (t([[1e-5, 4.0, -3.0]] * 7), t([[1e-6, 4.0, -3.0]] * 7)),
    "a channel that a ReLU empties": (
        changed(BOXES * t([1, 1, 1, 1, 0]), (3, 4), 1e-3),
        BOXES * t([1, 1, 1, 1, 0]),
    ),
    "one scale for all": (changed(BOXES, (3, 4), 0), BOXES, Tolerance(per_channel=False)),
    "measured rounding": (t([4.6509, -4.3]), t([4.6482, -4.3]), Tolerance(rounding=1e-3)),
    "rounding on top of a step": (t([1.25]), t([1.0]), Tolerance(step=0.1, rounding=0.1)),
    "softmax's tail": (t([1.0, 0.0, 2e-30]), t([1.0, 1e-40, 1e-30])),
    "large values": (t([1e7 + 8, 3.0, 2e7, 3e7]), t([1e7, 0.0, 2e7, 3e7])),
    "same NaN and infinity": [t([nan, inf, -inf, 1.0])] * 2,
    "signed zero": (t([-0.0]), t([0.0]), Tolerance(rtol=0)),
    "empty": [torch.zeros(0, 3)] * 2,
    "layout": (nhwc(IMAGE), IMAGE),
    "layout in 3-D": (VOLUME, nhwc(VOLUME)),
    "dict order": ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
    "a float from float32": (0.1, float(np.float32(0.1))),
    "atol": (t([0.05]), t([0.0]), Tolerance(atol=0.1)),
    "one step": (t([0.3, 0.5]), t([0.2, 0.5]), Tolerance(step=0.1)),
    "codes": (u8(255, 3), u8(254, 3), Tolerance(step=1)),
    "a share of labels": (t([1, 2, 3, 9]), t([1, 2, 3, 4]), Tolerance(share=0.25)),
    "in range": (t([0.0, 1.0]), t([0.3, 0.4]), RANDOM),
    "random bools": ([True], [False], RANDOM),
    "by key": ({"noise": t([0.9]), "x": 1}, {"noise": t([0.1]), "x": 1}, {"noise": RANDOM}),
    "same ranking": (t([[9.0, 1.0, 5.0]]), t([[3.0, 1.0, 2.0]]), Tolerance(top_k=2)),
    "a tie": (t([1.0, 1.1, 0.0]), t([1.0, 1.0, 0.0]), Tolerance(top_k=1)),
    "one outlier among many": (changed(BOXES, (3, 4), 0), BOXES, BY_COLUMN),
    "same direction": (t([[2.0, 4.0], [0.0, 0.0]]), t([[1.0, 2.0], [0.0, 0.0]]), Tolerance(cosine=0.999)),
}

# Name: the message or its start, actual, expected, tolerance.
MISMATCHES = {
    "kind": ("result: expected a Tuple, got a Tensor.", IMAGE, (IMAGE,)),
    "list kind": ("result: expected a LongList, got a GenericList.", GenericList(), LongList()),
    "dict kind": ("result: expected a DictLongKey, got a DictStringKey.", {}, DictLongKey()),
    "bool is no int": ("result: expected a Long, got a Bool.", True, 1),
    "int is no float": ("result: expected a Double, got a Long.", 1, 1.0),
    "length": ("result[0]: expected length 2, got 1.", ([1],), ([1, 2],)),
    "tuple length": ("result: expected length 0, got 1.", (1,), ()),
    "keys": ('result: missing keys: "a\\"\\u000a".\nresult: unexpected keys: "b".', {"b": 1}, {'a"\n': 1}),
    "dtype first": ("result: expected dtype float32, got float64.", torch.zeros(2).double(), torch.ones(3)),
    "size-1 dimension": ("result: expected shape [3], got [1, 3].", torch.ones(1, 3), torch.ones(3)),
    "string": ('result[0]: expected "né😀", got "ne😀".', ["ne😀"], ["né😀"]),
    "long string": ('result: expected ..."' + "😀" * 50 + 'b", got ...', "😀" * 500 + "a", "😀" * 500 + "b"),
    "bool": ("result[1]: expected true, got false. Values that differ: 1 of 2", [True, False], [True, True]),
    "worst element": (
        'result["a"][7][0][1]: expected 2, got 2.5. Values that differ: 2 of 3; the largest error is 0.5, '
        "where 0.0004 is allowed.",
        {"a": {7: [t([1.1, 2.5, 3.0])]}},
        {"a": {7: [t([1.0, 2.0, 3.0])]}},
    ),
    "logical index": (
        "result[1, 2, 0, 1]: expected 21, got 0.",
        nhwc(changed(IMAGE, (1, 2, 0, 1), 0)),
        IMAGE,
    ),
    "scores beside boxes": (
        "result[3, 4]: expected 0.02, got 0.0202.",
        changed(BOXES, (3, 4), 0.0202),
        BOXES,
    ),
    "scores below boxes": ("result[4, 3]: expected 0.02, got 0.", changed(BOXES, (3, 4), 0).T, BOXES.T),
    "scores that should be zero": ("result[0, 4]: expected 0, got 0.02.", BOXES, BOXES * t([1, 1, 1, 1, 0])),
    "a small channel": (
        "result[0, 2, 0, 0]: expected 3.3, got 3.33.",
        nhwc(changed(CHANNELS, (0, 2, 0, 0), 3.33)),
        nhwc(CHANNELS),
    ),
    "rounding follows the column": (
        "result[3, 4]: expected 0.02, got 0.03.",
        changed(BOXES, (3, 4), 0.03),
        BOXES,
        Tolerance(rounding=1e-3),
    ),
    "tiny outputs": ("result[1]: expected 2e-09, got 0.", t([0.0, 0.0]), t([1e-9, 2e-9])),
    "zeros": ("result[0]: expected 0, got 1e-20.", t([1e-20]), t([0.0])),
    "beside a mask": ("result[3]: expected 0.5, got 0.51.", t([-1e9] * 3 + [0.51]), t([-1e9] * 3 + [0.5])),
    "beside infinity": ("result[1]: expected 1, got 2.", t([inf, 2.0]), t([inf, 1.0])),
    "float64": ("result: expected 1, got 1.00001.", t(1.00001, dtype=torch.float64), t(1.0).double()),
    "NaN": ("result: expected 1, got nan. Values that differ: 1 of 1; the largest error is inf.", nan, 1.0),
    "lost NaN": ("result[0]: expected nan, got 0.", t([0.0]), t([nan]), Tolerance(atol=1e9, share=1)),
    "other infinity": ("result[0]: expected inf, got -inf.", t([-inf]), t([inf])),
    "large integers": (f"result: expected {2**62}, got {2**62 + 1}.", 2**62 + 1, 2**62, Tolerance(rtol=1)),
    "ids take no step": ("result[0]: expected 4, got 5.", t([5]), t([4]), Tolerance(step=1, share=1)),
    "no wrap around": ("result[0]: expected 0, got 255.", u8(255), u8(0), Tolerance(step=1)),
    "two steps": (
        "result[0]: expected 0.2, got 0.4. Values that differ: 1 of 1; the largest error is 0.2, "
        "or 2 steps of 0.1 (limit: 1).",
        t([0.4]),
        t([0.2]),
        Tolerance(step=0.1),
    ),
    "too many steps": (
        "result[0]: expected 1, got 2.",
        u8(2, 2, 1),
        u8(1, 1, 1),
        Tolerance(step=1, share=0.5),
    ),
    "out of range": (
        "result[1]: expected a finite value from 0 to 1, got 1.5. Values outside: 2 of 3.",
        t([0.5, 1.5, nan]),
        torch.zeros(3),
        RANDOM,
    ),
    "random infinity": ("result: expected a finite value from -inf", inf, 0.0, Tolerance(within=(-inf, inf))),
    "random shape": ("result: expected shape [2], got [1].", t([0.5]), t([0.5, 0.5]), RANDOM),
    "nearest rule": (
        "result[1]: expected 0.1, got 0.2.",
        (0.9, 0.2),
        (0.1, 0.1),
        {(): RANDOM, 1: Tolerance()},
    ),
    "ranking": (
        "result[1]: expected the top 2 to be [0, 2], got [0, 1]; the margin was 0.25. "
        "Rows that differ: 1 of 2.",
        t([[1.0, 2.0, 3.0], [9.0, 2.0, 1.0]]),
        t([[1.0, 2.0, 3.0], [9.0, 1.0, 1.25]]),
        Tolerance(top_k=2),
    ),
    "ranking and values": (
        "result[0]: expected 3, got 9.",
        t([9.0, 1]),
        t([3.0, 1]),
        Tolerance(top_k=1, rtol=0.1),
    ),
    "ranking keeps ids exact": ("result[0]: expected 3, got 9.", t([9, 1]), t([3, 1]), Tolerance(top_k=1)),
    "direction": (
        "result: expected a cosine of at least 0.9, got 0.7071068. Rows that differ: 1 of 1.",
        t([1.0, 1.0]),
        t([1.0, 0.0]),
        Tolerance(cosine=0.9),
    ),
    "no direction": (
        "result: expected a cosine of at least 0.9, got 0.",
        t([0.0]),
        t([1.0]),
        Tolerance(cosine=0.9),
    ),
    "a dead column": (
        "result: channel 4 of axis 1 has an RMS error of 0.02, where 0.005 is allowed. "
        "Channels that differ: 1 of 5.",
        BOXES * t([1, 1, 1, 1, 0]),
        BOXES,
        BY_COLUMN,
    ),
    "a channel in another layout": (
        "result: channel 2 of axis 1 has an RMS error of 1,",
        nhwc(IMAGE + t([0, 0, 1]).reshape(3, 1, 1)),
        IMAGE,
        Tolerance(channel_rms=((), (0, 0, 0.5))),
    ),
    "rms of the whole": ("result: the RMS error is 3, where 2 is allowed.", 4.0, 1.0, Tolerance(rms=2)),
    "rms and NaN": ("result[3, 4]: expected 0.02, got nan.", changed(BOXES, (3, 4), nan), BOXES, BY_COLUMN),
    "rms for another shape": (
        "result: the tolerance has 5 bounds for axis 1, and the shape is [1].",
        t([1.0]),
        t([2.0]),
        BY_COLUMN,
    ),
    "cosine and NaN": (
        "result[1]: expected 0, got nan.",
        t([1.0, nan]),
        t([1.0, 0.0]),
        Tolerance(cosine=0.9),
    ),
}


def verdict(actual, expected, tolerance=None):
    message = str(compare(to_tree(actual), to_tree(expected), tolerance))
    assert java_verdict(actual, expected, tolerance) == message
    return message


@pytest.mark.parametrize("case", MATCHES.values(), ids=MATCHES)
def test_matches(case):
    assert verdict(*case) == ""


@pytest.mark.parametrize("case", MISMATCHES.values(), ids=MISMATCHES)
def test_mismatches(case):
    message, *values = case
    assert verdict(*values)[: len(message)] == message


def test_a_long_report_is_cut():
    lines = verdict(tuple(range(1, 26)), (0,) * 25).splitlines()
    assert len(lines) == 11 and lines[-1] == "... and 15 more."
    assert verdict({}, dict.fromkeys("abcdefghijkl")).endswith('"j" and 2 more.')


@st.composite
def near_pairs(draw):
    dtype = draw(st.sampled_from(["float32", "float64", "uint8", "int8", "int32", "int64"]))
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=3))
    expected, other = (draw(arrays.arrays(dtype, shape)) for _ in range(2))
    with np.errstate(all="ignore"):
        near = np.asarray(expected * (1 + draw(st.sampled_from([0, 1e-7, 1.9e-4, 1e-2])))).astype(dtype)
    pair = [
        torch.from_numpy(each) for each in (np.where(draw(arrays.arrays(bool, shape)), other, near), expected)
    ]
    return [nhwc(each) if each.dim() > 3 and draw(st.booleans()) else each for each in pair]


def maybe(*values):
    return st.none() | st.sampled_from(values)


TOLERANCES = st.builds(
    Tolerance,
    rtol=maybe(0, 1e-2),
    atol=maybe(1e-3, 10),
    rounding=st.sampled_from([0, 1e-3]),
    per_channel=st.booleans(),
    step=maybe(0.5, 1),
    steps=st.integers(0, 2),
    share=maybe(0, 0.5),
    top_k=maybe(1, 5),
    cosine=maybe(0.9),
    rms=maybe(None, 0.123),
    within=maybe(None, None, (-1, 1)),
)


@settings(max_examples=500)
@given(near_pairs(), TOLERANCES)
def test_python_and_java_agree_on_any_tensors(pair, tolerance):
    verdict(*pair, tolerance)


@settings(max_examples=100)
@given(arrays.array_shapes(min_dims=2, max_dims=4, max_side=9), st.integers(0, 2**32), st.booleans())
def test_python_and_java_agree_on_channels_of_any_scale(shape, seed, sparse):
    random = np.random.default_rng(seed)
    expected = random.normal(size=shape)
    for axis, size in enumerate(shape):
        expected *= 10.0 ** random.integers(-3, 3, size).reshape(size, *[1] * (len(shape) - axis - 1))
    expected = np.maximum(expected, 0) if sparse else expected
    actual = expected + random.normal(size=shape) * np.median(np.abs(expected)) * 1e-5
    verdict(torch.from_numpy(actual).float(), torch.from_numpy(expected).float())


def test_values_that_java_lacks():
    codes = torch.quantize_per_tensor(t([1.0, 2.0]), 0.5, 0, torch.quint8)
    assert compare(torch.quantize_per_tensor(t([1.5, 2.0]), 0.5, 0, torch.quint8), codes)
    assert "2 steps" in str(compare(torch.quantize_per_tensor(t([2.0, 2.0]), 0.5, 0, torch.quint8), codes))
    assert compare(t([1.004]).half(), t([1.0]).half())
    assert not compare(t([1.2]).bfloat16(), t([1.0]).bfloat16())
    assert compare(t([1 + 2j]), t([1 + 3j])).mismatches[0].path == "result[0, 1]"
    assert not compare(t([True]), t([False]))
    assert compare([np.float32(1), np.ones(2, ">f4")], [1.0, torch.ones(2)])


def test_a_value_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(UsageError, match="nested more than"):
        compare(loop, loop)


@pytest.mark.parametrize(
    "settings",
    [
        {"rtol": -1},
        {"atol": nan},
        {"atol": inf},
        {"rounding": None},
        {"per_channel": 1},
        {"step": 0},
        {"steps": 1.5},
        {"steps": None},
        {"share": 2},
        {"top_k": 0},
        {"top_k": True},
        {"cosine": "1"},
        {"rms": -1},
        {"channel_rms": (1, 2)},
        {"channel_rms": ((nan,),)},
        {"within": (1, 0)},
        {"within": 1},
        {"atol": 10**400},
    ],
)
def test_impossible_tolerances(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        Tolerance(**settings)


def test_a_bare_number_is_no_tolerance():
    with pytest.raises(UsageError, match=r"such as Tolerance\(rtol"):
        compare(1.0, 1.0, 1e-3)
