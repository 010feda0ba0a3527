"""Finds the lines that ask whether they are being traced or exported, and can tell them that they are not."""

from __future__ import annotations

import contextlib
import functools
import re
import types
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from pyjvm_torch.parity.tracing import frames

# What torch.jit.is_tracing and its like call, with the answer that eager code gets.
_EAGER_ANSWERS = {"_is_tracing": False, "_get_tracing_state": None}
_IN_TORCH_COMPILER = ("is_exporting", "is_compiling")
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

    with contextlib.ExitStack() as patches:
        for name, eager in _EAGER_ANSWERS.items():
            stand_in = functools.partial(answer, getattr(torch._C, name), eager)
            patches.enter_context(mock.patch.object(torch._C, name, stand_in))
        for function in filter(None, (getattr(torch.compiler, name, None) for name in _IN_TORCH_COMPILER)):
            truth = types.FunctionType(function.__code__, function.__globals__)
            patches.enter_context(_redirected(function, functools.partial(answer, truth, False)))
        yield lines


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
