import sys

import pytest

from tests.nnapi.c_api import Api


@pytest.fixture(autouse=True, scope="module")
def linux_only():
    if sys.platform != "linux":
        pytest.skip("PyTorch runs NNAPI models only on Linux")


@pytest.fixture
def api():
    api = Api()
    yield api
    api.free_all()


@pytest.fixture
def qnnpack():
    """The phone's quantised engine, and a fixed seed for weights."""
    import torch

    engine, torch.backends.quantized.engine = torch.backends.quantized.engine, "qnnpack"
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        yield
    torch.backends.quantized.engine = engine
