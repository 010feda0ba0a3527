import pytest

from pyjvm_torch.parity.isolation import seeded
from tests.parity.routes import ROUTES


@pytest.fixture(autouse=True)
def seed():
    with seeded(1):
        yield


@pytest.fixture(params=["quick", pytest.param("defaults", marks=pytest.mark.acceptance)])
def is_quick(request):
    """A quick run leaves out the release's own runtime, and the optimiser of a .ptl."""
    return request.param == "quick"


@pytest.fixture(params=ROUTES)
def route(request, is_quick, tmp_path, monkeypatch):
    return ROUTES[request.param](tmp_path, monkeypatch, is_quick)
