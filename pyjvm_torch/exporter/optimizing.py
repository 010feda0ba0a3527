"""The ``optimize`` stage: ``optimize_for_mobile``, less any pass that changes the results."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

from torch._C import _MobileOptimizerType
from torch.jit import ScriptModule
from torch.utils.mobile_optimizer import optimize_for_mobile

from pyjvm_torch.errors import ParityError
from pyjvm_torch.exporter.checks import stage_error

# The likeliest to be at fault come first.
PASSES = (
    "CONV_BN_FUSION",
    "FUSE_ADD_RELU",
    "REMOVE_DROPOUT",
    "HOIST_CONV_PACKED_PARAMS",
    "INSERT_FOLD_PREPACK_OPS",
)


class Optimized(NamedTuple):
    module: ScriptModule
    largest_error: float
    # Each pass that was left out, with what went wrong when it was in.
    left_out: dict[str, ParityError]


def optimize(module: ScriptModule, without: Collection[str] = ()) -> ScriptModule:
    """Return an optimised copy that keeps every method."""
    methods = [name for name in module._c._method_names() if not name.startswith("__")]
    blocked = {getattr(_MobileOptimizerType, name) for name in without}
    try:
        optimized: ScriptModule = optimize_for_mobile(module, blocked, methods)
    except Exception as error:
        raise stage_error("optimize", f"optimize_for_mobile fails: {str(error).strip()}") from error
    return optimized


def optimize_soundly(module: ScriptModule, check: Callable[[ScriptModule], float]) -> Optimized:
    """Leave out one more pass until ``check`` passes, then take back those that were not to blame."""

    def attempt(without: dict[str, ParityError]) -> Optimized:
        candidate = optimize(module, without)
        return Optimized(candidate, check(candidate), without)

    suspects: dict[str, ParityError] = {}
    while True:
        try:
            best = attempt(suspects)
            break
        except ParityError as failure:
            if len(suspects) == len(PASSES):
                raise
            suspects[PASSES[len(suspects)]] = failure
    for name in list(suspects)[:-1]:
        try:
            best = attempt({other: failure for other, failure in best.left_out.items() if other != name})
        except ParityError as failure:
            best.left_out[name] = failure
    return best
