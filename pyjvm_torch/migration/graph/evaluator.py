"""Walks a graph. Control flow, containers and attributes are handled here, and operators are handed on."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import traceback

from pyjvm_torch.migration.graph import dispatch
from pyjvm_torch.migration.graph.attributes import Attributes
from pyjvm_torch.migration.graph.branches import Branch, Raised
from pyjvm_torch.migration.graph.places import ANNOTATION
from pyjvm_torch.migration.memory import Memory
from pyjvm_torch.migration.operators import containers, queries
from pyjvm_torch.migration.operators.scalars import negated
from pyjvm_torch.migration.refusal import NeedsValue, Unconvertible
from pyjvm_torch.migration.sizes import SymbolicSizes
from pyjvm_torch.migration.values import (
    Instance,
    MaybeNone,
    Number,
    Packed,
    Submodule,
    Uninitialized,
    computing_now,
    from_script,
    is_known,
    is_traced,
)
from pyjvm_torch.torch_internals import inline_calls, pytree
from pyjvm_torch.torch_internals.script_graph import module_of

# The values of a graph's variables, by their numbers.
Scope = dict[int, Any]
# By a module's path and a method's name. They outlast one evaluation, since their nodes identify tensors.
Graphs = dict[tuple[str, str], Any]

# Loops are unrolled, and lowering takes about a minute for every thousand operators.
MAX_ITERATIONS = 20_000
MAX_OPERATORS = 10_000
_IN_ORDER = ("aten::keys", "aten::values", "aten::items")
_WITHOUT_EFFECT = ("prim::Print", "aten::warn", "prim::Enter", "prim::Exit", "aten::set_grad_enabled")


class Evaluator:
    def __init__(self, memory: Memory, attributes: Attributes, sizes: SymbolicSizes, graphs: Graphs) -> None:
        self.memory = memory
        self.attributes = attributes
        self.sizes = sizes
        # Whether the old model would get this far without raising: True, or a Number.
        self.holds: Any = True
        self.branches = 0
        # Each node that was evaluated. The exported graph's nodes are annotated with indices into it.
        self.nodes: list[Any] = []
        # The keys of each dict that the method goes through in order.
        self.keys_in_order: list[set[Any]] = []
        self._iterations = 0
        self._operators = 0
        self._graphs = graphs

    def call(self, owner: Submodule, method: str, arguments: Sequence[Any]) -> Any:
        if (owner.path, method) not in self._graphs:
            self._graphs[owner.path, method] = owner.native._get_method(method).inlined_graph
        return self._run(self._graphs[owner.path, method], [owner, *arguments])

    def _run(self, graph: Any, arguments: list[Any]) -> Any:
        scope = {value.unique(): argument for value, argument in zip(graph.inputs(), arguments, strict=True)}
        return self.block(graph, scope)[0]

    def block(self, block: Any, scope: Scope) -> list[Any]:
        for node in block.nodes():
            results = self._node(node, scope)
            scope.update(zip((value.unique() for value in node.outputs()), results, strict=True))
        return [scope[value.unique()] for value in block.outputs()]

    def require(self, condition: Any) -> None:
        if condition is not True:
            both = condition.tensor if self.holds is True else condition.tensor & self.holds.tensor
            self.holds = Number(both)

    def _node(self, node: Any, scope: Scope) -> list[Any]:
        kind = node.kind()
        if kind in _WITHOUT_EFFECT:
            return [None] * node.outputsSize()
        arguments = [scope[value.unique()] for value in node.inputs()]
        self.nodes.append(node)
        self.memory.node = node
        try:
            with traceback.annotate({ANNOTATION: len(self.nodes) - 1, "layer": module_of(node)}):
                self.memory.read(arguments)
                if kind in ("prim::If", "prim::Loop"):
                    return (self._if if kind == "prim::If" else self._loop)(node, scope, *arguments)
                result = self._apply(node, arguments)
            self.sizes.check_still_vary()
        except Raised:
            raise
        except Unconvertible as refusal:
            raise refusal.at(node) from refusal.__cause__
        except Exception as error:  # torch.export and the operators raise many kinds.
            raise dispatch.refusal_for(error).at(node) from error
        if node.outputsSize() == 1 and not kind.endswith("Unpack"):
            return [result]
        return list(result) if node.outputsSize() else []

    def _apply(self, node: Any, arguments: list[Any]) -> Any:
        if special := _SPECIAL.get(node.kind()):
            return special(self, node, *arguments)
        if node.kind() in _IN_ORDER and isinstance(arguments[0], dict):
            self.keys_in_order.append(set(arguments[0]))
        result = dispatch.apply(node, arguments, self.memory, self.sizes)
        self._operators += isinstance(result, torch.Tensor) and is_traced(result)
        return result

    def _if(self, node: Any, scope: Scope, condition: Any) -> list[Any]:
        if isinstance(condition, Number):
            return Branch(self, node, scope).evaluate(condition)
        return self.block(list(node.blocks())[0 if condition else 1], scope)

    def _loop(self, node: Any, scope: Scope, count: Any, goes_on: Any, *carried: Any) -> list[Any]:
        (body,) = node.blocks()
        values = list(carried)
        for index in itertools.count():
            if not is_known((count, goes_on)):
                raise NeedsValue("repeats a number of times that depends on the inputs")
            if index >= count or not goes_on:
                break
            self._iterations += 1
            if self._iterations > MAX_ITERATIONS or self._operators > MAX_OPERATORS:
                raise Unconvertible(
                    f"unrolls to more than {MAX_ITERATIONS:,} rounds or {MAX_OPERATORS:,} operators",
                    "Script a module that does one round, migrate that, and loop in the app.",
                )
            scope.update(zip((value.unique() for value in body.inputs()), [index, *values], strict=True))
            goes_on, *values = self.block(body, scope)
        return values

    def _constant(self, node: Any) -> Any:
        declared = node.output().type()
        if declared.kind() == "FunctionType":
            return None
        with computing_now():
            value = from_script(node.output().toIValue())
        return pytree.tree_map_only(torch.Tensor, self.attributes.constant, value)

    def _get_attribute(self, node: Any, owner: Any) -> Any:
        if isinstance(owner, Submodule):
            return self.attributes.get(owner, node.s("name"))
        if isinstance(owner, Instance):
            return owner.attributes[node.s("name")]
        return from_script(getattr(owner.native if isinstance(owner, Packed) else owner, node.s("name")))

    def _set_attribute(self, node: Any, owner: Any, value: Any) -> None:
        if isinstance(owner, Submodule):
            self.attributes.set(owner, node.s("name"), value)
        elif isinstance(owner, Instance):
            owner.attributes[node.s("name")] = value
            self.memory.wrote(owner.attributes)
        else:
            raise Unconvertible("changes an object that the model keeps between calls")

    def _call_method(self, node: Any, owner: Any, *arguments: Any) -> Any:
        """Inlining leaves the calls through an interface, and those of C++ classes."""
        if not isinstance(owner, Submodule):
            raise Unconvertible(f"calls {node.s('name')} of a C++ class")
        return self.call(owner, node.s("name"), arguments)

    def _fork(self, node: Any, *arguments: Any) -> Any:
        graph = node.g("Subgraph")
        inline_calls(graph)
        return self._run(graph, list(arguments))

    def _raise(self, node: Any, message: Any, *_: Any) -> None:
        raise Raised(message if isinstance(message, str) else "")

    def _unwrap(self, node: Any, value: Any) -> Any:
        is_optional = node.output().type().kind() == "OptionalType"
        return value.value if isinstance(value, MaybeNone) and not is_optional else value


def _is(one: Any, other: Any) -> Any:
    for maybe, rest in ((one, other), (other, one)):
        if isinstance(maybe, MaybeNone) and rest is None:
            return negated(maybe.is_set)
    return one is other


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda evaluator, node, *arguments: function(*arguments)


def _with_node(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda evaluator, node, *arguments: function(node, *arguments)


_SPECIAL: dict[str, Callable[..., Any]] = {
    "prim::Constant": Evaluator._constant,
    "prim::GetAttr": Evaluator._get_attribute,
    "prim::SetAttr": Evaluator._set_attribute,
    "prim::CallMethod": Evaluator._call_method,
    "prim::ModuleContainerIndex": lambda self, node, owner, key: self.attributes.get(owner, str(key)),
    "prim::fork": Evaluator._fork,
    "aten::wait": _plain(lambda value: value),
    "prim::RaiseException": Evaluator._raise,
    "prim::unchecked_cast": Evaluator._unwrap,
    "prim::unchecked_unwrap_optional": Evaluator._unwrap,
    "aten::_unwrap_optional": Evaluator._unwrap,
    "prim::Uninitialized": _plain(Uninitialized),
    "prim::CreateObject": _plain(Instance),
    "prim::EnumName": _plain(lambda member: member.name),
    "prim::EnumValue": _plain(lambda member: member.value),
    "prim::ListConstruct": _plain(lambda *items: list(items)),
    "prim::TupleConstruct": _plain(lambda *items: items),
    "prim::DictConstruct": _plain(containers.make_dict),
    "prim::ListUnpack": _plain(list),
    "prim::TupleUnpack": _plain(list),
    "prim::TupleIndex": lambda self, node, items, index: containers.item(self.memory, items, index),
    "prim::TupleSlice": _with_node(lambda node, items: items[node.i("beg") : node.i("end")]),
    "prim::ConstantChunk": _with_node(lambda node, tensor: tensor.chunk(node.i("chunks"), node.i("dim"))),
    "prim::isinstance": _with_node(queries.is_instance),
    "prim::tolist": _plain(queries.to_list),
    "aten::__is__": _plain(_is),
    "aten::__isnot__": _plain(lambda one, other: negated(_is(one, other))),
    "aten::__not__": _plain(negated),
    # As in the lite interpreter. PyTorch's layers then leave their fused kernels aside.
    "aten::is_grad_enabled": _plain(lambda: True),
}
