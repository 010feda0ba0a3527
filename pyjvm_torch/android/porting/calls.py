"""The edits that fit a call of the old model to the flat inputs and outputs of the new one."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from tree_sitter import Node

from pyjvm_torch.android.porting.edits import Edit
from pyjvm_torch.lint.loads import Loads
from pyjvm_torch.migration.signature import Fixed, FlatMethod, Layout, Slot, scalar_kind, slots_in
from pyjvm_torch.project import calls
from pyjvm_torch.project.calls import SourceCall, ancestors, call_at, parts, selection
from pyjvm_torch.project.flow import Flow, SourcePlace
from pyjvm_torch.project.source import Source, descendants, text_of

_OPENERS = ("toTuple", "toList", "toTensorList", "toDictStringKey", "toDictLongKey")
_PACKERS = ("tupleFrom", "listFrom")
# What stands before and after an output, in place of each of IValue's getters.
_READERS = {
    "toLong": ("", ".toTensor().getDataAsLongArray()[0]"),
    "toDouble": ("", ".toTensor().getDataAsDoubleArray()[0]"),
    "toBool": ("(", ".toTensor().getDataAsUnsignedByteArray()[0] > 0)"),
    "toLongList": ("", ".toTensor().getDataAsLongArray()"),
    "toDoubleList": ("", ".toTensor().getDataAsDoubleArray()"),
    "toStr": ("new String(", ".toTensor().getDataAsUnsignedByteArray())"),
}
# In Java and in Kotlin, what stands before and after a number to make a tensor of it.
_TENSORS = {
    "int": [
        ("fromBlob(new long[] {", "}, new long[0])"),
        ("fromBlob(longArrayOf((", ").toLong()), LongArray(0))"),
    ],
    "float": [
        ("fromBlob(new double[] {", "}, new long[0])"),
        ("fromBlob(doubleArrayOf((", ").toDouble()), LongArray(0))"),
    ],
    "bool": [
        ("fromBlobUnsigned(new byte[] {(byte) ((", ") ? 1 : 0)}, new long[0])"),
        ("fromBlobUnsigned(byteArrayOf(if (", ") 1 else 0), LongArray(0))"),
    ],
}
_BINDINGS = ("variable_declarator", "variable_declaration", "assignment", "assignment_expression")
_OVERWRITTEN = "The next call overwrites these outputs, so read or copy them first."
_BY_HAND = "Change this by hand, or use the class that --wrapper writes."

Edits = Iterator[tuple[Source, Edit]]


def call_edits(
    source: Source,
    flow: Flow,
    loads: Loads,
    copies: Collection[Path],
    methods: Mapping[str, FlatMethod],
    makes_nhwc: bool,
) -> Edits:
    """``makes_nhwc`` says whether any of the app's code makes channels-last tensors."""
    if "forward" not in source.text and "runMethod" not in source.text:
        return
    traced = {call.node: found for call, found in loads.calls_on_models(source)}
    for call in flow.calls_in(source):
        takes_values = "IValue" in source.text and call.receiver and not _is_own(flow, source, call)
        if call.name not in ("forward", "runMethod") or not (call.node in traced or takes_values):
            continue
        names, arguments = ["forward"], call.arguments
        if call.name == "runMethod" and arguments:
            yield source, Edit(call.callee.start_byte, call.callee.end_byte, "execute")
            names, arguments = flow.texts(SourcePlace(source, arguments[0])), arguments[1:]
        files = {file for load in traced.get(call.node, ()) for file in load.files}
        if files and files.isdisjoint(copies):
            yield (
                source,
                _note(call.callee, "This runs another model. Migrate that one to see how it changes."),
            )
        elif len(names) != 1 or names[0] not in methods:
            yield source, _note(call.callee, f"The new model has only these methods: {', '.join(methods)}.")
        else:
            flat = methods[names[0]]
            yield from _arguments(flow, SourcePlace(source, call.node), call, arguments, flat)
            yield from ((source, _note(call.callee, note)) for note in _notes_on(flat, makes_nhwc))
            yield from ((source, edit) for edit in _Results(source).edits(call.node, flat.result))


def _notes_on(flat: FlatMethod, makes_nhwc: bool) -> Iterator[str]:
    yield _OVERWRITTEN
    for slot in flat.nhwc_with_input if makes_nhwc else ():
        yield (
            f"For a channels-last input, the old model gave {slot.path} in NHWC order. The new one gives "
            "NCHW, so change the code that reads it."
        )
    for argument, output in flat.written.items():
        yield (
            f"The old model wrote to {argument.path}, whose new content is now output [{output.index}]. "
            "Copy it back, or use the class that --wrapper writes."
        )


def _is_own(flow: Flow, source: Source, call: SourceCall) -> bool:
    return any(flow.functions_called(SourcePlace(source, call.node)))


def _note(node: Node, text: str) -> Edit:
    return Edit(node.start_byte, node.start_byte, "", text)


def _around(node: Node, before: str, after: str) -> list[Edit]:
    return [Edit(node.start_byte, node.start_byte, before), Edit(node.end_byte, node.end_byte, after)]


def _arguments(
    flow: Flow, place: SourcePlace, call: SourceCall, arguments: list[Node], flat: FlatMethod
) -> Edits:
    inputs = f"The new method takes ({', '.join(map(str, flat.inputs))})."
    if slots_in(flat.arguments[len(arguments) :]) or len(arguments) > len(flat.arguments):
        yield place.source, _note(call.callee, f"{inputs} {_BY_HAND}")
    for node, layout in zip(arguments, flat.arguments, strict=False):
        edits = list(_argument(flow, place.at(node), layout))
        yield from ((source, edit or _note(node, f"{inputs} {_BY_HAND}")) for source, edit in edits)


def _argument(flow: Flow, place: SourcePlace, layout: Layout) -> Iterator[tuple[Source, Edit | None]]:
    """None for an argument that needs more than an edit."""
    source, node = place.source, place.node
    if isinstance(layout, Fixed):
        holder = node.parent if node.parent and node.parent.type == "value_argument" else node
        note = f"The new model has {layout.value!r} built in." * (layout.value is not None)
        before, after = holder.prev_named_sibling, holder.next_named_sibling
        start = before.end_byte if before else holder.start_byte
        yield source, Edit(start, after.start_byte if after and not before else holder.end_byte, "", note)
    elif isinstance(layout, Slot):
        if layout.channels_last:
            yield (
                source,
                _note(node, f"The old model was given {layout.path} in NHWC order. The new one takes NCHW."),
            )
        if layout.kind != "Tensor":
            yield from _as_tensor(flow, place, layout)
    elif (call := call_at(node)) and call.name in _PACKERS and len(call.arguments) == len(layout) > 0:
        yield source, Edit(node.start_byte, call.arguments[0].start_byte, "")
        for item, part in zip(call.arguments, layout, strict=True):
            # A list of tensors was given bare ones.
            if call.name == "listFrom" and isinstance(part, Slot) and part.kind == "Tensor":
                yield from ((source, edit) for edit in _around(item, "EValue.from(", ")"))
            yield from _argument(flow, place.at(item), part)
        yield source, Edit(call.arguments[-1].end_byte, node.end_byte, "")
    else:
        yield source, None


def _as_tensor(flow: Flow, place: SourcePlace, slot: Slot) -> Iterator[tuple[Source, Edit | None]]:
    made = [
        (each.source, call)
        for each in flow.origins(place)
        if (call := call_at(each.node)) and call.name == "from"
    ]
    if not made or slot.kind != scalar_kind(slot.kind):
        yield place.source, None
        return
    for source, call in made:
        before, after = _TENSORS[slot.kind][source.is_kotlin]
        tensor = (
            "Tensor"
            if "org.pytorch.Tensor" in source.meanings(("Tensor",))
            else "org.pytorch.executorch.Tensor"
        )
        yield from (
            (source, edit) for each in call.arguments for edit in _around(each, f"{tensor}.{before}", after)
        )


class _Results:
    """What held a tuple, list or dict now holds all the outputs, and each item is one of them."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._followed: set[Node] = set()

    def edits(self, node: Node, layout: Layout) -> Iterator[Edit]:
        if isinstance(layout, Slot):
            yield Edit(node.end_byte, node.end_byte, "" if _is_unused(node) else f"[{layout.index}]")
        yield from self._uses(node, layout, False)

    def _uses(self, node: Node, layout: Layout, is_bare: bool) -> Iterator[Edit]:
        """``is_bare`` is for a tensor, or a list of them, that the old code had out of its IValue."""
        if node in self._followed or _is_unused(node) or not (parent := node.parent):
            return
        self._followed.add(node)
        call = call_at(parent) or (call_at(parent.parent) if parent.parent and selection(parent)[0] else None)
        call = call if call and call.receiver == node else None
        is_slot = isinstance(layout, Slot)
        if is_slot and layout.channels_last:
            yield _note(node, f"The old model gave {layout.path} in NHWC order. The new one gives NCHW.")
        if is_slot and layout.kind == "Tensor":
            return
        if parent.type in ("parenthesized_expression", "unary_expression"):
            yield from self._uses(parent, layout, is_bare)
        elif is_slot and call and call.name in _READERS:
            before, after = _READERS[call.name]
            yield Edit(node.start_byte, node.start_byte, before.removeprefix("new " * self._source.is_kotlin))
            after = re.sub(r"getData(\w+)\(\)", r"data\1", after) if self._source.is_kotlin else after
            yield Edit(node.end_byte, call.node.end_byte, after)
        elif not is_slot and call and call.name in _OPENERS:
            yield Edit(node.end_byte, call.node.end_byte, "")
            yield from self._uses(call.node, layout, call.name == "toTensorList")
        elif not is_slot and (item := self._item(node, call, layout)):
            whole, part = item
            index = f"[{part.index}]{'.toTensor()' * is_bare}" if isinstance(part, Slot) else ""
            yield Edit(node.end_byte, whole.end_byte, index)
            yield from self._uses(whole, part, False)
        elif not is_bare and (names := _destructured(parent, layout)):
            for use in descendants(parent.parent or parent):
                if use.type == "identifier" and use.start_byte > parent.end_byte and text_of(use) in names:
                    yield from self._uses(use, names[text_of(use)], False)
        elif variable := next(
            (each for each in calls.assignments_in(self._source) if each.value == node), None
        ):
            yield from self._variable(variable, layout, is_bare)
        else:
            outputs = ", ".join(f"[{slot.index}] {slot}" for slot in slots_in(layout)) or "nothing"
            yield _note(node, f"This is now, among the outputs: {outputs}. {_BY_HAND}")

    def _item(self, node: Node, call: SourceCall | None, layout: Layout) -> tuple[Node, Layout] | None:
        """For ``node[0]`` or ``node.get("key")``: that expression, and its part of the layout."""
        if call and call.name in ("get", "getValue") and call.arguments:
            whole, key = call.node, call.arguments[0]
        elif node.parent and node.parent.type in ("array_access", "index_expression"):
            whole, key = node.parent, parts(node.parent)[-1]
        else:
            return None
        items = (
            layout.items()
            if isinstance(layout, dict)
            else enumerate(() if isinstance(layout, Fixed) else layout)
        )
        written = {f'"{name}"' if isinstance(name, str) else str(name): part for name, part in items}
        part = written.get(text_of(key).rstrip("Ll"))
        return None if part is None or isinstance(part, Fixed) else (whole, part)

    def _variable(self, variable: calls.Assignment, layout: Layout, is_bare: bool) -> Iterator[Edit]:
        declarations = [
            each.node
            for each in calls.assignments_in(self._source)
            if each.declares and each.name == variable.name
        ]
        around = list(ancestors(variable.node))
        # The nearest declaration whose block holds the assignment.
        scopes = {
            next(a for a in ancestors(each) if a in around and not _is_declaration(a)): each
            for each in declarations
        }
        scope = min(scopes, key=around.index, default=self._source.root)
        if (
            (declaration := scopes.get(scope))
            and not isinstance(layout, Slot)
            and (written := _type_of(declaration))
        ):
            array = (
                f"Array<EValue>{'?' * text_of(written).endswith('?')}"
                if self._source.is_kotlin
                else "EValue[]"
            )
            yield Edit(written.start_byte, written.end_byte, array)
        for node in descendants(scope):
            if node.type == "identifier" and text_of(node) == variable.name and node.parent:
                owner, member = selection(node.parent)
                use = node.parent if owner and member == node else node
                is_written = use.parent and use.parent.type in _BINDINGS and parts(use.parent)[0] == use
                if not is_written and (use == node or (owner and text_of(owner) == "this")):
                    yield from self._uses(use, layout, is_bare)


def _destructured(declaration: Node, layout: Layout) -> dict[str, Layout]:
    """The names in Kotlin's ``val (a, b) = ...``, if the new outputs have the places of the old items."""
    pattern = next((each for each in parts(declaration) if each.type == "multi_variable_declaration"), None)
    if not (pattern and isinstance(layout, (tuple, list)) and list(layout) == list(slots_in(layout))):
        return {}
    # A name with a type has more parts, and needs a change of its own.
    names = [parts(each) for each in parts(pattern)]
    if any(len(each) != 1 for each in names):
        return {}
    return {text_of(name): slot for (name,), slot in zip(names, layout, strict=False)}


def _is_declaration(node: Node) -> bool:
    return node.type in ("local_variable_declaration", "field_declaration", "property_declaration")


def _type_of(declaration: Node) -> Node | None:
    if declaration.type == "variable_declaration":
        return parts(declaration)[1] if len(parts(declaration)) > 1 else None
    written = declaration.parent and declaration.parent.child_by_field_name("type")
    return written if written and text_of(written) != "var" else None


def _is_unused(node: Node) -> bool:
    holder = node.parent
    return bool(holder and holder.type == "expression_statement") or bool(
        holder and holder.type == "block" and holder.parent and holder.parent.type == "function_body"
    )
