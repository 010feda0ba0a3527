"""Finds the line of the user's code in the stacks that torch keeps with the nodes of a graph."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

_PYTHON_FORM = re.compile(r'^ *File "(.+?)", line (\d+)', re.MULTILINE)
_TRACER_FORM = re.compile(r"^(.+?)\((\d+)\): \S+$", re.MULTILINE)
_TORCH = re.compile(r"(^|[/\\])torch[/\\]")
# Our own code, and the code that TorchScript prints into a saved module.
_GENERATED = re.compile(r"(^|[/\\])pyjvm_torch[/\\]|^code/__torch__")
_TRACER = re.compile(r"[/\\]torch[/\\]jit[/\\]_trace")


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"

    @property
    def is_torchs(self) -> bool:
        return bool(_TORCH.search(self.file))


def lines_in(stack: str) -> list[Line]:
    """The lines that a stack names, in its own order. It may come from scripting, tracing or torch.export."""
    return [Line(file, int(number)) for file, number in _PYTHON_FORM.findall(stack)] or traced_lines_in(stack)


def traced_lines_in(stack: str) -> list[Line]:
    """The Python calls under which a node was traced, innermost first. A scripted node has none."""
    return [Line(file, int(number)) for file, number in _TRACER_FORM.findall(stack)]


def authors_line(innermost_first: Iterable[Line]) -> Line | None:
    """The innermost line of the model's own code, or else of torch's layers."""
    lines = []
    for line in innermost_first:
        # A trace's stack goes on into the code that started the trace.
        if _TRACER.search(line.file):
            break
        if not _GENERATED.search(line.file):
            lines.append(line)
    return min(lines, key=lambda line: line.is_torchs, default=None)
