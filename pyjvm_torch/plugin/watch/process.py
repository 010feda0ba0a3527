"""The loop's end of ``watch.spare``."""

from __future__ import annotations

import contextlib
import pickle
import sys
import sysconfig
from collections.abc import Collection
from pathlib import Path

from pyjvm_torch import files, platforms
from pyjvm_torch.plugin.watch.messages import RunReport, Signals, WarmUp

_SECONDS_TO_CLEAN_UP = 2


class Spare:
    def __init__(self, plan: WarmUp | None, scratch: Path) -> None:
        self.plan = plan
        self._signals = Signals.within(scratch)
        self._signals.awaited.unlink(missing_ok=True)
        self._installed_at = _last_install()
        self._tree = platforms.ProcessTree(
            [sys.executable, files.PACKAGE / "_boot.py", "plugin.watch.spare", scratch], self._signals.stop
        )
        self._process = self._tree.process
        self._send(plan)

    def can_run(self, changed: Collection[Path]) -> bool:
        """Not if it has died, or if it may have loaded something that is no longer so."""
        loaded = (
            [files.PACKAGE, *(entry for classpath, _ in self.plan.setup.jvm for entry in classpath)]
            if self.plan
            else []
        )
        outdated = any(path.is_relative_to(entry.resolve()) for path in changed for entry in loaded)
        return self.is_alive() and not outdated and self._installed_at == _last_install()

    def run(self, arguments: list[str]) -> None:
        self._signals.report.unlink(missing_ok=True)
        self._signals.verdict.unlink(missing_ok=True)
        self._signals.awaited.touch()
        self._send(arguments)
        self._close_input()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def verdict_at(self) -> int | None:
        """When pytest began to print its summary, by the clock that files are stamped with."""
        return self._signals.verdict.stat().st_mtime_ns if self._signals.verdict.exists() else None

    def report(self) -> RunReport | None:
        """None if the process crashed."""
        self.stop()
        return pickle.loads(self._signals.report.read_bytes()) if self._signals.report.exists() else None

    @property
    def status(self) -> int:
        return self._process.returncode

    def stop(self) -> None:
        self._close_input()
        self._tree.stop(_SECONDS_TO_CLEAN_UP)

    def _send(self, message: object) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def _close_input(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()


def _last_install() -> int:
    return Path(sysconfig.get_path("purelib")).stat().st_mtime_ns
