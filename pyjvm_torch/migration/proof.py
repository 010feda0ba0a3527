"""The proof of a migration is ``check(old file, new file)``, within the limits that the user accepts."""

from __future__ import annotations

import contextlib
import dataclasses
import timeit
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from pyjvm_torch.calls.call import Call
from pyjvm_torch.calls.runners import java_runner, typed_inputs
from pyjvm_torch.calls.tolerance import Tolerance, by_route
from pyjvm_torch.comparing.measures.cost import Pair, call_times
from pyjvm_torch.comparing.measures.results import Results
from pyjvm_torch.comparing.report.summary import percent
from pyjvm_torch.errors import JavaError, ParityError, option
from pyjvm_torch.golden import compare
from pyjvm_torch.golden.allowance import allowance_remark
from pyjvm_torch.migration import lowering
from pyjvm_torch.migration.conversion import Converted
from pyjvm_torch.migration.old_model import OldModel
from pyjvm_torch.migration.reference import OldFile
from pyjvm_torch.migration.refusal import Unconvertible
from pyjvm_torch.migration.signature import FlatMethod, Misfit, Slot, values_by_slot
from pyjvm_torch.parity.allowances import Allowances
from pyjvm_torch.parity.candidate import Candidate
from pyjvm_torch.parity.checker import Checked, FailedCall, check
from pyjvm_torch.parity.goldens import golden_calls
from pyjvm_torch.parity.isolation import isolated
from pyjvm_torch.parity.planning import Plan, plan_calls
from pyjvm_torch.parity.probes import ProbeInputs
from pyjvm_torch.torch_internals import pytree
from pyjvm_torch.values.nested import CHANNELS_LAST_BY_RANK, is_channels_last, map_tensors

STAGE = "proof"
# A phone's kernels round otherwise than this machine's, and must still pass the golden.
_MARGIN = 2


@dataclass(frozen=True)
class Limits:
    """What the user accepts in place of equal results."""

    tolerance: Tolerance | None = None
    min_agreement: float | None = None


class Proof:
    """Raises ParityError unless the two models agree.

    ``given`` and ``probes`` are as the old model takes them.
    """

    def __init__(
        self,
        old: OldModel,
        new: Candidate,
        methods: Mapping[str, Converted],
        given: Sequence[Call],
        probes: Mapping[str, Sequence[ProbeInputs]],
        limits: Limits,
    ) -> None:
        self._old, self._new, self._methods, self._limits = old, new, methods, limits
        self._reference = OldFile(old, methods)
        self._is_by_agreement = limits.min_agreement is not None and not limits.tolerance
        rules = by_route(limits.tolerance)
        given = [dataclasses.replace(call, tolerances=call.tolerances or rules) for call in given]
        # A quantised model magnifies rounding so much that only the user can say what is enough.
        is_strict = new.is_approximate or self._is_by_agreement or any(call.tolerances for call in given)
        with isolated():
            plan = plan_calls(
                self._reference, self._reference.answer(given), more=probes, is_strict=is_strict
            )._replace(compares_values=not self._is_by_agreement)
            try:
                self.checked = self._check(plan)
                self.golden_calls, self.repairs = golden_calls(self._reference, new, plan, self.checked)
            except ParityError as failure:
                if refusal := self._refusal_for(failure):
                    raise refusal from failure
                raise self._explained(failure, plan) from failure.__cause__

    @property
    def agreement(self) -> float:
        return min(results.agreement for results in self._results(self.checked).values())

    @property
    def remark(self) -> str | None:
        return allowance_remark(self.golden_calls)

    @property
    def has_met_ties(self) -> bool:
        return self._reference.has_met_ties

    def statistics(self, checked: Checked | None = None) -> list[str]:
        lines = []
        for name, results in self._results(checked or self.checked).items():
            for slot, output in zip(self._methods[name].flat.outputs, results.outputs, strict=False):
                measure = "the same top class" if output.is_judged_by_class else "within the tolerance"
                cosine = "" if output.cosine is None else f", cosine {output.cosine:.6f}"
                lines.append(
                    f"{name}, {slot.path}: agreement {percent(output.agreement)} ({measure}){cosine}, "
                    f"largest error {output.largest_error:.2g}"
                )
        return lines

    def flat_methods(self) -> dict[str, FlatMethod]:
        """With the results marked that the old model gave in NHWC order."""
        methods = {}
        for name, method in self._methods.items():
            flat = method.flat
            as_given = _in_nhwc_order(flat, self._reference.first_results[name])
            marked = {
                slot: dataclasses.replace(slot, channels_last=slot in as_given) for slot in flat.outputs
            }
            methods[name] = dataclasses.replace(
                flat,
                result=pytree.tree_map_only(Slot, marked.__getitem__, flat.result),
                nhwc_with_input=tuple(slot for slot in self._for_nhwc_inputs(method) if slot not in as_given),
            )
        return methods

    def _for_nhwc_inputs(self, method: Converted) -> list[Slot]:
        """The results that the old model gives in NHWC order if its inputs are in that order."""
        flat, first = method.flat, method.arguments.calls[0]
        if not all(
            any(len(slot.shape) in CHANNELS_LAST_BY_RANK for slot in each)
            for each in (flat.inputs, flat.outputs)
        ):
            return []
        inputs = typed_inputs(map_tensors(_channels_last, first), flat.method)
        # If it throws for such inputs, no app passes them.
        with (
            java_runner(self._old.path, self._old.target, self._old.runtime) as run,
            contextlib.suppress(JavaError, Misfit),
        ):
            return _in_nhwc_order(flat, run(flat.method.name, inputs)[0])
        return []

    def call_times(self) -> Pair:
        """Of the first call."""
        name, method = next(iter(self._methods.items()))
        first = method.arguments.calls[0]
        old_inputs, new_inputs = typed_inputs(first, method.flat.method), method.arguments.flatten(first)

        def measure(timer: Callable[[Callable[[], object], Callable[[], object]], Pair]) -> Pair:
            loading = java_runner(self._old.path, self._old.target, self._old.runtime)
            with loading as old, self._new.forms[-1].start() as new:
                return timer(lambda: old(name, old_inputs), lambda: new(name, new_inputs))

        try:
            return measure(call_times)
        except JavaError:
            # Its state, such as a cache that fills up, does not allow so many calls.
            return measure(lambda *calls: Pair(*(timeit.timeit(each, number=1) for each in calls)))

    def _check(self, plan: Plan) -> Checked:
        checked, least = check(self._reference, self._new, plan), self._limits.min_agreement
        agreement = min(each.agreement for each in self._results(checked).values()) if least else 1
        if least and agreement < least:
            asked = option("min_agreement", "--min-agreement")
            cause = f"They agree in {agreement:.1%} of the calls, and {asked} asks for {least:.1%}."
            raise ParityError(cause, STAGE, "Ask for less, if that is enough for the app.")
        if not self._is_by_agreement:
            return checked
        errors = _largest_errors(checked)
        calls = [
            dataclasses.replace(call, tolerances={(): Tolerance(atol=_MARGIN * errors[call.method])})
            for call in checked.calls
        ]
        return dataclasses.replace(checked, calls=calls)

    def _results(self, checked: Checked) -> dict[str, Results]:
        """Of the calls that are like the given ones."""
        found: dict[str, Results] = {}
        for call, result in _ordinary(checked):
            is_free = self._is_by_agreement or not call.tolerances
            found.setdefault(call.method, Results()).add(
                call.label, call.expected, result, None if is_free else call.tolerances
            )
        return found

    def _refusal_for(self, failure: ParityError) -> Unconvertible | None:
        """Where the new file does not load, or throws for a call that the old one answers."""
        if not isinstance(failure.__cause__, JavaError):
            return None
        call = failure.call if isinstance(failure, FailedCall) else None
        names = [call.method] if call else list(self._methods)
        refusal = lowering.refusal_for_log(failure.__cause__.message, map(self._methods.__getitem__, names))
        refusal.method = " or ".join(names)
        if call and call.probe:
            refusal.reason += f", in {call.label}"
            refusal.advice = _other_bounds() if call.probe.is_resized else refusal.advice
        return refusal

    def _explained(self, failure: ParityError, plan: Plan) -> ParityError:
        heading = f"The migrated model does not agree with {self._old.path}. Nothing was written."
        lines, fix = (
            [heading, failure.fault if isinstance(failure, FailedCall) else failure.cause],
            failure.fix,
        )
        accept = option("tolerance=Tolerance(atol=...)", "--atol or --rtol")
        if isinstance(failure, FailedCall) and failure.call.probe and failure.call.probe.is_resized:
            fix = _other_bounds()
        elif loose := self._without_limits(plan):
            lines += self.statistics(loose)
            if self._new.is_approximate and isinstance(failure, FailedCall):
                fix = (
                    "The model is quantised, and XNNPACK's int8 kernels round otherwise than QNNPACK's, "
                    f"so its results can only be close. Say how close is enough, with {accept}, or with "
                    f"{option('min_agreement=', '--min-agreement')}. The largest error here is "
                    f"{max(_largest_errors(loose).values()):.2g}."
                )
        return ParityError(
            "\n".join(lines), STAGE, fix or f"If that is close enough for the app, pass {accept}."
        )

    def _without_limits(self, plan: Plan) -> Checked | None:
        """All the results, if they differ only in their values."""
        calls = [dataclasses.replace(call, tolerances={}) for call in plan.calls]
        loose = Plan(calls, False, Allowances(self._reference, calls, True), compares_values=False)
        with contextlib.suppress(ParityError):
            return check(self._reference, self._new, loose)
        return None


def _channels_last(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.contiguous(memory_format=CHANNELS_LAST_BY_RANK.get(tensor.dim(), torch.contiguous_format))


def _in_nhwc_order(flat: FlatMethod, result: Any) -> list[Slot]:
    values = values_by_slot(flat.result, result)
    return [slot for slot, value in values if slot.kind == "Tensor" and is_channels_last(value)]


def _other_bounds() -> str:
    return f"Give {option('dynamic', '--dynamic')} bounds that leave these sizes out, or a fixed size."


def _ordinary(checked: Checked) -> list[tuple[Call, object]]:
    pairs = zip(checked.calls, checked.results, strict=True)
    return [(call, result) for call, result in pairs if not (call.probe and call.probe.is_extreme)]


def _largest_errors(checked: Checked) -> dict[str, float]:
    errors: dict[str, float] = {}
    for call, result in _ordinary(checked):
        errors[call.method] = max(errors.get(call.method, 0.0), compare(result, call.expected).largest_error)
    return errors
