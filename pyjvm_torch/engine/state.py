"""Gives torch a phone's global state for one load or call, and then gives the caller's back."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import torch

_C: Any = torch._C
_QNNPACK = 2
_PHONE_QENGINE = _QNNPACK if _QNNPACK in _C._supported_qengines() else _C._get_qengine()

# What the lite peer's AutoNonVariableTypeMode does. Old releases do not expose it, and only workers run them.
_below_autograd = (
    getattr(_C, "_AutoDispatchBelowADInplaceOrView", None)
    if hasattr(_C, "_is_any_autocast_enabled")
    else None
)
_LITE_GUARD: Any = _below_autograd() if _below_autograd else torch.no_grad()
_any_autocast: Callable[[], bool] = getattr(_C, "_is_any_autocast_enabled", torch.is_autocast_enabled)


def as_lite(function: Callable[..., Any], *arguments: Any) -> Any:
    """Autograd is skipped, yet grad mode stays on."""
    qengine = _C._get_qengine()
    _C._set_qengine(_PHONE_QENGINE)
    try:
        # Asking costs a tenth of setting, and the caller has seldom changed anything.
        changed = _any_autocast() or _C.is_inference_mode_enabled() or not _C.is_grad_enabled()
        if not changed and _C.get_default_dtype() is torch.float32:
            with _LITE_GUARD:
                return function(*arguments)
        with _defaults(), _LITE_GUARD:
            return function(*arguments)
    finally:
        _C._set_qengine(qengine)


def as_full(function: Callable[..., Any], *arguments: Any) -> Any:
    """Inference mode, with the graph optimiser off."""
    with _defaults() as restore, torch.inference_mode(), torch.jit.optimized_execution(False):
        restore.callback(_C._set_qengine, _C._get_qengine())
        _C._set_qengine(_PHONE_QENGINE)
        return function(*arguments)


def _defaults() -> contextlib.ExitStack:
    restore = contextlib.ExitStack()
    restore.callback(torch.set_default_dtype, torch.get_default_dtype())
    torch.set_default_dtype(torch.float32)
    restore.enter_context(torch.inference_mode(False))
    restore.enter_context(torch.enable_grad())
    if _any_autocast():
        restore.enter_context(torch.autocast("cpu", enabled=False))
    return restore
