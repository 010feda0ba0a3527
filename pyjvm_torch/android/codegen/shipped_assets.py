"""Finds a model among the assets of an app's source sets."""

from __future__ import annotations

import filecmp
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pyjvm_torch.errors import Error
from pyjvm_torch.project.modules import GradleModule
from pyjvm_torch.project.packing import Packing, is_gzip


class ShippedAsset(NamedTuple):
    file: Path
    # The name by which code opens it.
    name: str
    source_set: str


class ShippedAssets:
    """Those of all of a module's variants."""

    def __init__(self, module: GradleModule) -> None:
        self._module = module
        packing = Packing.of(module)
        self._assets = [
            ShippedAsset(file, name, source_set)
            for source_set in module.shipped_sets
            for folder in module.folders("assets", [source_set])
            for file, name in packing.assets_in(folder).items()
            if file.is_file() and not is_gzip(file)
        ]

    def has(self, name: str, source_set: str) -> bool:
        return any((each.name, each.source_set) == (name, source_set) for each in self._assets)

    def includes(self, file: Path) -> bool:
        return any(each.file.samefile(file) for each in self._assets)

    def copies_of(self, model: Path) -> list[ShippedAsset]:
        """Where the app ships this very model, under one name: in main, or else in each source set."""
        copies = [each for each in self._assets if filecmp.cmp(each.file, model, shallow=False)]
        if not copies:
            self._refuse_another_build(model)
            return []
        copies = [each for each in copies if each.file.samefile(model)] or copies
        name = max(copies, key=lambda each: each.file.name == model.name).name
        named = {each.source_set: each for each in copies if each.name == name}
        return [named["main"]] if "main" in named else list(named.values())

    def overrides_of(self, model: Path) -> list[Path]:
        """The different files that some variant ships in place of this model, as a flavour may for main."""
        return [
            other.file
            for copy in self.copies_of(model)
            for other in self._assets
            if other.name == copy.name
            and self._wins(other.source_set, copy.source_set)
            and not filecmp.cmp(other.file, model, shallow=False)
        ]

    def by_variant(self, name: str) -> Iterator[tuple[Path, list[str]]]:
        """The file that each variant ships under this name, with its source sets, the winner first."""
        files = {each.source_set: each.file for each in self._assets if each.name == name}
        for sets in self._module.variants.values():
            if having := [each for each in sets if each in files]:
                yield files[having[-1]], sets[::-1]

    def _wins(self, source_set: str, over: str) -> bool:
        # Every source set wins over main, even a flavour that only a plugin declares.
        if over == "main":
            return source_set != over
        variants = (sets for sets in self._module.variants.values() if over in sets)
        return any(source_set in sets[sets.index(over) + 1 :] for sets in variants)

    def _refuse_another_build(self, model: Path) -> None:
        for each in self._assets:
            if each.file.name == model.name:
                raise Error(
                    f"The app ships {each.file}, which is another build than {model}.",
                    "Copy the model over it, so that the test covers what ships, or rename the model.",
                )
