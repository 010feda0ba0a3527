"""Faults in how an app's code calls its models: a method that is not there, or too few inputs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from pyjvm_torch.findings import Finding, Refusal, listing
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.loads import Load, Loads
from pyjvm_torch.lint.models import read_file
from pyjvm_torch.lint.report import CheckReport, at
from pyjvm_torch.project.calls import SourceCall, call_at
from pyjvm_torch.project.flow import SourcePlace
from pyjvm_torch.project.source import Source, line_of, text_of
from pyjvm_torch.pte import Program, TensorInfo
from pyjvm_torch.ptl import Model

_EMPTY_ARRAY = re.compile(r"new[\w.]+(\[0\]|\[\]\{\})|\{\}|(emptyArray|arrayOf)(<[\w.]+>)?\(\)")
_MAKES_ONE_VALUE = re.compile(r"from|\w+From|optionalN\w+")


class _ModelCall(NamedTuple):
    source: Source
    call: SourceCall
    loads: list[Load]
    methods: list[str]
    # None if an array of unknown length holds them.
    input_count: int | None


def check(app: Contents, loads: Loads) -> Iterator[CheckReport]:
    loaders = {load.source.path.stem for load in loads.all.values()}
    sources = (each for each in app.sources if any(word in each.text for word in ("org.pytorch", *loaders)))
    found = [_read(app, each, *made) for each in sources if loaders for made in loads.calls_on_models(each)]
    read = cache(read_file)
    for each in found:
        files = {file for load in each.loads for file in load.files}
        try:
            models = [read(file) for file in files] if all(load.files for load in each.loads) else []
        except (Refusal, OSError):
            models = []  # The check of the file says why.
        known = {name for model in models for name in model.methods}
        for name in each.methods:
            if models and name not in known:
                finding: Finding | None = _missing_method(name, [file.name for file in files], known)
            else:
                having = [model for model in models if name in model.methods]
                finding = _missing_input(each, name, having, _is_warm_up(each, found))
            if finding:
                yield at(each.source.path, line_of(each.call.callee), finding)


def _read(app: Contents, source: Source, call: SourceCall, loads: list[Load]) -> _ModelCall:
    arguments = [SourcePlace(source, each) for each in call.arguments]
    if call.name == "forward":
        return _ModelCall(source, call, loads, ["forward"], _count(app, arguments))
    names = [name for each in arguments[:1] for name in app.flow.texts(each)]
    return _ModelCall(source, call, loads, names, _count(app, arguments[1:]))


def _count(app: Contents, inputs: list[SourcePlace]) -> int | None:
    """Kotlin marks an array of inputs with a star. In Java, a lone argument may be one."""
    is_spread = any(each.node.type == "spread_expression" for each in inputs)
    if len(inputs) != 1 or (inputs[0].source.is_kotlin and not is_spread):
        return None if is_spread else len(inputs)
    ends = app.flow.ends(inputs[0].at(inputs[0].node.children[-1]) if is_spread else inputs[0])
    if ends and all(_EMPTY_ARRAY.fullmatch("".join(text_of(each.node).split())) for each in ends):
        return 0
    makers = (call_at(each.node) for each in ends)
    return 1 if ends and all(each and _MAKES_ONE_VALUE.fullmatch(each.name) for each in makers) else None


def _missing_method(name: str, file_names: list[str], methods: set[str]) -> Finding:
    return Finding(
        "missing-method",
        f"The code calls {name}, which {listing(file_names)} lacks.",
        f"Call one that it has ({listing(methods)}), or export it with that method.",
        fails_at="call",
        method=name,
    )


def _missing_input(
    made: _ModelCall, name: str, models: list[Model | Program], is_warm_up: bool
) -> Finding | None:
    """``models`` is empty if the app does not ship the one that it calls."""
    count = made.input_count
    needed = [sum(not each.has_default for each in model.methods[name].parameters) for model in models]
    if count is None or any(count >= each for each in needed):
        return None
    is_for_executorch = all(each.source.mentions("org.pytorch.executorch") for each in made.loads)
    takes_tensors = (
        isinstance(model, Program)
        and all(isinstance(each, TensorInfo) for each in model.methods[name].inputs)
        for model in models
    )
    if count == 0 and is_for_executorch and all(takes_tensors):
        # Of a model that is not here, another method may well take no inputs.
        if is_warm_up or (not models and (name != "forward" or _is_discarded(made.call))):
            return None
        cause = (
            f"This calls {name} with no inputs. ExecuTorch does not throw, but runs it on tensors of ones."
        )
        return Finding("missing-input", cause, "Pass the app's data, as EValues.", "warning", method=name)
    if not models:
        return None
    cause = f"This gives {name} {count} of the {min(needed)} inputs that it needs."
    fix = "Pass them all. `pyjvm-torch inspect MODEL` shows how."
    # A load whose names are not all known may give this call another model.
    is_sure = all(each.is_exact for each in made.loads)
    return Finding("missing-input", cause, fix, "error" if is_sure else "warning", "call", method=name)


def _is_warm_up(made: _ModelCall, all_calls: list[_ModelCall]) -> bool:
    """Whether the code drops the result, and gives the same model its inputs in another call."""
    return _is_discarded(made.call) and any(
        other.input_count != 0 and any(load in made.loads for load in other.loads) for other in all_calls
    )


def _is_discarded(call: SourceCall) -> bool:
    parent = call.node.parent
    return bool(
        parent and parent.type in ("expression_statement", "block", "lambda_literal", "for_statement")
    )
