"""A dead part or a lost class fails with no threshold, and rounding or retraining does not."""

import math

import pytest
import torch

from pyjvm_torch.comparing.measures import by_class
from pyjvm_torch.comparing.measures.by_class import ClassCount, ClassCounts
from tests.comparing.support import results_of

RANDOM = torch.Generator().manual_seed(0)
# Those of row `n` are highest for class `n % 6`.
ROWS = [torch.eye(6)[[n % 6]] + 0.1 * torch.randn(1, 6, generator=RANDOM) for n in range(60)]
WEIGHTS, OTHER_WEIGHTS = torch.randn(2, 6, 600, generator=RANDOM)
THIRD = torch.eye(6)[3]


def yolo(scores):
    """Boxes in pixels and their scores, in one tensor."""

    def model(x):
        head = (x @ WEIGHTS).view(1, 6, 100).sigmoid()
        return torch.cat([640 * head[:, :4], scores(head[:, 4:])], 1)

    return model


def anchors(background):
    return lambda x: ((x @ WEIGHTS).view(1, 300, 2) + torch.tensor([background, 0])).softmax(-1)


def in_8_bits(scores):
    return (255 * scores).round() / 255


def with_an_unlikely_class(x):
    return (5 * x - 9 * THIRD).softmax(1)


def many_classes(x):
    return (x - x.round()) @ WEIGHTS


LOSSES = {
    "NaN": (abs, lambda x: x * math.nan, "the whole output has NaN"),
    "NaN once": (abs, lambda x: x.abs() / (x != ROWS[9][0, 2]), "channel 2 of axis 1 has NaN or infinity"),
    "a constant class": (abs, lambda x: x.abs() * (1 - THIRD), "channel 3 of axis 1 used to vary"),
    "a constant score": (torch.sigmoid, lambda x: x.sigmoid() * (1 - THIRD), "channel 3 of axis 1 used"),
    "scores beside boxes": (yolo(abs), yolo(torch.zeros_like), "channel 4 of axis 1 used to vary"),
    "constant but for rounding": (lambda x: x[:, :1], lambda x: 0.5 + 1e-7 * x[:, :1], "now always 0.5"),
    "one value of a pose": (
        lambda x: x.view(1, 3, 2),
        lambda x: (x * (1 - THIRD)).view(1, 3, 2),
        "joined, channel 3",
    ),
    "a second output": (lambda x: (x, x.sum()), lambda x: (x, 0 * x.sum()), "In result[1], the whole"),
    "no detections": (lambda x: x[x > 0], lambda x: x[x > 9], "the new one gives none"),
    "a class": (torch.clone, lambda x: x - 9 * THIRD, "class 3 is lost 10 of 10 times"),
    "a class behind argmax": (lambda x: x.argmax(1), lambda x: (x - 9 * THIRD).argmax(1), "class 3 is lost"),
    "two that changed places": (torch.clone, lambda x: x[:, [1, 0, 2, 3, 4, 5]], "class 1 is lost 10 of"),
    "all but one of many rare ones": (
        many_classes,
        lambda x: many_classes(x) + 9 * torch.eye(600)[0],
        "lost",
    ),
    "all of many rare ones": (
        many_classes,
        lambda x: many_classes(x).roll(1, 1),
        "60 of 60 times, as between",
    ),
    "anchors": (anchors(2.0), anchors(12.0), "class 1 is lost"),
    "half of the anchors": (anchors(2.0), anchors(2.6), "class 1 is lost"),
}


@pytest.mark.parametrize(("old", "new", "cause"), LOSSES.values(), ids=LOSSES)
def test_a_loss_fails_and_is_named(old, new, cause):
    report = results_of(old, new, ROWS)
    assert cause in report.failures[0] and "%" not in str(report).splitlines()[0]


def test_only_nan_from_both_is_no_pass():
    assert "NaN on every call" in results_of(*[lambda x: x * math.nan] * 2, ROWS).failures[0]


NO_LOSSES = {
    "noise": (torch.clone, lambda x: x + 0.3 * (99 * x).sin()),
    "an unlikely class in 8 bits": (
        lambda x: with_an_unlikely_class(x * (1 - THIRD)),
        lambda x: in_8_bits(with_an_unlikely_class(x * (1 - THIRD))),
    ),
    "anchors in 8 bits": (anchors(2.0), lambda x: in_8_bits(anchors(2.02)(x))),
    "a part that was always constant": (lambda x: x * (1 - THIRD), lambda x: 1.1 * x * (1 - THIRD)),
}


@pytest.mark.parametrize(("old", "new"), NO_LOSSES.values(), ids=NO_LOSSES)
def test_it_passes(old, new):
    report = results_of(old, new, ROWS)
    assert report.failures == [] and "Without a threshold" in str(report)


def test_a_threshold_holds_for_a_rare_class_too():
    def model(*objects):
        return lambda _: torch.eye(2)[[int(anchor in objects) for anchor in range(200)]][None]

    old, new = model(0, 1, 2), model(0, 1, 3)
    report = results_of(old, new, ROWS, min_agreement=0.985)
    assert report.agreement > 0.985 and "class 1 is lost" in report.failures[0]
    assert results_of(old, new, ROWS).ok


def test_labels_for_a_flat_batch_of_scores():
    batches = [(x, x[:, 0] > 0.5) for x in torch.cat(ROWS).split(25)]
    assert results_of(*[lambda x: x[:, 0] - 0.5] * 2, batches).accuracy == (1, 1)


def test_a_correction_is_no_loss():
    labelled = [(x, number % 6) for number, x in enumerate(ROWS)]
    assert results_of(lambda x: x.roll(1, 1), torch.clone, labelled).ok
    assert not results_of(torch.clone, lambda x: x.roll(1, 1), labelled).ok


def test_a_cosine_does_not_hide_small_channels():
    old, new = yolo(abs), yolo(lambda scores: scores / 50)
    report = results_of(old, new, ROWS, min_cosine=0.9999)
    assert report.cosine > 0.9999 and "the cosine does not show" in report.failures[0]
    scores = torch.cat([old(x) for x in ROWS])[:, 4:].transpose(0, 1).flatten(1)
    error = (0.98 * scores.square().mean(1).sqrt() / scores.std(1, correction=0)).max()
    assert report.channel_error == pytest.approx(float(error), rel=1e-4)
    assert "of axis 1 of result" in results_of(old, new, ROWS, max_channel_error=0.3).failures[0]
    assert results_of(old, yolo(in_8_bits), ROWS, min_cosine=0.9999, max_channel_error=0.3).ok


@pytest.mark.parametrize("columns", [1, 2])
def test_a_cosine_does_not_hide_a_mirrored_regressor(columns):
    batches = list(torch.cat(ROWS).split(20))
    assert not results_of(
        lambda x: 13 + x[:, :columns], lambda x: 13 - x[:, :columns], batches, min_cosine=0.9, class_axis=None
    ).ok


def test_a_softmax_that_became_a_sigmoid():
    report = results_of(lambda x: (5 * x).softmax(1), lambda x: (5 * x).sigmoid(), ROWS, min_agreement=1)
    assert report.changes == [
        ("result held probabilities that sum to 1, and now holds scores from 0 to 1.", True)
    ]


@pytest.mark.parametrize(("lost", "count"), [(5, 5), (9, 20), (14, 20), (70, 200)])
def test_the_chance_of_a_loss_is_never_understated(lost, count):
    exact = sum(math.comb(count, k) * 0.2**k * 0.8 ** (count - k) for k in range(lost, count + 1))
    assert 0.999 * exact <= ClassCount(0, count - lost, lost, 0, count).chance(0.5) < 20 * exact


def test_decisions_that_all_differ_take_bounded_memory(monkeypatch):
    monkeypatch.setattr(by_class, "MOST_CLASSES", 10)
    counts = ClassCounts()
    for number in range(100):
        counts.add_unordered({number: 1}, {number: 1})
    assert len(counts.chosen) == 10
