"""The layer in which two ``.pte`` files differ, by the sketches of their weights."""

import copy
import functools
import math

import pytest
import torch
from torch import nn

from pyjvm_torch.comparing import compare_models
from pyjvm_torch.exporter.executorch import lowering
from pyjvm_torch.exporter.executorch.installation import exporter
from pyjvm_torch.exporter.executorch.weights import weights_of
from pyjvm_torch.parity.isolation import seeded
from pyjvm_torch.parity.layers.weights import compare_weights, sketch
from pyjvm_torch.pte import records
from tests.exporter.executorch.models import quantized
from tests.pte import files as programs

pytestmark = pytest.mark.needs("executorch")

X = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))
LAYERS = ["body.0", "second", "first", "norm", "head", "gain"]


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 16, 3, bias=False), nn.BatchNorm2d(16), nn.ReLU())
        self.first, self.second = nn.Linear(16, 16, bias=False), nn.Linear(16, 16, bias=False)
        self.norm, self.head = nn.LayerNorm(16), nn.Linear(16, 4)
        self.gain = nn.Parameter(torch.rand(4) + 1)
        self.body[1].running_var.uniform_(0.2, 3)
        self.body[1].running_mean.normal_()

    def forward(self, x):
        return self.head(self.norm(self.first(self.second(self.body(x).mean((2, 3)))))) * self.gain


@functools.cache
def model():
    with seeded(0):
        return Model().eval()


def changed(name, change):
    module = copy.deepcopy(model())
    change(module.state_dict()[name])
    return module


def weights(module, x=X):
    return weights_of(torch.export.export(module, (x,)))


def changes(old, new):
    drift = compare_weights(old, new)
    assert drift.lined_up and not drift.unmatched
    return [each.name for each in drift.layers if each.cause == "change"]


@pytest.fixture(scope="module")
def right():
    return weights(model())


@pytest.mark.parametrize(
    ("name", "layer"),
    [("body.1.running_var", "body.0"), ("first.weight", "first"), ("head.bias", "head"), ("gain", "gain")],
)
def test_a_change_to_one_element_is_traced_to_its_layer(right, name, layer):
    assert changes(right, weights(changed(name, lambda each: each.view(-1)[2:3].mul_(1.05)))) == [layer]


def test_quantisation_is_no_change_and_hides_none(right):
    with exporter():
        same, other = (
            weights(quantized(each, (X,), is_per_channel=True))
            for each in (copy.deepcopy(model()), changed("second.weight", lambda each: each[3].mul_(1.3)))
        )
    assert changes(right, same) == [] and changes(right, other) == changes(same, other) == ["second"]
    assert [each.name for each in compare_weights(same, other).layers][:5] == LAYERS[:5]
    assert compare_weights(right, same).layers[0].cause == "quantization"


def test_half_precision_a_wrapper_and_another_architecture(right):
    assert changes(right, weights(copy.deepcopy(model()).half(), X.half())) == []
    assert changes(right, weights(nn.Sequential(changed("head.weight", torch.Tensor.neg_)))) == ["head"]
    assert not compare_weights(right, weights(nn.Conv2d(3, 5, 1))).lined_up


def test_four_bits_by_torchao():
    with exporter():
        from torchao.quantization import IntxWeightOnlyConfig, PerGroup, quantize_

        module = changed("first.weight", torch.Tensor.neg_)
        quantize_(module, IntxWeightOnlyConfig(weight_dtype=torch.int4, granularity=PerGroup(16)))
        assert changes(weights(model()), weights(module)) == ["first"]


@pytest.mark.parametrize("shape", [(5000,), (300, 200), (64, 32, 3, 3)])
def test_a_sketch_estimates_a_distance(shape):
    with seeded(0):
        weight = torch.randn(shape)
        for difference in [0.01 * torch.randn(shape), torch.full(shape, 0.01), weight * (weight > 3)]:
            estimate = math.dist(sketch(weight), sketch(weight + difference))
            assert estimate == pytest.approx(float(difference.norm()), rel=0.4)


def test_a_stored_record_keeps_its_meaning():
    stored = (
        b'{"forward":[["fc.weight","linear",[9,9],false,"",0.0,"'
        b"AAAUQQAASMEAAEPCAACkwQAAYEEAAA3CAACAvgAAYMIAgK9CAAAHwgAAYsIAAORBAAAIwQAAAEEAgCDDAACoQAAA"
        b"TMEAAD1CAADIwQAAUEEAAMrBAACSwQAAoL8AAKhAAMABwwAA6EAAAOhAAADIQQAAkEEAAKjCAACwQAAA3kEAAFjB"
        b"AACuQQAArsEAAMbBAABiwgAAhMEAAObBAABMQQAAwL8AADRBAAAkQQAA8MEAAGhBAADAQQAAE0IAAGzBAACcQgAA"
        b"DUIAAAAAAAAZQgAApEEAAGpCAICvwgAAyEAAAPZBAAB/wgAAvEEAANjAAAAvQgAAUEAAAKDAAADQQQ=="
        b'"]]}'
    )
    (weight,) = records.weights_in({records.WEIGHTS: stored})["forward"]
    assert weight.sketch == sketch(torch.arange(81.0).view(9, 9))
    for damaged in [b"[]", b"{", stored.replace(b"[9,9]", b"9"), stored[:-9] + b'"]]}']:
        assert records.weights_in({records.WEIGHTS: damaged}) is None


def test_two_files(tmp_path):
    for name, module in [("old", model()), ("new", changed("first.weight", lambda each: each.mul_(1.5)))]:
        lowered = lowering.lower(
            {"forward": torch.export.export(module, (X,))}, {"labels.txt": "a\nb\nc\nd\n"}
        )
        (tmp_path / f"{name}.pte").write_bytes(lowered.content)
    report = compare_models(tmp_path / "old.pte", tmp_path / "new.pte", X, cost=False)
    assert [each.name for each in report.layers.found] == LAYERS and not report.outputs[0].is_guess
    assert report.first_drift == "first" and "weights of first (linear) are off by about 50%" in str(report)
    report = compare_models(programs.delegated(), programs.delegated(), programs.X, cost=False)
    assert report.layers.note.startswith("Layers were not compared: delegated.pte keeps no record")
