"""``verify`` and ``record``, and the same replay in Java."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from torch import nn

from pyjvm_torch import JavaError, Module, export, jvm, torch_internals
from pyjvm_torch.cli import main
from pyjvm_torch.golden import Golden, Tolerance
from tests.docs import run_page
from tests.golden.java_reader import read_in_java, stream


class Accumulator(nn.Module):
    def __init__(self, gain=2.0):
        super().__init__()
        self.register_buffer("gain", torch.tensor(gain))
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        self.total.add_(x.mul_(self.gain))
        return {"total": self.total}


def build(path, gain=2.0, **settings):
    calls = [(torch.tensor([1.0, 2.0, 3.0]),), (torch.ones(3),)]
    export(Accumulator(gain), calls, path, runtime="host", optimize=False, **settings)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    build(folder / "model.ptl")
    build(folder / "retrained.ptl", gain=3.0, golden=False)
    return folder


@pytest.fixture
def cli(built, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(built, tmp_path / "my modèles"))

    def run(line, status=0):
        found = main(line.split())
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run


def replay_in_java(model="model.ptl"):
    golden = read_in_java(Path("model.golden").read_bytes())
    with Module.load(model) as module, jvm.java_errors():
        golden.checkModel(stream(Path(model).read_bytes()))
        golden.verify(module.java)


def test_a_stateful_model_replays_in_order(cli):
    assert [call.expected["total"].tolist() for call in Golden.read("model.golden").calls] == [
        [2, 4, 6],
        [4, 6, 8],
    ]
    assert "2 calls match eager PyTorch" in cli("verify model.ptl")
    replay_in_java()


def test_a_changed_expectation_fails(cli):
    golden = Golden.read("model.golden")
    golden.calls[1].expected["total"][2] = 9
    golden.write("model.golden")
    line = 'result["total"][2]: expected 9, got 8. Values that differ: 1 of 3; the largest error is 1,'
    assert line in cli("verify model.ptl", 1)
    with pytest.raises(JavaError, match="call 2") as caught:
        replay_in_java()
    assert line in caught.value.message and caught.value.java_class == "java.lang.AssertionError"


def test_another_build(cli):
    printed = cli("verify retrained.ptl --golden model.golden", 1)
    assert "belongs to another build" in printed and "expected 6, got 9" in printed
    with pytest.raises(JavaError, match="belongs to another build"):
        replay_in_java("retrained.ptl")
    build("same.ptl", extra_files={"notes.txt": "new"})
    assert "do give the expected results" in cli("verify same.ptl --golden model.golden", 1)


def test_every_model_is_reported(cli):
    Path("broken.ptl").write_text("not a model")
    shutil.copy("model.golden", "broken.golden")
    printed = cli("verify retrained.ptl broken.ptl model.ptl", 1)
    assert "retrained.golden does not exist" in printed and "pyjvm-torch record" in printed
    assert "FAILED broken.ptl" in printed and "1 passed, 2 failed" in printed


def test_wrong_usage(cli):
    assert "no model file" in cli("verify absent.ptl", 2)
    assert "Name the model" in cli("verify model.golden", 2)
    assert "is a folder" in cli("verify .", 2)
    assert "several models" in cli("verify model.ptl retrained.ptl --golden model.golden", 2)
    assert "atol" in cli("record retrained.ptl f32[3] --atol -1", 2)


def test_verify_takes_the_goldens_target(cli):
    build("full.pt", target="full:2.1.0", golden="goldens/")
    cli("verify full.pt --golden goldens")
    assert "bytecode.pkl" in cli("verify full.pt --golden goldens --target lite:2.1.0", 1)


def test_a_snapshot_says_what_it_is(cli):
    assert "not parity" in cli("record retrained.ptl f32[3]:ones --atol 0.5")
    cli("record retrained.ptl f32[3]:ones --append")
    first, second = Golden.read("retrained.golden").calls
    assert first.inputs[0].tolist() == [1, 1, 1] and first.tolerances == {(): Tolerance(atol=0.5)}
    assert (first.expected["total"].tolist(), second.expected["total"].tolist()) == ([3, 3, 3], [6, 6, 6])
    assert "snapshot of an earlier run (not eager parity)" in cli("verify retrained.ptl")
    assert "Replaced" in cli("record retrained.ptl f32[3]")


def test_record_keeps_an_eager_golden(cli):
    before = Path("model.golden").read_bytes()
    for extra in ("", " --append"):
        assert "--force" in cli(f"record model.ptl f32[3]{extra}", 2)
    assert Path("model.golden").read_bytes() == before
    Path("model.golden").write_bytes(before[:-1])
    assert "damaged" in cli("record model.ptl f32[3]", 2)
    cli("record model.ptl f32[3] --force")
    assert Golden.read("model.golden").source == "snapshot"


def test_record_keeps_what_is_not_a_golden(cli):
    Path("retrained.golden").write_text("mine")
    assert "not a pyjvm-torch golden" in cli("record retrained.ptl f32[3] --force", 2)
    assert Path("retrained.golden").read_text() == "mine"
    assert "cannot both be" in cli("record model.ptl f32[3] --golden model.ptl --force", 2)


def test_record_refuses_a_random_model(cli):
    torch_internals.script(nn.Dropout())._save_for_lite_interpreter("dropout.ptl")
    assert "second run" in cli("record dropout.ptl f32[64]", 1)
    assert not Path("dropout.golden").exists()


def test_a_shipped_model(cli, real_models):
    shutil.copy(real_models / "playtorch_types.ptl", "types.ptl")
    cli("record types.ptl [[1,2],[3]] --method sum_two_d")
    cli("record types.ptl 4 --method bump --append")
    assert [call.expected for call in Golden.read("types.golden").calls] == [6, 5]
    cli("verify types.ptl")


def test_the_manual(tmp_path):
    run_page("goldens.md", tmp_path)


def test_reports_for_ci(cli):
    odd = "a<b>&\x1b.ptl"
    shutil.copy("retrained.ptl", odd)
    found = json.loads(cli(f"verify model.ptl {odd} --json --junitxml out/verify.xml", 1))
    assert not found["ok"] and [each["status"] for each in found["models"]] == ["passed", "failed"]
    assert (found["models"][0]["calls"], found["models"][1]["model"]) == (2, odd)
    suite = ElementTree.parse("out/verify.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("2", "1", "0")
    assert suite[1].get("name") == "a<b>&\\x1b.ptl" and "has no golden" in suite[1].find("failure").text

    cli("verify absent.ptl model.ptl --junitxml out/verify.xml", 2)
    assert ElementTree.parse("out/verify.xml").find("testsuite").get("errors") == "2"
    assert "left as it is" in cli("verify model.ptl --junitxml retrained.ptl", 2)


def test_a_large_allowance_is_in_the_headline(cli):
    golden = Golden.read("model.golden")
    golden.calls[0].tolerances[()] = Tolerance(rounding=0.02)
    golden.write("model.golden")
    assert "rounding alone can move its results by 4%" in cli("verify model.ptl")
