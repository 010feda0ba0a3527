"""Running totals, which take the same memory for any number of calls."""

from __future__ import annotations

import collections
import heapq
import math
from dataclasses import dataclass, field
from typing import Any, SupportsFloat

import numpy as np

from pyjvm_torch.golden.scales import Array

WORST = 8
# The error that quantisation may cause, as a share of how much the old values vary from row to row: over all
# values, and in the worst row or column. ResNet-18 in int8 has 0.17 and 0.6, and unrelated models 1.4.
_OVERALL, _AT_WORST = 0.25, 1.0
_ROWS_TO_JUDGE_A_COLUMN = 10
# Rounded weights scale and shift results a little, in step with their noise. A shift may be this many times
# the noise, and a gain a third as many. The shifts of small networks and ResNet-18 in int8 reach 1.2 and 2.5.
_SHIFT_OVERALL, _SHIFT_OF_A_COLUMN = 1.5, 3.5
# A gain or a shift below this share of how much the values vary never counts.
_NEGLIGIBLE = 0.015
_DEVIATIONS = 6
# Values that never vary, as in one call, are taken to vary by this share of their size.
_ASSUMED_SPREAD = 0.08
# Leaves room for a model that was also quantised or retrained.
_NEARER = 0.5
MASK_FILL = 1e9


@dataclass
class Share:
    part: float = 0
    whole: int = 0

    def add(self, part: SupportsFloat, whole: int = 1) -> None:
        self.part, self.whole = self.part + float(part), self.whole + whole

    @property
    def value(self) -> float | None:
        return self.part / self.whole if self.whole else None


class Accuracy(Share):
    def __init__(self) -> None:
        super().__init__()
        self._answers: collections.Counter[int] = collections.Counter()
        self._labels: collections.Counter[int] = collections.Counter()

    def count(self, answers: Array, labels: Array) -> None:
        self.add(np.count_nonzero(answers == labels), len(labels))
        self._answers.update(answers.tolist())
        self._labels.update(labels.tolist())

    def beats_chance(self, deviations: float) -> bool:
        """Chance is what the same answers would get right in another order."""
        chance = sum(count * self._answers[label] for label, count in self._labels.items()) / self.whole
        deviation = math.sqrt(chance * (1 - chance / self.whole))
        return self.part == self.whole or self.part > chance + deviations * deviation


@dataclass(frozen=True, order=True)
class Case:
    """One call. The worst sorts last, and of two as bad, the earlier."""

    disagreement: float
    largest_error: float
    earliness: int
    name: str = field(compare=False)
    inputs: Any = field(compare=False, repr=False)
    # The old and the new top class, of the first row where they differ.
    classes: tuple[int, int] | None = field(compare=False, default=None)


class WorstCases:
    def __init__(self) -> None:
        self._heap: list[Case] = []

    def add(self, case: Case) -> None:
        (heapq.heappush if len(self._heap) < WORST else heapq.heappushpop)(self._heap, case)

    def sorted(self) -> list[Case]:
        return sorted(self._heap, reverse=True)


class Closeness:
    """Whether new rows are as close to old ones as quantisation leaves them.

    Errors are held against how much the rows vary and not against their size, since an offset that all rows
    share makes any two models look alike.
    """

    def __init__(self, columns: int) -> None:
        self._rows = 0
        self._mean, self._variation, self._error, self._shift, self._covariation = np.zeros((5, columns))
        self._worst_row = 0.0

    def add(self, old: Array, new: Array) -> None:
        if not len(old):
            return
        with np.errstate(all="ignore"):
            differences = np.where(same_values(old, new), 0, new - old)
            errors = differences**2
            self._error += errors.sum(axis=0)
            self._worst_row = max(self._worst_row, errors.sum(axis=1).max())
            # Welford's update. A mask's fill is left out, as it would outweigh all else.
            values = np.where(np.abs(old) < MASK_FILL, old, 0)
            self._rows += len(values)
            before = values - self._mean
            self._mean += before.sum(axis=0) / self._rows
            self._variation += (before * (values - self._mean)).sum(axis=0)
            self._shift += (differences - self._shift).sum(axis=0) / self._rows
            self._covariation += (before * (differences - self._shift)).sum(axis=0)

    @property
    def holds(self) -> bool:
        variation = self._variation
        if not variation.any():
            variation = self._rows * (_ASSUMED_SPREAD * self._mean) ** 2
        return bool(
            self._error.sum() <= _OVERALL**2 * variation.sum()
            and self._worst_row * self._rows <= _AT_WORST**2 * variation.sum()
            and (self._rows < _ROWS_TO_JUDGE_A_COLUMN or (self._error <= _AT_WORST**2 * variation).all())
            and not self._is_scaled_or_shifted
        )

    @property
    def _is_scaled_or_shifted(self) -> bool:
        """Whether a straight line from old to new values explains more of the error than its noise allows."""
        shift = self._rows * self._shift**2
        columns = np.array([self._variation, self._covariation, shift, self._error - shift])
        if _follows_a_line(columns.sum(axis=1), (self._rows - 1) * len(shift) - 1, _SHIFT_OVERALL):
            return True
        return self._rows >= _ROWS_TO_JUDGE_A_COLUMN and _follows_a_line(
            columns, self._rows - 2, _SHIFT_OF_A_COLUMN
        )


class Softmax:
    """Whether some rows are the softmax of others: far nearer to it than to those rows, or to even shares."""

    def __init__(self) -> None:
        self._distances = np.zeros(3)

    def add(self, source: Array, result: Array) -> None:
        powers = np.exp(source)
        rivals = powers / powers.sum(axis=1, keepdims=True), source, 1 / source.shape[1]
        self._distances += [np.nansum((result - each) ** 2) for each in rivals]

    @property
    def holds(self) -> bool:
        return bool(self._distances[0] < _NEARER**2 * self._distances[1:].min())


def _follows_a_line(sums: Array, freedom: int, margin: float) -> bool:
    """``sums`` are of squares and products. ``freedom`` is the number of values that the line leaves free."""
    if freedom < 1:
        return False
    variation, covariation, shift, scatter = sums
    # All three are lengths, like the spread.
    spread, shift = np.sqrt(variation), np.sqrt(shift)
    scaling = np.abs(covariation) / np.where(spread, spread, np.inf)
    noise = np.sqrt(np.maximum(scatter - scaling**2, 0))
    # A line fits a column that is nearly always zero too well to show its noise.
    allowed = (margin + _DEVIATIONS / math.sqrt(freedom)) * np.maximum(noise, noise.mean())
    return bool((np.maximum(scaling - allowed / 3, shift - allowed) > _NEGLIGIBLE * spread).any())


def same_values(old: Array, new: Array) -> Array:
    same: Array = (old == new) | (np.isnan(old) & np.isnan(new))
    return same
