"""Lowers converted methods to a ``.pte``, and traces a failure back to the old model's operator and layer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram

from pyjvm_torch.errors import SetupError
from pyjvm_torch.exporter.executorch.lowering import Lowered, MissingKernel, lower
from pyjvm_torch.findings import listing
from pyjvm_torch.migration.conversion import Converted
from pyjvm_torch.migration.graph.places import layer_of, source_of
from pyjvm_torch.migration.refusal import Unconvertible, dynamic_option, first_sentence
from pyjvm_torch.pte import check_program
from pyjvm_torch.targets import Target
from pyjvm_torch.torch_internals.fx_graph import (
    forget_pending_sizes,
    operator_nodes,
    qualified_name_of,
)

_FAILED_KERNEL = re.compile(r"KernelCall failed .* in operator (\w+::\w+)")
_FIRST_REASON = re.compile(r"(?m)^\[\w+\.\w+:\d+\] (?:Check failed \(.*?\): )?(\S.*)$")
_LAYERS_SHOWN = 3


def lowered(
    programs: Mapping[str, ExportedProgram],
    extra_files: Mapping[str, bytes],
    target: Target,
    nodes: Mapping[str, Sequence[Any]] | None = None,
) -> Lowered:
    """``nodes`` are each method's TorchScript nodes, as its program's annotations number them."""
    for program in programs.values():
        forget_pending_sizes(program)
    try:
        result = lower(programs, extra_files, target=target)
    except SetupError:
        raise
    except Exception as error:  # ExecuTorch's passes raise many kinds.
        # Find the method at fault, which the user may not need.
        for name, program in programs.items() if len(programs) > 1 else ():
            lowered({name: program}, {}, target, nodes)
        method = " or ".join(programs)
        refusal = _refusal(error, target, (nodes or {}).get(method, ()))
        refusal.method = method
        if not refusal.operator and any(each.range_constraints for each in programs.values()):
            refusal.advice = (
                f"If the model branches on a size, leave that size out of {dynamic_option()}, and resize or "
                "pad the input in the app. Otherwise, export from the model's source."
            )
        raise refusal from error
    for finding in check_program(result.program, target):
        if finding.severity == "error":
            refusal = Unconvertible(f"would fail on {target.description}: {finding.cause.rstrip('.')}")
            refusal.method = finding.method or ""
            raise refusal
    return result


def refusal_for_log(log: str, methods: Iterable[Converted]) -> Unconvertible:
    """For the runtime's log of a failed load or call. Its first entry is the one closest to the fault."""
    found = _FIRST_REASON.search(log)
    why = (found[1] if found else log.strip().partition("\n")[0]).rstrip(".: ")
    if not (named := _FAILED_KERNEL.search(log)):
        return Unconvertible(f"is refused by {'XNNPACK' if 'XNN' in log else 'ExecuTorch'} ({why})")
    kernel = named[1].removesuffix("_copy")
    sources = (
        source_of(node, method.nodes)
        for method in methods
        for node in decomposed_nodes(method.program)
        if qualified_name_of(node).removesuffix("_copy") == kernel
    )
    first, *others = dict.fromkeys(filter(None, sources)) or [None]
    # The log does not say which of the kernel's callers it was.
    also = f"(or {listing(map(layer_of, others), _LAYERS_SHOWN)}) " if others else ""
    reason = f"{also}needs {named[1]} in a form that ExecuTorch's kernel does not take ({why})"
    return Unconvertible(reason).at(first)


def decomposed_nodes(program: ExportedProgram) -> list[torch.fx.Node]:
    """The operators that are left after torch's decompositions."""
    forget_pending_sizes(program)
    return operator_nodes(program.run_decompositions().graph_module)


def _refusal(error: Exception, target: Target, nodes: Sequence[Any]) -> Unconvertible:
    if not isinstance(error, MissingKernel):
        return Unconvertible(f"is refused by ExecuTorch's exporter ({first_sentence(error)})")
    reason = f"needs {qualified_name_of(error.node)}, for which {target.description} has no kernel"
    return Unconvertible(reason).at(source_of(error.node, nodes))
