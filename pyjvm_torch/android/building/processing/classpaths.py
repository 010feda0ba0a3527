"""Finds the jars of a module's processors, and compiles those that are modules of the same project."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pyjvm_torch.android.building.compiling.builder import Builder
from pyjvm_torch.android.building.processing.errors import WITH_GRADLE, Failure, at
from pyjvm_torch.android.building.variant import Variant
from pyjvm_torch.project.dependencies import Dependency
from pyjvm_torch.project.index import Index
from pyjvm_torch.project.modules import GradleModule
from pyjvm_torch.project.source import SUFFIXES
from pyjvm_torch.project.walk import files_in
from pyjvm_torch.toolchain import kotlin
from pyjvm_torch.toolchain.javac import Problem
from pyjvm_torch.toolchain.maven import resolution


def of_processors(
    variant: Variant, module: GradleModule, dependencies: Sequence[Dependency], builder: Builder
) -> list[Path]:
    """Raises Failure unless all of them can be had."""
    own = {
        each: Variant(sibling)
        for each in dependencies
        if each.project and (sibling := GradleModule.at(each.project))
    }
    needed = [*dependencies, *(each for source in own.values() for each in source.main_dependencies)]
    found = resolution.resolve(variant.processor_request(module, needed))
    if lacking := [*(at(dependencies[0], text) for text in found.missing), *_unusable(needed)]:
        raise Failure(lacking)
    jars = [*(path for each in needed for path in each.files), *(each.file for each in found.libraries)]
    built = [path for each, source in own.items() for path in _built(source, each, jars, builder)]
    return [*built, *jars, *(kotlin.libraries()[:1] if built else ())]


def _unusable(dependencies: Sequence[Dependency]) -> Iterator[Problem]:
    for each in dependencies:
        if each.version is None:
            lack = f"Only Gradle can work out the version of {each.group}:{each.name}."
            yield at(each, f"{lack} Write it as plain text. {WITH_GRADLE}")
        yield from (at(each, f"{path} does not exist.") for path in each.files if not path.exists())


def _built(source: Variant, dependency: Dependency, jars: list[Path], builder: Builder) -> list[Path]:
    resources = source.folders("resources")
    if not any((folder / "META-INF" / "services").is_dir() for folder in resources):
        lack = f"{source.module.folder.name} lists no processor in src/main/resources/META-INF/services."
        raise Failure([at(dependency, f"{lack} List it there, since @AutoService is not run. {WITH_GRADLE}")])
    index = Index(
        path for each in source.folders("java") for path in files_in(each) if path.suffix in SUFFIXES
    )
    builder = replace(builder, index=index, classpath=[*kotlin.libraries(), *jars], dialect=source.dialect)
    build = builder.build([list(index.sources.values())])
    if build.broken:
        raise Failure([each for found in build.broken.values() for own in found.values() for each in own])
    return [*build.classpath, *resources]
