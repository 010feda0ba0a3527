"""The calls, assignments and functions in a source's tree, in one form for Java and Kotlin."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from tree_sitter import Node

from pyjvm_torch.project.source import Source, descendants, text_of

CALLS = ("method_invocation", "object_creation_expression", "call_expression", "enum_entry")
FUNCTIONS = ("method_declaration", "constructor_declaration", "function_declaration", "secondary_constructor")
CLASSES = ("class_declaration", "object_declaration", "interface_declaration", "enum_declaration")
CATCHES = ("catch_clause", "catch_block")

_PARAMETERS = ("formal_parameter", "parameter", "class_parameter")


class SourceCall(NamedTuple):
    node: Node
    receiver: Node | None
    # The method's name, or the class of a constructor.
    callee: Node
    arguments: list[Node]
    # The name before each Kotlin argument, or nothing.
    labels: list[str]

    @property
    def name(self) -> str:
        return text_of(self.callee)


class Assignment(NamedTuple):
    name: str
    value: Node | None
    declares: bool
    node: Node


def parts(node: Node) -> list[Node]:
    return [each for each in node.named_children if not each.type.endswith("comment")]


def selection(node: Node) -> tuple[Node | None, Node]:
    """``a.b`` as ``a`` and ``b``. Anything else has no owner."""
    if node.type in ("field_access", "navigation_expression", "scoped_type_identifier"):
        return parts(node)[0], parts(node)[-1]
    return None, node


def call_at(node: Node) -> SourceCall | None:
    if node.type not in CALLS:
        return None
    field = node.child_by_field_name
    receiver, callee = selection(field("name") or field("type") or parts(node)[0])
    if callee.type == "unary_expression":
        callee = parts(callee)[-1]  # The Kotlin grammar reads `!f()` as `(!f)()`.
    lists = [each for each in parts(node) if each.type in ("argument_list", "value_arguments")]
    arguments = [
        parts(each) if each.type == "value_argument" else [each] for given in lists for each in parts(given)
    ]
    labels = [text_of(each[0]) if len(each) > 1 else "" for each in arguments if each]
    return SourceCall(
        node, field("object") or receiver, callee, [each[-1] for each in arguments if each], labels
    )


def calls_in(source: Source) -> list[SourceCall]:
    return list(filter(None, map(call_at, source.nodes(*CALLS))))


def assignments_in(source: Source) -> Iterator[Assignment]:
    for node in source.nodes("assignment_expression", "assignment"):
        yield Assignment(text_of(selection(parts(node)[0])[1]), parts(node)[-1], False, node)
    for node in source.nodes("variable_declarator"):
        yield Assignment(text_of(parts(node)[0]), node.child_by_field_name("value"), True, node)
    for node in source.nodes("variable_declaration"):
        # What follows a Kotlin declaration is its value, delegate or getter.
        is_property = node.parent and node.parent.type == "property_declaration"
        yield Assignment(
            text_of(parts(node)[0]), node.next_named_sibling if is_property else None, True, node
        )


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        yield (node := node.parent)


def function_of(node: Node) -> Node:
    """The nearest function around it, or else the nearest class, or else the file."""
    *inner, root = ancestors(node)
    return next((each for each in inner if each.type in (*FUNCTIONS, *CLASSES)), root)


def name_of(declaration: Node) -> str:
    """Of a function or class. A constructor has that of its class."""
    names = (each.child_by_field_name("name") for each in chain([declaration], ancestors(declaration)))
    return next((text_of(name) for name in names if name), "")


def is_called_by_name_only(function: Node) -> bool:
    """False for one that Android, a layout or a library may call, and for anything but a plain function."""
    if function.type not in ("method_declaration", "function_declaration"):
        return False
    head = text_of(function).partition("{")[0]
    holder = function_of(function)
    # Java needs no mark on a method that overrides another.
    may_override = re.search(r"\b(public|protected)\b(?!\s+static)", head) and (
        supertypes_of(holder) or (function.parent and function.parent.parent != holder)
    )
    return not may_override and not re.search(r"@|\b(override|operator|View)\b", head)


def parameters_of(declaration: Node) -> dict[str, Node | None]:
    """Each parameter of a function or Kotlin class, with its default."""
    holders = [
        each for each in parts(declaration) if each.type.endswith(("_parameters", "primary_constructor"))
    ]
    found: dict[str, Node | None] = {}
    for node in (each for holder in holders for each in descendants(holder) if each.type in _PARAMETERS):
        name = node.child_by_field_name("name") or next(
            (p for p in parts(node) if p.type == "identifier"), node
        )
        signs = [each for each in (*node.children, node.next_sibling) if each and each.type == "="]
        found[text_of(name)] = signs[0].next_named_sibling if signs else None
    return found


def takes(function: Node, call: SourceCall, source: Source) -> bool:
    """Whether a function of ``source`` has parameters for the call's arguments, and defaults for the rest."""
    parameters = parameters_of(function)
    if not source.is_kotlin or len(call.arguments) >= len(parameters):
        return len(call.arguments) == len(parameters)
    given = {label or position for label, position in zip(call.labels, parameters, strict=False)}
    following = call.node.next_named_sibling
    given.update(list(parameters)[-1:] if following and following.type == "annotated_lambda" else ())
    # An override's defaults are those of the function that it overrides.
    may_need_none = re.search(r"\b(override|vararg)\b", text_of(function).partition(")")[0])
    return bool(may_need_none) or all(default or name in given for name, default in parameters.items())


def types_of(receiver: Node, source: Source) -> set[str]:
    """The classes that the file declares or constructs it with. Empty where it does not say."""
    if created := call_at(receiver):
        return {created.name} if created.name[:1].isupper() else set()
    name = re.escape(text_of(selection(receiver)[1]))
    if not source.is_kotlin:
        return set(re.findall(rf"\b([A-Z]\w+)\s+{name}\s*[=;,)]", source.text))
    declarations = rf"\b{name}\s*:\s*([A-Z]\w+)|\bva[lr]\s+{name}\b(?!\s*:)(?:\s*=\s*([A-Z]\w+)\()?"
    found = {"".join(each) for each in re.findall(declarations, source.text)}
    return set() if "" in found else found


def supertypes_of(declaration: Node) -> list[str]:
    kinds = ("superclass", "super_interfaces", "extends_interfaces", "delegation_specifiers")
    return re.findall(
        r"\b[A-Z]\w*", " ".join(text_of(each) for each in parts(declaration) if each.type in kinds)
    )


def results_of(function: Node) -> Iterator[Node]:
    for node in descendants(function):
        if node.type in ("return_statement", "return_expression") or (
            node.type == "function_body" and node.children[0].type == "="
        ):
            yield from parts(node)[-1:]
