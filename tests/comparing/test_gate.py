"""A guess never makes the gate pass, and equal or merely quantised results never make it fail."""

import math

import pytest
import torch
from torch import nn

from pyjvm_torch import ParityError, UsageError, torch_internals
from pyjvm_torch.comparing import assert_models_agree
from pyjvm_torch.comparing.measures.results import Results
from tests.comparing.support import Function, results_of, save

RANDOM = torch.Generator().manual_seed(0)
A, B = torch.randn(2, 8, 4, generator=RANDOM)
WIDE, OTHER_WIDE = torch.randn(2, 8, 64, generator=RANDOM)
DATA = list(torch.randn(60, 1, 8, generator=RANDOM))
LABELLED = [(x, int((x @ A).argmax())) for x in DATA]
BINARY = [(x, int(x[0, 0] > 0)) for x in DATA]
MEANINGLESS = [(x, number % 2) for number, x in enumerate(DATA)]
WHOLE, COSINE, ACCURACY = {"min_agreement": 1}, {"min_cosine": 0.99}, {"max_accuracy_drop": 0.01}


def box(weights):
    return lambda x: (x @ weights / 3).sigmoid() * 100 + torch.tensor([0, 0, 540, 380])


def embedding(weights):
    """Its first element is always the largest."""
    return lambda x: torch.cat([torch.ones(1, 1), nn.functional.normalize(x @ weights)], 1)


def in_8_bits(function, step):
    return lambda x: (function(x) / step).round() * step


def found(x):
    return x[x > 0]


def on_one_call(usual, rare):
    return lambda x: rare(x) if torch.equal(x, DATA[7]) else usual(x)


def scores(x):
    return x @ A


def nan(x):
    return x @ A * math.nan


def tags(x):
    """The first is always on top."""
    return torch.cat([torch.full((len(x), 1), 9.0), x], 1)


def without_a_tag(x):
    return tags(x) - 9 * (torch.arange(9) == 3)


def one_row_wrong(x):
    return torch.cat([x[:-1], x[:1]]) @ WIDE


def mask(x):
    return x.reshape(1, 1, 2, 4)


def share(gain):
    return lambda x: (gain * x[:, :1]).sigmoid()


def bare_share(gain):
    return lambda x: share(gain)(x).squeeze()


def softmax_twice(x):
    return scores(x).softmax(1).softmax(1)


CENTRE = torch.tensor([50, 50, 590, 430])
MASKED = [(x, (mask(x)[0] > 0).long()) for x in DATA]
TAGGED = [(x, (tags(x) > 0).float()) for x in DATA]
BATCH = torch.cat(DATA * 4)

FAILS = {
    "one embedding of a batch": (lambda x: x @ WIDE, one_row_wrong, [BATCH], COSINE, "cosine is"),
    "a lost tag": (
        lambda x: tags(x).sigmoid(),
        lambda x: without_a_tag(x).sigmoid(),
        DATA,
        WHOLE | {"class_axis": 1},
        f"agreement is {(BATCH[:, 2] <= 0).double().mean():.6g},",
    ),
    "a lost tag, by its labels": (
        tags,
        without_a_tag,
        TAGGED,
        ACCURACY,
        f"drop is {(BATCH[:, 2] > 0).double().mean():.6g},",
    ),
    "another top class among low sigmoids": (
        lambda x: (x - 9).sigmoid(),
        lambda x: (-x - 9).sigmoid(),
        DATA,
        WHOLE | {"class_axis": 1},
        "agreement is 0,",
    ),
    "a lost softmax, with labels": (lambda x: scores(x).softmax(1), scores, LABELLED, ACCURACY, "breaks"),
    "an added softmax": (scores, lambda x: scores(x).softmax(1), LABELLED, ACCURACY, "breaks"),
    "a second softmax": (lambda x: scores(x).softmax(1), softmax_twice, DATA, WHOLE, "breaks"),
    "a second softmax, removed": (softmax_twice, lambda x: scores(x).softmax(1), DATA, WHOLE, "breaks"),
    "a lost sigmoid": (share(999), lambda x: 999 * x[:, :1], BINARY, ACCURACY, "breaks"),
    "an added sigmoid": (lambda x: x[:, :1], share(1), BINARY, {"max_accuracy_drop": 1}, "breaks"),
    "lost sigmoids": (lambda x: (1e4 * tags(x)).sigmoid(), lambda x: 1e4 * tags(x), TAGGED, WHOLE, "breaks"),
    "a steeper share": (share(1), share(3), DATA, WHOLE, "class_axis=1"),
    "a steeper share, in a batch": (share(1), share(3), [BATCH], WHOLE, "class_axis=1"),
    "a steeper bare share": (bare_share(1), bare_share(3), DATA, WHOLE, "class_axis=0"),
    "a steeper share in subfolders": (share(1), share(3), MEANINGLESS, WHOLE, "not close"),
    "a hard sigmoid": (share(1), lambda x: nn.functional.hardsigmoid(x[:, :1]), DATA, WHOLE, "not close"),
    "a class put in front": (
        lambda x: x.softmax(1),
        lambda x: torch.cat([x[:, :1] - 9, x], 1).softmax(1),
        DATA,
        WHOLE,
        "agreement is 0,",
    ),
    "unrelated boxes": (box(A), box(B), DATA, WHOLE, "class_axis=1"),
    "unrelated boxes, on one call": (box(A), box(B), DATA[:1], WHOLE, "not close"),
    "unrelated boxes in subfolders": (box(A), box(B), MEANINGLESS, WHOLE, "not close"),
    "a box that is wrong once": (box(A), on_one_call(box(A), box(-A)), DATA, WHOLE, "not close"),
    "a shifted box": (box(A), lambda x: box(A)(x) + 20, DATA, WHOLE, "not close"),
    **{
        f"a box {name}{rounded}": (box(A), in_8_bits(new, step), DATA, WHOLE, "not close")
        for name, new in {
            "that is 15% larger": lambda x: (box(A)(x) - CENTRE) * 1.15 + CENTRE,
            "that is 10% smaller": lambda x: (box(A)(x) - CENTRE) * 0.9 + CENTRE,
            "with one side scaled": lambda x: box(A * torch.tensor([1, 1.2, 1, 1]))(x),
            "shifted a little": lambda x: box(A)(x) + 3,
            "with one side shifted": lambda x: box(A)(x) + torch.tensor([4, 0, 0, 0]),
            "from inputs on another scale": lambda x: box(A)(0.88 * x),
        }.items()
        for rounded, step in [("", 1e-3), (", quantised", 1)]
    },
    "larger weights, in one batch": (scores, lambda x: 1.15 * scores(x), [BATCH], WHOLE, "not close"),
    "larger weights, on three calls": (scores, lambda x: 1.1 * scores(x), DATA[:3], WHOLE, "not close"),
    "an inverted binary mask": (mask, lambda x: -mask(x), MASKED, ACCURACY, "drop is 1,"),
    "a large offset": (
        lambda x: x[:, :2] + torch.tensor([20, 1013]),
        lambda x: x[:, 2:4] + torch.tensor([20, 1013]),
        DATA,
        WHOLE,
        "not close",
    ),
    "a small column beside a large one": (
        lambda x: torch.stack([1e4 + 1e3 * x[:, 0], x[:, 1]], 1),
        lambda x: torch.stack([1e4 + 1e3 * x[:, 0], x[:, 2]], 1),
        DATA,
        WHOLE,
        "not close",
    ),
    "unrelated embeddings": (embedding(WIDE), embedding(OTHER_WIDE), DATA, WHOLE, "min_cosine"),
    "scaled values": (scores, lambda x: 3 * scores(x), DATA, WHOLE, "class_axis=1"),
    "a lost softmax": (lambda x: scores(x).softmax(1), scores, DATA, WHOLE, "breaks"),
    "small shares": (lambda x: x[:, :1].sigmoid() / 3, lambda x: x[:, 1:2].sigmoid() / 3, DATA, WHOLE, ""),
    "one number": (lambda x: x[:, :1], lambda x: 1.1 * x[:, :1], DATA, WHOLE, "agreement is 0"),
    "boxes beside labelled scores": (
        lambda x: (box(A)(x), scores(x)),
        lambda x: (box(B)(x), scores(x)),
        LABELLED,
        WHOLE,
        "result[0]",
    ),
    **{
        f"only NaN, {gate}": (nan, nan, DATA, gate, "NaN on every")
        for gate in [WHOLE, COSINE, {"max_error": 1}]
    },
    "the argmax of NaN": (*[lambda x: (nan(x), nan(x).argmax(1))] * 2, DATA, WHOLE, "NaN on every"),
    "NaN beside other numbers": (
        lambda x: torch.cat([nan(x), x @ A], 1),
        lambda x: torch.cat([nan(x), x @ B], 1),
        DATA,
        WHOLE | {"class_axis": 1},
        "agreement is 0",
    ),
    "neither finds anything": (lambda x: x[x > 9], lambda x: x[x > 8], DATA, WHOLE, "empty on every"),
    "neither lists anything": (lambda x: [], lambda x: [], DATA, WHOLE, "empty on every"),
    "only the new one lists something": (
        on_one_call(lambda x: [x], lambda x: []),
        lambda x: [x],
        DATA,
        WHOLE,
        "agreement",
    ),
    "only the new one finds something, at first": (
        lambda x: torch.ones(0 if torch.equal(x, DATA[0]) else 1, dtype=torch.long),
        lambda x: torch.ones(1, dtype=torch.long),
        DATA,
        WHOLE,
        "agreement",
    ),
    "blind once": (found, on_one_call(found, lambda x: x[0, :0]), DATA, COSINE, "no cosine"),
    "classes have no cosine": (
        lambda x: (x, x.argmax(1)),
        lambda x: (x, x.argmin(1)),
        DATA,
        COSINE,
        "result[1] differs",
    ),
    "one number has no cosine": (lambda x: x[:, :1], lambda x: 9 * x[:, :1], DATA, COSINE, "no cosine"),
    "text has no cosine": (lambda x: (x, "a"), lambda x: (x, "b"), DATA, COSINE, "no cosine"),
    "scores behind an embedding": (
        lambda x: (x @ WIDE, scores(x)),
        lambda x: (x @ WIDE, -scores(x)),
        LABELLED,
        ACCURACY,
        "drop is 1,",
    ),
    "the second of two heads": (
        lambda x: (scores(x), scores(x)),
        lambda x: (scores(x), -scores(x)),
        LABELLED,
        ACCURACY,
        "drop is 1,",
    ),
    "no answer is a wrong answer": (
        scores,
        on_one_call(scores, lambda x: scores(x)[:0]),
        LABELLED,
        ACCURACY | {"allow_signature_change": True},
        "drop is 0.016",
    ),
    "labels that mean nothing": (embedding(WIDE), embedding(OTHER_WIDE), MEANINGLESS, ACCURACY, "chance"),
    "a sigmoid": (
        lambda x: x[:, :1].sigmoid(),
        lambda x: (-x[:, :1]).sigmoid(),
        BINARY,
        ACCURACY,
        "drop is 1,",
    ),
    "a logit": (lambda x: 3 * x[:, 0], lambda x: -3 * x[:, 0], BINARY, ACCURACY, "drop is 1,"),
}


@pytest.mark.parametrize(("old", "new", "data", "gate", "cause"), FAILS.values(), ids=FAILS)
def test_it_fails(old, new, data, gate, cause):
    failures = results_of(old, new, data, **gate).failures
    assert any(cause in each for each in failures) and "--" not in "".join(failures)


def maps(x):
    return x.reshape(1, 2, 2, 2)


def with_a_border(x):
    return maps(x).argmax(1).index_fill(2, torch.tensor(0), 255)


PASSES = {
    "rows of padding": (
        lambda x: torch.cat([x, 0 * x, 1e-9 * x]),
        lambda x: torch.cat([1.01 * x, 0 * x, -1e-9 * x]),
        DATA,
        COSINE,
    ),
    "tags": (lambda x: tags(x).sigmoid(), lambda x: (tags(x) * 3).sigmoid(), TAGGED, WHOLE | ACCURACY),
    "one-hot labels": (
        scores,
        lambda x: scores(x) + 5,
        [(x, torch.eye(4)[[label]]) for x, label in LABELLED],
        WHOLE | ACCURACY,
    ),
    "a mask with a border": (maps, lambda x: 3 * maps(x), [(x, with_a_border(x)) for x in DATA], ACCURACY),
    "a binary mask": (mask, lambda x: 3 * mask(x), MASKED, WHOLE | ACCURACY),
    "a binary mask of sigmoids, with a border": (
        lambda x: mask(x).sigmoid(),
        lambda x: (3 * mask(x)).sigmoid(),
        [(x, label.index_fill(2, torch.tensor(0), 255)) for x, label in MASKED],
        WHOLE | ACCURACY,
    ),
    "quantised features that are mostly zero": (
        lambda x: (x @ WIDE - 3).relu(),
        lambda x: (x @ in_8_bits(lambda _: WIDE, 0.05)(x) - 3).relu(),
        DATA,
        {"min_agreement": 0.9},
    ),
    "an ignored label": (scores, lambda x: 3 * scores(x), [(DATA[0], -100), *LABELLED], ACCURACY),
    "a class more": (
        lambda x: x.softmax(1),
        lambda x: torch.cat([x, x[:, :1] - 9], 1).softmax(1),
        [(DATA[0], 8), *((x, x.argmax(1)) for x in DATA)],
        WHOLE | ACCURACY | {"allow_signature_change": True},
    ),
    "a quantised box": (box(A), in_8_bits(box(A), 2.5), DATA, WHOLE),
    "quantised scores": (scores, in_8_bits(scores, 0.1), DATA, {"min_agreement": 0.9}),
    "quantised scores, on one call": (scores, in_8_bits(scores, 0.04), DATA[:1], WHOLE),
    "labels": (scores, lambda x: 3 * scores(x), LABELLED, WHOLE | ACCURACY),
    "probabilities": (lambda x: scores(x).softmax(1), lambda x: (3 * scores(x)).softmax(1), DATA, WHOLE),
    "their logarithms": (lambda x: x.log_softmax(1), lambda x: (3 * x).log_softmax(1), DATA, WHOLE),
    "those of each pixel": (lambda x: maps(x).softmax(1), lambda x: (3 * maps(x)).softmax(1), DATA, WHOLE),
    "the axis": (scores, lambda x: 3 * scores(x), DATA, WHOLE | {"class_axis": -1}),
    "the axis of one output": (
        lambda x: (box(A)(x), scores(x)),
        lambda x: (box(A)(x), 3 * scores(x)),
        DATA,
        WHOLE | {"class_axis": {"result[1]": 1}},
    ),
    "a sigmoid with labels": (share(1), share(5), BINARY, WHOLE),
    "a sigmoid with its axis": (share(1), share(5), [BATCH], WHOLE | {"class_axis": 1}),
    "a bare sigmoid with its axis": (bare_share(1), bare_share(5), DATA, WHOLE | {"class_axis": 0}),
    "a quantised sigmoid": (share(4), lambda x: share(4)(x + 0.01 * x.flip(1)), DATA, {"min_agreement": 0.9}),
    "a regressor that leaves 0 to 1": (share(1), lambda x: 1.5 * share(1)(x), DATA, {"max_error": 0.5}),
    "flatter probabilities": (lambda x: x.softmax(1), lambda x: (x / 2).softmax(1), DATA, WHOLE),
    "a batch of sigmoids": (
        lambda x: x[0].sigmoid(),
        lambda x: (5 * x[0]).sigmoid(),
        [(x, (x[0] > 0).float()) for x in DATA],
        WHOLE | ACCURACY,
    ),
    "accuracy needs only its output": (
        lambda x: (x @ WIDE, scores(x)),
        lambda x: (x @ OTHER_WIDE, scores(x)),
        LABELLED,
        ACCURACY,
    ),
    "labels that one class dominates": (
        lambda x: (embedding(WIDE)(x), torch.cat([x[:, :1] * 0 + 1.3, x[:, :1]], 1)),
        lambda x: (embedding(OTHER_WIDE)(x), torch.cat([x[:, :1] * 0 + 1.3, x[:, :1]], 1)),
        [(x, int(x[0, 0] > 1.3)) for x in DATA],
        ACCURACY,
    ),
    "the targets of a regressor": (box(A), box(A), [(x, box(B)(x)) for x in DATA], WHOLE),
    "ratings beside a share": (*[lambda x: x[:, :1].sigmoid()] * 2, [(x, 5) for x in DATA], WHOLE),
    "a better model": (lambda x: x @ B, scores, LABELLED, ACCURACY),
    "equal, whatever the labels": (scores, scores, MEANINGLESS, ACCURACY),
    "equal classes": (*[lambda x: x.argmax(1)] * 2, DATA, COSINE),
    "equal zeros": (*[lambda x: 0 * x] * 2, DATA, WHOLE | {"min_cosine": 1}),
    "equal, with a mask": (*[lambda x: x.masked_fill(x > 1, -math.inf)] * 2, DATA, WHOLE | {"min_cosine": 1}),
    "equal, with NaN once": (*[on_one_call(scores, nan)] * 2, DATA, WHOLE),
    "equal, and sometimes empty": (*[lambda x: x[x > 1]] * 2, DATA, WHOLE | COSINE),
    "equal in another dtype and shape": (
        lambda x: x.argmax(1, keepdim=True),
        lambda x: x.argmax(1).int(),
        DATA,
        WHOLE | {"max_error": 0, "allow_signature_change": True},
    ),
    "a tie within tolerance": (lambda x: torch.ones(1, 8), lambda x: 1 + 1e-6 * x, DATA, WHOLE),
    "what another threshold measures": (
        found,
        on_one_call(found, lambda x: x[0, :0]),
        DATA,
        COSINE | {"min_agreement": 0.9},
    ),
}


@pytest.mark.parametrize(("old", "new", "data", "gate"), PASSES.values(), ids=PASSES)
def test_it_passes(old, new, data, gate):
    assert results_of(old, new, data, **gate).failures == []


def test_class_names_show_classes_only_where_they_fit_one_output():
    def agreement(old, new):
        results = Results(class_names=list("abcd"))
        for x in DATA:
            results.add("call", old(x), new(x))
        return results.agreement

    assert agreement(lambda x: (x, scores(x)), lambda x: (x, 3 * scores(x))) == 1
    assert agreement(lambda x: (box(A)(x), scores(x)), lambda x: (box(B)(x), scores(x))) == 0


@pytest.mark.parametrize(
    ("names", "columns", "breaks"),
    [
        ("b a c d", [0, 1, 2, 3], True),
        ("b a c d", [1, 0, 2, 3], True),
        ("b c d", [1, 2, 3], True),
        ("e a b c d", [4, 0, 1, 2, 3], True),
        ("A b c renamed", [0, 1, 2, 3], False),
    ],
)
def test_classes_are_compared_by_their_names(tmp_path, names, columns, breaks):
    def saved(name, text, kept):
        module = torch_internals.trace(Function(lambda x: x[:, kept]), DATA[0])
        return save(module, tmp_path / name, {"labels.txt": text.replace(" ", "\n")})

    shown = names.lower().replace("renamed", "d").split()
    same = ["abcd"[x[0, :4].argmax()] == shown[x[0, columns].argmax()] for x in DATA]
    report = results_of(saved("a.ptl", "a b c d", [0, 1, 2, 3]), saved("b.ptl", names, columns), DATA)
    assert report.agreement == sum(same) / len(same)
    assert any("by their names" in each.text for each in report.changes) == breaks != report.ok


def test_the_default_gate_and_an_unknown_output():
    with pytest.raises(ParityError, match="class_axis=1"):
        assert_models_agree(Function(box(A)), Function(box(B)), DATA, layers=0)
    with pytest.raises(UsageError, match=r"names scores. Name one of the outputs: result"):
        results_of(abs, abs, DATA, class_axis={"scores": 1})


@pytest.mark.parametrize("gate", [{}, COSINE, WHOLE, COSINE | {"class_axis": None}], ids=str)
def test_the_headline_of_close_embeddings_gives_their_cosine(gate):
    old, new = embedding(WIDE), embedding(WIDE + 0.1 * OTHER_WIDE)
    cosine = min(float(torch.cosine_similarity(old(x), new(x))) for x in DATA)
    headline = str(results_of(old, new, DATA, **gate)).splitlines()[0]
    assert f"a cosine of {str(cosine)[:6]}" in headline and "%" not in headline


def test_the_headline_of_an_accuracy_gate():
    report = results_of(scores, on_one_call(scores, lambda x: -scores(x)), LABELLED, **ACCURACY)
    assert str(report).startswith("Function has an accuracy of 98.3%, and Function of 100% (60 calls).")
