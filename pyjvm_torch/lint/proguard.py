"""Reads ProGuard's rules as R8 does, to tell whether a class or a member is still there under its name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

_COMMENT = re.compile("#.*")
_KEEP = re.compile(
    r"-keep(?P<option>classmember(?:s|names)|classeswithmember(?:s|names)|names|)(?P<modifiers>(?:\s*,\s*\w+)*)"
    r"\s(?P<head>[^{}-]*)(?:\{(?P<members>[^{}]*)\})?"
)
_HEAD = re.compile(
    r"(?s)(?P<before>.*?)(?<![\w.$])(?P<kind>!?@?(?:class|interface|enum))\s+(?P<names>.*?)"
    r"(?:\s(?:extends|implements)\s+(?P<parent>.*))?"
)
_VISIBILITIES = {"public", "protected", "private"}
_FLAGS = {*_VISIBILITIES, "static", "final", "abstract", "native", "volatile", "transient", "synchronized"}
_FLAGS |= {"synthetic", "bridge", "varargs", "strictfp"}
_PRIMITIVES = {"void", "boolean", "byte", "char", "short", "int", "long", "float", "double"}
_WILDCARDS = {"**": r"[^\[]*", "*": r"[^.\[]*", "?": r"[^.]"}
_MAX_WILDCARDS = 6


class Member(NamedTuple):
    """A field, a method or a constructor."""

    # Its modifiers, and its annotations with their "@".
    marks: frozenset[str]
    type: str
    name: str
    # None for a field.
    parameters: tuple[str, ...] | None
    # Whether Java code uses it too, so that it survives shrinking.
    is_used: bool = False

    @classmethod
    def parse(cls, text: str, is_used: bool = False) -> Member:
        """As a rule spells it: ``private native long open(java.lang.String, int)``, or ``<init>()``."""
        head, opening, rest = text.partition("(")
        words = re.sub(r"([@!])\s+", r"\1", head).split()
        marks = frozenset(each for each in words if each.startswith("@") or each.lstrip("!") in _FLAGS)
        type_, name = ["", "", *(each for each in words if each not in marks)][-2:]
        parameters = tuple(re.findall(r"[^\s,]+", rest.partition(")")[0])) if opening else None
        return cls(marks, type_, name, parameters, is_used)


class JavaClass(NamedTuple):
    name: str
    marks: frozenset[str]
    members: Sequence[Member]
    # All that it extends or implements, but for Object.
    parents: Sequence[str] = ()
    is_used: bool = False


class _Rule(NamedTuple):
    # What follows "-keep" in its name, such as "classmembers".
    option: str
    modifiers: str
    marks: frozenset[str]
    kind: str
    names: str
    parent: str
    members: list[Member]

    @property
    def keeps_code(self) -> bool:
        return not self.option.endswith("names") and "allowshrinking" not in self.modifiers

    @property
    def keeps_names(self) -> bool:
        return "allowobfuscation" not in self.modifiers

    def applies_to(self, owner: JavaClass) -> bool:
        parents = [*owner.parents, "java.lang.Object"]
        has_members = (any(_matches(wanted, each) for each in owner.members) for wanted in self.members)
        return (
            # Every class that we ask about is a plain one.
            (self.kind == "class" or (self.kind.startswith("!") and self.kind != "!class"))
            and _has_marks(self.marks, owner.marks)
            and covers(self.names, owner.name)
            and (not self.parent or any(covers(self.parent, each) for each in parents))
            and (not self.option.startswith("classeswithmember") or all(has_members))
        )

    def covers(self, member: Member) -> bool:
        # With no list of members, a rule keeps the constructor that has no parameters.
        is_default = (
            not self.members and not self.option and (member.name, member.parameters) == ("<init>", ())
        )
        return is_default or any(_matches(each, member) for each in self.members)


class Rules:
    def __init__(self, text: str) -> None:
        text = _COMMENT.sub("", text)
        self._rules = list(_rules_in(text))
        self._renames = not re.search(r"-dontobfuscate\b", text)
        self._shrinks = not re.search(r"-dontshrink\b", text)

    def lost(self, classes: Sequence[JavaClass]) -> Iterator[str]:
        """The names of those classes, and of those of their members, that R8 removes or renames."""
        own = {each.name: [rule for rule in self._rules if rule.applies_to(each)] for each in classes}
        in_descriptors = {
            name.rstrip("[]")
            for each in classes
            for member in each.members
            if any("includedescriptorclasses" in r.modifiers and r.covers(member) for r in own[each.name])
            for name in (member.type, *(member.parameters or ()))
        }
        for each in classes:
            rules = [rule for rule in own[each.name] if not rule.option.startswith("classmember")]
            if not self._survives(rules, each.is_used, has_name=each.name in in_descriptors):
                yield each.name
                continue
            for member in each.members:
                if not self._survives(
                    [rule for rule in own[each.name] if rule.covers(member)], member.is_used
                ):
                    yield f"{each.name}.{member.name}"

    def _survives(self, rules: list[_Rule], is_used: bool, has_name: bool = False) -> bool:
        is_there = not self._shrinks or any(each.keeps_code or is_used for each in rules) or has_name
        return is_there and (has_name or not self._renames or any(each.keeps_names for each in rules))


def _rules_in(text: str) -> Iterator[_Rule]:
    for rule in _KEEP.finditer(text):
        if head := _HEAD.fullmatch(re.sub(r"""['"]""", "", rule["head"]).strip()):
            members = [Member.parse(each) for each in (rule["members"] or "").split(";") if each.strip()]
            marks = Member.parse(head["before"]).marks
            parent = head["parent"] or ""
            yield _Rule(
                rule["option"], rule["modifiers"], marks, head["kind"], head["names"], parent, members
            )


def _has_marks(wanted: frozenset[str], marks: frozenset[str]) -> bool:
    """Of several visibilities, any one will do."""
    visibilities = wanted & _VISIBILITIES
    return (not visibilities or not visibilities.isdisjoint(marks)) and all(
        any(covers(each[1:], mark[1:]) for mark in marks if mark.startswith("@"))
        if each.startswith("@")
        else (each.lstrip("!") in marks) != each.startswith("!")
        for each in wanted - visibilities
    )


def _matches(wanted: Member, member: Member) -> bool:
    is_field = member.parameters is None
    if not _has_marks(wanted.marks, member.marks):
        return False
    if not wanted.type and wanted.parameters is None:
        return wanted.name in ("*", "<fields>" if is_field else "<methods>")
    if (wanted.parameters is None) != is_field or not _pattern(wanted.name).fullmatch(member.name):
        return False
    patterns, types = [wanted.type or "***", *(wanted.parameters or ())], [member.type or "void"]
    types += member.parameters or ()
    if "..." in patterns:
        types, patterns = types[: patterns.index("...")], patterns[: patterns.index("...")]
    return len(patterns) == len(types) and all(map(_is_type, patterns, types))


def _is_type(pattern: str, name: str) -> bool:
    if name in _PRIMITIVES:
        return pattern in ("***", name) or (pattern == "%" and name != "void")
    return pattern == "***" or bool(_pattern(pattern).fullmatch(name))


def covers(class_filter: str, class_name: str) -> bool:
    """In ProGuard's filters the first match decides, and a single star stops at a dot."""
    for name in "".join(class_filter.split()).split(","):
        if name == "*" or _pattern(name.lstrip("!")).fullmatch(class_name):
            return not name.startswith("!")
    return False


@cache
def _pattern(name: str) -> re.Pattern[str]:
    parts = re.split(r"(\*\*|\*|\?)", re.sub(r"\*{3,}", "**", name), maxsplit=_MAX_WILDCARDS)
    return re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts))
