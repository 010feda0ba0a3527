"""The pytest hooks of one run: whether its verdict can be trusted, and what the next one needs."""

from __future__ import annotations

import dataclasses
import os
import sys
import time
from collections.abc import Generator
from pathlib import Path

import pytest

from pyjvm_torch import jvm
from pyjvm_torch.plugin import warmup
from pyjvm_torch.plugin.watch.accesses import Accesses
from pyjvm_torch.plugin.watch.imports import Imports
from pyjvm_torch.plugin.watch.messages import RunReport, Setup, WarmUp
from pyjvm_torch.plugin.watch.stamps import stamp_of

_CLOCK_TICK_SECONDS = 0.01
_OTHER_SETUP = "the project now sets other environment variables or JVM options"


class WatchHooks:
    def __init__(self, plan: WarmUp | None, imports: Imports, verdict_file: Path) -> None:
        self._verdict_file = verdict_file
        self._imports = imports
        self._accesses = Accesses()
        self._plan = plan
        self._report = RunReport()
        self._environment = dict(os.environ)
        self._earlier_jvm_calls = len(jvm.configure_calls())
        self._jvm_was_running = jvm.is_running()
        self._setup: Setup | None = None
        self._java: object = None

    def pytest_plugin_registered(self) -> None:
        # pytest has put its own finder first, which would load a hidden module a second time.
        self._imports.install()

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        self._imports.note_libraries_of_plugins()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._report.named = {path: stamp_of(path) for path in warmup.files_named_by_java(session.config)}
        self._setup = self._current_setup()
        if self._plan and self._setup.environment != self._plan.setup.environment:
            self._give_no_verdict(session.config, _OTHER_SETUP)
            session.items.clear()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        config = session.config
        self._report.watched = [config.rootpath, *_own_modules()]
        self._report.inputs = warmup.watched(config)
        self._java = warmup.plan_after(config)
        if self._plan and self._current_setup().jvm != self._plan.setup.jvm:
            self._give_no_verdict(config, _OTHER_SETUP)
        elif self._plan and warmup.has_another_heap(config, self._plan.java):
            self._give_no_verdict(config, "the app now has another heap")
        elif self._plan and self._imports.is_hiding(self._plan.required_modules):
            self._give_no_verdict(config, "the project now imports less of torch")
        elif self._imports.is_shadowed():
            self._give_no_verdict(config, "a module of the project has the name of a library's")
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_terminal_summary(self) -> None:
        # Reports have been written by now, and must bear an earlier time.
        time.sleep(_CLOCK_TICK_SECONDS)
        self._verdict_file.touch()

    def pytest_configure(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if excinfo.type is KeyboardInterrupt:
            self._give_no_verdict(self._config, "")

    def _give_no_verdict(self, config: pytest.Config, reason: str) -> None:
        self._report.run_again = reason
        # The reporter then leaves out the failures and the line of counts.
        config.option.no_summary = True
        config.option.verbose = -2

    def _current_setup(self) -> Setup:
        names = {*os.environ, *self._environment} - {"PYTEST_VERSION", "PYTEST_CURRENT_TEST"}
        changed = {
            name: os.environ.get(name)
            for name in names
            if os.environ.get(name) != self._environment.get(name)
        }
        # The plugin makes calls of its own while no JVM runs, so only a warm process shows the project's.
        calls = jvm.configure_calls()[self._earlier_jvm_calls :] if self._jvm_was_running else []
        return Setup(changed, calls)

    def finish(self) -> RunReport:
        setup = self._current_setup()
        if self._setup:
            setup = dataclasses.replace(self._setup, jvm=setup.jvm)
        if self._plan and setup.jvm != self._plan.setup.jvm:
            self._report.run_again = _OTHER_SETUP
        self._report.warm_up = WarmUp(self._imports.loaded(), self._imports.asked_for, self._java, setup)
        self._report.read, self._report.written = self._accesses.read, self._accesses.written
        self._report.listed = self._accesses.listed
        return self._report


def _own_modules() -> set[Path]:
    """The imported Python files that no installer put there."""
    installed = tuple({sys.prefix, sys.base_prefix, str(Path(jvm.__file__).parents[1])})
    names = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return {
        Path(name)
        for name in names
        if isinstance(name, str)
        and not name.startswith(installed)
        and "site-packages" not in name
        and Path(name).is_absolute()
    }
