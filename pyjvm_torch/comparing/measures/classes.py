"""The ways to read classes from an output. Each keeps its own tally of the two models' classes."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from pyjvm_torch.comparing.measures.tallies import (
    Accuracy,
    Case,
    Closeness,
    Share,
    Softmax,
    WorstCases,
    same_values,
)
from pyjvm_torch.golden.scales import Array

Axis = int | Literal["auto"] | None
# For each class of the old model, its number in the new one, or None if it is gone.
Places = Sequence[int | None]
NO_CLASS, NO_TAG = -1, -2
# The labels that PyTorch's losses leave out, and that segmentation masks give to borders.
_IGNORED, _IGNORED_PIXEL = -100, 255
# A softmax in half precision sums to 1 only so nearly.
_SUM_SLACK = 2e-3
# And one in 8 bits.
_QUANTISED_SUM_SLACK = 0.1
# Fewer logits than this may all fall from 0 to 1 by chance.
_ROWS_TO_JUDGE_A_RANGE = 10

_LEAVES_RANGE = "held probabilities or their logarithms, and now leaves their range"
_ENTERS_RANGE = "held raw scores, and now holds probabilities"


class Reading:
    """One way to get a class from each row of an output."""

    axis = 0
    class_count: int | None = None
    # Whether the output's shape alone suggests it.
    is_likely = True

    def __init__(self, columns: int = 1) -> None:
        self.same_class, self.overlap = Share(), Share()
        self.old_right, self.new_right = Accuracy(), Accuracy()
        self.changes: collections.Counter[tuple[int, int]] = collections.Counter()
        self.worst = WorstCases()
        self.closeness = Closeness(columns)
        # Why a label could not be one of these classes.
        self.label_fault: str | None = None
        self.lacks_a_class = False
        # Whether each model's values stay from 0 to 1.
        self._old_in_range = self._new_in_range = True

    def fits(self, old: Array) -> bool:
        return True

    def applies(self, is_vouched_for: bool) -> bool:
        """Whether it goes before the later readings. The user or class names may vouch for the output."""
        return True

    @property
    def is_evident(self) -> bool:
        """Whether the values themselves have shown that they are classes."""
        return False

    def change_of_scale(self, is_guess: bool) -> str | None:
        """How the meaning of the scores has changed, if it has. Only that of classes lies in their range."""
        is_known = not is_guess and self.same_class.whole >= _ROWS_TO_JUDGE_A_RANGE
        if not is_known or self._old_in_range == self._new_in_range or self.closeness.holds:
            return None
        return _LEAVES_RANGE if self._old_in_range else _ENTERS_RANGE

    def add(self, old: Array, new: Array | None, label: Any, case: Case) -> None:
        """``new`` is None if the new model gave no numbers. ``case`` is the call as the tolerance sees it."""
        old_rows = self._rows(old)
        new_rows = self._new_rows(new) if new is not None and new.ndim == old.ndim else old_rows[:0]
        before, after = self._classes(old_rows), self._classes(new_rows)
        if label is not None:
            answers = after if len(after) == len(before) else np.full(len(before), NO_CLASS)
            count = self._label_count(new_rows)
            self._add_labels(self._as_classes(label, old), count, before, answers, case.name)
        paired = new_rows if new_rows.shape == old_rows.shape else np.full(old_rows.shape, np.inf)
        self.closeness.add(old_rows, paired)
        if len(before) != len(after):
            self.same_class.add(0, max(len(before), len(after)))
            self.worst.add(case)
            return
        same = np.where(before == NO_CLASS, same_values(old_rows, paired).all(axis=1), before == after)
        # NaN from both models is no evidence either way.
        blank = int(np.count_nonzero(same & np.isnan(old_rows).all(axis=1)))
        self.same_class.add(np.count_nonzero(same) - blank, len(same) - blank)
        self._add_rows(old_rows, new_rows)
        pairs = self._changes(old_rows[~same], new_rows[~same])
        self.changes.update(pairs)
        if pairs:
            self.worst.add(dataclasses.replace(case, disagreement=len(pairs) / len(same), classes=pairs[0]))
        elif case.disagreement:
            self.worst.add(dataclasses.replace(case, disagreement=0.0))

    def _rows(self, values: Array) -> Array:
        return np.reshape(values, (-1, 1))

    def _new_rows(self, values: Array) -> Array:
        return self._rows(values)

    def _changes(self, old: Array, new: Array) -> list[tuple[int, int]]:
        return list(zip(self._classes(old).tolist(), self._classes(new).tolist(), strict=True))

    def _classes(self, rows: Array) -> Array:
        return np.where(np.isnan(rows).any(axis=1), NO_CLASS, self._top(rows))

    def _top(self, rows: Array) -> Array:
        raise NotImplementedError

    def _add_rows(self, old: Array, new: Array) -> None:
        self._old_in_range = self._old_in_range and _within(old, 0, 1)
        self._new_in_range = self._new_in_range and _within(new, 0, 1)

    def _label_count(self, new: Array) -> int | None:
        return self.class_count

    def _as_classes(self, label: Any, old: Array) -> Any:
        return label

    def _add_labels(self, label: Any, count: int | None, before: Array, after: Array, name: str) -> None:
        labels = np.asarray(label).ravel()
        are_classes = labels.dtype.kind in "biuf" and len(labels) == len(before) and (labels % 1 == 0).all()
        if are_classes:
            is_mask = np.ndim(label) > 1 and (self.class_count or 0) <= _IGNORED_PIXEL
            kept = ~np.isin(labels, [_IGNORED, _IGNORED_PIXEL] if is_mask else [_IGNORED])
            labels, before, after = labels[kept], before[kept], after[kept]
        if not (are_classes and ((labels >= 0) & (labels < (count or math.inf))).all()):
            self.lacks_a_class |= bool(are_classes) and isinstance(self, Scores)
            numbers = f"from 0 to {count - 1}" if count else "of classes"
            self.label_fault = self.label_fault or (
                f"the label of {name} is {repr(label)[:80]}, and not {len(before)} whole number(s) {numbers}"
            )
            return
        self.old_right.count(before, labels)
        self.new_right.count(after, labels)


class Scores(Reading):
    """A score for each class, along one axis."""

    class_count: int

    def __init__(self, shape: tuple[int, ...], axis: int, top_k: int, places: Places) -> None:
        super().__init__(shape[axis])
        self.axis, self.class_count, self._top_k = axis, shape[axis], top_k
        self._rank = len(shape)
        self.is_likely = math.prod(shape[2:]) == 1
        self._places = places if len(places) == self.class_count else ()
        self._are_probabilities = True
        # Whether each model's own rows sum to 1.
        self._old_sums = self._new_sums = True
        self._added_softmax, self._lost_softmax = Softmax(), Softmax()

    def fits(self, old: Array) -> bool:
        return old.ndim == self._rank and old.shape[self.axis] == self.class_count

    @property
    def is_evident(self) -> bool:
        return self._are_probabilities

    def change_of_scale(self, is_guess: bool) -> str | None:
        if self._old_sums and not self._are_probabilities:
            return _LEAVES_RANGE
        if self._new_sums and not self._old_in_range:
            return _ENTERS_RANGE
        if self._added_softmax.holds or self._lost_softmax.holds:
            return (
                f"has been through one softmax {'more' if self._added_softmax.holds else 'less'} than before"
            )
        return super().change_of_scale(is_guess)

    def _rows(self, values: Array) -> Array:
        moved = np.moveaxis(values, self.axis, -1)
        return moved.reshape(-1, moved.shape[-1]) if moved.size else np.empty((0, self.class_count))

    def _top(self, rows: Array) -> Array:
        return np.asarray(rows.argmax(axis=1))

    def _new_rows(self, values: Array) -> Array:
        """In the order of the old classes, with the added ones last. One that is gone is never on top."""
        rows = self._rows(values)
        kept = [each for each in self._places if each is not None]
        if not kept or max(kept) >= rows.shape[1]:
            return rows
        order = [-1 if each is None else each for each in self._places]
        order += sorted(set(range(rows.shape[1])) - set(kept))
        return np.column_stack([rows, np.nextafter(rows.min(axis=1), -np.inf)])[:, order]

    def _label_count(self, new: Array) -> int | None:
        return max(self.class_count, int(new.shape[1]))

    def _as_classes(self, label: Any, old: Array) -> Any:
        if not _is_yes_or_no(label, old):
            return label
        rows = self._rows(np.asarray(label).reshape(old.shape))
        return rows.argmax(axis=1) if (rows.sum(axis=1) == 1).all() else label

    def _add_rows(self, old: Array, new: Array) -> None:
        self._old_sums = self._old_sums and _are_probabilities(old, old) and not np.isnan(old).any()
        self._new_sums = self._new_sums and bool((new >= 0).all()) and _are_probabilities(new, new)
        self._are_probabilities = self._are_probabilities and _are_probabilities(old, new)
        super()._add_rows(old, new)
        # A second softmax changes neither the range nor the top class.
        if self._old_in_range and self._new_in_range and old.shape == new.shape:
            self._added_softmax.add(old, new)
            self._lost_softmax.add(new, old)
        if self._top_k < self.class_count:
            tops = [np.argsort(-rows, axis=1, kind="stable")[:, : self._top_k] for rows in (old, new)]
            self.overlap.add((tops[0][:, :, None] == tops[1][:, None]).sum() / self._top_k, len(old))


class Tags(Scores):
    """A yes or no for each class, as from a multi-label head. A row's class stands for its whole set of tags.

    Without labels, the app may read the top class instead, so that must be the same too.
    """

    def __init__(self, shape: tuple[int, ...], axis: int, top_k: int, places: Places, *, cut: float) -> None:
        super().__init__(shape, axis, top_k, places)
        self._cut = cut
        self._has_labels = self._has_multi_hot_labels = self._are_independent = False

    def fits(self, old: Array) -> bool:
        return super().fits(old) and (not self._cut or _within(old, 0, 1))

    def applies(self, is_vouched_for: bool) -> bool:
        if self._has_labels:
            return self._has_multi_hot_labels and not self.label_fault
        return is_vouched_for and self._are_independent

    def add(self, old: Array, new: Array | None, label: Any, case: Case) -> None:
        self._has_labels |= label is not None
        super().add(old, new, label, case)

    def _top(self, rows: Array) -> Array:
        codes = _codes(rows > self._cut)
        return codes if self._has_labels else codes + rows.argmax(axis=1)

    def _changes(self, old: Array, new: Array) -> list[tuple[int, int]]:
        """The first tag that each row has lost, and the first that it has gained."""
        pairs = []
        for before, after in zip(old, new, strict=True):
            had, has = (set(np.flatnonzero(row > self._cut).tolist()) for row in (before, after))
            tags = min(had - has, default=NO_TAG), min(has - had, default=NO_TAG)
            pairs.append(tags if had != has else (int(before.argmax()), int(after.argmax())))
        return pairs

    def _label_count(self, new: Array) -> None:
        return None

    def _as_classes(self, label: Any, old: Array) -> Any:
        if not _is_yes_or_no(label, old):
            return label
        rows = self._rows(np.asarray(label).reshape(old.shape))
        self._has_multi_hot_labels |= bool((rows.sum(axis=1) != 1).any())
        return _codes(rows == 1)

    def _add_rows(self, old: Array, new: Array) -> None:
        super()._add_rows(old, new)
        self._are_independent |= bool((np.abs(old.sum(axis=1) - 1) > _QUANTISED_SUM_SLACK).any())


class ClassNumbers(Reading):
    """Whole numbers, as after argmax."""

    @property
    def is_evident(self) -> bool:
        """Only equal numbers agree, so nothing rests on a guess."""
        return True

    def change_of_scale(self, is_guess: bool) -> None:
        return None

    def _top(self, rows: Array) -> Array:
        return rows[:, 0]


class Binary(Reading):
    """One score for each row, which means class 1 if it is above the cut.

    Even a sigmoid may be a share or a rating, so its values never show that it is a class.
    """

    class_count = 2

    def __init__(self, axis: int, cut: float) -> None:
        super().__init__()
        self.axis, self._cut, self.is_likely = axis, cut, bool(cut)

    def fits(self, old: Array) -> bool:
        return not self._cut or _within(old, 0, 1)

    def _top(self, rows: Array) -> Array:
        return rows[:, 0] > self._cut


def readings_of(values: Array, wanted: Axis, label: Any, top_k: int, places: Places) -> list[Reading]:
    """Those that an output's first value allows. The first that fits all later values and applies holds."""

    def along(axis: int) -> list[Reading]:
        rows = np.moveaxis(values, axis, -1)
        may_be_sigmoids = label is None and not _are_probabilities(rows, rows)
        cuts = [0.5, 0] if _is_yes_or_no(label, values) else [0.5] if may_be_sigmoids else []
        tags = [Tags(shape, axis, top_k, places, cut=cut) for cut in cuts]
        return [*tags, Scores(shape, axis, top_k, places)]

    def binary(axis: int) -> list[Reading]:
        return [Binary(axis, cut=0.5), Binary(axis, cut=0)]

    shape = np.atleast_1d(values).shape
    rank = len(shape)
    labels = 0 if label is None else np.asarray(label).size
    is_column = math.prod(shape[1:]) == 1
    if wanted is None:
        return []
    if values.dtype.kind != "f":
        return [ClassNumbers()] if wanted != "auto" or is_column or labels == values.size else []
    if wanted != "auto":
        if not -rank <= wanted < rank:
            return []
        return along(wanted) if shape[wanted] > 1 else binary(wanted)
    # A binary mask has one score for each pixel, and so no axis of classes.
    if (
        rank > 3
        and 1 in (shape[1], shape[-1])
        and shape[2] > 1
        and _is_yes_or_no(label, values, _IGNORED_PIXEL)
    ):
        return binary(1 if shape[1] == 1 else rank - 1)
    if is_column and (rank != 1 or values.size in (1, labels)):
        return binary(rank - 1)
    # Tokens have their classes last, and pictures first.
    axes = [
        axis
        for axis in ([rank - 1] if rank < 3 else [2, 1] if rank == 3 else [1, rank - 1])
        if shape[axis] > 1
    ]
    return [
        reading
        for axis in axes
        if math.prod(shape[2:]) == 1
        or labels == values.size // shape[axis]
        or _are_probabilities(*[np.moveaxis(values, axis, -1)] * 2)
        for reading in along(axis)
    ]


def _is_yes_or_no(label: Any, values: Array, *ignored: int) -> bool:
    """Whether the label has a 0 or a 1 for each value."""
    labels = np.asarray(label)
    fits = labels.size == values.size and labels.dtype.kind in "biuf"
    return fits and bool(np.isin(labels, (0, 1, *ignored)).all())


def _codes(tags: Array) -> Array:
    """A number for each row, which two sets of tags share only by a chance of one in 2**40."""
    return np.asarray(tags @ np.random.default_rng(0).integers(1 << 40, size=tags.shape[1]))


def _are_probabilities(old: Array, new: Array) -> bool:
    """Or their logarithms. Quantised ones no longer sum to 1, so the new rows need only stay in range."""
    if _within(old, -math.inf, 0):
        with np.errstate(over="ignore"):
            old, new = np.exp(old), np.exp(new)
    return _within(old, 0, 1) and _within(new, 0, 1) and _within(old.sum(axis=-1), 1, 1)


def _within(values: Array, low: float, high: float) -> bool:
    return not ((values < low - _SUM_SLACK) | (values > high + _SUM_SLACK)).any()
