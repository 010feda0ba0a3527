"""The operator calls of a model, in one form for bytecode and for source."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from pyjvm_torch.ptl.read.pickles import PickledCall


class Device(NamedTuple):
    name: str


class Typed(NamedTuple):
    """An argument in source of which only the outermost type is known, Optional aside."""

    name: str


# Stands for an argument that is not known until the model runs.
UNKNOWN: Any = object()


def known(value: Any) -> Any:
    """A pickled value if it cannot change while the model runs, else UNKNOWN."""
    if value is None or isinstance(value, (int, float, str)):
        return value
    if isinstance(value, PickledCall) and value.function == "torch.device" and value.args:
        return Device(value.args[0]) if isinstance(value.args[0], str) else UNKNOWN
    return value if isinstance(value, PickledCall) and value.is_object else UNKNOWN


@dataclass(eq=False)
class Site:
    """One call of an operator."""

    operator: str
    # Empty where they could not be followed. Those passed by keyword, which only source has, are apart.
    arguments: list[Any]
    keywords: dict[str, Any]
    argument_count: int | None
    # The module's own method that leads here, if that is known.
    method: str | None
    # In bytecode, a function's index and an instruction's; in source, a record and a statement's offset.
    unit: Any
    position: int
    # In bytecode 5 and earlier, the interpreter fills in no defaults.
    passes_all: bool = False


class FlowProgram(Protocol):
    @property
    def sites(self) -> list[Site]:
        """Every call that may run."""

    @property
    def operators(self) -> set[str]:
        """Every operator that the loader resolves, even if it can never run."""

    @property
    def devices(self) -> set[str]:
        """The device constants."""

    def unavoidable(self, sites: Collection[Site]) -> bool:
        """Whether a call of these sites' method can never return without running one of them."""
