"""``postprocess``: what the app decides."""

import json
import math
from pathlib import Path

import pytest
import torch

from pyjvm_torch import UsageError
from pyjvm_torch.golden import Tolerance
from tests.comparing.support import results_of
from tests.pte import files as programs

DATA = list(torch.randn(30, 1, 4, generator=torch.Generator().manual_seed(0)))
# Rows of x1, y1, x2, y2, score and label.
FOUND = torch.tensor([[0, 0, 10, 10, 0.9, 1], [20, 20, 30, 30, 0.8, 1], [0, 0, 10, 10, 0.7, 2]])


def detect(result):
    rows = result[result[:, 4] > 0.5]
    return {"boxes": rows[:, :4], "scores": rows[:, 4], "labels": rows[:, 5]}


def detections(new, postprocess=detect, data=DATA[:1], **options):
    return results_of(lambda _: FOUND, lambda _: new, data, postprocess=postprocess, **options)


def shifted(amount):
    return FOUND + torch.tensor([amount, 0, amount, 0, 0, 0])


@pytest.mark.parametrize(
    ("new", "counts"),
    [
        (FOUND.flip(0), (3, 0, 0)),
        # The overlaps are 7 / 13 and 6 / 14.
        (shifted(3), (3, 0, 0)),
        (shifted(4), (0, 3, 3)),
        (FOUND[[0, 0, 1]], (2, 1, 1)),
        (FOUND * torch.tensor([1, 1, 1, 1, 0.6, 1]), (1, 2, 0)),
        (FOUND * torch.tensor([1, 1, 1, 1, 1, 2]), (1, 2, 2)),
    ],
)
def test_detections_are_matched_by_label_and_overlap(new, counts):
    found = json.loads(json.dumps(detections(new).to_json(), allow_nan=False))
    assert tuple(found["decisions"][key] for key in ("kept", "lost", "new")) == counts
    assert found["agreement"] == counts[0] / sum(counts)


@pytest.mark.parametrize(
    "postprocess",
    [
        detect,
        lambda result: [detect(result)],
        lambda result: {"boxes": detect(result)["boxes"].tolist()},
        lambda result: detect(result) if result[:, 4].any() else None,
    ],
)
def test_a_detector_that_finds_nothing_fails_with_no_threshold(postprocess):
    report = detections(FOUND * torch.tensor([1, 1, 1, 1, 0, 1]), postprocess, DATA[:4])
    assert report.agreement == 0 and "is lost" in report.failures[0]
    assert "Of the old model's 12 detections, 0 are kept and 12 lost" in str(report)


def test_pictures_with_nothing_in_them_do_not_count():
    def model(found):
        return lambda x: found * (x[0, 0] > 0)

    report = results_of(
        model(FOUND), model(FOUND[[0, 1, 1]]), DATA, postprocess=lambda x: detect(x) if x.any() else []
    )
    assert report.agreement == 0.5


@pytest.mark.parametrize(
    "decide",
    [
        lambda x: x.argmax(),
        lambda x: "abcd"[x.argmax()],
        lambda x: x[0].topk(2).indices.tolist(),
        lambda x: {name for name, score in zip("abcd", x[0], strict=True) if score > 0},
        lambda x: bool(x[0, 0] > 0),
        lambda x: round(float(x[0, 0])),
    ],
)
def test_agreement_is_that_of_a_plain_loop(decide):
    def new(x):
        return x + 0.3 * x.roll(1, 1)

    same = sum(bool(decide(x) == decide(new(x))) for x in DATA)
    report = results_of(torch.clone, new, DATA, postprocess=decide, min_agreement=1)
    assert 0 < report.agreement == same / len(DATA) < 1 and not report.ok
    assert f"{same} of 30 decisions are the same" in str(report)


@pytest.mark.parametrize(
    "decide",
    [
        lambda x: x.argmax(1),
        lambda x: x.argmax(1).tolist(),
        lambda x: [str(int(each)) for each in x.argmax(1)],
    ],
)
def test_each_row_of_a_batch_counts(decide):
    rows = torch.cat(DATA)
    batches = [(x, x.argmax(1)) for x in rows.split(29)]
    report = results_of(torch.clone, lambda x: x + 0.3 * x.roll(1, 1), batches, postprocess=decide)
    same = int(((rows + 0.3 * rows.roll(1, 1)).argmax(1) == rows.argmax(1)).sum()) / 30
    assert report.agreement == same < 1 and report.accuracy == (1, same)


def test_each_pixel_of_a_mask_counts():
    def decide(scores):
        return scores.view(2, 2) > 0

    report = results_of(torch.clone, lambda x: x + 0.2, DATA, postprocess=decide)
    assert report.agreement == sum(int((decide(x) == decide(x + 0.2)).sum()) for x in DATA) / 120 < 1


def test_floats_are_held_to_the_tolerance():
    def report(new, **options):
        return results_of(torch.clone, new, DATA, postprocess=lambda x: x[0, 0].item(), **options)

    assert report(lambda x: x + 0.01).agreement == 0
    assert report(lambda x: x + 0.01, tolerance=Tolerance(atol=0.02)).agreement == 1
    assert results_of(abs, abs, [(x, 1.5) for x in DATA], postprocess=torch.sum).accuracy is None
    assert "In the decisions, the whole output used to vary" in report(torch.zeros_like).failures[0]


def test_only_the_decisions_are_judged_but_nan_always_fails():
    def report(other):
        return results_of(
            lambda x: (x.softmax(1), x),
            lambda x: (x.sigmoid(), other * x),
            DATA,
            postprocess=lambda result: result[0].argmax(),
            min_agreement=1,
        )

    assert report(0).ok and "Only the decisions are judged" in str(report(0))
    assert "NaN" in report(math.nan).failures[0]


def test_accuracy_is_that_of_the_decisions():
    data = [(x, "yes" if x[0, 0] > 0 else "no") for x in DATA]
    report = results_of(
        torch.clone, lambda x: x + 0.5, data, postprocess=lambda x: "Yes" if x[0, 0] > 0 else "No"
    )
    assert report.accuracy == (1, sum(not -0.5 < x[0, 0] <= 0 for x in DATA) / 30)


@pytest.mark.parametrize(
    ("decide", "texts"),
    [(lambda x: f"{int(x):03}", ["007", "012"]), (int, ["007", "12.0"]), (bool, ["True", "1"])],
)
def test_a_written_label_is_text_or_a_number_as_the_decision_is(decide, texts, tmp_path):
    (tmp_path / "rows.csv").write_text(f"x,label\n7,{texts[0]}\n12,{texts[1]}\n")
    assert results_of(abs, abs, tmp_path / "rows.csv", postprocess=decide).accuracy == (1, 1)


def test_255_is_a_class_of_a_mask_that_holds_it():
    def decide(scores):
        return (scores.view(2, 2) > 0).byte() * 255

    report = results_of(torch.clone, lambda x: x - 0.2, [(x, decide(x)) for x in DATA], postprocess=decide)
    assert report.accuracy == (1, sum(int((decide(x) == decide(x - 0.2)).sum()) for x in DATA) / 120)


def test_a_class_that_comes_as_a_float_can_be_lost():
    report = results_of(
        torch.clone, lambda x: x - 9 * torch.eye(4)[3], 2 * DATA, postprocess=lambda x: float(x.argmax())
    )
    assert "class 3 is lost" in report.failures[0]


def test_a_function_that_fails_only_on_the_new_result_blames_the_model():
    report = results_of(abs, lambda x: -x.abs(), DATA, postprocess=lambda x: round(math.log(x.sum())))
    assert report.agreement == 0 and "new model's result for input 1: ValueError" in report.failures[0]


def test_a_function_that_decides_nothing_is_no_pass():
    assert "nothing was measured" in results_of(abs, abs, DATA, postprocess=lambda _: None).failures[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"postprocess": "decide"}, "is no function"),
        ({"postprocess": lambda x: x["logits"]}, "old model's result for input 1: IndexError"),
        ({"postprocess": lambda x: object()}, "it returns object"),
        ({"postprocess": lambda x: {"class": 1}}, "must have 'boxes'"),
        ({"postprocess": lambda x: {"boxes": [[1, 2, 3]]}}, r"shape \[1, 3\]"),
        ({"postprocess": lambda x: {"boxes": [[1, 2, 3, 4]], "labels": [1, 2]}}, "1 boxes and 2 labels"),
        ({"postprocess": lambda x: {"boxes": [[50, 50, 10, 10]]}}, "corners"),
        ({"postprocess": len, "class_axis": 1}, "Give one"),
    ],
)
@pytest.mark.filterwarnings("ignore:Using a non-tuple sequence")
def test_a_wrong_function(options, cause):
    with pytest.raises(UsageError, match=cause):
        results_of(abs, abs, DATA, **options)


def test_one_function_serves_a_nested_and_a_flat_result():
    class Nested(torch.nn.Module):
        def nested(self, a):
            return {"first": -a, "rest": [a + a, (a * a,)]}

    options = {"postprocess": lambda result: result["rest"][0].argmax(), "runtime": None}
    assert results_of(Nested(), programs.plain(), [programs.X], method="nested", **options).agreement == 1
    with pytest.raises(UsageError, match="results of forward, which the data never calls"):
        results_of(Nested(), Nested(), {"nested": programs.X}, **options)


def test_on_the_command_line(cli):
    Path("app.py").write_text("def decide(scores):\n    print('deciding')\n    return int(scores.argmax())\n")
    line = "old.ptl new.ptl --data data --layers 0 --no-cost --json"
    assert cli(f"{line} --postprocess app.py:decide")["decisions"]["agreement"] == cli(line)["agreement"] < 1
