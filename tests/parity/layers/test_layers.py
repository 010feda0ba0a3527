import copy
import io
import math
import threading

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.mobile_optimizer import optimize_for_mobile

from pyjvm_torch import torch_internals
from pyjvm_torch.golden import compare
from pyjvm_torch.parity.layers import compare_layers
from pyjvm_torch.parity.noisy_runs import allow_rounding
from tests.parity.layers.models import (
    Classifier,
    Tagger,
    Then,
    drift_of,
    layers_with_weights,
    packed,
    quantized,
    with_fault,
)


def picture():
    return (torch.randn(1, 3, 20, 20),)


def words():
    return (torch.randint(50, (1, 9)),)


def reloaded(module):
    return torch_internals.load(io.BytesIO(module._save_to_buffer_for_lite_interpreter()))


FORMS = {
    "eager": lambda module, inputs: module,
    "traced": lambda module, inputs: torch_internals.trace(module, inputs),
    "scripted": lambda module, inputs: torch_internals.script(module),
    "traced file": lambda module, inputs: reloaded(torch_internals.trace(module, inputs)),
}
MODELS = [(Classifier, picture), (Tagger, words)]


@pytest.mark.parametrize(("make", "example"), MODELS)
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_right_forms_do_not_drift(make, example, form):
    module, inputs = make().eval(), example()
    reference = form(module, inputs)
    for other in [reloaded(packed(module, inputs)), torch_internals.freeze(torch_internals.script(module))]:
        for drift in [
            drift_of(reference, other, inputs),
            compare_layers(other, reference, [("forward", inputs)]),
        ]:
            assert (drift.first, drift.unmatched, drift.lined_up) == (None, [], True)
            assert {"head"} < {layer.name for layer in drift.layers}


class Decoder(nn.Module):
    """As in DETR, each block takes its keys from the same sum, which the optimiser works out only once."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8))
        self.register_buffer("positions", torch.randn(5, 8))
        self.blocks = nn.ModuleList(nn.ModuleList(nn.Linear(8, 8) for _ in range(5)) for _ in range(4))

    def forward(self, x):
        memory = self.encoder(x)
        for query, key, value, first, second in self.blocks:
            scores = query(x) @ key(memory + self.positions).transpose(1, 2)
            x = second(first(scores.softmax(-1) @ value(memory)).tanh())
        return x


def test_layers_that_the_optimiser_runs_much_earlier_are_lined_up():
    module, inputs = Decoder().eval(), (torch.randn(1, 5, 8),)
    drift = drift_of(module, packed(module, inputs), inputs)
    assert (drift.first, drift.unmatched) == (None, [])
    faulty = with_fault(module, "blocks.2.1")
    assert drift_of(module, packed(faulty, inputs), inputs).first.name == "blocks.2.1"


@pytest.mark.parametrize(("make", "example"), MODELS)
def test_a_fault_in_each_layer_is_named_behind_argmax(make, example):
    module, inputs = Then(make(), lambda y: y.argmax(-1)).eval(), example()
    for name in layers_with_weights(module):
        faulty = packed(with_fault(module, name), inputs)
        drift = drift_of(module, faulty, inputs)
        # A BatchNorm is folded into its convolution, so the two are one layer.
        assert drift.first.name == name or ("norm" in name and name in drift.first.together_with)
        assert drift.first.source.startswith(__file__.replace("test_layers", "models"))
        if "positions" not in name:
            assert [layer for layer in drift.layers if layer.cause != "rounding"] == [drift.first]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_path_and_the_line(form):
    module, inputs = Classifier().eval(), picture()
    first = drift_of(form(module, inputs), with_fault(module, "blocks.1.norm2"), inputs).first
    file, line = first.source.rsplit(":", 1)
    assert first.name == "blocks.1.norm2" and first.error == pytest.approx(0.01, rel=0.5)
    with open(file) as source:  # noqa: PTH123
        assert "self.norm2(" in source.readlines()[int(line) - 1]


def test_files_without_paths_name_the_operator_and_its_position():
    module, inputs = Classifier().eval(), picture()
    old, new = (reloaded(packed(each, inputs)) for each in (module, with_fault(module, "blocks.0.conv2")))
    assert compare_layers(old, new, [("forward", inputs)]).first.name == "conv2d #3"


@pytest.mark.parametrize(
    "head", [lambda y: y * (y > 20), lambda y: y.long(), lambda y: y.flatten(1).argmax(1)]
)
def test_the_shift_that_the_optimiser_drops(head):
    body = nn.Sequential(nn.Conv2d(2, 2, 1, bias=False), nn.BatchNorm2d(2))
    body[1].bias.data = torch.tensor([0.0, 0.004])
    module, inputs = Then(body, head), (torch.rand(1, 2, 1, 1),)
    first = drift_of(module, packed(module, inputs), inputs).first
    assert "body.1" in (first.name, *first.together_with)


def test_a_step_that_only_one_form_has():
    module, inputs = Then(Classifier(), lambda y: y.argmax(1)).eval(), picture()
    faulty = copy.deepcopy(module)
    faulty.body.stem.register_forward_hook(lambda _, __, result: result * 1.01)
    assert drift_of(module, packed(faulty, inputs), inputs).first.name == "body.stem"
    assert drift_of(module, Then(lambda x: x * 1.01, module), inputs).first.operator == "mul"


def test_a_small_channel_beside_large_ones():
    module, inputs = Then(nn.Linear(8, 5), lambda y: y.argmax(1)), (torch.randn(40, 8),)
    module.body.weight.data[:4] *= 3000
    faulty = copy.deepcopy(module)
    faulty.body.weight.data[4] *= 1.01
    assert drift_of(module, packed(module, inputs), inputs).first is None
    assert drift_of(module, packed(faulty, inputs), inputs).first.name == "body"


def test_rounding_is_measured_where_terms_cancel():
    edges = nn.Conv2d(4, 4, 3, bias=False)
    edges.weight.data -= edges.weight.mean((1, 2, 3), keepdim=True)
    offset = nn.Sequential(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
    offset[0].bias.data += 3000
    offset[1].running_mean += 3000
    for module, inputs in [(edges, (torch.full((1, 4, 9, 9), 200.0),)), (offset, (torch.randn(1, 4, 9, 9),))]:
        drift = drift_of(module, packed(module, inputs), inputs)
        assert drift.first is None and drift.layers[0].error > 1e-4


def spelt_out_gelu(x):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


@pytest.mark.parametrize("tail", [torch.tanh, lambda y: y * 2, lambda y: y.argmax(1)])
def test_a_decomposed_operator(tail):
    linear, inputs = nn.Linear(8, 8), (torch.randn(4, 8),)
    module = Then(linear, lambda y: tail(F.gelu(y, approximate="tanh")))
    assert drift_of(module, Then(linear, lambda y: tail(spelt_out_gelu(y))), inputs).first is None
    assert drift_of(module, Then(linear, lambda y: tail(spelt_out_gelu(y) * 1.01)), inputs).first


def test_the_tail_of_gelu_is_all_rounding():
    linear, inputs = nn.Linear(8, 64), (torch.randn(64, 8) * 0.1,)
    linear.bias.data[:4] = torch.tensor([-4.5, -5.2, -5.6, -7])
    module, other = Then(linear, F.gelu), Then(linear, lambda x: 0.5 * x * (1 + torch.erf(x / math.sqrt(2))))
    assert drift_of(module, other, inputs).first is None
    [rules] = allow_rounding(lambda: [module(*inputs)], [module(*inputs)], [{}])
    assert compare(other(*inputs), module(*inputs), rules) and rules[()].rounding < 1.5e-3


def test_decomposed_attention_keeps_its_three_layers_apart(monkeypatch):
    module, inputs = Tagger().eval(), words()
    reference = torch_internals.trace(module, inputs)
    monkeypatch.setattr(F, "scaled_dot_product_attention", lambda q, k, v: (q @ k.mT / 4).softmax(-1) @ v)
    assert drift_of(reference, packed(module, inputs), inputs).first is None
    for name in ["query", "key", "value"]:
        assert drift_of(reference, packed(with_fault(module, name), inputs), inputs).first.name == name


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.unused = nn.Sequential(*(nn.Linear(4, 4) for _ in range(9)))
        self.cell, self.out = nn.GRU(4, 4), nn.Linear(8, 4)

    def forward(self, x):
        self.unused(x)
        both = torch.empty(x.shape[0], 8)
        both[:, :4] = x.mul_(2)
        both[:, 4:] = self.cell(x)[0] + torch.randn_like(x)
        masked = self.out(both).masked_fill(x > 1, -math.inf)
        return {"masked": masked[:1].expand(3, 4) + x[:3].log(), "spectrum": torch.fft.rfft(both).abs()}


def test_writes_in_place_dead_code_random_numbers_and_nan():
    module, inputs = Awkward().eval(), (torch.randn(5, 4),)
    given, state = inputs[0].clone(), torch.get_rng_state()
    traced, faulty = (
        torch_internals.trace(each, given.clone(), strict=False, check_trace=False)
        for each in (module, with_fault(module, "out"))
    )
    torch.set_rng_state(state)
    drift = drift_of(module, traced, inputs)
    assert (drift.first, drift.lined_up) == (None, True)
    assert drift_of(module, faulty, inputs).first.name == "out"
    # The optimiser moves the packed layer above the writes that fill its input.
    assert drift_of(module, optimize_for_mobile(traced), inputs).first.name == "out"
    assert torch.equal(inputs[0], given) and torch.equal(torch.get_rng_state(), state)


class Looping(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(4, 4)
        self.register_buffer("total", torch.zeros(4))

    @torch.jit.export
    def step(self, x, times: int = 3):
        for _ in range(times):
            x = self.cell(x).tanh() if x.sum() > -100 else x
        self.total += x
        return self.total * 1


def test_loops_defaults_state_and_other_methods():
    module, calls = Looping().eval(), [("step", (torch.randn(4),)), ("step", (torch.randn(4), 1))]

    def drift(other):
        scripted = [torch_internals.script(copy.deepcopy(each)) for each in (module, other)]
        return compare_layers(*scripted, calls)

    assert drift(module).first is None
    changed = [layer.name for layer in drift(with_fault(module, "cell")).layers if layer.cause == "change"]
    assert changed[:3] == ["cell", "cell #2", "cell #3"]


def test_dynamic_quantisation():
    module, inputs = Tagger().eval(), words()
    small = torch.ao.quantization.quantize_dynamic(module, {nn.Linear})
    assert {layer.cause for layer in drift_of(small, packed(small, inputs), inputs).layers} == {"rounding"}
    causes = {layer.name: layer.cause for layer in drift_of(module, packed(small, inputs), inputs).layers}
    assert (causes["mix"], causes["up"]) == ("rounding", "quantization") and "change" not in causes.values()
    faulty = torch.ao.quantization.quantize_dynamic(with_fault(module, "up"), {nn.Linear})
    assert drift_of(small, packed(faulty, inputs), inputs).first.name == "up"


def test_static_quantisation():
    module, inputs = Classifier().eval(), (torch.randn(4, 3, 20, 20),)
    small = quantized(module, inputs)
    assert {layer.cause for layer in drift_of(small, packed(small, inputs), inputs).layers} == {"rounding"}
    drift = drift_of(module, packed(small, inputs), inputs)
    assert (drift.first, drift.unmatched) == (None, [])
    for name in ["stem", "blocks.0.conv2", "blocks.1.conv1", "head"]:
        faulty = copy.deepcopy(small)
        layer = faulty.get_submodule(name)
        weight, bias = layer._weight_bias()
        larger = torch._make_per_tensor_quantized_tensor(weight.int_repr(), weight.q_scale() * 1.01, 0)
        layer.set_weight_bias(larger, bias)
        assert drift_of(small, packed(faulty, inputs), inputs).first.name == name
        faulty = quantized(with_fault(module, name, 1.1), inputs)
        assert drift_of(module, packed(faulty, inputs), inputs).first.name == name


@pytest.mark.parametrize("other", [{"width": 6}, {"depth": 3}, {"depth": 1}])
def test_other_architectures_do_not_line_up(other):
    drift = drift_of(Classifier(), Classifier(**other).eval(), picture())
    assert not drift.lined_up and drift.unmatched


def test_a_failure_on_either_side_ends_both():
    def fail(x):
        raise KeyboardInterrupt

    module, threads = nn.Linear(4, 4), threading.active_count()
    for pair in [(module, Then(module, fail)), (Then(module, fail), module)]:
        with pytest.raises(KeyboardInterrupt):
            drift_of(*pair, (torch.ones(4),))
    assert threading.active_count() == threads


class EndsInACall(nn.Module):
    def forward(self, x):
        return F.relu(x)


def test_a_graph_that_ends_in_a_call():
    drift = drift_of(EndsInACall(), torch_internals.script(EndsInACall()), picture())
    assert [layer.name for layer in drift.layers] == ["relu #1"]


def test_a_module_can_still_be_saved_afterwards():
    scripted, inputs = torch_internals.script(Classifier().eval()), picture()
    drift_of(scripted, scripted, inputs)
    torch.testing.assert_close(reloaded(scripted)(*inputs), scripted(*inputs))
