"""Makes the reference's calls on one form of the model, and compares what comes back."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.jit import ScriptModule

from pyjvm_torch.errors import ParityError, SetupError
from pyjvm_torch.exporter.reference import Step
from pyjvm_torch.golden.comparison import Comparison, compare
from pyjvm_torch.golden.trees import copied

_STAGES = ("capture", "optimize", "lower", "save", "java", "release")

# Takes a method's name and inputs. Returns the result, and what the inputs hold afterwards.
Runner = Callable[[str, tuple[Any, ...]], tuple[Any, tuple[Any, ...]]]

_ROUNDING = 1e-5


class Checked(NamedTuple):
    largest_error: float
    results: list[Any]


def stage_error(stage: str, fault: str, fix: str = "") -> ParityError:
    return ParityError(f"Stage {stage}: {fault}" + (f"\nFix: {fix}" if fix else ""), stage)


def fault_of(failure: ParityError) -> str:
    return str(failure).partition("\nFix: ")[0]


def furthest(failures: dict[str, ParityError]) -> ParityError:
    """The way that got furthest has the fault that matters. The other way's is added in short."""
    way = max(failures, key=lambda each: _STAGES.index(failures[each].stage))
    lines = [str(failures[way])]
    for other, failure in failures.items():
        if other != way:
            same = str(failure) == str(failures[way])
            lines.append(
                f'\nhow="{other}" fails too' + (", in the same way." if same else f". {fault_of(failure)}")
            )
    error = ParityError("\n".join(lines), failures[way].stage)
    error.__cause__ = failures[way].__cause__
    return error


def script_runner(module: ScriptModule) -> Runner:
    """Runs a reloaded copy, so that the module stays as it is to be saved.

    A deep copy will not do: it shares the compiled code, and a run with the graph optimiser off leaves
    calls in that code which the lite exporter then fails to inline.
    """
    saved = module.save_to_buffer()
    try:
        duplicate = torch.jit.load(io.BytesIO(saved))
    except (UnicodeDecodeError, RuntimeError):
        if not (name := _name_beyond_ascii(module, saved)):
            raise
        raise stage_error(
            "capture",
            f"TorchScript cannot read back a name that is not ASCII: {name}.",
            "Rename that class, attribute, method, parameter or variable.",
        ) from None

    def run(method: str, inputs: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        arguments = copied(inputs)
        with torch.jit._fuser.optimized_execution(False):
            return copied(getattr(duplicate, method)(*arguments)), arguments

    return run


def _name_beyond_ascii(module: ScriptModule, saved: bytes) -> str | None:
    with zipfile.ZipFile(io.BytesIO(saved)) as archive:
        code = [
            archive.read(name).decode(errors="ignore") for name in archive.namelist() if name.endswith(".py")
        ]
    words = re.findall(r"\w+", " ".join([*module.state_dict(), *dict(module.named_modules()), *code]))
    return next((word for word in words if not word.isascii()), None)


def check(stage: str, start: Callable[[], Runner], steps: Sequence[Step], fix: str) -> Checked:
    """Raise ParityError for the first step that fails."""
    largest_error, results = 0.0, []
    label = "Loading"
    try:
        run = start()
        for step in steps:
            label = step.label
            result, inputs_after = run(step.method, step.inputs)
            comparison = compare(result, with_lists_of(result, step.expected), step.tolerances)
            comparison.mismatches += compare(
                inputs_after, step.inputs_after, step.tolerances.get(()), name="after the call, inputs"
            ).mismatches
            if not comparison.ok:
                raise stage_error(
                    stage, comparison.under(f"{label} differs from eager:"), _advice(comparison, fix)
                )
            largest_error = max(largest_error, comparison.largest_error)
            results.append(result)
    except (ParityError, SetupError, MemoryError, OSError):
        raise
    except Exception as error:
        raise stage_error(stage, f"{label} fails: {str(error).strip()}") from error
    return Checked(largest_error, results)


def with_lists_of(actual: Any, expected: Any) -> Any:
    """Eager's ``chunk``, ``split`` and the like give a tuple where TorchScript's give a list."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return type(expected)((key, with_lists_of(actual.get(key), item)) for key, item in expected.items())
    if (
        isinstance(actual, (tuple, list))
        and isinstance(expected, (tuple, list))
        and len(actual) == len(expected)
    ):
        kind = list if isinstance(actual, list) and isinstance(expected, tuple) else type(expected)
        return kind(map(with_lists_of, actual, expected))
    return expected


def _advice(comparison: Comparison, fix: str) -> str:
    if 0 < comparison.largest_error < _ROUNDING:
        return f"{fix} If errors this small do not matter to the app, pass tolerance=Tolerance(atol=...)."
    return fix
