"""The TorchScript module that carries a Program and runs it through PyTorch's NNAPI binding.

PyTorch has such a module too, but it cannot be saved once it has run, it renames the arguments, and it calls
``init2``, which the older Android releases lack.
"""

# No `from __future__ import annotations`: TorchScript reads these annotations as objects.
from collections.abc import Sequence
from typing import Any, Optional

import torch
from torch.jit._script import RecursiveScriptModule

from pyjvm_torch.engine.torchscript.nnapi import explain
from pyjvm_torch.nnapi.program import NnapiProgram


class Session(torch.nn.Module):
    """What the first call creates. None of it is saved."""

    compilation: Optional[torch.classes._nnapi.Compilation]  # type: ignore[name-defined]  # noqa: UP045
    templates: list[torch.Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.compilation = None
        self.templates = []

    @torch.jit.export
    def __getstate__(self) -> bool:
        return self.training

    @torch.jit.export
    def __setstate__(self, training: bool) -> None:
        self.training = training
        self.compilation = None
        self.templates = []


class Runner(torch.nn.Module):
    """Its attributes have the names that PyTorch gives them, so that one reader serves both."""

    weights: list[torch.Tensor]

    def __init__(self, program: NnapiProgram) -> None:
        super().__init__()
        self.ser_model = program.ser_model
        self.weights = program.weights
        self.inp_mem_fmts = program.input_formats
        self.out_mem_fmts = program.output_formats
        self.shape_compute_module = program.shape_module
        self.session = Session()

    def forward(self, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        compilation = self.session.compilation
        if compilation is None:
            ser_model = self.ser_model.clone()
            self.session.templates = self.shape_compute_module.prepare(ser_model, inputs)
            compilation = torch.classes._nnapi.Compilation()
            compilation.init(ser_model, self.weights)

        arranged = [
            (tensor.permute(0, 2, 3, 1) if self.inp_mem_fmts[index] == 1 else tensor).contiguous()
            for index, tensor in enumerate(inputs)
        ]
        outputs = [template.clone() for template in self.session.templates]
        compilation.run(arranged, outputs)
        # Only now, so that an input which NNAPI refuses does not fix the flexible sizes.
        if self.session.compilation is None:
            self.session.compilation = compilation
        return [
            tensor.permute(0, 3, 1, 2) if self.out_mem_fmts[index] == 1 else tensor
            for index, tensor in enumerate(outputs)
        ]


class LoweredModule(RecursiveScriptModule):
    """A scripted module that adds NNAPI's reason to a failure, when it is called from Python."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except RuntimeError as error:
            error.args = (explain(str(error)),)
            raise


def package(program: NnapiProgram, parameters: Sequence[str]) -> torch.jit.ScriptModule:
    # A class for each model, because `define` adds the method to the class.
    class NnapiModel(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.mod = Runner(program)

    module: torch.jit.ScriptModule = torch.jit.script(NnapiModel().eval())
    arguments = ", ".join(parameters)
    outputs = "".join(f"_outputs[{index}], " for index in range(len(program.output_formats)))
    module.define(
        f"def forward(self, {arguments}):\n"
        f"    _outputs = self.mod([{arguments}])\n"
        f"    return {outputs if program.returns_tuple else '_outputs[0]'}\n"
    )
    object.__setattr__(module, "__class__", LoweredModule)
    return module
