"""The three ways in which a model file is written, behind one interface."""

import copy
import warnings

import pytest
import torch
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx

import pyjvm_torch
from pyjvm_torch import JavaError, Module, export, torch_internals
from pyjvm_torch.exporter.executorch import lowering
from pyjvm_torch.exporter.torchscript import saving
from pyjvm_torch.torch_internals import script_graph
from tests.exporter.models import Step


class Route:
    def __init__(self, folder, monkeypatch, is_quick):
        self.path, self.monkeypatch = folder / f"model.{self.suffix}", monkeypatch
        self.is_quick, self.runtime = is_quick, "host" if is_quick else None

    def assert_right(self, model, calls, may_throw=False):
        eager = copy.deepcopy(model).eval()
        with Module.load(self.path, runtime=self.runtime) as file, torch.no_grad():
            for call in calls:
                expected = eager(*call)
                try:
                    torch.testing.assert_close(file(*call), expected, rtol=1e-4, atol=1e-4)
                except JavaError:
                    if not may_throw:
                        raise

    def assert_throws(self, *inputs):
        with Module.load(self.path, runtime=self.runtime) as file, pytest.raises(JavaError):
            file(*inputs)


class ToPtl(Route):
    name = suffix = "ptl"

    def write(self, model, inputs, sizes=None, **options):
        """``sizes`` gives the bounds by input and dimension. A .ptl needs none."""
        return export(model, inputs, self.path, runtime=self.runtime, optimize=not self.is_quick, **options)

    def spoil(self, operator, spoiled, dtype=torch.float32):
        """From now on, a file computes ``spoiled(x)`` in place of the operator, and no earlier form does."""
        serialise, body = saving._serialise, torch_internals.trace(spoiled, torch.ones(2, dtype=dtype)).graph

        def spoiling(module, *rest, **more):
            module = script_graph.cloned(module)
            graph = module.forward.graph
            torch._C._jit_pass_inline(graph)
            for node in graph.findAllNodes(f"aten::{operator}"):
                with graph.insert_point_guard(node):
                    node.output().replaceAllUsesWith(graph.insertGraph(body, [node.inputsAt(0)])[0])
                node.destroy()
            serialise(module, *rest, **more)

        self.monkeypatch.setattr(saving, "_serialise", spoiling)


class ToPte(Route):
    name = suffix = "pte"

    def write(self, model, inputs, sizes=None, **options):
        shapes = sizes and {
            name: {at: Dim(f"{name}{at}", min=low, max=high) for at, (low, high) in each.items()}
            for name, each in sizes.items()
        }
        return export(model, inputs, self.path, runtime=self.runtime, dynamic_shapes=shapes, **options)

    def spoil(self, operator, spoiled, dtype=torch.float32):
        rewrite, body = lowering.rewrite, make_fx(spoiled)(torch.ones(2, dtype=dtype)).graph

        def spoiling(program):
            graph = program.graph
            for node in graph.find_nodes(
                op="call_function", target=getattr(torch.ops.aten, operator).default
            ):
                copies = {next(iter(body.nodes)): node.args[0]}
                with graph.inserting_before(node):
                    result = graph.graph_copy(body, copies)
                for each in list(copies.values())[1:]:
                    args, kwargs = torch.fx.map_arg((each.args, each.kwargs), lambda one: one.meta["val"])
                    each.meta = {**node.meta, "val": each.target(*args, **kwargs)}
                node.replace_all_uses_with(result)
                for spec in program.graph_signature.output_specs:
                    spec.arg.name = result.name if spec.arg.name == node.name else spec.arg.name
                graph.erase_node(node)
            program.graph_module.recompile()
            rewrite(program)

        self.monkeypatch.setattr(lowering, "rewrite", spoiling)


class Migrated(ToPte):
    name = "migrate"

    def write(self, model, inputs, sizes=None, **options):
        model, old = copy.deepcopy(model).eval(), self.path.with_name("old.ptl")
        has_lambda = any(isinstance(part, Step) for part in model.modules())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            first = inputs[0] if isinstance(inputs, list) else inputs
            script = (
                torch_internals.trace(model, first, check_trace=False)
                if has_lambda
                else torch_internals.script(model)
            )
        script._save_for_lite_interpreter(str(old))
        return pyjvm_torch.migrate(old, inputs, self.path, runtime=self.runtime, dynamic=sizes, **options)


ROUTES = {each.name: each for each in (ToPtl, ToPte, Migrated)}
