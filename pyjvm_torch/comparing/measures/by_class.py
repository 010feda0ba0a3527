"""Agreement for each class, and the classes that the new model has lost.

Top classes, a user's decisions and detections are all counted here.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from pyjvm_torch.comparing.measures.tallies import CLEARLY, MOST_CLASSES, Share, exceeds_chance

Counts = Mapping[Any, int]
# Retraining and rounding move decisions both ways, so a class may lose what it gains, and this fraction more.
_MOST_SHRINKAGE = 0.2
# However much it gains, as when two classes have changed places.
_MOST_LOSS = 0.5
# A hard class may change this many times as often as a threshold on all classes allows.
_HARD_CLASS = 5
# How often chance may make any class look lost.
_FALSE_ALARMS = 0.01
_FEWEST_TO_POOL = 16


@dataclass
class ClassCount:
    """Of the old model's choices of one class, those ``kept`` and ``lost``. ``new`` ones are not its own."""

    key: Any
    kept: int = 0
    lost: int = 0
    new: int = 0
    # The independent observations among the old model's choices. The pixels of one picture count as one.
    samples: int = 0

    @property
    def old(self) -> int:
        return self.kept + self.lost

    def chance(self, most_loss: float) -> float:
        """The most that the probability of so large a loss can be, by Chernoff's bound."""
        loss = self.lost / self.old
        allowed = min(_MOST_SHRINKAGE + self.new / self.old, most_loss)
        if loss <= allowed:
            return 1.0
        of_the_kept = ((1 - allowed) / (1 - loss)) ** (1 - loss) if self.kept else 1.0
        return math.pow((allowed / loss) ** loss * of_the_kept, self.samples)


class ClassCounts:
    def __init__(self) -> None:
        self._counts: dict[Hashable, ClassCount] = {}

    def add(self, old: Counts, new: Counts, kept: Counts, *, are_independent: bool = False) -> None:
        """Takes in how often each model chose each class for one input, and how often both did."""
        for key in {**old, **new}:
            if key not in self._counts:
                if len(self._counts) >= MOST_CLASSES:
                    continue
                self._counts[key] = ClassCount(key)
            count, before, both = self._counts[key], old.get(key, 0), kept.get(key, 0)
            count.kept += both
            count.lost += before - both
            count.new += new.get(key, 0) - both
            count.samples += before if are_independent else min(before, 1)

    def add_unordered(self, old: Counts, new: Counts) -> None:
        self.add(old, new, collections.Counter(old) & collections.Counter(new))

    @property
    def total(self) -> ClassCount:
        counts = self._counts.values()
        return ClassCount(
            None, *(sum(getattr(each, name) for each in counts) for name in ("kept", "lost", "new"))
        )

    @property
    def chosen(self) -> list[ClassCount]:
        """The classes that the old model chooses."""
        return [each for each in self._counts.values() if each.old]

    def changed(self) -> list[ClassCount]:
        """The classes with any change. Those that lost most come first."""
        counts = (each for each in self._counts.values() if each.lost or each.new)
        return sorted(counts, key=lambda each: (-each.lost * each.lost / max(each.old, 1), -each.new))

    def lost(self, min_agreement: float | None) -> list[ClassCount]:
        """The classes that are lost too often for chance. The clearest comes first."""
        chosen = self.chosen
        # A threshold of 1 fails at any change, and needs no help.
        is_limited = min_agreement is not None and min_agreement < 1
        most_loss = min(_MOST_LOSS, _HARD_CLASS * (1 - (min_agreement or 0)) if is_limited else 1)
        lost = [each for each in chosen if each.chance(most_loss) * len(chosen) < _FALSE_ALARMS]
        return sorted(lost, key=lambda each: each.chance(most_loss))

    @property
    def are_unrelated(self) -> bool:
        """Whether no more is kept than by luck. That shows even if each class is too rare to show a loss."""
        total, chosen = self.total, self.chosen
        if sum(each.samples for each in chosen) < _FEWEST_TO_POOL or total.lost <= _MOST_LOSS * total.old:
            return False
        chance = sum(each.old * (each.kept + each.new) for each in chosen) / max(total.kept + total.new, 1)
        return not exceeds_chance(Share(total.kept, total.old), chance, CLEARLY)
