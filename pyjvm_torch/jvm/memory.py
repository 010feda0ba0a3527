"""Measures the memory that a model takes, in the process that runs it."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from pyjvm_torch import platforms, pte
from pyjvm_torch.findings import Refusal
from pyjvm_torch.jvm.classes import java_errors
from pyjvm_torch.jvm.owner import start_worker
from pyjvm_torch.pte.memory import LARGE, advice, amount
from pyjvm_torch.targets import Runtime, Target

_RESET_THE_PEAK = "5"


class Memory(NamedTuple):
    """The most memory that loading a model and calling it added to the runtime's process."""

    # In bytes. None on a platform that cannot measure it.
    peak: int | None = None
    # Set above 1 GB, with the likely cause and what to do.
    warning: str = ""

    def __str__(self) -> str:
        if self.peak is None:
            return "not measured, since this platform cannot"
        return f"{amount(self.peak)} at its peak on this desktop"


class MemoryWatch:
    """Watches a runtime from now on. Only Linux lets a process's peak be set back, so only there."""

    def __init__(self, target: Target, runtime: Runtime) -> None:
        self._before = None
        if platforms.IS_LINUX:
            self._process = Path("/proc", str(_process_of(target, runtime)))
            with contextlib.suppress(OSError):
                # A worker in a container knows its process by a number that is another's here.
                if os.getpid() in (self._status("Pid"), self._status("PPid")):
                    (self._process / "clear_refs").write_text(_RESET_THE_PEAK)
                    self._before = self._status("VmHWM")

    def _status(self, key: str) -> int | None:
        found = re.search(rf"^{key}:\s*(\d+)", (self._process / "status").read_text(), re.MULTILINE)
        return int(found[1]) if found else None

    def peak(self) -> int | None:
        """How far the process has grown at most, in bytes."""
        with contextlib.suppress(OSError):
            if self._before is not None and (kilobytes := self._status("VmHWM")):
                return max(0, kilobytes - self._before) * 1024
        return None

    def memory_of(self, model: Path) -> Memory:
        """The peak, where this model is all that has run since the watch began."""
        if (peak := self.peak()) is None or peak <= LARGE:
            return Memory(peak)
        cause = f"{model.name} takes {amount(peak)} of memory, for which Android may end the app."
        return Memory(peak, f"{cause} {_advice_for(model, peak)}")


def _process_of(target: Target, runtime: Runtime) -> int:
    """The answer comes once the runtime has loaded its libraries, so those are not counted as the model's."""
    import jpype

    start_worker(target, runtime)
    with java_errors():
        settings = jpype.JClass("pyjvm.host.Settings")(str(target), str(runtime))
        return int(jpype.JClass("pyjvm.host.Engines").describe(settings, "process").toLong())


def _advice_for(model: Path, peak: int) -> str:
    with contextlib.suppress(Refusal, ValueError):
        method = max(pte.read_program(model).methods.values(), key=lambda each: each.tensor_bytes)
        if method.tensor_bytes > model.stat().st_size:
            return advice(method)
    # A runtime may hold the weights twice: as they are in the file, and packed for its kernels.
    if model.stat().st_size > peak / 4:
        return "Much of that is its weights, so quantise it or choose a smaller model."
    return "Give it smaller inputs, or quantise it."
