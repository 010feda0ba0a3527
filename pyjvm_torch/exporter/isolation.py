"""Keeps the caller's module and global state apart from ours."""

from __future__ import annotations

import contextlib
import copy
import random
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from pyjvm_torch.errors import UsageError

_QUANTIZED: Any = torch.backends.quantized
_PHONE_ENGINE = "qnnpack"


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's, NumPy's and Python's generators, and put all three back afterwards."""
    with contextlib.ExitStack() as restore:
        restore.enter_context(torch.random.fork_rng(devices=[]))
        restore.callback(np.random.set_state, np.random.get_state())
        restore.callback(random.setstate, random.getstate())
        torch.default_generator.manual_seed(seed)
        np.random.seed(seed)
        random.seed(seed)
        yield


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """Plain inference on the phone's quantised engine, whatever the caller has switched on."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(seeded(0))
        stack.enter_context(quantized_engine(_PHONE_ENGINE))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
        stack.enter_context(torch.autocast("cpu", enabled=False))
        stack.enter_context(torch.jit._fuser.optimized_execution(True))
        # Attention's fused path pads its output in its own way, and is not what gets exported.
        stack.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        # torch deprecates the only format that these apps can load, and says so at every step.
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"torch(\.|$)")
        warnings.filterwarnings("ignore", message=r"(?s).*deprecated")
        yield


@contextlib.contextmanager
def quantized_engine(name: str) -> Iterator[None]:
    before = _QUANTIZED.engine
    if name in _QUANTIZED.supported_engines:
        _QUANTIZED.engine = name
    try:
        yield
    finally:
        # Some builds start with no engine, and cannot be put back to that.
        if before in _QUANTIZED.supported_engines:
            _QUANTIZED.engine = before


def engine_for_saving(module: nn.Module) -> str:
    """QNNPACK runs 3-D convolutions, but cannot unpack their weights to save them."""
    three_dimensional = (torch.ao.nn.quantized.Conv3d, torch.ao.nn.quantized.ConvTranspose3d)
    return (
        "fbgemm" if any(isinstance(part, three_dimensional) for part in module.modules()) else _PHONE_ENGINE
    )


def private_copy(module: nn.Module, keep_training: bool = False) -> nn.Module:
    """A copy on the CPU and in eval mode. Its quantised weights are packed for the current engine."""
    stand_ins: dict[int, Any] = {}
    for part in module.modules():
        for value in vars(part).values():
            if isinstance(value, torch.Tensor) and not value.is_leaf:
                # weight_norm and pruning keep such tensors, which deepcopy refuses.
                stand_ins[id(value)] = value.detach().clone()
            elif _cannot_be_copied(value):
                stand_ins[id(value)] = value
    try:
        duplicate = copy.deepcopy(module, stand_ins).cpu()
    except Exception as error:
        raise UsageError(
            f"{type(module).__name__} cannot be copied ({error}), and only a copy is run, so that yours "
            "stays as it is. Remove the attribute that copy.deepcopy refuses."
        ) from error
    return duplicate if keep_training else duplicate.eval()


def _cannot_be_copied(value: object) -> bool:
    """True of locks, open files and the like, which the copy can share."""
    if isinstance(
        value, (torch.Tensor, torch.ScriptObject, torch._C.ScriptModule, Mapping, set, list, tuple)
    ):
        return False
    try:
        copy.copy(value)
    except TypeError:
        return True
    return False
