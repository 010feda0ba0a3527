"""What goes into an app: its modules, libraries, assets and code."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from pyjvm_torch.errors import UsageError
from pyjvm_torch.lint import aars
from pyjvm_torch.lint.aars import Aar
from pyjvm_torch.project import frameworks
from pyjvm_torch.project.dependencies import Dependency
from pyjvm_torch.project.flow import Flow
from pyjvm_torch.project.local_aars import LocalAar, local_aars
from pyjvm_torch.project.modules import GradleModule, modules_in
from pyjvm_torch.project.packing import Packing
from pyjvm_torch.project.runtimes import GROUP, Shipped, runtimes_in
from pyjvm_torch.project.source import SUFFIXES, Source
from pyjvm_torch.project.walk import files_in, walk

MODEL_SUFFIXES = (".ptl", ".pt", ".pth", ".pt1", ".torchscript", ".pte")


class Contents:
    """Of all its variants together."""

    def __init__(self, modules: list[GradleModule], *, has_tests: bool = False) -> None:
        self._has_tests = has_tests
        self.modules = modules
        # The one that is built.
        self.app = modules[0]
        # Why each of these sources was left out.
        self.unreadable: dict[Path, str] = {}

    def with_tests(self) -> Contents:
        """The same, with the code of its tests among the sources."""
        return Contents(self.modules, has_tests=True)

    @property
    def variants(self) -> list[list[str]]:
        return list(self.app.variants.values())

    def sets_of(self, module: GradleModule) -> list[str]:
        return module.shipped_sets

    @cached_property
    def dependencies(self) -> list[Dependency]:
        return [each for module in self.modules for each in module.dependencies if each.ships]

    @cached_property
    def runtimes(self) -> list[Shipped]:
        return runtimes_in(self.modules)

    @cached_property
    def local_aars(self) -> list[LocalAar]:
        return local_aars(self.modules, self.dependencies, bool(self.runtimes))

    @cached_property
    def aars(self) -> list[Aar]:
        """The runtimes from a repository, and every local AAR."""
        return [*map(aars.published, self.runtimes), *map(aars.local, self.local_aars)]

    @property
    def uses_pytorch(self) -> bool:
        return any(each.group == GROUP for each in self.dependencies) or any(
            each.family for each in self.aars
        )

    @cached_property
    def asset_folders(self) -> dict[Path, Packing]:
        return {
            folder: Packing.of(self.app, module)
            for module in self.modules
            for folder in module.folders("assets", self.sets_of(module))
        }

    def folders(self, kind: str) -> list[Path]:
        return [folder for module in self.modules for folder in module.folders(kind, self.sets_of(module))]

    @cached_property
    def assets(self) -> dict[Path, str]:
        """Each file with the name by which code opens it."""
        found: dict[Path, str] = {}
        for folder, packing in self.asset_folders.items():
            found |= packing.assets_in(folder)
        for res in self.folders("res"):
            # A folder such as raw-v31 or raw-de replaces raw on some phones.
            for raw in (res / "raw", *sorted(res.glob("raw-*"))):
                found |= {file: f"R.raw.{file.stem}" for file in walk(raw)}
        for file, listing, _ in frameworks.bundled(self.app):
            if os.path.lexists(file):
                found[file] = f"flutter_assets/{Path(os.path.relpath(file, listing.parent)).as_posix()}"
        return found

    @cached_property
    def sources(self) -> dict[Source, str]:
        """Each with its source set."""
        found = {}
        for path, source_set in dict(self._source_files()).items():
            try:
                found[Source(path)] = source_set
            except UsageError as error:
                self.unreadable[path] = str(error)
        return found

    def _source_files(self) -> Iterator[tuple[Path, str]]:
        for module in self.modules:
            for source_set in module.source_sets if self._has_tests else self.sets_of(module):
                files = (file for folder in module.folders("java", [source_set]) for file in files_in(folder))
                yield from ((file, source_set) for file in files if file.suffix in SUFFIXES)

    @property
    def pytorch_sources(self) -> list[Source]:
        return [each for each in self.sources if "pytorch" in each.text or "executorch" in each.text]

    @cached_property
    def flow(self) -> Flow:
        texts: dict[str, list[str]] = {}
        is_read = any("BuildConfig" in each.text for each in self.sources)
        for variant in self.variants if is_read else ():
            for name, (_, value) in self.app.build_config_fields_of(variant).items():
                if value:
                    texts.setdefault(name, []).append(value.strip('"'))
        return Flow(list(self.sources), texts)


def apps_in(folder: Path) -> list[Contents]:
    """Each application with its libraries; or all modules together, where there is no application."""
    modules = modules_in(folder)
    applications = [frameworks.with_all_libraries(each) for each in modules if each.is_application]
    if applications or not modules:
        return [Contents(each) for each in applications]
    return [Contents(list(dict.fromkeys(each for module in modules for each in module.with_its_libraries())))]
