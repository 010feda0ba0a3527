"""A branch whose condition is known only when the model runs becomes ``torch.cond``.

If one side only raises, the branch becomes a requirement instead, which the file checks in each call.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch.fx import traceback

from pyjvm_torch.exporter.executorch import subgraphs
from pyjvm_torch.migration.graph.merging import Merge, Side
from pyjvm_torch.migration.graph.places import REQUIREMENT
from pyjvm_torch.migration.values import Number, RunTimeText, children, is_traced

if TYPE_CHECKING:
    from pyjvm_torch.migration.graph.evaluator import Evaluator, Scope


class Raised(Exception):
    """The model raises an exception."""


class Branch:
    def __init__(self, evaluator: Evaluator, node: Any, scope: Scope) -> None:
        self._evaluator = evaluator
        self._node = node
        self._scope = scope
        self._blocks = list(node.blocks())
        used = {key: scope[key] for block in self._blocks for key in _uses(block) if key in scope}
        self._outside = (used, evaluator.attributes.changeable())
        self._operands = list({id(each): each for each in _operands_in(self._outside)}.values())
        # The index of the side that is being run.
        self._running = 0

    def evaluate(self, condition: Number) -> list[Any]:
        evaluator = self._evaluator
        evaluator.memory.read(self._outside)
        try:
            merge, graphs = self._trace()
        except Raised:
            is_taken = self._running == 1
            with traceback.annotate({REQUIREMENT: True}):
                holds = condition.tensor.clone() if is_taken else condition.tensor.logical_not()
            evaluator.require(Number(holds))
            return evaluator.block(self._blocks[0 if is_taken else 1], self._scope)
        results: list[torch.Tensor] = []
        if merge.pairs:
            operands = (*self._operands, *subgraphs.constants_as_operands(*graphs))
            results = list(torch.ops.higher_order.cond(condition.tensor, *graphs, operands))
            evaluator.branches += 1
            outputs = (graph.graph.output_node().args[0] for graph in graphs)
            for result, *either in zip(results, *outputs, strict=True):
                evaluator.sizes.bound(result, [node.meta["val"] for node in either])
        evaluator.memory.node = self._node
        values, attributes, holds = merge.finish(results, condition.tensor)
        evaluator.attributes.values.update(attributes)
        evaluator.require(holds)
        return list(values)

    def _trace(self) -> tuple[Merge, list[Any]]:
        """Each side's outputs depend on the other's, so the second is traced before the first is finished."""
        memory = self._evaluator.memory
        merge, graphs = Merge(memory), []

        def taken(*operands: Any) -> tuple[torch.Tensor, ...]:
            with self._run(0, operands) as side:
                state = memory.freshness()
            graphs.append(subgraphs.trace(lambda *operands: other(side, operands), self._operands))
            with memory.in_a_branch(state):
                return merge.outputs(0)

        def other(first: Side, operands: tuple[Any, ...]) -> tuple[torch.Tensor, ...]:
            with self._run(1, operands) as side:
                merge.line_up(first, side)
                return merge.outputs(1)

        graphs.insert(0, subgraphs.trace(taken, self._operands))
        return merge, graphs

    @contextlib.contextmanager
    def _run(self, index: int, operands: tuple[Any, ...]) -> Iterator[Side]:
        evaluator, attributes = self._evaluator, self._evaluator.attributes
        self._running = index
        outer = attributes.values, evaluator.holds
        with evaluator.memory.in_a_branch():
            side = Side(evaluator.memory, self._operands, operands)
            used, changeable = (side.copy_items(each) for each in self._outside)
            attributes.values, evaluator.holds = attributes.values | changeable, True
            try:
                results = evaluator.block(self._blocks[index], used)
                attributes.note_state()
                side.values = (tuple(results), attributes.changeable(), evaluator.holds)
            finally:
                attributes.values, evaluator.holds = outer
            yield side


def _uses(block: Any) -> Iterator[int]:
    for node in block.nodes():
        yield from (value.unique() for value in node.inputs())
        for inner in node.blocks():
            yield from _uses(inner)
    yield from (value.unique() for value in block.outputs())


def _operands_in(value: Any) -> Iterator[Any]:
    if is_traced(value) and not isinstance(value, RunTimeText):
        yield value
    for child in children(value):
        yield from _operands_in(child)
