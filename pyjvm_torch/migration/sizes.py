"""Sizes that vary: their declared bounds, and what follows from them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch

from pyjvm_torch.migration.refusal import NeedsValue, Unconvertible, dynamic_option
from pyjvm_torch.torch_internals import ValueRanges, assume, bound_sympy
from pyjvm_torch.torch_internals.sizes import MOST_COMBINATIONS, Axis, outcomes_of, upper_bound


@dataclass(frozen=True)
class BoundedAxis(Axis):
    """One dimension of one input that may have any size from ``low`` to ``high``."""

    path: str
    low: int
    high: int

    def __str__(self) -> str:
        return f"{self.path}:{self.dimension}={self.low}..{self.high}"


def largest_size(size: Any) -> int:
    if math.isinf(largest := upper_bound(size)):
        raise NeedsValue("needs a bound for a size that depends on a tensor's values")
    return int(largest)


class SymbolicSizes:
    """The axes of one export, as torch's symbols."""

    def __init__(self, axes: Iterable[BoundedAxis], inputs: Sequence[torch.Tensor]) -> None:
        self.by_axis: dict[BoundedAxis, Any] = {
            axis: inputs[axis.input].size(axis.dimension) for axis in axes
        }
        self._axes = {size.node.expr: axis for axis, size in self.by_axis.items()}
        self._ranges = {symbol: ValueRanges(axis.low, axis.high) for symbol, axis in self._axes.items()}
        self._decided: dict[Any, bool | None] = {}
        for axis, size in self.by_axis.items():
            assume(size <= axis.high)

    def decide(self, condition: Any) -> bool | None:
        """The condition's value if it is the same for all declared sizes, and else None."""
        if not isinstance(condition, torch.SymBool):
            return bool(condition)
        expression = condition.node.expr
        if expression not in self._decided:
            self._decided[expression] = self._decide(expression)
        return self._decided[expression]

    def bound(self, result: torch.Tensor, alternatives: Sequence[torch.Tensor]) -> None:
        """Say that a branch's result has no other sizes than its sides give. Memory is planned by that."""
        for size, *either in zip(result.shape, *(each.shape for each in alternatives), strict=True):
            if isinstance(size, torch.SymInt) and size.node.hint is None:
                ranges = size.node.shape_env.var_to_range | self._ranges
                bounds = [bound_sympy(sympy.sympify(each), ranges) for each in either]
                if (largest := max(each.upper for each in bounds)).is_Integer:
                    assume(size <= int(largest))
                if (smallest := min(each.lower for each in bounds)).is_Integer:
                    assume(size >= int(smallest))

    def check_still_vary(self) -> None:
        for axis, size in self.by_axis.items():
            if size.node.expr.is_number:
                raise Unconvertible(
                    f"works only if dimension {axis.dimension} of {axis.path} is {size.node.expr}, and that "
                    f"size was declared to vary from {axis.low} to {axis.high}",
                    f"Leave {axis} out of {dynamic_option()}, and resize or pad that input in the app.",
                )

    def _decide(self, expression: Any) -> bool | None:
        if not expression.free_symbols <= self._axes.keys():
            return None
        bounds = bound_sympy(expression, self._ranges)
        if bounds.is_singleton():
            return bool(bounds.lower)
        axes = {symbol: self._axes[symbol] for symbol in expression.free_symbols}
        choices = {symbol: range(axis.low, axis.high + 1) for symbol, axis in axes.items()}
        if math.prod(map(len, choices.values())) > MOST_COMBINATIONS:
            return None
        outcomes = {holds for _, holds in outcomes_of(expression, choices)}
        return outcomes.pop() if len(outcomes) == 1 else None
