"""What the loop and a run's process tell each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pyjvm_torch.plugin.watch.stamps import Stamp


class Signals(NamedTuple):
    """Files that appear: when a run is asked for, begins its summary, has ended, or is asked to stop."""

    awaited: Path
    verdict: Path
    report: Path
    stop: Path

    @classmethod
    def within(cls, folder: Path) -> Signals:
        return cls(*(folder / name for name in cls._fields))


@dataclass(frozen=True)
class Setup:
    """What a project's own Python does that a process cannot take back once it has warmed up."""

    # The variables that it set, or removed, while pytest collected it.
    environment: dict[str, str | None] = field(default_factory=dict)
    # The classpath and options of each call of ``jvm.configure``.
    jvm: list[tuple[list[Path], list[str]]] = field(default_factory=list)


@dataclass(frozen=True)
class WarmUp:
    """What to start before the next save. None of it runs the project's code."""

    modules: list[str]
    # Those that a run must import again, since it would see the operators that they have registered.
    required_modules: set[str]
    # The plugin's ``Plan``, or None if the run used no Java.
    java: Any
    setup: Setup


@dataclass
class RunReport:
    warm_up: WarmUp | None = None
    # The folders to watch: those of pytest and the project's modules, and those that our settings name.
    watched: list[Path] = field(default_factory=list)
    inputs: list[Path] = field(default_factory=list)
    # What Python has opened, and what Java or Kotlin names, as each was at that time.
    read: dict[Path, Stamp | None] = field(default_factory=dict)
    named: dict[Path, Stamp | None] = field(default_factory=dict)
    listed: set[Path] = field(default_factory=set)
    written: set[Path] = field(default_factory=set)
    # Why this run gave no verdict, and a fresh process must.
    run_again: str = ""
