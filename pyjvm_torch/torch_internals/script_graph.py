"""Reads and edits TorchScript graphs."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from torch.jit import ScriptModule

from pyjvm_torch.torch_internals import (
    CompilationUnit,
    CppValue,
    clone_cpp_module,
    create_cpp_module,
    eliminate_dead_code,
    members_of_cpp_module,
    parse_schema,
    patches,
    peephole,
    propagate_constants,
    script,
    wrap_cpp_module,
)

# torch's stubs leave out most of the methods of these three.
Graph: TypeAlias = Any
Node: TypeAlias = Any
Value: TypeAlias = Any


def graphs_of(module: ScriptModule) -> Iterator[tuple[Any, Graph]]:
    """Each method's C++ module and graph, with callers before the layers that they call."""
    seen = set()
    for part in module.modules():
        compiled: Any = part._c
        if compiled.qualified_name not in seen:
            seen.add(compiled.qualified_name)
            yield from ((compiled, compiled._get_method(name).graph) for name in compiled._method_names())


def nodes_of(block: Any) -> list[Node]:
    """Those inside branches and loops too."""
    return [
        each
        for node in block.nodes()
        for each in (node, *(inner for nested in node.blocks() for inner in nodes_of(nested)))
    ]


def schema_of(node: Node) -> Any:
    """None for a node that is part of the language, such as a branch or a constant."""
    return _parsed(node.schema())


@functools.cache
def _parsed(text: str) -> Any:
    return None if text == "(no schema)" else parse_schema(text)


def operator_of(node: Node) -> str:
    """The name with its overload, as in ``aten::add.Tensor``."""
    schema = schema_of(node)
    return f"{schema.name}.{schema.overload_name}".removesuffix(".") if schema else str(node.kind())


def layer_of(node: Node) -> str:
    """The path of the module that a node came from, if the graph still has it."""
    if traced := node.scopeName():
        return str(traced.rpartition("/")[2].removeprefix("__module").lstrip("."))
    return module_of(node)


def module_of(node: Node) -> str:
    """The path of the module from which a node was inlined."""
    path = re.sub(r"\([^()]*\)", "", node.getModuleHierarchy())
    return ".".join(part for part in path.split(".") if part not in ("", "SELF", "UNKNOWN_INSTANCE"))


def insert_before(graph: Graph, node: Node, function: Callable[..., Any], arguments: Sequence[Any]) -> Value:
    """Insert the body of a scriptable function, as part of the layer and source line of ``node``."""
    previous = node.prev()
    with graph.insert_point_guard(node):
        values = [each if isinstance(each, CppValue) else graph.insertConstant(each) for each in arguments]
        [result] = graph.insertGraph(_compiled(function), values)
    adopt(node, since=previous)
    return result


def adopt(node: Node, since: Node) -> None:
    """Give the nodes between the two the layer and source line of ``node``."""
    inserted = node.prev()
    while inserted != since:
        for each in (inserted, *(inner for block in inserted.blocks() for inner in nodes_of(block))):
            each.copyMetadata(node)
        inserted = inserted.prev()


def replace(node: Node, result: Value) -> None:
    node.output().replaceAllUsesWith(result)
    node.destroy()


def simplify(graph: Graph) -> None:
    """Remove branches that constants rule out, since a missing operator fails the load even there."""
    for _ in range(2):
        peephole(graph, True)
        propagate_constants(graph)
    eliminate_dead_code(graph)


def cloned(module: ScriptModule) -> ScriptModule:
    """A copy with code of its own, and without the cached forms in which methods ran or were inlined."""
    clone: ScriptModule = wrap_cpp_module(clone_cpp_module(in_own_unit(module), [], []))
    return clone


def in_own_unit(module: ScriptModule) -> Any:
    """The same C++ module, but with a new compilation unit for whatever torch clones from it."""
    methods = map(module._c._get_method, module._c._method_names())
    if any("NamedTuple(" in each.inlined_graph.str(False) for each in methods):
        # The lite exporter looks their fields up in the module's unit.
        return module._c
    with patches.COMPILATION_UNIT.applied(lambda _: CompilationUnit()):
        duplicate = create_cpp_module(module._c._type())
    for name, value in attributes_of(module._c):
        duplicate.setattr(name, value)
    return duplicate


def attributes_of(compiled: Any) -> list[tuple[str, Any]]:
    return list(members_of_cpp_module(compiled)["named_attributes"])


@functools.cache
def _compiled(function: Callable[..., Any]) -> Graph:
    return script(function).inlined_graph
