"""Findings with the place that they are about."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from pyjvm_torch.findings import Finding
from pyjvm_torch.targets import Target


@dataclass(frozen=True)
class CheckReport:
    """The findings about one model, or one place in the app."""

    path: Path
    findings: list[Finding]
    # Set for a model.
    target: Target | None = None
    line: int | None = None
    # Set if the fault is that the code cannot open this asset.
    asset: str = ""
    # For a fault in a call: a byte of the file that lies within that call.
    offset: int | None = None


def at(
    path: Path, line: int | None, finding: Finding, asset: str = "", offset: int | None = None
) -> CheckReport:
    return CheckReport(path, [finding], line=line, asset=asset, offset=offset)


def unread(path: Path, line: int | None, cause: str, fix: str) -> CheckReport:
    """For a part of the app that the check could not see."""
    return at(path, line, Finding("unread", cause, fix, "warning"))
