"""The main tasks warn of no deprecation of our own, and hide none of the user's."""

import subprocess
import sys
import warnings

import pytest
import torch
from torch import nn

from pyjvm_torch import Module, compare_models, export, migrate, nnapi
from pyjvm_torch.testing import assert_parity, only_if

X = torch.linspace(-1, 1, 8).reshape(2, 4)


@pytest.fixture
def deprecations():
    """Gives the deprecation warnings so far. The filters of pyproject.toml do not apply meanwhile."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield lambda: {
            f"{each.filename}: {each.message}"
            for each in caught
            if issubclass(each.category, DeprecationWarning | FutureWarning)
            or "deprecated" in str(each.message)
        }


@pytest.fixture
def model():
    return nn.Sequential(nn.Linear(4, 3), nn.ReLU()).eval()


def test_pytorch_mobile(model, tmp_path, deprecations):
    path = export(model, (X,), tmp_path / "m.ptl", runtime="host", optimize=False, probe=False).path
    with Module.load(path, runtime="host") as module:
        module(X)
    compare_models(path, model, [(X,)], runtime="host")
    assert_parity(torch.relu, X)
    assert deprecations() == set()


@pytest.mark.needs("executorch")
def test_executorch(model, tmp_path, deprecations):
    old = export(model, (X,), tmp_path / "m.ptl", runtime="host", optimize=False, probe=False).path
    migrate(old, (X,), tmp_path / "migrated.pte", runtime="host")
    export(model, (X,), tmp_path / "m.pte", runtime="host", probe=False)
    assert deprecations() == set()


@only_if(nnapi=True)
def test_nnapi(model, deprecations):
    nnapi.lower(model, {"forward": {"inputs": X}})
    assert deprecations() == set()


@pytest.mark.parametrize("stacklevel", [1, 2])
def test_the_users_own_warning_is_shown(stacklevel, tmp_path, deprecations):
    class Old(nn.Module):
        def forward(self, x):
            warnings.warn("this layer is deprecated", FutureWarning, stacklevel=stacklevel)
            return x + 1

    export(Old(), (X,), tmp_path / "m.ptl", how="trace", runtime="host", probe=False)
    assert {each.rpartition(": ")[2] for each in deprecations()} == {"this layer is deprecated"}


@pytest.mark.needs("executorch")
def test_importing_torchao_for_our_own_work_logs_nothing():
    code = (
        "from pyjvm_torch.torch_internals.deprecations import ignoring_our_deprecations\n"
        "with ignoring_our_deprecations():\n"
        "    with ignoring_our_deprecations(): pass\n"
        "    import torchao"
    )
    assert "deprecated" not in subprocess.check_output(
        [sys.executable, "-c", code], stderr=subprocess.STDOUT, text=True
    )
