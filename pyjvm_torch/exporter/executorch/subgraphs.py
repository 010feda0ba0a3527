"""Traces the bodies of ``torch.cond`` and ``scan``, which may use nothing but their operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing

from pyjvm_torch.torch_internals import reenter_make_fx


def trace(function: Callable[..., Any], operands: Sequence[Any]) -> GraphModule:
    with disable_proxy_modes_tracing():
        graph: GraphModule = reenter_make_fx(function)(*operands)
    return graph


def constants_as_operands(*graphs: GraphModule) -> list[torch.Tensor]:
    """Give each graph a further operand for every constant that any of them holds, and return those."""
    uses = [
        (module, node, constant)
        for module in graphs
        for node in module.graph.find_nodes(op="get_attr")
        if isinstance(constant := getattr(module, node.target), torch.Tensor)
    ]
    constants = {id(constant): constant for _, _, constant in uses}
    for module in graphs:
        graph = module.graph
        with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
            operands = {key: graph.placeholder(f"constant_{index}") for index, key in enumerate(constants)}
        for owner, node, constant in uses:
            if owner is module:
                node.replace_all_uses_with(operands[id(constant)])
                graph.erase_node(node)
                if hasattr(module, node.target):
                    delattr(module, node.target)
        module.recompile()
    return list(constants.values())
