"""A golden for a model that only a device can run, made from that of another file of the same model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from pyjvm_torch import files
from pyjvm_torch.calls.call import Call, for_float16
from pyjvm_torch.errors import Error, UsageError
from pyjvm_torch.golden import Golden
from pyjvm_torch.pte import Constant, Program, Value, read_program, releases

_NAME_ANOTHER = (
    "With --golden, name that of a file with the same inputs and outputs, such as the export for XNNPACK."
)


def is_needed(model: Path, golden: Path, *, is_named: bool) -> bool:
    """Whether only a device can run the model, and the user has named the golden of another file for it."""
    if not any(map(releases.device_backend, read_program(model).methods.values())):
        return False
    if is_named:
        return Golden.read(golden).other_build(model) is not None
    if not golden.exists():
        raise Error(
            f"{model} has no golden, and only a device can run it, so none can be recorded.", _NAME_ANOTHER
        )
    return False


def made_for(model: Path, other: Path) -> Golden:
    """The calls of the golden ``other``, with room for float16's rounding. They must fit the model."""
    golden, program = Golden.read(other), read_program(model)
    for number, call in enumerate(golden.calls, 1):
        if reason := _misfit(call, program):
            raise UsageError(f"Call {number} of {other} does not fit {model}: {reason}.", _NAME_ANOTHER)
    return replace(golden, model_sha256=files.sha256(model), calls=list(map(for_float16, golden.calls)))


def _misfit(call: Call, program: Program) -> str | None:
    if not (method := program.methods.get(call.method)):
        return f"the model has no method {call.method}"
    outputs = call.expected if isinstance(call.expected, tuple) else (call.expected,)
    if not _all_fit(call.inputs, method.inputs):
        return f"its inputs are not those of {method}"
    return None if _all_fit(outputs, method.outputs) else f"its result is not that of {method}"


def _all_fit(values: Sequence[Any], declared: Sequence[Value]) -> bool:
    return len(values) == len(declared) and all(map(_fits, values, declared))


def _fits(value: Any, declared: Value) -> bool:
    if isinstance(declared, Constant):
        return type(value).__name__ == declared.kind
    return (
        isinstance(value, torch.Tensor)
        and (str(value.dtype), value.dim()) == (f"torch.{declared.dtype}", len(declared.shape))
        and all(size in sizes for size, sizes in zip(value.shape, declared.sizes, strict=True))
    )
