"""Models for the generator's tests, exported once a process."""

import functools
import tempfile
from pathlib import Path
from typing import NamedTuple, Optional

import torch
from torch import Tensor

from pyjvm_torch import export

HOSTILE = 'a"b */ \\u0022 $x ${y} é☃'
_FOLDER = tempfile.TemporaryDirectory()


class Scale(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x: Tensor):
        return x * self.factor


class Pair(torch.nn.Module):
    def forward(self, x: Tensor):
        return x * 2, x.numel()


class Box(NamedTuple):
    top_left: list[float]
    default: int


class Everything(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.key = HOSTILE

    def forward(self, x: Tensor, times: int = 2, device: Optional[torch.device] = None):  # noqa: UP045
        return {self.key: (x * times, [self.key])}

    @torch.jit.export
    def boxes(self, module: list[list[int]], result: dict[int, str]) -> Box:
        return Box([float(v) for v in module[0]], len(result))

    @torch.jit.export
    def synchronized(self, pair: tuple[bool, Optional[float]]) -> Optional[float]:  # noqa: UP045
        return pair[1] if pair[0] else None

    @torch.jit.export
    def close(self, tensors: list[Tensor]) -> None:
        pass

    @torch.jit.export
    def by_float(self, table: dict[float, int]) -> int:
        return len(table)


def _exported(folder, name, module, inputs, **options):
    path = Path(_FOLDER.name, folder, name)
    path.parent.mkdir(exist_ok=True)
    export(module.eval(), inputs, path, runtime="host", optimize=False, probe=False, **options)
    return path


@functools.cache
def scale(factor=2.0, name="scale.ptl", target="lite:2.1.0"):
    return _exported(f"{factor}{target[:4]}", name, Scale(factor), (torch.arange(4.0),), target=target)


@functools.cache
def pair():
    return _exported("pair", "scale.ptl", Pair(), (torch.arange(4.0),), how="script")


@functools.cache
def everything():
    calls = {"forward": (torch.ones(2),), "synchronized": ((True, 1.5),)}
    return _exported("everything", "everything.ptl", Everything(), calls, how="script")
