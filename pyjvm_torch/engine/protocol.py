"""What the service asks of ``engine.torchscript`` and ``engine.executorch``."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from pyjvm_torch import platforms
from pyjvm_torch.targets import Family, Target
from pyjvm_torch.values.containers import Tree


class LoadRequest(NamedTuple):
    target: Target
    # The Java method that was called, such as ``"Module.load"``, and its further arguments.
    loader: str
    options: Sequence[Tree]
    # The file's path, or an asset's name.
    name: str
    read: Callable[[], bytes]
    # Gives the path of one of our native libraries, by its name.
    build_native: Callable[[str], Path]


class LoadedModel(Protocol):
    def call(self, name: str, arguments: Sequence[Tree], as_forward: bool = False) -> Tree:
        """Run a method, or raise the ``Failure`` that Java is to throw."""

    def describe(self, topic: str, names: Sequence[str]) -> Tree:
        """Answer a question that this library's Java classes ask about the model."""


class Library(Protocol):
    """A module that stands in for one kind of AAR."""

    def check_loader(self, loader: str, target: Target) -> None:
        """Fail as the phone does if a Java method, such as ``"Module.load"``, cannot work on the target."""

    def load(self, request: LoadRequest) -> LoadedModel: ...

    def set_threads(self, count: int) -> None: ...

    def describe(self, topic: str, names: Sequence[str]) -> Tree:
        """Answer a question that needs no model."""


def process_for_measuring() -> int:
    """This process's id. It first gives back what it has freed, or the next model would seem smaller."""
    platforms.return_freed_memory()
    return os.getpid()


def library_for(family: Family) -> Library:
    name = "executorch" if family is Family.EXECUTORCH else "torchscript"
    return cast(Library, importlib.import_module(f"pyjvm_torch.engine.{name}.library"))
