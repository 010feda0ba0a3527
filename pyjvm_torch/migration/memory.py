"""Which values share memory in the old model, and what a write to one does to the others.

torch follows a plain view by itself. Wherever the old model has an alias and the new one a copy, a link joins
the two: for an index that is known only at run time, a branch's operands and results, or another memory
format. An exact link carries a write both ways. Across any other, a write makes the far side unknown, and a
later use of that side is refused.

A constant is computed once and stored in the file, which is wrong if the model later writes to it. That shows
only when the write is reached, so the evaluation notes where the tensor came from and is then repeated.
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.multiprocessing.reductions import StorageWeakRef

from pyjvm_torch.migration.refusal import Unconvertible
from pyjvm_torch.migration.values import children, computing_now, is_constant_tensor
from pyjvm_torch.torch_internals import pytree

# A tensor's storage, or the identity of a list or a dict.
Key = Hashable
# The stale keys, and the unknown ones with the nodes whose writes made them so.
Freshness = tuple[set[Key], dict[Key, Any]]


def key_of(part: Any) -> Key:
    return StorageWeakRef(part.untyped_storage()) if isinstance(part, torch.Tensor) else id(part)


def mutable_parts(value: Any) -> Iterator[Any]:
    """The tensors, lists and dicts in a value, itself included."""
    if isinstance(value, (list, dict)) or (isinstance(value, torch.Tensor) and value.layout is torch.strided):
        yield value
    for child in children(value):
        yield from mutable_parts(child)


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [part for part in mutable_parts(value) if isinstance(part, torch.Tensor)]


def is_row_major(tensor: torch.Tensor) -> bool:
    """As ``is_contiguous``, which would make torch assume things of the sizes that vary."""
    step = 1
    for size, stride in zip(reversed(tensor.shape), reversed(tensor.stride()), strict=True):
        if not (statically_known_true(size == 1) or statically_known_true(stride == step)):
            return False
        step *= size
    return True


@dataclass(frozen=True)
class Part:
    """How to read and write some of a tensor's elements."""

    read: Callable[[torch.Tensor], torch.Tensor] = lambda whole: whole
    write: Callable[[torch.Tensor, torch.Tensor], Any] = lambda whole, new: whole.copy_(new)


@dataclass(frozen=True, eq=False)
class _Link:
    """In the old model, ``copy`` may be an alias of ``source``."""

    copy: Any
    source: Any
    # For an exact link: what ``copy`` is of ``source``, and in which calls, if not in all.
    part: Part | None
    when: Callable[[], torch.Tensor] | None

    def pull(self, part: Part) -> None:
        new = part.read(self.source)
        self.copy.copy_(torch.where(self.when(), new, self.copy) if self.when else new)

    def push(self, part: Part) -> None:
        new = torch.where(self.when(), self.copy, part.read(self.source)) if self.when else self.copy
        part.write(self.source, new)


class Memory:
    def __init__(self, written_origins: set[Hashable]) -> None:
        # The inputs, attributes and nodes whose tensors must be traced copies. It outlasts one evaluation.
        self.written_origins = written_origins
        # The node that is being evaluated.
        self.node: Any = None
        # All that may have been written in place, each with the last node that did it.
        self.written: dict[Key, Any] = {}
        self.branch_depth = 0
        self._origins: dict[Key, Hashable] = {}
        # So that no other container gets the identity of one that is known here.
        self._kept: list[Any] = []
        self._writable_now: set[Key] = set()
        self._stored: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        self._sources: dict[Key, list[_Link]] = collections.defaultdict(list)
        self._copies: dict[Key, list[_Link]] = collections.defaultdict(list)
        # Copies that must be read from their sources again, and values that a write has made unknown.
        self._stale: set[Key] = set()
        self._unknown: dict[Key, Any] = {}
        # Storages whose elements the old model may have in another order.
        self._reordered: set[Key] = set()
        # By storage, the nodes that gave a view of it where the old model may have made a copy.
        self._doubtful_views: dict[Key, set[Hashable]] = collections.defaultdict(set)

    # Constants

    def adopt(self, value: Any, origin: Hashable, *, is_temporary: bool = False) -> Any:
        """Note where the value's tensors came from, or copy them if they are known to be written later."""

        def adopted(tensor: torch.Tensor) -> torch.Tensor:
            if tensor.layout is not torch.strided or (is_temporary and key_of(tensor) in self._origins):
                return tensor
            if origin in self.written_origins:
                return self.copy(tensor)
            self._origins.setdefault(key_of(tensor), origin)
            if is_temporary:
                self._writable_now.add(key_of(tensor))
            return tensor

        adoptee = pytree.tree_map_only(torch.Tensor, adopted, value)
        for part in () if is_temporary else mutable_parts(adoptee):
            if not isinstance(part, torch.Tensor):
                self._origins[key_of(part)] = origin
                self._kept.append(part)
        return adoptee

    def can_write_now(self, value: Any) -> bool:
        """Whether a write may be done to the constants themselves. Under a branch, it may not."""
        return all(not self.branch_depth and key_of(each) in self._writable_now for each in tensors_in(value))

    def stored(self, value: Any) -> Any:
        """The value with each constant as the file will hold it. From now on, those must not change."""
        return pytree.tree_map_only(is_constant_tensor, self._stored_tensor, value)

    def _stored_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) not in self._stored:
            with computing_now():
                dense = tensor.detach()
                if not dense.is_contiguous() or dense.untyped_storage().nbytes() != dense.nbytes:
                    dense = dense.clone(memory_format=torch.contiguous_format)
            self._writable_now.discard(key_of(tensor))
            self._inherit_origin(dense, tensor)
            self._stored[id(tensor)] = tensor, dense
        return self._stored[id(tensor)][1]

    def _inherit_origin(self, view: torch.Tensor, base: torch.Tensor) -> None:
        if key_of(base) in self._origins:
            self._origins.setdefault(key_of(view), self._origins[key_of(base)])

    # The order of elements, which decides whether `reshape` and the like give a view

    def is_plain(self, tensor: torch.Tensor) -> bool:
        """Whether the old model is known to have it contiguous."""
        return not self.is_reordered(tensor) and is_row_major(tensor)

    def is_reordered(self, tensor: torch.Tensor) -> bool:
        return key_of(tensor) in self._reordered

    def note_reordered(self, tensor: torch.Tensor) -> None:
        self._reordered.add(key_of(tensor))

    def copy(self, tensor: torch.Tensor) -> torch.Tensor:
        """A traced, contiguous tensor to stand for this one."""
        copy: torch.Tensor = self.stored(tensor).clone(memory_format=torch.contiguous_format)
        if not self.is_plain(tensor):
            self.note_reordered(copy)
        return copy

    # Aliases

    def link(
        self, copy: Any, source: Any, part: Part | None = None, when: Callable[[], torch.Tensor] | None = None
    ) -> None:
        """With a ``part``, the link is exact. The conditions of one copy's links must exclude each other."""
        link = _Link(copy, self.stored(source) if isinstance(source, torch.Tensor) else source, part, when)
        self._sources[key_of(copy)].append(link)
        self._copies[key_of(link.source)].append(link)

    def view(
        self, view: torch.Tensor, base: torch.Tensor, node: Hashable, *, is_certain: bool
    ) -> torch.Tensor:
        """The result of an operator whose schema says that it may be an alias of ``base``.

        ``is_certain`` says that it is one in the old model exactly if it is one here.
        """
        if is_constant_tensor(base):
            self._inherit_origin(view, base)
        if is_certain:
            return view
        if key_of(view) == key_of(base):
            if node not in self.written_origins:
                # The copy is made only in a model that writes to either.
                self._doubtful_views[key_of(base)].add(node)
                return view
            view = view.clone()
        self.note_reordered(view)
        self.link(view, base)
        return view

    def may_overlap(self, part: Any) -> set[Key]:
        """Two values may share memory if these have a key in common."""
        return {key_of(part), *(key_of(link.source) for link in self._links_above(key_of(part)))}

    def _links_above(self, key: Key) -> set[_Link]:
        found, pending = set(), [key]
        while pending:
            new = [link for link in self._sources.get(pending.pop(), ()) if link not in found]
            found.update(new)
            pending += [key_of(link.source) for link in new]
        return found

    # Reads and writes

    def read(self, value: Any) -> None:
        """Bring all of a value up to date, before it is used."""
        for key in map(key_of, mutable_parts(value)) if self._stale or self._unknown else ():
            self.check_is_known(key)
            if key in self._stale:
                self._stale.remove(key)
                for link in self._sources[key]:
                    if link.part:
                        self.read(link.source)
                        link.pull(link.part)

    def check_is_known(self, key: Key) -> None:
        if key in self._unknown:
            raise Unconvertible(
                "writes to memory that a value in later use may share, as a branch or a memory format decides"
            ).at(self._unknown[key])

    def for_writing(self, tensor: torch.Tensor) -> torch.Tensor:
        """What an operator may write to. Call ``wrote`` with it afterwards."""
        if not self._learn_of_write(key_of(tensor)):
            return tensor
        # This evaluation is wrong from here on, and goes on only to find further writes.
        return self.copy(tensor)

    def for_reshaping(self, tensor: torch.Tensor) -> torch.Tensor:
        """What an operator such as ``squeeze_`` may change. It writes no element."""
        links = (*self._sources.get(key_of(tensor), ()), *self._copies.get(key_of(tensor), ()))
        if any(tensor is link.copy or tensor is link.source for link in links):
            raise Unconvertible("changes the shape of a tensor in place, where a branch or an index chose it")
        return self.for_writing(tensor)

    def wrote(self, part: Any) -> None:
        """Carry a write to a tensor, a list or a dict over to its aliases."""
        self.written[key_of(part)] = self.node
        self._kept.append(part)
        self._carry(key_of(part), {link for link in self._sources.get(key_of(part), ()) if not link.part})

    def overwritten(self, tensor: torch.Tensor) -> None:
        """The old model writes to it, and the new one goes on with another tensor."""
        self._make_unknown(tensor, self._links_above(key_of(tensor)))

    def freshness(self) -> Freshness:
        return set(self._stale), dict(self._unknown)

    @contextlib.contextmanager
    def in_a_branch(self, resumed: Freshness | None = None) -> Iterator[None]:
        """One side works on copies, so nothing outside changes until the branch hands its writes on."""
        before = self.freshness()
        self._stale, self._unknown = resumed or self.freshness()
        self.branch_depth += 1
        try:
            yield
        finally:
            self.branch_depth -= 1
            self._stale, self._unknown = before

    def _learn_of_write(self, key: Key) -> bool:
        """Whether it is to a constant or an input."""
        self.written_origins.update(self._doubtful_views.get(key, ()))
        if key in self._origins:
            self.written_origins.add(self._origins[key])
        return key in self._origins

    def _carry(self, key: Key, taken: set[_Link]) -> None:
        """Take a write to the sources. It does not come back by the links that it has ``taken``.

        Where two routes lead to one source, the second must read what the first wrote, or it would undo that.
        """
        self._outdate_copies(key, taken)
        for link in self._sources.get(key, ()):
            source = key_of(link.source)
            if link.part and not self._learn_of_write(source):
                self.read(link.source)
                link.push(link.part)
                self.written[source] = self.node
                self._carry(source, taken | {link})
            else:
                self._make_unknown(link.source, taken | {link} | self._links_above(source))

    def _make_unknown(self, part: Any, path: set[_Link]) -> None:
        for source in self.may_overlap(part):
            if not self._learn_of_write(source):
                self.written[source] = self._unknown[source] = self.node
                self._outdate_copies(source, path)

    def _outdate_copies(self, key: Key, path: set[_Link]) -> None:
        pending, seen = [key], set(path)
        while pending:
            for link in self._copies.get(pending.pop(), ()):
                if link not in seen:
                    seen.add(link)
                    copy = key_of(link.copy)
                    if link.part:
                        self._stale.add(copy)
                    else:
                        self._unknown[copy] = self.node
                    self.written_origins.update(self._doubtful_views.get(copy, ()))
                    pending.append(copy)
