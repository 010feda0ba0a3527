"""The functions of a lite file, from ``bytecode.pkl``."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from pyjvm_torch.findings import malformed

# Files from before PyTorch 1.6 record no version.
_UNRECORDED_VERSION = 3

# An opcode, and its operands X and N.
Instruction = tuple[str, int, int]


class BytecodeOperator(NamedTuple):
    # With its overload, such as "aten::add.Tensor".
    name: str
    # How many arguments the calls pass; None if it varies or was not recorded.
    argument_count: int | None = None

    @classmethod
    def of(cls, name: str, overload: str, count: int = -1) -> BytecodeOperator:
        return cls(f"{name}.{overload}" if overload else name, count if count >= 0 else None)


class Argument(NamedTuple):
    name: str
    annotation: str
    default: Any = None


class Schema(NamedTuple):
    arguments: list[Argument]
    returns: list[Argument]


@dataclass
class Function:
    qualified_name: str
    instructions: list[Instruction]
    operators: list[BytecodeOperator]
    constants: tuple[Any, ...]
    types: list[str]
    schema: Schema | None

    @property
    def name(self) -> str:
        return self.qualified_name.rpartition(".")[2]

    def validate(self) -> None:
        """Refuse an index outside its table, which would crash the interpreter."""
        sizes = dict.fromkeys(("OP", "OPN"), len(self.operators)) | {"LOADC": len(self.constants)}
        for position, (opcode, x, _) in enumerate(self.instructions):
            if opcode in ("JF", "JMP", "LOOP"):
                valid = 0 <= position + x < len(self.instructions)
            else:
                valid = opcode not in sizes or 0 <= x < sizes[opcode]
            if not valid:
                raise malformed(f"instruction {position} of {self.name} points outside its table")


def version_of(tree: Any) -> int:
    first = _tuple(tree)[:1]
    return first[0] if first and isinstance(first[0], int) else _UNRECORDED_VERSION


def functions_of(tree: Any, allowance: int) -> list[Function]:
    """``allowance`` bounds the rows read, since a pickle can refer to one large table many times."""
    functions = []
    has_version = _tuple(tree) and isinstance(tree[0], int)
    for entry in tree[1:] if has_version else tree:
        functions.append(function := _function(entry))
        allowance -= len(function.instructions) + len(function.operators) + len(function.types)
        allowance -= len(function.schema.arguments + function.schema.returns) if function.schema else 0
        if allowance < 0:
            raise malformed("the functions in bytecode.pkl share their tables")
    return functions


def _function(entry: Any) -> Function:
    _require(len(_tuple(entry)) >= 2 and isinstance(entry[0], str))
    code = _table(entry[1], "instructions", "operators", "constants", "types")
    schema = None
    if len(entry) > 2:
        tables = _table(entry[2], "arguments", "returns")
        schema = Schema(*([_argument(row) for row in _tuple(table)] for table in tables))
    function = Function(
        entry[0],
        [_row(row, str, int, int) for row in _tuple(code[0])],
        [
            BytecodeOperator.of(*_row(row, *(str, str, int)[: max(2, len(_tuple(row)))]))
            for row in _tuple(code[1])
        ],
        _tuple(code[2]),
        [_row((annotation,), str)[0] for annotation in _tuple(code[3])],
        schema,
    )
    function.validate()
    return function


def _argument(row: Any) -> Argument:
    name, annotation, default = _table(row, "name", "type", "default_value")
    _row((name, annotation), str, str)
    return Argument(name, annotation, default)


def _table(rows: Any, *keys: str) -> list[Any]:
    """The values of the first rows of a table, which is a tuple of (key, value) in a fixed order."""
    _require(len(_tuple(rows)) >= len(keys))
    _require(all(len(_tuple(row)) == 2 and row[0] == key for row, key in zip(rows, keys)))
    return [row[1] for row in rows[: len(keys)]]


def _row(row: Any, *types: type) -> Any:
    _require(isinstance(row, tuple) and tuple(map(type, row)) == types)
    return row


def _tuple(value: Any) -> tuple[Any, ...]:
    _require(isinstance(value, tuple))
    return value  # type: ignore[no-any-return]


def _require(condition: bool) -> None:
    if not condition:
        raise malformed("bytecode.pkl does not have the layout of bytecode")
