"""A module's attributes during one call. Those that carry a value to the next call become buffers."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import torch

from pyjvm_torch.migration.memory import Memory, is_row_major, key_of, mutable_parts, tensors_in
from pyjvm_torch.migration.refusal import Unconvertible
from pyjvm_torch.migration.values import (
    DTYPE_OF_KIND,
    MaybeNone,
    Number,
    Submodule,
    computing_now,
    from_script,
    is_same,
    is_scalar,
    is_unchanged,
    kind_of,
    scalar_tensor,
)
from pyjvm_torch.torch_internals import pytree

# An attribute's path, and the number of a tensor or a container in it.
_Place = tuple[str, int]
_ADVICE = (
    "ExecuTorch's state has a fixed size. Script a module that takes the state as an argument and returns "
    "it, and migrate that."
)


@dataclass(frozen=True)
class Attribute:
    path: str


@dataclass
class AttributeUse:
    """What a method does with attributes, by their paths. It outlasts one evaluation."""

    # Those whose value from before the call is used, with the value that the file gives them.
    read: dict[str, Any] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)
    # Those that are both, with their first value. An Optional that starts as None is a MaybeNone.
    state: dict[str, Any] = field(default_factory=dict)
    # The state that the old model may keep in another order than the contiguous one.
    reordered: set[str] = field(default_factory=set)

    def buffers(self) -> list[torch.Tensor]:
        return [
            leaf.detach().clone(memory_format=torch.contiguous_format)
            if isinstance(leaf, torch.Tensor)
            else torch.tensor(leaf, dtype=DTYPE_OF_KIND[kind_of(leaf)])
            for leaf in pytree.tree_leaves(self.state)
            if _is_buffered(leaf)
        ]


class Attributes:
    def __init__(self, use: AttributeUse, memory: Memory, buffers: list[torch.Tensor]) -> None:
        self._use = use
        self._memory = memory
        self._first_state = dict(use.state)
        unread = iter(buffers)

        def read(leaf: Any) -> Any:
            tensor = next(unread).clone()
            return tensor if isinstance(leaf, torch.Tensor) else Number(tensor)

        self.values: dict[str, Any] = pytree.tree_map_only(_is_buffered, read, use.state)
        for tensor in tensors_in([self.values[path] for path in use.reordered]):
            memory.note_reordered(tensor)
        self._first_parts = _parts_by_place(self.values)

    def get(self, owner: Submodule, name: str) -> Any:
        path = _path(owner, name)
        return self._get(path, lambda: from_script(owner.native.getattr(name), path))

    def constant(self, tensor: torch.Tensor) -> Any:
        """A tensor in a graph keeps what is written to it, as an attribute does."""
        return self._get(f"<constant at {tensor._cdata:#x}>", lambda: tensor)

    def _get(self, path: str, load: Callable[[], Any]) -> Any:
        if path not in self._use.read and path not in self.values:
            with computing_now():
                self._use.read[path] = load()
        if path not in self.values:
            self.values[path] = self._memory.adopt(self._use.read[path], Attribute(path))
        return self.values[path]

    def set(self, owner: Submodule, name: str, value: Any) -> None:
        path = _path(owner, name)
        if self._memory.branch_depth:
            # The other side keeps the value that it had.
            self.get(owner, name)
        if isinstance(first := self._first_state.get(path), MaybeNone) and not isinstance(value, MaybeNone):
            value = MaybeNone(value is not None, first.value if value is None else value)
        self.values[path] = value
        self._use.written.add(path)

    def changeable(self) -> dict[str, Any]:
        """The values of the state, and of the attributes that are set before they are read."""
        return {path: value for path, value in self.values.items() if path in self._use.written}

    def note_state(self) -> None:
        """Find the attributes that have changed, and that a later call would read."""
        use, values = self._use, self.values
        for path, first in use.read.items():
            value = values.get(path, first)
            is_set = path in use.written and value is not None
            is_written = Attribute(path) in self._memory.written_origins
            if path not in use.state and (is_set or is_written or not is_unchanged(value, first)):
                use.written.add(path)
                use.state[path] = MaybeNone(False, _zeros_like(path, value)) if first is None else first

    def new_state(self) -> list[torch.Tensor]:
        """What the buffers hold after the call."""
        self._check_no_alias_is_written()
        tensors = []
        for path, first in self._first_state.items():
            self._memory.read(self.values[path])
            is_plain = all(map(self._memory.is_plain, tensors_in(self.values[path])))
            if not (is_plain and all(map(is_row_major, tensors_in(first)))):
                self._use.reordered.add(path)
            old, structure = pytree.tree_flatten(first)
            new, new_structure = pytree.tree_flatten(self.values[path], is_leaf=is_scalar)
            if new_structure != structure:
                raise Unconvertible(f"changes the length or the type of the attribute {path}", _ADVICE)
            for before, after in zip(old, new, strict=True):
                if _is_buffered(before):
                    tensors.append(self._as_buffer(path, before, after))
                elif not is_same(before, after):
                    raise Unconvertible(f"changes the attribute {path}, which holds no tensor or number")
        return tensors

    def _as_buffer(self, path: str, before: Any, after: Any) -> torch.Tensor:
        if is_scalar(before) and is_scalar(after):
            return scalar_tensor(after, DTYPE_OF_KIND[kind_of(before)])
        if _describe(before) != _describe(after):
            raise Unconvertible(
                f"changes the attribute {path} from {_describe(before)} to {_describe(after)}", _ADVICE
            )
        stored: torch.Tensor = self._memory.stored(after)
        return stored

    def _check_no_alias_is_written(self) -> None:
        """Each attribute has a buffer of its own, so a write cannot reach one that was its alias."""
        writers = {place: self._memory.written.get(key_of(part)) for place, part in self._first_parts.items()}
        for pair in self._aliases() if any(writers.values()) else ():
            if writer := next(filter(None, map(writers.get, sorted(pair))), None):
                names = " and ".join(sorted({path for path, _ in pair}))
                raise Unconvertible(f"writes to memory that is held twice, in {names}").at(writer)

    def _aliases(self) -> Collection[frozenset[_Place]]:
        """The pairs with a part of the state that may share memory when some call starts."""
        in_file = _parts_by_place(self._use.read)
        last = _parts_by_place({path: self.values.get(path, value) for path, value in self._use.read.items()})
        keys = {place: self._memory.may_overlap(part) for place, part in last.items()}
        found = {
            frozenset((one, other))
            for one in self._first_parts
            for other in {*in_file, *last} - {one}
            if _overlap(in_file.get(one), in_file.get(other)) or keys.get(one, set()) & keys.get(other, set())
        }
        # A later call hands those aliases on to whatever takes their values.
        first, pending = in_file | self._first_parts, list(found)
        while pending:
            ours = [key_of(first[place]) if place in first else None for place in pending.pop()]
            holders = ([place for place in last if key in keys[place]] for key in ours)
            new = {frozenset(pair) for pair in itertools.product(*holders) if len(set(pair)) == 2} - found
            found |= new
            pending += new
        return found


def _parts_by_place(values: dict[str, Any]) -> dict[_Place, Any]:
    return {
        (path, number): part
        for path, value in values.items()
        for number, part in enumerate(mutable_parts(value))
    }


def _overlap(one: Any, other: Any) -> bool:
    if not (
        isinstance(one, torch.Tensor) and isinstance(other, torch.Tensor) and key_of(one) == key_of(other)
    ):
        return False
    with computing_now():
        marks = torch.zeros(one.untyped_storage().nbytes() // one.element_size(), dtype=torch.bool)
        ours, theirs = (marks.as_strided(t.shape, t.stride(), t.storage_offset()) for t in (one, other))
        ours.fill_(True)
        return bool(theirs.any())


def _path(owner: Submodule, name: str) -> str:
    return f"{owner.path}.{name}".removeprefix(".")


def _is_buffered(leaf: Any) -> bool:
    return isinstance(leaf, (torch.Tensor, bool, int, float))


def _describe(value: Any) -> str:
    if not isinstance(value, torch.Tensor):
        return type(value).__name__
    return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"


def _zeros_like(path: str, value: Any) -> Any:
    def zeros(leaf: Any) -> Any:
        if is_scalar(leaf):
            return {"bool": False, "int": 0, "float": 0.0}[kind_of(leaf)]
        if not isinstance(leaf, torch.Tensor) or not all(type(size) is int for size in leaf.shape):
            raise Unconvertible(f"keeps {_describe(leaf)} in the attribute {path}", _ADVICE)
        shape, dtype = leaf.shape, leaf.dtype
        with computing_now():
            return torch.zeros(shape, dtype=dtype)

    return pytree.tree_map(zeros, value, is_leaf=is_scalar)
