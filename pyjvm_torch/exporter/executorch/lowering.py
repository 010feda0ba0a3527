"""From ``torch.export`` programs to the bytes of a ``.pte`` that gives their results on Android."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import TensorArgument
from torch.fx import Node

from pyjvm_torch.errors import Error
from pyjvm_torch.exporter.executorch import remarks
from pyjvm_torch.exporter.executorch.computed_weights import store_computed_weights
from pyjvm_torch.exporter.executorch.decomposing import decomposed
from pyjvm_torch.exporter.executorch.installation import exporter
from pyjvm_torch.exporter.executorch.left_out import Reasons
from pyjvm_torch.exporter.executorch.partitioning import keeping_transposed_convolutions, partitioners
from pyjvm_torch.exporter.executorch.programs import copy_of
from pyjvm_torch.exporter.executorch.rewrites import rewrite
from pyjvm_torch.exporter.executorch.shortcuts import skipping_idle_steps
from pyjvm_torch.exporter.executorch.sizes import Unbounded, input_signature
from pyjvm_torch.exporter.executorch.weights import weights_of
from pyjvm_torch.exporter.executorch.workarounds import Setting, work_around
from pyjvm_torch.findings import listing
from pyjvm_torch.pte import Program, read_program, records, releases, rules, signatures
from pyjvm_torch.targets import DEFAULT_EXECUTORCH_TARGET, Target
from pyjvm_torch.torch_internals.fx_graph import (
    add_named_data,
    name_of,
    operator_nodes,
    path_in_module,
    qualified_name_of,
)
from pyjvm_torch.torch_internals.xnnpack_layouts import transposing_before_rounding

# These compute with sizes, not with tensors.
_BOOKKEEPING = ("executorch_prim::", "aten::sym_")
_WITHOUT_KERNEL = ("sym_", "_assert", "_local_scalar_dense", "view_copy")


class Unlowerable(Error):
    """ExecuTorch would write a file that behaves differently from the program."""


class MissingKernel(Unlowerable):
    """The target has no kernel for the operator that ``node`` calls."""

    def __init__(self, cause: str, fix: str, node: Node) -> None:
        super().__init__(cause, fix)
        self.node = node


class Lowered(NamedTuple):
    content: bytes
    program: Program
    # The names of the buffers that calls write to.
    state: list[str]
    # Sentences for the report: the faulty kernels that were worked around, and the faults that remain.
    repairs: list[str]
    notes: list[str]

    @property
    def not_delegated(self) -> dict[str, int]:
        """The operators that no backend runs, each with the number of places that call it."""
        counts: collections.Counter[str] = collections.Counter()
        for method in self.program.methods.values():
            counts.update(method.operators)
        return {name: count for name, count in counts.most_common() if not name.startswith(_BOOKKEEPING)}


def lower(
    programs: Mapping[str, ExportedProgram],
    extra_files: Mapping[str, str | bytes] | None = None,
    *,
    target: Target | str = DEFAULT_EXECUTORCH_TARGET,
    delegate: bool = True,
    vulkan: bool = False,
    workarounds: bool = True,
    weights_from: Mapping[str, ExportedProgram] | None = None,
) -> Lowered:
    """Write each program as a method, and each extra file as a method that returns its content.

    The programs must have been exported with contiguous inputs, and stay as they are. ``delegate`` gives
    XNNPACK all that it runs right. With ``vulkan``, the GPU has the first choice, and only a device can run
    the file. Without ``workarounds``, ExecuTorch's wrong kernels are left to show. ``weights_from`` has the
    programs whose weights the file records for ``compare``, if these were quantised from them.
    """
    target = Target.parse(target)
    extra_files = extra_files or {}
    if taken := programs.keys() & extra_files.keys():
        raise Unlowerable(f"{listing(taken)} names both a method and an extra file.", "Rename the file.")
    constants: dict[str, Any] = {name: _constant(content) for name, content in extra_files.items()}
    constants |= {name: _fixed_result(name, each) for name, each in programs.items() if not _computes(each)}
    programs = {name: copy_of(each) for name, each in programs.items() if name not in constants}
    try:
        record = signatures.dumps({name: input_signature(each) for name, each in programs.items()})
    except Unbounded as error:
        raise Unlowerable(str(error), error.FIX) from None
    weights = records.dump_weights({name: weights_of((weights_from or programs)[name]) for name in programs})
    left_out = Reasons(with_xnnpack=delegate)
    buffers_used = {name: _buffers_used(each) for name, each in programs.items()}
    expects_nan = any(map(remarks.looks_for_nan, programs.values()))
    for program in programs.values():
        rewrite(program)
    with exporter() as exir:
        from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass

        backends = partitioners(target, xnnpack=delegate, vulkan=vulkan)
        programs = {name: decomposed(each, backends) for name, each in programs.items()}
        for program in programs.values() if backends else ():
            store_computed_weights(program)
        setting = Setting(target, delegate)
        repairs = [one for each in programs.values() if workarounds for one in work_around(each, setting)]
        notes = list(
            remarks.on_remaining_faults(programs.values(), uses_xnnpack=delegate, expects_nan=expects_nan)
        )
        with (
            skipping_idle_steps(),
            left_out.listening(),
            transposing_before_rounding(),
            keeping_transposed_convolutions(),
        ):
            edge = exir.to_edge_transform_and_lower(
                programs,
                partitioner=backends or None,
                constant_methods=constants,
                # Whether the AAR has each operator is checked below, with a clearer message.
                compile_config=exir.EdgeCompileConfig(_check_ir_validity=False),
            )
        _refuse_missing_kernels(edge, programs, target)
        state = {
            name: _state_of(name, edge.exported_program(name).graph_signature, buffers_used)
            for name in programs
        }
        stateful = [name for each in state.values() for name in each]
        reasons = {name: left_out.for_plain_operators(edge.exported_program(name)) for name in programs}
        stored = {
            signatures.KEY: record,
            records.WEIGHTS: weights,
            records.LEFT_OUT: records.dump_left_out(reasons),
        }
        add_named_data(edge, stored | ({records.WORKAROUNDS: b"\0"} if workarounds else {}))
        # Do not use emit_mutable_buffer_names: with it, a buffer that equals some constant gets the wrong
        # data.
        settings = exir.ExecutorchBackendConfig(
            passes=[InitializedMutableBufferPass(stateful)] if stateful else [],
            memory_planning_pass=_memory_planning(),
        )
        content: bytes = edge.to_executorch(settings).buffer
    buffers = [name for each in state.values() for name in each.values()]
    return Lowered(content, read_program(content), buffers, list(remarks.on_repairs(repairs)), notes)


def _refuse_missing_kernels(edge: Any, methods: Iterable[str], target: Target) -> None:
    """Reject operators without a kernel now, while the layers that they come from are still known."""
    known = releases.operators(target)
    for method in methods:
        for node in operator_nodes(edge.exported_program(method).graph_module):
            if (kernel := _kernel_of(node)) and kernel not in known:
                raise MissingKernel(
                    f"{method} calls {remarks.described([node])}, and ExecuTorch {target.release} has no "
                    f"kernel {kernel}. [missing-operator]",
                    rules.without_kernels([kernel], target),
                    node,
                )


def _kernel_of(node: Any) -> str | None:
    """Return the name of a node's kernel, or None if it needs none or becomes another operator later."""
    from pyjvm_torch.torch_internals import EdgeOpOverload

    if not isinstance(node.target, EdgeOpOverload) or name_of(node).startswith(_WITHOUT_KERNEL):
        return None
    try:
        return str(node.target.to_out_variant().name())
    except RuntimeError:
        return qualified_name_of(node)


def _constant(content: str | bytes) -> str | torch.Tensor:
    """Return the content as a string, or as bytes in a tensor if it is not text or has a NUL.

    The runtime's strings end at the first NUL.
    """
    data = content.encode() if isinstance(content, str) else content
    with contextlib.suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode()
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def _computes(program: ExportedProgram) -> bool:
    return any(isinstance(each.arg, TensorArgument) for each in program.graph_signature.output_specs)


def _fixed_result(method: str, program: ExportedProgram) -> list[Any]:
    """Return the result of a method that returns no tensor. ExecuTorch can store that only as a constant."""
    signature = program.graph_signature
    does_work = any(node.op == "call_function" for node in program.graph.nodes)
    if does_work or signature.user_inputs or not signature.user_outputs:
        raise Unlowerable(
            f"{method} returns no tensor, which ExecuTorch allows only for a constant without inputs.",
            "Return a tensor too, or leave the method out.",
        )
    return list(signature.user_outputs)


def _buffers_used(program: ExportedProgram) -> set[str]:
    buffers = program.graph_signature.inputs_to_buffers
    return {buffers[node.name] for node in program.graph.nodes if node.name in buffers and node.users}


def _state_of(method: str, signature: Any, buffers_used: Mapping[str, set[str]]) -> dict[str, str]:
    """Return the buffers that a method writes to, by placeholder.

    By default they lose their initial values.
    """
    if mutated := signature.user_inputs_to_mutate.values():
        raise Unlowerable(
            f"{method} writes to its input {listing(mutated)}. On Android the app's tensor would stay as it "
            "was, and the new value would come back as an extra first output.",
            "Clone the input first, as in x = x.clone(), and return it if the app needs the new value.",
        )
    written = set(signature.buffers_to_mutate.values())
    for other, used in buffers_used.items():
        if other != method and (shared := written & used):
            raise Unlowerable(
                f"{method} writes to {listing(map(path_in_module, shared))}, which {other} uses too. On "
                "Android each method has its own copy of a buffer.",
                "Use one method, or pass the state in and out as tensors.",
            )
    return {name: buffer for name, buffer in signature.inputs_to_buffers.items() if buffer in written}


def _memory_planning() -> Any:
    """Return a memory planning pass that gives each branch and loop its own memory.

    ExecuTorch plans them all in the same memory, though a branch's results stay there. A second
    ``torch.cond`` would then overwrite the results of the first.
    """
    from executorch.exir.memory_planning import MemoryPlanningAlgorithmSuite
    from executorch.exir.passes import MemoryPlanningPass

    plan = MemoryPlanningAlgorithmSuite()
    taken_by_method: dict[int, list[int]] = {}

    def after_the_last(alignment: int, specs: Any, graph: Any, signature: Any, *rest: Any) -> list[int]:
        graph.input_mem_buffer_sizes = list(taken_by_method.get(id(signature), graph.input_mem_buffer_sizes))
        sizes: list[int] = plan(alignment, specs, graph, signature, *rest)
        taken_by_method[id(signature)] = sizes
        return sizes

    return MemoryPlanningPass(after_the_last)
