"""Reads the nodes of a TorchScript graph."""

from __future__ import annotations

import os
import re
from pathlib import Path

import torch

from pyjvm_torch.files import PACKAGE

_LIBRARIES = tuple(f"{folder}{os.sep}" for folder in (Path(torch.__file__).parent, PACKAGE))


def describe(node: torch.Node) -> str:
    """Its operator, and the innermost line of the user's own code that it came from."""
    origin = str(node.sourceRange())
    traced = re.findall(r"^(.+)\((\d+)\): ", origin, re.MULTILINE)
    scripted = re.findall(r'File "(.+)", line (\d+)', origin)
    lines = [f"{path}:{line}" for path, line in traced + scripted if not path.startswith(_LIBRARIES)]
    return f"{node.kind()} at {lines[0]}" if lines else node.kind()


def schema_of(node: torch.Node) -> torch.FunctionSchema:
    return torch._C.parse_schema(node.schema())
