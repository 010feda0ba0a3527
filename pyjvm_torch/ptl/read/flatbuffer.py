"""Reads the flatbuffer form of a lite file. Field numbers follow torch's ``mobile_bytecode.fbs``."""

from __future__ import annotations

import struct
from typing import Any

from pyjvm_torch.findings import malformed
from pyjvm_torch.flat_tables import DAMAGE, Buffer, Table
from pyjvm_torch.ptl.read import pickles, signatures
from pyjvm_torch.ptl.read.bytecode import Argument, BytecodeOperator, Function, Schema
from pyjvm_torch.ptl.read.model import ExtraFiles, Model

_OPCODES = dict(
    enumerate(
        """
        OP OPN LOAD MOVE STOREN STORE DROP DROPR LOADC JF JMP LOOP RET WAIT CALL GUARD TYPECHECK
        FAIL_GUARD PROFILE_OP TAIL_CALL INTERFACE_CALL GET_ATTR SET_ATTR LIST_UNPACK TUPLE_CONSTRUCT
        NAMED_TUPLE_CONSTRUCT LIST_CONSTRUCT DICT_CONSTRUCT CREATE_OBJECT ISINSTANCE TUPLE_SLICE
        TUPLE_INDEX RAISE_EXCEPTION DICT_INDEX UNCHECKED_CAST __IS__ UN_INITIALIZED __ISNOT__ FORMAT
        DEVICE DTYPE DIM __NOT__ TO_LIST NUM_TO_TENSOR IS_CUDA FORK WARN ENTER EXIT
        """.split()  # noqa: SIM905
    )
)
_SCALARS = {1: "<q", 2: "<?", 3: "<d"}
_NONE, _TENSOR, _STRING, _LIST, _TUPLE, _OBJECT, _DEVICE, _FUNCTION = 0, 5, 6, 7, 8, 10, 14, 16


def is_flatbuffer(content: bytes) -> bool:
    return content[4:8] == b"PTMF"


def read(content: bytes) -> Model:
    try:
        return _read(content)
    except DAMAGE:
        raise malformed("its flatbuffer is cut short or garbled") from None


def _read(content: bytes) -> Model:
    buffer = Buffer(content)
    module = buffer.root()
    for storage in module.tables(6):
        storage.span(0, 1)
    classes = [(each.text(0), each.texts(2)) for each in module.tables(7)]
    # A value refers only to earlier ones.
    values: list[Any] = []
    for value in module.tables(4):
        values.append(_value(buffer, value, values, classes))
    functions = [value for value in values if isinstance(value, Function)]
    state = values[module.number(3)]
    if not isinstance(state, pickles.PickledCall):
        raise IndexError
    extra_files = {each.text(0): each.raw(1) for each in module.tables(1)}
    return Model(
        format="flatbuffer",
        size=len(content),
        class_name=state.function,
        methods=signatures.methods_of(state.function, functions, None),
        extra_files=ExtraFiles(
            {name: len(data) for name, data in extra_files.items()}, extra_files.__getitem__
        ),
        archive_version=module.number(10),
        bytecode_version=module.number(0),
        devices=frozenset(),
        state=state,
        objects=[value for value in values if isinstance(value, pickles.PickledCall) and value.is_object],
        functions=functions,
    )


def _value(buffer: Buffer, value: Table, earlier: list[Any], classes: list[tuple[str, list[str]]]) -> Any:
    """The value as a pickle would give it, as far as the rules look."""
    kind = value.number(0, "<B")
    if kind in _SCALARS:
        return buffer.number(_SCALARS[kind], value.target(1))
    if kind not in (_TENSOR, _STRING, _LIST, _TUPLE, _OBJECT, _DEVICE, _FUNCTION):
        return None if kind == _NONE else []
    table = Table(buffer, value.target(1))
    if kind == _TENSOR:
        return pickles.PickledCall(
            f"torch._utils._rebuild_{'qtensor' if table.table(6) else 'tensor_v2'}", ()
        )
    if kind in (_STRING, _DEVICE):
        return table.text(0) if kind == _STRING else pickles.PickledCall("torch.device", (table.text(0),))
    if kind == _FUNCTION:
        return _function(table, earlier)
    if kind == _OBJECT:
        name, attribute_names = classes[table.number(0)]
        items = [
            item for key, index in zip(attribute_names, table.indices(2)) for item in (key, earlier[index])
        ]
        return pickles.PickledCall(
            name, (), True, earlier[table.number(1)] if table.number(1) else pickles.Dict(items)
        )
    items = [earlier[index] for index in table.indices(0)]
    return items if kind == _LIST else tuple(items)


def _function(table: Table, earlier: list[Any]) -> Function:
    def arguments(schema: Table, index: int) -> list[Argument]:
        return [
            Argument(each.text(0), each.text(1), earlier[each.number(2)]) for each in schema.tables(index)
        ]

    schema = table.table(6)
    function = Function(
        table.text(0),
        [(_OPCODES.get(code, "?"), x, n) for code, n, x in struct.iter_unpack("<bxHi", table.raw(1, 8))],
        [
            BytecodeOperator.of(each.text(0), each.text(1), each.number(2, "<i", -1))
            for each in table.tables(2)
        ],
        tuple(earlier[index] for index in table.indices(3)),
        table.texts(4),
        Schema(arguments(schema, 0), arguments(schema, 1)) if schema else None,
    )
    function.validate()
    return function
