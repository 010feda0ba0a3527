"""Calls ``optimize_for_mobile``. Release runtimes run this too, back to torch 1.9 on Python 3.9."""

from __future__ import annotations

import io
from collections.abc import Collection

import torch
from torch.jit import ScriptModule
from torch.utils import mobile_optimizer

from pyjvm_torch.engine.torchscript.state import quantized_engine


def optimized(module: ScriptModule, without: Collection[str]) -> ScriptModule:
    """An optimised copy that keeps every method."""
    blocked = {getattr(mobile_optimizer.MobileOptimizerType, name) for name in without}  # type: ignore[attr-defined]
    result: ScriptModule = mobile_optimizer.optimize_for_mobile(module, blocked, methods_of(module))
    return result


def methods_of(module: ScriptModule) -> list[str]:
    return [name for name in module._c._method_names() if not name.startswith("__")]


def optimized_file(saved: bytes, family: str, without: Collection[str]) -> bytes:
    """From a module that was saved for the full JIT to the optimised file for the library ``family``."""
    with quantized_engine():
        module = optimized(torch.jit._serialization.load(io.BytesIO(saved)), without)
        content: bytes = (
            module._save_to_buffer_for_lite_interpreter() if family == "lite" else module.save_to_buffer()
        )
    return content
