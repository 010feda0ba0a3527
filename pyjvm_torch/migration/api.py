"""``migrate``"""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Collection, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from pyjvm_torch import jvm, progress, pte
from pyjvm_torch.calls.call import Call
from pyjvm_torch.calls.inputs import Inputs, calls_of_file, label
from pyjvm_torch.calls.runners import memory_of
from pyjvm_torch.errors import Error, UsageError, option
from pyjvm_torch.exporter import destination
from pyjvm_torch.exporter.executorch.candidate import CapturedPrograms, ProgramFile
from pyjvm_torch.exporter.executorch.installation import exporter_loaded, require_exporter
from pyjvm_torch.exporter.executorch.programs import Programs
from pyjvm_torch.findings import listing
from pyjvm_torch.golden import Golden, Tolerance, golden_path
from pyjvm_torch.golden.paths import PathLike, place_for_golden
from pyjvm_torch.migration import lowering
from pyjvm_torch.migration.arguments import Dynamic
from pyjvm_torch.migration.conversion import Converted
from pyjvm_torch.migration.graph.places import layer_of, source_of
from pyjvm_torch.migration.methods import Methods
from pyjvm_torch.migration.old_model import OldModel
from pyjvm_torch.migration.probes import probes_for, unproved_sides
from pyjvm_torch.migration.proof import STAGE, Limits, Proof
from pyjvm_torch.migration.refusal import Unconvertible
from pyjvm_torch.migration.report import Migration, notes_for
from pyjvm_torch.modelfile import choose_target
from pyjvm_torch.project.destination_target import app_targets, preferred_target
from pyjvm_torch.targets import DEFAULT_EXECUTORCH_TARGET, Family, Runtime, Target
from pyjvm_torch.torch_internals.deprecations import ignoring_our_deprecations
from pyjvm_torch.torch_internals.versions import relying_on_internals


def migrate(
    old: PathLike,
    inputs: Inputs,
    path: PathLike,
    *,
    dynamic: Dynamic | None = None,
    freeze: Collection[str] = (),
    only: bool = False,
    tolerance: Tolerance | None = None,
    min_agreement: float | None = None,
    old_target: str | Target | None = None,
    target: str | Target | None = None,
    runtime: str | Runtime | None = None,
) -> Migration:
    """Convert a TorchScript file to ExecuTorch, without the model's source.

    Both files are run through Java, on your inputs and on generated ones. The new file and its golden are
    written only if the results agree.

    Args:
        old: A ``.ptl`` file, or a TorchScript ``.pt`` file.
        inputs: The example inputs, in any form that ``export`` takes. With None, they come from the old
            model's golden or its bundled inputs.
        path: The ``.pte`` file to write.
        dynamic: The bounds of the sizes that vary, by parameter and dimension, as in ``{"x": {0: (1, 8)}}``.
            Without it, the new file takes only the shapes of your inputs.
        freeze: The names of parameters whose given values are built into the new file.
        only: Whether to leave out the methods that ``inputs`` does not name.
        tolerance: Accept results that differ by this much.
        min_agreement: Accept results that have the same top class in this fraction of the calls.
        old_target: The library that runs the old file. The default is the app's, the golden's, or else the
            newest that loads the file.
        target: The ExecuTorch release to move to, such as ``"executorch:1.3.1"``. The default is the app's,
            or else that one.
        runtime: Which build runs the model: ``"release"`` for the target's own version, ``"host"`` for this
            environment's, ``"arm64"``, or the path of a Python. The default is pytest's setting, or else
            ``"release"``.

    Returns:
        A report on both files. Print it for a summary.

    Raises:
        Unconvertible: ExecuTorch cannot do what one of the methods does.
        ParityError: The two files give different results.
        UsageError: An argument is not valid, or the inputs do not fit the model.
        SetupError: ExecuTorch is not installed.
    """
    new_target = _executorch_target(target, destination.model_path(path))
    limits = _limits(tolerance, min_agreement)
    bounds = _bounds(dynamic or {})
    model = OldModel.read(
        Path(old).expanduser(), old_target, Runtime.parse(runtime or jvm.setting("runtime"))
    )
    new = _new_path(path, model.path)
    require_exporter()
    # They start while the model is converted.
    for each in (model.target, new_target):
        jvm.start_worker(each, model.runtime)
    frozen = [freeze] if isinstance(freeze, str) else freeze
    # The work is in a function of its own, so that its graphs are garbage by the time the exporter is left.
    with progress.showing(new.name, "Migrating"), exporter_loaded():
        return _migrated(model, inputs, new, new_target, limits, bounds=bounds, freeze=frozen, only=only)


def _migrated(
    model: OldModel,
    inputs: Inputs,
    new: Path,
    new_target: Target,
    limits: Limits,
    *,
    bounds: Dynamic,
    freeze: Collection[str],
    only: bool,
) -> Migration:
    with relying_on_internals(), ignoring_our_deprecations():
        wanted = _wanted(inputs, model)
        methods = Methods(
            model,
            {name: [each.inputs for each in calls] if calls else None for name, calls in wanted.items()},
        )
        methods.convert(bounds, freeze, only)
        lowered = methods.lower(new_target)
        progress.doing("comparing both models")
        converted = methods.converted
        candidate = _candidate(converted, lowered.content, new.name, new_target, model.runtime)
        probes = {name: list(probes_for(each)) for name, each in converted.items()}
        proof = Proof(model, candidate, converted, _given(converted, wanted), probes, limits)
        unproved = [
            side
            for name, each in converted.items()
            for side in unproved_sides(
                each, (call.inputs for call in proof.checked.calls if call.method == name)
            )
        ]
        times = proof.call_times()
    golden = Golden(
        hashlib.sha256(lowered.content).hexdigest(), "migrated", proof.golden_calls, str(new_target)
    )
    destination.write(new, lowered.content, golden_path(new), golden.dumps())
    given_calls = sum(not call.probe for call in proof.checked.calls)
    flat = proof.flat_methods()
    notes = list(notes_for(methods.converted, flat))
    # An app that is about to move has no ExecuTorch yet, and that needs no note.
    if (app := app_targets(new, True)) and app.targets and (note := app.note_on(new_target)):
        notes.append(note)
    if proof.remark:
        notes.append(f"The model matches, but {proof.remark}.")
    if proof.has_met_ties:
        notes.append("A sort now keeps equal values in their order. The old one left them in no fixed order.")
    notes += [
        *lowered.repairs,
        *lowered.notes,
        *proof.repairs,
        # This keeps the type of each sentence, so that a Detail stays one.
        *(type(each)(f"Not checked: {each}") for each in proof.checked.not_checked),
    ]
    if extra_files := model.file.extra_files:
        notes.append(f"Each extra file is now a method that returns its content: {listing(extra_files)}.")
    return Migration(
        old=model.path,
        path=new,
        golden=golden_path(new),
        old_target=model.target,
        target=new_target,
        runtime=model.runtime,
        methods=flat,
        left_out=methods.left_out,
        given_calls=given_calls,
        probe_calls=len(proof.checked.calls) - given_calls,
        agreement=proof.agreement,
        largest_error=proof.checked.largest_error,
        statistics=[] if limits == Limits() else proof.statistics(),
        old_size=model.file.size,
        size=len(lowered.content),
        old_call_time=times.old,
        call_time=times.new,
        memory=memory_of(new, proof.golden_calls, new_target, model.runtime),
        not_delegated=lowered.not_delegated,
        unproved=unproved,
        notes=notes,
    )


def _executorch_target(named: str | Target | None, path: Path) -> Target:
    target = choose_target(Family.EXECUTORCH, named, preferred_target(path, True, jvm.setting("target")))
    if target.family is not Family.EXECUTORCH:
        spelt = option(f'old_target="{target}"', f"--old-target {target}")
        raise UsageError(
            f"The target is the ExecuTorch release to move to, such as {DEFAULT_EXECUTORCH_TARGET}.",
            f"Name the old model's release with {spelt}.",
        )
    return target


def _new_path(given: PathLike, old: Path) -> Path:
    path = destination.model_path(given)
    if path.suffix.lower() != ".pte":
        raise UsageError(
            "The new model's name must end in .pte.", f"Name it {path.with_suffix('.pte').name}, for example."
        )
    if path.is_file() and (path.samefile(old) or (path.stat().st_size and not pte.is_program(path))):
        raise UsageError(
            f"{path} exists and is no ExecuTorch program, so it is kept.", "Choose another name."
        )
    destination.check(path, place_for_golden(path))
    return path


def _limits(tolerance: Tolerance | None, min_agreement: float | None) -> Limits:
    if not isinstance(tolerance, Tolerance | None):
        raise UsageError(
            f"{tolerance!r} is not a tolerance.", "Give a Tolerance, such as Tolerance(atol=0.05)."
        )
    if min_agreement is not None and not (isinstance(min_agreement, Real) and 0 < min_agreement <= 1):
        raise UsageError(
            f"The minimum agreement must be above 0 and at most 1, and {min_agreement!r} is not.",
            "Give it as a fraction, such as 0.95.",
        )
    return Limits(tolerance, min_agreement)


def _bounds(dynamic: Dynamic) -> Dynamic:
    for path, dimensions in dynamic.items() if isinstance(dynamic, Mapping) else [("", None)]:
        for entry in dimensions.items() if isinstance(dimensions, Mapping) else [None]:
            match entry:
                case (int(), (int(low), int(high))) if 1 <= low < high:
                    continue
                case (int(dimension), (int(low), int(high))):
                    raise UsageError(
                        f"Dimension {dimension} of {path} is to vary from {low} to {high}.",
                        "The bounds must be 1 or more, with the smaller first.",
                    )
            raise UsageError(
                "dynamic does not have the form that it needs.",
                'Give the bounds by input and dimension, as in {"x": {0: (1, 8)}}.',
            )
    return dynamic


def _wanted(inputs: Inputs, model: OldModel) -> dict[str, list[Call] | None]:
    """By method. None stands for the calls that come with the file."""
    if inputs is None:
        return {"forward": None} if "forward" in model.file.methods else {}
    known: dict[str, list[Call] | None] = {}
    if isinstance(inputs, Mapping):
        known = {name: None for name, each in inputs.items() if each is None and name in model.file.methods}
        inputs = {name: each for name, each in inputs.items() if name not in known}
    calls = calls_of_file(model.file, inputs) if not known or inputs else []
    return known | {call.method: [each for each in calls if each.method == call.method] for call in calls}


def _given(methods: Mapping[str, Converted], wanted: Mapping[str, list[Call] | None]) -> list[Call]:
    """With the defaults that the conversion has filled in."""
    calls = []
    for name, method in methods.items():
        tolerances = dict(enumerate(each.tolerances for each in wanted.get(name) or ()))
        for index, arguments in enumerate(method.arguments.calls):
            calls.append(Call(name, arguments, None, tolerances.get(index, {}), label(name, index + 1)))
    return calls


def _candidate(
    methods: Mapping[str, Converted], content: bytes, name: str, target: Target, runtime: Runtime
) -> ProgramFile:
    def flatten(call: Call) -> Call:
        inputs = methods[call.method].arguments.flatten(call.inputs)
        return dataclasses.replace(call, inputs=inputs, inputs_after=inputs)

    def describe(method: str, node: Any) -> str:
        source = source_of(node, methods[method].nodes)
        return layer_of(source) if source else method

    def lower(programs: Programs) -> bytes:
        try:
            return lowering.lowered(programs, {}, target).content
        except Unconvertible as refusal:
            # Only the cause is shown, in a note. The file that is refused is not the user's.
            raise Error("ExecuTorch's exporter refuses it", refusal.fix) from refusal

    captured = CapturedPrograms({name: each.program for name, each in methods.items()}, "", flatten)
    is_quantized = any(each.is_quantized for each in methods.values())
    return ProgramFile(captured, content, lower, name, target, [(STAGE, runtime, "")], is_quantized, describe)
