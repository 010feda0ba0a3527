"""Runs Gradle with the given arguments, having installed it from conda-forge into the cache if need be.

python scripts/gradle.py test -Dpyjvm.runtime=release
"""

from __future__ import annotations

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from pyjvm_torch.errors import SetupError
from pyjvm_torch.toolchain import cache

VERSION = "9.3.1"


async def install(prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], [f"gradle =={VERSION}"], virtual_packages=rattler.VirtualPackage.detect()
    )
    # Without the JDK that it asks for: the system's is the one that trusts this network's certificates.
    await rattler.install([record for record in records if record.name.normalized == "gradle"], prefix)


def launcher() -> Path:
    folder = cache.entry("gradle", VERSION, lambda staging: asyncio.run(install(staging)))
    name = "gradle.bat" if os.name == "nt" else "gradle"
    # The distribution's own script, which finds its jars wherever the folder is moved to.
    return next(folder.rglob("gradle-launcher-*.jar")).parents[1] / "bin" / name


def main() -> int:
    try:
        gradle = launcher()
    except SetupError as error:
        print(error, file=sys.stderr)
        return 2
    environment = {"PYJVM_TORCH_PYTHON": sys.executable, **os.environ}
    return subprocess.call([gradle, "--no-daemon", *sys.argv[1:]], env=environment)


if __name__ == "__main__":
    sys.exit(main())
