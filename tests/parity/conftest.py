import pytest

from pyjvm_torch.parity.isolation import seeded
from tests.parity.routes import ROUTES


@pytest.fixture(autouse=True)
def seed():
    with seeded(1):
        yield


@pytest.fixture(params=ROUTES)
def route(request, tmp_path, monkeypatch):
    return ROUTES[request.param](tmp_path, monkeypatch)
