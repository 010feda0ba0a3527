"""The small models that the benchmarks call, and the Java that calls them."""

import warnings
from pathlib import Path

import torch
from torch import Tensor

from pyjvm_torch import jvm, torch_internals
from pyjvm_torch.toolchain import host, javac


class Identity(torch.nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x


class AddOne(torch.nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x + 1


class EchoDict(torch.nn.Module):
    def forward(self, x: dict[str, int]) -> dict[str, int]:
        return x


class EchoList(torch.nn.Module):
    def forward(self, x: list[int]) -> list[int]:
        return x


class Fill(torch.nn.Module):
    """Returns a fresh tensor of 4 MB."""

    def forward(self, value: Tensor) -> Tensor:
        # A sum, since ExecuTorch has fast kernels for few other ways.
        return (value.float() + torch.zeros(1024, 1) + torch.zeros(1, 1024)).flatten()


def prepare_java() -> None:
    jvm.configure(classpath=[java_loops()])


def java_loops() -> Path:
    return javac.compile_java([Path(__file__).parent / "java" / "Calls.java"], host.classpath())


def save(model: type[torch.nn.Module], folder: Path) -> Path:
    """Write the lite file, and beside it the full TorchScript one that DJL needs."""
    path = folder / f"{model.__name__}.ptl"
    warnings.simplefilter("ignore", DeprecationWarning)
    scripted = torch_internals.script(model())
    scripted._save_for_lite_interpreter(str(path))
    scripted.save(str(path.with_suffix(".pt")))
    return path
