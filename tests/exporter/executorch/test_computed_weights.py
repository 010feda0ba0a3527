"""Weights that a model computes from its parameters. ``export`` itself compares each file with eager."""

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations, prune

from pyjvm_torch import export

LAYERS = ("aten::convolution.out", "aten::addmm.out", "aten::mm.out", "aten::linear.out")


class Standardised(nn.Conv1d):
    def forward(self, x):
        weight = (self.weight - self.weight.mean((1, 2), keepdim=True)) / self.weight.std(
            (1, 2), keepdim=True
        )
        return functional.conv1d(x, weight, self.bias * 2)


def test_they_are_stored_so_that_xnnpack_runs_their_layers(tmp_path):
    torch.manual_seed(0)
    model = nn.Sequential(
        parametrizations.weight_norm(nn.Conv1d(8, 8, 3, groups=2), dim=2),
        Standardised(8, 8, 3),
        parametrizations.spectral_norm(nn.Linear(12, 64)),
        prune.l1_unstructured(nn.Linear(64, 256), "weight", 0.5),
    )
    report = export(model, torch.randn(1, 8, 16), tmp_path / "m.pte", probe=False)
    assert [name for name in report.not_delegated if name in LAYERS] == []
    # The pruned layer's mask is not stored beside its weight.
    assert report.size < 1.5 * model[3].weight.nbytes


class Fading(nn.Linear):
    def __init__(self):
        super().__init__(4, 4)
        self.register_buffer("gain", torch.ones(1))

    def forward(self, x):
        return functional.linear(x, self.weight * self.gain.mul_(0.5))


class Tied(nn.Embedding):
    def forward(self, ids):
        return functional.linear(super().forward(ids), self.weight * 2)


def test_a_weight_that_changes_between_calls_is_still_computed(tmp_path):
    export(Fading(), 3 * [(torch.ones(1, 4),)], tmp_path / "m.pte", probe=False)


@pytest.mark.acceptance
def test_a_tied_weight_is_not_stored_twice(tmp_path):
    model = Tied(256, 64)
    report = export(model, torch.tensor([[1, 2]]), tmp_path / "m.pte", probe=False)
    assert report.size < 1.5 * model.weight.nbytes
