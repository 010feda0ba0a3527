"""``lower`` of a module that is not traced yet."""

import importlib.util

import pytest
import torch
from torch import nn

from pyjvm_torch import export, nnapi
from pyjvm_torch.errors import SetupError
from tests.exporter.models import Step
from tests.nnapi.models import spec_of

X, ANY_BATCH = torch.arange(6.0).reshape(2, 3), torch.zeros(0, 3)


@pytest.mark.parametrize("example", [X, None], ids=["with an example", "without"])
@pytest.mark.parametrize("function", [lambda x: x * 0.5, lambda x: x * (1 / int(x.shape[1]))])
def test_a_size_that_is_fixed_may_be_read(function, example):
    lowered = nnapi.lower(Step(function), spec_of(ANY_BATCH), example=example)
    torch.testing.assert_close(lowered(X.repeat(3, 1)), function(X.repeat(3, 1)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * (1 / len(x)),
        lambda x: x * 0.5 if x.shape[0] < 1000 else x * 2.0,
        lambda x: x * float(torch.ones_like(x).sum()),
        lambda x: x * 0.5 if torch.jit.is_tracing() or len(x) < 1000 else x * 2.0,
    ],
)
def test_a_flexible_size_may_not(function):
    with pytest.raises(nnapi.ConversionError, match=r"(?s)flexible size .*test_eager.py:\d+"):
        nnapi.lower(Step(function), spec_of(ANY_BATCH), example=X)
    torch.testing.assert_close(nnapi.lower(Step(function), spec_of(X))(X), function(X))


def test_a_branch_on_values_is_refused():
    with pytest.raises(nnapi.ConversionError, match="turns tensor values"):
        nnapi.lower(Step(lambda x: x * 0.5 if x.max() < 99 else x * 2.0), spec_of(X))


def test_a_torch_without_the_converter_says_so(monkeypatch, tmp_path):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if "nnapi" in name else find(name))
    with pytest.raises(SetupError, match="has no NNAPI converter"):
        nnapi.lower(nn.ReLU(), spec_of(X))
    with pytest.raises(SetupError, match="has no NNAPI converter"):
        export(nn.ReLU(), (X,), tmp_path / "m.pt", backend="nnapi")
