"""Dynamic sizes: torch's symbols for them, and tensors of other sizes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

# The most combinations of sizes for which one formula is evaluated.
MOST_COMBINATIONS = 70_000


@dataclass(frozen=True)
class Axis:
    """One dimension of one of a method's flat inputs."""

    input: int
    dimension: int


Sizes = dict[Axis, int]


def resized(value: Any, sizes: Mapping[int, int]) -> Any:
    """A tensor with other sizes. Elements are repeated or left out, so that token ids stay valid."""
    for dimension, size in sizes.items():
        if value.shape[dimension] not in (0, size):
            value = value.index_select(dimension, torch.arange(size) % value.shape[dimension])
    return value


def resized_inputs(inputs: Sequence[Any], sizes: Sizes) -> tuple[Any, ...]:
    """A method's flat inputs with other sizes."""
    return tuple(
        resized(value, {axis.dimension: size for axis, size in sizes.items() if axis.input == index})
        for index, value in enumerate(inputs)
    )


def upper_bound(size: Any) -> float:
    """The largest value of a size, which is infinite if torch knows no bound."""
    return size if isinstance(size, int) else float(size.node.shape_env.bound_sympy(size.node.expr).upper)


def largest_count(sizes: Iterable[Any]) -> float:
    """The most elements that a tensor of these sizes can have."""
    return math.prod(map(upper_bound, sizes))


def example_of(symbol: Any, shape_env: Any) -> int:
    """The value that one of torch's symbols had in the inputs from which the graph was captured."""
    return int(shape_env.backed_var_to_val[symbol])


def as_function(symbols: Sequence[Any], formulas: Sequence[Any]) -> Any:
    """A function that takes a value for each symbol, and returns the list of the formulas' values."""
    # Only a .pte needs these, which are slow to import and are missing from an old torch.
    import sympy  # type: ignore[import-untyped]
    from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP

    from pyjvm_torch.torch_internals import PythonPrinter

    text = f"[{', '.join(map(PythonPrinter().doprint, formulas))}]"
    return sympy.lambdify(list(symbols), text, [SYMPY_INTERP])


def outcomes_of(
    condition: Any, choices: Mapping[Any, Sequence[int]]
) -> Iterator[tuple[tuple[int, ...], bool | None]]:
    """Each combination of the symbols' values, and whether the condition holds. None is a division by 0."""
    evaluate: Callable[..., list[Any]] = as_function(list(choices), [condition])
    for values in itertools.product(*choices.values()):
        try:
            yield values, bool(evaluate(*values)[0])
        except ZeroDivisionError:
            yield values, None
