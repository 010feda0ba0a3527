"""Works out the command that starts a worker. Java runs this module, and then that command."""

from __future__ import annotations

import os
import sys
import warnings
from typing import Any

from pyjvm_torch import files
from pyjvm_torch.errors import Error
from pyjvm_torch.targets import Family, Runtime, Target
from pyjvm_torch.toolchain import runtimes

# These serve torch.compile, which a phone lacks, and take a quarter of the time that importing torch does.
_UNUSED_IN_TORCH_2_1 = ("_meta_registrations", "export", "func", "fx.experimental.symbolic_shapes", "masked")
_WARNED: dict[Any, Any] = {}


def worker_python(runtime: Runtime, target: Target) -> list[str]:
    """The interpreter for a runtime, with its flags. A runtime of ours is installed if it is missing."""
    if runtime.is_targets_version:
        return [str(runtimes.python_for(target, runtime)), "-I"]
    python = str(runtime.python or sys.executable)
    # Another Python must not find this one's packages through PYTHONPATH.
    return [python] if python == sys.executable else [python, "-E"]


def worker_command(runtime: Runtime, target: Target) -> list[str]:
    if warning := runtimes.stand_in_warning(target, runtime):
        # It is about the settings, so it names no line of code.
        warnings.warn_explicit(warning, UserWarning, "pyjvm-torch", 0, registry=_WARNED)
    # Lite and full targets share a worker.
    library = Family.LITE if target.family is Family.FULL else target.family
    boot = str(files.PACKAGE / "_boot.py")
    is_known = runtime.is_targets_version and runtimes.build_for(target).torch == "2.1.0"
    unused = _UNUSED_IN_TORCH_2_1 if is_known else ()
    return [*worker_python(runtime, target), boot, "engine.worker", sys.executable, str(library), *unused]


def main(runtime: str, target: str) -> None:
    """Answers on standard output with words that each follow a NUL, since start-up hooks may print too."""
    try:
        words, status = worker_command(Runtime.parse(runtime), Target.parse(target)), 0
    except Error as error:
        words, status = [str(error)], 2
    sys.stdout.flush()
    sys.stdout.buffer.write(b"".join(b"\0" + os.fsencode(word) for word in words))
    sys.exit(status)
