"""Follows a value back through an app's variables, parameters and functions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice, product
from typing import NamedTuple

from tree_sitter import Node

from pyjvm_torch.project import calls
from pyjvm_torch.project.calls import CLASSES, FUNCTIONS, SourceCall, ancestors, call_at, parts, selection
from pyjvm_torch.project.source import Source, text_of

# The value of each is that of its last part, or of any part after its condition.
_LAST_PART = {
    *(
        "parenthesized_expression",
        "cast_expression",
        "unary_expression",
        "interpolation",
        "property_delegate",
    ),
    *("annotated_lambda", "lambda_literal", "block", "getter", "function_body", "when_entry", "catch_block"),
    *("return_expression",),
}
_ANY_ARM = {"ternary_expression", "if_expression", "when_expression"}
_BLOCK_CALLS = {"lazy", "run", "let", "use", "with", "withContext", "runBlocking", "synchronized", "remember"}
# Kotlin's scope functions. Their block has the value before the dot as `this`, or else as `it`.
_BLOCKS_WITH_THIS, _BLOCKS_WITH_IT = {"apply", "run", "with"}, {"also", "let", "takeIf", "takeUnless"}
_MAX_PLACES = 500
_MAX_TEXTS = 20
_MAX_PIECES = 30
_MAX_CALLERS = 3
_MAX_TERMS = 6
_MAX_ROUTES = 50


class SourcePlace(NamedTuple):
    source: Source
    node: Node
    # The call by which its function was entered, where that is known.
    caller: SourcePlace | None = None
    # How many calls were followed inwards to get here.
    depth: int = 0

    def at(self, node: Node) -> SourcePlace:
        return self._replace(node=node)

    def with_callers(self) -> list[SourcePlace]:
        """Itself, and then each call that leads to it, from the inside out."""
        return [self, *(self.caller.with_callers() if self.caller else ())]


class Flow:
    """It goes mostly by names, so it may find too much or too little."""

    def __init__(self, sources: list[Source], build_config: Mapping[str, list[str]]) -> None:
        self._sources = sources
        self._build_config = build_config
        self._texts: dict[SourcePlace, list[str]] = {}
        self._ends: dict[SourcePlace, list[SourcePlace]] = {}
        self.calls_in = cache(calls.calls_in)
        self._callers, self._callees = cache(self._find_callers), cache(self._find_callees)
        self._assignments_in = cache(lambda source: list(calls.assignments_in(source)))

    def origins(self, start: SourcePlace, *, derived: bool = False) -> list[SourcePlace]:
        """The expressions whose value this one may have. With ``derived``, also those it is made from."""
        found, seen = [start], {start}
        for place in islice(found, _MAX_PLACES):
            more = [*self.steps(place), *(map(place.at, _operands(place.node)) if derived else ())]
            found += [each for each in dict.fromkeys(more) if each not in seen]
            seen.update(more)
        return found

    def ends(self, start: SourcePlace) -> list[SourcePlace]:
        """Those of its origins that can be followed no further."""
        if start not in self._ends:
            # Empty for now, which ends a circle.
            self._ends[start] = []
            self._ends[start] = [each for each in self.origins(start) if not any(self.steps(each))]
        return self._ends[start]

    def texts(self, start: SourcePlace, depth: int = 0) -> list[str]:
        """The strings that an expression may be, as far as they are made of literals."""
        if start in self._texts or depth > _MAX_PIECES:
            return self._texts.get(start, [])
        # Empty for now, which ends a circle.
        self._texts[start], found = [], []
        for place in self.origins(start):
            owner, name = selection(place.node)
            if owner and text_of(owner) == "BuildConfig" and text_of(name) in self._build_config:
                found += self._build_config[text_of(name)]
            elif terms := self.terms(place):
                pieces = [
                    [term]
                    if isinstance(term, str)
                    else [t for each in term for t in self.texts(each, depth + 1)]
                    for term in terms
                ]
                found += map("".join, islice(product(*pieces), _MAX_TEXTS))
        self._texts[start] = list(dict.fromkeys(found))[:_MAX_TEXTS]
        return self._texts[start]

    def is_constant(self, start: SourcePlace, depth: int = 0) -> bool:
        """Whether ``texts`` has all that the expression may be."""
        for place in (each for each in self.origins(start) if not any(self.steps(each))):
            if text_of(place.node) in ("null", '""'):
                continue
            is_sum = place.node.type == "binary_expression"
            inner = (place.at(each) for each in parts(place.node) if is_sum or each.type == "interpolation")
            if not self.texts(place) or depth > _MAX_TERMS:
                return False
            if not all(self.is_constant(each, depth + 1) for each in inner):
                return False
        return True

    def terms(self, place: SourcePlace) -> list[str | list[SourcePlace]]:
        """What a string or a sum is made of: plain text, and for each other part what it may be."""
        node = place.node
        if node.type == "binary_expression" and text_of(node.children[1]) == "+":
            return [[place.at(each)] for each in parts(node)]
        terms: list[str | list[SourcePlace]] = []
        for each in parts(node) if node.type == "string_literal" else ():
            if each.type == "interpolation":
                terms.append([place.at(each)])
            elif terms[-1:] == ["$"]:
                # The grammar leaves the name in "$name" as text.
                text = text_of(each)
                end = next((n for n, letter in enumerate(text) if not f"_{letter}".isidentifier()), len(text))
                terms[-1:] = [list(self._values(place, text[:end], None)), text[end:]]
            else:
                terms.append(text_of(each))
        return terms

    def member_at(self, place: SourcePlace) -> tuple[str, SourcePlace | None]:
        """The name that a call or a selection uses, and the value that it is about."""
        call = call_at(place.node)
        owner, name = (call.receiver, call.callee) if call else selection(place.node)
        if call and call.arguments and owner and text_of(selection(owner)[1]).lstrip("!") == "Files":
            owner = call.arguments[0]
        return text_of(name), place.at(owner) if owner else self.subject_called(place, "this")

    @staticmethod
    def subject_called(place: SourcePlace, name: str) -> SourcePlace | None:
        """What a Kotlin block such as ``also { ... }`` around this place has under that name."""
        for block in (each for each in ancestors(place.node) if each.type == "annotated_lambda"):
            outer = call_at(block.parent) if block.parent else None
            if call := outer and (call_at(outer.callee) or outer):
                declared = [each for each in parts(parts(block)[-1]) if each.type == "lambda_parameters"]
                own = text_of(declared[0]) if declared else "it"
                if call.name in (
                    _BLOCKS_WITH_THIS if name == "this" else _BLOCKS_WITH_IT if name == own else ()
                ):
                    return next(map(place.at, filter(None, [call.receiver, *call.arguments])), None)
        return None

    def routes(self, place: SourcePlace, levels: int = _MAX_CALLERS) -> list[SourcePlace]:
        """The same place once for each chain of calls that leads to it."""
        callers = self._callers(SourcePlace(place.source, calls.function_of(place.node))) if levels else []
        outer = (route for caller, _ in callers for route in self.routes(caller, levels - 1))
        return [place._replace(caller=each) for each in islice(outer, _MAX_ROUTES)] or [place]

    def is_never_run(self, place: SourcePlace, levels: int = _MAX_CALLERS) -> bool:
        """Whether it is in a function that only the app's code could call, and that no such code names."""
        function = calls.function_of(place.node)
        if not levels or not calls.is_called_by_name_only(function):
            return False
        name = calls.name_of(function)
        for source in (each for each in self._sources if name in each.text):
            for token in (each for each in source.tokens if each.text == name):
                node = source.root.descendant_for_byte_range(token.end - 1, token.end) or source.root
                is_own = source is place.source and function in ancestors(node)
                if not is_own and not (
                    node.parent and self.is_never_run(SourcePlace(source, node), levels - 1)
                ):
                    return False
        return True

    def functions_called(self, place: SourcePlace) -> Iterator[SourcePlace]:
        """The app's own functions that this may be a call of."""
        for function in self._callees(place.source, place.node) if place.depth < _MAX_CALLERS else ():
            yield function._replace(caller=place, depth=place.depth + 1)

    def _find_callees(self, user: Source, node: Node) -> list[SourcePlace]:
        if not (call := call_at(node)):
            return []
        sources = self._near(user, call.name, call.receiver)
        functions = (SourcePlace(source, each) for source in sources for each in source.nodes(*FUNCTIONS))
        return [each for each in functions if self._may_call(user, call, each)]

    def steps(self, place: SourcePlace) -> Iterator[SourcePlace]:
        """The expressions whose value this one takes directly."""
        node = place.node
        owner, name = selection(node)
        if call := call_at(node):
            for function in self.functions_called(place):
                yield from map(function.at, calls.results_of(function.node))
            inner = call_at(call.callee) or call
            if inner.name in _BLOCK_CALLS:
                yield place.at(parts(node)[-1])
            elif call.receiver and call.name in ("also", "apply", "takeIf", "takeUnless"):
                yield place.at(call.receiver)
        elif name.type == "identifier" or text_of(node) == "this":
            yield from self._values(place, text_of(name), owner)
        elif node.type in _LAST_PART:
            yield from map(place.at, parts(node)[-1:])
        elif node.type in _ANY_ARM:
            yield from map(place.at, parts(node)[node.type != "when_expression" :])
        elif node.type in ("try_expression", "as_expression") or "?:" in (
            each.type for each in node.children
        ):
            yield from map(place.at, parts(node))

    def _values(self, place: SourcePlace, name: str, owner: Node | None) -> Iterator[SourcePlace]:
        """What is assigned to a name, in the nearest scope that declares it."""
        if place.source.is_kotlin and not owner and (subject := self.subject_called(place, name)):
            yield subject
            return
        scopes = [each for each in ancestors(place.node) if each.type in (*FUNCTIONS, *CLASSES)]
        for scope in scopes if owner is None or text_of(owner) == "this" else ():
            if owner is None or scope.type in CLASSES:
                if name in calls.parameters_of(scope):
                    yield from self._arguments(place, scope, name)
                    return
                if (found := self._assigned(place.source, scope, name)) is not None:
                    yield from map(place.at, found)
                    return
        for source in self._near(place.source, name, owner):
            holders = [each for each in source.nodes(*CLASSES) if _may_hold(each, name, owner, place.source)]
            for scope in [*holders, *([source.root] if owner is None else [])]:
                yield from (SourcePlace(source, each) for each in self._assigned(source, scope, name) or ())
        if owner and text_of(owner) != "this":
            yield from self._properties(place.at(owner), name)

    def _properties(self, owner: SourcePlace, name: str) -> Iterator[SourcePlace]:
        """What a Kotlin class or enum was given for a property of its primary constructor."""
        classes = {
            calls.name_of(each): SourcePlace(source, each)
            for source in self._sources
            if source.is_kotlin and name in source.text and source.package in owner.source.text
            for each in source.nodes("class_declaration")
            if name in calls.parameters_of(each)
        }
        for instance in self.ends(owner) if classes else ():
            enum, entry = selection(instance.node)
            if (call := call_at(instance.node)) and (made := classes.get(call.name)):
                yield from self._argument(instance, call, made, name)
            elif enum and (made := classes.get(text_of(selection(enum)[1]))):
                for call in self.calls_in(made.source):
                    if call.name == text_of(entry) and made.node in ancestors(call.node):
                        yield from self._argument(made, call, made, name)
            else:
                # It has no text, so the property does not pass for a constant.
                yield instance

    def _assigned(self, source: Source, scope: Node, name: str) -> list[Node] | None:
        """None unless the scope itself declares the name."""
        own = [
            each
            for each in self._assignments_in(source)
            if each.name == name and scope in ancestors(each.node)
        ]
        declared = [each for each in own if each.declares and calls.function_of(each.node) == scope]
        values = (each.value for each in own if each in declared or not each.declares)
        return [value for value in values if value] if declared else None

    def _arguments(self, place: SourcePlace, function: Node, parameter: str) -> Iterator[SourcePlace]:
        name = calls.name_of(function)
        entered_by = place.caller and call_at(place.caller.node)
        if place.caller and entered_by and entered_by.name == name:
            callers = [(place.caller, entered_by)]
        else:
            callers = self._callers(SourcePlace(place.source, function))
        for caller, call in callers:
            yield from self._argument(caller, call, SourcePlace(place.source, function), parameter)

    def _find_callers(self, function: SourcePlace) -> list[tuple[SourcePlace, SourceCall]]:
        name = calls.name_of(function.node)
        return [
            (SourcePlace(source, call.node), call)
            for source in self._sources
            if name and name in source.text and function.source.package in source.text
            for call in self.calls_in(source)
            if call.name == name and self._may_call(source, call, function)
            if function.source in self._near(source, name, call.receiver)
        ]

    @staticmethod
    def _argument(
        caller: SourcePlace, call: SourceCall, function: SourcePlace, parameter: str
    ) -> Iterator[SourcePlace]:
        parameters = calls.parameters_of(function.node)
        labels = (label or position for label, position in zip(call.labels, parameters, strict=False))
        if argument := dict(zip(labels, call.arguments, strict=False)).get(parameter):
            yield caller.at(argument)
        elif default := parameters[parameter]:
            yield function.at(default)

    def _may_call(self, user: Source, call: SourceCall, function: SourcePlace) -> bool:
        """By the name and the arguments, and by the receiver's class where ``user`` states it."""
        if calls.name_of(function.node) != call.name or not calls.takes(function.node, call, function.source):
            return False
        scope = calls.function_of(function.node)
        if (
            not call.receiver
            or scope.type not in CLASSES
            or not (types := calls.types_of(call.receiver, user))
        ):
            return True
        owner = calls.name_of(scope)
        return any(each in self._lineage(owner) or owner in self._lineage(each) for each in types)

    def _lineage(self, name: str) -> list[str]:
        """A class and its supertypes, as far as the app declares them."""
        found = [name]
        for known in found:
            for source in (each for each in self._sources if known in each.text):
                classes = (each for each in source.nodes(*CLASSES) if calls.name_of(each) == known)
                found += {base for each in classes for base in calls.supertypes_of(each)}.difference(found)
        return found

    def _near(self, user: Source, name: str, owner: Node | None) -> list[Source]:
        """The sources that may declare a member which ``user`` names."""
        owner_name = text_of(selection(owner)[1]) if owner and not call_at(owner) else ""
        return [
            source
            for source in self._sources
            # These two tests need no parse.
            if name in source.text and source.package in user.text
            if source is user or any(each in user.text for each in source.types) or name in source.members
            if not owner_name[:1].isupper()
            or owner_name in (*map(calls.name_of, source.nodes(*CLASSES)), "Companion", "INSTANCE")
        ]


def _may_hold(holder: Node, name: str, owner: Node | None, user: Source) -> bool:
    if owner:
        return text_of(selection(owner)[1]) == calls.name_of(holder)
    return any(each.endswith(f"{calls.name_of(holder)}.{name}") for each in user.meanings((name,)))


def _operands(node: Node) -> list[Node]:
    if call := call_at(node):
        return [*filter(None, [call.receiver]), *call.arguments]
    owner, _ = selection(node)
    return [owner] if owner else parts(node) if node.type in ("binary_expression", "string_literal") else []
