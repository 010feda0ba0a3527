"""Chooses an app's target, for ``check`` and pytest alike. For an unknown release, the nearest stands in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pyjvm_torch.errors import UsageError
from pyjvm_torch.project.dependencies import Dependency
from pyjvm_torch.project.frameworks import with_all_libraries
from pyjvm_torch.project.local_aars import LocalAar, local_aars
from pyjvm_torch.project.modules import GradleModule
from pyjvm_torch.project.runtimes import Shipped, runtimes_of, targets_by_variant
from pyjvm_torch.targets import Family, Flavour, Target, version_numbers


class Chosen(NamedTuple):
    target: Target
    dependency: Dependency
    # The flavour, build type or branch of the script that ships it; empty if all do.
    variant: str
    # Why ``target.release`` only stands in for what the app ships; empty if it does not.
    doubt: str = ""


def chosen_among(runtimes: list[Shipped], aars: list[LocalAar]) -> Iterator[Chosen]:
    """The targets of all variants. Raises UsageError if the version of one cannot be told."""
    dependencies = {nearest(each): each.dependency for each in reversed(runtimes)}
    for variant, targets in targets_by_variant(runtimes, nearest).items():
        for target in targets:
            doubt = f"{target} is not a release whose rules are known" if is_stand_in(target) else ""
            yield Chosen(target, dependencies[target], variant, doubt)
    for aar in aars:
        if aar.family:
            doubt = f"{aar.path.name} is a local build of unknown release"
            yield Chosen(newest(aar.family, aar.flavour, "local"), aar.dependency, "", doubt)


def chosen_for(app: GradleModule) -> list[Chosen]:
    """The targets of the module's own variant. There are several if an ``if`` in the script decides."""

    def in_variant(dependency: Dependency, owner: GradleModule) -> bool:
        name = dependency.source_set
        return name == "main" or name in (app if owner is app else app.matching(owner)).variant

    modules = with_all_libraries(app)
    runtimes = [
        each._replace(dependency=replace(each.dependency, source_set="main"))
        for owner in modules
        for each in runtimes_of(owner, app)
        if in_variant(each.dependency, owner)
    ]
    files = [
        each
        for owner in modules
        for each in owner.dependencies
        if each.ships and each.files and in_variant(each, owner)
    ]
    found = chosen_among(runtimes, local_aars(modules, files, bool(runtimes)))
    return list({each.target: each for each in found}.values())


def nearest(runtime: Shipped) -> Target:
    """For a snapshot or a release before the known ones, the last known one before it, or else the first."""
    releases = {each: version_numbers(each)[:2] for each in runtime.family.releases}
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
