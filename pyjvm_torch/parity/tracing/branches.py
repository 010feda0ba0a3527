"""Finds the lines that ask whether they are being traced or exported, and can tell them that they are not."""

from __future__ import annotations

import contextlib
import functools
import re
import types
from collections.abc import Callable, Iterator
from typing import Any

from pyjvm_torch.parity.tracing import frames
from pyjvm_torch.torch_internals import patches

# What torch.jit.is_tracing and its like call, with the answer that eager code gets.
_EAGER_ANSWERS = {patches.IS_TRACING: False, patches.TRACING_STATE: None}
# torch and the model libraries have functions that only pass the question on.
_PASSES_ON = re.compile(r"_?is_\w*(tracing|compiling|exporting)")


@contextlib.contextmanager
def questions_about_export(answer_as_eager: bool) -> Iterator[dict[str, None]]:
    """Yields the lines of the model's own code that ask."""
    lines: dict[str, None] = {}

    def answer(truth: Callable[[], Any], eager: Any) -> Any:
        if (true := truth()) == eager:
            return true
        callers = (frame for frame in frames.stack() if frame.f_code.co_filename != __file__)
        asker = next(frame for frame in callers if not _PASSES_ON.fullmatch(frame.f_code.co_name))
        if frames.is_model_library(asker.f_globals.get("__name__")) or frames.only_validates(
            asker, asker.f_lineno
        ):
            return true
        lines[frames.place(frames.users_frame())] = None
        return eager if answer_as_eager else true

    with contextlib.ExitStack() as stack:
        for patch, eager in _EAGER_ANSWERS.items():
            stack.enter_context(patch.applied(functools.partial(_stand_in, answer, eager)))
        for function in filter(None, (patches.IS_EXPORTING.original(), patches.IS_COMPILING.original())):
            truth = types.FunctionType(function.__code__, function.__globals__)
            stack.enter_context(_redirected(function, _stand_in(answer, False, truth)))
        yield lines


def _stand_in(answer: Callable[..., Any], eager: Any, truth: Callable[[], Any]) -> Callable[[], Any]:
    return functools.partial(answer, truth, eager)


@contextlib.contextmanager
def _redirected(function: types.FunctionType, stand_in: Callable[[], Any]) -> Iterator[None]:
    """Changes the function itself, since the model may have imported it by name."""
    before = function.__code__, function.__defaults__
    function.__code__, function.__defaults__ = _call.__code__, (stand_in,)
    try:
        yield
    finally:
        function.__code__, function.__defaults__ = before


def _call(stand_in: Callable[[], Any]) -> Any:
    return stand_in()
