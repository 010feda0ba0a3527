"""Writes a Java class whose methods have the types of a model's own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from textwrap import indent

from pyjvm_torch.android.codegen import text
from pyjvm_torch.javagen import java_string
from pyjvm_torch.javagen.java_types import Names, build, java_type, read, why_not_argument, why_not_result
from pyjvm_torch.ptl import Method, Model, Parameter, ScriptType
from pyjvm_torch.targets import Family, Target
from pyjvm_torch.toolchain.executorch_api import for_release

_IMPORTS = (
    "java.io.Closeable",
    "java.nio.charset.StandardCharsets",
    "java.util.ArrayList",
    "java.util.Arrays",
    "java.util.LinkedHashMap",
    "java.util.List",
    "java.util.Map",
)
_API_CLASSES = ("EValue", "IValue", "LiteModuleLoader", "Module", "Tensor")
_BOXES = {"boolean": "Boolean", "long": "Long", "double": "Double"}
_TAKEN_CLASSES = (
    *(name.rpartition(".")[2] for name in _IMPORTS),
    *_API_CLASSES,
    *_BOXES.values(),
    "Converter",
    "Object",
    "String",
)
_TAKEN_METHODS = (
    *("clone", "equals", "finalize", "getClass", "hashCode", "notify", "notifyAll", "toString", "wait"),
    *("close", "load", "convertMap", "readList", "writeList", "yield"),
    *("copyChannelsLast", "copyOutput", "elementsOf", "mapOf", "ofBooleans", "ofDoubles", "ofLongs"),
    *("readBooleans", "readText", "requireThat", "tensorLike"),
)
# torch's own helpers for pickling and bundled inputs.
_NOT_THE_MODELS = re.compile(r"__\w+__|_?(get|generate|run_on)_(\w+_)?bundled_input\w*")

_CONVERTER = """\
private interface Converter<A, B> {
  B convert(A value);
}"""
_HELPERS = {
    "readList": """\
private static <T> List<T> readList(IValue[] values, Converter<IValue, T> converter) {
  List<T> items = new ArrayList<>();
  for (IValue value : values) {
    items.add(converter.convert(value));
  }
  return items;
}""",
    "writeList": """\
private static <T> IValue[] writeList(List<T> items, Converter<T, IValue> converter) {
  List<IValue> values = new ArrayList<>();
  for (T item : items) {
    values.add(converter.convert(item));
  }
  return values.toArray(new IValue[0]);
}""",
    "convertMap": """\
private static <K, A, B> Map<K, B> convertMap(Map<K, A> map, Converter<A, B> converter) {
  Map<K, B> converted = new LinkedHashMap<>();
  for (Map.Entry<K, A> entry : map.entrySet()) {
    converted.put(entry.getKey(), converter.convert(entry.getValue()));
  }
  return converted;
}""",
}


def wrapper_source(model: Model, target: Target, package: str, name: str, asset: str) -> str:
    return class_source(Members(name).of(model.methods), target, package, name, asset)


def class_source(members: Sequence[str], target: Target, package: str, name: str, asset: str) -> str:
    body, loader = for_release("\n\n".join(members), target), text.loader_class(target)
    used = {*re.findall(r"\w+", body), "Closeable", "Module", loader}
    is_executorch = target.family is Family.EXECUTORCH
    api = [each for each in _API_CLASSES if each != ("IValue" if is_executorch else "EValue")]
    imports = [*_IMPORTS, *(f"{text.api_package(target)}.{each}" for each in api)]
    return text.fill(
        "Wrapper.java",
        package=package,
        imports="\n".join(f"import {each};" for each in imports if each.rpartition(".")[2] in used),
        name=name,
        asset=java_string(asset),
        loader=loader,
        members=indent(body, "  "),
    )


class Members:
    """The methods and nested classes of one wrapper."""

    def __init__(self, wrapper_name: str) -> None:
        self.class_name = wrapper_name
        self._class_names = Names([*_TAKEN_CLASSES, wrapper_name])
        self._method_names = Names(_TAKEN_METHODS)
        self._tuples: dict[tuple[ScriptType, str], str] = {}
        self._classes: list[str] = []
        self._helpers: set[str] = set()

    def of(self, methods: Mapping[str, Method]) -> list[str]:
        # `forward` leads, so that no other method can take its name.
        names = sorted(methods, key=lambda name: (name != "forward", name))
        own = [methods[name] for name in names if not _NOT_THE_MODELS.fullmatch(name)]
        written = list(dict.fromkeys(overload for method in own for overload in self._overloads(method)))
        return [*written, *self._classes, *self._helper_members(written)]

    def _helper_members(self, members: Sequence[str]) -> list[str]:
        return [_CONVERTER, *map(_HELPERS.__getitem__, sorted(self._helpers))] if self._helpers else []

    def _overloads(self, method: Method) -> Iterator[str]:
        """One for each number of arguments that the defaults allow."""
        parameters = method.parameters
        required = max((n for n, each in enumerate(parameters, start=1) if not each.has_default), default=0)
        reasons = [why_not_argument(each.type) for each in parameters]
        possible = next((n for n, reason in enumerate(reasons) if reason), len(parameters))
        if reason := why_not_result(method.returns) or (possible < required and reasons[possible]):
            yield f"// Left out: {comment(str(method))}, because {comment(reason)}."
            return
        name = self._method_names.new(text.camel_case(method.name, "method"))
        for count in range(required, possible + 1):
            yield self._method(method, name, parameters[:count])

    def _method(self, method: Method, name: str, parameters: Sequence[Parameter]) -> str:
        variables = Names(["result"])
        declared, arguments = [], []
        for parameter in parameters:
            variable = variables.new(text.camel_case(parameter.name, "argument"))
            place = text.pascal_case(f"{name} {variable}")
            declared.append(f"{self._type(parameter.type, place)} {variable}")
            arguments.append(self._write(parameter.type, variable))
        if method.name == "forward":
            call = f"module.forward({', '.join(arguments)})"
        else:
            call = f"module.runMethod({', '.join([java_string(method.name), *arguments])})"
        place = text.pascal_case(f"{name} result")
        if method.returns.name == "None":
            returns, body = "void", f"{call};"
        else:
            returns = self._type(method.returns, place)
            body = f"IValue result = {call};\n  return {self._read(method.returns, 'result', place)};"
        return (
            f"/** {comment(str(method))} */\npublic {returns} {name}({', '.join(declared)}) {{\n  {body}\n}}"
        )

    def _type(self, type_: ScriptType, place: str, *, boxed: bool = False) -> str:
        """``place`` says where in the signatures this is, which names the class of a tuple there."""
        if is_tuple(type_):
            return self._tuple_class(type_, place)
        if type_.name == "Optional":
            return self._type(type_.args[0], place, boxed=True)
        if is_generic_list(type_):
            return f"List<{self._type(type_.args[0], place, boxed=True)}>"
        if is_dict(type_):
            key, value = (self._type(part, place, boxed=True) for part in type_.args)
            return f"Map<{key}, {value}>"
        plain = java_type(type_)
        return _BOXES.get(plain, plain) if boxed else plain

    def _read(self, type_: ScriptType, value: str, place: str, depth: int = 0) -> str:
        if is_tuple(type_):
            return f"{self._tuple_class(type_, place)}.read({read(type_, value)})"
        if type_.name == "Optional":
            return f"{value}.isNull() ? null : {self._read(type_.args[0], value, place, depth)}"
        if is_generic_list(type_) or is_dict(type_):
            item = self._read(type_.args[-1], f"item_{depth}", place, depth + 1)
            helper = self._helper("convertMap" if is_dict(type_) else "readList")
            return f"{helper}({read(type_, value)}, item_{depth} -> {item})"
        return read(type_, value)

    def _write(self, type_: ScriptType, value: str, depth: int = 0) -> str:
        if is_tuple(type_):
            return f"{value}.toIValue()"
        if type_.name == "Optional":
            present = self._write(type_.args[0], value, depth)
            return f"{value} == null ? IValue.optionalNull() : {present}"
        if is_generic_list(type_) or is_dict(type_):
            item = self._write(type_.args[-1], f"item_{depth}", depth + 1)
            helper = self._helper("convertMap" if is_dict(type_) else "writeList")
            return build(type_, f"{helper}({value}, item_{depth} -> {item})")
        return build(type_, value)

    def _helper(self, name: str) -> str:
        self._helpers.add(name)
        return name

    def _tuple_class(self, type_: ScriptType, place: str) -> str:
        if (type_, place) in self._tuples:
            return self._tuples[type_, place]
        name = self._tuples[type_, place] = self._class_names.new(place)
        fields = self.fields(type_, place)
        declared = [f"{self._type(item, where)} {field}" for field, item, where in fields]
        source = text.fill(
            "Tuple.java",
            comment=comment(str(type_)),
            name=name,
            fields="".join(f"  public final {each};\n" for each in declared),
            parameters=", ".join(declared),
            assignments="".join(f"\n    this.{field} = {field};" for field, _, _ in fields),
            conversions=self._conversions(name, fields),
        )
        self._classes.append(source.rstrip())
        return name

    @staticmethod
    def fields(type_: ScriptType, place: str) -> list[tuple[str, ScriptType, str]]:
        """The name, type and place of each item of a tuple."""
        names, fields = Names(), []
        for number, item in enumerate(type_.args):
            wanted = type_.field_names[number] if type_.field_names else ""
            field = names.new(text.camel_case(wanted, f"item{number}"))
            fields.append((field, item, place + text.pascal_case(field)))
        return fields

    def _conversions(self, name: str, fields: Sequence[tuple[str, ScriptType, str]]) -> str:
        reads = [self._read(item, f"items[{n}]", where) for n, (_, item, where) in enumerate(fields)]
        writes = [self._write(item, field) for field, item, _ in fields]
        return text.fill(
            "TupleConversions.java", name=name, reads=", ".join(reads), writes=", ".join(writes)
        ).rstrip()


def is_tuple(type_: ScriptType) -> bool:
    return type_.name in ("Tuple", "NamedTuple")


def is_generic_list(type_: ScriptType) -> bool:
    return type_.name == "List" and java_type(type_) == "IValue[]"


def is_dict(type_: ScriptType) -> bool:
    return java_type(type_).startswith("Map<")


def comment(words: str) -> str:
    """Only characters that can neither end a comment nor start an escape or a tag."""
    return re.sub(r"[^\w ()\[\],.:=>'-]", "?", words, flags=re.ASCII)
