"""Turns an error into a warning where the code catches that failure, and then loads a model that works."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property

from tree_sitter import Node

from pyjvm_torch.findings import Finding
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.loads import Loads, is_model_name
from pyjvm_torch.lint.report import CheckReport
from pyjvm_torch.project.calls import CATCHES, ancestors, call_at, function_of, parts, selection
from pyjvm_torch.project.flow import SourcePlace
from pyjvm_torch.project.source import line_of, text_of

# Each kind of failure, as the classes whose handler catches it.
_ANY_EXCEPTION = frozenset({"Exception", "Throwable"})
_UNCHECKED = _ANY_EXCEPTION | {"RuntimeException"}
_NO_ASSET = _ANY_EXCEPTION | {"IOException", "FileNotFoundException"}
_NO_FILE = _UNCHECKED | {"CppException", "IllegalArgumentException"}
_BAD_MODEL = _UNCHECKED | {"CppException", "ExecutorchRuntimeException"}
_NO_LIBRARY = frozenset({"UnsatisfiedLinkError", "LinkageError", "Error", "Throwable"})
# Kotlin's Result runs the blocks of these after a failure.
_ON_FAILURE = {"getOrElse", "recover", "recoverCatching", "onFailure", "fold"}
_ASSIGNMENTS = ("assignment", "assignment_expression", "variable_declarator", "property_declaration")
_CALLS_THE_MODEL = re.compile(r"\b(forward|execute|runMethod|loadMethod)\(")


def softened(app: Contents, loads: Loads, reports: list[CheckReport]) -> Iterator[CheckReport]:
    fallbacks = _Fallbacks(app, loads, reports)
    for report in reports:
        yield replace(report, findings=[fallbacks.softened(report, each) for each in report.findings])


class _Fallbacks:
    def __init__(self, app: Contents, loads: Loads, reports: list[CheckReport]) -> None:
        self._app, self._loads, self._flow = app, loads, app.flow
        self._load_at = cache(loads.at)
        self._errors = [each for each in reports if any(map(_is_thrown, each.findings))]

    def softened(self, report: CheckReport, finding: Finding) -> Finding:
        failing = self._failing(report) if _is_thrown(finding) and self._has_choice else []
        others = [self._other_than(route, report, finding) for route in failing]
        if not others or not all(others) or not (other := others[0]):
            return finding
        place = f"{other.source.path.name}:{line_of(other.node)}"
        cause = f"{finding.cause} The app may still work, since it also tries the load at {place}."
        return replace(finding, severity="warning", cause=cause)

    @cached_property
    def _has_choice(self) -> bool:
        """Most apps have one way to one model, which spares them the search."""
        return len(self._routes) > 1 or len(self._openings) > 1

    def _failing(self, report: CheckReport) -> list[SourcePlace]:
        """The routes to the calls that meet the report's faults."""
        if (offset := report.offset) is not None:
            here = (
                each
                for each in (self._openings if report.asset else self._routes)
                if each.source.path == report.path
            )
            return [each for each in here if each.node.start_byte <= offset < each.node.end_byte]
        if report.asset:
            openings = [each for each, names in self._openings.items() if report.asset in names]
            return openings or [
                each for each in self._routes if report.asset in self._load_at(each).asset_names
            ]
        return [each for each in self._routes if report.path in self._load_at(each).files]

    @cached_property
    def _routes(self) -> list[SourcePlace]:
        loads = (SourcePlace(each.source, each.call.node) for each in self._loads.all.values())
        return [route for each in loads for route in self._flow.routes(each)]

    @cached_property
    def _openings(self) -> dict[SourcePlace, list[str]]:
        """Each route to a call that opens an asset, with the names that it opens on that route."""
        return {
            route: self._flow.texts(route.at(call.arguments[0]))
            for source, call in self._loads.openings
            for route in self._flow.routes(SourcePlace(source, call.node))
        }

    @cached_property
    def _working(self) -> list[SourcePlace]:
        """The routes to a load or an opening in which no error was found."""
        failing = {route for each in self._errors for route in self._failing(each)}
        broken = {each.path for each in self._errors}
        sound = {name for file, name in self._app.assets.items() if file not in broken}
        names = self._openings | {each: self._load_at(each).asset_names for each in self._routes}
        return [
            route
            for route, own in names.items()
            if route not in failing and (not sound.isdisjoint(own) if own else route not in self._openings)
        ]

    def _other_than(self, route: SourcePlace, report: CheckReport, finding: Finding) -> SourcePlace | None:
        """A call that works, and that runs after this one has failed or in place of it."""
        thrown = self._thrown(route, report, finding)
        functions = {function_of(each.node) for each in route.with_callers()}
        for other in (*self._openings, *self._routes):
            if functions.isdisjoint(function_of(each.node) for each in other.with_callers()):
                continue
            # Another asset stands in for a missing one if it is of the same kind.
            if (names := self._openings.get(other)) and not (
                report.asset and is_model_name(report.asset) in map(is_model_name, names)
            ):
                continue
            is_retry = report.asset in (names or ())
            found = _after_failure(route, other, thrown, finding.fails_at == "call", is_retry)
            found = found or (_after_failure(other, route, _NO_ASSET | _NO_FILE | _BAD_MODEL) and other)
            if found and other in self._working:
                return found
        return None

    def _thrown(self, route: SourcePlace, report: CheckReport, finding: Finding) -> frozenset[str]:
        if route in self._openings:
            return _NO_ASSET
        if report.asset:
            # A library's function that copies the asset may throw either kind.
            return _NO_FILE | _NO_ASSET if self._load_at(route).call.name == "load" else _NO_FILE
        return (
            _NO_LIBRARY if finding.code == "wrong-loader" else _BAD_MODEL if report.line is None else _NO_FILE
        )


def _is_thrown(finding: Finding) -> bool:
    return finding.severity == "error" and finding.fails_at is not None


def _after_failure(
    first: SourcePlace,
    second: SourcePlace,
    thrown: frozenset[str],
    at_call: bool = False,
    is_retry: bool = False,
) -> SourcePlace | None:
    """The call on the second route that is made once the first route has thrown."""
    is_caught, is_reached = False, not at_call
    for level in first.with_callers():
        function, attempts, handlers = function_of(level.node), [], []
        for attempt in _attempts(level.node):
            # A fault that shows only in a call is met here if the body calls the model as well.
            is_reached = is_reached or bool(_CALLS_THE_MODEL.search(text_of(attempt.body)))
            if is_reached and (own := attempt.handling(thrown)) is not None:
                attempts.append(attempt)
                handlers += own
                is_caught = is_caught or not any(_ends_with(each, "throw") for each in own)
                thrown = _thrown_after(own, thrown)
        is_reached = is_reached or bool(_CALLS_THE_MODEL.search(text_of(function)))
        for other in (each for each in second.with_callers() if function_of(each.node) == function):
            if any(each in handlers for each in ancestors(other.node)):
                return other
            is_later = other.node.start_byte >= (attempts[0].node if attempts else level.node).end_byte
            if is_caught and is_later and (is_retry or _replaces(other.node, level.node, attempts)):
                return other
    return None


def _thrown_after(handlers: list[Node], thrown: frozenset[str]) -> frozenset[str]:
    """What the code further out meets. If the handlers throw nothing, that is the load of a bad path."""
    if not any(_ends_with(each, "throw") for each in handlers):
        return _NO_FILE | {"NullPointerException", "IllegalStateException"}
    made = re.findall(r"\bthrow\s+(?:new\s+)?([A-Z]\w*)\(", " ".join(map(text_of, handlers)))
    return thrown if not made else (_ANY_EXCEPTION if made[-1] in _NO_ASSET else _UNCHECKED) | {made[-1]}


class _Attempt:
    """A ``try`` with its ``catch`` blocks, or ``runCatching`` with the blocks that handle its failure."""

    def __init__(self, node: Node, body: Node, handlers: list[Node]) -> None:
        self.node, self.body, self.handlers = node, body, handlers

    def handling(self, thrown: frozenset[str]) -> list[Node] | None:
        """The blocks that run for this failure, or None if it is not caught."""
        if not any(each.type in CATCHES for each in self.handlers):
            return self.handlers
        types = ((each, re.findall(r"\w+", text_of(each).partition("{")[0])) for each in self.handlers)
        return next(([each] for each, names in types if not thrown.isdisjoint(names)), None)


def _attempts(node: Node) -> Iterator[_Attempt]:
    """Those in whose body it is, within its function, from the innermost on."""
    function = function_of(node)
    for parent in ancestors(node):
        if parent == function:
            return
        handlers = [each for each in parent.children if each.type in CATCHES]
        if handlers and node.end_byte <= handlers[0].start_byte:
            yield _Attempt(parent, handlers[0].prev_named_sibling or parent, handlers)
        elif (call := call_at(parent)) and call.name == "runCatching" and call.receiver != node:
            chain = (call_at(each) for each in ancestors(parent) if each.start_byte == parent.start_byte)
            blocks = [parts(each.node)[-1] for each in chain if each and each.name in _ON_FAILURE]
            yield _Attempt(parent, parent, blocks)
        node = parent


def _replaces(later: Node, failed: Node, attempts: list[_Attempt]) -> bool:
    """Whether later code is there for the case of this failure, and is not the load of a second model."""
    around, function = list(ancestors(failed)), function_of(failed)
    around = around[: around.index(function)]
    if any(_ends_with(each.body, "return") for each in attempts):
        return True
    shared = next((each for each in ancestors(later) if each in around), None)
    if shared and shared.type in ("binary_expression", "if_statement", "if_expression"):
        return parts(shared)[0] in (failed, *around)
    # As in `if (tryLoad(a)) return` and `tryLoad(a)?.let { return it }`.
    if any(each.parent == shared and "return" in text_of(each) and not attempts for each in around):
        return True
    variables = _assigned(around)
    outer = [each for each in ancestors(later) if each not in (*around, function)]
    tests = (
        parts(each)[0]
        for each in outer
        if each.type in ("binary_expression", "if_statement", "if_expression")
    )
    tested = {
        word for each in tests for word in re.findall(r"^\w+$|\w+(?=\s*==\s*null)|(?<=!)\w+", text_of(each))
    }
    return not variables.isdisjoint(_assigned(outer) | tested)


def _assigned(nodes: list[Node]) -> set[str]:
    targets = (
        next((part for part in parts(each) if part.type != "modifiers"), each)
        for each in nodes
        if each.type in _ASSIGNMENTS
    )
    return {text_of(selection(each)[1]).partition(":")[0] for each in targets}


def _ends_with(node: Node, keyword: str) -> bool:
    while node.type in ("block", "annotated_lambda", "lambda_literal", *CATCHES) and parts(node):
        node = parts(node)[-1]
    return node.type.startswith(keyword)
