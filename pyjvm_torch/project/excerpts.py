"""Shows a place in a Java or Kotlin file: its path, and the lines that lead up to it."""

from __future__ import annotations

import os
from pathlib import Path

from pyjvm_torch.project.source import Source


def display(path: Path, base: Path) -> str:
    return Path(os.path.relpath(path, base)).as_posix() if path.anchor == base.anchor else str(path)


def excerpt(source: Source, line: int, before: int) -> list[str]:
    first = max(1, line - before)
    shown = enumerate(source.text.split("\n")[first - 1 : line], start=first)
    return [f"{'>' if number == line else ' '} {number:4} | {text}".rstrip() for number, text in shown]
