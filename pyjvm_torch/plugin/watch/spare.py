"""The process of one run. It warms up, waits for a request, runs pytest once and ends."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import pytest

from pyjvm_torch import jvm, platforms
from pyjvm_torch.plugin import warmup
from pyjvm_torch.plugin.watch.hooks import WatchHooks
from pyjvm_torch.plugin.watch.imports import Imports
from pyjvm_torch.plugin.watch.messages import Signals, WarmUp


def main(scratch: str) -> None:
    signals = Signals.within(Path(scratch))
    # The loop ends a run by a KeyboardInterrupt, so that pytest tears its fixtures down.
    with contextlib.suppress(EOFError, KeyboardInterrupt), platforms.stop_when_asked(signals.stop):
        _serve(signals)


def _serve(signals: Signals) -> None:
    plan: WarmUp | None = pickle.load(sys.stdin.buffer)
    imports = Imports()
    imports.install()
    with _silenced():
        if plan:
            _warm_up(plan, imports, signals.awaited.exists)
        arguments = pickle.load(sys.stdin.buffer)
    # A file that was made since an import would otherwise not be seen.
    importlib.invalidate_caches()
    sys.argv[:] = ["pytest", *arguments]
    hooks = WatchHooks(plan, imports, signals.verdict)
    pytest.main(arguments, plugins=[hooks])
    signals.report.write_bytes(pickle.dumps(hooks.finish()))


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Android logs as it starts, and in a fresh run pytest would capture that."""
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with Path(os.devnull).open("wb") as nowhere:
        for descriptor in originals:
            os.dup2(nowhere.fileno(), descriptor)
    try:
        yield
    finally:
        sys.stdout.flush()
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)


def _warm_up(plan: WarmUp, imports: Imports, is_awaited: Callable[[], bool]) -> None:
    original = {name: os.environ.get(name) for name in plan.setup.environment}
    _set_environment(plan.setup.environment)
    # The run meets any failure again, and reports it as a fresh one would.
    with contextlib.suppress(Exception):
        for classpath, options in plan.setup.jvm:
            jvm.configure(classpath=classpath, options=options)
        if plan.java:
            warmup.prepare(plan.java, is_awaited)
    imports.preload(plan.modules)
    _set_environment(original)
    gc.freeze()


def _set_environment(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
