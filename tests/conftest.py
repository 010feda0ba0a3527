import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from pyjvm_torch.toolchain import cache
from tests.docs import ROOT

pytest_plugins = ["tests.engine.fixtures", "tests.lacking", "tests.selections", "tests.ptl.fixtures"]

# Test processes run side by side, and OpenMP's waiting threads would spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# pytester gives its children another home folder, where they would fill a cache of their own.
os.environ.setdefault("PYJVM_TORCH_CACHE", str(cache.root()))

# A shell's background job ignores Ctrl-C, and so would the children that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_models():
    """Models that other people shipped. They are kept outside this repository."""
    folder = ROOT.parent / "shared" / "real"
    if not folder.is_dir():
        pytest.skip(f"other people's models are not at {folder}")
    return folder


@pytest.fixture(autouse=True)
def no_freed_operators():
    """Tests script models themselves too, in a process that may have imported ExecuTorch."""
    # Only now, since torch reads OMP_NUM_THREADS as it is imported.
    from pyjvm_torch.parity.isolation import forget_freed_operators

    forget_freed_operators()
