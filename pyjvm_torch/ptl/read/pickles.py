"""Reads and writes torch's pickles as inert trees. Nothing is imported, called or hashed.

The standard unpickler is no use here even with ``find_class`` overridden: five crafted bytes make it allocate
gigabytes, and it overflows the C stack when it hashes a deeply nested key.
"""

from __future__ import annotations

import pickle
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any

from pyjvm_torch.findings import malformed, past_limit

MAX_DEPTH = 500
# torch fills each list and dict as soon as it has made it, so a long run of unfilled ones is nesting to come.
_MAX_UNFILLED = 10_000


@dataclass(eq=False)
class Global:
    name: str


@dataclass(eq=False)
class PickledCall:
    """``function(*args)``: a tensor, a device, a typed list; or with ``is_object``, an instance."""

    function: str
    args: tuple[Any, ...]
    is_object: bool = False
    state: Any = None

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """Of an object that is saved in the ordinary way, with no ``__getstate__``."""
        items = self.state.keys_and_values if isinstance(self.state, Dict) else []
        return {key: value for key, value in zip(items[::2], items[1::2]) if isinstance(key, str)}


@dataclass(eq=False)
class Storage:
    """Points at a tensor's bytes: ``("storage", type, record name, device, element count)``."""

    key: tuple[Any, ...]


@dataclass(eq=False)
class Dict:
    keys_and_values: list[Any]


@dataclass
class Pickle:
    value: Any = None
    objects: list[PickledCall] = field(default_factory=list)
    storages: list[Storage] = field(default_factory=list)
    # The annotations that its lists and dicts carry, and the classes of its Enum values.
    annotations: set[str] = field(default_factory=set)
    enums: set[str] = field(default_factory=set)
    # "sparse" if it holds such a tensor, and "conj" or "neg" if it holds one with that flag.
    tensor_kinds: set[str] = field(default_factory=set)


_NUMBERS = {
    pickle.BININT2[0]: struct.Struct("<H"),
    pickle.BININT[0]: struct.Struct("<i"),
    pickle.BINFLOAT[0]: struct.Struct(">d"),
}
_TWO_INTS = struct.Struct("<cici")
_LITERALS = {
    pickle.NONE[0]: None,
    pickle.NEWTRUE[0]: True,
    pickle.NEWFALSE[0]: False,
    pickle.EMPTY_TUPLE[0]: (),
}
_SHORT_TUPLES = {pickle.TUPLE1[0]: 1, pickle.TUPLE2[0]: 2, pickle.TUPLE3[0]: 3}
_BINGET, _LONG_BINGET, _BINPUT, _LONG_BINPUT = b"hjqr"
_BININT1, _BINUNICODE, _MARK, _STOP = b"KX(."
_UINT = struct.Struct("<I")


def loads(data: bytes, record: str) -> Pickle:
    """Read the opcodes that torch's own unpickler knows. ``record`` names the pickle in errors."""
    try:
        return _Reader(data, record).read()
    except (IndexError, KeyError, ValueError, struct.error):
        raise malformed(f"{record} is cut short or garbled") from None


class _Reader:
    def __init__(self, data: bytes, record: str) -> None:
        self._data = data
        self._record = record
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._depths: dict[int, int] = {}
        self._unfilled = 0
        self._found = Pickle()

    def read(self) -> Pickle:
        """The commonest opcodes are handled in line, because a large model has a million of them."""
        data, stack = self._data, self._stack
        push = stack.append
        memo: dict[int, Any] = {}
        at = 0
        while (opcode := data[at]) != _STOP:
            at += 1
            if opcode == _BININT1:
                push(data[at])
                at += 1
            elif opcode == _BINGET:
                push(memo[data[at]])
                at += 1
            elif opcode in _SHORT_TUPLES:
                items = self._pop(_SHORT_TUPLES[opcode])
                self._push(tuple(items), items)
            elif opcode == _LONG_BINPUT:
                memo[_UINT.unpack_from(data, at)[0]] = stack[-1]
                at += 4
            elif opcode == _LONG_BINGET:
                push(memo[_UINT.unpack_from(data, at)[0]])
                at += 4
            elif opcode == _BINUNICODE:
                end = at + 4 + _UINT.unpack_from(data, at)[0]
                push(data[at + 4 : end].decode(errors="surrogateescape"))
                at = end
            elif opcode in _NUMBERS:
                push(_NUMBERS[opcode].unpack_from(data, at)[0])
                at += _NUMBERS[opcode].size
            elif opcode in _LITERALS:
                push(_LITERALS[opcode])
            elif opcode == _BINPUT:
                memo[data[at]] = stack[-1]
                at += 1
            elif opcode == _MARK:
                self._marks.append(len(stack))
                self._limit(len(self._marks))
            else:
                at = self._rare(bytes([opcode]), at)
        self._found.value = stack[-1]
        return self._found

    def _rare(self, opcode: bytes, at: int) -> int:
        data = self._data
        if opcode in (pickle.TUPLE, pickle.LIST, pickle.DICT):
            items = self._pop_to_mark()
            self._push({pickle.TUPLE: tuple, pickle.LIST: list, pickle.DICT: Dict}[opcode](items), items)
        elif opcode in (pickle.EMPTY_LIST, pickle.EMPTY_DICT):
            self._push([] if opcode == pickle.EMPTY_LIST else Dict([]), [])
            self._unfilled += 1
            self._limit(self._unfilled - _MAX_UNFILLED)
        elif opcode in (pickle.APPENDS, pickle.SETITEMS):
            self._extend(self._pop_to_mark())
        elif opcode in (pickle.APPEND, pickle.SETITEM):
            self._extend(self._pop(1 if opcode == pickle.APPEND else 2))
        elif opcode in (pickle.REDUCE, pickle.NEWOBJ):
            function, args = items = self._pop(2)
            self._require(isinstance(function, Global))
            self._push(self._call(function.name, args, opcode == pickle.NEWOBJ), items)
        elif opcode == pickle.BUILD:
            instance, state = self._pop(2)
            self._require(isinstance(instance, PickledCall))
            instance.state = state
            self._push(instance, [state])
        elif opcode == pickle.BINPERSID:
            (key,) = self._pop(1)
            self._require(isinstance(key, tuple))
            self._found.storages.append(storage := Storage(key))
            self._push(storage, [key])
        elif opcode == pickle.GLOBAL:
            end = data.index(b"\n", data.index(b"\n", at) + 1)
            self._stack.append(Global(data[at:end].decode().replace("\n", ".")))
            return end + 1
        elif opcode == pickle.LONG1:
            end = at + 1 + data[at]
            self._stack.append(int.from_bytes(data[at + 1 : end], "little", signed=True))
            return end
        else:
            self._require(opcode == pickle.PROTO)
            return at + 1
        return at

    def _call(self, function: str, args: Any, is_object: bool) -> PickledCall:
        # torch writes an Enum's value where a tuple of arguments belongs.
        if not is_object and function.startswith("__torch__."):
            self._found.enums.add(function)
            args = (args,)
        self._require(isinstance(args, tuple))
        call = PickledCall(function, args, is_object)
        if is_object:
            self._found.objects.append(call)
        elif function == "torch.jit._pickle.restore_type_tag" and isinstance(args[1], str):
            self._found.annotations.add(args[1])
        elif function == "torch._utils._rebuild_sparse_tensor":
            self._found.tensor_kinds.add("sparse")
        elif function == "torch._utils._rebuild_tensor_v2" and len(args) > 6:
            flags = args[6].args[0] if isinstance(args[6], PickledCall) and args[6].args else args[6]
            keys = flags.keys_and_values if isinstance(flags, Dict) else []
            self._found.tensor_kinds.update(key for key in keys if key in ("conj", "neg"))
        return call

    def _pop(self, count: int) -> list[Any]:
        start = len(self._stack) - count
        self._require(start >= 0 and count >= 0)
        items = self._stack[start:]
        del self._stack[start:]
        return items

    def _pop_to_mark(self) -> list[Any]:
        return self._pop(len(self._stack) - self._marks.pop())

    def _extend(self, items: list[Any]) -> None:
        container = self._stack.pop()
        self._unfilled = max(0, self._unfilled - 1)
        self._require(isinstance(container, (list, Dict, PickledCall)))
        # A Call here is an OrderedDict of a checkpoint, whose items are of no interest.
        if not isinstance(container, PickledCall):
            (container if isinstance(container, list) else container.keys_and_values).extend(items)
        self._push(container, items)

    def _push(self, container: Any, items: list[Any]) -> None:
        depth = 1 + max(map(self._depths.get, map(id, items), repeat(0)), default=0)
        self._limit(depth)
        self._depths[id(container)] = depth
        self._stack.append(container)

    def _limit(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise past_limit(f"{self._record} is nested more than {MAX_DEPTH} deep")

    @staticmethod
    def _require(condition: bool) -> None:
        if not condition:
            raise ValueError


def dumps(value: Any) -> bytes:
    """Write a tree from ``loads`` back."""
    writer = _Writer()
    try:
        writer.write(value)
    except (RecursionError, OverflowError):
        raise malformed("a pickle holds a value that torch never writes") from None
    return pickle.PROTO + b"\x02" + writer.output + pickle.STOP


def _is_instruction(value: Any) -> bool:
    if type(value) is not tuple or len(value) != 3:
        return False
    opcode, x, n = value
    return type(opcode) is str and type(x) is type(n) is int and abs(x) | abs(n) < 2**31


class _Writer:
    def __init__(self) -> None:
        self.output = bytearray()
        # Shared values stay shared. The memo keeps each alive, so that its id is not used again.
        self._memo: dict[int, tuple[int, Any]] = {}

    def write(self, value: Any) -> None:
        if value is None or isinstance(value, bool):
            self.output += {None: pickle.NONE, True: pickle.NEWTRUE, False: pickle.NEWFALSE}[value]
        elif isinstance(value, int):
            self.output += pickle.LONG1 + b"\x08" + value.to_bytes(8, "little", signed=True)
        elif isinstance(value, float):
            self.output += pickle.BINFLOAT + struct.pack(">d", value)
        elif _is_instruction(value):
            # The loader empties each instruction as it reads it, so none may be shared.
            self.write(value[0])
            self.output += _TWO_INTS.pack(pickle.BININT, value[1], pickle.BININT, value[2]) + pickle.TUPLE3
        elif id(value) in self._memo:
            self.output += pickle.LONG_BINGET + _UINT.pack(self._memo[id(value)][0])
        else:
            self._write_new(value)
            self.output += pickle.LONG_BINPUT + _UINT.pack(len(self._memo))
            self._memo[id(value)] = (len(self._memo), value)

    def _write_new(self, value: Any) -> None:
        if isinstance(value, str):
            encoded = value.encode(errors="surrogateescape")
            self.output += pickle.BINUNICODE + _UINT.pack(len(encoded)) + encoded
        elif isinstance(value, tuple):
            self._write_all(pickle.MARK, value, pickle.TUPLE)
        elif isinstance(value, list):
            self._write_all(pickle.EMPTY_LIST + pickle.MARK, value, pickle.APPENDS)
        elif isinstance(value, Dict):
            self._write_all(pickle.EMPTY_DICT + pickle.MARK, value.keys_and_values, pickle.SETITEMS)
        elif isinstance(value, Storage):
            self._write_all(b"", [value.key], pickle.BINPERSID)
        elif isinstance(value, Global):
            module, _, name = value.name.rpartition(".")
            self.output += pickle.GLOBAL + f"{module}\n{name}\n".encode()
        else:
            maker = pickle.NEWOBJ if value.is_object else pickle.REDUCE
            self._write_all(b"", [Global(value.function), value.args], maker)
            if value.state is not None:
                self._write_all(b"", [value.state], pickle.BUILD)

    def _write_all(self, opening: bytes, items: Iterable[Any], closing: bytes) -> None:
        self.output += opening
        for item in items:
            self.write(item)
        self.output += closing
