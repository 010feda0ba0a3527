"""Profiles one call of a ``.pte``, and says what it found."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from pyjvm_torch import platforms, processes, pte
from pyjvm_torch.errors import Error, SetupError
from pyjvm_torch.profiling import etdump
from pyjvm_torch.pte import records
from pyjvm_torch.targets import Runtime, Target
from pyjvm_torch.terminal import aligned
from pyjvm_torch.toolchain.launch import worker_python

# The wheels of earlier releases were built without the tracer. This one runs their files.
TRACING_TARGET = Target.parse("executorch:1.6.0")
# These compute with sizes or give memory another shape, which no backend would do faster.
_BOOKKEEPING = ("executorch_prim::", "aten::sym_")


@dataclass(frozen=True)
class OperatorTime:
    name: str
    is_delegated: bool
    # In one call of the method: how often it runs, and the median of the seconds that this takes.
    count: int
    seconds: float
    # Why XNNPACK does not run it, if that is known.
    reason: str = ""


@dataclass(frozen=True)
class Profile:
    method: pte.Method
    target: Target
    threads: int
    calls: int
    seconds: float
    # The slowest first.
    operators: list[OperatorTime]
    has_reasons: bool

    def lines(self) -> Iterator[str]:
        timed = f"ExecuTorch {TRACING_TARGET.release}"
        yield (
            f"Profile of {self.method.name}: {_milliseconds(self.seconds)} a call, the median of "
            f"{self.calls} calls on {timed} with {self.threads} thread(s)."
        )
        if self.target.release != TRACING_TARGET.release:
            yield f"The target is {self.target}, but only the desktop build of {timed} can time operators."
        yield "A desktop's times are not a phone's: use them to see which operators matter."
        yield ""
        yield from aligned(self._table())
        yield ""
        delegated = sum(each.seconds for each in self.operators if each.is_delegated)
        plain = [each for each in self.operators if not each.is_delegated]
        if parts := sum(self.method.backends.values()):
            yield (
                f"XNNPACK runs {parts} part(s) of the method, in {self._share(delegated)} of the time. "
                f"Plain kernels take {self._share(sum(each.seconds for each in plain))}."
            )
        else:
            yield "XNNPACK runs nothing here, and plain kernels are often many times slower."
        if plain and not self.has_reasons:
            yield "Only a file from pyjvm-torch's export or migrate tells why an operator was left out."
        yield (
            f"Planned memory: {tqdm.format_sizeof(self.method.planned_bytes, 'B')} for inputs, outputs and "
            "the values between operators. Weights and XNNPACK's own buffers come on top."
        )

    def _table(self) -> list[list[str]]:
        rows = [
            [
                each.name,
                "XNNPACK" if each.is_delegated else "plain",
                str(each.count),
                _milliseconds(each.seconds),
                self._share(each.seconds),
                each.reason,
            ]
            for each in self.operators
        ]
        rest = max(0.0, self.seconds - sum(each.seconds for each in self.operators))
        between = ["between operators", "", "", _milliseconds(rest), self._share(rest), ""]
        why = "why not XNNPACK" if any(each.reason for each in self.operators) else ""
        return [["operator", "kernel", "count", "time", "share", why], *rows, between]

    def _share(self, seconds: float) -> str:
        return f"{seconds / self.seconds:.1%}"


def profile(path: Path, program: pte.Program, method: str, inputs: Sequence[Any], target: Target) -> Profile:
    """``target`` is the app's, which need not be the one that is timed."""
    dump, threads = _trace(path, method, inputs)
    # The first call also sets XNNPACK up.
    calls = list(etdump.calls_in(dump))[1:]
    reasons = records.left_out_in(program.records, method)
    full_names = {name.partition("::")[2]: name for name in program.methods[method].operators}
    operators = []
    for operator in dict.fromkeys(operator for call in calls for operator in call.operators):
        runs = [call.operators[operator] for call in calls]
        name, reason = operator.name, ""
        if not operator.is_delegated:
            name = full_names.get(name, name)
            reason = (reasons or {}).get(operator.name.partition(".")[0], "")
            reason = "it only handles sizes and shapes" if name.startswith(_BOOKKEEPING) else reason
        seconds = statistics.median(map(sum, runs))
        operators.append(OperatorTime(name, operator.is_delegated, max(map(len, runs)), seconds, reason))
    operators.sort(key=lambda each: -each.seconds)
    seconds = statistics.median(call.seconds for call in calls)
    return Profile(
        program.methods[method], target, threads, len(calls), seconds, operators, reasons is not None
    )


def _trace(path: Path, method: str, inputs: Sequence[Any]) -> tuple[bytes, int]:
    """The tracer's file, and the number of threads."""
    with platforms.temporary_folder() as folder, platforms.for_native_code(path) as model:
        arguments, dump = Path(folder, "inputs.npz"), Path(folder, "events.etdp")
        named: dict[str, Any] = {
            f"{'tensor' if hasattr(each, 'shape') else 'number'}{at}": np.asarray(each)
            for at, each in enumerate(inputs)
        }
        np.savez(arguments, **named)
        python = worker_python(Runtime.RELEASE, TRACING_TARGET)
        try:
            threads = processes.call(python, "profiling.tracer:trace", model, method, arguments, dump)
        except (processes.Crash, Error) as failure:
            raise SetupError(
                f"ExecuTorch {TRACING_TARGET.release}, whose desktop build has the event tracer, cannot call "
                f"{method} again and again.\n{failure}",
                "Profile a form of the model that needs no other kernels, and that takes a call twice.",
            ) from None
        return dump.read_bytes(), threads


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.3f} ms"
