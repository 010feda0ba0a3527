"""Reads the TorchScript source under ``code/``.

It is printed by a program, in a fixed layout, and is not always valid Python. Patterns read it many times
faster than ``ast`` would, and only the parts that are asked for.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pyjvm_torch.ptl.read.archive import Archive

STRING = r'"(?:[^"\\\n]|\\.)*"?'
# Captures the namespace, which is absent for aten, and the name.
OPERATOR_CALL = r"(?<![\w.])(?:torch|ops\.(\w+))\.(\w+)\("

_TOP_LEVEL = re.compile(r"^(?:class|def) (\w+)", re.MULTILINE)
_METHOD = re.compile(r"^  def (\w+)\(", re.MULTILINE)
_FIELD = re.compile(r"^  (\w+) : (.+)", re.MULTILINE)
_PUNCTUATION = re.compile(STRING + r"|[][(){},]")
_RESULT = re.compile(r" -> (.+):$", re.MULTILINE)


class Definition(NamedTuple):
    """A class, function or method: ``text`` lies at ``start`` in the decoded ``record``."""

    record: str
    start: int
    text: str


class Signature(NamedTuple):
    # Each as printed, such as "n: int=3".
    parameters: list[str]
    returns: str


class ScriptSource:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._definitions: dict[str, dict[str, Definition]] = {}
        self._methods: dict[str, dict[str, Definition]] = {}

    def records(self) -> list[str]:
        return [name for name in self._archive if name.startswith("code/") and name.endswith(".py")]

    def text(self, record: str) -> str:
        return self._archive[record].decode(errors="surrogateescape")

    def operators(self) -> set[str]:
        return {f"{namespace or 'aten'}::{name}" for namespace, name in self.search(OPERATOR_CALL) if name}

    def native_classes(self) -> set[str]:
        return set(self.search(r"__torch__\.torch\.classes\.(\w+\.\w+)")) - {""}

    def search(self, pattern: str) -> list[Any]:
        """The groups of each match outside strings, and empty ones for each string."""
        return [
            found
            for record in self.records()
            for found in re.findall(f"{STRING}|{pattern}", self.text(record))
        ]

    def find(self, qualified_name: str) -> Definition | None:
        module, _, name = qualified_name.rpartition(".")
        record = f"code/{module.replace('.', '/')}.py"
        if record not in self._archive:
            return None
        if record not in self._definitions:
            self._definitions[record] = dict(_split(Definition(record, 0, self.text(record)), _TOP_LEVEL))
        return self._definitions[record].get(name)

    def methods(self, class_name: str) -> dict[str, Definition]:
        if class_name not in self._methods:
            definition = self.find(class_name)
            self._methods[class_name] = dict(_split(definition, _METHOD)) if definition else {}
        return self._methods[class_name]

    def fields(self, class_name: str) -> dict[str, str]:
        definition = self.find(class_name)
        return dict(_FIELD.findall(definition.text)) if definition else {}

    def named_tuple(self, class_name: str) -> str | None:
        """The class in bytecode's spelling of a NamedTuple, if it is one."""
        definition = self.find(class_name)
        if not definition or not re.match(r"class \w+\(NamedTuple\)", definition.text):
            return None
        fields = ", ".join(f"[{name}, {type_}]" for name, type_ in self.fields(class_name).items())
        return f"{class_name}[NamedTuple, [{fields}]]"


def _split(whole: Definition, header: re.Pattern[str]) -> Iterator[tuple[str, Definition]]:
    headers = list(header.finditer(whole.text))
    ends = [match.start() for match in headers[1:]] + [len(whole.text)]
    for match, end in zip(headers, ends):
        yield match[1], Definition(whole.record, whole.start + match.start(), whole.text[match.start() : end])


def signature(method: Definition) -> Signature:
    parameters, end = arguments(method.text, method.text.index("(") + 1)
    result = _RESULT.match(method.text, end)
    return Signature(parameters, result[1] if result else "Any")


def arguments(text: str, start: int) -> tuple[list[str], int]:
    """Split the list that starts just after an opening bracket. Also gives the offset after its end."""
    items, depth, end = [], 0, len(text)
    for match in _PUNCTUATION.finditer(text, start):
        token = match[0]
        if token in "([{":
            depth += 1
        elif depth and token in ")]}":
            depth -= 1
        elif not depth and token in ",)]}":
            items.append(text[start : match.start()].strip())
            start = match.end()
            if token != ",":
                end = start
                break
    return [item for item in items if item], end
