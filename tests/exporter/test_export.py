import copy
import errno
import random
import sys
import threading
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch import nn

import pyjvm_torch
from pyjvm_torch import Module, torch_internals
from pyjvm_torch.calls import runners
from pyjvm_torch.calls.tolerance import EXACT
from pyjvm_torch.errors import UsageError
from pyjvm_torch.exporter import Example
from pyjvm_torch.exporter.torchscript import optimizing, saving
from pyjvm_torch.golden import Golden, Tolerance, compare, verify
from pyjvm_torch.toolchain import runtimes
from tests.docs import run_page
from tests.exporter.helpers import conv_then_norm, quantized, refusal, run_file

X = torch.tensor([[1.0, -2.0, 3.0, 4.0]])
IMAGE = torch.linspace(-1, 1, 192).reshape(1, 3, 8, 8)


def random_state():
    return torch.get_rng_state(), np.random.get_state(), random.getstate()


def test_the_callers_things_stay_as_they_were(export, path):
    module = nn.Sequential(nn.ReLU(inplace=True), nn.Conv2d(3, 2, 1), nn.BatchNorm2d(2), nn.Dropout()).train()
    module[1].eval()
    module.lock = threading.Lock()
    image, weights, state = IMAGE.clone(), copy.deepcopy(module.state_dict()), random_state()
    with torch.autocast("cpu"), torch.inference_mode():
        export(module, (image,))
    assert torch.equal(image, IMAGE)
    assert compare((module.state_dict(), random_state()), (weights, state), EXACT)
    assert [part.training for part in module] == [True, False, True, True]
    torch.testing.assert_close(run_file(path, IMAGE.clone()), module.eval()(IMAGE.clone()))
    assert torch.equal(Golden.for_model(path).calls[0].inputs[0], IMAGE)


def test_training_flags_can_be_kept(export, path):
    export(nn.BatchNorm1d(1), (X.T,), keep_training=True, how="script", optimize=False)
    assert abs(run_file(path, X.T.contiguous()).mean()) < 1e-6


@pytest.mark.filterwarnings("ignore:.*weight_norm:FutureWarning")
def test_weight_norm(export, path):
    module = torch.nn.utils.weight_norm(nn.Linear(4, 2))
    export(module, (X,))
    torch.testing.assert_close(run_file(path, X), module(X))


@pytest.mark.filterwarnings("ignore::UserWarning:torch")
@pytest.mark.skipif("fbgemm" not in torch.backends.quantized.supported_engines, reason="needs FBGEMM to save")
def test_quantised_3d_convolution(export, path):
    export(
        quantized(nn.Conv3d(1, 2, 2), shape=(2, 1, 3, 3, 3)),
        (torch.randn(1, 1, 3, 3, 3),),
        tolerance=Tolerance(steps=2),
    )
    tolerance = verify(path).calls[0].tolerances[()]
    assert tolerance.steps == 2 and tolerance.step


class Tape(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(1, 4))

    def forward(self, x):
        return self.total.add_(x)

    def scaled(self, x):
        return self.total * x

    @torch.jit.export
    def reset(self):
        self.total.zero_()

    @torch.jit.export
    def version(self):
        return 3


@pytest.mark.parametrize("how", ["trace", "script"])
def test_methods_and_state(how, export, path):
    report = export(Tape(), [(X,), Example("scaled", (X,)), Example("reset"), (X,)], how=how)
    assert report.notes == ["No inputs were given for these methods, so they are unchecked: version."]
    assert compare([call.expected for call in verify(path).calls], [X, X * X, None, X], EXACT)
    with Module.load(path) as module:
        assert torch.equal(module(X), X) and module.run_method("version").to_long() == 3


def test_bundled_inputs_and_extra_files(export, path):
    zeros = torch.zeros(1, 3, 64, 64)
    export(
        conv_then_norm(),
        IMAGE,
        bundled_inputs=[(IMAGE,), (zeros,)],
        extra_files={"labels/é.txt": "cat", "b": b"1"},
    )
    extra_files = {"labels/é.txt": "", "b": ""}
    with Module.load(path, extra_files=extra_files) as module:
        assert compare(module.run_method("get_all_bundled_inputs").unwrap(), [(IMAGE,), (zeros,)], EXACT)
    assert extra_files == {"labels/é.txt": "cat", "b": "1"}
    assert path.stat().st_size < zeros.nbytes
    export(Tape(), {"forward": (X,), "scaled": [(X,)]}, bundled_inputs=True)
    assert verify(path).calls[-1].method == "get_all_bundled_inputs_for_scaled"


def test_the_report_says_what_was_not_run(export, monkeypatch):
    assert 'release  not run: runtime="host"' in str(export(nn.ReLU(), (X,)))
    monkeypatch.setattr(runtimes, "python_for", Mock(side_effect=runtimes.NoBuild("no build for this CPU")))
    assert "release  not run: no build for this CPU" in str(export(nn.ReLU(), (X,), runtime="release"))


def test_any_python_can_be_the_release(export):
    assert export(nn.ReLU(), (X,), runtime=sys.executable).stages[-1] == ("release", 0, None)


@pytest.mark.needs("xnnpack")
def test_notes_on_what_the_checks_cannot_judge(export):
    blind = nn.Linear(4, 2)
    nn.init.zeros_(blind.weight)
    assert "same result for every input" in str(export(blind, (X,)))
    assert "NHWC" in str(export(nn.Conv2d(3, 2, 1), (IMAGE.contiguous(memory_format=torch.channels_last),)))


def other_weights():
    return torch_internals.trace(nn.Linear(4, 2), X)


@pytest.mark.needs("xnnpack")
def test_the_pass_at_fault_is_found_wherever_it_comes(export, monkeypatch):
    real = optimizing.optimize

    def faulty(module, without):
        return (
            real(module, without)
            if {"FUSE_ADD_RELU", "HOIST_CONV_PACKED_PARAMS"} <= set(without)
            else other_weights()
        )

    monkeypatch.setattr(optimizing, "optimize", faulty)
    assert export(nn.Linear(4, 2), (X,)).left_out == ["FUSE_ADD_RELU", "HOIST_CONV_PACKED_PARAMS"]


@pytest.mark.needs("xnnpack")
def test_the_whole_optimiser_is_left_out_if_no_pass_is_to_blame(export, path, monkeypatch):
    monkeypatch.setattr(optimizing, "optimize", lambda *_: other_weights())
    module = nn.Sequential(nn.Linear(4, 2))
    assert "Left out optimize_for_mobile" in export(module, (X,)).repairs[0]
    torch.testing.assert_close(run_file(path, X), module(X))


@pytest.fixture
def older_files(export, path):
    """Files from an earlier export, which must be all that is there, and unchanged, after the test."""
    export(nn.ReLU(), (X,))
    before = {each: each.read_bytes() for each in path.parent.iterdir()}
    yield
    assert {each: each.read_bytes() for each in path.parent.iterdir()} == before


@pytest.mark.usefixtures("older_files")
def test_a_fault_in_saving_is_caught(export, monkeypatch):
    serialise, other = saving._serialise, other_weights()
    monkeypatch.setattr(saving, "_serialise", lambda _, *rest, **more: serialise(other, *rest, **more))
    error = refusal(export, nn.Linear(4, 2), (X,))
    assert error.stage == "save" and "result[0, " in str(error) and "Fix: " in str(error)


@pytest.mark.usefixtures("older_files")
def test_a_fault_in_java_is_caught(export, monkeypatch):
    monkeypatch.setattr(runners, "call_java", lambda _, method, inputs: (inputs[0], inputs))
    assert refusal(export, nn.Tanh(), (X,)).stage == "java"


class Positive(nn.Module):
    def forward(self, x):
        return {"mask": x > 0}


class WithNul(nn.Module):
    def forward(self, text: str):
        return text


@pytest.mark.usefixtures("older_files")
def test_what_java_cannot_hold_is_refused(export):
    error = refusal(export, Positive(), (X,))
    assert error.stage == "java" and "mask" in str(error) and ".to(torch.uint8)" in str(error)
    assert "inputs[0] is a float16 tensor" in str(refusal(export, nn.ReLU(), (X.half(),)))
    error = refusal(export, WithNul(), ("a\0b",))
    assert error.stage == "java" and 'expected "a\\u0000b", got "a"' in str(error)


@pytest.mark.usefixtures("older_files")
@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("failing_write", [0, 1])
def test_an_interrupted_write_leaves_nothing(failure, failing_write, export, path, monkeypatch):
    write, written = Path.write_bytes, []

    def write_half(file, content):
        if file.parent == path.parent:
            written.append(file)
            if len(written) > failing_write:
                write(file, content[: len(content) // 2])
                raise failure
        return write(file, content)

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(type(failure)):
        export(nn.Tanh(), (X,))


def test_where_the_golden_goes(tmp_path):
    model = tmp_path / "new földer" / "m.v2.ptl"
    for golden, wanted in [
        (None, "new földer/m.v2.golden"),
        (tmp_path, "m.v2.golden"),
        (tmp_path / "a/b", "a/b"),
    ]:
        assert (
            pyjvm_torch.export(nn.ReLU(), (X,), str(model), runtime="host", golden=golden).golden
            == tmp_path / wanted
        )
        verify(model, golden)


def test_another_tools_golden_is_kept(export, path):
    path.with_suffix(".golden").write_text("mine")
    with pytest.raises(UsageError, match="not a pyjvm-torch golden"):
        export(nn.ReLU(), (X,))
    assert not path.exists()
    export(nn.ReLU(), (X,), golden=False)
    assert path.with_suffix(".golden").read_text() == "mine"


def test_a_checkpoint_is_kept(export, path):
    module = nn.Linear(4, 2)
    torch.save(module.state_dict(), path)
    with pytest.raises(UsageError, match="is a checkpoint"):
        export(module, (X,))
    assert compare(torch.load(path), module.state_dict(), EXACT)
    path.write_bytes(b"")
    verify(export(module, (X,), golden=True).path)


def test_paths_that_cannot_be_written(path):
    path.touch()
    for wrong, message in [
        (path.parent, "is a folder"),
        (path / "m.ptl", "is a file"),
        (X, "given as Tensor"),
    ]:
        with pytest.raises(UsageError, match=message):
            pyjvm_torch.export(nn.ReLU(), (X,), wrong)


@pytest.mark.parametrize(
    ("message", "module", "inputs", "settings"),
    [
        ("takes an nn.Module", torch.relu, (X,), {}),
        ("one call or several", nn.ReLU(), [X, X], {}),
        ("holds no call", nn.ReLU(), [], {}),
        ("Pass a tuple", nn.ReLU(), 3, {}),
        ("has no method 'image'", nn.ReLU(), {"image": X}, {}),
        ("fails in eager PyTorch", nn.Linear(3, 1), (X,), {}),
        ("how='jit'", nn.ReLU(), (X,), {"how": "jit"}),
        ("not a target", nn.ReLU(), (X,), {"target": "2.1"}),
        ("Unknown runtime", nn.ReLU(), (X,), {"runtime": "phone"}),
        ("extra_files maps", nn.ReLU(), (X,), {"extra_files": {"a": 1}}),
        ("extra_files maps", nn.ReLU(), (X,), {"extra_files": ["a"]}),
        ("no call returns", nn.ReLU(), (X,), {"tolerance": {"scores": Tolerance()}}),
        ("no backend", nn.ReLU(), (X,), {"backend": "gpu"}),
    ],
)
def test_wrong_usage(message, module, inputs, settings, export, path):
    with pytest.raises(UsageError, match=message):
        export(module, inputs, **settings)
    assert not path.exists()


def test_the_manual(tmp_path):
    run_page("export.md", tmp_path)
