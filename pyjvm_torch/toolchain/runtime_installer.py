"""The process that installs a release runtime. Progress goes to stderr, a failure's reason to stdout."""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import rattler
from rattler import exceptions

from pyjvm_torch.errors import SetupError
from pyjvm_torch.toolchain import cache, runtimes
from pyjvm_torch.toolchain.jars import hide_passwords

_FETCH_ERRORS = (exceptions.GatewayError, exceptions.InstallerError, exceptions.InvalidChannelError)


def install(release: str) -> None:
    with runtimes.staging(release) as scratch:
        if runtimes.find(release):
            return
        prefix = scratch / "prefix"
        try:
            asyncio.run(_fill(prefix, release, scratch))
        except _FETCH_ERRORS as error:
            raise SetupError(
                f"Cannot install the {release} runtime: {hide_passwords(error)}. Check the network, and that "
                f"{cache.root()} has 2 GB free; or name a conda-forge mirror in {runtimes.CHANNEL_VARIABLE}."
            ) from None
        _try_out(prefix, release)
        runtimes.discard(release, scratch)
        runtimes.commit(release, prefix)


async def _fill(prefix: Path, release: str, scratch: Path) -> None:
    build = runtimes.BUILDS[release]
    channel = os.environ.get(runtimes.CHANNEL_VARIABLE) or "conda-forge"
    print(f"pyjvm-torch: installing the release runtime, PyTorch {build.torch}, once", file=sys.stderr)
    try:
        records = await rattler.solve(
            [channel],
            [f"pytorch =={build.torch} cpu*", f"python {build.python}.*", "numpy <2"],
            # PyTorch 1.10 imports pkg_resources, which later versions drop.
            constraints=["setuptools <81"],
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    except exceptions.SolverError as error:
        raise runtimes.NoBuild(
            f"There is no release runtime for {release} on this platform ({rattler.Subdir.current()}): "
            f"the channel has no build of PyTorch {build.torch} that installs here. Use the host runtime, "
            f"or give the path of a Python that has torch {build.torch} as the runtime.\n"
            + hide_passwords(error)
        ) from None
    megabytes = sum(record.size or 0 for record in records) // 1_000_000
    print(f"pyjvm-torch: downloading {len(records)} packages, {megabytes} MB", file=sys.stderr)
    await rattler.install(
        records,
        prefix,
        cache_dir=scratch / "packages",
        alternative_target_prefix=runtimes.folder_of(release),
        show_progress=sys.stderr.isatty(),
    )


def _try_out(prefix: Path, release: str) -> None:
    trial = subprocess.run(
        [runtimes.python_in(prefix), "-I", "-c", "import torch"],
        capture_output=True,
        text=True,
        errors="replace",
    )
    if trial.returncode:
        raise SetupError(
            f"The {release} runtime was downloaded, but it cannot import torch on this machine, so it was "
            f"discarded. Use the host runtime. It said:\n{trial.stderr.strip()[-2000:]}"
        )


def main(release: str) -> int:
    # Ctrl-C ends this process at once, threads and all. The next install or removal clears what is left.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        install(release)
    except SetupError as error:
        print(error)
        return runtimes.NO_BUILD_STATUS if isinstance(error, runtimes.NoBuild) else 2
    except OSError as error:
        print(
            f"Cannot install the {release} runtime in {cache.root()}: {error}. "
            "Free some space, or set PYJVM_TORCH_CACHE to a folder that you can write to."
        )
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
