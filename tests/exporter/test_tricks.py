"""Ordinary modules that torch.jit gets silently wrong. Each must be exported rightly, or refused."""

import copy
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from pyjvm_torch import JavaError, Module
from pyjvm_torch.golden import Tolerance
from tests.exporter.helpers import refusal, run_file, skip_unless_torch_traces
from tests.exporter.models import LOSES_STATE, Lambda, X, holding

IMAGE = torch.arange(32.0).reshape(1, 2, 4, 4)


def unrolled(_, x):
    total = 0
    for step in range(x.size(2)):
        total = total + x[:, :, step]
    return total


OTHER_SIZE = torch.arange(256.0).reshape(2, 2, 8, 8)
# Name: the function, and an input that its trace would get wrong.
FREEZES_A_FORM = {
    "a loop": (unrolled, OTHER_SIZE),
    "len": (lambda _, x: x.sum() / len(x), OTHER_SIZE),
    "math": (lambda _, x: x / math.sqrt(x.shape[-1]), OTHER_SIZE),
    "numpy": (lambda _, x: x / float(np.prod(x.shape)), OTHER_SIZE),
    "Size.numel": (lambda _, x: x / x.shape.numel(), OTHER_SIZE),
    "a branch": (lambda _, x: F.avg_pool2d(x, 2) if x.shape[2] > 4 else x, OTHER_SIZE),
    "min": (lambda _, x: x.flatten().topk(min(100, x.numel()))[0], OTHER_SIZE),
    "a kernel size": (lambda _, x: F.avg_pool2d(x, x.size()[3]), OTHER_SIZE),
    "a kernel size in Python": (lambda _, x: F.max_pool2d(x, kernel_size=x.size()[3]), OTHER_SIZE),
    "a tensor of sizes": (lambda _, x: x.sum() / torch.tensor([x.shape[2], x.shape[3]]), OTHER_SIZE),
    "the old constructor": (lambda _, x: x.sum() / torch.Tensor([x.shape[2], x.shape[3]]), OTHER_SIZE),
    "strides": (lambda _, x: (y := x.contiguous()).as_strided((2, 2), y.stride()[2:]) + 0, OTHER_SIZE),
    "bytes": (lambda _, x: x / x.nbytes, OTHER_SIZE),
    "the same size": (lambda _, x: x + torch.is_same_size(x, IMAGE), OTHER_SIZE),
    "a size as text": (lambda _, x: x * {"4": 2}.get(f"{x.size(2)}", 3), OTHER_SIZE),
    "a loop over unbind": (lambda _, x: sum(x.unbind(2)), OTHER_SIZE),
    "a loop over rows": (lambda _, x: sum(row for row in x), OTHER_SIZE),
    "a loop over split": (lambda _, x: sum(torch.split(x, 2, dim=-1)), OTHER_SIZE),
    "fewer chunks than asked for": (lambda _, x: torch.chunk(x, chunks=2)[-1] + 0, OTHER_SIZE),
    "as many pieces as rows": (lambda _, x: sum(x.tensor_split(x.size(2), 2)), OTHER_SIZE),
    "a test of a size's type": (
        lambda _, x: x[..., : x.size(3) // 2 if isinstance(x.size(3), int) else 2] + 0,
        OTHER_SIZE,
    ),
    "a size in a set": (lambda _, x: x * (2 if x.size(2) in {7, 8} else 3), OTHER_SIZE),
    "a rank after squeeze": (lambda _, x: x.squeeze()[..., 1] + 0, OTHER_SIZE),
    "a size of 1 in a set": (lambda _, x: x * (2 if x.size(1) in {1, 100} else 3), IMAGE[:, :1]),
    "an element's size": (lambda _, x: x / x.element_size(), IMAGE.byte()),
    "a rank": (lambda _, x: (x[None] if x.dim() == 3 else x).sum(1), IMAGE[0]),
    "the length of a shape": (lambda _, x: (x[None] if len(x.shape) == 3 else x).sum(1), IMAGE[0]),
    "the last size": (lambda _, x: x.sum() / x.shape[-1], OTHER_SIZE[None, ..., :3]),
    "a dtype": (lambda _, x: x / 255 if x.dtype == torch.uint8 else x * 1.0, IMAGE.byte()),
}


@pytest.mark.parametrize(("function", "other"), FREEZES_A_FORM.values(), ids=FREEZES_A_FORM)
def test_a_trace_throws_where_it_would_be_wrong(function, other, export, path):
    skip_unless_torch_traces(Lambda(function), IMAGE)
    report = export(Lambda(function), (IMAGE,))
    assert not report.repairs and "each layer" not in str(report.not_checked)
    torch.testing.assert_close(run_file(path, -IMAGE), function(None, -IMAGE))
    with pytest.raises(JavaError, match=r"(?s)traced with inputs of another .*test_tricks.py:"):
        run_file(path, other)


def in_named_pieces(_, x):
    first, second = x.unbind(1)
    left, right = torch.split(x, 1, 1)
    one, other = x.transpose(0, 1)
    return (first * second + one - other).sum() + (left * right).sum()


def padded_and_cropped(_, x):
    width = given = x.size(3)
    half = other_half = given // 2
    width += -width % 3
    width *= 2
    half //= 2
    other_half /= 2
    return F.pad(x, (0, width - given)).flip(3).cumsum(3)[..., -given:] * half * other_half * width


FOLLOWS_SIZES = {
    "arithmetic in place": padded_and_cropped,
    "torch.numel": lambda _, x: x.sum() / torch.numel(x) + torch.numel(input=x),
    "pieces with names": in_named_pieces,
    "chunks": lambda _, x: sum(x.chunk(2, -1)),
    "pieces of given sizes": lambda _, x: sum(x.split([1, 1], 1)),
}


@pytest.mark.parametrize("function", FOLLOWS_SIZES.values(), ids=FOLLOWS_SIZES)
def test_a_trace_that_follows_sizes_gets_no_guard(function, export, path):
    assert "reads a size" not in str(export(Lambda(function), (IMAGE,)))
    torch.testing.assert_close(run_file(path, OTHER_SIZE), function(None, OTHER_SIZE))


class TwoMethods(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Lambda(lambda _, x: x * (2 if x.size(0) in {7, 8} else 3))

    def other(self, x):
        return x.view(x.size(0), 1)

    def forward(self, x):
        return self.inner(x["values"] + 1)


def test_only_the_method_that_froze_a_size_unseen_gets_a_guard(export, path):
    export(TwoMethods(), {"other": (X,), "forward": [({"values": X},), ({"values": X[:2]},)]})
    with Module.load(path, runtime="host") as file:
        assert torch.equal(file({"values": X[2:]}), (X[2:] + 1) * 3)
        file.run_method("other", X.repeat(2))
        with pytest.raises(JavaError, match="another size"):
            file({"values": X.repeat(2)})


def test_the_report_names_a_loop_over_pieces(export):
    [note] = export(Lambda(lambda _, x: sum(x.unbind(2))), (IMAGE,), probe=False).notes
    assert "reads a size" in note and "x.unbind(2)" in note


@pytest.mark.needs("xnnpack")
def test_the_report_says_where_nan_is_lost(export, path):
    model, missing = nn.Sequential(nn.Linear(4, 2), Lambda(lambda _, y: y.nan_to_num())), X[None] * torch.nan
    [note] = export(model, (X[None],), probe=False).notes
    assert "linear layers can turn NaN" in note and "The model looks for NaN" in note
    assert not torch.equal(run_file(path, missing), model(missing))
    assert not export(nn.Sequential(nn.Embedding(5, 4), model[0]), (X.long(),), probe=False).notes


def test_a_layer_that_chooses_by_rank(export, path):
    export(nn.InstanceNorm1d(2), (IMAGE[0, :, :2],))
    with pytest.raises(JavaError, match="another rank"):
        run_file(path, IMAGE[0, :, 0].contiguous())


def test_a_key_that_the_trace_never_saw(export, path):
    export(Lambda(lambda _, x: x["values"] * x.get("mask", 1)), ({"values": X},))
    assert torch.equal(run_file(path, {"values": -X}), -X)
    with pytest.raises(JavaError, match=r"traced with the keys \['values'\]"):
        run_file(path, {"values": X, "mask": X})


def flags_outliers(flags, x):
    flags[x > 500] = 1
    return flags + x


def test_a_constant_that_is_written_to(export, path):
    export(Lambda(lambda _, x: flags_outliers(torch.tensor([0.0] * 4), x)), (X,))
    with Module.load(path) as module:
        assert torch.equal(module(X * 1000), X * 1000 + 1) and torch.equal(module(X), X)
    module = Lambda(lambda _, x: flags_outliers(torch.from_numpy(np.zeros(4)), x))
    assert "flags[x > 500] = 1" in str(refusal(export, module, (X,)))


def test_sizes_that_change_no_choice_are_taken(export, path):
    module = Lambda(lambda _, x: x.view(x.size(0), -1) / math.sqrt(x.shape[1]) if x.shape[2] > 1 else x)
    export(module, (IMAGE,))
    torch.testing.assert_close(run_file(path, OTHER_SIZE), module(OTHER_SIZE))


def test_sizes_that_were_checked_are_taken(export, path):
    module = Lambda(lambda _, x: x * 2 if len(x) < 3 else x)
    export(module, [(IMAGE,), (OTHER_SIZE,)])
    torch.testing.assert_close(run_file(path, OTHER_SIZE), module(OTHER_SIZE))
    with pytest.raises(JavaError, match="another size"):
        run_file(path, IMAGE.repeat(3, 1, 1, 1))
    assert "call 2" in str(refusal(export, Lambda(unrolled), [(IMAGE,), (OTHER_SIZE,)]))


class Unrolled(nn.Module):
    def forward(self, x):
        total = x[:, :, 0]
        for step in range(1, x.size(2)):
            total = total * 0.5 + x[:, :, step]
        return total


def test_scripting_is_preferred_to_fixed_sizes(export, path):
    assert export(Unrolled(), (IMAGE,)).how == "script"
    torch.testing.assert_close(run_file(path, OTHER_SIZE), Unrolled()(OTHER_SIZE))


@pytest.mark.parametrize("make", LOSES_STATE.values(), ids=LOSES_STATE)
def test_state_that_shows_late_is_refused(make, export):
    error = refusal(export, make(), (X,))
    assert "a trace loses that state" in str(error) or "which a trace freezes" in str(error)


def test_frozen_noise_does_not_pass_as_random(export):
    module = Lambda(lambda _, x: x * 0 + torch.from_numpy(np.random.rand(4)))
    assert "numpy.random" in str(refusal(export, module, (X,), tolerance=Tolerance(within=(0, 1))))


def kept_for_a_plot(self, x):
    self.attention = x.softmax(0)
    return self.attention * x


def cached(self, x):
    if self.table is None:
        self.table = torch.arange(4.0)
    return x + self.table


@pytest.mark.parametrize("function", [kept_for_a_plot, cached])
def test_caches_and_kept_results_are_no_state(function, export, path):
    module = holding(function, table=None)
    assert export(module, (X,)).how == "trace"
    torch.testing.assert_close(run_file(path, -X), module(-X))


class EncoderDecoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.memory = torch.zeros(4)

    def encode(self, x):
        self.memory = x * 2
        return x

    def forward(self, x):
        return x + self.memory


def test_a_tensor_handed_from_method_to_method(export, path):
    export(EncoderDecoder(), {"encode": (X,), "forward": (X,)})
    with Module.load(path) as module:
        module.run_method("encode", -X)
        assert torch.equal(module(X), -X)


class Adjustable(nn.Module):
    def __init__(self):
        super().__init__()
        self.threshold = 0.5

    @torch.jit.export
    def set_threshold(self, threshold: float):
        self.threshold = threshold

    def forward(self, x):
        return x * (x > self.threshold)


def test_a_setter_that_was_given_no_inputs(export, path):
    export(Adjustable(), (X,))
    with Module.load(path) as module:
        module.run_method("set_threshold", 2.5)
        assert module(X).tolist() == [0, 0, 3, 4]
    assert "set_threshold assigns" in str(refusal(export, Adjustable(), (X,), how="trace"))


class Features(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 2))
        self.seen = {}
        self.body[0].register_forward_hook(lambda _, __, output: self.seen.update(early=output))

    def forward(self, x):
        return self.body(x).sum() + self.seen["early"]


def test_a_hook_that_closes_over_its_module(export, path):
    module = Features()
    with torch.no_grad():
        module(X)
    before = module.seen["early"]
    export(module, (X,))
    assert module.seen["early"] is before
    torch.testing.assert_close(run_file(path, -X), module(-X))


def test_a_patched_forward(export, path):
    module = nn.Sequential(nn.BatchNorm1d(1), nn.Dropout())
    whole = module.forward
    module.forward = lambda x: whole(x[:, None])
    export(module, (X,))
    assert module[0].num_batches_tracked == 0
    torch.testing.assert_close(run_file(path, -X), module.eval()(-X))


class Branch(nn.Module):
    def forward(self, x):
        return x if bool(x.sum() > 0) else -x


class Clamps(Branch):
    def __call__(self, x):
        return super().__call__(x.clamp(max=500))


def test_what_scripting_would_leave_out(export):
    hooked = Branch()
    hooked.register_forward_hook(lambda _, __, output: output.clamp(max=500))
    assert "the top module's hooks" in str(refusal(export, hooked, (X,)))
    assert "Clamps.__call__" in str(refusal(export, nn.Sequential(Clamps()), (X,)))


class HalvesOnlyInEager(nn.Module):
    def forward(self, x):
        if not torch.jit.is_scripting():  # noqa: SIM102  TorchScript skips only a whole branch.
            if x.max() > 500:
                return x / 2
        return x


def test_a_rare_branch_is_checked(export):
    assert "values times 1000" in str(refusal(export, HalvesOnlyInEager(), (X,)))


def test_a_range_holds_only_for_the_given_inputs(export):
    module = Lambda(lambda _, x: x + torch.rand_like(x))
    assert not export(module, (X,), tolerance=Tolerance(within=(-20, 20))).repairs


COPIES_UNTRACED = {
    "deepcopy": lambda _, x: copy.deepcopy(x) + x,
    "text": lambda _, x: x + int(f"{(x * torch.arange(16)).sum()}"),
}


@pytest.mark.parametrize("function", COPIES_UNTRACED.values(), ids=COPIES_UNTRACED)
@pytest.mark.parametrize("ids", [torch.arange(16), torch.zeros(16, dtype=torch.uint8)], ids=["ids", "pixels"])
def test_integer_inputs_are_probed(function, ids, export):
    assert refusal(export, Lambda(function), (ids,)).stage == "capture"


def test_a_memory_format_that_the_optimiser_misreads(export, path):
    module = nn.Sequential(nn.Linear(4, 2))
    assert not export(module, (IMAGE,)).left_out
    torch.testing.assert_close(
        run_file(path, IMAGE.contiguous(memory_format=torch.channels_last)), module(IMAGE)
    )


def test_offsets_are_not_probed(export):
    report = export(nn.EmbeddingBag(9, 2), (torch.tensor([4, 1, 8, 2]), torch.tensor([0, 1, 3])))
    assert report.probes > 100 and not (report.repairs or report.not_checked)


class Window(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("recent", torch.zeros(8))

    def forward(self, x):
        self.recent = torch.cat([self.recent[4:], x])
        return self.recent.sum()


def test_state_that_is_read_only_through_a_slice(export):
    assert "Calls change recent" in str(refusal(export, Window(), [(X,), (X,)], how="trace", probe=False))


class Scale(nn.Module):
    def forward(self, x, factor):
        return x * factor


def test_a_number_for_a_parameter_without_a_type(export):
    assert "Declare its type, as in factor: int" in str(refusal(export, Scale(), (X, 3)))


class UnstableOutside(nn.Module):
    """Magnifies rounding a millionfold, but only for inputs above 1."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(64, 8, 1)

    def forward(self, x):
        y = self.conv(x)
        return y + torch.sin(1e6 * y * (x.amax() > 1))


def test_rounding_that_eager_itself_magnifies_is_no_fault(export):
    assert not export(UnstableOutside(), (torch.rand(1, 64, 4, 4),)).repairs


def test_a_fault_in_the_wider_range_alone_is_still_found(export):
    module = Lambda(lambda _, x: x.clamp(max=1) if torch.jit.is_tracing() else x + 0)
    assert "a wider range" in str(refusal(export, module, (torch.rand(64),)))
