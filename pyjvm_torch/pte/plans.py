"""Reads one method, which the schema calls an execution plan, and checks every index and offset in it."""

from __future__ import annotations

import collections
from typing import NamedTuple

from pyjvm_torch.findings import malformed, past_limit
from pyjvm_torch.flat_tables import Table
from pyjvm_torch.pte import dtypes, xnnpack
from pyjvm_torch.pte.program import Allocation, Constant, KernelCall, Method, TensorInfo, Value

MAX_TABLES = 1_000_000
MAX_RANK = 255
MAX_PLANNED_BYTES = 2**35

_SCALARS = {2: ("int", "<q"), 3: ("bool", "<?"), 4: ("float", "<d")}
_NULL, _TENSOR, _STRING, _INT_LIST, _TENSOR_LIST, _OPTIONAL_TENSOR_LIST = 1, 5, 6, 7, 10, 11
_KERNEL, _DELEGATE, _MOVE, _JUMP, _FREE = range(1, 6)
_NARROW_DTYPES = ("int8", "uint8", "float16", "bfloat16")
_COPY = "aten::copy_"
_VIEW = "executorch_prim::et_view.default"


class Budget:
    """Bounds the time that one file can take, by the number of tables read from it."""

    def __init__(self) -> None:
        self._left = MAX_TABLES

    def tables(self, parent: Table, index: int) -> list[Table]:
        self._left -= len(parent.span(index, 4))
        if self._left < 0:
            raise past_limit(f"it has more than {MAX_TABLES:,} values and instructions")
        return parent.tables(index)


class Storage(NamedTuple):
    """The data that methods refer to."""

    # How many bytes there are for each constant tensor, and in each segment for each buffer's first value.
    constants: list[int]
    initial_values: list[list[int]]
    inline_delegates: list[memoryview]
    segments: list[memoryview]
    named: dict[str, memoryview]


class _Step(NamedTuple):
    """An instruction. Arguments are indices of values, and the last holds the result."""

    kind: int
    name: str
    arguments: list[int]


def read_method(plan: Table, storage: Storage, budget: Budget) -> Method:
    # The first arena is a placeholder.
    arenas = plan.indices(8, "<q")[1:]
    if min(arenas, default=0) < 0:
        raise malformed("a method plans a negative amount of memory")
    if sum(arenas) > MAX_PLANNED_BYTES:
        raise past_limit(f"a method plans {sum(arenas):,} bytes of memory")
    tables = budget.tables(plan, 2)
    values = [_value(table, storage, arenas, len(tables)) for table in tables]
    values = [_with_items(value, values) for value in values]
    tensors = [value for value in values if isinstance(value, TensorInfo)]
    inputs, outputs = (_within(plan.indices(index, "<i"), len(values)) for index in (3, 4))
    operators = [".".join(filter(None, (_name(each, 0), _name(each, 1)))) for each in budget.tables(plan, 6)]
    delegates = budget.tables(plan, 7)
    backends = [_name(each, 0) for each in delegates]
    handed = [(_name(each, 0), _delegate_data(each, storage)) for each in delegates]
    graphs = [xnnpack.read(data, budget.tables) for backend, data in handed if backend == xnnpack.BACKEND]
    xnnpack_nodes = frozenset(kind for graph in graphs for kind in graph.kinds)
    steps = [
        step
        for chain in budget.tables(plan, 5)
        for step in _steps(budget.tables(chain, 2), operators, backends, len(values))
    ]
    written = {step.arguments[0] for step in steps if _is_in_place(step)}
    # These get their memory from an input or from another value.
    aliases = {*inputs, *(step.arguments[-1] for step in steps if step.kind == _MOVE or step.name == _VIEW)}
    state = [values[index] for index in sorted((written & _read_first(steps)) - aliases)]
    return Method(
        name=_name(plan, 0),
        inputs=tuple(values[index] for index in inputs),
        outputs=tuple(values[index] for index in outputs),
        operators=dict(collections.Counter(step.name for step in steps if step.kind == _KERNEL)),
        backends=dict(collections.Counter(step.name for step in steps if step.kind == _DELEGATE)),
        planned_bytes=sum(arenas),
        xnnpack_bytes=max((graph.tensor_bytes for graph in graphs), default=0),
        mutated_inputs=tuple(number for number, index in enumerate(inputs) if index in written),
        unplanned_outputs=tuple(
            number
            for number, index in enumerate(outputs)
            if index not in aliases and _has_no_memory(values[index])
        ),
        state=tuple(value for value in state if isinstance(value, TensorInfo)),
        external_weights=(
            *(tensor.name for tensor in tensors if tensor.is_external),
            *(key for graph in graphs for key in graph.weights if key not in storage.named),
        ),
        largest_rank=max((len(tensor.shape) for tensor in tensors), default=0),
        newest_xnnpack_node=max(xnnpack_nodes, default=0),
        calls=tuple(
            KernelCall(step.name, tuple(values[index] for index in step.arguments))
            for step in steps
            if step.kind == _KERNEL
        ),
        xnnpack_nodes=xnnpack_nodes,
        has_stored_xnnpack_operand=any(graph.has_stored_operand for graph in graphs),
        has_narrow_values=any(graph.has_narrow_values for graph in graphs)
        or any(tensor.dtype in _NARROW_DTYPES for tensor in tensors),
    )


def _name(table: Table, index: int) -> str:
    return table.raw(index).decode()


def _within(indices: list[int], count: int, lowest: int = 0) -> list[int]:
    if indices and not lowest <= min(indices) <= max(indices) < count:
        raise malformed("a method refers to a value or an instruction that it does not have")
    return indices


def _member(union: Table) -> tuple[int, Table]:
    if (table := union.table(1)) is None:
        raise malformed("a value or an instruction is empty")
    return union.number(0, "<B"), table


def _value(union: Table, storage: Storage, arenas: list[int], count: int) -> Value:
    kind, table = _member(union)
    if kind == _TENSOR:
        return _tensor(table, storage, arenas)
    if kind in _SCALARS:
        name, layout = _SCALARS[kind]
        return Constant(name, {"int": int, "bool": bool, "float": float}[name](table.number(0, layout)))
    if kind == _STRING:
        return Constant("str", table.raw(0).decode(errors="replace"))
    if kind in (_INT_LIST, _TENSOR_LIST, _OPTIONAL_TENSOR_LIST):
        items = table.indices(0, "<q" if kind == _INT_LIST else "<i")
        _within(items, count, lowest=-1 if kind == _OPTIONAL_TENSOR_LIST else 0)
        return Constant("list", items=tuple(items) if kind == _INT_LIST else ())
    if not _NULL <= kind <= _OPTIONAL_TENSOR_LIST:
        raise malformed(f"a value is of the unknown kind {kind}")
    return Constant("None" if kind == _NULL else "list")


def _with_items(value: Value, values: list[Value]) -> Value:
    """The file gives a list's items as the indices of other values."""
    if isinstance(value, TensorInfo) or not value.items:
        return value
    items = (getattr(values[index], "value", None) for index in value.items)
    return Constant(value.kind, items=tuple(each for each in items if isinstance(each, int)))


def _tensor(table: Table, storage: Storage, arenas: list[int]) -> TensorInfo:
    code, shape, order = table.number(0, "<b"), table.indices(2, "<i"), table.raw(3)
    if len(shape) > MAX_RANK:
        raise past_limit(f"a tensor has rank {len(shape):,}")
    if code not in dtypes.NAMES or min(shape, default=0) < 0 or sorted(order) != list(range(len(shape))):
        raise malformed("a tensor has an impossible dtype, shape or dim order")
    data, place, extra = table.number(5), table.table(6), table.table(9)
    is_external = bool(extra and extra.number(2, "<b"))
    tensor = TensorInfo(
        dtypes.NAMES[code],
        tuple(shape),
        tuple(order),
        dynamic=bool(table.number(8, "<b")),
        allocation=Allocation(place.number(0), place.number(1) | place.number(2) << 32) if place else None,
        has_data=bool(data) and not is_external,
        is_external=is_external,
        name=_name(extra, 1) if extra else "",
    )
    if (where := tensor.allocation) and not (
        0 < where.arena <= len(arenas) and where.offset + tensor.nbytes <= arenas[where.arena - 1]
    ):
        raise malformed("a tensor lies outside the memory that was planned for it")
    if tensor.has_data:
        room = storage.initial_values[extra.number(0, "<Q") if extra else 0] if place else storage.constants
        if room[data] < tensor.nbytes:
            raise malformed("a tensor's elements are not all in the file")
    return tensor


def _has_no_memory(value: Value) -> bool:
    return (
        isinstance(value, TensorInfo)
        and value.nbytes > 0
        and not (value.allocation or value.has_data or value.is_external)
    )


def _delegate_data(delegate: Table, storage: Storage) -> memoryview:
    if (reference := delegate.table(1)) is None:
        raise malformed("a backend has no data")
    places = storage.segments if reference.number(0, "<b") else storage.inline_delegates
    return places[int(reference.number(1))]


def _steps(instructions: list[Table], operators: list[str], backends: list[str], count: int) -> list[_Step]:
    steps = []
    for kind, table in map(_member, instructions):
        first, name = table.number(0, "<i"), ""
        if kind in (_KERNEL, _DELEGATE):
            names = operators if kind == _KERNEL else backends
            name, arguments = names[_within([first], len(names))[0]], table.indices(1, "<i")
        elif kind == _MOVE:
            arguments = [first, table.number(1, "<i")]
        elif kind in (_JUMP, _FREE):
            arguments = [first]
            _within([table.number(1, "<i")], len(instructions) + 1)
        else:
            raise malformed(f"an instruction is of the unknown kind {kind}")
        if not arguments:
            raise malformed("an instruction has no arguments")
        steps.append(_Step(kind, name, _within(arguments, count)))
    return steps


def _is_in_place(step: _Step) -> bool:
    return step.kind == _KERNEL and step.name.partition(".")[0].endswith("_")


def _read_first(steps: list[_Step]) -> set[int]:
    """The values that a call reads before it writes them."""
    seen: set[int] = set()
    read: set[int] = set()
    for step in steps:
        if step.name == _COPY or not _is_in_place(step):
            seen.add(step.arguments[0 if step.name == _COPY else -1])
        read.update(set(step.arguments) - seen)
        seen.update(step.arguments)
    return read
