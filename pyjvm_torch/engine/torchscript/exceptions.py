"""Sorts torch's exceptions into the Java ones that a phone throws for them."""

from __future__ import annotations

import re

import torch

from pyjvm_torch.engine.failures import Failure, Throw

# The lite interpreter appends its debug trace to every c10::Error, and to nothing else.
_DEBUG_TRACE = re.compile(r"\n\s*(Debug info for handle|Module hierarchy|debug_handle:)")
_EMPTY_TRACE = re.compile(r"\s*(Debug info for handle\(s\):[^\n]*was not found\.|debug_handle:-1)")
_SCRIPT_TRACE = "The following operation failed in the TorchScript interpreter"
_STANDARD_TEXTS = {"list index out of range": Throw.INDEX_OUT_OF_BOUNDS, "division by 0": Throw.RUNTIME}
# Recent versions throw a c10::Error with these texts, where a phone's throws a standard C++ exception.
_IS_NEWER_THAN_A_PHONES = not torch.__version__.startswith(("1.", "2.0.", "2.1."))


def from_torch(error: Exception) -> Failure:
    """Recover the C++ class, by which fbjni picks the Java one, from what pybind made of it."""
    message = str(error)
    if isinstance(error, UnicodeDecodeError):
        return Failure(
            Throw.ILLEGAL_ARGUMENT,
            "The result holds a string that is not valid UTF-8. TorchScript indexes and slices strings "
            "by byte: cut them between characters.",
        )
    if _DEBUG_TRACE.search(message):
        text = _EMPTY_TRACE.sub("", message).rstrip()
        return Failure(_STANDARD_TEXTS.get(text, Throw.CPP) if _IS_NEWER_THAN_A_PHONES else Throw.CPP, text)
    if isinstance(error, torch.jit.Error) or message.startswith(_SCRIPT_TRACE):
        return Failure(Throw.RUNTIME, message)
    if isinstance(error, MemoryError):
        return Failure(Throw.OUT_OF_MEMORY, message or "std::bad_alloc")
    otherwise = Throw.INDEX_OUT_OF_BOUNDS if isinstance(error, IndexError) else Throw.CPP
    return Failure(_STANDARD_TEXTS.get(message, otherwise), message)
