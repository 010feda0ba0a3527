"""Reads the nodes of a TorchScript graph."""

from __future__ import annotations

import os
import re
from pathlib import Path

import torch

from pyjvm_torch.files import PACKAGE

_LIBRARIES = tuple(f"{folder}{os.sep}" for folder in (Path(torch.__file__).parent, PACKAGE))
# Where a saved module keeps the code that TorchScript printed for it.
_PRINTED = "code/__torch__"
_ADVICE = {
    "aten::flatten": "Where the tensor is NHWC, call .contiguous() on it first.",
    "aten::batch_norm": "It is converted only where it follows a convolution, into which it is folded.",
    "aten::_convolution_mode": 'Give the padding as numbers, not as "same" or "valid".',
}


def describe(node: torch.Node) -> str:
    """Its operator, and the innermost line of the user's own code that it came from."""
    scripted = re.findall(r'File "(.+)", line (\d+)', str(node.sourceRange()))
    own = [
        (path, line) for path, line in _stack(node) + scripted if not path.startswith((*_LIBRARIES, _PRINTED))
    ]
    return f"{node.kind()} at {':'.join(own[0])}" if own else node.kind()


def advice(node: torch.Node) -> str:
    """What usually helps when the converter refuses this node, if anything does."""
    if not _stack(node):
        return "If the model was scripted, trace it instead: a trace leaves out branches and shape checks."
    return _ADVICE.get(node.kind(), "")


def _stack(node: torch.Node) -> list[tuple[str, str]]:
    """The files and lines of the Python calls under which it was traced."""
    return re.findall(r"^(.+)\((\d+)\): ", str(node.sourceRange()), re.MULTILINE)


def schema_of(node: torch.Node) -> torch.FunctionSchema:
    return torch._C.parse_schema(node.schema())
