"""Runs the tests on other versions than those of .venv: scripts/environments.py NAME [PYTEST_ARGUMENT...]

Each environment is installed under .venvs on first use. Arguments replace its own choice of tests.
"""

import argparse
import asyncio
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import rattler
from uv import find_uv_bin

from pyjvm_torch.toolchain.runtimes import conda_channel

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / ".venvs"
UPGRADE = ("--upgrade-package=torch", "--upgrade-package=executorch")
SAMPLE = ("-m", "other_versions and not acceptance")
# The packages whose results depend on torch's version, and which work without ExecuTorch.
OF_TORCH = "assets comparing engine exporter golden mirror nnapi parity testing torch_internals"

_PRINT_VERSIONS = """
from importlib.metadata import distributions, requires
from packaging.requirements import Requirement
for each in requires("pyjvm-torch"):
    for installed in distributions(name=Requirement(each).name):
        print(f"{installed.name}=={installed.version}")
"""


class Environment(NamedTuple):
    # None is the Python that runs this script.
    python: str | None
    requirements: tuple[str, ...]
    tests: tuple[str, ...] = ()
    resolution: str = "highest"


ENVIRONMENTS = {
    # What a fresh install gets today. CI runs this one, and leaves the sample's slowest file to "unpinned".
    "fresh": Environment(
        None,
        (".[executorch]", "executorch==1.7.0", "torch==2.16.0"),
        (*SAMPLE, "--ignore=tests/parity/test_hazards.py"),
    ),
    "executorch-1.4": Environment(None, (".[executorch]", "executorch==1.4.1", "torch==2.13.*"), SAMPLE),
    "executorch-1.5": Environment(None, (".[executorch]", "executorch==1.5.1", "torch==2.16.0"), SAMPLE),
    "executorch-1.6": Environment("3.12", (".[executorch]", "executorch==1.6.0"), SAMPLE),
    "unpinned": Environment("3.14", (".[executorch]",)),
    # The lower bound of every range in pyproject.toml.
    "oldest": Environment("3.10", (".[executorch,transformers]",), resolution="lowest-direct"),
    "oldest-torch": Environment(
        "3.10",
        (".",),
        ("--ignore-glob=*executorch*", *(f"tests/{name}" for name in OF_TORCH.split())),
        "lowest-direct",
    ),
}


def python_of(version: str | None) -> Path:
    """That version of Python, from conda-forge."""
    if version is None:
        return Path(sys.executable)
    prefix = FOLDER / f"python-{version}"

    async def install() -> None:
        records = await rattler.solve(
            [conda_channel()], [f"python {version}.*"], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, show_progress=False)

    if not (prefix / "bin" / "python").exists():
        asyncio.run(install())
    return prefix / "bin" / "python"


def install(name: str) -> Path:
    """Returns the environment's Python. Its torch and ExecuTorch are the newest that it allows."""
    environment, python = ENVIRONMENTS[name], FOLDER / name / "bin" / "python"

    def uv(*arguments: str | Path) -> None:
        subprocess.run([find_uv_bin(), "--quiet", *arguments], cwd=ROOT, check=True)

    if not python.exists():
        uv("venv", "--python", python_of(environment.python), FOLDER / name)
    resolution = f"--resolution={environment.resolution}"
    uv("pip", "install", "--python", python, *UPGRADE, resolution, "--editable", *environment.requirements)
    # The tests' own tools must not move the versions that are under test.
    constraints = FOLDER / name / "constraints.txt"
    constraints.write_bytes(subprocess.check_output([python, "-c", _PRINT_VERSIONS]))
    uv("pip", "install", "--python", python, "--constraints", constraints, "--group", "test")
    return python


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=ENVIRONMENTS)
    parser.add_argument("pytest_arguments", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    tests = arguments.pytest_arguments or ["-n2", "--dist=loadfile", *ENVIRONMENTS[arguments.name].tests]
    return subprocess.run([install(arguments.name), "-m", "pytest", *tests], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main())
