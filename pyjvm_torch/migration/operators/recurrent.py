"""LSTM, GRU and RNN layers, float or dynamically quantised.

A short sequence is unrolled, so that XNNPACK runs its steps. Any other is a loop.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional as F

from pyjvm_torch.migration import subgraphs
from pyjvm_torch.migration.operators import int8
from pyjvm_torch.migration.operators.rules import replaces
from pyjvm_torch.migration.refusal import Unconvertible
from pyjvm_torch.migration.sizes import largest_size
from pyjvm_torch.migration.values import Packed, computing_now, is_known

LONGEST_UNROLLED = 8

State = list[torch.Tensor]
# From the projected input, the projected hidden state, and the state, to the next state.
Cell = Callable[[torch.Tensor, torch.Tensor, State], State]


def _lstm(from_input: torch.Tensor, from_hidden: torch.Tensor, state: State) -> State:
    entry, forget, candidate, output = _gates(from_input + from_hidden, 4)
    memory = forget.sigmoid() * state[1] + entry.sigmoid() * candidate.tanh()
    return [output.sigmoid() * memory.tanh(), memory]


def _gru(from_input: torch.Tensor, from_hidden: torch.Tensor, state: State) -> State:
    inputs, hiddens = _gates(from_input, 3), _gates(from_hidden, 3)
    reset, update = ((inputs[index] + hiddens[index]).sigmoid() for index in (0, 1))
    candidate = (inputs[2] + reset * hiddens[2]).tanh()
    return [candidate + update * (state[0] - candidate)]


def _gates(tensor: torch.Tensor, count: int) -> list[torch.Tensor]:
    """As slices, which XNNPACK has."""
    width = tensor.size(-1) // count
    return [tensor.narrow(-1, index * width, width) for index in range(count)]


_CELLS: dict[str, Cell] = {
    "lstm": _lstm,
    "gru": _gru,
    "rnn_tanh": lambda from_input, from_hidden, state: [(from_input + from_hidden).tanh()],
    "rnn_relu": lambda from_input, from_hidden, state: [(from_input + from_hidden).relu()],
}


@dataclass
class _Linear:
    weight: torch.Tensor | Packed
    bias: torch.Tensor | None = None

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        if isinstance(self.weight, Packed):
            return int8.dynamic_linear(tensor, self.weight)
        return F.linear(tensor, self.weight, self.bias)

    def for_a_loop(self) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The float weight for ``mm``, and the bias. XNNPACK takes no weights inside a loop."""
        if isinstance(self.weight, Packed):
            weight, bias = int8.unpacked(self.weight)
            with computing_now():
                transposed = dataclasses.replace(weight, values=weight.values.t().contiguous(), axis=1)
            return transposed.dequantized(), bias
        with computing_now() if is_known(self.weight) else contextlib.nullcontext():
            return self.weight.t().contiguous(), self.bias


@dataclass
class _Direction:
    cell: Cell
    of_input: _Linear
    # That of the hidden state, and the projection if there is one.
    of_state: list[_Linear]

    def run(self, steps: torch.Tensor, state: State) -> tuple[torch.Tensor, State]:
        projected = self.of_input(steps)
        if type(steps.size(0)) is not int or steps.size(0) > LONGEST_UNROLLED:
            return self._loop(projected, state)
        outputs = []
        for index in range(steps.size(0)):
            state = self._step(projected[index], state, self.of_state)
            outputs.append(state[0])
        return torch.stack(outputs), state

    def _step(self, from_input: torch.Tensor, state: State, linears: Sequence[Callable[..., Any]]) -> State:
        of_hidden, *projection = linears
        hidden, *rest = self.cell(from_input, of_hidden(state[0]), state)
        return [projection[0](hidden) if projection else hidden, *rest]

    def _loop(self, projected: torch.Tensor, state: State) -> tuple[torch.Tensor, State]:
        batch = projected.size(1)
        if type(batch) is not int:
            # ExecuTorch's loop takes a batch only at its bound, so the last row is repeated up to that.
            rows = torch.arange(largest_size(batch)).clamp(max=batch - 1)
            state = [part.index_select(0, rows) for part in state]
            outputs, state = self._loop(projected.index_select(1, rows), state)
            return outputs.narrow(1, 0, batch), [part.narrow(0, 0, batch) for part in state]
        weights, biases = zip(*(linear.for_a_loop() for linear in self.of_state), strict=True)
        state = [part.clone(memory_format=torch.contiguous_format) for part in state]

        def step(*operands: torch.Tensor) -> State:
            *before, from_input = operands[: -len(weights)]
            pairs = zip(operands[-len(weights) :], biases, strict=True)
            after = self._step(from_input, before, [functools.partial(_affine, *pair) for pair in pairs])
            return [*after, after[0].clone()]

        # scan cannot take real tensors.
        constants = [weight.clone() for weight in weights]
        body = subgraphs.trace(step, [*state, projected[0].clone(), *constants])
        constants += [each.clone() for each in subgraphs.constants_as_operands(body)]
        *state, outputs = torch.ops.higher_order.scan(body, state, [projected], constants)
        return outputs, state


def _affine(weight: torch.Tensor, bias: torch.Tensor | None, tensor: torch.Tensor) -> torch.Tensor:
    """ExecuTorch has a fast kernel for ``mm``, and none for ``addmm``."""
    return tensor.mm(weight) if bias is None else tensor.mm(weight) + bias


def _directions(cell: Cell, parameters: Sequence[Any], has_biases: bool, count: int) -> list[_Direction]:
    if isinstance(parameters[0], Packed):
        return [
            _Direction(cell, _Linear(one), [_Linear(other)]) for one, other in map(_packed_pair, parameters)
        ]
    size = len(parameters) // count
    directions = []
    for start in range(0, len(parameters), size):
        of_input, of_hidden, *rest = parameters[start : start + size]
        biases, projection = (rest[:2], rest[2:]) if has_biases else ([None, None], rest)
        layers = [_Linear(of_input, biases[0]), _Linear(of_hidden, biases[1]), *map(_Linear, projection)]
        directions.append(_Direction(cell, layers[0], layers[1:]))
    return directions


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
    has_biases, layer_count, _dropout, _train, is_bidirectional, batch_first = settings[:6]
    ways = 1 + is_bidirectional
    directions = _directions(cell, parameters, has_biases, layer_count * ways)
    first = first if isinstance(first, list) else [first]
    steps = steps.transpose(0, 1) if batch_first else steps
    last = []
    for layer in range(layer_count):
        outputs = []
        for index in range(layer * ways, (layer + 1) * ways):
            is_backwards = index % ways == 1
            output, state = directions[index].run(
                steps.flip(0) if is_backwards else steps, [part[index] for part in first]
            )
            outputs.append(output.flip(0) if is_backwards else output)
            last.append(state)
        steps = torch.cat(outputs, -1) if is_bidirectional else outputs[0]
    return steps.transpose(0, 1) if batch_first else steps, *map(torch.stack, zip(*last, strict=True))


def _one_step(cell: Cell, tensor: torch.Tensor, first: Any, *parameters: Any) -> Any:
    of_input, of_hidden = (_Linear(parameters[index], parameters[index + 2]) for index in (0, 1))
    state = first if isinstance(first, list) else [first]
    after = cell(of_input(tensor), of_hidden(state[0]), state)
    return tuple(after) if isinstance(first, list) else after[0]


for _name, _cell in _CELLS.items():
    replaces(_name, f"quantized_{_name}")(functools.partial(_layers, _cell))
    replaces(f"{_name}_cell", f"quantized::quantized_{_name}_cell_dynamic")(
        functools.partial(_one_step, _cell)
    )
