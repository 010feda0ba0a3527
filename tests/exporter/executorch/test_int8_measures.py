"""What ``int8=`` counts as different samples, as agreement, and as a gain."""

import pytest
import torch

from pyjvm_torch.calls.call import Call
from pyjvm_torch.exporter.executorch.int8.agreement import FloatAgreement
from pyjvm_torch.exporter.executorch.int8.variety import distinct, is_noise
from pyjvm_torch.exporter.report import Int8


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def calls(rows):
    return [Call("forward", (row[None],)) for row in rows]


@pytest.mark.parametrize(("width", "jitter"), [(1, 1e-7), (4, 1e-3), (64, 1e-5), (64, 3e-3), (1000, 3e-3)])
def test_near_copies_count_once(width, jitter):
    rows = torch.rand(8, width).repeat(8, 1)
    assert len(distinct(calls(rows + jitter * torch.randn_like(rows)))) == 8


@pytest.mark.parametrize(
    "rows",
    [
        lambda: torch.tensor([52.5, 13.4]) + 1e-3 * torch.randn(32, 2),
        lambda: torch.randn(32, 5) * torch.tensor([1e5, 1, 1, 1e-3, 0]),
        lambda: torch.cat([torch.full((32, 20), 30_000), torch.arange(32)[:, None]], 1),
        lambda: torch.cat([1e4 * torch.eye(4).repeat(8, 1), torch.randn(32, 26)], 1),
    ],
    ids=["places in one town", "one feature dwarfs the rest", "one token differs", "large features agree"],
)
def test_different_small_inputs_all_count(rows):
    assert len(distinct(calls(rows()))) == 32


def test_noise_is_told_from_a_picture():
    picture = torch.nn.functional.interpolate(torch.rand(1, 3, 8, 8), 32, mode="bilinear")
    assert [is_noise(Call("forward", (each,))) for each in (torch.rand(1, 3, 32, 32), picture)] == [
        True,
        False,
    ]


def findings(actual, expected):
    agreement = FloatAgreement()
    for pair in zip(actual, expected, strict=True):
        agreement.add("forward", *pair)
    return [(each.text, each.is_collapse) for _, each in agreement.findings() if each.excess > 1]


@pytest.mark.parametrize(("kept", "is_collapse"), [(10, False), (0, True)])
def test_a_small_foreground_is_not_lost_in_its_background(kept, is_collapse):
    expected, actual = ((torch.arange(2000) < count).long().expand(16, 1, -1) for count in (20, kept))
    assert findings(actual, expected) == [
        (f"the value 1 is in {kept / 20:.0%} of the same places", is_collapse)
    ]


def test_rare_classes_of_a_softmax_raise_no_alarm_but_a_collapse_does():
    logits = 4 * torch.randn(32, 1, 1000) + 20 * torch.eye(32, 1000)[:, None]
    assert not findings((logits + 0.3 * torch.randn_like(logits)).softmax(-1), logits.softmax(-1))
    assert findings((logits + 4 * torch.randn_like(logits)).softmax(-1), logits.softmax(-1))[0][1]


def test_an_embedding_needs_its_cosine():
    rows = torch.randn(32, 1, 128)
    [(text, is_collapse)] = findings(rows + 0.17 * torch.randn_like(rows), rows)
    assert text.startswith("the lowest cosine is 0.9") and not is_collapse


@pytest.mark.parametrize(
    ("size", "seconds", "is_steady", "words"),
    [
        (90, 0.009, True, "gains next to nothing"),
        (90, 0.005, True, None),
        (25, 0.02, True, "takes 2.00x the float file's time"),
        (25, 0.02, False, None),
    ],
)
def test_the_headline_says_if_int8_was_not_worth_it(size, seconds, is_steady, words):
    shortfall = Int8(3, [], size, 100, seconds, 0.01, is_steady).shortfall
    assert words in shortfall if words else shortfall is None
