"""The sizes that a captured method takes, and inputs of those sizes."""

from __future__ import annotations

import sys
from typing import Any

from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind

from pyjvm_torch.pte.signatures import Input


class Unbounded(ValueError):
    """ExecuTorch plans its memory for the largest inputs, so each size needs a largest value."""

    FIX = 'Give it a largest size, as in torch.export.Dim("n", max=128).'


def input_signature(program: ExportedProgram) -> list[Input]:
    nodes = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    inputs = []
    for spec in program.graph_signature.input_specs:
        if spec.kind is InputKind.USER_INPUT:
            name = spec.arg.name
            shape = getattr(nodes[name].meta.get("val"), "shape", ())
            sizes = tuple(_sizes(program, name, dimension, size) for dimension, size in enumerate(shape))
            names = tuple(
                str(size) if len(each) > 1 else None for size, each in zip(shape, sizes, strict=True)
            )
            inputs.append(Input(name, sizes, names))
    return inputs


def _sizes(program: ExportedProgram, name: str, dimension: int, size: Any) -> range:
    expression = size if isinstance(size, int) else size.node.expr
    if isinstance(expression, int) or expression.is_number:
        return range(int(expression), int(expression) + 1)
    ends = {symbol: program.range_constraints[symbol] for symbol in expression.free_symbols}
    if any(each.upper >= sys.maxsize - 1 for each in ends.values()):
        raise Unbounded(f"Dimension {dimension} of the input {name} is dynamic and has no upper bound.")
    smallest = int(expression.subs({symbol: each.lower for symbol, each in ends.items()}))
    largest = int(expression.subs({symbol: each.upper for symbol, each in ends.items()}))
    # A size such as 8 * n takes only every eighth value.
    step = int(expression.coeff(*ends)) if len(ends) == 1 else 1
    return range(smallest, largest + 1, max(step, 1))
