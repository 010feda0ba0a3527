"""Where the Windows installation lies, and the environment that its programs get."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
FOLDER = CHECKOUT / ".wine"
PREFIX = FOLDER / "prefix"
DRIVE = PREFIX / "drive_c"
# A space and an accent in the user's name reach the cache, the temporary folder, Python and Java.
USER = "Zoë Müller"
PYTHON_HOME = DRIVE / "users" / USER / "Python"
PYTHON = PYTHON_HOME / "python.exe"
SITE_PACKAGES = PYTHON_HOME / "Lib" / "site-packages"
CHANNEL = DRIVE / "channel"

# torch crashes on Wine's own C and C++ runtimes.
_MICROSOFTS_LIBRARIES = (
    *("ucrtbase", "vcruntime140", "vcruntime140_1", "concrt140", "vcomp140"),
    *("msvcp140", "msvcp140_1", "msvcp140_2", "msvcp140_atomic_wait", "msvcp140_codecvt_ids"),
)
_CERTIFICATE_FILES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "SSL_CERT_FILE")
_LINUX_FOLDERS = ("JAVA_HOME", "PYJVM_TORCH_CACHE", "PYTHONHOME", "PYTHONPATH", "TMPDIR", "VIRTUAL_ENV")


def windows_path(path: Path) -> str:
    drive, root = ("C:", DRIVE) if path.is_relative_to(DRIVE) else ("Z:", Path("/"))
    return "\\".join([drive, *path.relative_to(root).parts])


def environment() -> dict[str, str]:
    variables = {
        name: value
        for name, value in os.environ.items()
        if not (name in _LINUX_FOLDERS and value.startswith("/")) and not name.startswith(("LC_", "XDG_"))
    }
    for name in _CERTIFICATE_FILES:
        if variables.get(name):
            variables[name] = windows_path(Path(variables[name]).absolute())
    # Without bytecode, every start would compile torch anew.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    variables.pop("DISPLAY", None)
    defaults = {"WINEDEBUG": "-all", "PYJVM_TORCH_CONDA_CHANNEL": "file:///C:/channel"}
    folders = (PYTHON_HOME, PYTHON_HOME / "Scripts", DRIVE / "aapt2")
    return {
        **defaults,
        **variables,
        "WINEPREFIX": str(PREFIX),
        "WINEPATH": ";".join(map(windows_path, folders)),
        # With Wine's debugger on, a program that crashes would end with status 0.
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe=d;winedbg.exe=d;"
        f"{','.join(_MICROSOFTS_LIBRARIES)}=n,b",
        "USER": USER,
        # Linux's file names are then UTF-8, and Windows' ANSI code page is 1252.
        "LANG": "C.UTF-8",
        # OpenMP aborts on Wine's description of the processor.
        "KMP_AFFINITY": "disabled",
    }
