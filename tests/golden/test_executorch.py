"""Goldens of ExecuTorch models, from the command line and in Java."""

import functools
import shutil
from pathlib import Path

import pytest
import torch

from pyjvm_torch import JavaError, Module, jvm
from pyjvm_torch.android.codegen.golden_reader import reader_sources
from pyjvm_torch.cli import main
from pyjvm_torch.golden import Golden, record, verify
from pyjvm_torch.targets import Family, Target
from pyjvm_torch.toolchain import host, javac
from tests.golden.java_reader import load_class, stream
from tests.pte import files

EDGES = torch.tensor([6e-8, -float("inf")])


@functools.cache
def reader():
    """Compiled with no class of PyTorch Mobile in sight, and with no package of ours but its own."""
    public = host.executorch_classes(Target.parse("executorch:1.3.1"))
    classes = javac.compile_java(reader_sources(Family.EXECUTORCH), public, level=8)
    return load_class("pyjvm.golden.ExecuTorchGolden", classes)


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(files.plain(), "m.pte"))


def replay_in_java(model):
    with Module.load(model) as module, jvm.java_errors():
        golden = reader().read(stream(Path("m.pte.golden").read_bytes()))
        golden.checkModel(stream(model.read_bytes()))
        golden.verify(module.java)


def test_record_and_verify(model, capsys):
    for line in ["record m.pte f32[2]:ones --method count"] * 2:
        assert main([*line.split(), "--append"]) == 0
    golden = Golden.read("m.pte.golden")
    assert [call.expected.tolist() for call in golden.calls] == [[1, 1], [2, 2]]
    assert golden.target.startswith("executorch:") and not Path("m.golden").exists()
    assert main(["verify", "m.pte"]) == 0 and "2 calls match" in capsys.readouterr().out
    replay_in_java(model)


def test_every_kind_of_value_gets_the_same_verdict_in_java(model):
    tensors = [(EDGES if dtype is torch.float16 else files.X).to(dtype) for dtype in files.DTYPES]
    record(model, tuple(tensors), method="dtypes")
    golden = record(model, (files.X, 7, 0.1, False), method="scalars", append=True)
    assert all(map(torch.equal, golden.calls[0].expected, [each + each for each in tensors]))
    replay_in_java(model)

    for each in golden.calls[0].expected:
        each[0] = 9
    golden.write("m.pte.golden")
    with pytest.raises(AssertionError) as in_python:
        verify(model)
    with pytest.raises(JavaError) as in_java:
        replay_in_java(model)
    assert in_java.value.message.count("expected 9") == 7 and in_java.value.message in str(in_python.value)
