"""Turns one method of a TorchScript module into an exported program."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import Dim, ExportedProgram
from torch.fx import traceback

from pyjvm_torch.engine.torchscript.state import quantized_engine
from pyjvm_torch.exporter.executorch.capturing import allow_size_one
from pyjvm_torch.exporter.executorch.guards import fail_unless
from pyjvm_torch.migration.arguments import Arguments
from pyjvm_torch.migration.graph.attributes import Attributes, AttributeUse
from pyjvm_torch.migration.graph.branches import Raised
from pyjvm_torch.migration.graph.dispatch import refusal_for
from pyjvm_torch.migration.graph.evaluator import Evaluator, Graphs
from pyjvm_torch.migration.memory import Memory, is_row_major, key_of
from pyjvm_torch.migration.operators import queries, tensors
from pyjvm_torch.migration.refusal import NeedsValue, Unconvertible, dynamic_option, freeze_option
from pyjvm_torch.migration.signature import SCALAR_DTYPES, Fixed, FlatMethod, Layout, Slot, scalar_kind
from pyjvm_torch.migration.sizes import SymbolicSizes
from pyjvm_torch.migration.values import (
    Number,
    RunTimeText,
    SizeTensor,
    Submodule,
    computing_now,
    copy_of,
    is_constant_tensor,
    is_scalar,
    kind_of,
    scalar_tensor,
)
from pyjvm_torch.ptl import Method
from pyjvm_torch.torch_internals import patches, pytree
from pyjvm_torch.torch_internals.sizes import resized_inputs
from pyjvm_torch.values.dtypes import dtype_name
from pyjvm_torch.values.nested import parts


@dataclass(frozen=True)
class Converted:
    flat: FlatMethod
    arguments: Arguments
    program: ExportedProgram
    attributes: AttributeUse
    has_branches: bool
    # Whether the old method raises for some inputs.
    has_requirements: bool
    # What the annotations of the program's nodes are indices into, and the graphs that keep those alive.
    nodes: list[Any]
    graphs: Graphs

    @property
    def is_quantized(self) -> bool:
        return any("quantize" in node.kind() for node in self.nodes)


def convert(module: Any, method: Method, arguments: Arguments) -> Converted:
    """``module`` is what ``torch.jit.load`` gave. Raises Unconvertible."""
    try:
        with quantized_engine():
            return _Conversion(module, method, arguments).run()
    except Unconvertible as refusal:
        refusal.method = method.name
        if isinstance(refusal, NeedsValue):
            refusal.advice = _ways_to_know(arguments) + refusal.advice
        raise


def _ways_to_know(arguments: Arguments) -> str:
    numbers = [slot.path for slot in arguments.slots if slot.kind != "Tensor"]
    ways = ""
    if numbers:
        ways += f"If that comes from {' or '.join(numbers)}, build its value in with {freeze_option()}. "
    if arguments.axes:
        ways += f"If that comes from a size, leave it out of {dynamic_option()}. "
    return ways


class _Program(torch.nn.Module):
    """All that ``torch.export`` sees. It must not look into the conversion, so it holds only a function."""

    def __init__(self, evaluate: Any, buffers: list[torch.Tensor]) -> None:
        super().__init__()
        self._evaluate = evaluate
        self._names = [f"state_{index}" for index in range(len(buffers))]
        for name, buffer in zip(self._names, buffers, strict=True):
            self.register_buffer(name, buffer)

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self._evaluate(inputs, [getattr(self, name) for name in self._names])


class _Conversion:
    def __init__(self, module: Any, method: Method, arguments: Arguments) -> None:
        self._module = module._c
        self._method = method
        self._arguments = arguments
        self._graphs: Graphs = {}
        self._use = AttributeUse()
        self._written_origins: set[Hashable] = set()

    def run(self) -> Converted:
        """Which attributes are state and which constants are written shows only in an evaluation."""
        while True:
            self._known = self._learned()
            try:
                program = self._export()
                break
            except Unconvertible:
                if self._learned() == self._known:
                    raise
        return Converted(
            self._flat,
            self._arguments,
            program,
            self._use,
            self._evaluator.branches > 0,
            self._has_requirements,
            self._evaluator.nodes,
            self._graphs,
        )

    def _learned(self) -> tuple[int, ...]:
        return len(self._use.state), len(self._use.reordered), len(self._written_origins)

    def _stop_if_outdated(self) -> None:
        if self._learned() != self._known:
            raise Unconvertible("must be evaluated again")

    def _export(self) -> ExportedProgram:
        axes = self._arguments.axes
        calls = list(map(self._arguments.flatten, self._arguments.calls))
        inputs = max(calls, key=lambda call: sum(tensor.numel() for tensor in call))
        # torch.export takes a size of 1 for a constant.
        ones = [axis for axis in axes if inputs[axis.input].size(axis.dimension) == 1]
        inputs = resized_inputs(inputs, {axis: max(2, axis.high - 1) for axis in ones})
        dimensions = tuple(
            {axis.dimension: Dim.DYNAMIC(min=axis.low, max=axis.high) for axis in axes if axis.input == index}
            for index in range(len(inputs))
        )
        program = _Program(functools.partial(_Conversion._evaluate, self), self._use.buffers())
        try:
            quiet = patches.STACK_TRACES.applied(lambda _: True)
            with torch.no_grad(), traceback.preserve_node_meta(), quiet:
                exported = torch.export.export(
                    program,
                    tuple(tensor.clone() for tensor in inputs),
                    dynamic_shapes=(dimensions,) if axes else None,
                    strict=False,
                )
        except Unconvertible:
            raise
        except Raised as raised:
            raise Unconvertible(
                f"raises an exception for these inputs: {raised}", "Give other inputs."
            ) from None
        except Exception as error:  # torch.export raises many kinds.
            raise refusal_for(error) from error
        shapes = [
            node.meta["val"].shape
            for node in exported.graph.find_nodes(op="placeholder")
            if node.name in exported.graph_signature.user_inputs
        ]
        allow_size_one(
            exported, [shapes[axis.input][axis.dimension].node.expr for axis in axes if axis.low < 2]
        )
        return exported

    def _evaluate(
        self, inputs: Sequence[torch.Tensor], buffers: list[torch.Tensor]
    ) -> tuple[torch.Tensor, ...]:
        memory = Memory(self._written_origins)
        attributes = Attributes(self._use, memory, buffers)
        sizes = SymbolicSizes(self._arguments.axes, inputs)
        self._evaluator = evaluator = Evaluator(memory, attributes, sizes, self._graphs)

        given: dict[Slot, torch.Tensor] = {}

        def argument(leaf: Slot | Fixed) -> Any:
            if isinstance(leaf, Fixed):
                return copy_of(leaf.value)
            if leaf.kind == "Tensor":
                if leaf.channels_last:
                    memory.note_reordered(inputs[leaf.index])
                given[leaf] = memory.adopt(inputs[leaf.index], leaf)
                return given[leaf]
            return queries.to_list(inputs[leaf.index].bool() if "bool" in leaf.kind else inputs[leaf.index])

        result = evaluator.call(
            Submodule("", self._module), self._method.name, pytree.tree_map(argument, self._arguments.layouts)
        )
        attributes.note_state()
        self._stop_if_outdated()
        memory.read([result, given])
        self._has_requirements = evaluator.holds is not True
        outputs: list[torch.Tensor] = []
        layout = _result_layout(memory.stored(result), "result", outputs)
        written = {
            slot: _result_layout(
                tensor.reshape(inputs[slot.index].shape), f"{slot.path} after the call", outputs
            )
            for slot, tensor in given.items()
            if key_of(tensor) in memory.written
        }
        given_parts = [
            part.value if isinstance(part, Fixed) else part for _, part in parts(self._arguments.layouts)
        ]
        ordered = tuple(
            tuple(part)
            for part in given_parts
            if isinstance(part, dict) and any(len(keys & part.keys()) > 1 for keys in evaluator.keys_in_order)
        )
        self._flat = FlatMethod(self._method, self._arguments.layouts, layout, written, ordered)
        # An output must have memory of its own.
        for index, output in enumerate(outputs):
            is_shared = any(output is other for other in (*inputs, *outputs[:index]))
            if is_shared or is_constant_tensor(output) or not is_row_major(output):
                outputs[index] = output.clone(memory_format=torch.contiguous_format)
        for axis, size in sizes.by_axis.items():
            # ExecuTorch checks only the upper bound.
            if axis.low > 1:
                evaluator.require(Number(scalar_tensor(size) >= axis.low))
        state = attributes.new_state()
        self._stop_if_outdated()
        if evaluator.holds is not True:
            fail_unless(evaluator.holds.tensor, outputs or state)
        for buffer, value in zip(buffers, state, strict=True):
            buffer.copy_(value)
        return tuple(outputs)


def _result_layout(value: Any, path: str, outputs: list[torch.Tensor]) -> Layout:
    """Appends the value's tensors to ``outputs``."""
    if value is None:
        return Fixed(None)
    if isinstance(value, dict):
        return {key: _result_layout(item, f"{path}[{key!r}]", outputs) for key, item in value.items()}
    if isinstance(value, list) and all(map(is_scalar, value)) and len(set(map(kind_of, value))) == 1:
        kind = f"List[{kind_of(value[0])}]"
    elif isinstance(value, (tuple, list)):
        items = [_result_layout(item, f"{path}[{index}]", outputs) for index, item in enumerate(value)]
        return items if isinstance(value, list) else tuple(items)
    else:
        kind = kind_of(value) if is_scalar(value) else "str" if isinstance(value, str) else "Tensor"
    tensor = _output(value, kind, path)
    outputs.append(tensor)
    shape = tuple(size if type(size) is int else None for size in tensor.shape)
    return Slot(len(outputs) - 1, path, kind, dtype_name(tensor.dtype), shape)


def _output(value: Any, kind: str, path: str) -> torch.Tensor:
    if isinstance(value, RunTimeText):
        raise NeedsValue(
            f"returns a string that depends on the inputs, as {path}, and ExecuTorch computes no strings",
            "Script a module that returns the numbers behind it, such as a class's index, and migrate that. "
            "Then make the string in the app.",
        )
    if kind == "str":
        with computing_now():
            return torch.tensor(list(value.encode()), dtype=torch.uint8)
    if kind != "Tensor":
        return tensors.from_numbers(value, SCALAR_DTYPES[scalar_kind(kind)])
    if isinstance(value, SizeTensor):
        return scalar_tensor(value.size, torch.float32 if kind_of(value.size) == "float" else None)
    if not isinstance(value, torch.Tensor):
        raise Unconvertible(f"returns a value whose type depends on the inputs or that Java lacks, as {path}")
    return value
