"""Chooses the targets for an app's models. For a release that we do not know, the nearest stands in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from pyjvm_torch.errors import UsageError
from pyjvm_torch.findings import Finding, listing
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.report import Report, at
from pyjvm_torch.project.frameworks import framework_of
from pyjvm_torch.project.runtimes import Shipped, targets_by_variant
from pyjvm_torch.targets import Family, Flavour, Target

UNKNOWN_TARGET = "unknown-target"
NO_DEPENDENCY = (
    "No dependency on org.pytorch:pytorch_android, pytorch_android_lite or executorch-android was found in "
    "the Gradle files."
)

_INSTALL_PLUGINS = {"Flutter": "flutter pub get", "React Native": "npm install"}


@dataclass
class Choice:
    # The targets whose own rules we have, by the flavour, build type or branch that ships them.
    variants: dict[str, list[Target]] = field(default_factory=dict)
    stand_ins: list[Target] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)

    @property
    def targets(self) -> list[Target]:
        return list(dict.fromkeys(chain(*self.variants.values(), self.stand_ins)))


def choose(app: Contents) -> Choice:
    for each in app.runtimes:
        try:
            _nearest(each)
        except UsageError as error:
            path, line = each.dependency.path, each.dependency.line
            return Choice(reports=[unknown_target(path, line, str(error).removeprefix(f"{path}:{line}: "))])
    variants, choice = targets_by_variant(app.runtimes, _nearest), Choice()
    stand_ins = {_nearest(each): each for each in reversed(app.runtimes) if is_stand_in(_nearest(each))}
    for name, targets in variants.items():
        if known := [each for each in targets if each not in stand_ins]:
            choice.variants[name] = known
    for target, runtime in stand_ins.items():
        if target in chain(*variants.values()):
            why = f"{target} is not a release whose rules are known"
            choice.stand_ins.append(target)
            choice.reports.append(at(runtime.dependency.path, runtime.dependency.line, stand_in(why, target)))
    for aar in app.aars:
        if aar.path and aar.family:
            choice.stand_ins.append(target := newest(aar.family, aar.flavour, "local"))
            why = f"{aar.name} is a local build of unknown release"
            choice.reports.append(at(aar.dependency.path, aar.dependency.line, stand_in(why, target)))
    if not choice.targets:
        choice.reports.append(unknown_target(app.app.build_file, None, " ".join(_why_none(app))))
    return choice


def _nearest(runtime: Shipped) -> Target:
    """For a snapshot or a release before the known ones, the last known one before it, or else the first."""
    releases = {each: [*map(int, each.split("."))][:2] for each in runtime.family.releases}
    earlier = [each for each, numbers in releases.items() if numbers <= runtime.numbers]
    if runtime.numbers and ("-" in runtime.version or not earlier):
        release = earlier[-1] if earlier else runtime.family.releases[0]
        return Target(runtime.family, release, runtime.version, runtime.flavour)
    return runtime.target


def is_stand_in(target: Target) -> bool:
    try:
        Target.parse(str(target))
    except UsageError:
        return True
    return False


def newest(family: Family, flavour: Flavour, declared: str) -> Target:
    """It accepts the most, so what it refuses is likely to fail on any release."""
    return replace(Target.of(family, family.releases[-1], flavour), declared=declared)


def stand_in(why: str, target: Target) -> Finding:
    return Finding(
        "stand-in",
        f"{why}, so {target.release} stands in for it. Whether it has the models' operators and the "
        "methods that the code calls went unchecked.",
        "Run the models on a device. If it is built like a known release, name that with --target.",
        "warning",
    )


def _why_none(app: Contents) -> Iterator[str]:
    yield NO_DEPENDENCY
    if command := _INSTALL_PLUGINS.get(framework_of(app.app) or ""):
        yield f"If a plugin brings it, run `{command}` first."
    if names := listing(each.name for each in app.aars if each.problem):
        yield f"It may be in {names}, which could not be read."
    elif any(not (each.group or each.project or each.files) for each in app.dependencies):
        yield "If a fileTree is to bring it, put the AAR there first."


def unknown_target(path: Path, line: int | None, cause: str) -> Report:
    fix = "Name the release to check against: --target lite:RELEASE, full:RELEASE or executorch:RELEASE."
    return at(path, line, Finding(UNKNOWN_TARGET, cause, fix))
