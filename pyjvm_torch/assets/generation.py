"""Brings a folder of assets up to date. With nothing to do, it starts no process and writes nothing."""

from __future__ import annotations

import contextlib
import difflib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pyjvm_torch import files
from pyjvm_torch.assets.definition import without_suffix
from pyjvm_torch.assets.folder import Folder
from pyjvm_torch.assets.manifest import file_names
from pyjvm_torch.assets.sources import CATALOGUE, Provenance
from pyjvm_torch.errors import Error, SetupError, UsageError
from pyjvm_torch.project.destination_target import app_targets, preferred_target
from pyjvm_torch.targets import DEFAULT_TARGET, Target
from pyjvm_torch.toolchain import cache

_LOCK = ".pyjvm-assets.lock"
_STAGING = ".pyjvm-assets.partial"


@dataclass(frozen=True)
class AssetOutcome:
    """What ``generate`` did with one asset.

    Attributes:
        name: The asset's name.
        path: Its model file.
        state: ``"built"``, ``"current"`` if it was up to date, ``"removed"`` if it is no longer defined, or
            ``"skipped"`` if this machine cannot build it.
        repairs: What ``export`` changed to make the file agree with the original model.
        reason: Why a skipped asset cannot be built here. Its older files stay as they are.
    """

    name: str
    path: Path
    state: Literal["built", "current", "removed", "skipped"]
    repairs: tuple[str, ...] = ()
    reason: str = ""


def generate(
    out: str | os.PathLike[str],
    definitions: str | os.PathLike[str] | None = None,
    *,
    only: Iterable[str] = (),
    target: str | Target | None = None,
) -> list[AssetOutcome]:
    """Export test models and their goldens into a folder. Those that are up to date are left alone.

    Args:
        out: The folder to write to.
        definitions: A Python file of ``@asset`` functions. Without it, the standard test models are written.
        only: The names of the assets to build. By default all are built.
        target: The Android library, such as ``"executorch:1.3.1"`` or ``"lite:2.1.0"``. The default is that
            of the app which ships the folder. Outside an app, it is PyTorch Mobile 2.1.0.

    Returns:
        What was done with each asset.

    Raises:
        Error: Some assets could not be built, and the message names each. Those keep their older files, and
            the others are still built.
        UsageError: The definitions cannot be imported, or ``only`` names an asset that they lack.
    """
    source = CATALOGUE if definitions is None else Path(definitions).expanduser().resolve()
    if not source.is_file() or source.suffix.lower() != ".py":
        problem = "is not a .py file" if source.exists() else "does not exist"
        raise UsageError(f"{definitions} {problem}.", "Name a Python file that has @asset functions.")
    folder = Path(out).expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{out} is not a folder.", "Name the folder that the assets go into.")
    names = list(dict.fromkeys(without_suffix(name) for name in only))
    target = target or _target_of_app(folder, is_catalogue=definitions is None)
    run = _Run(folder, source, names, str(Target.parse(target or DEFAULT_TARGET)), bool(target))
    if outcomes := run.without_building():
        return outcomes

    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / _LOCK):
        # Whoever held the lock may have done the work.
        return run.without_building() or run.build()


@dataclass(frozen=True)
class _Run:
    out: Path
    definitions: Path
    only: list[str]
    target: str
    # If not, each asset gets the default that fits it.
    target_is_named: bool

    def without_building(self) -> list[AssetOutcome]:
        """The outcomes if everything wanted is known to be current, else none."""
        folder = Folder(self.out, self.definitions, self.target)
        current = {name: entry for name, entry in folder.current().items() if entry.declared}
        # That one asset is current shows that the definitions are as they were.
        wanted = self.only or next((entry.declared for entry in current.values()), [])
        if not set(wanted) <= set(current) or (not self.only and folder.left_over(wanted)):
            return []
        return [self._outcome(name, "current") for name in wanted]

    def build(self) -> list[AssetOutcome]:
        folder = Folder(self.out, self.definitions, self.target)
        current = {name: entry.depends for name, entry in folder.current().items()}
        with self._builder(current) as events:
            names = self._declared(next(events, {}))
            outcomes, failures = self._collect(events, folder, self.only or names)
        if failures:
            summary = f"{len(failures)} of {len(self.only or names)} assets could not be generated."
            raise Error(
                "\n\n".join([summary, *(f"{name}: {why}" for name, why in failures.items())]),
                "Correct each of those, and generate them again. The other assets were kept.",
            )
        for name in [] if self.only else folder.left_over(names):
            folder.remove(name)
            outcomes.append(self._outcome(name, "removed"))
        return outcomes

    def _declared(self, event: dict[str, Any]) -> list[str]:
        if event.get("event") != "declared":
            raise UsageError(
                f"Cannot import {self.definitions}:\n{event.get('message', 'Python died on it.')}",
                "Correct that error, so that the file can be imported.",
            )
        names: list[str] = event["names"]
        if not names:
            raise UsageError(
                f"{self.definitions} declares no asset.", "Mark a function with @pyjvm_torch.asset."
            )
        # On macOS and Windows, names that differ in case alone are one file.
        folded = [name.casefold() for name in names]
        for name in names:
            if folded.count(name.casefold()) > 1:
                raise UsageError(f"Two assets are named {name!r}, letter case aside.", "Rename one of them.")
        for name in self.only:
            if name not in names:
                choices = difflib.get_close_matches(name, names) or names
                raise UsageError(f"There is no asset {name!r}.", f"Choose from: {', '.join(choices)}.")
        return names

    def _collect(
        self, events: Iterator[dict[str, Any]], folder: Folder, wanted: list[str]
    ) -> tuple[list[AssetOutcome], dict[str, str]]:
        """Install each asset as it is built. Return the outcomes, and the reason for each failure."""
        from tqdm import tqdm

        outcomes = []
        # An asset has failed until we hear otherwise.
        failures = dict.fromkeys(wanted, "It was not tried, because Python had died.")
        with tqdm(total=len(wanted), unit="asset", leave=False, disable=None) as progress:
            for event in events:
                name = event["name"]
                if event["event"] == "started":
                    failures[name] = (
                        "Python died while building it. Leave it out with --only, or simplify it."
                    )
                    progress.set_description(name)
                    if progress.disable:
                        print(f"building {name}", file=sys.stderr, flush=True)
                    continue
                if event["event"] == "failed":
                    failures[name] = event["message"]
                else:
                    try:
                        outcomes.append(self._finish(event, folder))
                        del failures[name]
                    except SetupError:
                        raise
                    except Error as error:
                        failures[name] = str(error)
                progress.update()
        return outcomes, failures

    def _finish(self, event: dict[str, Any], folder: Folder) -> AssetOutcome:
        if event["event"] == "broken":
            raise SetupError(event["cause"], event["fix"])
        if event["event"] == "built":
            folder.install(event["name"], self.out / _STAGING, Provenance(**event["made_from"]))
        outcome = self._outcome(event["name"], event["event"], event.get("repairs", ()))
        return replace(outcome, reason=event.get("message", ""))

    def _outcome(self, name: str, state: Any, repairs: Iterable[str] = ()) -> AssetOutcome:
        return AssetOutcome(name, self.out / file_names(name, self.target)[0], state, tuple(repairs))

    @contextlib.contextmanager
    def _builder(self, current: dict[str, list[str] | None]) -> Iterator[Iterator[dict[str, Any]]]:
        staging = self.out / _STAGING
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        request = {
            "definitions": str(self.definitions),
            "path": [str(Path(folder).absolute()) for folder in sys.path],
            "staging": str(staging),
            "target": self.target if self.target_is_named else None,
            "only": self.only,
            "current": current,
        }
        environment = {
            # Kernels' warnings would break into the progress bar.
            "TORCH_CPP_LOG_LEVEL": "ERROR",
            **os.environ,
            # So would each export's own.
            "TQDM_DISABLE": "1",
            # The builder changes its working directory.
            "PYJVM_TORCH_CACHE": str(cache.root()),
            # TorchScript writes a module's constants in the order of a set.
            "PYTHONHASHSEED": "0",
        }
        with subprocess.Popen(
            [sys.executable, files.PACKAGE / "_boot.py", "assets.builder"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
        ) as builder:
            assert builder.stdin and builder.stdout
            try:
                with builder.stdin:
                    builder.stdin.write(json.dumps(request).encode())
                yield map(json.loads, builder.stdout)
            except BaseException:
                builder.kill()
                raise
            finally:
                builder.wait()
                shutil.rmtree(staging, ignore_errors=True)


def _target_of_app(folder: Path, *, is_catalogue: bool) -> str | None:
    """That of the app which would ship the folder, unless it is the default.

    PyTorch Mobile wins in an app with both libraries, and the catalogue is written for it alone.
    """
    mobile = app_targets(folder / "model.ptl", for_executorch=False)
    if mobile and mobile.targets:
        target = mobile.preferred()
    else:
        target = DEFAULT_TARGET if is_catalogue else preferred_target(folder / "model.pte", True)
    return None if target == DEFAULT_TARGET else target
