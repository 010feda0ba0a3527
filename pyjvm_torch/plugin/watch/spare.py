"""The process of one run. It warms up, waits for a request, runs pytest once and ends."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import pytest

from pyjvm_torch import jvm
from pyjvm_torch.plugin import warmup
from pyjvm_torch.plugin.watch.hooks import Hooks
from pyjvm_torch.plugin.watch.imports import Imports
from pyjvm_torch.plugin.watch.messages import STOP_SIGNAL, Signals, WarmUp
from pyjvm_torch.processes import die_with_parent


def main(scratch: str) -> None:
    die_with_parent()
    # So that pytest tears its fixtures down when the loop ends a run.
    signal.signal(STOP_SIGNAL, signal.default_int_handler)
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        try:
            _serve(Signals.within(Path(scratch)))
        finally:
            # The loop closes the pipe and sends the signal at once, and one of them is enough.
            signal.signal(STOP_SIGNAL, signal.SIG_IGN)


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
    hooks = Hooks(plan, imports, signals.verdict)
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
