"""PyTorch Mobile, as the ``Library`` that the service drives."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from pyjvm_torch.engine.protocol import LoadRequest, process_for_measuring
from pyjvm_torch.engine.torchscript.interpreter import Interpreter
from pyjvm_torch.engine.torchscript.loaders import check_loader
from pyjvm_torch.errors import UsageError
from pyjvm_torch.values.tree import Tree

__all__ = ["check_loader", "describe", "load", "set_threads"]


def load(request: LoadRequest) -> Interpreter:
    return Interpreter(request.read(), request.name, request.target, request.build_native)


def set_threads(count: int) -> None:
    torch.set_num_threads(count)


def describe(topic: str, names: Sequence[str]) -> Tree:
    if topic == "process":
        return process_for_measuring()
    raise UsageError(f"PyTorch Mobile has no {topic}.", "Set an executorch: target.")
