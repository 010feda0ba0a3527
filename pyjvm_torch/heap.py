"""Keeps the garbage collector from visiting the million objects that large libraries make as they load."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TypeVar

_Result = TypeVar("_Result")
_is_frozen = ContextVar("is_frozen", default=False)


def load_and_freeze(load: Callable[[], _Result]) -> _Result:
    """Call ``load`` with the collector off, and exempt all that exists by then from later collections."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        result = load()
        gc.freeze()
        return result
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def frozen_after(load: Callable[[], object]) -> Iterator[None]:
    """``load_and_freeze``, but only for the context, since the caller's own objects are frozen too."""
    if _is_frozen.get():
        yield
        return
    # Freezing resets the collector's counts, so in a loop of these it would never run by itself. Both
    # collections here are quick, since they visit only new objects.
    gc.collect(1)
    load_and_freeze(load)
    token = _is_frozen.set(True)
    try:
        yield
    finally:
        _is_frozen.reset(token)
        gc.collect()
        gc.unfreeze()
