"""The edits that take a source from PyTorch Mobile's classes to ExecuTorch's."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pyjvm_torch.android.porting.edits import Edit
from pyjvm_torch.lint.loads import LOADERS
from pyjvm_torch.project.calls import SourceCall
from pyjvm_torch.project.flow import Flow
from pyjvm_torch.project.source import Mention, Source, text_of
from pyjvm_torch.targets import Target
from pyjvm_torch.toolchain.executorch_api import is_kotlin

_OLD, _NEW = "org.pytorch", "org.pytorch.executorch"
_KEPT = {"Module": "Module", "Tensor": "Tensor", "DType": "DType", "IValue": "EValue"}
_DROPPED = {"LiteModuleLoader", "PyTorchAndroid", "LitePyTorchAndroid", "MemoryFormat", "Device"}
_RENAMED_MEMBERS = {"FLOAT32": "FLOAT", "FLOAT64": "DOUBLE", "optionalNull": "optionalNone"}
_NO_FORMAT = "ExecuTorch's tensors are always in NCHW order, so data that you write yourself must be too."
_ONE_POOL = (
    "ExecuTorch chooses the number of threads. Give none to Module.load: all models share one pool, and a "
    "load with another count crashes those that are loaded already."
)
_DATA_GETTER = re.compile(r"getDataAs\w+Array")
_TYPE_TESTS = ("isTensor", "isBool", "isDouble", "isString")


def name_edits(source: Source, flow: Flow, package: str) -> Iterator[Edit]:
    if _OLD not in source.text:
        return
    calls = {call.callee.end_byte: call for call in flow.calls_in(source)}
    for mention in (each for each in source.mentioned if each.before not in (".", "?.", "package")):
        meanings = [
            name.split(".")[2:]
            for name in source.meanings(mention.parts)
            if f"{name}.".startswith(f"{_OLD}.")
        ]
        for parts in meanings[:1]:
            if mention.before in ("import", "static"):
                yield from _import(source, mention, parts, package)
            elif parts and parts[0] in (*_KEPT, *_DROPPED, "torchvision"):
                yield from _use(source, mention, parts, calls.get(mention.tokens[-1].end), package)
    for call in calls.values():
        arguments = "".join(map(text_of, call.arguments))
        if call.name == "memoryFormat":
            yield Edit(call.callee.start_byte, call.callee.start_byte, "", _NO_FORMAT)
        elif call.name == "loadLibrary" and "pytorch" in arguments:
            yield Edit(call.arguments[0].start_byte, call.arguments[0].end_byte, '"executorch"')


def getter_edits(source: Source, flow: Flow, target: Target) -> Iterator[Edit]:
    """Once the library is itself in Kotlin, Kotlin cannot call a getter by its name in Java."""
    for call in flow.calls_in(source) if source.is_kotlin and is_kotlin(target) else ():
        is_getter = _DATA_GETTER.fullmatch(call.name) or (call.name in _TYPE_TESTS and _OLD in source.text)
        if is_getter and not call.arguments:
            yield Edit(call.callee.start_byte, call.node.end_byte, call.name.replace("getData", "data"))


def _import(source: Source, mention: Mention, parts: list[str], package: str) -> Iterator[Edit]:
    start, end = _span(mention, len(mention.parts))
    if not parts or parts[0] in _KEPT:
        yield Edit(start, end, ".".join([_NEW, *(_KEPT[each] for each in parts[:1]), *parts[1:]]))
    elif parts[0] == "torchvision":
        yield Edit(start, end, ".".join([package, *parts[1:]]))
    elif parts == ["LiteModuleLoader"] and not _knows_module(source):
        yield Edit(start, end, f"{_NEW}.Module")
    elif parts[0] in _DROPPED:
        for node in source.nodes("import_declaration", "import"):
            if node.start_byte <= start < node.end_byte:
                yield Edit(node.start_byte, node.start_byte + len(text_of(node).rstrip().encode()), "")


def _knows_module(source: Source) -> bool:
    return "Module" in source.imported_names or _OLD in source.open_packages


def _use(
    source: Source, mention: Mention, parts: list[str], call: SourceCall | None, package: str
) -> Iterator[Edit]:
    """``parts`` is the mention's meaning after ``org.pytorch``."""
    start, end = _span(mention, len(mention.parts))
    is_qualified, owner = mention.parts[0] == "org", parts[0]
    if (index := LOADERS.get(".".join([_OLD, *parts]))) is not None:
        has_module = source.meanings(("Module",))[-1:] == [f"{_OLD}.Module"] or (
            "Module" not in source.imported_names
            and ("LiteModuleLoader" in source.imported_names or _knows_module(source))
        )
        assets = "ModelAssets" if package == source.package else f"{package}.ModelAssets"
        yield Edit(start, end, f"{assets if index else 'Module' if has_module else f'{_NEW}.Module'}.load")
        if call and len(call.arguments) > index + 1:
            note = "ExecuTorch takes no extra files or device here."
            yield Edit(call.arguments[index].end_byte, call.arguments[-1].end_byte, "", note)
    elif owner in _KEPT:
        if is_qualified or mention.parts[0] == "IValue":
            yield Edit(*_span(mention, 3 if is_qualified else 1), f"{_NEW}." * is_qualified + _KEPT[owner])
        if parts[-1] in _RENAMED_MEMBERS:
            yield Edit(end - len(parts[-1]), end, _RENAMED_MEMBERS[parts[-1]])
    elif owner == "torchvision":
        yield from [Edit(*_span(mention, 3), package)] if is_qualified else ()
    elif owner == "MemoryFormat" and (mention.before, mention.after) == (",", ")"):
        comma = source.tokens[source.tokens.index(mention.tokens[0]) - 1]
        yield Edit(comma.end - 1, end, "", _NO_FORMAT if "CHANNELS_LAST" in parts[-1] else "")
    elif parts[-1] == "setNumThreads":
        statement = (
            call and call.node.parent and call.node.parent.type == "expression_statement" and call.node.parent
        )
        yield Edit(start, (statement or call.node).end_byte if call else start, "", _ONE_POOL)
    elif (mention.before, mention.after) != (",", ")"):
        yield Edit(start, start, "", f"ExecuTorch has no {owner}. Rewrite this by hand.")


def _span(mention: Mention, count: int) -> tuple[int, int]:
    """Of its first names."""
    return mention.tokens[0].end - len(mention.parts[0].encode()), mention.tokens[count - 1].end
