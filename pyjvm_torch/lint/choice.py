"""Chooses the targets for an app's models. For a release that we do not know, the nearest stands in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from pyjvm_torch.errors import UsageError
from pyjvm_torch.findings import Finding, listing
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.report import CheckReport, at
from pyjvm_torch.project.choice import chosen_among, nearest
from pyjvm_torch.project.frameworks import framework_of
from pyjvm_torch.targets import Target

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
    reports: list[CheckReport] = field(default_factory=list)

    @property
    def targets(self) -> list[Target]:
        return list(dict.fromkeys(chain(*self.variants.values(), self.stand_ins)))


def choose(app: Contents) -> Choice:
    for runtime in app.runtimes:
        try:
            nearest(runtime)
        except UsageError as error:
            path, line = runtime.dependency.path, runtime.dependency.line
            return Choice(reports=[unknown_target(path, line, str(error).removeprefix(f"{path}:{line}: "))])
    choice = Choice()
    for each in chosen_among(app.runtimes, app.local_aars):
        if not each.doubt:
            choice.variants.setdefault(each.variant, []).append(each.target)
        elif each.target not in choice.stand_ins:
            choice.stand_ins.append(each.target)
            place = each.dependency
            choice.reports.append(at(place.path, place.line, stand_in(each.doubt, each.target)))
    if not choice.targets:
        choice.reports.append(unknown_target(app.app.build_file, None, " ".join(_why_none(app))))
    return choice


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


def unknown_target(path: Path, line: int | None, cause: str) -> CheckReport:
    fix = "Name the release to check against: --target lite:RELEASE, full:RELEASE or executorch:RELEASE."
    return at(path, line, Finding(UNKNOWN_TARGET, cause, fix))
