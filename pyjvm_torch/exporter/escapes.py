"""Finds the places where a trace freezes a value that depends on the inputs.

The tracer's own warnings cannot serve: they are the same for sizes as for values, and they miss
``range(t)`` and some arguments of operators. So we follow which tensors are *fixed*, which means made
only from weights, constants and sizes. Any other tensor must stay a tensor.
"""

from __future__ import annotations

import re
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from pyjvm_torch import files
from pyjvm_torch.golden.trees import tensors_in

_C: Any = torch._C
_LIBRARIES = (Path(torch.__file__).parent, files.PACKAGE)


def _names(*alternatives: str) -> Callable[[str], object]:
    return re.compile("|".join(alternatives)).fullmatch


_makes_python_value = _names(
    "item|tolist|numpy|equal|allclose|is_nonzero", "__(array|bool|int|float|complex|index|contains|dlpack)__"
)
_reads_only_sizes = _names(
    "size|shape|numel|nelement|stride|__len__",
    "(zeros|ones|empty|full)_like",
    "new(_zeros|_ones|_empty|_full)?",
)
_ignores_values_of_others = _names("to|result_type|is_same_size", "(type|view|reshape|expand)_as")
_is_random = _names(".*(rand|bernoulli|multinomial|poisson).*", "(normal|uniform|exponential)_?")
_sizes_follow_values = _names("nonzero|argwhere|masked_select|bincount|nms|_?unique.*")
_sizes_follow_arguments = _names(
    "topk|narrow|repeat(_interleave)?|expand|zeros|ones|empty|new_(zeros|ones|empty)"
)


class EscapeWatch(TorchFunctionMode):
    """Active around ``torch.jit.trace``. ``escapes`` then names each line at fault."""

    def __init__(self, constants: Iterable[torch.Tensor]) -> None:
        super().__init__()
        self.escapes: list[str] = []
        self.fixes_sizes = False
        # With their versions, so that a write through any alias shows.
        self._fixed = WeakIdKeyDictionary({tensor: tensor._version for tensor in constants})
        self._sized_by_values = WeakIdKeyDictionary()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if not _C._get_tracing_state():
            return func(*args, **kwargs)
        name = _name_of(func)
        if name == "data" and len(args) == 1:
            # The tracer silently takes x.data for a constant. This is the same tensor, and it is traced.
            func, name = torch.Tensor.detach, "detach"
        operands = _operands(args, kwargs)
        subject = args[0] if args and isinstance(args[0], torch.Tensor) else None
        varying = [tensor for tensor in operands if self._fixed.get(tensor) != tensor._version]
        varying_others = [tensor for tensor in varying if tensor is not subject]
        varying_size = any(tensor in self._sized_by_values for tensor in operands)

        if (varying and _makes_python_value(name)) or (varying_size and name == "unbind"):
            self._escape()
        elif _makes_python_value(name) and not self.fixes_sizes:
            # torch's own layers only check sizes, and choose nothing by them.
            self.fixes_sizes = not _is_library(sys._getframe(1).f_code.co_filename)
        scalars = [] if _ignores_values_of_others(name) else list(filter(_is_scalar, varying_others))
        uses = list(map(_uses_in_trace, scalars))
        result = func(*args, **kwargs)
        if any(_uses_in_trace(scalar) == before for scalar, before in zip(scalars, uses, strict=True)):
            self._escape()

        depends = varying_others or varying_size if _reads_only_sizes(name) else varying
        varying_size = varying_size or _is_sized_by_values(name, args, varying, varying_others)
        for tensor in tensors_in(subject if name == "__setitem__" else result).values():
            if depends or _is_random(name):
                self._fixed.pop(tensor, None)
            else:
                self._fixed[tensor] = tensor._version
            if varying_size and name != "__setitem__":
                self._sized_by_values[tensor] = True
        return result

    def _escape(self) -> None:
        frames = traceback.extract_stack()
        own = [each for each in frames if not _is_library(each.filename)]
        frame = (own or frames)[-1]
        place = f"{frame.filename}:{frame.lineno}: {frame.line}"
        if place not in self.escapes:
            self.escapes.append(place)


def _is_library(file: str) -> bool:
    return any(map(Path(file).is_relative_to, _LIBRARIES))


def _name_of(func: Any) -> str:
    name: str = getattr(func, "__name__", "")
    # A property, such as shape, arrives as its descriptor's method.
    return func.__self__.__name__ if name == "__get__" else name


def _operands(args: Any, kwargs: Any) -> list[torch.Tensor]:
    """The tensors among the arguments, the bounds of slices included."""
    indices = [index for arg in args for index in (arg if isinstance(arg, tuple) else [arg])]
    bounds = [(index.start, index.stop, index.step) for index in indices if isinstance(index, slice)]
    return list(tensors_in((args, kwargs, bounds)).values())


def _is_sized_by_values(
    name: str, args: Any, varying: list[torch.Tensor], varying_others: list[torch.Tensor]
) -> bool:
    if name == "__getitem__":
        indices = args[1] if isinstance(args[1], tuple) else (args[1],)
        bounds = _operands([index for index in indices if isinstance(index, slice)], {})
        return any(
            tensor.dtype in (torch.bool, torch.uint8) or any(tensor is bound for bound in bounds)
            for tensor in varying_others
        )
    if _sizes_follow_values(name) or name == "arange" or (name == "where" and len(args) == 1):
        return bool(varying)
    return bool(varying_others and _sizes_follow_arguments(name))


def _is_scalar(tensor: torch.Tensor) -> bool:
    state = _C._get_tracing_state()
    # While a trace is on, even asking for a size adds to it.
    _C._set_tracing_state(None)
    try:
        return tensor.numel() == 1
    finally:
        _C._set_tracing_state(state)


def _uses_in_trace(tensor: torch.Tensor) -> int:
    return len(_C._get_value_trace(tensor).uses())
