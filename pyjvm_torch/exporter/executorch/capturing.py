"""The ``capture`` stage: one ``torch.export`` program for each method."""

from __future__ import annotations

import contextlib
import logging
import operator
import warnings
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

from pyjvm_torch.exporter.executorch.dimensions import Dimensions
from pyjvm_torch.exporter.executorch.flattening import flat_module
from pyjvm_torch.exporter.executorch.guards import Guards
from pyjvm_torch.parity.failures import stage_error
from pyjvm_torch.torch_internals import ValueRanges, patches
from pyjvm_torch.torch_internals.sizes import resized
from pyjvm_torch.values.flat import passed

# torch.export takes a size of 0 or 1 to be fixed.
_SMALLEST_DYNAMIC = 2
_FIX = (
    "Write a branch on a tensor's value with torch.where or torch.cond. For a dynamic size, the message "
    "above names the range that holds."
)


def capture(
    module: nn.Module,
    method: str,
    inputs: tuple[Any, ...],
    dimensions: Dimensions,
    guards: Guards | None = None,
) -> ExportedProgram:
    arguments = tuple(map(_example, passed(inputs).values(), dimensions))
    shapes = tuple(each or None for each in dimensions) if any(dimensions) else None
    try:
        with (
            _quiet(),
            patches.POOLED_SIZE.applied(lambda _: operator.floordiv),
            patches.MAX_POOL1D.applied(_for_any_length),
        ):
            program = torch.export.export(
                flat_module(module, method, inputs, dimensions, guards), arguments, dynamic_shapes=shapes
            )
    except Exception as error:
        raise stage_error(
            "capture", f"torch.export cannot capture {method}: {str(error).strip()}", _FIX
        ) from error
    if not any(_declared_minimum(dim) == _SMALLEST_DYNAMIC for each in dimensions for dim in each.values()):
        allow_size_one(program)
    return program


def allow_size_one(program: ExportedProgram, sizes: Collection[Any] | None = None) -> None:
    """A size that torch worked out starts at 2 by convention. Callers prove by a call that 1 works too."""
    for symbol, bounds in program.range_constraints.items():
        if bounds.lower == _SMALLEST_DYNAMIC and (sizes is None or symbol in sizes):
            program.range_constraints[symbol] = ValueRanges(1, bounds.upper)


def _declared_minimum(dim: Any) -> int:
    return int(getattr(dim, "root", dim).min or 0)


def _example(value: Any, dimensions: Mapping[int, Any]) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    small = {at: dim for at, dim in dimensions.items() if value.shape[at] < _SMALLEST_DYNAMIC}
    grown = resized(value, {at: max(_SMALLEST_DYNAMIC, dim.min or 0) for at, dim in small.items()})
    return grown.clone(memory_format=torch.contiguous_format)


def _for_any_length(plain: Any) -> Any:
    """A ``max_pool1d`` that leaves a dynamic length dynamic."""

    def max_pool1d(
        x: Any, size: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1, *rest: Any
    ) -> Any:
        if all(isinstance(each, int) for each in x.shape):
            return plain(x, size, stride, padding, dilation, *rest)
        given = zip((1, 1, 0, 1), (size, stride or size, padding, dilation), strict=True)
        pairs = [[height, width if isinstance(width, int) else width[0]] for height, width in given]
        return torch.max_pool2d(x.unsqueeze(-2), *pairs, *rest).squeeze(-2)  # type: ignore[arg-type]

    return max_pool1d


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """torch logs a page about each failure, and prints the graph so far, before it raises."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with contextlib.redirect_stderr(None), warnings.catch_warnings():
            # torch's recurrent layers list their own weights anew in each call.
            warnings.filterwarnings("ignore", r"The tensor attributes \S+\._flat_weights")
            yield
    finally:
        logging.disable(before)
