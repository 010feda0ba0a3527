"""Where a model's golden is, and what a golden or a report may replace. Imports no torch."""

from __future__ import annotations

import filecmp
import os
from pathlib import Path

from pyjvm_torch import files
from pyjvm_torch.errors import UsageError

# The first byte and the line ends show up any tool that treated the file as text.
MAGIC = b"\x89GOLDEN\r\n\x1a\n\0"
SUFFIX = ".golden"

PathLike = str | os.PathLike[str]


def beside(model: PathLike) -> Path:
    # An ExecuTorch model keeps its suffix, so that it can lie beside the model that it replaces.
    suffix = Path(model).suffix
    return Path(model).with_suffix(suffix + SUFFIX if suffix.lower() == ".pte" else SUFFIX)


def golden_path(model: PathLike, chosen: PathLike | None = None) -> Path:
    """Find where a model's golden is.

    It is usually beside the model. If none is there and an app ships the model, it is with the app's device
    tests.

    Args:
        model: The model file.
        chosen: A file or folder to use in place of those.

    Returns:
        The golden's path, which need not exist.

    Raises:
        UsageError: ``model`` is a folder.
    """
    return locate(beside(files.as_model_file(model)), chosen)


def locate(usual: Path, chosen: PathLike | None) -> Path:
    """The same for any file of expected results, given its path beside the model."""
    if chosen is None:
        return usual if os.path.lexists(usual) else outside_the_app(usual)
    path = Path(chosen).expanduser()
    return path / usual.name if path.is_dir() or os.fspath(chosen).endswith(("/", os.sep)) else path


def place_for_golden(model: PathLike, chosen: PathLike | None = None) -> Path:
    """Where to write the model's golden. An earlier one that the app would ship is moved there first."""
    found = golden_path(model, chosen)
    if chosen is not None or found != beside(model) or (place := outside_the_app(found)) == found:
        return found
    check_replaceable(found)
    if place.exists() and not filecmp.cmp(found, place, shallow=False):
        raise UsageError(
            f"{model} has two goldens that differ: {found}, which would ship in the APK, and {place}.",
            "Delete the one that is out of date.",
        )
    place.parent.mkdir(parents=True, exist_ok=True)
    files.write_atomically(place, found.read_bytes())
    found.unlink()
    return place


def outside_the_app(golden: Path) -> Path:
    from pyjvm_torch.project.device_tests import folder_for_tests_of

    return (folder_for_tests_of(golden) or golden.parent) / golden.name


def check_replaceable(path: Path, model: Path | None = None) -> None:
    """Other tools keep ``.golden`` files too, and those are not ours to overwrite."""
    if model and path.resolve() == model.resolve():
        raise UsageError(f"The model and its golden cannot both be {path}.", "Give one of them another name.")
    if path.exists() and not _starts_as_golden(path):
        raise UsageError(
            f"{path} exists and is not a pyjvm-torch golden, so it is left as it is.",
            "Move it, or name another place for the golden.",
        )


def _starts_as_golden(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def check_report_path(path: Path, mark: bytes, kind: str) -> None:
    """A report replaces only an empty file, or one that has ``mark`` near its start."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if not (start := file.read(1024)) or mark in start:
                return
    raise UsageError(f"{path} exists and is not {kind}, so it is left as it is.", "Choose another name.")
