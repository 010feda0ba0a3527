"""Python's end of ``pyjvm.junit.Run``: it steps a JUnit class along as pytest asks for each result."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pyjvm_torch.android import model_calls
from pyjvm_torch.terminal import printable

_POLL_MILLISECONDS = 100
_ENDING = ""


@dataclass
class JUnitOutcome:
    failures: list[tuple[str, str]] = field(default_factory=list)
    skip_reason: str | None = None
    screenshot: bytes | None = None
    model_input: model_calls.InputImage | None = None
    out: str = ""
    err: str = ""

    def print_output(self) -> None:
        sys.stdout.write(printable(self.out.replace("\r\n", "\n")))
        sys.stderr.write(printable(self.err.replace("\r\n", "\n")))
        self.out = self.err = ""


class Execution:
    def __init__(self, java_run: Any, keys: Sequence[str], records_calls: bool) -> None:
        """``keys`` are in the order in which JUnit will run them."""
        self._run = java_run
        self._records_calls = records_calls
        self._coming = [*keys, _ENDING]
        # JUnit's order is fixed, so when pytest's differs, results wait here.
        self._early: dict[str, JUnitOutcome] = {}
        self.unclaimed = set(keys)
        self.is_over = False

    def claim(self, key: str) -> JUnitOutcome:
        """Run up to this test. The last one to be claimed also answers for the class's clean-up."""
        self.unclaimed.remove(key)
        outcome = self._wait_for(key)
        if not self.unclaimed:
            outcome.failures += self.finish()
        return outcome

    def finish(self) -> list[tuple[str, str]]:
        """Skip the tests that are left, and return the failures of the clean-up."""
        if self.is_over:
            return []
        if self._coming != [_ENDING]:
            self._run.cancel()
        failures = self._wait_for(_ENDING).failures
        self._close()
        return failures

    def _wait_for(self, key: str) -> JUnitOutcome:
        try:
            while key not in self._early:
                self._step(key)
        except BaseException:
            # A timeout or Ctrl-C. The test may never return, so the rest of the class needs a new run.
            self._close()
            raise
        outcome = self._early.pop(key)
        outcome.print_output()
        return outcome

    def _step(self, wanted: str) -> None:
        outcome = JUnitOutcome()
        if self._records_calls:
            model_calls.recorder().start()
        self._run.resume()
        finished = None
        while finished is None:
            finished = self._run.poll(_POLL_MILLISECONDS)
            out, err = self._run.takeOutput()
            outcome.out += str(out)
            outcome.err += str(err)
            if wanted in (self._coming[0], _ENDING):
                outcome.print_output()
        outcome.failures = [(str(part), str(trace)) for part, trace in finished.failures()]
        reason = finished.skipReason()
        outcome.skip_reason = None if reason is None else str(reason)
        outcome.screenshot = None if (image := finished.screenshot()) is None else bytes(image)
        outcome.model_input = model_calls.ModelCalls().last_image() if outcome.failures else None
        model_calls.recorder().stop()
        key = str(finished.key)
        self._coming.remove(key)
        self._early[key] = outcome

    def _close(self) -> None:
        self.is_over = True
        self.unclaimed.clear()
        self._run.close()
