"""Branches for export alone, state outside the module, try blocks and casts."""

import functools

import pytest
import torch
from torch import nn

from pyjvm_torch import JavaError
from pyjvm_torch.errors import UsageError
from tests.exporter.helpers import quantized, refusal, run_file
from tests.exporter.models import Step, X, calibrated, counted


def test_a_branch_on_values_that_only_eager_has(export):
    model = Step(lambda x: x / 2 if not torch.jit.is_tracing() and x.max() > 1e9 else x + 0)
    assert "x.max() > 1e9" in str(refusal(export, model, (X,)))


class SkippedWhenScripted(nn.Module):
    def forward(self, x):
        if not torch.jit.is_scripting():  # noqa: SIM102  TorchScript skips only a whole branch.
            if x.max() > 1e9:
                return x / 2
        return x


def test_a_branch_that_scripting_drops(export):
    assert "if not torch.jit.is_scripting()" in str(refusal(export, SkippedWhenScripted(), (X,)))
    assert export(SkippedWhenScripted(), (X,), how="script").how == "script"


def delayed(frames, x):
    frames.append(x)
    return frames[-100] if len(frames) >= 100 else x


def by_default(_):
    return lambda x, frames=[]: delayed(frames, x)


@pytest.mark.parametrize(
    "make", [calibrated, counted, by_default, lambda frames: functools.partial(delayed, frames)]
)
def test_state_in_a_closure_is_refused_and_left_as_it_was(make, export):
    held = []
    assert "a trace loses that state" in str(refusal(export, Step(make(held)), (X,)))
    assert held == []


def test_a_cache_in_a_closure_is_no_state(export, path):
    tables = {}
    model = Step(lambda x: x + tables.setdefault("ramp", torch.arange(4.0)))
    export(model, (X,))
    torch.testing.assert_close(run_file(path, -X), model(-X))


def test_weights_that_a_call_changes_stay_the_callers(export):
    model = nn.Embedding(4, 3, max_norm=0.1)
    before = model.weight.clone()
    export(model, (torch.tensor([1, 2]),))
    assert torch.equal(model.weight, before)


def best(x):
    try:
        return x[x > 3].topk(1).values
    except RuntimeError:
        return x[:1] * 0


def validated(x):
    try:
        torch.arange(5)[x.long().clamp(0, 9)]
    except IndexError:
        return -x
    return x + 0


def test_an_operator_that_raises_inside_try(export):
    assert "topk(1)" in str(refusal(export, Step(best), [(X,), (X / 2,)]))


@pytest.mark.parametrize(
    ("function", "raising"),
    [(best, X / 2), pytest.param(validated, X * 2, marks=pytest.mark.needs("torch 2.7"))],
)
def test_the_file_throws_where_the_module_would_catch(function, raising, export, path):
    export(Step(function), (X,))
    torch.testing.assert_close(run_file(path, X), function(X))
    with pytest.raises(JavaError):
        run_file(path, raising)


def test_a_log_of_zero_may_be_cast_if_it_is_discarded(export):
    def buckets(distances):
        return torch.where(distances < 2, distances, distances.float().log2().long() + 1)

    assert not export(Step(buckets), (torch.arange(9),)).repairs


def test_a_probe_alone_refuses_no_cast(export):
    assert not export(Step(lambda x: (x * 255).to(torch.uint8)), (torch.linspace(0, 1, 64),)).repairs


@pytest.mark.filterwarnings("ignore::UserWarning:torch")
def test_a_quantised_tensor_in_a_float_layer(export):
    model = quantized(nn.Linear(4, 4), shape=(8, 4))
    for faulty, wanted in [
        (
            nn.Sequential(*model[:2], nn.Softplus()),
            r"quantised tensor reaches aten::softplus.* layer 2.*\nFix:",
        ),
        (model[1:], r"float tensor reaches quantized::linear .*\nFix: Put a QuantStub"),
    ]:
        with pytest.raises(UsageError, match=wanted) as caught:
            export(faulty, (X[None],))
        assert len(str(caught.value)) < 500 and caught.value.__suppress_context__
