"""The form of a model whose results count as right: the eager module, or the file that is migrated."""

from __future__ import annotations

import abc
import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch import nn

from pyjvm_torch import progress
from pyjvm_torch.calls.call import Call
from pyjvm_torch.calls.runners import Runner, module_runner
from pyjvm_torch.golden.comparison import compare
from pyjvm_torch.values.nested import tensors_in

# Gives the call with its outcome. For a probe that outcome may be ``throws``; a given call raises instead.
Answerer = Callable[[Call], Call]

# A probe that is dropped may have changed the state, so the run starts again. A full cache drops them all.
_MOST_RESTARTS = 6
# Each costs a message from the runtime, and more of them would show little.
_MOST_THROWING = 8


class Reference(abc.ABC):
    # For messages, as in "differs from eager".
    name: str
    has_state = False
    draws_random_numbers = False
    # Whether other values could send its code another way.
    may_branch = False

    @abc.abstractmethod
    def module(self) -> contextlib.AbstractContextManager[nn.Module]:
        """A module in this process, in the state that the model has before any call."""

    @abc.abstractmethod
    def _answering(self) -> contextlib.AbstractContextManager[Answerer]:
        """On a model in that state."""

    @contextlib.contextmanager
    def runner(self) -> Iterator[Runner]:
        """Runs ``module``, so that its operators can be watched."""
        with self.module() as module:
            yield module_runner(module)

    def answer(self, calls: Sequence[Call], after: Sequence[Call] = ()) -> list[Call]:
        """The answered calls ``after``, and then these with their outcomes. Those that throw come last.

        Probes that give no meaningful result are left out.
        """
        pending, throwing, restarts = list(calls), [], 0
        while True:
            is_repeated = self.has_state
            answered = [] if is_repeated else list(after)
            dropped_at = None
            with self._answering() as answer:
                for call in [*after, *pending] if is_repeated else list(pending):
                    progress.doing(f"getting the expected results from {self.name}", call.label)
                    outcome = answer(call)
                    if not outcome.throws and _is_in_domain(outcome, answered):
                        answered.append(outcome)
                        continue
                    throwing += [outcome] if outcome.throws else []
                    dropped_at = pending.index(call)
                    pending.remove(call)
                    if self.has_state:
                        break
                if dropped_at is None and self.has_state:
                    # The state is now another than when they threw.
                    throwing = list(_still_throwing(answer, _chosen(throwing)))
            if dropped_at is None or not self.has_state:
                return [*answered, *_chosen(throwing)]
            if (restarts := restarts + 1) >= _MOST_RESTARTS:
                del pending[dropped_at:]

    def history(self, calls: Sequence[Call], index: int) -> Sequence[Call]:
        """The calls that bring a fresh model to the result of one of them."""
        return calls[0 if self.has_state else index : index + 1]


def _chosen(throwing: list[Call]) -> list[Call]:
    return sorted(throwing, key=lambda call: not call.must_throw)[:_MOST_THROWING]


def _still_throwing(answer: Answerer, calls: Sequence[Call]) -> Iterator[Call]:
    for call in calls:
        if not (outcome := answer(dataclasses.replace(call, throws=None))).throws:
            return
        yield outcome


def _is_in_domain(call: Call, earlier: list[Call]) -> bool:
    if not call.probe:
        return True
    first = next(each for each in earlier if each.method == call.method)
    # Kernels differ in what they make of NaN, which says nothing about inputs that the app will really send.
    if not _is_finite(call.expected) and _is_finite(first.expected):
        return False
    # The range of a random result was given for the real inputs.
    is_random = any(each.within for each in call.tolerances.values())
    return not is_random or compare(call.expected, call.expected, call.tolerances).ok


def _is_finite(result: Any) -> bool:
    floats = (tensor for tensor in tensors_in(result).values() if tensor.is_floating_point())
    return all(tensor.to_dense().isfinite().all() for tensor in floats)
