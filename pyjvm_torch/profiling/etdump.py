"""Reads the event tracer's file. Field numbers follow ExecuTorch's ``etdump_schema_flatcc.fbs``."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pyjvm_torch.flat_tables import Buffer, Table

_SIZE_PREFIX = 4
_KERNEL_PREFIX = "native_call_"
_SERIAL_NUMBER = re.compile(r" #\d+$")


class TimedOperator(NamedTuple):
    name: str
    is_delegated: bool


@dataclass
class TracedCall:
    """Times are in seconds."""

    seconds: float = 0.0
    # One for each time that the operator ran.
    operators: dict[TimedOperator, list[float]] = field(default_factory=lambda: collections.defaultdict(list))


def calls_in(content: bytes) -> Iterator[TracedCall]:
    for run in Buffer(content).root(_SIZE_PREFIX).tables(1):
        if run.text(0) == "Execute":
            yield _call([timed for event in run.tables(3) if (timed := event.table(0))])


def _call(events: list[Table]) -> TracedCall:
    call = TracedCall()
    for event in events:
        name, in_delegate = event.text(0), event.text(4)
        seconds = (event.number(7, "<Q") - event.number(6, "<Q")) / 1e9
        if in_delegate:
            call.operators[TimedOperator(_SERIAL_NUMBER.sub("", in_delegate), True)].append(seconds)
        elif name.startswith(_KERNEL_PREFIX):
            call.operators[TimedOperator(name.removeprefix(_KERNEL_PREFIX), False)].append(seconds)
        elif name == "Method::execute":
            call.seconds = seconds
    return call
