"""The process that calls a method again and again under the event tracer. It needs no torch."""

from __future__ import annotations

import importlib
import time
from pathlib import Path

import numpy as np

from pyjvm_torch.engine.executorch.binding import binding, logged

_SECONDS, _FEWEST_CALLS, _MOST_CALLS = 1.0, 4, 51


def trace(model: str, method: str, inputs: Path, dump: Path) -> int:
    """Returns the thread count. ``inputs`` is a .npz file, in which a number's name starts with "number"."""
    with np.load(inputs) as arrays:
        arguments = [each.item() if name.startswith("number") else each for name, each in arrays.items()]
    # It loads the kernels that the AAR has.
    binding()
    native = importlib.import_module("executorch.extension.pybindings.portable_lib")
    module = logged(lambda: native._load_for_executorch(model, enable_etdump=True))
    end = time.perf_counter() + _SECONDS
    for count in range(1, _MOST_CALLS + 1):
        logged(module.run_method, method, arguments, False)
        if count >= _FEWEST_CALLS and time.perf_counter() > end:
            break
    module.write_etdump_result_to_file(str(dump))
    return int(native._threadpool_get_thread_count())
