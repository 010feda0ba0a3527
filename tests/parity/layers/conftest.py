import pytest

from pyjvm_torch.parity.isolation import isolated


@pytest.fixture(autouse=True)
def as_in_an_export():
    with isolated():
        yield
