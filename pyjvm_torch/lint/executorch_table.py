"""What each ExecuTorch release's classes have, read from the sources that pytest compiles apps against."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from pyjvm_torch.project.calls import CLASSES, ancestors, name_of, parameters_of, parts
from pyjvm_torch.project.source import Source, text_of
from pyjvm_torch.targets import Family, Target
from pyjvm_torch.toolchain import executorch_api

PACKAGE = "org.pytorch.executorch"
NO_RESULT = "void"
# The newest release whose source we have read. Later ones are taken to be as it is.
NEWEST_READ = "1.4.1"

# The AAR's classes that have no desktop form, each with the first release that has it.
_DEVICE_ONLY = {"BackendOptionsMap": "1.5.1"}
_FUNCTIONS = ("method_declaration", "function_declaration")
_VALUES = ("field_declaration", "property_declaration", "class_parameter")
_MAX_ARGUMENTS = 255


class Member(NamedTuple):
    # How many arguments a call may have; None for a field or a property.
    arguments: range | None
    # The name of its type, or of its elements' type.
    result: str
    # See ``container_type``.
    first_parameter: str = ""


# By the name of the class, with no package, and then of the member.
Members = dict[tuple[str, str], list[Member]]


def releases() -> list[Target]:
    return [Target(Family.EXECUTORCH, release) for release in Family.EXECUTORCH.releases]


@functools.cache
def classes(target: Target) -> frozenset[str]:
    """The qualified names of its top-level classes."""
    own = {source.qualify(name) for source in _sources(target) for name in source.declared_types}
    return frozenset(
        own | {f"{PACKAGE}.{name}" for name, first in _DEVICE_ONLY.items() if not target.older_than(first)}
    )


@functools.cache
def members(target: Target, *, from_kotlin: bool) -> Members:
    """The public members, as a caller in Java or in Kotlin spells them."""
    found: Members = {}
    for source in _sources(target):
        for node in filter(_is_public, source.nodes(*_FUNCTIONS, *_VALUES)):
            owner = next((name_of(each) for each in ancestors(node) if each.type in CLASSES), "")
            for name, member in _spellings(node, in_kotlin=source.is_kotlin, from_kotlin=from_kotlin):
                found.setdefault((owner, name), []).append(member)
    return found


def type_name(node: Node | None) -> str:
    """Of a type, or of an array's elements, with no package."""
    names = re.findall(r"\w+", text_of(node)) if node else []
    return names[-1] if names else ""


def container_type(text: str) -> str:
    """Kotlin's name for the array or buffer of numbers that a type or an expression starts with, if any."""
    numbers = "byte|short|int|long|float|double"
    found = re.match(rf"(?:new |java\.nio\.)?({numbers})(?:\s*\[|Array(?:Of)?\b|(Buffer)\b)", text, re.I)
    return found[1].title() + (found[2] or "Array") if found else ""


def declared_type(declaration: Node) -> Node | None:
    written = (
        each for each in parts(declaration) if each.type in ("user_type", "nullable_type", "catch_type")
    )
    return declaration.child_by_field_name("type") or next(written, None)


@functools.cache
def _sources(target: Target) -> list[Source]:
    sources = []
    for path, text in executorch_api.texts(target).items():
        sources.append(Source(path))
        sources[-1].text = text
    return sources


def _modifiers(node: Node) -> str:
    return " ".join(text_of(each) for each in parts(node) if each.type == "modifiers")


def _is_public(node: Node) -> bool:
    if node.type in ("method_declaration", "field_declaration"):
        return "public" in _modifiers(node) or bool(node.parent and node.parent.type == "interface_body")
    is_member = bool(node.parent and node.parent.type.endswith("class_body")) or any(
        each.type in ("val", "var") for each in node.children if node.type == "class_parameter"
    )
    return is_member and not re.search("private|internal|protected", _modifiers(node))


def _spellings(node: Node, *, in_kotlin: bool, from_kotlin: bool) -> Iterator[tuple[str, Member]]:
    if node.type in _FUNCTIONS:
        name, result = name_of(node), type_name(declared_type(node)) or NO_RESULT
        arguments = _argument_counts(node)
        yield name, Member(arguments, result, _first_parameter(node))
        # Kotlin sees a getter as a property too, but only if it is written in Java.
        if from_kotlin and not in_kotlin and 0 in arguments and re.match("(get|is)[A-Z]", name):
            yield re.sub("^get(.)", lambda first: first[1].lower(), name), Member(None, result)
        return
    variable = next((each for each in parts(node) if each.type.startswith("variable_decl")), node)
    name = next(text_of(each) for each in parts(variable) if each.type == "identifier")
    result = type_name(declared_type(variable) or declared_type(node))
    if from_kotlin or not in_kotlin or re.search("JvmField|const", _modifiers(node)):
        yield name, Member(None, result)
    elif renamed := re.search(r'JvmName\("(\w+)"', _modifiers(node)):
        yield renamed[1], Member(range(1), result)
    else:
        yield (
            name if re.match("is[A-Z]", name) else f"get{name[0].upper()}{name[1:]}",
            Member(range(1), result),
        )


def _first_parameter(function: Node) -> str:
    written = next(each for each in parts(function) if each.type.endswith("_parameters"))
    first = next(filter(None, map(declared_type, parts(written))), None)
    return container_type(text_of(first)) if first else ""


def _argument_counts(function: Node) -> range:
    defaults = list(parameters_of(function).values())
    written = next(text_of(each) for each in parts(function) if each.type.endswith("_parameters"))
    if "..." in written or "vararg" in written:
        return range(len(defaults) - ("vararg" in written), _MAX_ARGUMENTS)
    return range(defaults.count(None), len(defaults) + 1)
