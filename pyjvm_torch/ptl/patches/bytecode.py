"""Edits a copy of a lite file's bytecode, so that a desktop torch does with it what a phone does."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyjvm_torch.findings import malformed
from pyjvm_torch.ptl.flow import argument_counts
from pyjvm_torch.ptl.flow.program import Site
from pyjvm_torch.ptl.read import pickles
from pyjvm_torch.ptl.read.archive import Archive
from pyjvm_torch.ptl.read.bytecode import Instruction
from pyjvm_torch.ptl.read.model import Model

_BYTECODE, _HANDLES = "bytecode.pkl", "mobile_debug_handles.pkl"
# An older record of one entry for each instruction, which only profilers read.
_OLD_DEBUG_RECORD = "mobile_debug.pkl"
_NAMED_TUPLE = "NAMED_TUPLE_CONSTRUCT"
# The table that each opcode's first operand indexes.
_TABLE_OF = {
    **dict.fromkeys(("LOAD", "MOVE", "STORE", "STOREN", "DROPR"), "register_size"),
    **dict.fromkeys(("OP", "OPN"), "operators"),
    **dict.fromkeys(("LOADC", "INTERFACE_CALL"), "constants"),
    **dict.fromkeys(("LIST_CONSTRUCT", "DICT_CONSTRUCT", "ISINSTANCE"), "types"),
}


class Special(enum.Enum):
    RESULT = "the operator's result, which the guard replaces with its own"
    MEMORY = "a dict that all guards of one loaded model share"


class Argument(NamedTuple):
    """One of the operator's own arguments."""

    position: int


class Constant(NamedTuple):
    value: Any


@dataclass(eq=False)
class Code:
    """The tables of a compiled method, as ``bytecode.pkl`` holds them."""

    tables: dict[str, Any]

    @classmethod
    def of_only_method(cls, content: bytes) -> Code:
        return cls(dict(pickles.loads(Archive(content)[_BYTECODE], _BYTECODE).value[-1][1]))


class Guard(NamedTuple):
    """A call to make just before or after an operator."""

    code: Code
    operands: Sequence[Argument | Constant | Special]
    # How many arguments the operator is passed.
    argument_count: int


def runs_after(operands: Sequence[Argument | Constant | Special]) -> bool:
    """A guard that takes the memory does too, so that it remembers no call that failed."""
    return any(isinstance(operand, Special) for operand in operands)


class BytecodeEditor:
    def __init__(self, model: Model, archive: Archive) -> None:
        self._model = model
        self._archive = archive
        self._edited: dict[int, _Function] = {}
        self._memory = pickles.Dict([])

    def throw_at(self, site: Site, text: str) -> None:
        """Name a device there, since every release refuses an unknown one with an error that quotes it."""
        function = self._function(site.unit)
        device = ("aten::device", "", 1) if self._model.records_counts else ("aten::device", "")
        function.divert(site.position, [function.load(text), ("OP", function.add("operators", [device]), 0)])

    def guard(self, site: Site, guard: Guard) -> None:
        function = self._function(site.unit)
        first = function.registers(guard.argument_count + 1)
        result = first + guard.argument_count
        arguments = range(first, result)

        def push(operand: Argument | Constant | Special) -> Instruction:
            if isinstance(operand, Argument):
                return "LOAD", first + operand.position, 0
            if isinstance(operand, Constant):
                return function.load(operand.value)
            return ("MOVE", result, 0) if operand is Special.RESULT else function.load(self._memory)

        def for_each_argument(opcode: str) -> list[Instruction]:
            return [(opcode, register, 0) for register in arguments]

        # The guard was compiled as a method, so None stands in for its self.
        call = [function.load(None), *map(push, guard.operands), *function.inlined(guard.code)]
        operator = function.tables["instructions"][site.position]
        replaces = Special.RESULT in guard.operands
        call = [("STORE", result, 0), *call] if replaces else [*call, ("DROP", 0, 0)]
        if runs_after(guard.operands):
            steps = [*for_each_argument("LOAD"), operator, *call, *for_each_argument("DROPR")]
        else:
            steps = [*call, *for_each_argument("MOVE"), operator]
        function.divert(site.position, [("STOREN", first, guard.argument_count), *steps])

    def adapt_to(self, torch_version: str) -> None:
        """Work around what this version's Python binding or loader would get wrong."""
        for index, function in enumerate(self._model.functions):
            if torch_version.startswith(("1.11.", "1.12.", "1.13.")):
                # The binding crashes on a NamedTuple. Java gets a plain tuple anyway.
                for position, (opcode, _, size) in enumerate(function.instructions):
                    if opcode == _NAMED_TUPLE:
                        self._function(index).tables["instructions"][position] = ("TUPLE_CONSTRUCT", size, 0)
            if not (self._model.records_counts or torch_version.startswith("1.9.")):
                # Given the counts, a newer torch fills in the arguments that an operator has gained since.
                rows = self._function(index).tables["operators"]
                for row, count in enumerate(argument_counts.infer(function)):
                    rows[row] = rows[row] if count is None else (*rows[row][:2], count)

    def changes(self) -> dict[str, bytes | None]:
        """The records to replace, with None for those to remove."""
        if not self._edited:
            return {}
        tree = list(self._model.bytecode)
        for index, function in self._edited.items():
            name, _, *schema = tree[self._place(index)]
            tree[self._place(index)] = (name, function.as_tree(), *schema)
        return {
            _BYTECODE: pickles.dumps(tuple(tree)),
            _HANDLES: self._debug_handles(),
            _OLD_DEBUG_RECORD: None,
        }

    def _debug_handles(self) -> bytes | None:
        """Errors name a layer by these. The loader insists on one for each instruction."""
        if _HANDLES not in self._archive:
            return None
        tree = pickles.loads(self._archive[_HANDLES], _HANDLES).value
        try:
            for index, function in self._edited.items():
                _, ((_, (int_list,)),) = tree[self._place(index)]
                (handles,) = int_list.args
                handles += [handles[position] for position in function.origins]
        except (AttributeError, LookupError, TypeError, ValueError):
            return None
        return pickles.dumps(tree)

    def _place(self, index: int) -> int:
        """Counted from the end, since a version number may come first."""
        return index - len(self._model.functions)

    def _function(self, index: int) -> _Function:
        if index not in self._edited:
            self._edited[index] = _Function(self._model.bytecode[self._place(index)][1])
        return self._edited[index]


class _Function:
    """New code goes after the function's end, so that no jump or index of its own changes."""

    def __init__(self, rows: tuple[Any, ...]) -> None:
        self.tables: dict[str, Any] = {key: list(table) for key, table in rows[:4]}
        size = rows[4] if len(rows) > 4 else None
        if not (isinstance(size, tuple) and [*map(type, size)] == [str, int] and 0 <= size[1] < 2**30):
            raise malformed("a function in bytecode.pkl has no count of registers")
        self.tables["register_size"] = size[1]
        # For each new instruction, the position of the one that it stands in for.
        self.origins: list[int] = []
        self._inlined: dict[Code, list[Instruction]] = {}
        self._registers: dict[int, int] = {}

    def divert(self, position: int, steps: list[Instruction]) -> None:
        instructions = self.tables["instructions"]
        instructions[position] = ("JMP", len(instructions) - position, 0)
        instructions += steps
        instructions.append(("JMP", position + 1 - len(instructions), 0))
        self.origins += [position] * (len(steps) + 1)

    def add(self, table: str, rows: Sequence[Any]) -> int:
        """Returns the index of the first row."""
        self.tables[table] += rows
        return len(self.tables[table]) - len(rows)

    def load(self, value: Any) -> Instruction:
        if isinstance(value, list):
            value = pickles.PickledCall("torch.jit._pickle.build_intlist", (value,))
        return "LOADC", self.add("constants", [value]), 0

    def registers(self, count: int) -> int:
        """The first of ``count`` spare registers. Guarded calls never overlap, so they can share them."""
        if count not in self._registers:
            self._registers[count] = self._grow_registers(count) + 1
        return self._registers[count]

    def inlined(self, code: Code) -> list[Instruction]:
        """Takes the method's arguments from the stack, and leaves its result there."""
        if code not in self._inlined:
            shifts = {
                table: self.add(table, code.tables[table]) for table in ("operators", "constants", "types")
            }
            shifts["register_size"] = self._grow_registers(code.tables["register_size"])
            *body, _return = code.tables["instructions"]
            self._inlined[code] = [
                (opcode, x + shifts[_TABLE_OF[opcode]] if opcode in _TABLE_OF else x, n)
                for opcode, x, n in body
            ]
        return self._inlined[code]

    def as_tree(self) -> tuple[Any, ...]:
        # The loader empties each row as it reads it, so two functions must not share a guard's.
        tables = {**self.tables, "operators": [(*row,) for row in self.tables["operators"]]}
        return tuple((key, tuple(rows) if isinstance(rows, list) else rows) for key, rows in tables.items())

    def _grow_registers(self, count: int) -> int:
        before: int = self.tables["register_size"]
        self.tables["register_size"] += count
        return before
