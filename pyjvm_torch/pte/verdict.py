"""Judges a program against a target."""

from __future__ import annotations

import collections
import dataclasses
import os
import re
from collections.abc import Iterator

from pyjvm_torch.findings import Finding, Refusal, listing, load_error
from pyjvm_torch.pte import kernels, records, rules
from pyjvm_torch.pte.errors import as_spelt_by
from pyjvm_torch.pte.program import Program
from pyjvm_torch.pte.reader import read_program
from pyjvm_torch.targets import DEFAULT_EXECUTORCH_TARGET, Family, Flavour, Target

_DEFAULT = Target.parse(DEFAULT_EXECUTORCH_TARGET)


def check_program(
    file: Program | str | os.PathLike[str] | bytes, target: Target | str = _DEFAULT
) -> list[Finding]:
    """All findings about a program, errors first. A file that is no program gives a finding too."""
    target = Target.parse(target)
    findings = [
        dataclasses.replace(each, phone_text=as_spelt_by(target, each.phone_text))
        for each in [*_findings(file, target), *_newer_release(target)]
    ]
    return sorted(findings, key=lambda finding: finding.severity != "error")


def _newer_release(target: Target) -> Iterator[Finding]:
    if target.is_newer_than_known:
        cause = f"{target} is newer than this pyjvm-torch knows, so the tables of {target.release} stand in."
        yield Finding(
            "unknown-release", cause, "Check the version number, or upgrade pyjvm-torch.", "warning"
        )


def _findings(file: Program | str | os.PathLike[str] | bytes, target: Target) -> list[Finding]:
    try:
        program = file if isinstance(file, Program) else read_program(file)
    except Refusal as refusal:
        return refusal.findings
    if target.family is not Family.EXECUTORCH:
        cause = f"This is an ExecuTorch program, which {target.coordinate} cannot load."
        fix = f"Ship {_DEFAULT.coordinate}, and name the target {_DEFAULT}."
        return [load_error("executorch", "", cause, fix)]
    findings = [*rules.layout_faults(program, target), *_shared_state(program)]
    for method in program.methods.values():
        findings += rules.loading_faults(method, target)
        findings += rules.calling_faults(method, target)
        findings += rules.unreadable_outputs(method, target)
        findings += rules.surprises(method)
        findings += rules.costs(method)
        findings += kernels.live_dropout(method)
        findings += kernels.heavy_plain_kernels(method)
        if records.WORKAROUNDS not in program.records:
            findings += kernels.wrong_kernels(program, method, target)
    return list(_once_each(findings))


def _once_each(findings: list[Finding]) -> Iterator[Finding]:
    """Findings that differ only in their method, or in the number of an input or output, become one."""
    alike = collections.defaultdict(list)
    for finding in findings:
        place = rf"(?<=put )\d+|(?<!\w){re.escape(finding.method or '')}(?!\w)"
        alike[finding.code, re.sub(place, "", finding.cause)].append(finding)
    for first, *others in alike.values():
        methods = listing(each.method or "" for each in others)
        more = f" The same holds {len(others)} more time(s), in {methods}." if others else ""
        yield dataclasses.replace(first, cause=first.cause + more)


def oldest_target(program: Program) -> Target | None:
    """The oldest known release for which ``check`` has no error, in the default flavour if that will do."""
    family = Family.EXECUTORCH
    targets = (Target.of(family, release, flavour) for flavour in Flavour for release in family.releases)
    for target in targets:
        if all(finding.severity != "error" for finding in _findings(program, target)):
            return target
    return None


def _shared_state(program: Program) -> Iterator[Finding]:
    users = collections.defaultdict(list)
    for method in program.methods.values():
        for buffer in method.state:
            users[buffer.name].append(method.name)
    for name, methods in users.items():
        if name and len(methods) > 1:
            cause = (
                f"{listing(methods)} each write to {name}. Under Java every method has its own copy, so "
                "none sees what another wrote."
            )
            fix = "Use one method, or pass the state in and out as tensors."
            yield Finding("shared-state", cause, fix, "warning")
