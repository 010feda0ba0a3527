"""Uses of ExecuTorch's classes and members that do not compile against the app's release."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from pyjvm_torch.findings import Finding
from pyjvm_torch.lint import executorch_table as table
from pyjvm_torch.project.calls import (
    ancestors,
    assignments_in,
    call_at,
    calls_in,
    name_of,
    parameters_of,
    parts,
    selection,
)
from pyjvm_torch.project.source import Source, descendants, line_of, text_of
from pyjvm_torch.targets import Target
from pyjvm_torch.toolchain.executorch_api import FIRST_IN_KOTLIN, is_kotlin

_DECLARATIONS = (
    *("formal_parameter", "catch_formal_parameter", "resource", "enhanced_for_statement"),
    *("parameter", "class_parameter", "catch_block"),
)
# Each has the type of its first part, since an array counts as its elements.
_TRANSPARENT = (
    *("parenthesized_expression", "unary_expression", "array_access", "index_expression"),
    *("property_delegate", "annotated_lambda"),
)
# Kotlin's functions that return their block's result, and those that return their receiver or its element.
_RETURN_BLOCK = ("lazy", "remember", "run", "withContext", "runBlocking", "synchronized")
_RETURN_RECEIVER = ("also", "apply", "get", "getOrNull", "first", "firstOrNull", "last", "single")
# What code that was moved from PyTorch Mobile may still call.
_OF_MOBILE = re.compile(
    r"Module\.runMethod|Tensor\.memoryFormat"
    r"|EValue\.((to|is)(Tuple|Long|Null|\w*List|Dict\w+Key)|(tuple|list|dict\w+Key)From|optionalNull)"
)
# Where a call's result is needed. Kotlin lets a function with none be assigned, passed and returned.
_NEED_A_RESULT = (
    *("binary_expression", "variable_declarator", "assignment_expression", "return_statement"),
    *("argument_list", "ternary_expression", "switch_expression"),
)
_SUPERTYPE_LISTS = (
    "delegation_specifiers",
    "superclass",
    "super_interfaces",
    "extends_interfaces",
    "type_list",
)
_REFERENCES = ("method_reference", "callable_reference")
_MAX_DEPTH = 20


class MemberUse(NamedTuple):
    owner: str
    name: str
    # None for a field or a property.
    arguments: int | None
    line: int
    from_kotlin: bool
    needs_result: bool = False
    names_arguments: bool = False
    # Its type, if that is known to be an array or a buffer.
    first_argument: str = ""
    # False for an override that may be of another supertype's method.
    is_certain: bool = True
    # As in ``Module::close``, which any overload may serve.
    is_reference: bool = False

    def found_in(self, target: Target) -> list[table.Member]:
        named = table.members(target, from_kotlin=self.from_kotlin).get((self.owner, self.name), [])
        if self.is_reference:
            return named
        if self.arguments is None:
            return [each for each in named if each.arguments is None]
        fitting = [each for each in named if self.arguments in (each.arguments or ())]
        return [each for each in fitting if self.first_argument in ("", each.first_parameter)]

    def compiles_for(self, target: Target) -> bool:
        results = {each.result for each in self.found_in(target)}
        usable = results - {table.NO_RESULT} if self.needs_result else results
        return bool(usable) and (is_kotlin(target) or not self.names_arguments)


def judge_class(name: str, target: Target, *, is_certain: bool) -> Finding | None:
    """``name`` is qualified, and may go on with members. It is not certain if a star import gave it."""
    if not (found := re.match(rf"{table.PACKAGE}(?:\.[a-z]\w*)*\.[A-Z]\w*", name)):
        return None
    name = found[0]
    if name in table.classes(target):
        return None
    short = name.removeprefix(f"{table.PACKAGE}.")
    if finding := _of_other_releases(short, lambda each: name in table.classes(each), target):
        return finding
    if not is_certain:
        return None
    if target.release == table.NEWEST_READ or target.older_than(table.NEWEST_READ):
        return Finding("missing-api", f"{target.coordinate} has no class {short}.", "Check the name.")
    cause = f"No release up to {table.NEWEST_READ} has a class {short}, and those of {target} are not known."
    return Finding("missing-api", cause, "Check that the app compiles.", "warning")


def judge_member(use: MemberUse, target: Target) -> Finding | None:
    """A member that neither library has is left to the compiler: it may be inherited, or an extension."""
    if use.compiles_for(target):
        return None
    what = f"{use.owner}.{use.name}"
    if _OF_MOBILE.fullmatch(what):
        cause = f"{what} is PyTorch Mobile's, and the app ships {target}."
        return Finding(
            "missing-api", cause, "`pyjvm-torch inspect MODEL` prints the Java that calls a model."
        )
    if use.first_argument and not use.found_in(target):
        what += f" for a {use.first_argument}"
    elif not use.found_in(target):
        count = {0: "()", 1: " with one argument", None: ""}.get(
            use.arguments, f" with {use.arguments} arguments"
        )
        what += count
    else:
        what = f"A named argument of {what}" if use.names_arguments else f"The result of {what}"
    finding = _of_other_releases(what, use.compiles_for, target, _other_spelling(use, target))
    if finding and not use.is_certain:
        cause = f"{finding.cause} This override compiles only if another supertype has the method."
        return Finding("missing-api", cause, finding.fix, "warning")
    return finding


def _of_other_releases(
    what: str, has: Callable[[Target], bool], target: Target, fix: str = ""
) -> Finding | None:
    others = [each.release for each in table.releases() if has(each)]
    if not others:
        return None
    if target.older_than(others[0]):
        cause, otherwise = f"{what} came in {others[0]}", f"Upgrade to {others[0]}, or do without it."
    else:
        cause, otherwise = f"{what} compiles only up to {others[-1]}", "Do without it."
    return Finding("missing-api", f"{cause}, and the app ships {target}.", fix or otherwise)


def _other_spelling(use: MemberUse, target: Target) -> str:
    if use.needs_result and use.found_in(target):
        return "It now throws in place of returning an error code, so catch ExecutorchRuntimeException."
    if use.arguments is None:
        other = use._replace(name=f"get{use.name[0].upper()}{use.name[1:]}", arguments=0)
    else:
        other = use._replace(name=re.sub("^get(.)", lambda first: first[1].lower(), use.name), arguments=None)
    if not (use.from_kotlin and other.found_in(target)):
        return ""
    spelling = other.name if other.arguments is None else f"{other.name}()"
    return f"From {FIRST_IN_KOTLIN.rpartition('.')[0]} the classes are Kotlin. Write {spelling}."


class Uses:
    """Finds members by the declared types in one file. A name that has two types there has none."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._newest = table.releases()[-1]
        # For each name, the type and the first value of each declaration.
        self._declared: dict[str, list[tuple[Node | None, Node | None]]] = defaultdict(list)
        self._types: dict[str, str] = {}
        for node in source.nodes(*_DECLARATIONS):
            name = node.child_by_field_name("name") or next(
                (p for p in parts(node) if p.type == "identifier"), None
            )
            if name and not _is_bare_resource(node):
                self._declared[text_of(name)].append(
                    (table.declared_type(node), node.child_by_field_name("value"))
                )
        for node in source.nodes("lambda_expression", "instanceof_expression"):
            # Java names these with no type of their own.
            names = node.child_by_field_name("parameters") or node.child_by_field_name("name")
            if names and names.type != "formal_parameters":
                for untyped in parts(names) or [names]:
                    self._declared[text_of(untyped)].append((None, None))
        for each in assignments_in(source):
            if each.declares:
                holder = each.node if source.is_kotlin else each.node.parent
                value = each.value or _array_behind(each.node)
                self._declared[each.name].append((holder and table.declared_type(holder), value))

    def __iter__(self) -> Iterator[MemberUse]:
        source, callees = self._source, set()
        for call in calls_in(source):
            callees.add(call.callee)
            if call.receiver and (owner := self._type_of(call.receiver)):
                # Kotlin's `use` closes its receiver.
                name, count = ("close", 0) if call.name == "use" else (call.name, len(call.arguments))
                needs_result = name != "close" and _needs_result(call.node)
                use = MemberUse(owner, name, count, line_of(call.callee), source.is_kotlin, needs_result)
                first = self._container_type(call.arguments[0]) if count and not call.labels[0] else ""
                yield use._replace(names_arguments=any(call.labels), first_argument=first)
        for node in source.nodes("field_access", "navigation_expression", *_REFERENCES):
            if len(parts(node)) < 2:
                continue
            receiver, *_, member = parts(node)
            if member not in callees and (owner := self._type_of(receiver)):
                use = MemberUse(owner, text_of(member), None, line_of(member), source.is_kotlin)
                yield use._replace(is_reference=any(each.type == "::" for each in node.children))
        for node in source.nodes("resource"):
            if owner := self._type_of(node.child_by_field_name("name") or parts(node)[0]):
                yield MemberUse(owner, "close", 0, line_of(node), from_kotlin=False)
        yield from self._overrides()

    def _overrides(self) -> Iterator[MemberUse]:
        for body in self._source.nodes("class_body", "interface_body"):
            supertypes = _supertypes(body.parent) if body.parent else []
            # Kotlin writes a constructor's arguments, or a delegate, after the name.
            names = (re.split(r"[^\w.]", text_of(each))[0] for each in supertypes)
            for owner in filter(None, map(self._class_named, names)):
                for method in filter(_is_override, parts(body)):
                    count, line = len(parameters_of(method)), line_of(method)
                    use = MemberUse(owner, name_of(method), count, line, self._source.is_kotlin)
                    yield use._replace(is_certain=len(supertypes) == 1)

    def _type_of(self, node: Node, depth: int = 0) -> str:
        """The name of one of ExecuTorch's classes, for an object or for the class itself; or else nothing."""
        if depth > _MAX_DEPTH:
            return ""
        if node.type in _TRANSPARENT:
            return self._type_of(parts(node)[0], depth + 1)
        if node.type == "lambda_literal":
            return self._type_of(parts(node)[-1], depth + 1) if parts(node) else ""
        call = call_at(node)
        if call and (call_at(call.callee) or call).name in _RETURN_BLOCK:
            return self._type_of(parts(node)[-1], depth + 1)
        if call and call.receiver and call.name in _RETURN_RECEIVER:
            return self._type_of(call.receiver, depth + 1)
        receiver, name = (call.receiver, call.callee) if call else selection(node)
        # A call that is named as a class is its constructor.
        if named := self._class_named(call.name if call else text_of(node)):
            return named
        if receiver and text_of(receiver) != "this":
            key = self._type_of(receiver, depth + 1), text_of(name)
            tables = (table.members(self._newest, from_kotlin=each) for each in (False, True))
            return _only({member.result for each in tables for member in each.get(key, ())})
        return "" if call else self._type_of_variable(text_of(name), depth)

    def _type_of_variable(self, name: str, depth: int) -> str:
        if name not in self._types:
            # Its first value may name it again.
            self._types[name] = ""
            self._types[name] = _only({self._declared_class(*each, depth) for each in self._declared[name]})
        return self._types[name]

    def _declared_class(self, written: Node | None, value: Node | None, depth: int) -> str:
        if written and text_of(written) != "var":
            return self._class_named(re.sub(r"^Array<|[>?\[\]]", "", text_of(written)))
        return self._type_of(value, depth + 1) if value else ""

    def _container_type(self, argument: Node) -> str:
        declarations = self._declared.get(text_of(argument), [(None, argument)])
        return _only({_container_type(*each) for each in declarations})

    def _class_named(self, text: str) -> str:
        meanings = self._source.meanings(tuple(text.split("."))) if re.fullmatch(r"[\w.]+", text) else ()
        known = table.classes(self._newest)
        return next((each.rpartition(".")[2] for each in meanings if each in known), "")


def _only(types: set[str]) -> str:
    return types.pop() if len(types) == 1 else ""


def _container_type(written: Node | None, value: Node | None) -> str:
    if written and text_of(written) != "var":
        return table.container_type(text_of(written))
    call = value and call_at(value)
    # What a constructor returns is plain from its name; what a method returns is not.
    is_made = value and (value.type == "array_creation_expression" or (call and not call.receiver))
    return table.container_type(text_of(value)) if value and is_made else ""


def _array_behind(variable: Node) -> Node | None:
    """What a Kotlin variable is an element of, in ``val (a, b) = array`` or ``for (a in array)``."""
    group = variable.parent
    if group and group.type == "multi_variable_declaration":
        is_property = group.parent and group.parent.type == "property_declaration"
        return group.next_named_sibling if is_property else None
    return variable.next_named_sibling if group and group.type == "for_statement" else None


def _needs_result(value: Node) -> bool:
    user = next(each for each in ancestors(value) if each.type != "parenthesized_expression")
    if user.type == "property_declaration":
        return _holds_a_number(user)
    # Kotlin's `module?.loadMethod(name)` tells whether there is a module.
    tests_for_null = any(text_of(each) in ("?:", "null") for each in user.children)
    return user.type in _NEED_A_RESULT and not (tests_for_null and user.type == "binary_expression")


def _holds_a_number(declaration: Node) -> bool:
    """Whether a Kotlin variable is declared as an Int, or is compared with a number later in its block."""
    variable = next((each for each in parts(declaration) if each.type == "variable_declaration"), None)
    if not variable or not declaration.parent:
        return False
    if written := table.declared_type(variable):
        return table.type_name(written) == "Int"
    comparison = re.compile(
        rf"{re.escape(text_of(variable))}\s*([=!<>]=|[<>])\s*(-?\d\w*|[\w.]*\b[A-Z_]{{2,}})"
    )
    later = (each for each in descendants(declaration.parent) if each.start_byte >= declaration.end_byte)
    return any(each.type == "binary_expression" and comparison.fullmatch(text_of(each)) for each in later)


def _supertypes(declaration: Node) -> list[Node]:
    if declaration.type == "object_creation_expression":
        return declaration.children_by_field_name("type")
    lists = (each for each in parts(declaration) if each.type in _SUPERTYPE_LISTS)
    return [each for written in lists for each in _supertypes(written) or parts(written)]


def _is_override(member: Node) -> bool:
    modifiers = (each for group in parts(member) if group.type == "modifiers" for each in parts(group))
    is_marked = any(text_of(each) in ("override", "@Override") for each in modifiers)
    return is_marked and member.type in ("method_declaration", "function_declaration")


def _is_bare_resource(node: Node) -> bool:
    return node.type == "resource" and not node.child_by_field_name("name")
