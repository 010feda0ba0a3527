"""Reads and edits the graphs of ``torch.export``."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from pyjvm_torch.torch_internals import FakeTensor
from pyjvm_torch.torch_internals.source_lines import authors_line, lines_in


def schema_of(node: Node) -> Any:
    """The schema of the operator that a node calls, or None if it calls none."""
    return getattr(node.target, "_schema", None)


def qualified_name_of(node: Node) -> str:
    """Such as "aten::sum" for a call of any overload of it, and "" for a node that calls no operator."""
    return str(schema.name) if (schema := schema_of(node)) else ""


def name_of(node: Node) -> str:
    """The name of a node's operator without its namespace, such as "sum"."""
    return qualified_name_of(node).partition("::")[2]


def operator_nodes(module: torch.nn.Module) -> list[Node]:
    """The nodes that call an operator, with those in branches and loops."""
    graphs = (each.graph for each in module.modules() if isinstance(each, GraphModule))
    return [node for graph in graphs for node in graph.nodes if name_of(node)]


def arguments_of(node: Node) -> dict[str, Any]:
    """All the arguments of a node's operator by name, in the schema's order."""
    defaults = {each.name: each.default_value for each in schema_of(node).arguments}
    return defaults | dict(zip(defaults, node.args, strict=False)) | dict(node.kwargs)


def stored_tensors(program: ExportedProgram) -> dict[Node, tuple[str, torch.Tensor]]:
    """The placeholders whose values are in the file, each with its name in the module and its value."""
    tensors = {**program.state_dict, **program.constants}
    names = {spec.arg.name: spec.target for spec in program.graph_signature.input_specs if spec.target}
    return {
        node: (names[node.name], value)
        for node in program.graph.find_nodes(op="placeholder")
        if isinstance(value := tensors.get(names.get(node.name, "")), torch.Tensor)
    }


def path_in_module(path: str) -> str:
    """A layer's or a tensor's path in the user's module, which ``export`` holds as ``model``."""
    return f"{path}.".removeprefix("model.").rstrip(".")


def layer_of(node: Node) -> str:
    """The path of the layer that a node came from."""
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    return path_in_module(paths[-1]) if paths else ""


def place_of(method: str, node: Node) -> str:
    """A node's layer, or else its method, and the innermost line of the model's own code."""
    layer = f"the layer {path}" if (path := layer_of(node)) else method
    line = authors_line(reversed(lines_in(node.meta.get("stack_trace") or "")))
    return f"{layer} ({line})" if line else layer


def with_module(program: ExportedProgram, module: GraphModule) -> ExportedProgram:
    """A program with another graph, which shares only the values of its weights with the given one."""
    duplicate: ExportedProgram = program._update(
        module,
        copy.deepcopy(program.graph_signature),
        state_dict=dict(program.state_dict),
        constants=dict(program.constants),
    )
    return duplicate


@contextlib.contextmanager
def editing(program: ExportedProgram) -> Iterator[None]:
    """Keeps a program's signature and the names of its nodes right while nodes are replaced."""
    for module in program.graph_module.modules():
        if isinstance(module, GraphModule):
            # Decomposing renames a branch's nodes without telling the graph, which would reuse their names.
            module.graph._graph_namespace._used_names.update(node.name for node in module.graph.nodes)
    with program.graph_module._set_replace_hook(program.graph_signature.get_replace_hook()):
        yield


def forget_pending_sizes(program: ExportedProgram) -> None:
    """Lowering leaves behind the sizes that depend on values, and the next trace fails on them."""
    for node in program.graph.find_nodes(op="placeholder"):
        if isinstance(value := node.meta.get("val"), FakeTensor) and value.fake_mode.shape_env:
            value.fake_mode.shape_env.pending_fresh_unbacked_symbols.clear()


def add_named_data(edge: Any, records: Mapping[str, bytes]) -> None:
    """Stores records that no method reads in the file of one of ExecuTorch's edge programs."""
    for key, content in records.items():
        edge._named_data_store.add_named_data(key, content)
