"""Finds the app that would ship a file, from the folder that the file is in."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pyjvm_torch.errors import UsageError
from pyjvm_torch.project import frameworks
from pyjvm_torch.project.build import BUILD_FILES, SETTINGS_FILES
from pyjvm_torch.project.choice import Chosen, chosen_for
from pyjvm_torch.project.modules import GradleModule, modules_in


class Shipment(NamedTuple):
    """How a folder gets into an APK."""

    module: GradleModule
    source_set: str
    # The folder's path below the folder of assets or resources that holds it.
    inside: Path

    def targets(self) -> list[Chosen]:
        """The PyTorch libraries of each variant that has the folder. Raises UsageError if one is unknown."""
        found = (each for variant in self._variants() for each in chosen_for(variant))
        return list({each.target: each for each in found}.values())

    def _variants(self) -> Iterator[GradleModule]:
        module = self.module
        if not module.is_application and (apps := list(filter(self._depends_on_it, modules_in(module.root)))):
            # An application has the last word on the version that its libraries ask for.
            yield from (replace(app, variant_name=name) for app in apps for name in app.variants)
        else:
            names = (name for name, source_sets in module.variants.items() if self.source_set in source_sets)
            yield from (replace(module, variant_name=name) for name in names)

    def _depends_on_it(self, app: GradleModule) -> bool:
        libraries = app.with_its_libraries() if app.is_application else ()
        return any(each.folder.resolve() == self.module.folder.resolve() for each in libraries)


def shipment_of(file: Path) -> Shipment | None:
    """None unless an app would ship a file at this path. The file need not exist."""
    # The folder may be a link into an app, or lie behind one.
    for folder in dict.fromkeys([Path(os.path.abspath(file)).parent, file.parent.resolve()]):  # noqa: PTH100
        for module in _modules_near(folder):
            # Gradle cannot build such a module either, and that is no reason to stop an export.
            with contextlib.suppress(UsageError):
                if found := _shipment_in(module, folder):
                    return found
    return None


def _modules_near(folder: Path) -> Iterator[GradleModule]:
    for above in (folder, *folder.parents):
        # src/main is laid out as a module even before it has a build file.
        if GradleModule.at(above) or folder.is_relative_to(above / "src" / "main"):
            yield GradleModule.at(above) or GradleModule(above / BUILD_FILES[0])
        # A module may take assets from outside its own folder.
        for root in (above, above / "android"):
            if any(os.path.isfile(root / name) for name in SETTINGS_FILES):  # noqa: PTH113 - access may be denied.
                yield from filter(None, map(GradleModule.at, sorted(root.glob("*"))))


def _shipment_in(module: GradleModule, folder: Path) -> Shipment | None:
    for source_set in module.shipped_sets:
        for shipped in _shipped_folders(module, source_set, folder):
            for root in (shipped, shipped.resolve()):
                # No hidden folder is packed, and `pyjvm-torch assets` builds its models in one.
                if folder.is_relative_to(root) and not _is_hidden(inside := folder.relative_to(root)):
                    return Shipment(module, source_set, inside)
    if module.is_application and folder in frameworks.flutter_assets(module):
        return Shipment(module, "main", Path(os.path.relpath(folder, module.root.parent)))
    return None


def _shipped_folders(module: GradleModule, source_set: str, folder: Path) -> Iterator[Path]:
    yield from module.declared_folders("assets", [source_set])
    yield from (each / "raw" for each in module.declared_folders("res", [source_set]))
    # Plugins ship further folders of a source set, such as composeResources, ml and python.
    others = folder.parts if os.path.isfile(module.build_file) else ()  # noqa: PTH113
    for kind in dict.fromkeys(["res", "resources", *others[1:]]):
        yield from module.declared_folders(kind, [source_set]) if not kind.startswith(".") else ()


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)
