"""Makes a desktop torch follow a phone's build, where that depends on the tensors of a call.

A guard is a few lines of TorchScript that we put into the loaded copy of a model, beside one operator. It
sees the tensors that really reach the operator, and throws or gives the result the phone's strides. So no
Python runs during a call, and a model pays only for the operators that it has.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pyjvm_torch.engine.torchscript.guards import compiling, table
from pyjvm_torch.ptl.flow.program import Site
from pyjvm_torch.ptl.patches.bytecode import Argument, Guard, Special, runs_after
from pyjvm_torch.targets import Target


def for_bytecode(target: Target, site: Site) -> Guard | None:
    call = table.call_for(site.operator, site.argument_count, target)
    if call is None:
        return None
    count = site.argument_count or len(table.parameters(site.operator))
    return Guard(compiling.bytecode(call.function), call.operands, count)


def add_to_graphs(target: Target, graphs: Iterable[Any]) -> None:
    """For the full JIT. None of the graphs may have run yet."""
    memory = None
    for graph in graphs:
        for node in [node for kind in table.guarded_names(target) for node in graph.findAllNodes(kind)]:
            call = table.call_for(node.schema().partition("(")[0], None, target)
            if call is None:
                continue
            if memory is None and Special.MEMORY in call.operands:
                memory = _insert_constant(graph, {0: 0.0}, node)
            _insert(graph, node, call, memory)


def _insert(graph: Any, node: Any, call: table.GuardCall, memory: Any) -> None:
    guard = compiling.graph(call.function)
    users = [use.user for use in node.output().uses()] if Special.RESULT in call.operands else []
    # New nodes go before this one, which is removed at the end.
    marker = graph.create("prim::Constant")
    (marker.insertAfter if runs_after(call.operands) else marker.insertBefore)(node)

    values = {}
    for formal, operand in zip(guard.inputs(), call.operands):
        if isinstance(operand, Argument):
            value = node.inputsAt(operand.position)
        elif operand is Special.RESULT:
            value = node.output()
        elif operand is Special.MEMORY:
            value = graph.createClone(memory.node(), None).insertBefore(marker).output()
        else:
            value = _insert_constant(graph, operand.value, marker)
        values[formal.unique()] = value
    for original in guard.nodes():
        clone = graph.createClone(original, lambda value: values[value.unique()]).insertBefore(marker)
        values.update((old.unique(), new) for old, new in zip(original.outputs(), clone.outputs()))
    marker.destroy()
    for user in users:
        user.replaceInputWith(node.output(), values[next(guard.outputs()).unique()])


def _insert_constant(graph: Any, value: Any, before: Any) -> Any:
    constant = graph.insertConstant(value)
    constant.node().moveBefore(before)
    return constant
