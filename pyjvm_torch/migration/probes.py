"""The probes that only a migration can make: for each side of a branch, other scalars and other sizes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import torch

from pyjvm_torch.calls.call import Probe
from pyjvm_torch.exporter.executorch.size_space import SizeSpace, size_probes
from pyjvm_torch.migration.conversion import Converted
from pyjvm_torch.migration.coverage.margins import MarginRunner
from pyjvm_torch.migration.coverage.search import Search
from pyjvm_torch.migration.graph.places import condition_of, layer_of
from pyjvm_torch.migration.report import Unproved
from pyjvm_torch.parity.probes import ProbeInputs
from pyjvm_torch.torch_internals.sizes import Sizes, resized

_FAR = 10


def probes_for(method: Converted) -> Iterator[ProbeInputs]:
    """Their inputs are as the old method takes them."""
    arguments, first = method.arguments, method.arguments.calls[0]
    # These come first, since they count on the state that the given calls leave.
    yield from _aimed(method)
    for slot in (slot for slot in arguments.slots if slot.kind != "Tensor"):
        for factor in (1,) if "bool" in slot.kind else (1, -1):
            yield ProbeInputs(
                f"another {slot.path}", arguments.changed(first, slot, partial(_other, factor=factor))
            )
    space = SizeSpace(method.program)
    given = space.sizes_of(arguments.flatten(first))
    yield from size_probes(
        space.worth_probing(), given, partial(_resized, method), lambda axis: arguments.slots[axis.input].path
    )


def unproved_sides(method: Converted, compared: Iterable[tuple[torch.Tensor, ...]]) -> Iterator[Unproved]:
    """Those that none of the new method's calls took."""
    if method.has_branches:
        search = _search(method)
        search.make(compared)
        for node, is_true in (side[:2] for side in search.missed if not side.only_raises):
            yield Unproved(method.flat.method.name, condition_of(node), is_true, layer_of(node))


def _search(method: Converted) -> Search:
    runner = MarginRunner(method.program, method.nodes)
    return Search(runner, method.arguments.axes, has_state=bool(method.attributes.state))


def _aimed(method: Converted) -> Iterator[ProbeInputs]:
    if not (method.has_branches or method.has_requirements):
        return
    arguments, search = method.arguments, _search(method)
    search.make(map(arguments.flatten, arguments.calls))
    for side, calls in search.find_all():
        # An extreme probe says nothing of the usual error, but it is made later, and so in another state.
        is_far = not method.attributes.state and _size(calls[0]) > _FAR * _size(
            arguments.flatten(arguments.calls[0])
        )
        description = f"values for which `{condition_of(side.node)}` is {str(side.is_true).lower()}"
        yield from (
            ProbeInputs(description, arguments.unflatten(each), Probe(is_extreme=is_far)) for each in calls
        )


def _size(inputs: Sequence[torch.Tensor]) -> float:
    floats = (each for each in inputs if each.is_floating_point() and each.numel())
    return max((float(each.abs().max()) for each in floats), default=0.0) or 1.0


def _other(value: Any, factor: int) -> Any:
    if isinstance(value, list):
        return [_other(item, factor) for item in value]
    if isinstance(value, bool):
        return not value
    # An int moves towards zero, so that it stays within 64 bits.
    return factor * (
        value * 1.5 + 0.25 if isinstance(value, float) else value - 1 if value > 1 else value + 1
    )


def _resized(method: Converted, sizes: Sizes) -> tuple[Any, ...]:
    arguments, call = method.arguments, method.arguments.calls[0]
    for axis, size in sizes.items():
        change = partial(resized, sizes={axis.dimension: size})
        call = arguments.changed(call, arguments.slots[axis.input], change)
    return call
