"""What a comparison measured, and the gate that it is held against."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from pyjvm_torch.comparing.measures.changes import Change
from pyjvm_torch.comparing.measures.cost import Cost, Pair
from pyjvm_torch.comparing.measures.gate import Gate
from pyjvm_torch.comparing.measures.layers import Layers
from pyjvm_torch.comparing.measures.outputs import Output
from pyjvm_torch.comparing.measures.results import Results
from pyjvm_torch.parity.layers import Layer


class ModelInfo(NamedTuple):
    name: str
    runs_on: str


@dataclass
class Measurements:
    old: ModelInfo
    new: ModelInfo
    results: Results
    changes: list[Change]
    layers: Layers
    cost: Cost
    gate: Gate
    # What the new model said to the input at which the comparison stopped.
    refusal: str | None = None
    # How the data was read, where that is not plain.
    data_notes: tuple[str, ...] = ()

    @property
    def outputs(self) -> list[Output]:
        return self.results.outputs

    @property
    def agreement(self) -> float:
        """That of the output which agrees least: on its top class, or else within tolerance."""
        return 0.0 if self.refusal else self.results.agreement

    @property
    def within_tolerance(self) -> float:
        return 0.0 if self.refusal else self.results.within_tolerance

    @property
    def first_mismatch(self) -> str | None:
        return self.results.first_mismatch or self.refusal

    @property
    def cosine(self) -> float | None:
        return min((each.cosine for each in self.outputs if each.cosine is not None), default=None)

    @property
    def largest_error(self) -> float:
        return max((each.largest_error for each in self.outputs), default=0.0)

    @property
    def accuracy(self) -> Pair | None:
        """On the output that the labels fit. If they fit several, on the one that lost most."""
        readings = (each.reading for each in self.outputs if each.has_labels and each.reading)
        pairs = (Pair(each.old_right.value or 0.0, each.new_right.value or 0.0) for each in readings)
        return max(pairs, key=lambda pair: pair.old - pair.new, default=None)

    @property
    def accuracy_doubt(self) -> Output | None:
        """An output on which the accuracy rests, though the labels may have nothing to do with it."""
        return next((each for each in self.outputs if each.has_labels and not each.accuracy_counts), None)

    @property
    def first_drifting_layer(self) -> Layer | None:
        """The first that has changed. If quantisation explains them all, the first that it has moved."""
        changed = [each for each in self.layers.found if each.cause == "change"]
        moved = [each for each in self.layers.found if each.cause == "quantization"]
        # Rounding the input comes first in every quantised model, and is no layer of the old one.
        return next(
            iter(changed or [each for each in moved if "quantize" not in each.operator] or moved), None
        )

    @property
    def first_drift(self) -> str | None:
        return layer.name if (layer := self.first_drifting_layer) else None
