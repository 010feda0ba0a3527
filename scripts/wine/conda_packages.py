"""Fetches conda-forge's packages for Windows: the Python itself, and a local channel for the product.

Wine cannot check whether the certificate of a private mirror was revoked, so rattler refuses such a mirror
there. These downloads are made from Linux, with every check on.
"""

import asyncio
import json
import os
import urllib.request

import rattler
from layout import CHANNEL, FOLDER, PYTHON_HOME

WINDOWS = rattler.Subdir("win-64")
IS_WINDOWS = rattler.GenericVirtualPackage(
    rattler.PackageName("__win"), rattler.Version("10"), rattler.BuildString("0")
)
# Those of the release runtimes in pyjvm_torch/toolchain/runtimes.py.
RUNTIME_PYTHONS = ("3.9", "3.10", "3.11")
# That of pyjvm_torch/toolchain/maven/gradle.py.
GRADLE = "gradle ==9.3.1"


async def solve(*specs: str) -> list[rattler.RepoDataRecord]:
    return await rattler.solve(
        [os.environ.get("PYJVM_TORCH_CONDA_CHANNEL") or "conda-forge"],
        specs,
        constraints=["setuptools <81"],
        platforms=[WINDOWS, "noarch"],
        virtual_packages=[IS_WINDOWS],
    )


def write_channel(records: list[rattler.RepoDataRecord]) -> None:
    for subdir in ("win-64", "noarch"):
        (folder := CHANNEL / subdir).mkdir(parents=True, exist_ok=True)
        index = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": {}}
        for record in {each.file_name: each for each in records if each.subdir == subdir}.values():
            urllib.request.urlretrieve(record.url, folder / record.file_name)
            described = json.loads(record.to_json())
            section = "packages.conda" if record.file_name.endswith(".conda") else "packages"
            index[section][record.file_name] = {
                key: value for key, value in described.items() if key not in ("url", "channel", "fn")
            }
        (folder / "repodata.json").write_text(json.dumps(index))


async def main() -> None:
    await rattler.install(
        await solve("python 3.11.*", "ucrt", "vc14_runtime"),
        PYTHON_HOME,
        cache_dir=FOLDER / "conda-packages",
        platform=WINDOWS,
        execute_link_scripts=False,
        show_progress=False,
    )
    wanted = [*(f"python {version}.*" for version in RUNTIME_PYTHONS), GRADLE]
    write_channel([record for spec in wanted for record in await solve(spec)])


if __name__ == "__main__":
    asyncio.run(main())
