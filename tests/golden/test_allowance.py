"""The percentage in a headline is never less than what the golden really accepts."""

import re

import pytest
import torch

from pyjvm_torch.golden import Call, Tolerance, compare
from pyjvm_torch.golden.allowance import allowance_remark

# Two columns of pixels and one of scores.
RESULT = torch.linspace(1, 2, 20)[:, None] * torch.tensor([300, 290, 0.3])


def remark(rule, expected=RESULT):
    return allowance_remark([Call("forward", (), expected, {(): rule})])


@pytest.mark.parametrize(
    ("rule", "gain"),
    [
        (Tolerance(rounding=0.005, atol=90), 1.15),
        (Tolerance(rounding=0.1), 1.15),
        (Tolerance(rtol=0.1), 1.15),
        (Tolerance(step=30, steps=3), 1.15),
        (Tolerance(rms=60), 1.15),
        (Tolerance(rms=1, channel_rms=((), (1, 1, 0.08))), torch.tensor([1, 1, 1.15])),
    ],
)
def test_a_golden_that_accepts_15_percent_says_so(rule, gain):
    assert compare(RESULT * gain, RESULT, rule)
    assert 15 <= int(re.search(r"(\d+)%", remark(rule))[1]) <= 30


def test_a_small_allowance_goes_unsaid():
    assert remark(Tolerance(atol=0.1, rounding=1e-3)) is None
    assert remark(Tolerance(atol=1), RESULT * 0) is None
