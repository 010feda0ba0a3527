"""What ExecuTorch's AAR asks of an app that PyTorch Mobile's did not: API levels, and a 64-bit phone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from pyjvm_torch.android.porting.edits import Edit
from pyjvm_torch.findings import listing
from pyjvm_torch.lint import aars
from pyjvm_torch.project import native_libraries
from pyjvm_torch.project.dependencies import Dependency
from pyjvm_torch.project.modules import GradleModule, api_level
from pyjvm_torch.project.runtimes import Shipped
from pyjvm_torch.project.script import Statement, Token
from pyjvm_torch.targets import Target

Edits = Iterator[tuple[Path, Edit]]


def aar_of(target: Target) -> aars.Aar:
    group, name, version = target.coordinate.split(":")
    dependency = Dependency("", "main", "", "", Path(), 0, (0, 0), group, name, version)
    return aars.published(Shipped(dependency, target.family, target.flavour))


def requirements(target: Target) -> list[str]:
    """Sentences that hold for any app."""
    aar = aar_of(target)
    lost = [abi for abi in native_libraries.ABIS if abi not in aar.abis]
    return [
        f"ExecuTorch has no library for {listing(lost)}, so the app no longer runs on 32-bit phones. "
        f"List only {' and '.join(aar.abis)} in ndk.abiFilters, or it may install on them and crash.",
        f"ExecuTorch needs minSdk {aar.min_sdk} and compileSdk {aar.compile_sdk}, or higher.",
    ]


def level_edits(module: GradleModule, aar: aars.Aar) -> Edits:
    for name, needed in (("minSdk", aar.min_sdk), ("compileSdk", aar.compile_sdk)):
        for each in module.level_setters(name):
            level = api_level(str(module.evaluator.value(each.arguments)))
            start, end = each.arguments[0].start, each.arguments[-1].end
            note = f"ExecuTorch needs a {name} of {needed} or more."
            if level is None:
                yield each.path, Edit(start, start, "", f"{note} Only Gradle can work this one out.")
            elif level < needed:
                yield each.path, Edit(start, end, str(needed), note)


def abi_edits(module: GradleModule, aar: aars.Aar) -> Edits:
    splits = [each for each in module.statements if each.is_at("splits", "abi", "include")]
    for each in (*module.setters("abiFilters", "abiFilter"), *splits):
        listed = module.listed("abiFilters", [each])
        if lost := [abi for abi in listed if abi in native_libraries.ABIS and abi not in aar.abis]:
            note = f"ExecuTorch has no library for {listing(lost)}, so those phones lose the app."
            yield from ((each.path, edit) for edit in _without(each, lost, note, aar))


def _without(statement: Statement, lost: Sequence[str], note: str, aar: aars.Aar) -> Iterator[Edit]:
    strings = list(_strings_in(statement.arguments))
    kept = [each.text for each in strings if each.text.strip("'\"") not in lost]
    if len(strings) - len(kept) < len(lost):
        yield Edit(statement.span[0], statement.span[0], "", f"{note} Take it out of this list.")
    else:
        yield Edit(strings[0].start, strings[-1].end, ", ".join(kept) or f'"{aar.abis[0]}"', note)


def _strings_in(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        yield from [token] if token.kind == "string" else _strings_in(token.inner)
