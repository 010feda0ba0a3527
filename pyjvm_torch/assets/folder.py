"""The output folder, as one file of definitions sees it: what is current, and what may be replaced."""

from __future__ import annotations

import functools
import importlib.metadata
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from pyjvm_torch import files
from pyjvm_torch.assets import sources
from pyjvm_torch.assets.manifest import Entry, Manifest, file_names
from pyjvm_torch.errors import Error
from pyjvm_torch.golden.paths import place_for_golden
from pyjvm_torch.toolchain import cache

_CATALOGUE = "catalogue"
_WRITERS = ("assets", "exporter", "parity", "torch_internals", "nnapi", "golden", "values")


class Folder:
    def __init__(self, path: Path, definitions: Path, target: str) -> None:
        self._path = path
        self._home = definitions.parent
        self._owner = _CATALOGUE if definitions == sources.CATALOGUE else sources.relative(definitions, path)
        self._environment = {"target": target, **_versions()}
        self._manifest = Manifest(path)
        self._opened = time.time()
        # Assets share most of their sources.
        self._sha256 = functools.cache(files.sha256)
        self._fingerprint = functools.cache(sources.fingerprint)

    def current(self) -> dict[str, Entry]:
        """The assets that a rebuild would not change."""
        return {
            name: entry
            for name, entry in self._owned().items()
            if entry.sources is not None
            and entry.environment == self._environment
            and entry.packages == self._fingerprints(entry.packages)
            and entry.sources == self._digests(self._sources(entry.depends or [], entry.imports))
            and entry.outputs == self._manifest.on_disk(entry.outputs)
            and all(self._manifest.find(file) == self._manifest.place_for(file) for file in entry.outputs)
        }

    def left_over(self, names: list[str]) -> list[str]:
        """The assets that these definitions once gave, and that are not among ``names``."""
        return [name for name in self._owned() if name not in names]

    def install(self, name: str, staging: Path, made_from: sources.Provenance) -> None:
        """Move a built asset in, unless that would overwrite somebody else's file."""
        outputs = {
            file: files.sha256(staging / file) for file in file_names(name, self._environment["target"])
        }
        present = self._manifest.on_disk(outputs)
        self._refuse_to_overwrite(name, {file: old for file, old in present.items() if old != outputs[file]})
        # This moves an earlier golden out of an app's assets.
        place_for_golden(self._path / next(iter(outputs)))

        if name in self._owned() and self._manifest.assets[name].outputs.keys() != outputs.keys():
            # The target has changed to another format.
            self.remove(name)

        depends = made_from.depends
        imports = [sources.relative(Path(path), self._home) for path in made_from.imports]
        used = self._sources(depends or [], imports)
        known = depends is not None and not any(map(self._changed_meanwhile, used))
        self._manifest.assets[name] = Entry(
            self._owner,
            self._environment,
            made_from.declared,
            depends,
            imports,
            self._fingerprints(made_from.packages),
            self._digests(used) if known else None,
            outputs,
            list(present.values()),
        )
        # The manifest goes first: however the run ends, it then knows every file as ours.
        self._manifest.save()
        for file in outputs:
            (place := self._manifest.place_for(file)).parent.mkdir(parents=True, exist_ok=True)
            with files.replacing(place) as scratch:
                shutil.move(staging / file, scratch)

    def remove(self, name: str) -> None:
        """Forget an asset, and delete those of its files that are still as we wrote them."""
        for file, digest in self._manifest.on_disk(self._manifest.assets[name].outputs).items():
            if self._manifest.wrote(name, digest):
                self._manifest.find(file).unlink()
        del self._manifest.assets[name]
        self._manifest.save()

    def _refuse_to_overwrite(self, name: str, differing: dict[str, str]) -> None:
        for file, digest in differing.items():
            path = self._manifest.find(file)
            if not self._manifest.wrote(name, digest):
                raise Error(
                    f"{path} was not written by `pyjvm-torch assets`, or was changed since, so it is kept.",
                    "Move or delete it, or use another folder.",
                )
            other = self._manifest.assets[name].definitions
            if other != self._owner and (other == _CATALOGUE or (self._path / other).exists()):
                raise Error(
                    f"{path} was generated from other definitions ({other}), so it is kept.",
                    "Rename one of the two assets, delete its files, or use another folder.",
                )

    def _owned(self) -> dict[str, Entry]:
        return {
            name: entry for name, entry in self._manifest.assets.items() if entry.definitions == self._owner
        }

    def _sources(self, depends: list[str], imports: list[str]) -> list[Path]:
        found = [path for pattern in depends for path in sources.matches(pattern, self._home)]
        return found + [path for name in imports if (path := self._home / name).is_file()]

    def _digests(self, paths: list[Path]) -> dict[str, str]:
        return {sources.relative(path, self._home): self._sha256(path) for path in sorted(paths)}

    def _fingerprints(self, packages: Iterable[str]) -> dict[str, str]:
        return {package: self._fingerprint(package) for package in packages}

    def _changed_meanwhile(self, path: Path) -> bool:
        """If so, there is no telling whether the asset saw the old content or the new."""
        status = path.stat()
        return any(self._opened <= moment <= time.time() for moment in (status.st_mtime, status.st_ctime))


def _versions() -> dict[str, str]:
    versions = {package: importlib.metadata.version(package) for package in ("torch", "pyjvm-torch")}
    # In a checkout, the code that writes the files changes while its version stays.
    code = sorted(path for name in _WRITERS for path in (files.PACKAGE / name).rglob("*.py"))
    return {**versions, "exporter": cache.key(*(path.read_bytes() for path in code))}
