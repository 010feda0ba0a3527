"""LSTM, GRU and RNN layers, float or dynamically quantised."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from typing import Any

import torch

from pyjvm_torch.exporter.executorch.recurrent import (
    CELLS,
    Cell,
    Direction,
    Linear,
    directions_of,
    run_layers,
)
from pyjvm_torch.migration.operators import int8
from pyjvm_torch.migration.operators.rules import replaces
from pyjvm_torch.migration.refusal import Unconvertible
from pyjvm_torch.migration.sizes import largest_size
from pyjvm_torch.migration.values import Packed, computing_now, is_known


class _Linear(Linear):
    """Its weight may be packed, and is transposed now if it is a constant."""

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        if isinstance(self.weight, Packed):
            return int8.dynamic_linear(tensor, self.weight)
        return super().__call__(tensor)

    def for_a_loop(self) -> tuple[torch.Tensor, torch.Tensor | None]:
        if isinstance(self.weight, Packed):
            weight, bias = int8.unpacked(self.weight)
            with computing_now():
                transposed = dataclasses.replace(weight, values=weight.values.t().contiguous(), axis=1)
            return transposed.dequantized(), bias
        with computing_now() if is_known(self.weight) else contextlib.nullcontext():
            return super().for_a_loop()


def _packed_pair(packed: Packed) -> list[Packed]:
    if packed.unpacked is None:
        with computing_now():
            kind, *_, layers = packed.native.__getstate__()[0]
        if kind != "quantized_dynamic":
            raise Unconvertible(f"has weights of the kind {kind}, and only dynamic int8 is converted")
        packed.unpacked = list(map(Packed, layers))
    return list(packed.unpacked)


def _layers(cell: Cell, steps: torch.Tensor, first: Any, parameters: Any, *settings: Any) -> tuple[Any, ...]:
    if not isinstance(settings[0], bool):
        raise Unconvertible("takes a PackedSequence, whose sizes depend on a tensor's values")
    # A loop needs a bound for its batch, and this refuses a size that has none.
    largest_size(steps.size(0 if settings[5] else 1))
    if isinstance(parameters[0], Packed):
        pairs = map(_packed_pair, parameters)
        directions = [Direction(cell, _Linear(one), [_Linear(other)]) for one, other in pairs]
    else:
        directions = directions_of(cell, parameters, settings, _Linear)
    return run_layers(directions, steps, first, settings)


def _one_step(cell: Cell, tensor: torch.Tensor, first: Any, *parameters: Any) -> Any:
    of_input, of_hidden = (_Linear(parameters[index], parameters[index + 2]) for index in (0, 1))
    state = first if isinstance(first, list) else [first]
    after = cell(of_input(tensor), of_hidden(state[0]), state)
    return tuple(after) if isinstance(first, list) else after[0]


for _name, _cell in CELLS.items():
    replaces(_name, f"quantized_{_name}")(functools.partial(_layers, _cell))
    replaces(f"{_name}_cell", f"quantized::quantized_{_name}_cell_dynamic")(
        functools.partial(_one_step, _cell)
    )
