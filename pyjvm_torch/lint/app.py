"""Checks a whole app: its build, its sources, and every model that it ships."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from pyjvm_torch.errors import UsageError
from pyjvm_torch.lint import (
    api,
    code,
    copies,
    fallbacks,
    keep_rules,
    loads,
    metro,
    model_calls,
    models,
    packaging,
    requirements,
    variants,
)
from pyjvm_torch.lint.choice import NO_DEPENDENCY, Choice, choose, unknown_target
from pyjvm_torch.lint.contents import Contents, apps_in
from pyjvm_torch.lint.report import CheckReport, unread
from pyjvm_torch.project.dependencies import is_for_tests
from pyjvm_torch.project.runtimes import targets_by_variant
from pyjvm_torch.project.walk import walk
from pyjvm_torch.targets import Target

# What may be missed where a statement of each kind cannot be read.
_MISSED = {
    "assets": "models in that folder",
    "res": "models in that folder",
    "java": "code in that folder",
    "jniLibs": "native libraries in that folder",
    "dependency": "that library",
    "script": "the settings in that script",
    "rules": "the keep rules in that file",
    "abiFilters": "those ABIs",
    "ignoreAssetsPattern": "what it leaves out of the assets",
}


def targets_of(module_folder: str | os.PathLike[str]) -> set[Target]:
    """The AARs that an app module's variants ship. Empty unless all of them are known."""
    apps = apps_in(Path(module_folder))
    try:
        return set(chain(*targets_by_variant(apps[0].runtimes).values())) if len(apps) == 1 else set()
    except UsageError:
        return set()


def target_of(module_folder: str | os.PathLike[str]) -> Target | None:
    """The AAR that an app module ships, or None unless its Gradle files name exactly one that is known."""
    targets = targets_of(module_folder)
    return targets.pop() if len(targets) == 1 else None


def shipped_models(folder: Path) -> list[Path]:
    """Those of every variant of the apps in a Gradle project or module."""
    return list(dict.fromkeys(filter(models.is_model, chain(*(app.assets for app in apps_in(folder))))))


def check_app(folder: str | os.PathLike[str], target: Target | str | None = None) -> list[CheckReport]:
    """``folder`` is a Gradle project or one of its modules. ``target`` overrides what its files say."""
    folder = Path(folder)
    chosen = Target.parse(target) if target else None
    apps = apps_in(folder)
    if not apps and not chosen:
        return [unknown_target(folder, None, "There is no build.gradle or build.gradle.kts here or below.")]
    if not apps and chosen:
        files = filter(models.is_model, walk(folder, skip_generated=True))
        return [CheckReport(path, models.check_file(path, chosen), chosen) for path in files]
    if len(apps) > 1:
        apps = [each for each in apps if each.uses_pytorch or any(map(models.is_model, each.assets))]
    if not apps and not chosen:
        return [unknown_target(folder, None, NO_DEPENDENCY)]
    return [report for app in apps for report in _check(app, chosen)]


def _check(app: Contents, chosen: Target | None) -> Iterator[CheckReport]:
    choice = Choice({"": [chosen]}) if chosen else choose(app)
    yield from choice.reports
    yield from requirements.check(app)
    yield from packaging.check(app, choice.targets)
    yield from keep_rules.check(app, choice.targets)
    yield from metro.check(app)
    loaded = loads.Loads(app)
    reports = [
        *api.check(app, choice.variants),
        *code.check(app, loaded),
        *model_calls.check(app, loaded),
        *copies.check(app, loaded),
        *variants.check(app, loaded),
        *models.check(app, choice.targets, loaded.files, loaded.unused),
    ]
    yield from fallbacks.softened(app, loaded, reports)
    yield from _unread(app)


def _unread(app: Contents) -> Iterator[CheckReport]:
    """Last, since a module notes what it cannot read only when it is asked."""
    for module in app.modules:
        for what, path, line, text in module.unread:
            # A framework's own script adds only what we read from the framework's files.
            is_frameworks = what == "script" and ("flutter" in text or "node" in text)
            never_ships = what == "dependency" and is_for_tests(text.lstrip("\"'"))
            if what in _MISSED and not is_frameworks and not never_ships:
                cause = f"`{text}` needs Gradle to be worked out, so {_MISSED[what]} went unchecked."
                yield unread(path, line, cause, "Write it as a plain string, or check that part yourself.")
        for folder in module.declared_folders("assets", module.shipped_sets):
            is_usual = folder.parent.parent == module.file("src") and not os.path.lexists(folder)
            if not is_usual and not os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises on a long name.
                yield unread(folder, None, "This folder of assets is not there.", "Build or fetch it first.")
    for aar in (each for each in app.aars if each.problem):
        cause = f"{aar.path} {aar.problem}, so its ABIs and its alignment for 16 KB pages went unchecked."
        yield unread(aar.dependency.path, aar.dependency.line, cause, "Build or fetch it first.")
    for path, why in app.unreadable.items():
        yield unread(path, None, "This source went unchecked.", why)
    for source in (each for each in app.pytorch_sources if not each.is_parsed):
        cause = "This source could be parsed only in part, so a model that it loads may have gone unchecked."
        yield unread(source.path, None, cause, "If it compiles, test it with pytest.")
