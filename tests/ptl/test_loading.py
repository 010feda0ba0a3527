"""What `check` predicts, `Module.load` and the calls after it throw, under default settings."""

import pickle
import random
import sys
from typing import NamedTuple

import pytest
import torch
from torch.utils.mobile_optimizer import optimize_for_mobile

from pyjvm_torch import Error, JavaError, Module, jclass, jvm, torch_internals
from pyjvm_torch.engine.torchscript import interpreter
from pyjvm_torch.ptl import admit, check_model, read_model
from tests.ptl.support import (
    computing,
    einsum_from_torch_1_9,
    full,
    lite,
    mutate,
    quietly,
    records,
    saved_on_cuda,
    zipped,
)
from tests.support import CPP, throws

STFT = "torch.ops.aten.stft(x[0], 2, 1, None, None, False, None, True, False).abs()"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (path := tmp_path / "model.ptl").write_bytes(content)
        return path

    return save


def flipped(content):
    at = content.index(records(content)["data/0"])
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


AT_LOAD = {
    "missing-operator": (lambda _: lite(computing("torch.any(x, [0, 1])")), "Following ops cannot be found"),
    "cuda-storage": (saved_on_cuda, "Could not run 'aten::empty_strided' with arguments from the 'CUDA'"),
    "bad-crc": (flipped, "PytorchStreamReader failed reading file data/0"),
    "truncated": (lambda sample: sample[:-30], "PytorchStreamReader failed reading zip archive"),
}


@pytest.mark.parametrize("code", AT_LOAD)
def test_a_file_that_the_target_refuses(saved, sample, code):
    make, text = AT_LOAD[code]
    path = saved(make(sample))
    with throws(CPP, text) as from_python:
        Module.load(path)
    with throws(CPP, text), jvm.java_errors():
        jclass("org.pytorch.LiteModuleLoader").load(str(path))
    assert f"[{code}]" in from_python.value.message


def test_the_target_decides(saved, sample):
    Module.load(saved(sample), target="lite:1.12.2", runtime="host").destroy()
    with throws(CPP, "Lite Interpreter version number does not match"):
        Module.load(saved(sample), target="lite:1.10.0", runtime="host")


@pytest.mark.parametrize(
    ("save", "expression", "text"),
    [
        (lite, STFT, "INTERNAL ASSERT FAILED"),
        (
            lite,
            "torch.linalg.inv(x)",
            "Calling torch.linalg.inv on a CPU tensor requires compiling PyTorch with LAPACK",
        ),
        (
            full,
            "torch.linalg.inv(x)",
            "Calling torch.linalg.inv on a CPU tensor requires compiling PyTorch with LAPACK",
        ),
        (lite, "x.to('cuda')", "Could not run 'aten::to' with arguments from the 'CUDA' backend"),
    ],
)
def test_a_call_fails_just_when_it_reaches_the_operator(saved, save, expression, text):
    path = saved(save(computing(f"{expression} if x.dim() > 1 else x + 1")))
    with Module.load(path, target=f"{save.__name__}:2.1.0") as module:
        for _ in range(2):
            assert module(torch.ones(1)).tolist() == [2]
            with throws(CPP, text):
                module(torch.eye(4))


def test_a_flatbuffer_fails_where_that_is_certain(saved):
    path = saved(lite(computing("torch.linalg.inv(x)"), _use_flatbuffer=True))
    with Module.load(path) as module, throws(CPP, "Calling torch.linalg.inv"):
        module(torch.eye(2))


class Pair(NamedTuple):
    first: torch.Tensor
    count: int


class Pairing(torch.nn.Module):
    def forward(self, x):
        return Pair(torch.linalg.inv(x) if x.dim() > 1 else x, 7)


def test_named_tuples_are_made_plain_beside_other_changes(saved):
    with quietly():
        content = lite(torch_internals.script(Pairing()))
    for target, kept in {"lite:2.1.0": True, "lite:1.13.1": False}.items():
        changed = admit(content, target, "model", target[5:]).changes["bytecode.pkl"]
        (forward,) = read_model(zipped(records(content) | {"bytecode.pkl": changed})).functions
        assert ("NAMED_TUPLE_CONSTRUCT" in [opcode for opcode, _, _ in forward.instructions]) == kept
    with Module.load(saved(content), target="lite:1.13.1") as module:
        assert module(torch.ones(1)) == (torch.ones(1), 7)
        with throws(CPP, "Calling torch.linalg.inv"):
            module(torch.eye(2))


@pytest.mark.parametrize("runtime", ["host", pytest.param("release", marks=pytest.mark.acceptance)])
def test_an_old_export_runs_on_todays_torch_as_on_its_own(saved, runtime):
    x = torch.arange(6.0).view(2, 3)
    with Module.load(saved(einsum_from_torch_1_9()), target="lite:1.9.0", runtime=runtime) as module:
        assert torch.equal(module(x), x.T)


def test_a_host_without_xnnpack_is_named_as_the_cause(saved, monkeypatch):
    with quietly():
        path = saved(lite(optimize_for_mobile(torch_internals.script(torch.nn.Linear(2, 2).eval()))))
    monkeypatch.setattr(interpreter, "has_xnnpack", lambda: False)
    with pytest.raises(Error, match="prepacked for XNNPACK.*runtime, release"):
        Module.load(path, runtime="host")


def test_a_mutated_file_is_refused_or_computes_as_before(saved, sample, sample_module):
    generator, x, refused = random.Random(4), torch.ones(4), 0
    for _ in range(300):
        try:
            module = Module.load(saved(mutate(sample, generator)))
        except JavaError as error:
            assert error.java_class == CPP
            refused += 1
        else:
            with module:
                assert torch.equal(module(x)[0], sample_module(x)[0])
    assert 150 < refused < 300


def test_a_worker_contains_bytecode_that_crashes_torch(saved, sample):
    named = records(lite(computing("x")))
    version, (name, ((key, _), *tables), schema) = pickle.loads(named["bytecode.pkl"])
    # torch does not check the number of an attribute.
    code = ((key, (("DROP", 0, 0), ("GET_ATTR", 1 << 30, 0), ("RET", 0, 0))), *tables)
    content = zipped(named | {"bytecode.pkl": pickle.dumps((version, (name, code, schema)), 2)})
    assert check_model(content) == []
    with Module.load(saved(content), runtime=sys.executable) as module, pytest.raises(Error, match="worker"):
        module(torch.ones(1))
    with Module.load(saved(sample), runtime=sys.executable) as module:
        assert module(torch.ones(4))[1] == {"a": 1}
