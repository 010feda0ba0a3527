"""Faults that a result hides, and rounding that looks like a fault."""

import collections
import copy

import pytest
import torch
from torch import nn

from pyjvm_torch import torch_internals
from pyjvm_torch.exporter.torchscript import optimizing, saving
from pyjvm_torch.golden import Golden, Tolerance, verify
from pyjvm_torch.ptl import read_model
from tests.exporter.helpers import refusal, run_file, with_statistics
from tests.exporter.models import Step, tied

IMAGE = torch.linspace(-1, 1, 192).reshape(1, 3, 8, 8)


def classifier(head=lambda x: x.argmax(1)):
    layers = collections.OrderedDict(
        stem=nn.Conv2d(3, 4, 3, bias=False),
        norm=nn.BatchNorm2d(4),
        relu=nn.ReLU(),
        pool=nn.MaxPool2d(2),
        flatten=nn.Flatten(),
        hidden=nn.Linear(36, 8),
        scale=nn.LayerNorm(8),
        scores=nn.Linear(8, 5),
        head=Step(head),
    )
    return with_statistics(nn.Sequential(layers), 4, 3, 8, 8)


def with_fault(model, layer):
    faulty = copy.deepcopy(model)
    faulty.get_submodule(layer).weight.data *= 1.01
    return torch_internals.trace(faulty, IMAGE)


@pytest.mark.parametrize("image", [IMAGE, torch.zeros_like(IMAGE)], ids=["a picture", "zeros"])
@pytest.mark.parametrize("layer", ["stem", "hidden", "scale", "scores"])
@pytest.mark.needs("xnnpack")
def test_a_fault_of_the_optimiser_is_named_behind_argmax(layer, image, export, monkeypatch):
    model = classifier()
    faulty, optimize = with_fault(model, layer), optimizing.optimize
    monkeypatch.setattr(
        optimizing,
        "optimize",
        lambda right, without: optimize(right if "FUSE_ADD_RELU" in without else faulty, without),
    )
    report = export(model, (image,))
    assert report.left_out == ["FUSE_ADD_RELU"]
    assert f"Layer {layer} " in report.repairs[0] and " ms without it and " in report.repairs[0]


class WrongWhenTraced(nn.Linear):
    def forward(self, x):
        return super().forward(x) * (1.01 if torch.jit.is_tracing() else 1)


def test_a_fault_of_the_capture_is_named_with_its_line(export):
    model = classifier()
    model.scores = WrongWhenTraced(8, 5)
    error = refusal(export, model, (IMAGE,))
    assert error.stage == "capture" and "Layer scores" in str(error) and f"{__file__}:" in str(error)


def test_a_fault_that_only_the_file_has_is_found_in_front_of_argmax(export, monkeypatch):
    serialise = saving._serialise

    def spoiling(module, *rest, **more):
        module = copy.deepcopy(module)
        module.scores.weight.data *= 1.01
        serialise(module, *rest, **more)

    monkeypatch.setattr(saving, "_serialise", spoiling)
    assert "in front of aten::argmax in head" in str(refusal(export, classifier(), (IMAGE,), optimize=False))


class Shared(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 3, 1, bias=False), nn.BatchNorm2d(3)

    def forward(self, x):
        return self.conv(self.norm(self.conv(x)))


@pytest.mark.parametrize("how", ["trace", "script"])
@pytest.mark.parametrize("make", [lambda: classifier()[:3], Shared], ids=["plain", "a shared convolution"])
@pytest.mark.needs("xnnpack")
def test_batch_norm_is_folded_rightly(make, how, export, path):
    model = with_statistics(make(), 4, 3, 8, 8)
    assert not export(model, (IMAGE,), how=how).repairs
    operators = read_model(path).operators
    assert "prepacked::conv2d_clamp_run" in operators and "aten::batch_norm" not in operators
    torch.testing.assert_close(run_file(path, -IMAGE), model(-IMAGE))


def magnifier():
    return nn.Sequential(nn.Conv2d(64, 32, 3), Step(lambda y: torch.sin(1e4 * y)))


def test_rounding_is_measured_stored_and_said(export, path):
    report = export(magnifier(), (torch.rand(1, 64, 8, 8),))
    assert not report.repairs and "rounding" in str(report).splitlines()[0]
    assert verify(path, runtime="host").calls[0].tolerances[()].rounding > 1e-3


def test_a_model_that_rounds_little_gets_no_allowance(export, path):
    assert "rounding" not in str(export(classifier(lambda x: x), (IMAGE,)))
    assert not Golden.for_model(path).calls[0].tolerances


@pytest.mark.needs("xnnpack")
def test_no_pass_is_dropped_over_rounding(export):
    error = refusal(export, magnifier(), (torch.rand(1, 64, 8, 8),), tolerance=Tolerance(rtol=1e-5))
    assert "only by rounding" in str(error) and "Rewrite" not in str(error)


@pytest.mark.needs("xnnpack")
def test_a_few_values_may_fall_either_way_at_a_threshold(export, path):
    model, image = tied(share=0.003)
    assert not export(model, (image,)).repairs
    assert 0 < verify(path, runtime="host").calls[0].tolerances[()].share <= 0.01


def test_the_largest_error_is_that_of_the_given_inputs(export):
    model = nn.Sequential(nn.Conv2d(3, 4, 3), Step(lambda y: (10 * y).exp() * (y > -1e9)))
    assert max(stage.largest_error or 0 for stage in export(model, (IMAGE / 10,)).stages) < 1e-4
