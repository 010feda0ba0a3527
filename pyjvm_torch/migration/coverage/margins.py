"""Runs a converted method in this process, and measures how near each branch came to going the other way.

A flag's margin is positive if the flag is true. Its size is how far a compared value is from changing that.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.utils.weak import WeakIdKeyDictionary

from pyjvm_torch.migration.graph.places import REQUIREMENT, source_of

_SIGNS = {"gt": 1, "ge": 1, "lt": -1, "le": -1}
_UNCHANGING = (
    "clone",
    "to",
    "_to_copy",
    "reshape",
    "view",
    "squeeze",
    "detach",
    "detach_",
    "lift_fresh_copy",
)
_JOINING = {
    **dict.fromkeys(("bitwise_and", "logical_and", "__and__"), torch.minimum),
    **dict.fromkeys(("bitwise_or", "logical_or", "__or__"), torch.maximum),
}
# The values of a method's buffers and constants, in the order of the program's inputs.
State = list[Tensor]


class Side(NamedTuple):
    """``node`` is the branch in TorchScript."""

    node: Any
    is_true: bool
    only_raises: bool = False


@dataclass
class Run:
    state_after: State
    has_raised: bool = False
    taken: set[Side] = field(default_factory=set)
    # For each side that a branch did not take, how far off it was. Zero or more, and None if unknown.
    distances: dict[Side, Tensor | None] = field(default_factory=dict)
    # The single numbers that were compared with something.
    thresholds: set[float] = field(default_factory=set)


class MarginRunner:
    def __init__(self, program: ExportedProgram, nodes: Sequence[Any]) -> None:
        self._module, self._nodes = program.graph_module, nodes
        held: dict[Any, Any] = {**program.constants, **program.state_dict}
        targets = [spec.target for spec in program.graph_signature.input_specs if spec.target]
        self.first_state: State = [held[target].detach() for target in targets]
        self._is_buffer = [target in program.graph_signature.buffers for target in targets]

    def __call__(self, state: State, inputs: Sequence[Tensor]) -> Run:
        """The distances have gradients for the inputs that ask for them."""
        own = [
            each.detach().clone() if is_buffer else each
            for each, is_buffer in zip(state, self._is_buffer, strict=True)
        ]
        run = Run(own)
        try:
            with torch.enable_grad():
                _Watcher(self._module, self._nodes, run, WeakIdKeyDictionary()).run(*own, *inputs)
        except (RuntimeError, IndexError):
            run.state_after, run.has_raised = state, True
        return run


class _Watcher(torch.fx.Interpreter):
    def __init__(self, module: Any, nodes: Sequence[Any], run: Run, margins: Any) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self._nodes, self._run, self._margins = nodes, run, margins

    def run_node(self, node: torch.fx.Node) -> Any:
        arguments, _ = self.fetch_args_kwargs_from_env(node)
        if node.target is torch.ops.higher_order.cond:
            flag, if_true, if_false, operands = arguments
            self._note(node, flag, is_requirement=False)
            return _Watcher(if_true if flag else if_false, self._nodes, self._run, self._margins).run(
                *operands
            )
        result = super().run_node(node)
        if isinstance(result, Tensor) and (schema := getattr(node.target, "_schema", None)):
            with contextlib.suppress(RuntimeError):
                if (margin := self._margin(schema.name.partition("::")[2], arguments, result)) is not None:
                    self._margins[result] = margin
            if REQUIREMENT in node.meta.get("custom", {}):
                self._note(node, result, is_requirement=True)
        return result

    def _note(self, node: torch.fx.Node, flag: Tensor, *, is_requirement: bool) -> None:
        branch, is_true = source_of(node, self._nodes), bool(flag)
        self._run.taken.add(Side(branch, is_true, is_requirement and not is_true))
        other = Side(branch, not is_true, is_requirement and is_true)
        margin, earlier = self._margins.get(flag), self._run.distances.get(other)
        distance = None if margin is None else margin.reshape(()) * (1 if is_true else -1)
        # In a loop, the nearest round counts.
        if earlier is None or (distance is not None and distance < earlier):
            self._run.distances[other] = distance

    def _margin(self, name: str, arguments: Any, result: Tensor) -> Tensor | None:
        known = [self._margins.get(each) if isinstance(each, Tensor) else None for each in arguments[:2]]
        first = known[0] if known else None
        if name in (*_SIGNS, "eq", "ne"):
            one, other = (torch.as_tensor(each).double() for each in arguments)
            self._run.thresholds.update(each.item() for each in (one, other) if each.numel() == 1)
            if name in _SIGNS:
                return (one - other) * _SIGNS[name]
            return (one - other).abs() * (1 if name == "ne" else -1)
        if first is None:
            return None
        if name in _UNCHANGING:
            margin: Tensor = first.reshape(result.shape)
            return margin
        if name in ("logical_not", "bitwise_not"):
            return torch.neg(first)
        if name in ("any", "all") and result.numel() == 1:
            return torch.max(first) if name == "any" else torch.min(first)
        return _JOINING[name](first, known[1]) if name in _JOINING and known[1] is not None else None
