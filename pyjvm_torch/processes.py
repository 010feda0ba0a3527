"""Calls one function in another Python."""

from __future__ import annotations

import importlib
import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyjvm_torch import files, platforms
from pyjvm_torch.errors import Error

# The newest that the Python 3.9 of the oldest runtimes reads.
_PICKLE_PROTOCOL = 5
_LONGEST_OUTPUT = 1000


class Crash(Exception):
    """A child process ended without an answer. Its text is the end of what the child printed."""

    def __init__(self, status: int, output: str) -> None:
        super().__init__(output.strip()[-_LONGEST_OUTPUT:] or f"It ended with status {status}.")
        self.status = status


def call(python: Sequence[str], function: str, *arguments: Any, shows_output: bool = False) -> Any:
    """Call one of our functions, such as ``"toolchain.native:build"``, in a new process of this Python.

    Returns its result, and raises any of our errors that it raises. Any other ending raises ``Crash``.
    """
    with platforms.temporary_folder() as folder:
        # Start-up hooks and native libraries may print, so the answer does not go through a stream.
        answer = folder / "answer"
        done = subprocess.run(
            [*python, files.PACKAGE / "_boot.py", "processes", function, answer],
            input=pickle.dumps(arguments, _PICKLE_PROTOCOL),
            stdout=subprocess.PIPE,
            stderr=None if shows_output else subprocess.STDOUT,
        )
        if not answer.exists():
            raise Crash(done.returncode, done.stdout.decode(errors="replace"))
        result = pickle.loads(answer.read_bytes())
    if isinstance(result, Error):
        raise result
    return result


def main(function: str, answer: str) -> None:
    """The child's end of ``call``. It ends at once, with all its threads, at Ctrl-C or with its parent."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    platforms.die_with_parent()
    module, _, name = function.partition(":")
    arguments = pickle.load(sys.stdin.buffer)
    try:
        result = getattr(importlib.import_module(f"pyjvm_torch.{module}"), name)(*arguments)
    except Error as error:
        result = error
    # Not files.write_atomically, whose lock is a library that a runtime lacks.
    (unfinished := Path(f"{answer}.part")).write_bytes(pickle.dumps(result, _PICKLE_PROTOCOL))
    unfinished.replace(answer)
