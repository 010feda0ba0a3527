"""Test PyTorch Android models through the real ``org.pytorch`` Java API, on a desktop."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from pyjvm_torch.errors import Error, JavaError, ParityError, SetupError

if TYPE_CHECKING:
    from pyjvm_torch.exporter import asset, export
    from pyjvm_torch.jvm import jclass
    from pyjvm_torch.mirror import DType, IValue, MemoryFormat, Module, Tensor

__all__ = [
    "DType",
    "Error",
    "IValue",
    "JavaError",
    "MemoryFormat",
    "Module",
    "ParityError",
    "SetupError",
    "Tensor",
    "asset",
    "export",
    "jclass",
]

# Resolved on first use, so that importing this package costs neither torch nor JPype.
_HOMES = {
    "DType": "mirror",
    "IValue": "mirror",
    "MemoryFormat": "mirror",
    "Module": "mirror",
    "Tensor": "mirror",
    "asset": "exporter",
    "export": "exporter",
    "jclass": "jvm",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
