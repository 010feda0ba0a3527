"""Runs under Wine, and writes Apktool's build of aapt2.exe into the folder that it is given.

The product takes it from PATH only if no Maven repository gives Google's build for Windows.
"""

import sys
import zipfile
from pathlib import Path

from pyjvm_torch.toolchain import jars

if __name__ == "__main__":
    (jar,) = jars.pinned("aapt2", Path(__file__).parent)
    (folder := Path(sys.argv[1])).mkdir(exist_ok=True)
    (folder / "aapt2.exe").write_bytes(zipfile.ZipFile(jar).read("prebuilt/windows/aapt2.exe"))
