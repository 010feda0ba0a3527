"""Looks for inputs that take each side of each branch, by following how far a call is from taking it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pyjvm_torch.migration.coverage.margins import MarginRunner, Run, Side, State
from pyjvm_torch.migration.sizes import BoundedAxis
from pyjvm_torch.torch_internals.sizes import resized_inputs

Inputs = tuple[Tensor, ...]

_MOST_RUNS, _MOST_RUNS_FOR_A_SIDE = 600, 150
_MOST_REPEATS = 300
_MOST_STEPS = 12
_MOST_THRESHOLDS = 4
_MOST_SIZES = 16
# Past the threshold first, so that rounding cannot turn the branch back. An equality needs the exact step.
_STEP_FACTORS = (1.5, 1.0, 0.3)


class Found(NamedTuple):
    side: Side
    # They must be made in this order, after all earlier ones, since each may change the state.
    calls: list[Inputs]


class Search:
    def __init__(self, runner: MarginRunner, axes: Sequence[BoundedAxis], *, has_state: bool) -> None:
        self._runner, self._axes, self._has_state = runner, axes, has_state
        self._state: State = runner.first_state
        self._taken: set[Side] = set()
        # For each side that was not taken, a call that came to its branch.
        self._starts: dict[Side, Inputs] = {}
        self._measured: set[Side] = set()
        self._runs = 0

    def make(self, calls: Iterable[Inputs]) -> None:
        for inputs in calls:
            run = self._runner(self._state, inputs)
            self._state = run.state_after
            self._taken |= run.taken
            for side, distance in run.distances.items():
                # The earliest is most like the given calls, but `a and b` has a distance only if a holds.
                if side not in self._starts or (distance is not None and side not in self._measured):
                    self._starts[side] = inputs
                    self._measured |= set() if distance is None else {side}

    @property
    def missed(self) -> list[Side]:
        """Those of the branches that some call came to."""
        return [side for side in self._starts if side not in self._taken]

    def find_all(self) -> Iterator[Found]:
        tried: set[Side] = set()
        while self._runs < _MOST_RUNS and (sides := [each for each in self.missed if each not in tried]):
            tried.add(side := sides[0])
            if calls := self._by_inputs(side) or self._by_repeating(side):
                self.make(calls)
                # A side that has a new start gets another try.
                tried = {each for each in tried if self._starts[each] is not calls[-1]}
                yield Found(side, calls)

    def _by_inputs(self, side: Side) -> list[Inputs]:
        start, last_run = self._starts[side], self._runs + _MOST_RUNS_FOR_A_SIDE
        thresholds = sorted(self._runner(self._state, start).thresholds, key=abs)
        for inputs in itertools.chain(self._descent(side, start), self._guesses(start, thresholds)):
            run = self._run(inputs)
            if side in run.taken and run.has_raised == side.only_raises:
                return [inputs]
            if self._runs > last_run:
                break
        return []

    def _by_repeating(self, side: Side) -> list[Inputs]:
        """For a counter, or a buffer that fills."""
        state, inputs, distances = self._state, self._starts[side], []
        for count in range(1, _MOST_REPEATS + 1) if self._has_state else ():
            run = self._runner(state, inputs)
            if side in run.taken:
                return [inputs] * count
            state = run.state_after
            distances.append(_distance(run, side))
            if count > 2 and len(set(distances[-3:])) == 1:
                break
        return []

    def _run(self, inputs: Inputs) -> Run:
        self._runs += 1
        return self._runner(self._state, inputs)

    def _descent(self, side: Side, inputs: Inputs) -> Iterator[Inputs]:
        """Steps along each direction to where the distance would be zero, and goes on from the best."""
        for _ in range(_MOST_STEPS):
            distance = _distance(self._run(inputs), side)
            if not math.isfinite(distance):
                return
            nearest = distance, inputs
            for direction in self._directions(side, inputs):
                slope = _distance(self._run(_moved(inputs, direction, 1)), side) - distance
                for factor in _STEP_FACTORS if math.isfinite(slope) and slope else ():
                    yield (moved := _moved(inputs, direction, -factor * (distance or abs(slope)) / slope))
                    nearest = min(
                        nearest, (_distance(self._run(moved), side), moved), key=lambda pair: pair[0]
                    )
            if nearest[1] is inputs:
                return
            inputs = nearest[1]

    def _directions(self, side: Side, inputs: Inputs) -> Iterator[dict[int, Tensor]]:
        """The gradient, and then a shift of each input alone."""
        floats = {
            at: each.clone().requires_grad_() for at, each in enumerate(inputs) if each.is_floating_point()
        }
        distance = self._run(tuple(floats.get(at, each) for at, each in enumerate(inputs))).distances.get(
            side
        )
        if distance is not None and distance.requires_grad:
            try:
                gradients = torch.autograd.grad(distance, list(floats.values()), materialize_grads=True)
            except RuntimeError:
                # An operator has no gradient, or a write has spoiled it.
                gradients = ()
            if largest := max((float(each.abs().max()) for each in gradients if each.numel()), default=0):
                yield {at: each / largest / 16 for at, each in zip(floats, gradients, strict=True)}
        yield from ({at: torch.ones(())} for at in range(len(inputs)))

    def _guesses(self, inputs: Inputs, thresholds: Sequence[float]) -> Iterator[Inputs]:
        numbers = [each for each in thresholds if math.isfinite(each)][-_MOST_THRESHOLDS:]
        for number in dict.fromkeys([0, 1, -1, *(each + step for each in numbers for step in (0, 1, -1))]):
            for at, each in enumerate(inputs):
                yield _with(inputs, at, torch.full(each.shape, number, dtype=torch.float64))
        for factor in (-1, 10, 0.01, 1000, -1000):
            yield from (_with(inputs, at, each.double() * factor) for at, each in enumerate(inputs))
        for axis in self._axes:
            sizes = [axis.high, *range(axis.low, min(axis.low + _MOST_SIZES, axis.high))]
            yield from (resized_inputs(inputs, {axis: size}) for size in sizes)


def _distance(run: Run, side: Side) -> float:
    """Negative if the side was taken."""
    if side in run.taken:
        back = [each for other, each in run.distances.items() if other.node == side.node and other != side]
        return -float(back[0].detach()) if back and back[0] is not None else 0.0
    distance = run.distances.get(side)
    return math.inf if distance is None else float(distance.detach())


def _moved(inputs: Inputs, direction: dict[int, Tensor], length: float) -> Inputs:
    for at, step in direction.items():
        inputs = _with(inputs, at, inputs[at].double() + length * step.double())
    return inputs


def _with(inputs: Inputs, at: int, values: Tensor) -> Inputs:
    dtype = inputs[at].dtype
    if not dtype.is_floating_point:
        # Within what a float64 holds exactly.
        limits = torch.iinfo(dtype)
        values = values.round().clamp(max(limits.min, -(2**53)), min(limits.max, 2**53))
    return (*inputs[:at], values.nan_to_num().to(dtype), *inputs[at + 1 :])
