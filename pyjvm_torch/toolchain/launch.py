"""Works out the command that starts a worker. Java runs this module, and then that command."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from pyjvm_torch import files
from pyjvm_torch.errors import Error, UsageError
from pyjvm_torch.ptl import Target


def worker_python(runtime: str, target: Target) -> list[str]:
    """The interpreter for a runtime, with its flags. A release runtime is installed if it is missing."""
    if runtime == "host":
        return [sys.executable]
    if runtime == "release":
        from pyjvm_torch.toolchain import runtimes

        return [str(runtimes.python_for(target)), "-I"]
    python = shutil.which(Path(runtime).expanduser())
    if python is None:
        raise UsageError(
            f"Unknown runtime {runtime!r}. Use host, release, or the path of a Python that has torch."
        )
    python = str(Path(python).absolute())
    # Another Python must not find this one's packages through PYTHONPATH.
    return [python] if python == sys.executable else [python, "-E"]


def main(request: str, *arguments: str) -> None:
    """Answers on standard output with words that each follow a NUL, since start-up hooks may print too."""
    try:
        if request == "worker":
            runtime, target = arguments
            python = worker_python(runtime, Target.parse(target))
            words = [*python, str(files.PACKAGE / "_boot.py"), "engine.worker", sys.executable]
        else:
            from pyjvm_torch.toolchain import native

            words = [str(native.build(*arguments))]
        status = 0
    except Error as error:
        words, status = [str(error)], 2
    sys.stdout.flush()
    sys.stdout.buffer.write(b"".join(b"\0" + os.fsencode(word) for word in words))
    sys.exit(status)
