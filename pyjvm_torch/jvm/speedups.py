"""Loads the optional C++ in ``native/``, for calls on tensors so small that Python is most of their cost.

It takes many seconds to compile and saves microseconds a call, so no call waits for it: a process that keeps
repeating calls fetches it in the background. Results are the same with and without it.
"""

from __future__ import annotations

import atexit
import contextlib
import importlib.util
import itertools
import os
import sys
import threading
from types import ModuleType

from pyjvm_torch.errors import SetupError, UsageError
from pyjvm_torch.toolchain import native

# Until about then Java interprets its own side of a call, which hides any gain.
_WORTH_IT_AFTER = 2000

library: ModuleType | None = None
_repeats = itertools.count(1)


def setting() -> str:
    chosen = os.environ.get("PYJVM_TORCH_SPEEDUPS", "").strip().lower() or "auto"
    if chosen not in ("auto", "on", "off"):
        raise UsageError(f"PYJVM_TORCH_SPEEDUPS is {chosen!r}. Set it to auto, on or off.")
    return chosen


def load() -> None:
    """Have later calls use the library, which is compiled if the cache lacks it."""
    global library
    # The library finds torch's own among those that are loaded.
    import torch  # noqa: F401

    path = native.speedups()
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    try:
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:
        raise SetupError(
            f"The speedups were compiled, but do not fit this torch: {error}. Delete {path.parent} and set "
            "CXX to the kind of compiler that built torch, or set PYJVM_TORCH_SPEEDUPS to off."
        ) from None
    library = module


def count_repeat() -> None:
    if next(_repeats) == _WORTH_IT_AFTER:
        thread = threading.Thread(target=_load_if_possible, name="pyjvm-torch speedups", daemon=True)
        with contextlib.suppress(RuntimeError):  # Python is exiting.
            thread.start()
            atexit.register(_wait_for, thread)


def _load_if_possible() -> None:
    with contextlib.suppress(SetupError):
        if setting() == "auto":
            load()


def _wait_for(thread: threading.Thread) -> None:
    """An exit would orphan the compiler, and the next run would start it anew."""
    with contextlib.suppress(KeyboardInterrupt):
        thread.join(1)
        if thread.is_alive():
            print("pyjvm-torch: compiling the speedups for later runs, once", file=sys.stderr)
            thread.join()
