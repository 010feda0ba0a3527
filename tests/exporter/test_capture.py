"""Which modules may be traced, and what happens to the rest."""

from collections import OrderedDict
from typing import NamedTuple

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from pyjvm_torch import Module, torch_internals
from pyjvm_torch.golden import Golden, Tolerance
from pyjvm_torch.parity.tracing.watching import INDEXING_IS_HIDDEN
from tests.exporter.helpers import refusal, run_file, skip_unless_torch_traces
from tests.exporter.models import Lambda, RareBranch, X


def through_a_view(_, x):
    scratch = torch.zeros(2)
    scratch[:1].copy_(x[:1])
    return x * scratch.sum().item()


def by_assignment(_, x):
    scratch = torch.zeros(2)
    scratch[0] = x[0]
    return x * scratch.sum().item()


@torch_internals.script
def scripted_sum(x):
    return x.sum()


FREEZES_A_VALUE = {
    "a branch that probes miss": lambda _, x: x / 2 if x.abs().max() > 500 else x,
    "item": lambda _, x: x * x.sum().item(),
    "tolist": lambda _, x: x * x.tolist()[0],
    "numpy": lambda _, x: x + torch.from_numpy(x.numpy() * 2),
    "range": lambda _, x: x * len(range(x[0].long())),
    "equal": lambda _, x: x * torch.equal(x, x.abs()),
    "in": lambda _, x: x * (2 in x),
    "a new tensor": lambda _, x: torch.tensor([x[0], x[1]]),
    "a float argument": lambda _, x: torch.logit(x / 10, x[0] / 10),
    "an int argument": lambda _, x: torch.roll(x, x[0].long()),
    "a count of matches": lambda _, x: x if x[x > 500].numel() == 0 else -x,
    "a length of matches": lambda _, x: x * len(x.nonzero()),
    "a column of matches": lambda _, x: x * len(x.nonzero()[:, 0]),
    "a column after a shape": lambda _, x: x * (found := x.nonzero()).dim() * len(found[:, 0]),
    "a pick by matches": lambda _, x: x * len(x[x.nonzero()][:, 0]),
    "a size after a slice": lambda _, x: x * int(x[: x[0].long()].abs().shape[0]),
    "a loop over matches": lambda _, x: sum(each for each in x[x > 1]),
    "a random choice": lambda _, x: x if torch.rand(()) < 2 else -x,
    "a scripted helper": lambda _, x: x * float(scripted_sum(x)),
    "through a view": through_a_view,
    "by assignment": by_assignment,
}
STAYS_RIGHT = {
    "a branch on a size": lambda _, x: x * 2 if x.shape[0] % 2 == 0 and len(x) > 1 else x,
    "a size as a number": lambda _, x: x / float(x.size(0)) ** 0.5 + x.numel(),
    "a loop over rows": lambda _, x: sum(each for each in x),
    "a table from sizes": lambda _, x: x * torch.arange(x.size(0)).sum().item(),
    "zeros like it": lambda _, x: x + (torch.zeros_like(x) + x.new_ones(1)).sum().item(),
    "a weight": lambda self, x: x * (self.weight + 1).item(),
    "data": lambda _, x: x.data * 2,
    "an index": lambda _, x: x[x.argmax()],
    "a bound": lambda _, x: x[: x.argmax() + 1].sum(),
    "a scalar argument": lambda _, x: F.leaky_relu(-x, x[0]) + torch.full((4,), x[1]) + x.clamp(max=x[2]),
    "a mask": lambda _, x: (kept := x[x > 2]).view(kept.size(0), 1),
    "a dtype": lambda _, x: x.to(x.sum()).type_as(x.max()),
}


@pytest.mark.parametrize("function", FREEZES_A_VALUE.values(), ids=FREEZES_A_VALUE)
def test_a_frozen_value_is_refused_without_any_probe(function, export):
    skip_unless_torch_traces(Lambda(function), X)
    error = refusal(export, Lambda(function), (X,), probe=False)
    assert error.stage == "capture" and "turns tensor values into Python values" in str(error)
    assert f"{__file__}:" in str(error) and 'how="script" fails too' in str(error)


@pytest.mark.parametrize("function", STAYS_RIGHT.values(), ids=STAYS_RIGHT)
def test_sizes_and_weights_may_be_frozen(function, export, path):
    if INDEXING_IS_HIDDEN and function is STAYS_RIGHT["a bound"]:
        pytest.skip("On this torch, a tensor as a slice's bound cannot be told from a Python value.")
    module = Lambda(function)
    assert export(module, (X,), optimize=False).how == "trace"
    unseen = torch.tensor([9.0, -1.0, 0.5, 7.0])
    torch.testing.assert_close(run_file(path, unseen), function(module, unseen))


def test_the_report_says_when_sizes_are_fixed(export):
    assert "reads a size" in str(export(Lambda(STAYS_RIGHT["a branch on a size"]), (X,)))
    assert not export(nn.LSTM(4, 2), (X.view(1, 1, 4),)).notes


def test_a_branch_on_data_is_scripted(export, path):
    report = export(RareBranch(), (X,))
    assert report.how == "script" and "if x.abs().max() > 500" in report.repairs[0]
    assert run_file(path, X * 1000).tolist() == [500, 1000, 1500, 2000]
    assert refusal(export, RareBranch(), (X,), how="trace").stage == "capture"


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return x * (self.calls // 10 + 1)


class Rebinds(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(4))

    def forward(self, x):
        self.total = self.total + x
        return self.total


class BranchesOnState(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        result = -x if bool(self.calls > 9) else x
        self.calls.add_(1)
        return result


@pytest.mark.parametrize("kind", [Counter, Rebinds, BranchesOnState])
def test_state_that_a_trace_loses_is_scripted(kind, export, path):
    module = kind()
    assert export(module, (X,), probe=False).how == "script"
    with Module.load(path) as loaded:
        for _ in range(12):
            assert torch.equal(loaded(X), module(X))


def test_state_that_is_kept_out_of_sight_shows_in_the_results(export):
    gains = iter(range(1, 10_000))
    error = refusal(export, Lambda(lambda _, x: x * next(gains)), (X,))
    assert error.stage == "capture" and "differs from eager" in str(error)


class Hooked(nn.Module):
    def forward(self, x):
        return x if torch.jit.is_tracing() or torch.jit.is_scripting() else x.clamp(max=4)


def test_probes_catch_what_the_given_inputs_do_not(export):
    assert export(Hooked(), (X,), probe=False).probes == 0
    assert "a probe with values in a wider range" in str(refusal(export, Hooked(), (X.repeat(8),)))


def test_probes_outside_the_domain_are_dropped(export):
    # XNNPACK's fused ReLU makes a number of NaN, which eager does not.
    inner = nn.Sequential(nn.Linear(16, 2), nn.ReLU())
    module = Lambda(lambda self, x: self.inner(x.log()))
    module.inner = inner
    report = export(module, (X.repeat(1, 4),))
    assert 100 < report.probes < 200 and not report.repairs


class Typed(nn.Module):
    def forward(self, x, gain: float, names: list[str], skip: list[int]):
        return x.chunk(2), x.size(), gain * 2, names[0], skip


def test_python_values_take_their_declared_types(export, path):
    assert export(Typed(), (X.numpy(), 3, ["é"], [])).how == "script"
    [call] = Golden.for_model(path).calls
    assert [type(each).__name__ for each in call.inputs] == ["Tensor", "float", "GenericList", "LongList"]
    assert [type(each).__name__ for each in call.expected] == [
        "TensorList",
        "LongList",
        "float",
        "str",
        "LongList",
    ]


class Box(NamedTuple):
    corners: torch.Tensor


class Boxes(nn.Module):
    def forward(self, x):
        return Box(x + 1)


@pytest.mark.parametrize("optimize", [True, False])
def test_a_named_tuple_keeps_its_definition(optimize, export, path):
    export(Boxes(), (X,), how="script", optimize=optimize)
    assert torch.equal(run_file(path, X)[0], X + 1)


class Noisy(nn.Module):
    def forward(self, x):
        return {"noise": torch.rand_like(x), "double": x * 2}


def test_random_results_need_a_range(export):
    assert "within=" in str(refusal(export, Noisy(), (X,)))
    export(Noisy(), (X,), tolerance={"noise": Tolerance(within=(0, 1))})
    assert "Values outside" in str(
        refusal(export, Noisy(), (X,), tolerance={"noise": Tolerance(within=(2, 3))})
    )


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.GRU(4, 4)])

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)[0]
        return x


def test_scripting_takes_parts_without_a_plain_forward(export):
    assert export(Recurrent(), (X.view(1, 1, 4),), how="script").how == "script"


def test_a_script_module_is_its_own_oracle(export, path):
    scripted = torch_internals.script(nn.Sequential(nn.Linear(4, 2), nn.Dropout()))
    assert export(scripted, (X,)).how == "given"
    assert scripted.training and Golden.for_model(path).source == "torchscript"
    scripted._save_to_buffer_for_lite_interpreter()


class Accented(nn.Module):
    def forward(self, größe):
        return größe + 1


class Größe(nn.Tanh):
    pass


@pytest.mark.parametrize(
    "module",
    [Accented(), Größe(), nn.Sequential(OrderedDict(größe=nn.Linear(4, 1)))],
    ids=["parameter", "class", "attribute"],
)
def test_a_name_that_torchscript_cannot_read_back_is_given(export, module):
    assert "not ascii: größe" in str(refusal(export, module, (X,))).lower()


def test_an_attribute_at_the_address_of_a_freed_operator_is_scripted(export, monkeypatch):
    class Padded(nn.Module):
        def forward(self, x):
            return nn.functional.pad(x, self.widths)

    model = Padded()
    # A tuple of numbers keeps its address in a deep copy.
    model.widths = (1, 2)
    monkeypatch.setattr(torch.jit._builtins, "_builtin_table", dict(torch.jit._builtins._get_builtin_table()))
    torch.jit._builtins._register_builtin(model.widths, "quantized_decomposed::add")
    with pytest.raises(RuntimeError, match="builtin|python value"):
        torch_internals.script(model)
    assert export(model, (torch.ones(2),), how="script").how == "script"
