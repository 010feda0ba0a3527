"""The one parser of the ``inputs`` that ``export``, ``migrate``, ``record`` and ``compare_models`` take."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from pyjvm_torch.calls import keywords
from pyjvm_torch.calls.call import Call, Example
from pyjvm_torch.calls.tolerance import Tolerances, by_route
from pyjvm_torch.errors import UsageError
from pyjvm_torch.modelfile import ModelFile
from pyjvm_torch.ptl import Parameter
from pyjvm_torch.values.nested import copied

# One call: a tensor, a tuple of arguments, a dict of keyword arguments, or an Example. Or a list of calls.
# Or a dict from methods' names to either.
Inputs = Any


def calls_of_module(
    module: nn.Module, inputs: Inputs, tolerance: Tolerances = None
) -> tuple[nn.Module, list[Call]]:
    """The calls by position, and the module that takes them so. They share no memory with ``inputs``."""
    examples = examples_of(module, inputs)
    for method in dict.fromkeys(each.method for each in examples):
        if not _is_method(module, method):
            raise _unknown_method(type(module).__name__, method)
        places = [index for index, each in enumerate(examples) if each.method == method]
        module, calls = keywords.positional(module, method, [examples[index].inputs for index in places])
        for index, call in zip(places, calls, strict=True):
            typed = _with_floats(call, getattr(module, method))
            examples[index] = Example(method, typed, examples[index].tolerance)
    return module, numbered(examples, tolerance)


def examples_of(module: nn.Module, inputs: Inputs, method: str = "forward") -> list[Example]:
    """Copies of the calls as they were written. ``method`` is that of the calls which name none."""
    parameters = keywords.parameters_of(module, method)
    is_method = functools.partial(_is_method, module)
    return _examples(inputs, method, parameters, is_method, keywords.takes_any_keyword(parameters))


def _is_method(module: nn.Module, name: str) -> bool:
    return callable(getattr(module, name, None))


def calls_of_file(
    file: ModelFile, inputs: Inputs, tolerance: Tolerances = None, method: str = "forward"
) -> list[Call]:
    """The calls by position. ``method`` is that of the calls which name none."""
    names = [each.name for each in file.methods[method].parameters] if method in file.methods else []
    examples = _examples(inputs, method, names, file.methods.__contains__)
    for index, each in enumerate(examples):
        if isinstance(each.inputs, Mapping):
            if each.method not in file.methods:
                raise _unknown_method("The model", each.method)
            arguments = _by_position(each.inputs, each.method, file.methods[each.method].parameters)
            examples[index] = Example(each.method, arguments, each.tolerance)
    return numbered(examples, tolerance)


def numbered(examples: Sequence[Example], tolerance: Tolerances = None) -> list[Call]:
    """For examples whose inputs are tuples."""
    return [
        Call(
            each.method, each.inputs, None, by_route(each.tolerance or tolerance), label(each.method, number)
        )
        for number, each in enumerate(examples, start=1)
    ]


def label(method: str, number: int) -> str:
    return f"{method} (call {number})"


def _examples(
    inputs: Inputs,
    method: str,
    parameters: Collection[str],
    is_method: Callable[[str], bool],
    takes_any_keyword: bool = False,
) -> list[Example]:
    # A mapping's keys are either the parameters of the method or the names of methods.
    names_methods = isinstance(inputs, Mapping) and (
        method in inputs
        or not inputs
        or (
            not any(key in parameters for key in inputs)
            and (any(is_method(str(key)) for key in inputs) or not takes_any_keyword)
        )
    )
    examples = [
        _example(name, call)
        for name, calls in (inputs if names_methods else {method: inputs}).items()
        for call in (calls if _is_list(calls) else [calls])
    ]
    if not examples:
        raise UsageError("inputs holds no call.", "For a forward() without arguments, pass ().")
    if _is_list(inputs) and any(isinstance(call, (torch.Tensor, np.ndarray)) for call in inputs):
        raise UsageError(
            "A list of tensors could be one call or several.",
            "Pass (a, b) for one call with two arguments, [(a,), (b,)] for two calls, or ([a, b],) for one "
            "argument that is a list.",
        )
    return examples


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, (tuple, str, bytes))


def _example(method: str, call: Any) -> Example:
    """A call that a golden holds, or that an app made, names its method as an Example does."""
    names_method = hasattr(call, "method") and hasattr(call, "inputs")
    method, arguments = (call.method, call.inputs) if names_method else (method, call)
    if isinstance(arguments, (torch.Tensor, np.ndarray)):
        arguments = (arguments,)
    if not isinstance(arguments, (tuple, Mapping)):
        raise UsageError(
            f"The arguments of {method} are given as {type(arguments).__name__}.",
            "Pass a tuple, such as (x,), a dict of keyword arguments, or a list of such calls.",
        )
    return Example(method, copied(arguments), call.tolerance if isinstance(call, Example) else None)


def _unknown_method(owner: str, method: str) -> UsageError:
    return UsageError(
        f"{owner} has no method {method!r}, and its forward has no such parameter.",
        "A dict of inputs holds keyword arguments, or maps methods to their arguments. To pass a dict as one "
        "argument, put it in a tuple.",
    )


def _with_floats(inputs: tuple[Any, ...], method: Callable[..., Any]) -> tuple[Any, ...]:
    """Java passes a float where one is declared, so eager must not compute with an int there."""
    parameters = inspect.signature(method).parameters.values() if inspect.ismethod(method) else ()
    floats = {index for index, each in enumerate(parameters) if each.annotation in (float, "float")}
    return tuple(
        float(value) if index in floats and type(value) is int else value
        for index, value in enumerate(inputs)
    )


def _by_position(given: Mapping[str, Any], method: str, parameters: Sequence[Parameter]) -> tuple[Any, ...]:
    names = [each.name for each in parameters]
    if unknown := [name for name in given if name not in names]:
        raise UsageError(
            f"{method} has no parameter {unknown[0]!r}. It takes: {', '.join(names) or 'none'}.",
            "To pass a dict as one argument, put it in a tuple.",
        )
    count = max(map(names.index, given), default=-1) + 1
    return tuple(
        given[each.name] if each.name in given else _default(each, method)
        for index, each in enumerate(parameters)
        if index < count or not each.has_default
    )


def _default(parameter: Parameter, method: str) -> Any:
    try:
        return ast.literal_eval(parameter.default or "")
    except (SyntaxError, ValueError):
        raise UsageError(f"{method} also needs {parameter.name}.", "Add that to the inputs.") from None
