"""Finds the operator calls in the source under ``code/``, which is what the full runtime compiles."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

from pyjvm_torch.findings import past_limit
from pyjvm_torch.ptl.flow.program import UNKNOWN, Device, Site, Typed, known
from pyjvm_torch.ptl.read.pickles import PickledCall
from pyjvm_torch.ptl.read.source import OPERATOR_CALL, STRING, Definition, ScriptSource, arguments

MAX_NESTING = 200

_TOKEN = re.compile(STRING + "|" + OPERATOR_CALL + r"|[][(){},\n]")
_KEYWORD = re.compile(r"\s*(\w+)=")
_LITERAL = re.compile(
    r'\s*(?:(True|False|None)|(-?\d[\d.e+-]{0,30})|"(\w{0,20})"'
    r'|torch\.device\("([\w:]{1,20})"(?:, \w{1,20})?\))\s*'
)
_CUDA = re.compile(r"cuda(:\d+)?")
_LIST = re.compile(r"\s*\[[^][]*\]")
_CONSTANTS = {"True": True, "False": False, "None": None}
_ALIAS = re.compile(r'(\w+) = (?:(\w+)\.(\w+)|getattr\((\w+), "(\w+)"\)|(__torch__[\w.]+))$')
_CALLEE = re.compile(r"\((\w+)\)\.(\w+)\(|(?<![\w.])([\w.]+)\(")
_HEADER = re.compile(r" {0,2}def \w{1,200}\(")
_DECLARATION = re.compile(r"(\w+): (?:Optional\[)?(\w+)")
_NAME = re.compile(r"\s*(\w+)")
_SELF = re.compile(r"\s*def \w+\((\w+):")


class SourceProgram:
    def __init__(self, source: ScriptSource, state: PickledCall, objects: list[PickledCall]) -> None:
        self._source = source
        self._certain: dict[tuple[str, int], str] = {}
        self._visited: set[tuple[str, int]] = set()
        methods = source.methods(state.function)
        for name in sorted(methods, key=lambda name: name != "forward"):
            self._mark_certain(methods[name], state, name)
        self.sites = [site for record in source.records() for site in self._sites_in(record)]
        self.operators = {site.operator for site in self.sites}
        values = [value for site in self.sites for value in (*site.arguments, *site.keywords.values())]
        values += [known(value) for instance in objects for value in instance.attributes.values()]
        self.devices = {value.name for value in values if isinstance(value, Device)}
        if any(site.operator == "aten::device" and UNKNOWN in site.arguments[:1] for site in self.sites):
            self.devices |= {value for value in values if isinstance(value, str) and _CUDA.fullmatch(value)}

    def unavoidable(self, sites: Collection[Site]) -> bool:
        return any(site.method is not None for site in sites)

    def _mark_certain(self, entry: Definition, module: PickledCall, method: str) -> None:
        """Mark the statements that no branch or loop encloses, here and in what they call."""
        pending: list[tuple[Definition, Any]] = [(entry, module)]
        while pending:
            definition, owner = pending.pop()
            if (definition.record, definition.start) in self._visited:
                continue
            self._visited.add((definition.record, definition.start))
            receiver = _SELF.match(definition.text)
            names = {receiver[1]: owner} if receiver else {}
            indent = "  " if definition.text.startswith("def") else "    "
            for statement in re.finditer(rf"^{indent}(\S.*)", definition.text, re.MULTILINE):
                self._certain[definition.record, definition.start + statement.start()] = method
                if alias := _ALIAS.match(statement[1]):
                    parent = names.get(alias[2] or alias[4])
                    attributes = parent.attributes if isinstance(parent, PickledCall) else {}
                    names[alias[1]] = alias[6] or known(attributes.get(alias[3] or alias[5]))
                pending += self._callees(statement[1], names)

    def _callees(self, statement: str, names: dict[str, Any]) -> Iterator[tuple[Definition, Any]]:
        for receiver, method, function in _CALLEE.findall(re.sub(STRING, "", statement)):
            callee = names.get(receiver or function, function)
            if isinstance(callee, PickledCall) and (
                definition := self._source.methods(callee.function).get(method)
            ):
                yield definition, callee
            elif (
                isinstance(callee, str)
                and (found := self._source.find(callee))
                and found.text.startswith("def")
            ):
                yield found, None

    def _sites_in(self, record: str) -> Iterator[Site]:
        text = self._source.text(record)
        statement = 0
        parameters: dict[str, Typed] = {}
        # For each open bracket: the operator that it calls, if any, and where its items start.
        brackets: list[tuple[str | None, list[int]]] = []
        for token in _TOKEN.finditer(text):
            kind = token[0][-1] if token[0][0] != '"' else '"'
            if kind in "([{":
                if not brackets and _HEADER.fullmatch(text, statement, token.end()):
                    declared = filter(None, map(_DECLARATION.match, arguments(text, token.end())[0]))
                    parameters = {each[1]: Typed(each[2]) for each in declared}
                brackets.append((token[2] and f"{token[1] or 'aten'}::{token[2]}", [token.end()]))
                if len(brackets) > MAX_NESTING:
                    raise past_limit(f"{record} is nested more than {MAX_NESTING} deep")
            elif not brackets:
                statement = token.end() if kind == "\n" else statement
            elif kind == ",":
                brackets[-1][1].append(token.end())
            elif kind in ")]}":
                operator, starts = brackets.pop()
                if operator:
                    site = Site(
                        operator, [], {}, 0, self._certain.get((record, statement)), record, statement
                    )
                    _read_arguments(site, text, [*starts, token.end()], parameters)
                    yield site


def _read_arguments(site: Site, text: str, starts: list[int], parameters: dict[str, Typed]) -> None:
    for start, following in zip(starts, starts[1:]):
        end = following - 1
        if keyword := _KEYWORD.match(text, start, end):
            site.keywords[keyword[1]] = _value(text, keyword.end(), end)
        elif (name := _NAME.fullmatch(text, start, end)) and name[1] in parameters:
            site.arguments.append(parameters[name[1]])
        elif end - start > 1 or text[start:end].strip():
            site.arguments.append(_value(text, start, end))
    site.argument_count = len(site.arguments) + len(site.keywords)


def _value(text: str, start: int, end: int) -> Any:
    literal = _LITERAL.fullmatch(text, start, end)
    if not literal:
        return Typed("List") if _LIST.fullmatch(text, start, end) else UNKNOWN
    constant, number, string, device = literal.groups()
    if not number:
        return _CONSTANTS[constant] if constant else Device(device) if device else string
    try:
        return float(number)
    except ValueError:
        return UNKNOWN
