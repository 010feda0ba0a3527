"""What an export checked, repaired and left unchecked."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

_WAYS = {"trace": "traced", "script": "scripted", "given": "given as TorchScript"}


class Stage(NamedTuple):
    name: str
    largest_error: float | None = None
    # The reason, for a stage that was not run.
    not_run: str | None = None

    def __str__(self) -> str:
        outcome = (
            f"not run: {self.not_run}" if self.not_run else f"ok, largest error {self.largest_error:.2g}"
        )
        return f"{self.name:<9}{outcome}"


@dataclass(repr=False)
class Report:
    path: Path
    target: str
    golden: Path | None = None
    # "trace", "script", or "given" for a module that was TorchScript already.
    how: str = ""
    calls: int = 0
    probes: int = 0
    stages: list[Stage] = field(default_factory=list)
    # The optimiser's passes that changed the results.
    left_out: list[str] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        oracle = "its source" if self.how == "given" else "eager PyTorch"
        remarks = [*(f"Repaired: {text}" for text in self.repairs), *(f"Note: {text}" for text in self.notes)]
        return "\n".join(
            [
                f"{self.path} matches {oracle} on {self.target} "
                f"({_WAYS[self.how]}; calls: {self.calls}, probes: {self.probes}).",
                *(f"  {stage}" for stage in self.stages),
                *(textwrap.indent(remark, "  ").lstrip() for remark in remarks),
            ]
        )
