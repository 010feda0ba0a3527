import copy
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

from pyjvm_torch import ParityError, export, torch_internals
from pyjvm_torch.comparing import assert_models_agree, compare_models
from pyjvm_torch.parity.isolation import isolated
from tests.comparing.support import PICTURES, classifier, save
from tests.docs import run_page
from tests.parity.layers.models import Classifier, packed, quantized, with_fault
from tests.pte import files as programs

BOTH = "old.ptl new.ptl --data data"
QUICK = f"{BOTH} --layers 0 --no-cost"


def test_the_figures_are_those_of_a_plain_loop(cli):
    with torch.no_grad():
        old, new = (
            each(torch.cat(PICTURES))
            for each in (classifier(), with_fault(classifier(), "blocks.1.conv1", 1.5))
        )
    labels = old.argmax(1).tolist()
    labels[0] = (labels[0] + 1) % 10
    Path("data/labels.csv").write_text(
        "".join(f"{number}.npy,{label}\n" for number, label in enumerate(labels))
    )
    same = old.argmax(1) == new.argmax(1)
    overlaps = [
        len({*a.topk(5).indices.tolist()} & {*b.topk(5).indices.tolist()}) / 5
        for a, b in zip(old, new, strict=True)
    ]

    found = cli(f"{BOTH} --json")
    (output,) = found["outputs"]
    assert 0 < found["agreement"] == same.sum().item() / 24 < 1 and found["calls"] == 24
    assert found["accuracy"] == {
        "old": 23 / 24,
        "new": (new.argmax(1) == torch.tensor(labels)).sum().item() / 24,
    }
    assert output["top_k_overlap"] == pytest.approx(sum(overlaps) / 24)
    assert output["cosine"] == pytest.approx(F.cosine_similarity(old, new).min().item(), abs=1e-4)
    assert output["largest_error"] == pytest.approx((old - new).abs().max().item(), rel=1e-3)
    assert output["worst"][0]["name"] == f"{((old - new).abs().amax(1) * ~same).argmax()}.npy"
    assert sum(each["count"] for each in output["class_changes"]) == (~same).sum()
    assert found["first_drift"] == "blocks.1.conv1" and found["changes"] == []
    assert found["desktop_cost"]["file_size"]["new"] == Path("new.ptl").stat().st_size


def test_a_model_against_itself(cli):
    printed = cli("old.ptl old.ptl --data data --min-agreement 1 --max-error 0 --max-size-ratio 1")
    assert "on 100% (24 calls)" in printed and "No layer drifts" in printed and "not on a phone" in printed
    assert "Worst" not in printed


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--min-agreement 1", "misses --min-agreement 1"),
        ("--min-cosine 0.99999", "misses --min-cosine"),
        ("--max-error 1e-6", "misses --max-error"),
        ("--max-size-ratio 0.5", "misses --max-size-ratio"),
        ("--max-accuracy-drop 1", "accuracy drop was not measured"),
        ("--max-time-ratio 100", "time ratio was not measured"),
    ],
)
def test_thresholds(cli, option, message):
    assert message in cli(f"{QUICK} {option}", 1)


def test_wrong_usage(cli):
    assert "from 0 to 1" in cli(f"{QUICK} --min-agreement 95", 2)
    assert "--min-agreement nan is out of range" in cli(f"{QUICK} --min-agreement nan", 2)
    assert "--top-k" in cli(f"{QUICK} --top-k 0", 2)
    assert "no model file at absent.ptl" in cli("old.ptl absent.ptl --data data", 2)
    assert "Cannot compare data/0.npy" in cli("old.ptl data/0.npy --data data", 1)
    for option in ["--html", "--markdown"]:
        assert "left as it is" in cli(f"{QUICK} {option} new.ptl", 2)


def test_markdown_keeps_names_as_text(cli):
    Path("data/0.npy").rename("data/[a](b) <img>|@all.npy")
    for path in list(Path("data").glob("[0-9]*")):
        path.unlink()
    for _ in range(2):
        cli(f"{QUICK} --markdown out/summary.md --max-error 0", 1)
    text = Path("out/summary.md").read_text()
    assert "| \\[a\\](b) \\<img\\>\\|@\u200ball.npy | result |" in text and "**Failed:**" in text


def test_the_assertion_and_eager_sides(folder):
    assert assert_models_agree(classifier(), "old.ptl", "data", runtime="host").first_drift is None
    with pytest.raises(ParityError, match=r"(?s)first to drift is blocks.1.conv1.*min_agreement=1"):
        assert_models_agree("new.ptl", classifier(), "data", runtime="host")
    assert_models_agree("old.ptl", "new.ptl", "data", runtime="host", layers=0, min_agreement=0.1)


def test_exported_files_keep_their_module_paths(cli):
    original = copy.deepcopy(classifier())
    original.blocks[0].relu = torch.nn.GELU()
    for name, module in [("a.ptl", original), ("b.ptl", with_fault(original, "blocks.1.conv2"))]:
        export(module, PICTURES[0], name, runtime="host", probe=False)
    found = cli("a.ptl b.ptl --data a.golden --json --no-cost")
    assert found["first_drift"] == "blocks.1.conv2" and found["calls"] == 1
    assert "blocks.0.relu" in [each["name"] for each in found["layers"]]


def test_float_against_quantised(cli):
    with isolated():
        for name, module in [
            ("a.ptl", classifier()),
            ("b.ptl", with_fault(classifier(), "blocks.1.conv1", 1.3)),
        ]:
            save(packed(quantized(module, PICTURES), (PICTURES[0],)), name, {"labels.txt": ""})
    assert cli("old.ptl a.ptl --data data --json --no-cost")["first_drift"] == "stem"
    assert cli("old.ptl b.ptl --data data --json --no-cost")["first_drift"] == "blocks.1.conv1"


def test_other_architectures_are_compared_by_results(folder):
    report = compare_models("old.ptl", Classifier(width=4), "data", runtime="host", cost=False)
    assert report.first_drift is None and "do not line up" in str(report) and report.results.calls == 24


def test_cost_on_the_apps_runtime(folder):
    with isolated():
        for name, width in [("small.ptl", 600), ("large.ptl", 1200)]:
            layers = torch.nn.Sequential(torch.nn.Linear(4096, width), torch.nn.AdaptiveAvgPool1d(4))
            save(torch_internals.trace(layers, torch.ones(1, 4096)), name)
    report = compare_models("large.ptl", "small.ptl", [torch.ones(1, 4096)], layers=0)
    assert (
        report.cost.file_size.ratio == pytest.approx(0.5, abs=0.01)
        and "runtime release" in report.old.runs_on
    )
    assert report.cost.load_time and report.cost.call_time
    if Path("/proc/self/clear_refs").exists():
        assert report.cost.peak_memory.ratio == pytest.approx(0.5, abs=0.15)


class Nested(torch.nn.Module):
    def nested(self, a):
        return {"first": -a, "rest": [a + a, (a * a,)]}


def test_executorch_takes_and_returns_flat_values(folder):
    report = compare_models(Nested(), programs.plain(), [programs.X], method="nested", cost=False)
    assert report.ok and report.within_tolerance == 1 and "ExecuTorch file" in report.layers.note
    assert [each.name for each in report.outputs][-1] == 'nested()["rest"][1][0]'
    report = compare_models(programs.plain(), programs.plain(), [programs.X] * 2, method="count")
    assert (report.within_tolerance, report.changes, report.cost.file_size.ratio) == (1, [], 1)


def test_the_manual(tmp_path):
    run_page("compare.md", tmp_path)


def test_a_named_target_is_never_replaced(cli):
    assert "does not load on executorch" in cli(f"{QUICK} --new-target executorch:1.3.1", 1)


def test_the_axis_of_one_output(cli):
    assert cli(f"{QUICK} --class-axis result=none --json")["outputs"][0]["has_classes"] is False
    assert "once for all" in cli(f"{QUICK} --class-axis result=1 --class-axis 1", 2)
