"""What the app must change, and how each kind of output is judged."""

import json
import math

import pytest
import torch
from torch import nn

from pyjvm_torch import torch_internals
from pyjvm_torch.comparing.measures.changes import file_changes
from pyjvm_torch.golden import Tolerance
from pyjvm_torch.pte import Constant, Method, Program, TensorInfo
from pyjvm_torch.ptl import read_model
from tests.comparing.support import results_of, save

X = torch.tensor([[1.0, 2.0, 3.0]])


def scripted(source, path, extra_files=None):
    module = torch_internals.script(type("Model", (nn.Module,), {})())
    module.define(source)
    return save(module, path, extra_files)


def method(signature, name="forward", result="x"):
    return f"def {name}(self, {signature}):\n    return {result}\n"


BASE = "x: Tensor, k: int = 1"
SIGNATURES = {
    "renamed": (method("y: Tensor, k: int = 1", result="y"), None, None),
    "another type": (method("x: Tensor, k: float = 1.0"), "k: float", True),
    "wider type": (method("x: Tensor, k: Optional[int] = 1"), "Optional[int]", False),
    "another default": (method("x: Tensor, k: int = 2"), "= 2", False),
    "no default": (method("x: Tensor, k: int"), "k: int)", True),
    "fewer": (method("x: Tensor"), "forward(x: Tensor)", True),
    "an optional one more": (method(f"{BASE}, on: bool = True"), "on: bool", False),
    "result": (method(BASE, result="[x]"), "List[Tensor]", True),
    "a new method": (method(BASE) + method("x: Tensor", "encode"), "encode(x: Tensor)", False),
}


@pytest.mark.parametrize(("source", "text", "breaks"), SIGNATURES.values(), ids=SIGNATURES)
def test_signatures(tmp_path, source, text, breaks):
    old, new = (read_model(scripted(each, tmp_path / "m.ptl")) for each in (method(BASE), source))
    assert [(text in each.text, each.breaks) for each in file_changes(old, new)] == (
        [(True, breaks)] if text else []
    )


def test_methods_extra_files_and_the_oldest_target(tmp_path):
    old = scripted(method(BASE) + method("x", "encode"), tmp_path / "a.ptl", {"labels.txt": "a\nb", "v": "1"})
    newer = "torch.nn.functional.scaled_dot_product_attention(x, x, x)"
    new = scripted(method(BASE, result=newer), tmp_path / "b.ptl", {"labels.txt": "a\nc"})
    report = results_of(old, new, [X])
    assert {each.text: each.breaks for each in report.changes} == {
        "The oldest target that runs it was lite:1.12.2, and is now lite:2.1.0.": False,
        "The method encode is gone.": True,
        "The extra file labels.txt has changed: line 2 was 'b', and is now 'c'.": False,
        "The extra file v is gone, so the app cannot read it.": True,
    }
    assert "Java signature breaks" in report.failures[0]
    assert results_of(old, new, [X], allow_signature_change=True).ok


def test_a_method_that_pytorch_added_may_go(tmp_path):
    old = save(torch_internals.script(nn.Sequential(nn.ReLU())), tmp_path / "a.ptl")
    report = results_of(old, scripted(method("x", result="x.relu()"), tmp_path / "b.ptl"), [X])
    assert report.ok and [each.text for each in report.changes] == ["The method __len__ is gone."]


def test_a_method_that_the_data_never_calls_is_named(tmp_path):
    old, new = (
        scripted(method("x") + method("x", "decode", result), tmp_path / f"{len(result)}.ptl", {"v": "1"})
        for result in ("x", "-x")
    )
    report = results_of(old, new, [X], min_agreement=1)
    assert str(report).splitlines()[0].endswith("Not compared: decode.")
    assert report.to_json()["methods_not_compared"] == ["decode"] and "Nothing." not in str(report)
    report = results_of(old, new, {"forward": X, "decode": X}, min_agreement=1)
    assert not report.ok and not report.not_compared


def test_class_names_by_number_that_moved(tmp_path):
    old, new = (
        scripted(
            method("x"),
            tmp_path / f"{names}.ptl",
            {"config.json": json.dumps({"id2label": dict(enumerate(names))})},
        )
        for names in ("abc", "cba")
    )
    report = results_of(old, new, [X])
    assert report.agreement == 0 and "class a was number 0, and is now 2" in str(report) and not report.ok


def test_a_memory_format_and_a_refused_input(tmp_path):
    old = scripted(method("x", result="x + 1"), tmp_path / "a.ptl")
    last = scripted(method("x", result="(x + 1).contiguous(memory_format=2)"), tmp_path / "b.ptl")
    report = results_of(old, last, [torch.rand(1, 3, 4, 4)])
    assert report.agreement == 1 and not report.ok and "now channels last" in report.changes[0].text
    report = results_of(
        old, scripted(method("x", result="x.view(1, 3) + 1"), tmp_path / "c.ptl"), [X, X.repeat(2, 1)]
    )
    assert (report.agreement, report.ok) == (0, False) and "refuses input 2 (float32[2, 3])" in str(report)


def test_executorch_signatures():
    def program(sizes, dtype="float32", k=1):
        given = TensorInfo(dtype, (sizes[-1],), (0,), dynamic=True, declared_sizes=(sizes,))
        return Program(1, {"forward": Method("forward", (given, Constant("int", k)), (given,))})

    def breaks(*arguments, **settings):
        return [each.breaks for each in file_changes(program(range(1, 9)), program(*arguments, **settings))]

    assert breaks(range(1, 9)) == [] and breaks(range(1, 17)) == [False]
    assert breaks(range(1, 5)) == breaks(range(1, 9), "int64") == breaks(range(1, 9), k=2) == [True]


RESULTS = {
    "dtype": (abs, lambda x: x.double(), "result was float32[1, 3], and is now float64[1, 3].", 1),
    "shape": (abs, lambda x: x[:, :2], "result was float32[1, 3], and is now float32[1, 2].", 0),
    "wrapped": (abs, lambda x: {"logits": x}, "result was a Tensor, and is now a Dict.", 1),
    "key": (lambda x: {"a": x, "b": x}, lambda x: {"a": x}, 'result["b"] is gone.', 0),
    "scalar": (lambda x: 1, lambda x: 1.0, "result was a Long, and is now a Double.", 1),
}


@pytest.mark.parametrize(("old", "new", "text", "agreement"), RESULTS.values(), ids=RESULTS)
def test_results_that_break_the_app(old, new, text, agreement):
    report = results_of(old, new, [X])
    assert (report.changes, report.agreement, report.ok) == ([(text, True)], agreement, False)


def test_a_new_key_and_a_count_that_follows_the_data_break_nothing():
    assert results_of(lambda x: {"a": x}, lambda x: {"a": x, "b": x}, [X], min_agreement=1).ok
    for form in [lambda found: found, list]:
        report = results_of(
            lambda x, f=form: f(x[x > 2]), lambda x, f=form: f(x[x > 1]), [X, X + 5], class_axis=None
        )
        assert report.ok and report.within_tolerance == 0.5


def test_each_kind_of_output():
    def outputs(x, shift):
        return {
            "class": (x + shift).argmax(1),
            "map": (x + shift)[None],
            "word": "a",
            "scores": (x + shift)[0].tolist(),
        }

    data = [X, X.flip(1)]
    report = results_of(
        lambda x: outputs(x, 0), lambda x: outputs(x, torch.tensor([0, 1.5, 0]) * (x[0, 0] > 2)), data
    )
    assert [(each.class_axis is not None, each.agreement) for each in report.outputs] == [
        (True, 0.5),
        (False, 0.5),
        (False, 1),
        (True, 0.5),
    ]


def test_the_class_axis_and_the_tolerance():
    maps, flipped = torch.eye(4).reshape(1, 4, 2, 2), lambda x: x[:, [1, 0, 2, 3]]
    assert results_of(abs, flipped, [maps], class_axis=1).agreement == 0.5
    assert results_of(abs, lambda x: x * 1.01, [X], class_axis=None).agreement == 0
    assert (
        results_of(abs, lambda x: x * 1.01, [X], class_axis=None, tolerance=Tolerance(rtol=0.01)).agreement
        == 1
    )


def test_nan_is_no_class():
    report = results_of(lambda x: -x, nn.Threshold(9, math.nan), [X], max_error=1e9)
    assert (report.agreement, report.outputs[0].cosine, report.ok) == (0, 0, False)
    assert json.loads(json.dumps(report.to_json(), allow_nan=False))["outputs"][0]["largest_error"] is None
