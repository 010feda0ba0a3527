import numpy as np
import pytest
import torch
from torch import nn

from pyjvm_torch.calls.tolerance import EXACT
from pyjvm_torch.golden import Tolerance, compare
from pyjvm_torch.parity.isolation import isolated
from pyjvm_torch.parity.noisy_runs import allow_rounding
from tests.parity.layers.models import Classifier, packed


@pytest.fixture(autouse=True)
def as_in_an_export(seed):
    with isolated():
        yield


def allowance_for(call, tolerances=None):
    return allow_rounding(lambda: [call()], [call()], [tolerances or {}])[0]


def cancelling():
    """Its results are a thousandth of the terms that they are summed from."""
    layer = nn.Linear(256, 64, bias=False)
    layer.weight.data -= layer.weight.mean(1, keepdim=True)
    return layer, 1000 + torch.randn(32, 256)


def test_an_ordinary_model_needs_none():
    module, x = Classifier().eval(), torch.randn(1, 3, 20, 20)
    assert allowance_for(lambda: module(x)) == {}


def test_it_covers_exact_arithmetic_and_another_kernel_but_not_a_fault():
    layer, x = cancelling()
    expected, exact = layer(x), (x.double() @ layer.weight.double().T).float()
    tolerances = allowance_for(lambda: layer(x))
    assert not compare(exact, expected)
    assert compare(exact, expected, tolerances) and compare(packed(layer, x)(x), expected, tolerances)
    assert not compare(expected * 1.05, expected, tolerances)


def test_each_output_gets_its_own_and_the_users_settings_stay():
    layer, x = cancelling()
    given = {("exact",): EXACT, ("list",): Tolerance(atol=1e-9)}
    found = allowance_for(
        lambda: {"noisy": layer(x), "exact": layer(x), "calm": x + 1, "list": layer(x)[0].tolist()}, given
    )
    assert found.keys() == {("noisy",), ("exact",), ("list",)} and found["exact",] == EXACT
    assert found["list",].atol == 1e-9 and found["list",].rounding > 0 and found["noisy",].rounding > 0


def test_dynamic_quantisation_gets_what_its_flipped_codes_need():
    floats = nn.Sequential(*(part for _ in range(8) for part in (nn.Linear(256, 256), nn.LayerNorm(256))))
    module, x = torch.ao.quantization.quantize_dynamic(floats, {nn.Linear}), torch.randn(32, 256)
    allowance = allowance_for(lambda: module(x))
    other = module(x * (1 + 1e-5 * torch.randn_like(x)))
    assert not compare(other, module(x)) and compare(other, module(x), allowance)
    assert allowance[()].rounding > 0.005


@pytest.mark.parametrize("draw", [lambda: torch.rand(4) * 1e-4, lambda: torch.tensor(np.random.rand(4))])
def test_random_numbers_are_not_rounding(draw):
    assert allowance_for(lambda: draw().float() + 0.5) == {}


def test_exact_operators_get_no_noise():
    x = torch.arange(100.0)
    assert allowance_for(lambda: (x * 0.5).floor()) == {}


def test_a_few_values_at_a_threshold_loosen_nothing():
    x = torch.cat([torch.zeros(20), torch.randn(2000)])
    assert allowance_for(lambda: (x.sigmoid() >= 0.5).float() + 1) == {}


@pytest.mark.needs("torch 2.7")
def test_a_higher_order_operator():
    layer, x = cancelling()
    assert allowance_for(lambda: torch.ops.higher_order.cond(x.sum() > 0, torch.neg, torch.abs, (layer(x),)))[
        ()
    ].rounding
