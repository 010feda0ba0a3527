"""Holds what a comparison found against its gate. What could not be measured never passes."""

from __future__ import annotations

from collections.abc import Iterator

from pyjvm_torch.comparing.measures.measurements import Measurements
from pyjvm_torch.comparing.measures.outputs import Output
from pyjvm_torch.comparing.spelling import option


def failures(found: Measurements) -> Iterator[str]:
    gate = found.gate
    if gate.judges_values and not found.refusal:
        yield from _unmeasured(found)
    for name, sentence in gate.missed(_measured(found)):
        yield " ".join([sentence, *_explanations(name, found)])
    if found.refusal:
        yield "The new model refuses an input that the old one takes, so the comparison stopped there."
    elif not gate.allow_signature_change and any(each.breaks for each in found.changes):
        allow = option("allow_signature_change", True)
        yield f"The Java signature breaks. Once the app is changed, pass {allow}."


def _measured(found: Measurements) -> dict[str, float | None]:
    cost, accuracy = found.cost, None if found.accuracy_doubt else found.accuracy
    return {
        "min_agreement": found.agreement,
        # What differs and has no cosine is a failure of its own.
        "min_cosine": 1.0 if found.cosine is None else found.cosine,
        "max_error": found.largest_error,
        # Rounded, so that 0.91 - 0.90 meets a limit of 0.01.
        "max_accuracy_drop": accuracy and round(accuracy.old - accuracy.new, 12),
        "max_size_ratio": cost.file_size and cost.file_size.ratio,
        "max_time_ratio": cost.call_time and cost.call_time.ratio,
        "max_memory_ratio": cost.peak_memory and cost.peak_memory.ratio,
    }


def _explanations(threshold: str, found: Measurements) -> Iterator[str]:
    if threshold == "min_agreement" and found.outputs:
        least = min(found.outputs, key=lambda each: each.agreement)
        if least.classes and least.is_guess and not least.is_judged_by_class and least.matches.whole:
            yield (
                f"Nothing shows that {least.name} holds classes, and its values are not close, so only calls "
                f"within tolerance count. If it does hold classes, pass {_class_axis(least, found)}. "
                f"If not, judge it by {option('min_cosine')} or {option('max_error')}."
            )
    elif threshold == "max_accuracy_drop":
        if doubtful := found.accuracy_doubt:
            yield (
                f"On {doubtful.name} neither model is clearly better than chance, so the labels may not be "
                f"its classes. If they are, pass {_class_axis(doubtful, found)}."
            )
        elif not found.accuracy:
            yield found.results.unused_labels or "The data has no labels."


def _class_axis(output: Output, found: Measurements) -> str:
    axis = output.class_axis or 0
    return option("class_axis", axis if len(found.outputs) == 1 else {output.name: axis})


def _unmeasured(found: Measurements) -> Iterator[str]:
    advice = "so nothing was measured. Use data on which the old model gives a result."
    if not found.outputs:
        yield f"The results are empty on every call, {advice}"
    gate = found.gate
    only_cosine = (gate.min_agreement, gate.max_error) == (None, None)
    for output in found.outputs:
        by_accuracy = output.has_labels and gate.max_accuracy_drop is not None
        if not output.has_values and not output.largest_error:
            yield f"{output.name} is {'NaN' if output.only_nan else 'empty'} on every call, {advice}"
        elif only_cosine and output.without_cosine and not by_accuracy:
            yield (
                f"{output.name} differs on {output.without_cosine:,} call(s) where it has no cosine, which "
                "takes two vectors of floats of the same shape. "
                f"Add {option('min_agreement')} or {option('max_error')} to say how much it may differ."
            )
