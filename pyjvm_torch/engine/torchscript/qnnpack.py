"""Refuses a quantised model where torch lacks the phone's engine, as its builds for Windows do."""

from __future__ import annotations

import torch

from pyjvm_torch import platforms
from pyjvm_torch.errors import SetupError
from pyjvm_torch.ptl import Model

_QUANTIZED_LAYERS = ("torch.ao.nn.quantized.", "torch.ao.nn.intrinsic.quantized.")
_FLOAT_LAYERS = ("torch.ao.nn.quantized.reference.", "torch.ao.nn.quantized.modules.functional_modules")


class NoQnnpack(SetupError):
    """A quantised model cannot run here as it does on a phone."""

    @classmethod
    def of(cls, name: str) -> NoQnnpack:
        return cls(
            f"{name} is quantised, and torch {torch.__version__} for {platforms.system()} has no QNNPACK, "
            "the engine that a phone runs it on. Another engine would give other numbers.",
            "Work with this model on Linux, such as under WSL or in CI, or export the float model to a .pte "
            "with int8=. `pyjvm-torch inspect` and `check` work here.",
        )


def has_qnnpack() -> bool:
    return "qnnpack" in torch.backends.quantized.supported_engines


def require_for_file(model: Model, name: str) -> None:
    if not has_qnnpack() and model.needs_qnnpack:
        raise NoQnnpack.of(name)


def require_for_module(module: torch.nn.Module) -> None:
    """A module that calls quantised operators by itself shows that only once it is a file."""
    homes = {type(part).__module__ for part in module.modules()}
    if not has_qnnpack() and any(
        home.startswith(_QUANTIZED_LAYERS) and not home.startswith(_FLOAT_LAYERS) for home in homes
    ):
        raise NoQnnpack.of(type(module).__name__)
