"""``python _boot.py MODULE ARGUMENT...`` calls ``main`` in one of our modules, under any Python.

The package is loaded by its location, so a release runtime sees it without seeing the
site-packages that it is installed in.
"""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    package = Path(__file__).resolve().parent
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != package]
    spec = importlib.util.spec_from_file_location("pyjvm_torch", package / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    importlib.import_module(f"pyjvm_torch.{sys.argv[1]}").main(*sys.argv[2:])
