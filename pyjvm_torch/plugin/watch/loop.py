"""Runs the tests, waits for a save, and runs them again. No process serves more than one run."""

from __future__ import annotations

import dataclasses
import glob
import time
from pathlib import Path
from typing import NoReturn

from pyjvm_torch import platforms
from pyjvm_torch.findings import listing
from pyjvm_torch.plugin.watch.changes import Changes
from pyjvm_torch.plugin.watch.messages import RunReport, Setup, WarmUp
from pyjvm_torch.plugin.watch.outputs import SOURCE_SUFFIXES, RunOutputs
from pyjvm_torch.plugin.watch.process import Spare
from pyjvm_torch.terminal import printable


def watch(arguments: list[str]) -> NoReturn:
    with platforms.temporary_folder() as scratch:
        _Loop(arguments, scratch).run()


class _Loop:
    def __init__(self, arguments: list[str], scratch: Path) -> None:
        self._arguments = arguments
        self._scratch = scratch
        self._changes = Changes(Path.cwd())
        self._plan: WarmUp | None = None
        self._outputs = RunOutputs()
        self._spare = Spare(None, scratch)

    def run(self) -> NoReturn:
        try:
            while True:
                changed = self._run_tests()
                self._spare = Spare(self._plan, self._scratch)
                if not changed:
                    _say("waiting for a change; Ctrl-C stops")
                while not changed:
                    changed = self._outputs.saves_among(self._changes.poll())
                _say(f"changed: {_names(changed)}")
                _remove_bytecode(changed)
                if not self._spare.can_run(changed):
                    self._use_a_fresh_process()
        finally:
            self._spare.stop()

    def _run_tests(self) -> set[Path]:
        """Returns what has changed meanwhile."""
        spare, started, changed, running = self._spare, time.time_ns(), set(), True
        spare.run(self._arguments)
        present = self._changes.present
        while running:
            running = spare.is_alive()
            changed |= self._outputs.with_new_content(self._changes.poll(), spare.verdict_at())
            # The verdict would be out of date, and the edit may be the fix for a test that never ends.
            if not spare.verdict_at() and any(path.suffix in SOURCE_SUFFIXES for path in changed):
                spare.stop()
                return changed
        if not (report := spare.report()):
            _say(f"pytest ended with status {spare.status}, and gave no verdict")
            return self._outputs.leave_out(changed, RunReport(), present)
        self._learn(report)
        roots = [*report.watched, *report.inputs]
        missed = self._changes.watch(roots, report.named | report.read, report.listed, started)
        changed |= self._outputs.with_new_content(missed, spare.verdict_at())
        changed = self._outputs.leave_out(changed, report, present)
        if report.run_again:
            _say(f"{report.run_again}, so the tests run again in a fresh process")
            _remove_bytecode(changed)
            self._use_a_fresh_process()
            return self._run_tests()
        return changed

    def _learn(self, report: RunReport) -> None:
        if report.warm_up:
            # A cold process cannot tell the project's set-up from what libraries do as they are imported.
            known = self._plan.setup if self._plan else Setup()
            self._plan = (
                report.warm_up if self._spare.plan else dataclasses.replace(report.warm_up, setup=known)
            )

    def _use_a_fresh_process(self) -> None:
        self._spare.stop()
        self._spare = Spare(None, self._scratch)


def _remove_bytecode(changed: set[Path]) -> None:
    """Python takes its cached bytecode for current after an edit of the same size within the same second."""
    for path in changed:
        if path.suffix == ".py":
            for cached in (path.parent / "__pycache__").glob(f"{glob.escape(path.stem)}.*.pyc"):
                cached.unlink(missing_ok=True)


def _names(paths: set[Path]) -> str:
    return listing((path.name for path in paths), limit=5)


def _say(text: str) -> None:
    print(f"pyjvm-torch: {printable(text)}", flush=True)
