"""Follows constants and branches through bytecode."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

from pyjvm_torch.ptl.flow import argument_counts, channels, operators, result_dtypes
from pyjvm_torch.ptl.flow.program import UNKNOWN, Device, Site, known
from pyjvm_torch.ptl.flow.result_dtypes import Unreceivable
from pyjvm_torch.ptl.read import pickles
from pyjvm_torch.ptl.read.bytecode import BytecodeOperator
from pyjvm_torch.ptl.read.model import Model

RAISE = "prim::RaiseException"

# More than any operator takes.
_MAX_ARGUMENTS = 64
_UNARY = frozenset({"DEVICE", "DIM", "DTYPE", "IS_CUDA", "NUM_TO_TENSOR", "UNCHECKED_CAST"})
# What these make may be changed later, unless it is returned at once.
_MUTABLE = ("LIST_CONSTRUCT", "DICT_CONSTRUCT")


class BytecodeProgram:
    def __init__(self, model: Model) -> None:
        attributes = _Attributes(model)
        self._walks = [_Walk(model, index, attributes) for index in range(len(model.functions))]
        # Only saving runs a submodule's __getstate__.
        runnable = [walk for walk in self._walks if walk.method or walk.name != "__getstate__"]
        self.sites = [site for walk in runnable for site in walk.sites]
        self.operators = {operator.name for function in model.functions for operator in function.operators}
        self.devices = {device for walk in self._walks for device in walk.devices}
        self.unreceivable = {walk.method: walk.result for walk in self._walks if walk.method and walk.result}

    def unavoidable(self, sites: Collection[Site]) -> bool:
        first = next(iter(sites))
        blocked = {site.position for site in sites}
        return first.method is not None and not self._walks[first.unit].can_return(blocked)


class _Attributes:
    """The attributes of the saved objects that no instruction assigns."""

    def __init__(self, model: Model) -> None:
        self._source = model.source
        self._names = {function.qualified_name for function in model.functions}
        self._assigned_slots = {
            x for each in model.functions for opcode, x, _ in each.instructions if opcode == "SET_ATTR"
        }

    @cached_property
    def _assigned_names(self) -> set[str]:
        """Bytecode gives a slot's number and not its class. The source, if it is there, gives the name."""
        return set(self._source.search(r"\.(\w+) = ")) - {""} if self._source else set()

    def _is_assigned(self, slot: int, name: Any) -> bool:
        if slot not in self._assigned_slots:
            return False
        return not (self._assigned_names and isinstance(name, str)) or name in self._assigned_names

    def get(self, owner: Any, slot: int) -> Any:
        if not (isinstance(owner, pickles.PickledCall) and isinstance(owner.state, pickles.Dict)):
            return UNKNOWN
        items = owner.state.keys_and_values
        rebuilt = f"{owner.function}.__setstate__" in self._names
        if rebuilt or not 0 <= 2 * slot + 1 < len(items) or self._is_assigned(slot, items[2 * slot]):
            return UNKNOWN
        return known(items[2 * slot + 1])


class _Walk:
    """One pass over a function, in order.

    That is enough, because each register is assigned in one place and only loops jump backwards. The stack
    holds just its topmost values: it is forgotten where paths meet, and at any opcode that is not modelled.
    """

    def __init__(self, model: Model, index: int, attributes: _Attributes) -> None:
        self._function = function = model.functions[index]
        self._index = index
        self.name = function.name
        self.method = (
            function.name if function.qualified_name == f"{model.class_name}.{function.name}" else None
        )
        self._attributes = attributes
        self._operators = function.operators
        self._passes_all = not model.records_counts
        if self._passes_all:
            counts = argument_counts.infer(function)
            self._operators = [
                BytecodeOperator(each.name, count) for each, count in zip(function.operators, counts)
            ]
        self._stack: list[Any] = []
        # The first instruction stores the arguments, from register 1 on. __setstate__ gets an empty object.
        own_state = self.method not in (None, "__setstate__")
        self._registers = {1: model.state} if own_state else {}
        self.sites: list[Site] = []
        self.devices: set[str] = set()
        self.result: Unreceivable | None = None
        # For each instruction that can run, those that can follow it.
        self._successors: dict[int, list[int]] = {}
        arriving: dict[int, list[Any]] = {0: []}
        for position in range(len(function.instructions)):
            if position in arriving:
                self._stack = arriving.pop(position)
                self._successors[position] = list(self._step(position))
                for successor in self._successors[position]:
                    arriving[successor] = [] if successor in arriving else self._stack[-_MAX_ARGUMENTS:]

    def can_return(self, blocked: set[int]) -> bool:
        reached = {0}
        for position, successors in self._successors.items():
            if position in reached and position not in blocked:
                if self._function.instructions[position][0] == "RET":
                    return True
                reached.update(successors)
        return False

    def _step(self, position: int) -> Iterator[int]:
        opcode, x, n = self._function.instructions[position]
        if opcode == "JF":
            (condition,) = self._pop(1)
            if condition is not False:
                yield position + 1
            if condition is not True:
                yield position + x
        elif opcode == "JMP":
            # A jump back ends a loop's body, and the loop is left sooner or later.
            if x < 1:
                self._stack.clear()
            yield position + max(x, 1)
        elif opcode == "LOOP":
            trips, condition, *_ = self._pop(max(n, 2))
            self._stack.clear()
            yield position + 1
            if not (condition is True and isinstance(trips, int) and trips > 0):
                yield position + x
        elif opcode in ("OP", "OPN"):
            operator = self._operators[x]
            if operator.name != RAISE:
                self._call(position, operator, n if opcode == "OPN" else None)
                yield position + 1
        elif opcode == "RET":
            self.result = self._pop_unreceivable(1)
        elif opcode == "TUPLE_CONSTRUCT" or (opcode in _MUTABLE and self._returns_after(position)):
            self._stack.append(self._pop_unreceivable(x if opcode == "TUPLE_CONSTRUCT" else n) or UNKNOWN)
            yield position + 1
        elif opcode != "RAISE_EXCEPTION":
            self._move_values(opcode, x, n)
            yield position + 1

    def _call(self, position: int, operator: BytecodeOperator, variadic_count: int | None) -> None:
        count = variadic_count if variadic_count is not None else operator.argument_count
        overload = operators.newest(operator.name)
        if count is None:
            count = len(overload.parameters) if overload else -1
        arguments = self._pop(count)
        place = (self.method, self._index, position)
        self.sites.append(
            Site(operator.name, arguments, {}, operator.argument_count, *place, self._passes_all)
        )
        if not overload or overload.results is None:
            self._stack.clear()
        elif operator.name == "aten::__not__" and arguments:
            self._stack.append(_negated(arguments[0]))
        elif (
            operators.base_name(operator.name) == "aten::device"
            and arguments
            and isinstance(arguments[0], str)
        ):
            self._stack.append(Device(arguments[0]))
            self.devices.add(arguments[0])
        else:
            made = result_dtypes.made_by(operator.name, arguments) or channels.made_by(
                operator.name, arguments
            )
            self._stack += [made or UNKNOWN] * overload.results

    def _returns_after(self, position: int) -> bool:
        return any(
            opcode == "RET" for opcode, _, _ in self._function.instructions[position + 1 : position + 2]
        )

    def _pop_unreceivable(self, count: int) -> Unreceivable | None:
        return next((value for value in self._pop(count) if isinstance(value, Unreceivable)), None)

    def _move_values(self, opcode: str, x: int, n: int) -> None:
        stack = self._stack
        if opcode in ("LOAD", "MOVE"):
            stack.append(self._registers.get(x, UNKNOWN))
        elif opcode == "LOADC":
            stack.append(known(self._function.constants[x]))
        elif opcode == "GET_ATTR":
            stack.append(self._attributes.get(self._pop(1)[0], x))
        elif opcode == "STORE" and x != 1:
            (self._registers[x],) = self._pop(1)
        elif opcode == "__NOT__":
            stack.append(_negated(self._pop(1)[0]))
        elif opcode in _UNARY or opcode == "LIST_CONSTRUCT":
            self._pop(1 if opcode in _UNARY else n)
            stack.append(UNKNOWN)
        else:
            stack.clear()
        if stack and isinstance(stack[-1], Device):
            self.devices.add(stack[-1].name)

    def _pop(self, count: int) -> list[Any]:
        if not 0 <= count <= _MAX_ARGUMENTS:
            self._stack.clear()
            return [UNKNOWN] * 2
        start = max(0, len(self._stack) - count)
        values = self._stack[start:]
        del self._stack[start:]
        return [UNKNOWN] * (count - len(values)) + values


def _negated(value: Any) -> Any:
    return not value if isinstance(value, bool) else UNKNOWN
