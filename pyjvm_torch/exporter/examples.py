"""The calls that a module is exported and checked with."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pyjvm_torch.errors import UsageError
from pyjvm_torch.golden.tolerance import Tolerances
from pyjvm_torch.golden.trees import copied

Inputs = Any


@dataclass(frozen=True, eq=False)
class Example:
    """One call. A list of these gives calls of several methods an order, or a tolerance each."""

    method: str
    inputs: tuple[Any, ...] = ()
    tolerance: Tolerances = None


def parse_examples(inputs: Inputs) -> list[Example]:
    """Read any form that ``export`` takes. The result shares no memory with the caller's values."""
    by_method = inputs if isinstance(inputs, Mapping) else {"forward": inputs}
    examples = [
        _example(method, call)
        for method, calls in by_method.items()
        for call in (calls if isinstance(calls, list) else [calls])
    ]
    if not examples:
        raise UsageError("inputs holds no call. For a forward() without arguments, pass ().")
    if isinstance(inputs, list) and not all(isinstance(call, (tuple, Example)) for call in inputs):
        raise UsageError(
            "A list of tensors could be one call or several. Pass (a, b) for one call with two arguments, "
            "[(a,), (b,)] for two calls, or ([a, b],) for one argument that is a list."
        )
    return examples


def _example(method: str, call: Any) -> Example:
    example = call if isinstance(call, Example) else Example(method, call)
    arguments: Any = example.inputs
    if isinstance(arguments, (torch.Tensor, np.ndarray)):
        arguments = (arguments,)
    if not isinstance(arguments, tuple):
        raise UsageError(
            f"The arguments of {example.method} are given as {type(arguments).__name__}. "
            "Pass a tuple, such as (x,), or a list of such tuples."
        )
    return Example(example.method, copied(arguments), example.tolerance)
