"""How far two models' decisions agree, whoever turned their results into decisions."""

from __future__ import annotations

import collections
from typing import Any

from pyjvm_torch.comparing.measures.by_class import ClassCounts
from pyjvm_torch.comparing.measures.tallies import CLEARLY, Accuracy, Share, WorstCases
from pyjvm_torch.golden.scales import Array


class Agreement:
    def __init__(self) -> None:
        self.same = Share()
        self.by_class = ClassCounts()
        # How often each old decision became each new one.
        self.changes: collections.Counter[tuple[Any, Any]] = collections.Counter()
        self.worst = WorstCases()
        self.old_right, self.new_right = Accuracy(), Accuracy()
        # Why a label could not be one of these decisions.
        self.label_fault: str | None = None

    @property
    def takes_labels(self) -> bool:
        return self.old_right.whole > 0 and not self.label_fault

    def follows_labels(self, *, clearly: bool) -> bool:
        """Whether either model gets more of them right than chance would."""
        both = (self.old_right, self.new_right) if self.takes_labels else ()
        return any(each.beats_chance(CLEARLY * clearly) for each in both)

    def count_labels(self, old: Array, new: Array, labels: Array) -> Array:
        """Returns where the new model has corrected the old one, which is no loss for a class."""
        self.old_right.count(old, labels)
        self.new_right.count(new, labels)
        corrected: Array = (old != labels) & (new == labels)
        return corrected
