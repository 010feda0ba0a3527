"""The statistics of one output, over all calls."""

from __future__ import annotations

import collections
import math
from typing import Any

import numpy as np
import torch

from pyjvm_torch.comparing.measures.classes import Axis, Places, Reading, readings_of
from pyjvm_torch.comparing.measures.tallies import MASK_FILL, Case, Share, WorstCases, same_values
from pyjvm_torch.golden.scales import Array

BINS_PER_DECADE = 32
# Labels from 0 to 9 are in range for an embedding too, so they must be met more often than by luck.
_DEVIATIONS_ABOVE_CHANCE = 3
# A row that is this much shorter than the longest of its batch is rounding noise, and has no direction.
_NEGLIGIBLE = 1e-6


class Output:
    def __init__(self, name: str, wanted_axis: Axis, top_k: int, places: Places) -> None:
        self.name, self.top_k, self._wanted_axis, self._places = name, top_k, wanted_axis, places
        self.largest_error = 0.0
        # The lowest of any row of any call.
        self.cosine: float | None = None
        # The calls that differ and have no cosine.
        self.without_cosine = 0
        self.matches = Share()
        # The calls on which both models gave only NaN. They are not among ``matches``.
        self.only_nan = 0
        self.has_values = False
        # Calls by the bin of their largest error. Those with no error, or no finite one, are in none.
        self.error_bins: collections.Counter[int] = collections.Counter()
        # Whether the model's class names, or the labels, belong to this output. Only all outputs tell.
        self.has_names = self.has_labels = False
        self._readings: list[Reading] = []
        self._worst = WorstCases()

    @property
    def reading(self) -> Reading | None:
        """How classes are read from it, if it holds any."""
        return next((each for each in self._readings if each.applies(self._is_vouched_for)), None)

    @property
    def classes(self) -> Reading | None:
        """The reading, if anything speaks for it."""
        reading = self.reading
        return reading if reading and (reading.is_likely or self.has_labels or not self.is_guess) else None

    @property
    def class_axis(self) -> int | None:
        return self.classes.axis if self.classes else None

    @property
    def is_guess(self) -> bool:
        """Whether only its shape suggests that it holds classes."""
        return bool(self.reading) and not (self._shows_classes or (self.has_labels and self.follows_labels))

    @property
    def takes_labels(self) -> bool:
        return self.reading is not None and self.reading.old_right.whole > 0 and not self.reading.label_fault

    @property
    def follows_labels(self) -> bool:
        """Whether either model gets more of them right than chance would."""
        deviations = 0 if self._shows_classes else _DEVIATIONS_ABOVE_CHANCE
        both = (self.reading.old_right, self.reading.new_right) if self.reading and self.takes_labels else ()
        return any(each.beats_chance(deviations) for each in both)

    @property
    def accuracy_counts(self) -> bool:
        return self.follows_labels or self._wanted_axis != "auto" or self._is_close

    @property
    def within_tolerance(self) -> float:
        return self.matches.value or 0.0

    @property
    def is_judged_by_class(self) -> bool:
        """A guess counts only where the values are close too, and not against calls within tolerance."""
        if self.classes is None or (share := self.classes.same_class.value) is None:
            return False
        return not self.is_guess or (self._is_close and share > self.within_tolerance)

    @property
    def agreement(self) -> float:
        """The share of rows with the same top class, or else of calls within tolerance."""
        if self.classes and self.is_judged_by_class:
            return self.classes.same_class.value or 0.0
        return self.within_tolerance

    @property
    def worst(self) -> list[Case]:
        return (self.classes.worst if self.classes else self._worst).sorted()

    @property
    def _is_vouched_for(self) -> bool:
        return self._wanted_axis != "auto" or self.has_names

    @property
    def _shows_classes(self) -> bool:
        return self._is_vouched_for or bool(self.reading and self.reading.is_evident)

    @property
    def _is_close(self) -> bool:
        return self.within_tolerance == 1 or bool(self.reading and self.reading.closeness.holds)

    def add(
        self, name: str, old: Any, new: Any, matches: bool, error: float, label: Any, inputs: Any
    ) -> None:
        before, after = _numbers(old), _numbers(new)
        if before is not None and before.size and matches and np.isnan(before).all():
            self.only_nan += 1
            return
        self.matches.add(matches)
        is_paired = before is not None and after is not None and before.shape == after.shape
        error = error if is_paired or matches else math.inf
        self.largest_error = max(self.largest_error, error)
        if 0 < error < math.inf:
            self.error_bins[math.floor(BINS_PER_DECADE * math.log10(error))] += 1
        if (cosine := _cosine(before, after)) is not None:
            self.cosine = min(1.0 if self.cosine is None else self.cosine, cosine)
        elif not matches:
            self.without_cosine += 1
        case = Case(float(not matches), error, -self.matches.whole, name, inputs)
        if not matches:
            self._worst.add(case)
        if before is None:
            self._readings, self.has_values = [], True
            return
        if before.size and not self.has_values:
            self.has_values = True
            # A reading that started now would miss the calls on which only the new model found something.
            if self.matches.whole - self.matches.part == (0 if matches else 1):
                self._readings = readings_of(before, self._wanted_axis, label, self.top_k, self._places)
        self._readings = [each for each in self._readings if each.fits(before)]
        for reading in self._readings:
            reading.add(before, after, label, case)


def _numbers(value: Any) -> Array | None:
    """Bytes are the scores of a quantised model, and so become floats."""
    if isinstance(value, torch.Tensor):
        value = value.dequantize() if value.is_quantized else value.detach().to_dense()
        value = torch.view_as_real(value) if value.is_complex() else value
        is_scores = value.is_floating_point() or value.dtype in (torch.uint8, torch.int8)
        return np.asarray(value.double() if is_scores else value.long())
    if not isinstance(value, (int, float, list)):
        return None
    values = np.array(value)
    return values.astype(np.int64) if values.dtype == bool else values


def _cosine(old: Array | None, new: Array | None) -> float | None:
    """The lowest in a batch, where the other rows would hide a wrong one.

    None for what has no direction, such as one number or the numbers of classes.
    """
    if old is None or new is None or old.shape != new.shape or old.dtype.kind != "f" or old.size < 2:
        return None
    if (same := same_values(old, new)).all():
        return 1.0
    # A mask's fill that both have says nothing of their direction.
    kept = (np.abs(old) < MASK_FILL) | ~same
    rows = len(old) if old.size > len(old) else 1
    old, new = (np.where(kept, each, 0.0).reshape(rows, -1) for each in (old, new))
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm([old, new], axis=2)
        cosines = (old * new).sum(axis=1) / lengths[0] / lengths[1]
        is_noise = lengths.max(axis=0) < _NEGLIGIBLE * lengths[0].max()
    differs = ~same.reshape(rows, -1).all(axis=1) & ~is_noise
    return float(np.where(np.isfinite(cosines), cosines, 0)[differs].min(initial=1))
