"""The desktop build of the tokenizer library that is inside each release's AAR."""

from __future__ import annotations

import platform
import subprocess
import sys
from pathlib import Path

from pyjvm_torch.errors import SetupError
from pyjvm_torch.targets import Family, Target
from pyjvm_torch.toolchain import cache
from pyjvm_torch.toolchain.logins import hide_passwords
from pyjvm_torch.toolchain.runtimes import NoBuild

# By ExecuTorch's release. Its wheels ask only for a version at least as new, which says nothing of the AAR.
_VERSIONS = {"1.0.1": "1.0.1", "1.1.0": "1.1.0", "1.2.0": "1.2.0", "1.3.1": "1.3.0", "1.4.1": "1.4.1"}
_NEWEST = "1.5.0"


def library(release: str, python: str, machine: str) -> Path:
    """The extension module for a Python such as ``3.11``, on a processor such as ``aarch64``."""
    version = _VERSIONS.get(Target.of(Family.EXECUTORCH, release).release, _NEWEST)
    emulated = () if machine == platform.machine() else ("manylinux2014", "manylinux_2_28")

    def install(staging: Path) -> None:
        done = subprocess.run(
            [
                *(sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"),
                *("--no-deps", "--no-compile", "--only-binary=:all:", f"--python-version={python}"),
                *(f"--platform={name}_{machine}" for name in emulated),
                *(f"--target={staging}", f"pytorch-tokenizers=={version}"),
            ],
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode and "No matching distribution" in done.stderr and "Retrying" not in done.stderr:
            raise NoBuild(
                f"The tokenizer of ExecuTorch {release} has no build for Python {python} on {machine}.",
                "Use the runtime release, which has a Python of its own.",
            )
        if done.returncode:
            raise SetupError(
                f"Cannot install pytorch-tokenizers {version}, the tokenizer of ExecuTorch {release}. Check "
                f"the network and pip's settings. pip said:\n{hide_passwords(done.stderr.strip())[-2000:]}"
            )

    folder = cache.entry("tokenizers", f"{version}-python{python}-{machine}", install)
    return next(folder.glob("pytorch_tokenizers/pytorch_tokenizers_cpp.*"))
