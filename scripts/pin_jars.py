"""Write pyjvm_torch/toolchain/pins/GROUP.txt: python scripts/pin_jars.py GROUP COORDINATE..."""

import sys
import tempfile
from pathlib import Path

from pyjvm_torch import files
from pyjvm_torch.toolchain import jars


def pin(group: str, coordinates: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        lines = [
            f"{coordinate} {files.sha256(jars.download(jars.Artifact.parse(coordinate), Path(folder)))}\n"
            for coordinate in coordinates
        ]
    files.write_atomically(jars.PINS / f"{group}.txt", "".join(lines).encode())


if __name__ == "__main__":
    pin(sys.argv[1], sys.argv[2:])
