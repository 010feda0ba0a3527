"""The exceptions that callers catch. Each message names the cause and the next step."""

from __future__ import annotations


class Error(Exception):
    """Base of all our exceptions. On its own: the model or the test is at fault (exit status 1)."""


class UsageError(Error, ValueError):
    """The request makes no sense as given (exit status 2)."""


class SetupError(Error):
    """Something that this machine must provide is missing or broken (exit status 2)."""


class JavaError(Error):
    """An exception thrown in Java. It holds only text, so it can be pickled."""

    def __init__(self, java_class: str, message: str, java_stack: str = "") -> None:
        super().__init__(java_class, message, java_stack)
        self.java_class = java_class
        self.message = message
        self.java_stack = java_stack

    def __str__(self) -> str:
        # The phone's own text leads, so that a search for it finds reports of the same failure.
        return f"{self.message} [{self.java_class}]"


class ParityError(Error, AssertionError):
    """A model's results differ from the expected ones; ``stage`` is the first step where they do."""

    def __init__(self, message: str, stage: str) -> None:
        super().__init__(message, stage)
        self.stage = stage

    def __str__(self) -> str:
        return str(self.args[0])
