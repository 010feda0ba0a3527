"""Building and choosing the library."""

import ctypes
import os
import shutil
import subprocess
import sys

import pytest

from pyjvm_torch import SetupError, nnapi, platforms, ptl
from pyjvm_torch.engine.torchscript import nnapi as engine
from pyjvm_torch.nnapi.loading import load_library
from pyjvm_torch.targets import Runtime
from pyjvm_torch.toolchain import native

# Lowers a model on a library whose RELU6 clips at 5.
ON_A_FAULTY_LIBRARY = """
import torch
from pyjvm_torch import nnapi
x = torch.zeros(2000)
nnapi.lower(torch.jit._trace.trace(torch.nn.ReLU6(), x), {"forward": {"inputs": x}}, example=x + 5.5)
"""


@pytest.fixture
def cold(monkeypatch, tmp_path):
    monkeypatch.setenv("PYJVM_TORCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("LIBNEURALNETWORKS_PATH", raising=False)
    monkeypatch.delenv("CXX", raising=False)


def test_the_library_needs_neither_torch_nor_python():
    needed = subprocess.check_output(["ldd", native.reference_library()], text=True)
    assert "libc.so" in needed
    assert not any(name in needed for name in ("libtorch", "libc10", "libpython"))


def test_a_built_library_needs_no_compiler(monkeypatch):
    built = nnapi.library_path()
    monkeypatch.setenv("PATH", "")
    assert nnapi.library_path() == built


def test_with_no_compiler_the_message_says_what_to_install(cold, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SetupError, match=r"need a C\+\+ compiler.*apt install g\+\+"):
        nnapi.library_path()
    monkeypatch.setenv("CXX", "ccache clang++-99")
    with pytest.raises(SetupError, match="CXX names ccache, which was not found"):
        nnapi.library_path()


def test_a_failing_compiler_is_quoted(cold, monkeypatch):
    monkeypatch.setenv("CXX", "c++ -fno-such-option")
    with pytest.raises(SetupError, match=r"(?s)could not compile libneuralnetworks.so.*no-such-option"):
        nnapi.library_path()


def test_other_systems_are_told_that_it_needs_linux(monkeypatch):
    monkeypatch.setattr(platforms, "IS_LINUX", False)
    with pytest.raises(SetupError, match="only on Linux"):
        nnapi.library_path()
    nnapi.loading.require_converter()
    assert "only on Linux" in nnapi.backend("nnapi").unavailable(Runtime.HOST)


def test_another_model_loads_no_library(real_models):
    engine.prepare(ptl.read_model(real_models / "babycare.ptl"), build=pytest.fail)


def test_another_failure_is_not_explained_by_a_stale_reason():
    load_library()
    ctypes.CDLL(nnapi.library_path()).ANeuralNetworksModel_finish(None)
    assert engine.explain("shapes do not match") == "shapes do not match"


def test_a_chosen_library_that_is_missing_broken_or_too_late_is_refused(monkeypatch, tmp_path):
    load_library()
    chosen, ours = tmp_path / "chosen.so", nnapi.library_path()
    monkeypatch.setenv("LIBNEURALNETWORKS_PATH", str(chosen))
    with pytest.raises(SetupError, match="which is not a file"):
        load_library()
    chosen.write_text("not a library")
    with pytest.raises(SetupError, match="Cannot load"):
        load_library()
    shutil.copy(ours, chosen)
    assert nnapi.library_path() == chosen
    with pytest.raises(SetupError, match="already loaded another NNAPI library"):
        load_library()


def test_a_chosen_library_is_the_one_that_runs(cold, monkeypatch, tmp_path):
    sources = shutil.copytree(native._SOURCES, tmp_path / "é sources")
    call = sources / "library" / "call.cpp"
    call.write_text(call.read_text().replace("{0, 6}", "{0, 5}"))
    monkeypatch.setattr(native, "_SOURCES", sources)
    faulty = shutil.copy(native.reference_library(["-O0"]), tmp_path / "vendor.so")
    environment = os.environ | {"LIBNEURALNETWORKS_PATH": str(faulty)}
    done = subprocess.run(
        [sys.executable, "-c", ON_A_FAULTY_LIBRARY], env=environment, capture_output=True, text=True
    )
    assert "ParityError: On NNAPI, aten::hardtanh" in done.stderr
    assert "expected 5.5, got 5" in done.stderr
