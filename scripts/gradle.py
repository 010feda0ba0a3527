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
# A build ends before the optimising compiler would pay for itself.
JVM_OPTIONS = "-Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def install(prefix: Path) -> None:
    try:
        asyncio.run(download(prefix))
    except Exception as error:
        # rattler's exceptions have no base class of their own.
        raise SetupError(
            f"Cannot install Gradle {VERSION} from conda-forge: {error}\n"
            "Check the network, or run your own gradle."
        ) from error


async def download(prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], [f"gradle =={VERSION}"], virtual_packages=rattler.VirtualPackage.detect()
    )
    # Without the JDK that it asks for: the system's is the one that trusts this network's certificates.
    await rattler.install([record for record in records if record.name.normalized == "gradle"], prefix)


def launcher() -> Path:
    folder = cache.entry("gradle", VERSION, install)
    name = "gradle.bat" if os.name == "nt" else "gradle"
    # The distribution's own script, which finds its jars wherever the folder is moved to.
    return next(folder.rglob("gradle-launcher-*.jar")).parents[1] / "bin" / name


def main() -> int:
    try:
        gradle = launcher()
    except SetupError as error:
        print(error, file=sys.stderr)
        return 2
    environment = {"PYJVM_TORCH_PYTHON": sys.executable, "JAVA_OPTS": JVM_OPTIONS, **os.environ}
    options = ["--no-daemon", f"-Dorg.gradle.jvmargs={JVM_OPTIONS}"]
    return subprocess.call([gradle, *options, *sys.argv[1:]], env=environment)


if __name__ == "__main__":
    sys.exit(main())
