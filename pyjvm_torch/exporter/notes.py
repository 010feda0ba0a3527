"""What an app's author should know about an export that passed."""

from __future__ import annotations

from pyjvm_torch.exporter.capturing import Captured
from pyjvm_torch.exporter.reference import Step
from pyjvm_torch.golden.comparison import compare
from pyjvm_torch.golden.tolerance import EXACT
from pyjvm_torch.golden.trees import tensors_in
from pyjvm_torch.ptl import Model, Target, check_model


def on_capture(captured: Captured, steps: list[Step]) -> list[str]:
    notes = []
    if captured.fixes_sizes:
        notes.append(
            "The trace fixes what the code chose from these inputs' sizes. "
            "If the app sends other sizes, add them to the inputs, or try dimension_matrix."
        )
    for method in dict.fromkeys(step.method for step in steps):
        first, *others = (step for step in steps if step.method == method)
        varied = [step for step in others if not compare(step.inputs, first.inputs, EXACT)]
        if (
            varied
            and tensors_in(first.expected)
            and all(compare(each.expected, first.expected, EXACT) for each in varied)
        ):
            notes.append(f"{method} gave the same result for every input, so the checks of it prove little.")
    return notes


def on_file(model: Model, target: Target, steps: list[Step]) -> list[str]:
    notes = [str(finding) for finding in check_model(model, target)]
    called = {step.method for step in steps}
    unchecked = [name for name in model.methods if name not in called and not _is_generated(name)]
    if unchecked:
        notes.append(
            f"No inputs were given for these methods, so they are unchecked: {', '.join(unchecked)}."
        )
    return notes


def _is_generated(method: str) -> bool:
    return method.startswith("_") or "bundled_inputs" in method
