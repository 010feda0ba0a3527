"""Breaks a program down into the operators that have kernels, and those that a backend wants whole."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from torch.export import ExportedProgram


def decomposed(program: ExportedProgram, partitioners: Iterable[Any]) -> ExportedProgram:
    from pyjvm_torch.torch_internals import default_decomposition_table

    table = default_decomposition_table()
    for partitioner in partitioners:
        for operator in partitioner.ops_to_not_decompose(program)[0]:
            table.pop(operator, None)
    result: ExportedProgram = program.run_decompositions(table)
    return result
