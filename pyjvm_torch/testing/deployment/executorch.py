"""A module as a ``.pte``. Its calls are flattened for Java, and their results get eager's structure back."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.export import Dim

from pyjvm_torch.calls.call import Call
from pyjvm_torch.calls.runners import flat_call
from pyjvm_torch.errors import UsageError
from pyjvm_torch.exporter.executorch.capturing import capture
from pyjvm_torch.exporter.executorch.installation import exporter_loaded
from pyjvm_torch.exporter.executorch.pipeline import lower_stage
from pyjvm_torch.mirror import Module
from pyjvm_torch.parity.isolation import private_copy
from pyjvm_torch.pte import Program
from pyjvm_torch.testing.deployment.base import Deployment
from pyjvm_torch.testing.expected import Expected
from pyjvm_torch.testing.place import Place
from pyjvm_torch.testing.wrappers import Adapter, Function
from pyjvm_torch.values.containers import Route
from pyjvm_torch.values.flat import passed, returned, with_leaves
from pyjvm_torch.values.nested import copied


@dataclass(frozen=True, eq=False)
class ProgramDeployment(Deployment):
    FIXES_SIZES = True
    SUFFIX = ".pte"

    file: Program

    @classmethod
    @exporter_loaded()
    def build(
        cls,
        module: nn.Module,
        reference: Expected,
        place: Place,
        half: torch.dtype | None,
        strided: bool,
        flexible: Mapping[Route, int],
    ) -> Deployment:
        if place.backend or place.how != "auto":
            raise UsageError(
                "ExecuTorch has one way to capture.", "Leave out how and backend; optimize=True uses XNNPACK."
            )
        first = reference.calls[0]
        module = private_copy(module)
        if half or strided:
            module = Adapter(module, half, strided)
        dimensions = [
            {
                int(axis): Dim.DYNAMIC(max=max(size, 3))
                for (*at, axis), size in flexible.items()
                if tuple(at) == route
            }
            for route in passed(first.inputs)
        ]
        program = capture(module, first.method, first.inputs, dimensions)
        lowered = lower_stage(
            {first.method: program}, target=place.settled_target, delegate=place.optimize, workarounds=False
        )
        return cls(place, lowered.content, lowered.program)

    def outcome(self, module: Module, call: Call) -> tuple[Any, tuple[Any, ...]]:
        result = module.run_method(call.method, *self.arguments(call)).tree()
        outputs, routes = result if isinstance(result, tuple) else (result,), returned(call.expected)
        if len(outputs) == len(routes):
            result = with_leaves(call.expected, dict(zip(routes, outputs, strict=True)))
        # ExecuTorch works on its own copies of the inputs.
        return result, copied(call.inputs)

    def as_java_sees(self, call: Call) -> Call:
        return flat_call(call)

    def operators(self) -> Sequence[str]:
        return [*self.file.backends, *self.file.operators]

    def idle_twin(self, call: Call, result: Any) -> Deployment:
        twin = Function(lambda *_: copied(result))
        program = capture(twin, "forward", call.inputs, [{} for _ in passed(call.inputs)])
        lowered = lower_stage({call.method: program}, target=self.target, delegate=False)
        return dataclasses.replace(self, content=lowered.content, file=lowered.program)
