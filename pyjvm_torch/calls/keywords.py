"""Turns keyword inputs into the positional ones that Java passes."""

from __future__ import annotations

import inspect
import itertools
import linecache
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from pyjvm_torch.errors import UsageError

Keywords = Mapping[str, Any]

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_SCALARS = (bool, int, float, str)
_serial_numbers = itertools.count()


def parameters_of(module: nn.Module, method: str) -> dict[str, inspect.Parameter]:
    function: Any = getattr(module, method, None)
    if isinstance(function, torch.ScriptMethod):
        kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
        return {
            each.name: inspect.Parameter(
                each.name,
                kind,
                default=each.default_value if each.has_default_value() else empty,
                annotation=str(each.type),
            )
            for each in function.schema.arguments[1:]
        }
    return dict(inspect.signature(function).parameters) if callable(function) else {}


def takes_any_keyword(parameters: Mapping[str, inspect.Parameter]) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def positional(module: nn.Module, method: str, calls: Sequence[Any]) -> tuple[nn.Module, list[Any]]:
    """The calls of one method as tuples, and a module that takes them so. The order is the signature's."""
    by_keyword = [call for call in calls if isinstance(call, Mapping)]
    parameters = parameters_of(module, method)
    if not by_keyword or not callable(getattr(module, method, None)):
        return module, list(calls)
    for call in by_keyword:
        _check_names(call, parameters, method)
    leading = [name for name, each in parameters.items() if each.kind in _POSITIONAL]
    if isinstance(module, torch.jit.ScriptModule):
        defaults = {name: parameters[name].default for name in leading}
        return module, [
            tuple({**defaults, **each}.values()) if isinstance(each, Mapping) else each for each in calls
        ]
    if all(
        call.keys() == set(leading[: len(call)]) and not _settings(call, parameters) for call in by_keyword
    ):
        return module, [
            tuple(each[name] for name in leading[: len(each)]) if isinstance(each, Mapping) else each
            for each in calls
        ]

    first, settings = by_keyword[0], _settings(by_keyword[0], parameters)
    if len(by_keyword) < len(calls) or any(
        call.keys() != first.keys() or _settings(call, parameters) != settings for call in by_keyword
    ):
        raise UsageError(
            f"The calls of {method} give different keywords or settings, and the exported method can have "
            "only one signature.",
            "Give the same ones in each call.",
        )
    names = [name for name in dict.fromkeys([*parameters, *first]) if name in first and name not in settings]
    taking = _with_signature(module, method, {name: first[name] for name in names}, settings)
    return taking, [tuple(call[name] for name in names) for call in by_keyword]


def _check_names(call: Keywords, parameters: Mapping[str, inspect.Parameter], method: str) -> None:
    named = {
        name: each for name, each in parameters.items() if each.kind in (*_POSITIONAL, each.KEYWORD_ONLY)
    }
    for name in call:
        if name not in named and not (takes_any_keyword(parameters) and str(name).isidentifier()):
            raise UsageError(
                f"{method} has no parameter {name!r}. It takes: {', '.join(named) or 'none'}.",
                "To pass a dict as one argument, put it in a tuple.",
            )
    if missing := [name for name, each in named.items() if each.default is each.empty and name not in call]:
        raise UsageError(f"{method} also needs {', '.join(missing)}.", "Add that to the inputs.")


def _settings(call: Keywords, parameters: Mapping[str, inspect.Parameter]) -> dict[str, Any]:
    """Values such as use_cache=False are fixed in the file, unless the method declares just that type."""

    def is_declared(name: str, kind: type) -> bool:
        kinds = [kind, float] if kind is int else [kind]
        declared = parameters[name].annotation if name in parameters else None
        return any(declared in (each, each.__name__) for each in kinds)

    return {
        name: value
        for name, value in call.items()
        if value is None or (type(value) in _SCALARS and not is_declared(name, type(value)))
    }


def _with_signature(module: nn.Module, method: str, inputs: Keywords, settings: Keywords) -> nn.Module:
    """The same layers under a subclass, so that their paths stay as they are."""
    parameters = parameters_of(module, method)
    scope: dict[str, Any] = {
        **vars(typing),
        "torch": torch,
        "Tensor": torch.Tensor,
        "__name__": __name__,
        "inf": float("inf"),
        "nan": float("nan"),
    }
    declared = []
    for name, value in inputs.items():
        annotation = parameters[name].annotation if name in parameters else None
        if isinstance(value, (torch.Tensor, np.ndarray)) or annotation in (None, inspect.Parameter.empty):
            annotation = torch.Tensor
        scope[f"type_of_{name}"] = annotation
        declared.append(f", {name}: {annotation if isinstance(annotation, str) else f'type_of_{name}'}")
    passed = [
        *(f"{name}={name}" for name in inputs),
        *(f"{name}={value!r}" for name, value in settings.items()),
    ]
    source = (
        f"def {method}(self{''.join(declared)}):\n    return self._{method}_by_keyword({', '.join(passed)})\n"
    )
    # TorchScript compiles a method from its source.
    file = f"<keyword inputs {next(_serial_numbers)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    # Like this module, it leaves its annotations for TorchScript to evaluate.
    exec(compile(source, file, "exec"), scope)

    kind = type(module)
    own = {name: value for name, value in vars(module).items() if name != method}
    members = {method: scope[method], "__module__": kind.__module__, "_stands_for": id(module)}
    if method in vars(module):
        own[f"_{method}_by_keyword"] = vars(module)[method]
    else:
        members[f"_{method}_by_keyword"] = renamed(getattr(kind, method), f"_{method}_by_keyword")
    taking: nn.Module = object.__new__(type(kind.__name__, (kind,), members))
    vars(taking).update(own)
    return taking


def renamed(function: Any, name: str) -> Any:
    """TorchScript compiles a method under its function's name."""
    if not isinstance(function, types.FunctionType):
        return function
    copy = types.FunctionType(
        function.__code__, function.__globals__, name, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__, copy.__annotations__ = function.__kwdefaults__, function.__annotations__
    return copy
