"""What an export checked, repaired and left unchecked."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import torch

from pyjvm_torch.jvm.memory import Memory

_WAYS = {
    "trace": "traced",
    "script": "scripted",
    "given": "given as TorchScript",
    "export": "captured by torch.export",
}

# A file gains next to nothing if it keeps this much of the float file's size and time.
_LITTLE_GAIN = 0.8
# Two timings of one file differ by less than this.
_SLOWER = 1.15
# In seconds. A shorter call is mostly the way to the runtime and back.
_SHORTEST_CALL = 1e-3


class Stage(NamedTuple):
    name: str
    # Among the given calls. A probe's values may be of any size.
    largest_error: float | None = None
    # The reason, for a stage that was not run.
    not_run: str | None = None

    def __str__(self) -> str:
        outcome = (
            f"not run: {self.not_run}" if self.not_run else f"ok, largest error {self.largest_error:.2g}"
        )
        return f"{self.name:<9}{outcome}"


@dataclass(frozen=True)
class Int8:
    """What ``int8=`` did, and how the file compares with the float model."""

    # How many layers run in int8, and the names of those that stayed float because int8 hurts them.
    layers: int
    float_layers: list[str]
    # In bytes, and in seconds through Java on this desktop. The float file is not written.
    size: int
    float_size: int
    call_seconds: float = 0.0
    float_call_seconds: float = 0.0
    # False if the machine was so busy that the times say little.
    is_timing_steady: bool = True
    # How many samples judged the file. The search used none of them.
    samples: int = 0
    # The worst of all outputs: the channel error, the fraction of top classes or integers that stayed the
    # same, and the cosine of an embedding. The last two are None where no output is of that kind.
    channel_error: float = 0.0
    same: float | None = None
    cosine: float | None = None
    # The same in words, for each output.
    agreement: dict[str, str] = field(default_factory=dict)

    @property
    def shortfall(self) -> str | None:
        """A clause for the headline, if int8 was not worth it."""
        if not self.layers:
            why = "it hurts every layer" if self.float_layers else "no layer can use it"
            return f"int8 gains nothing, since {why}, and so this is the float file"
        size, time = self.size / self.float_size, self.call_seconds / self.float_call_seconds
        if size > _LITTLE_GAIN and (time > _LITTLE_GAIN or not self.is_timing_steady):
            return f"int8 gains next to nothing, since the file {self._ratios}"
        is_slower = self.is_timing_steady and time > _SLOWER and self.call_seconds > _SHORTEST_CALL
        return f"it takes {time:.2f}x the float file's time on this desktop" if is_slower else None

    @property
    def _ratios(self) -> str:
        size, time = self.size / self.float_size, self.call_seconds / self.float_call_seconds
        timing = (
            f"takes {time:.2f}x the time" if self.is_timing_steady else "its time varied too much to compare"
        )
        return f"has {size:.2f}x the size and {timing}"

    def lines(self) -> Iterator[str]:
        if self.layers:
            time = milliseconds(self.float_call_seconds)
            yield f"float    {_bytes(self.float_size)} and {time}, so the file {self._ratios}"
        kept = f"; left in float: {', '.join(self.float_layers)}" if self.float_layers else ""
        yield f"int8     {self.layers} of {self.layers + len(self.float_layers)} layers{kept}"
        for name, text in self.agreement.items():
            yield f"judged   {name}: {text}"


@dataclass(repr=False)
class Report:
    """What ``export`` returns. ``print`` shows what was checked, repaired and left unchecked."""

    path: Path
    target: str
    golden: Path | None = None
    # "trace", "script", "export" for ExecuTorch, or "given" for a module that was TorchScript already.
    how: str = ""
    calls: int = 0
    probes: int = 0
    stages: list[Stage] = field(default_factory=list)
    # The optimiser's passes that changed the results.
    left_out: list[str] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # A sentence for each safeguard that this export could not apply.
    not_checked: list[str] = field(default_factory=list)
    # For ExecuTorch: how often each operator runs outside XNNPACK.
    not_delegated: dict[str, int] = field(default_factory=dict)
    # What ran the file, if not this environment's torch.
    ran_on: str = ""
    # A remark for the headline, if the allowance for rounding is large.
    rounding: str = ""
    # For a quantised model, a clause for each measure by which it is further from float than the goal allows.
    missed: list[str] = field(default_factory=list)
    # Whether the module was given with PT2E's roundings, so that its results are not the float model's.
    is_quantized_module: bool = False
    # None unless ``int8=`` was given.
    int8: Int8 | None = None
    # How many layers were compared with eager PyTorch.
    layers: int = 0
    # The file's, in bytes.
    size: int = 0
    # The first call, with its parameters in the order that Java passes them, and its time through Java.
    call: str = ""
    call_seconds: float = 0.0
    # What loading the file and calling it took. None if it did not run here.
    memory: Memory | None = None

    @property
    def did_run(self) -> bool:
        """False for a file that only a device can run."""
        return not any(stage.name == "java" and stage.not_run for stage in self.stages)

    def __repr__(self) -> str:
        oracle = "its source" if self.how == "given" else "eager PyTorch"
        oracle = "the quantised module" if self.is_quantized_module else oracle
        host = "ExecuTorch" if self.how == "export" else f"torch {torch.__version__}"
        ran_on = self.ran_on or f"this environment's {host}"
        counts = f"{_WAYS[self.how]}; calls: {self.calls}, probes: {self.probes}"
        missed = self.missed and f"it is further from float than the goal allows: {'; '.join(self.missed)}"
        caveats = [each for each in (missed, self.int8 and self.int8.shortfall, self.rounding) if each]
        caveat = f", but {', and '.join(caveats)}" if caveats else ""
        did_run = self.did_run
        verdict = f"matches {oracle} on {ran_on}" if did_run else "did not run here, so test it on a device"
        if self.int8 and self.int8.layers:
            verdict = f"follows the float model in int8 on {ran_on}"
            counts += f", samples judged: {self.int8.samples}"
        lines = list(map(str, self.stages))
        if self.layers:
            lines.append(f"layers   ok, {self.layers} compared")
        if self.size:
            time = f" takes {milliseconds(self.call_seconds)} on this desktop" if did_run else ""
            lines.append(f"file     {_bytes(self.size)}; {self.call}{time}")
        if self.int8:
            lines += self.int8.lines()
        if self.memory:
            lines.append(f"memory   {self.memory}")
        remarks = [
            *([f"Warning: {self.memory.warning}"] if self.memory and self.memory.warning else []),
            *(f"Repaired: {text}" for text in self.repairs),
            *(f"Note: {text}" for text in self.notes),
            *(f"Not checked: {text}" for text in self.not_checked),
        ]
        return "\n".join(
            [
                f"{self.path} {verdict} ({counts}){caveat}.",
                *(f"  {line}" for line in lines),
                *(textwrap.indent(remark, "  ").lstrip() for remark in remarks),
            ]
        )


def _bytes(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def milliseconds(seconds: float) -> str:
    return f"{float(f'{seconds * 1000:.3g}'):g} ms"
