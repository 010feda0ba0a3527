"""The installed torch and ExecuTorch, and the errors that blame them rather than the user's model.

The engine imports this too, so it uses only the standard library.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.metadata
import re
import traceback
import types
import warnings
from collections.abc import Iterator

from pyjvm_torch.errors import SetupError

__tracebackhide__ = True

NEWEST_TRIED = {"torch": (2, 16), "executorch": (1, 7)}
# Each release of ExecuTorch's exporter, with a torch that it has been run with.
TRIED_PAIRS = {"1.3.1": "2.12", "1.4.1": "2.13", "1.5.1": "2.16", "1.6.0": "2.15", "1.7.0": "2.16"}
_LIBRARIES = ("torch", "torchao", "executorch")


class UntriedVersionWarning(UserWarning):
    """torch or ExecuTorch is newer than any version that this release of pyjvm-torch was tested with."""


@functools.cache
def installed(package: str) -> tuple[int, ...]:
    """The numbers of a package's version, or none if it is not installed."""
    try:
        return tuple(map(int, re.findall(r"\d+", importlib.metadata.version(package))[:3]))
    except importlib.metadata.PackageNotFoundError:
        return ()


def spelt(numbers: tuple[int, ...]) -> str:
    return ".".join(map(str, numbers))


def described() -> str:
    """Such as "torch 2.12.1 and ExecuTorch 1.3.1"."""
    executorch = spelt(installed("executorch"))
    return f"torch {spelt(installed('torch'))}" + (f" and ExecuTorch {executorch}" if executorch else "")


def install_command() -> str:
    """The command for versions that work. It keeps the installed ExecuTorch if that has been tried."""
    if not (executorch := spelt(installed("executorch"))):
        return f'pip install "torch=={spelt(NEWEST_TRIED["torch"])}.*"'
    release = executorch if executorch in TRIED_PAIRS else list(TRIED_PAIRS)[-1]
    return f'pip install executorch=={release} "torch=={TRIED_PAIRS[release]}.*"'


def incompatible(reason: str) -> SetupError:
    """The error for libraries that we cannot work with. ``reason`` completes a sentence."""
    fix = f"Install versions that are known to work: {install_command()}"
    if TRIED_PAIRS.get(spelt(installed("executorch"))) == spelt(installed("torch")[:2]):
        fix = f"These versions are known to work, so reinstall them: {install_command()} --force-reinstall"
    return SetupError(
        f"pyjvm-torch does not work with {described()}: {reason}. The model is not at fault.",
        fix,
    )


def is_untried(package: str) -> bool:
    return installed(package)[:2] > NEWEST_TRIED[package]


@functools.cache
def warn_once_if_untried() -> None:
    if any(map(is_untried, NEWEST_TRIED)):
        warnings.warn(
            f"pyjvm-torch has not been tested with {described()}. If something fails, install versions "
            f"that it was tested with: {install_command()}",
            UntriedVersionWarning,
            stacklevel=5,
        )


@contextlib.contextmanager
def relying_on_internals() -> Iterator[None]:
    """Turns a failure into a ``SetupError`` if it began with a name that the libraries no longer have.

    That covers the private attributes of their objects, which no table can check beforehand.
    """
    warn_once_if_untried()
    try:
        yield
    except SetupError:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause:
            if isinstance(cause, SetupError):
                raise cause from None
            if _is_missing_name(cause):
                raise incompatible(str(cause).rstrip(".")) from cause
            cause = cause.__cause__
        raise


def _is_missing_name(error: BaseException) -> bool:
    """Whether our code, or ExecuTorch's, asked a library for a name that it lacks."""
    frames = [
        frame for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code.co_name != "__getattr__"
    ]
    askers = (_package_of(frame.f_globals.get("__name__")) for frame in reversed(frames))
    asker = next((each for each in askers if each != "importlib"), "")
    if isinstance(error, ImportError):
        return asker in ("pyjvm_torch", *_LIBRARIES) and _package_of(error.name) in _LIBRARIES
    if isinstance(error, NameError):
        return asker in _LIBRARIES and not isinstance(error, UnboundLocalError)
    if not isinstance(error, AttributeError):
        return False
    if isinstance(error.obj, types.ModuleType):
        return asker in ("pyjvm_torch", *_LIBRARIES) and _package_of(error.obj.__name__) in _LIBRARIES
    # Inside a library, a model that it cannot handle also ends in missing attributes of objects.
    is_private = (error.name or "").startswith("_")
    return asker == "pyjvm_torch" and is_private and _package_of(type(error.obj).__module__) in _LIBRARIES


def _package_of(module: str | None) -> str:
    return (module or "").partition(".")[0]
