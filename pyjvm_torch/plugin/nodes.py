"""pytest's view of a Java or Kotlin test file: the file, its classes, and an item for each test."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pytest

from pyjvm_torch.errors import Error
from pyjvm_torch.plugin import report
from pyjvm_torch.plugin.execution import Execution, JUnitOutcome
from pyjvm_torch.plugin.junit import Test
from pyjvm_torch.plugin.session import Project
from pyjvm_torch.terminal import printable


class JUnitFailure(Exception):
    def __init__(self, failure: report.JavaFailure) -> None:
        super().__init__(failure.text)
        self.failure = failure


class SourceFile(pytest.File):
    def __init__(self, *, project: Project, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.project = project

    def collect(self) -> Iterator[JavaClass]:
        try:
            classes = self.project.tests_in(self.path)
        except Error as error:
            # Otherwise pytest would run no test at all. The exit status is still a failure.
            self.config.option.continue_on_collection_errors = True
            raise self.CollectError(printable(str(error))) from None
        for class_name, tests in classes.items():
            name = class_name.rpartition(".")[2].replace("$", ".")
            yield JavaClass.from_parent(
                self, name=name, project=self.project, class_name=class_name, tests=tests
            )


class JavaClass(pytest.Collector):
    def __init__(self, *, project: Project, class_name: str, tests: list[Test], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.project = project
        self._class_name = class_name
        self._tests = tests
        self._execution: Execution | None = None

    def collect(self) -> Iterator[JavaTest]:
        seen: Counter[str] = Counter()
        for test in self._tests:
            name = self._name_of(test)
            seen[name] += 1
            # Overloads share a name.
            name += f"[{seen[name]}]" if seen[name] > 1 else ""
            yield JavaTest.from_parent(self, name=name, owner=self, test=test)

    def _name_of(self, test: Test) -> str:
        nested = (
            test.class_name.removeprefix(self._class_name).rpartition(".")[2].strip("$").replace("$", ".")
        )
        name = f"{nested}.{test.name}" if nested else test.name
        return printable(name).replace("\n", r"\n").replace("::", ":")

    def run(self, item: JavaTest) -> None:
        if self._execution is None or item.test.key not in self._execution.unclaimed:
            self.teardown()
            wanted = {each.test.key for each in self._batch_from(item)}
            keys = [test.key for test in self._tests if test.key in wanted]
            self._execution = self.project.execute(self._class_name, keys)
        outcome = self._execution.claim(item.test.key)
        item.outcome = outcome
        self._raise(outcome.failures)
        if outcome.skip_reason is not None:
            pytest.skip(printable(outcome.skip_reason) or "ignored")

    def _batch_from(self, first: JavaTest) -> list[JavaTest]:
        """The items that pytest will run before it leaves this class."""
        following = itertools.dropwhile(lambda item: item is not first, self.session.items)
        own = itertools.takewhile(lambda item: item.parent is self, following)
        return [first, *(i for i in own if isinstance(i, JavaTest) and not i.get_closest_marker("skip"))]

    def teardown(self) -> None:
        execution, self._execution = self._execution, None
        if execution:
            self._raise(execution.finish())

    def _raise(self, failures: list[tuple[str, str]]) -> None:
        if failures:
            raise JUnitFailure(self.project.describe(failures))


class JavaTest(pytest.Item):
    def __init__(self, *, owner: JavaClass, test: Test, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.test = test
        self.outcome = JUnitOutcome()
        self._owner = owner

    def runtest(self) -> None:
        self._owner.run(self)

    def reportinfo(self) -> tuple[Any, int, str]:
        line = self._owner.project.code.index.sources[self.path].line_of(self.test.name.partition("[")[0])
        return self.path, line - 1, f"{self._owner.name}.{self.name}"

    def restate(self, result: pytest.TestReport, call: pytest.CallInfo[None]) -> None:
        """Make a report point at the Java source, not at this plugin."""
        if call.excinfo is None:
            return
        error = call.excinfo.value
        path, line, _ = self.reportinfo()
        if result.skipped and isinstance(result.longrepr, tuple):
            result.longrepr = (str(path), line + 1, result.longrepr[2])
        elif isinstance(error, JUnitFailure | Error):
            text = printable(str(error))
            failure = (
                error.failure if isinstance(error, JUnitFailure) else report.JavaFailure(text, text, None)
            )
            shown: Any = call.excinfo.getrepr(style="value", chain=False)
            crash = shown.reprcrash
            crash.path, crash.lineno = failure.place or (path, line + 1)
            crash.path, crash.message = str(crash.path), failure.headline
            result.longrepr = shown
