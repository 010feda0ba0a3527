"""The ``capture`` stage: from an eager module to TorchScript."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import Any, NamedTuple

import torch
from torch import nn
from torch._jit_internal import FunctionModifiers, get_torchscript_modifier
from torch.jit import ScriptModule, _recursive
from torch.jit._trace import TracerWarning

from pyjvm_torch.errors import Error, UsageError
from pyjvm_torch.exporter.checks import stage_error
from pyjvm_torch.exporter.escapes import EscapeWatch
from pyjvm_torch.exporter.isolation import engine_for_saving, private_copy, quantized_engine
from pyjvm_torch.exporter.reference import Reference, attributes
from pyjvm_torch.golden.trees import copied

_SCRIPT_IT = 'Make the module scriptable and pass how="script"'


class Captured(NamedTuple):
    module: ScriptModule
    way: str
    # Whether Python code made choices from sizes, which the trace then fixed.
    fixes_sizes: bool = False


def ways(module: nn.Module, how: str) -> list[str]:
    """The ways to try, in order. A trace comes first because it takes far more of Python."""
    if how not in ("auto", "trace", "script"):
        raise UsageError(f'how={how!r} is not known. Choose "auto", "trace" or "script".')
    if isinstance(module, ScriptModule):
        return ["given"]
    return ["trace", "script"] if how == "auto" else [how]


def capture(module: nn.Module, reference: Reference, way: str, keep_training: bool = False) -> Captured:
    """Capture a copy, in the state that the module has before any call."""
    with quantized_engine(engine_for_saving(module)):
        duplicate = private_copy(module, keep_training)
    if isinstance(duplicate, ScriptModule):
        return Captured(duplicate, way)
    try:
        if way == "trace":
            return _trace(duplicate, reference)
        return Captured(_script(duplicate, reference.first_inputs()), way)
    except Error:
        raise
    except Exception as error:
        advice = (
            _SCRIPT_IT
            if way == "trace"
            else "Rewrite that code in the subset of Python that TorchScript takes"
        )
        raise stage_error("capture", f"torch.jit.{way} fails: {str(error).strip()}", f"{advice}.") from error


def _script(module: nn.Module, methods: Collection[str]) -> ScriptModule:
    """What torch.jit.script does, but it also compiles called methods that lack @torch.jit.export."""
    prepared = torch.jit._script.call_prepare_scriptable_func(module)

    def stubs(part: nn.Module) -> list[Any]:
        found = _recursive.infer_methods_to_compile(part)
        names = {"forward", *(stub.def_.name().name for stub in found)}
        wanted = [name for name in methods if name not in names and part is prepared]
        return [*found, *(_recursive.make_stub_from_method(part, name) for name in wanted)]

    scripted: ScriptModule = _recursive.create_script_module(prepared, stubs, share_types=False)
    return scripted


def _trace(module: nn.Module, reference: Reference) -> Captured:
    if reference.python_state:
        raise stage_error(
            "capture",
            f"Calls assign to {', '.join(sorted(reference.python_state))}, and a trace loses that state.",
            f"{_SCRIPT_IT}, or keep the state in a buffer and update it in place.",
        )
    tensors = {name: value for name, value in attributes(module) if isinstance(value, torch.Tensor)}
    state = {name: tensors.pop(name) for name in reference.changed_tensors & tensors.keys()}
    initial_state = copied(state)
    # The tracer scripts the methods that have @torch.jit.export.
    inputs = {
        name: copied(given)
        for name, given in reference.first_inputs().items()
        if get_torchscript_modifier(getattr(module, name)) is not FunctionModifiers.EXPORT
    }
    with warnings.catch_warnings(), EscapeWatch(tensors.values()) as watch:
        warnings.simplefilter("ignore", TracerWarning)
        traced = torch.jit.trace_module(module, inputs, check_trace=False, strict=False)
    if watch.escapes:
        heading = "The module turns tensor values into Python values, which a trace freezes:"
        raise stage_error(
            "capture",
            "\n  ".join([heading, *watch.escapes]),
            f"{_SCRIPT_IT}, or use tensor operations such as torch.where.",
        )
    for name, tensor in state.items():
        tensor.copy_(initial_state[name])
    return Captured(traced, "trace", watch.fixes_sizes)
