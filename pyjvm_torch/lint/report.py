"""Findings with the place that they are about."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from pyjvm_torch.findings import Finding
from pyjvm_torch.targets import Target


@dataclass(frozen=True)
class Report:
    """The findings about one model, or one place in the app."""

    path: Path
    findings: list[Finding]
    # Set for a model.
    target: Target | None = None
    line: int | None = None


def at(path: Path, line: int | None, finding: Finding) -> Report:
    return Report(path, [finding], line=line)


def unread(path: Path, line: int | None, cause: str, fix: str) -> Report:
    """For a part of the app that the check could not see."""
    return at(path, line, Finding("unread", cause, fix, "warning"))
