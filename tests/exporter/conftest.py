import pytest

import pyjvm_torch
from pyjvm_torch.parity.isolation import seeded


@pytest.fixture(autouse=True)
def seed():
    with seeded(1):
        yield


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ptl"


@pytest.fixture
def export(path):
    """Exports to ``path``, without the release stage."""
    return lambda module, inputs, **settings: pyjvm_torch.export(
        module, inputs, path, **{"runtime": "host", **settings}
    )
