"""Names the layer that a node belongs to."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import Any

import torch

from pyjvm_torch.torch_internals.script_graph import module_of
from pyjvm_torch.torch_internals.source_lines import authors_line, lines_in

# Each node of an exported program has the index of its TorchScript node under this key.
ANNOTATION = "torchscript_node"
# This key marks the flag that says whether a branch has taken its side that does not raise.
REQUIREMENT = "requirement"
_MARKED_LINE = re.compile(r"^(.*)\n *~+ <--- HERE", re.MULTILINE)


def layer_of(node: Any) -> str:
    """Its module's path where the file still has one, and else its position. Then its source line."""
    path = module_of(node)
    layer = f"the layer {path}" if path else f"step {_position(node)} of the method"
    line = authors_line(lines_in(node.sourceRange()))
    # The file may have been made on another system, and this reads the paths of both kinds.
    return f"{layer} ({PureWindowsPath(line.file).name}:{line.number})" if line else layer


def condition_of(branch: Any) -> str:
    """The line of source that computes it. Without debug records, that is the line as the file holds it."""
    node = branch.input().node()
    while node.kind() == "aten::Bool":
        node = node.input().node()
    found = _MARKED_LINE.search(node.sourceRange() if node.inputsSize() else branch.sourceRange())
    return re.sub(r"^(el)?if |:$", "", found[1].strip()) if found else str(node.kind())


def source_of(node: torch.fx.Node, nodes: Sequence[Any]) -> Any:
    """The TorchScript node that one of an exported program came from, or None."""
    index = node.meta.get("custom", {}).get(ANNOTATION)
    return nodes[index] if index is not None and nodes else None


def _position(node: Any) -> int:
    while outer := node.owningBlock().owningNode():
        node = outer
    steps = [each for each in node.owningBlock().nodes() if each.kind() != "prim::Constant"]
    return steps.index(node) + 1 if node in steps else 1
