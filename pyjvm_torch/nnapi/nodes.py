"""Reads the nodes of a TorchScript graph."""

from __future__ import annotations

import torch

from pyjvm_torch.torch_internals.source_lines import authors_line, lines_in, traced_lines_in

_ADVICE = {
    "aten::flatten": "Where the tensor is NHWC, call .contiguous() on it first.",
    "aten::batch_norm": "It is converted only where it follows a convolution, into which it is folded.",
    "aten::_convolution_mode": 'Give the padding as numbers, not as "same" or "valid".',
}


def describe(node: torch.Node) -> str:
    """Its operator, and the innermost line of the user's own code that it came from."""
    line = authors_line(lines_in(str(node.sourceRange())))
    return f"{node.kind()} at {line}" if line and not line.is_torchs else node.kind()


def advice(node: torch.Node) -> str:
    """What usually helps when the converter refuses this node, if anything does."""
    if not traced_lines_in(str(node.sourceRange())):
        return "If the model was scripted, trace it instead: a trace leaves out branches and shape checks."
    return _ADVICE.get(node.kind(), "")
