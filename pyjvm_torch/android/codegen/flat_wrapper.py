"""Writes the typed class for an ExecuTorch model, whose methods take and give flat arrays of values."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pyjvm_torch.android.codegen import text
from pyjvm_torch.android.codegen.wrapper import (
    Members,
    class_source,
    comment,
    is_dict,
    is_generic_list,
    is_tuple,
)
from pyjvm_torch.javagen import executorch, java_string
from pyjvm_torch.javagen.java_types import Names, java_type
from pyjvm_torch.javagen.literals import java_literal
from pyjvm_torch.migration.signature import Fixed, FlatMethod, Layout, Slot, scalar_kind
from pyjvm_torch.pte import Constant, Program
from pyjvm_torch.pte import Method as PteMethod
from pyjvm_torch.ptl import Method, Parameter, ScriptType, parse_type
from pyjvm_torch.targets import Target

_TENSOR = ScriptType("Tensor")
# The helper that passes each kind of number, its Java type, and the Java that reads an array of them.
_NUMBERS = {
    "int": ("ofLongs", "long", "{}.toTensor().getDataAsLongArray()"),
    "float": ("ofDoubles", "double", "{}.toTensor().getDataAsDoubleArray()"),
    "bool": ("ofBooleans", "boolean", "readBooleans({})"),
}
# The kind of slot for an output that is an EValue's own scalar, and no tensor.
_SCALAR_OUTPUT = "scalar"


def program_wrapper(program: Program, target: Target, package: str, name: str, asset: str) -> str:
    """For a model that was exported from source."""
    reasons = {each: executorch.why_not_callable(method) for each, method in program.methods.items()}
    flat = {each: _flat(method) for each, method in program.methods.items() if not reasons[each]}
    left_out = [
        f"// Left out: {comment(each)}, because {comment(why)}." for each, why in reasons.items() if why
    ]
    members = _FlatMembers(name, flat, program.methods).of({each: it.method for each, it in flat.items()})
    return class_source([*left_out, *members], target, package, name, asset)


def migrated_wrapper(
    old: Mapping[str, Method],
    flat: Mapping[str, FlatMethod],
    target: Target,
    package: str,
    name: str,
    asset: str,
) -> str:
    """With the methods, names and types of the old model's wrapper."""
    source = class_source(_FlatMembers(name, flat, {}).of(old), target, package, name, asset)
    return (
        "// Written by `pyjvm-torch migrate --wrapper`, with the old model's methods.\n"
        + source.partition("\n")[2]
    )


def _flat(method: PteMethod) -> FlatMethod:
    """Frozen scalars are no parameters, since only one value would do."""
    tensors = {n: each for n, each in enumerate(method.inputs) if not isinstance(each, Constant)}
    parameters = tuple(Parameter(each.name or f"input{n}", _TENSOR) for n, each in tensors.items())
    arguments = tuple(Slot(n, "", "Tensor", each.dtype, each.shape) for n, each in tensors.items())
    # A method that writes to an input returns it first.
    outputs = list(enumerate(method.outputs))[len(method.mutated_inputs) :]
    types = tuple(ScriptType(each.kind) if isinstance(each, Constant) else _TENSOR for _, each in outputs)
    slots = tuple(
        Slot(n, "", _SCALAR_OUTPUT if isinstance(each, Constant) else "Tensor", "", ()) for n, each in outputs
    )
    returns, result = (types[0], slots[0]) if len(slots) == 1 else (ScriptType("Tuple", types), slots)
    return FlatMethod(
        Method(method.name, parameters, returns if slots else ScriptType("None")), arguments, result
    )


class _FlatMembers(Members):
    def __init__(self, name: str, flat: Mapping[str, FlatMethod], exported: Mapping[str, PteMethod]) -> None:
        super().__init__(name)
        self._flat = flat
        self._exported = exported

    def _helper_members(self, members: Sequence[str]) -> list[str]:
        """Those that are called, by the methods or by each other."""
        helpers = text.fill("FlatHelpers.java").strip().split("\n\n")
        used = list(members)
        for member in used:
            used += [each for each in helpers if each not in used and f"{_declared(each)}(" in member]
        return [each for each in helpers if each in used]

    def _method(self, method: Method, name: str, parameters: Sequence[Parameter]) -> str:
        if method.name not in self._flat:
            return f"// Left out: {comment(str(method))}, because it was not migrated."
        flat, variables = self._flat[method.name], Names(["result", "inputs", "outputs"])
        frozen = self._exported[method.name].inputs if self._exported else ()
        lines = [f"EValue[] inputs = new EValue[{len(frozen) or len(flat.inputs)}];"]
        lines += [
            f"inputs[{n}] = EValue.from({java_literal(each.value)});"
            for n, each in enumerate(frozen)
            if isinstance(each, Constant)
        ]
        declared = []
        for parameter, layout in zip(method.parameters, flat.arguments, strict=True):
            if parameter in parameters:
                variable = variables.new(text.camel_case(parameter.name, "argument"))
                type_, place = _refined(parameter.type, layout), text.pascal_case(f"{name} {variable}")
                declared.append(f"{self._type(type_, place)} {variable}")
                lines += _passing(type_, layout, variable, flat.ordered_keys)
            elif (defaults := _passing_default(parameter, layout)) is not None:
                lines += defaults
            else:
                why = f"the new model does not take the default of {parameter.name}"
                return f"// Left out: {name} with {len(parameters)} argument(s), because {comment(why)}."
        lines += _unshared(flat)
        call, returns = executorch.call(method.name, ["inputs"]), "void"
        lines += [f"EValue[] outputs = {call};" if flat.outputs else f"{call};", *_copying_back(flat)]
        if method.returns.name != "None":
            type_, place = _refined(method.returns, flat.result), text.pascal_case(f"{name} result")
            returns = self._type(type_, place)
            lines.append(f"return {self._rebuilt(type_, flat.result, place)};")
        # Another thread's call must not overwrite the outputs before they are copied.
        head = (
            f"/** {comment(str(self._exported.get(method.name, method)))} */\npublic synchronized {returns}"
        )
        return f"{head} {name}({', '.join(declared)}) {{\n  " + "\n  ".join(lines) + "\n}"

    def _conversions(self, name: str, fields: Sequence[tuple[str, ScriptType, str]]) -> str:
        return ""

    def _rebuilt(self, type_: ScriptType, layout: Layout, place: str) -> str:
        if isinstance(layout, Fixed):
            return f"({self._type(type_, place, boxed=True)}) null"
        if type_.name == "Optional":
            return self._rebuilt(type_.args[0], layout, place)
        if isinstance(layout, Slot):
            return _reading(type_, layout)
        if is_tuple(type_):
            fields = zip(self.fields(type_, place), layout, strict=True)
            parts = (self._rebuilt(item, part, where) for (_, item, where), part in fields)
            return f"new {self._type(type_, place)}({', '.join(parts)})"
        values = layout.values() if isinstance(layout, dict) else layout
        items = [self._rebuilt(type_.args[-1], each, place) for each in values]
        *keys, item = (self._type(each, place, boxed=True) for each in type_.args)
        if is_dict(type_):
            key_array = f"new {keys[0]}[] {{{', '.join(map(java_literal, layout))}}}"
            return f"{self.class_name}.<{keys[0]}, {item}>mapOf({', '.join([key_array, *items])})"
        if is_generic_list(type_):
            return f"new ArrayList<{item}>(Arrays.<{item}>asList({', '.join(items)}))"
        return f"new {java_type(type_)} {{{', '.join(items)}}}"


def _declared(helper: str) -> str:
    return str(re.findall(r"private static .*?(\w+)\(", helper)[0])


def _refined(type_: ScriptType, layout: Layout) -> ScriptType:
    """Where the old wrapper had a bare IValue, as for Any, the new one has what the model really gives."""
    if isinstance(layout, Fixed):
        is_vague = java_type(type_) == "IValue" and type_.name != "Optional"
        kind = _TENSOR if layout.value is None else ScriptType(type(layout.value).__name__)
        return ScriptType("Optional", (kind,)) if is_vague else type_
    if type_.name == "Optional":
        return replace(type_, args=(_refined(type_.args[0], layout),))
    if isinstance(layout, Slot):
        return parse_type(layout.kind) if java_type(type_) == "IValue" else type_
    parts = list(layout.values() if isinstance(layout, dict) else layout)
    if java_type(type_) == "IValue":
        keys = [ScriptType(type(next(iter(layout), "")).__name__)] if isinstance(layout, dict) else []
        count = len(parts) if isinstance(layout, tuple) else 1
        type_ = ScriptType(type(layout).__name__.title(), (*keys, *[ScriptType("Any")] * count))
    if is_tuple(type_):
        return replace(type_, args=tuple(map(_refined, type_.args, parts)))
    return replace(type_, args=(*type_.args[:-1], _refined(type_.args[-1], next(iter(parts), Fixed(None)))))


def _unshared(flat: FlatMethod) -> Iterator[str]:
    """The old model would see a write to one argument in the other."""
    for one, other in itertools.combinations(flat.inputs, 2):
        if one.kind == other.kind == "Tensor" and (one in flat.written or other in flat.written):
            test = f"inputs[{one.index}].toTensor() != inputs[{other.index}].toTensor()"
            yield _require(test, f"{one.path} and {other.path} are two tensors")


def _copying_back(flat: FlatMethod) -> list[str]:
    return [f"copyBack(outputs[{new.index}], inputs[{old.index}]);" for old, new in flat.written.items()]


def _passing(
    type_: ScriptType, layout: Layout, value: str, ordered_keys: Collection[tuple[Any, ...]]
) -> Iterator[str]:
    """Statements that put ``value`` into ``inputs``, or check that it is what the model was made for."""
    is_optional = type_.name == "Optional"
    if isinstance(layout, Fixed) and layout.value is None:
        yield _require(f"{value} == null", f"{value} is null")
    elif is_optional:
        yield _require(f"{value} != null", f"{value} is not null")
        yield from _passing(type_.args[0], layout, value, ordered_keys)
    elif isinstance(layout, Fixed) and isinstance(layout.value, (tuple, list, dict)):
        yield from _passing(type_, _each_fixed(layout.value), value, ordered_keys)
    elif isinstance(layout, Fixed):
        literal = java_literal(layout.value)
        test = f"{literal}.equals({value})" if isinstance(layout.value, str) else f"{value} == {literal}"
        yield _require(test, f"{value} is {layout.value!r}")
    elif isinstance(layout, Slot):
        yield f"inputs[{layout.index}] = {_input(layout, value)};"
    elif is_tuple(type_):
        for (field, item, _), part in zip(Members.fields(type_, ""), layout, strict=True):
            yield from _passing(item, part, f"{value}.{field}", ordered_keys)
    else:
        is_array = java_type(type_).endswith("[]") and not is_generic_list(type_)
        tests = [f"{value}.{'length' if is_array else 'size()'} == {len(layout)}"]
        keys = [java_literal(key) for key in layout] if is_dict(type_) else list(map(str, range(len(layout))))
        tests += [f"{value}.containsKey({key})" for key in keys if is_dict(type_)]
        wanted = f"the keys {list(layout)}" if is_dict(type_) else f"{len(layout)} item(s)"
        yield _require(" && ".join(tests), f"{value} has {wanted}")
        if is_dict(type_) and tuple(layout) in ordered_keys:
            test = f"Arrays.equals({value}.keySet().toArray(), new Object[] {{{', '.join(keys)}}})"
            yield _require(test, f"{value} has {wanted} in that order, as a LinkedHashMap can keep them")
        for key, part in zip(keys, layout.values() if is_dict(type_) else layout, strict=True):
            yield from _passing(
                type_.args[-1], part, f"{value}[{key}]" if is_array else f"{value}.get({key})", ordered_keys
            )


def _each_fixed(value: Any) -> Layout:
    return (
        {key: Fixed(each) for key, each in value.items()} if isinstance(value, dict) else [*map(Fixed, value)]
    )


def _passing_default(parameter: Parameter, layout: Layout) -> list[str] | None:
    """None if the new model cannot be given this parameter's default."""
    try:
        default = ast.literal_eval(parameter.default or "")
    except (ValueError, SyntaxError):
        return None
    if isinstance(layout, Fixed):
        return [] if layout.value == default else None
    if not isinstance(layout, Slot) or layout.kind == "Tensor" or default is None:
        return None
    is_list = layout.kind.startswith("List")
    items = ", ".join(map(java_literal, default if is_list else [default]))
    helper, element, _ = _NUMBERS[scalar_kind(layout.kind)]
    size = f", {len(default)}" if is_list else ""
    return [f"inputs[{layout.index}] = {helper}(new {element}[] {{{items}}}{size});"]


def _input(slot: Slot, value: str) -> str:
    if slot.kind == "Tensor":
        return f"EValue.from({value})"
    helper, element, _ = _NUMBERS[scalar_kind(slot.kind)]
    return (
        f"{helper}({value}, {value}.length)"
        if "List" in slot.kind
        else f"{helper}(new {element}[] {{{value}}})"
    )


def _reading(type_: ScriptType, slot: Slot) -> str:
    output = f"outputs[{slot.index}]"
    if slot.kind == _SCALAR_OUTPUT:
        return f"{output}.{executorch.SCALARS[type_.name][1]}()"
    if slot.kind == "Tensor":
        return f"{'copyChannelsLast' if slot.channels_last else 'copyOutput'}({output})"
    if slot.kind == "str":
        return f"readText({output})"
    return _NUMBERS[scalar_kind(slot.kind)][2].format(output) + ("" if "List" in slot.kind else "[0]")


def _require(test: str, rule: str) -> str:
    return f"requireThat({test}, {java_string(rule)});"
