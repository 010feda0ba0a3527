"""What ``check`` asks of the form of a model that it judges."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyjvm_torch.calls.call import Call
from pyjvm_torch.calls.runners import Runner
from pyjvm_torch.parity.decisions import Decision
from pyjvm_torch.parity.failures import NotChecked
from pyjvm_torch.parity.layers import Drift
from pyjvm_torch.parity.reference import Reference


class Form(NamedTuple):
    """A model after one stage of its way to a phone."""

    stage: str
    # Gives a runner of the model in the state that it has before any call.
    start: Callable[[], contextlib.AbstractContextManager[Runner]]
    # The advice for a fault that first shows at this stage.
    fix: str


class Candidate(abc.ABC):
    """A method that cannot serve its safeguard raises NotChecked, and the report then says so."""

    @property
    def is_approximate(self) -> bool:
        """Whether it is quantised in another way than the reference, so that results are only close."""
        return False

    @property
    @abc.abstractmethod
    def forms(self) -> Sequence[Form]:
        """In the order of the stages. The last is judged, and the others show where a fault comes in."""

    def as_called(self, call: Call) -> Call:
        """The reference's call, with the inputs that these forms take and the result that they must give."""
        return call

    def own_calls(self) -> list[Call]:
        """Calls of methods that the reference lacks."""
        return []

    def compare_layers(self, reference: Reference, calls: Sequence[Call]) -> Drift:
        """Raises ParityError for a layer that differs from the reference's on the same inputs."""
        raise NotChecked("this form of the model does not show its layers")

    def layer_at_fault(self, reference: Reference, calls: Sequence[Call], stage: str) -> str | None:
        """After the last of these calls has failed at that stage: a sentence on the first wrong layer."""
        return None

    def decisions(self, calls: Sequence[Call]) -> list[list[Decision]]:
        """For each of the reference's calls in turn, those that the last form makes."""
        raise NotChecked("this form of the model does not show them")
