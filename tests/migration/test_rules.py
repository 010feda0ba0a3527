"""Each replacement against the operator that it stands for, on the inputs where such things go wrong."""

import itertools
import math

import pytest
import torch

from pyjvm_torch.migration.operators import tensors
from pyjvm_torch.migration.operators.rules import FOR_FINITE_VALUES, RULES, UNMATCHED_RESULTS
from pyjvm_torch.migration.operators.schemas import ScriptOperator
from pyjvm_torch.values.nested import copied, tensors_in

DTYPES = [
    torch.float32,
    torch.float64,
    torch.float16,
    torch.int64,
    torch.int32,
    torch.int8,
    torch.uint8,
    torch.bool,
]
SHAPE = (2, 2, 4, 3, 4)
EXTREMES = torch.tensor([math.nan, math.inf, -math.inf, 0.0, 1e30, -1e30, 1e-30, 6.0, -2.0])
VALUES = {
    "mixed": lambda: torch.randn(SHAPE) * 4,
    "ties": lambda: torch.randint(-1, 2, SHAPE),
    "negative": lambda: -torch.rand(SHAPE) * 9,
    "empty": lambda: torch.zeros(0, *SHAPE[1:]),
    "extreme": lambda: EXTREMES[torch.randint(len(EXTREMES), SHAPE)],
}


def rows(x):
    return x.flatten(0, -2)


def like(x, *shape):
    return (torch.arange(math.prod(shape)).reshape(shape) * 7 % 5 - 2).to(x.dtype) // 2


def labels(x):
    return torch.arange(x.numel()).reshape(x.shape) * 3 % 5 - 1


def recurrent(x, gates, state):
    weights = [like(x, 4 * gates, 4)] * 2 + [like(x, 4 * gates)] * 2
    first = like(x, 1, 3, 4)
    return (
        x.flatten(0, 2)[:5],
        [first, first] if state > 1 else first,
        weights,
        True,
        1,
        0.0,
        False,
        False,
        False,
    )


def cell(x, gates, state):
    first = rows(x).flip(0)
    return rows(x), [first, first] if state > 1 else first, *recurrent(x, gates, state)[2]


def attention(x):
    return like(x, 12, 4), like(x, 12), like(x, 4, 4), like(x, 4)


def norm(x, is_training):
    return x, like(x, 2), like(x, 2), like(x, 2), like(x, 2).abs() + 1, is_training, 0.25, 1e-5, False


def each(names, arguments):
    return [(name, arguments) for name in names.split()]


# An operator's name, and its arguments for a tensor of SHAPE.
CASES = [
    *each("dropout feature_dropout alpha_dropout feature_alpha_dropout", lambda x: (x, 0.5, False)),
    *each("detach hardsigmoid erfc exp2 msort median rrelu nonzero argwhere nonzero_numpy", lambda x: (x,)),
    *each("add sub mul div add_ sub_ mul_ div_", lambda x: (x, -3)),
    *each("add sub mul div", lambda x: (x, 0.1)),
    *each("fmax fmin hypot ldexp dist _add_relu _add_relu_", lambda x: (x, x.flip(-1))),
    *each("__lshift__ __rshift__", lambda x: (x, 2)),
    *each("__lshift__ __rshift__", lambda x: (x, like(x, 4).abs())),
    *each("sort argsort", lambda x: (x, 2, True)),
    *each("sort argsort median cumprod", lambda x: (x, -1)),
    *each("sort median cumprod", lambda x: (x, 0)),
    *each("fft_fft fft_ifft fft_rfft fft_irfft", lambda x: (x, 5, 2, "ortho")),
    *each("fft_fft fft_ifft fft_fft2 fft_ifft2 fft_fftn fft_ifftn", lambda x: (x,)),
    *each("fft_fftn fft_ifftn", lambda x: (x, [3, 5], None, "forward")),
    *(
        ("multilabel_margin_loss", lambda x, how=how: (rows(x)[[*range(9)]], labels(rows(x)[:9]), how))
        for how in range(3)
    ),
    ("multilabel_margin_loss", lambda x: (rows(x)[0], torch.tensor([3, 3, -1, 1]), 0)),
    ("where", lambda x: (x > 0,)),
    ("kthvalue", lambda x: (x, 2, 2, True)),
    ("view", lambda x: (x, [-1, 6])),
    ("mean", lambda x: (x.flatten(0, 1), [2, 3])),
    ("chunk", lambda x: (x, 3, 2)),
    ("roll", lambda x: (x, [-2, 9, 1], [2, 3, 0])),
    ("pad", lambda x: (x, [0, 0])),
    ("pad", lambda x: (x, [1, 4, 0, 2, -1, 1], "circular")),
    ("_pad_circular", lambda x: (x, [2, -1, 3, 0, 0, 0])),
    ("matmul", lambda x: (x, x.transpose(-1, -2))),
    ("addmv", lambda x: (rows(x)[:, 0], rows(x), like(x, 4))),
    ("addbmm", lambda x: (like(x, 3, 3), x.flatten(0, 2), x.flatten(0, 2).mT)),
    ("bilinear", lambda x: (x, x.flip(-1), like(x, 2, 4, 4), like(x, 2))),
    (
        "_convolution",
        lambda x: (x, like(x, 2, 2, 1, 2, 2), None, *[[1] * 3] * 3, False, [0] * 3, 1, *[False] * 4),
    ),
    ("batch_norm", lambda x: norm(x, True)),
    ("native_channel_shuffle", lambda x: (x.flatten(1, 2), 2)),
    ("bucketize", lambda x: (x, torch.tensor([-1.0, 0.0, 0.0, 1.0]))),
    ("searchsorted", lambda x: (x.sort()[0], x)),
    ("scatter_reduce", lambda x: (x, 4, torch.zeros_like(x, dtype=torch.int64), x, "sum")),
    ("embedding_bag", lambda x: (rows(x), torch.tensor([1, 0, 1, 5]), torch.tensor([0, 2, 2]), False, 1)),
    ("fake_quantize_per_tensor_affine", lambda x: (x, 2.0, 3, 0, 7)),
    (
        "fake_quantize_per_channel_affine",
        lambda x: (x, torch.tensor([2, 0.3]), torch.tensor([3, 0]).int(), 1, 0, 7),
    ),
    ("max_pool1d", lambda x: (x.flatten(0, 2), [2], [1], [1], [1], True)),
    ("max_pool3d", lambda x: (x, [2, 3, 2], [1, 2, 3], [1], [1], True)),
    ("avg_pool3d", lambda x: (x, [3], [2], [1], True, False)),
    *each("adaptive_avg_pool3d adaptive_max_pool3d", lambda x: (x, [3, 2, 3])),
    ("adaptive_max_pool2d", lambda x: (x.flatten(0, 1), [2, 3])),
    ("adaptive_max_pool1d", lambda x: (x.flatten(0, 2), [3])),
    ("upsample_nearest2d", lambda x: (x.flatten(0, 1), [5, 7], None, None)),
    ("upsample_bilinear2d", lambda x: (x.flatten(0, 1), [5, 7], True, None, None)),
    ("upsample_trilinear3d", lambda x: (x, None, False, [1.5, 2.0, 0.7])),
    ("_upsample_nearest_exact1d", lambda x: (x.flatten(0, 2), [7], None)),
    ("_upsample_nearest_exact2d", lambda x: (x.flatten(0, 1), None, [1.5, 0.7])),
    ("_upsample_nearest_exact3d", lambda x: (x, [7, 3, 9], None)),
    ("lstm", lambda x: recurrent(x, 4, 2)),
    ("gru", lambda x: recurrent(x, 3, 1)),
    *each("rnn_tanh rnn_relu", lambda x: recurrent(x, 1, 1)),
    ("lstm_cell", lambda x: cell(x, 4, 2)),
    ("gru_cell", lambda x: cell(x, 3, 1)),
    *each("rnn_tanh_cell rnn_relu_cell", lambda x: cell(x, 1, 1)),
    (
        "_native_multi_head_attention",
        lambda x: (*[x.flatten(0, 2)] * 3, 4, 2, *attention(x), None, len(x) > 0),
    ),
    (
        "_transformer_encoder_layer_fwd",
        lambda x: (
            x.flatten(0, 2),
            4,
            2,
            *attention(x),
            True,
            False,
            1e-5,
            *[like(x, 4)] * 4,
            *attention(x)[2:] * 2,
        ),
    ),
]
# These have no values to get wrong, or take packed weights, as the tests of whole quantised models give them.
WITHOUT_A_CASE = ("aten::cpu", "aten::requires_grad", "prim::data", "aten::empty_like")


def replaced(name, arguments):
    packet = getattr(torch.ops.aten, name)
    overload = getattr(packet, torch._C._jit_resolve_packet(f"aten::{name}", *arguments))
    operator = ScriptOperator(str(overload._schema))
    rest = [each.default_value for each in operator.parameters[len(arguments) :]]
    return tensors.apply(operator, [*arguments, *rest])


def original(name, arguments):
    if name in ("sort", "argsort"):
        # Otherwise the order of equal values is not fixed.
        return getattr(torch, name)(
            arguments[0], stable=True, **dict(zip(("dim", "descending"), arguments[1:], strict=False))
        )
    return getattr(torch.ops.aten, name)(*arguments)


def compared(name, run, arguments):
    """Its results and what it leaves in its arguments."""
    arguments = copied(arguments)
    results = list(tensors_in(run(name, arguments)).values())
    is_partial = name == "embedding_bag" or f"aten::{name}" in UNMATCHED_RESULTS
    return results[:1] if is_partial else results, list(tensors_in(arguments).values())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "arguments_for"), CASES, ids=[name for name, _ in CASES])
def test_a_replacement_gives_the_original_results(name, arguments_for):
    torch.manual_seed(0)
    tried, wrong = 0, []
    for dtype, (kind, make) in itertools.product(DTYPES, VALUES.items()):
        if kind == "extreme" and (not dtype.is_floating_point or f"aten::{name}" in FOR_FINITE_VALUES):
            continue
        try:
            # With no elements, an operator may take a dtype that it has no kernel for.
            original(name, arguments_for(VALUES["ties"]().to(dtype)))
            arguments = arguments_for(make().to(dtype))
            expected = compared(name, original, arguments)
        except (RuntimeError, IndexError, TypeError):
            continue
        tried += 1
        tolerance = {"rtol": 2e-2, "atol": 5e-2} if dtype is torch.float16 else {"rtol": 1e-4, "atol": 1e-4}
        try:
            torch.testing.assert_close(
                compared(name, replaced, arguments), expected, equal_nan=True, **tolerance
            )
        except (AssertionError, RuntimeError, IndexError) as error:
            wrong.append(f"{dtype}, {kind}: {' '.join(str(error).split())[:170]}")
    assert tried
    assert not wrong, "\n".join(wrong)


def test_every_replacement_has_a_case():
    names = {f"aten::{name}" for name, _ in CASES}
    assert {name for name in RULES if "quantized" not in name} - names == set(WITHOUT_A_CASE)
