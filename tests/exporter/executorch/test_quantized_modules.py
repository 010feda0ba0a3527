"""Modules that their author quantised with PT2E."""

import re

import pytest
import torch
from torch import nn

from pyjvm_torch import ParityError, Tolerance, export, verify
from pyjvm_torch.golden import compare
from tests.exporter.executorch.models import quantized

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Head(nn.Module):
    """As YOLO's, it gives pixels and scores in one tensor."""

    def __init__(self, activation=torch.sigmoid):
        super().__init__()
        self.boxes, self.scores, self.activation = nn.Conv2d(3, 4, 1), nn.Conv2d(3, 3, 1), activation

    def forward(self, x):
        return torch.cat([self.boxes(x).sigmoid() * 640, self.activation(self.scores(x))], 1).flatten(2)


def exported(tmp_path, model, samples, count=1, **options):
    module = quantized(model, (samples[0],), is_per_channel=True, calibration=samples)
    return export(module, [(x,) for x in samples[:count]], tmp_path / "m.pte", runtime="host", **options)


@pytest.mark.parametrize("options", [{}, {"tolerance": Tolerance(steps=50)}])
def test_scores_that_share_a_scale_with_pixels_are_refused_from_the_graph(tmp_path, options):
    with pytest.raises(
        ParityError, match="loses the result of sigmoid.*share one scale with.* mul"
    ) as caught:
        exported(tmp_path, Head(), torch.randn(16, 1, 3, 8, 8), **options)
    assert "int8=samples" in caught.value.fix and "steps=" not in str(caught.value)


def test_unbounded_values_that_span_less_than_a_step_are_refused(tmp_path):
    head = Head(lambda scores: scores * 0.1)
    with pytest.raises(
        ParityError, match=r"(?s)is dead: in result, channel 4 of axis 1.*span only 0\.\d+, and"
    ):
        exported(tmp_path, head, torch.randn(16, 1, 3, 8, 8), probe=False)


def test_a_collapse_is_refused_with_16_inputs_and_not_checked_with_fewer(tmp_path):
    """The first layer's result has one channel that leaves no steps for the others."""
    model, samples = nn.Sequential(nn.Linear(16, 16), nn.Linear(16, 8)), torch.randn(16, 1, 16)
    model[0].weight.data[0] *= 500
    model[1].weight.data[:, 0] = 0
    with pytest.raises(
        ParityError, match=r"(?s)has collapsed.*Rounding the result of linear in the layer 0 "
    ):
        exported(tmp_path, model, samples, 16, probe=False)
    report = exported(tmp_path, model, samples, 1, probe=False)
    assert any("16 varied, real inputs, and it has 1" in each for each in report.not_checked)


def test_a_sound_deep_model_passes_and_its_headline_owns_up(tmp_path):
    samples = torch.rand(16, 1, 3, 16, 16)
    layers = [nn.Conv2d(3, 8, 3, padding=1)]
    for _ in range(5):
        layers += [nn.SiLU(), nn.Conv2d(8, 8, 3, padding=1)]
        nn.init.kaiming_normal_(layers[-1].weight)
    report = exported(tmp_path, nn.Sequential(*layers), samples, 16)
    assert any("On 16 inputs, result follows the same graph" in each for each in report.notes)
    assert "matches the quantised module" in str(report)
    share = int(re.search(r"off by up to (\d+)%", str(report).splitlines()[0])[1]) / 100
    call = verify(report.path, runtime="host").calls[0]
    assert not compare(call.expected * (1 + share), call.expected, call.tolerances)
    assert not compare(
        call.expected * (torch.arange(8) != 3).reshape(8, 1, 1), call.expected, call.tolerances
    )
