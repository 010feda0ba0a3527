"""Counts how many of the standard assets' tensor operators ``migrate`` converts.

    python -m bench.migration_operators [--record FILE] [NAME...]

The assets keep their operands in buffers, so migrating them whole would only store their results. Instead,
each overload's first call is converted alone, with its operands as inputs. It counts if ExecuTorch runs it
through Java and gives TorchScript's result. With ``--record``, a run that was stopped goes on where it was.
"""

import argparse
import contextlib
import json
import re
import sys
import types
import warnings
from pathlib import Path
from unittest import mock

import torch
from torch.fx import traceback
from torch.utils import _pytree as pytree

from pyjvm_torch import Module, files, torch_internals
from pyjvm_torch.assets.definition import DECLARED
from pyjvm_torch.calls.runners import temporary_file
from pyjvm_torch.engine.torchscript.state import quantized_engine
from pyjvm_torch.migration import lowering
from pyjvm_torch.migration.graph import dispatch
from pyjvm_torch.migration.graph.attributes import Attributes, AttributeUse
from pyjvm_torch.migration.graph.evaluator import Evaluator
from pyjvm_torch.migration.memory import Memory
from pyjvm_torch.migration.operators.schemas import DTYPES, ScriptOperator
from pyjvm_torch.migration.sizes import SymbolicSizes
from pyjvm_torch.migration.values import Quantized, Submodule, is_scalar, scalar_tensor
from pyjvm_torch.mirror import set_num_threads
from pyjvm_torch.pte import releases
from pyjvm_torch.targets import DEFAULT_EXECUTORCH_TARGET, Target
from pyjvm_torch.torch_internals.fx_graph import qualified_name_of

GROUP = 24
TARGET = Target.parse(DEFAULT_EXECUTORCH_TARGET)
WEIGHTS = ("weight", "bias", "running_", "params", "w_", "b_", "scale", "zero_point", "mean", "var")
QUANTIZE = "aten::quantize_per_tensor(Tensor self, float scale, int zero_point, ScalarType dtype) -> Tensor"
# What a tensor of a dtype that Java lacks is passed as.
CARRIERS = {torch.bool: torch.uint8, torch.int16: torch.int32, torch.bfloat16: torch.float32}
# Lowering replaces these, or XNNPACK takes them.
WITHOUT_NEED_OF_A_KERNEL = re.compile("_assert|sym_|lift_fresh|detach|alias|empty|_local_scalar|vector_norm")
DEQUANTIZE = "aten::dequantize.self(Tensor self) -> Tensor"


def first_calls():
    """The arguments of the first call of each overload that takes a tensor."""
    sys.path.insert(0, str(files.DATA / "assets"))
    import catalogue  # noqa: F401

    calls = {}

    def record(node, arguments, memory, sizes):
        operator = ScriptOperator(node.schema())
        if rule := dispatch.containers.rule_for(operator, arguments):
            return rule(sizes, memory, *arguments)
        if operands(operator, arguments):
            calls.setdefault(node.schema(), copied(arguments))
        return dispatch._compute(operator, arguments)

    for asset in DECLARED:
        if asset.name.endswith("_ops"):
            torch.manual_seed(0)
            module = torch_internals.script(asset.make())._c
            memory = Memory(set())
            evaluator = Evaluator(memory, Attributes(AttributeUse(), memory, []), SymbolicSizes([], []), {})
            with mock.patch.object(dispatch, "apply", record):
                evaluator.call(Submodule("", module), "forward", [])
    return calls


def copied(value):
    return pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), value)


def operands(operator, arguments):
    named = operator.named(arguments).items()
    leaves = pytree.tree_leaves([value for name, value in named if not name.lower().startswith(WEIGHTS)])
    return [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]


class Call:
    """One call of one overload."""

    def __init__(self, schema, arguments):
        self.schema, self.arguments = schema, arguments
        self.name = schema.partition("(")[0].partition(".")[0]
        self.operands = operands(ScriptOperator(schema), arguments)
        results = pytree.tree_leaves(dispatch._compute(ScriptOperator(schema), copied(arguments)))
        # Those of an embedding bag are followed by what its gradient needs.
        results = results[:1] if self.name == "aten::embedding_bag" else results
        self.expected = [
            real(torch.as_tensor(each)) for each in results if isinstance(each, (torch.Tensor, int, float))
        ]
        self.scales = [
            (x.q_scale(), x.q_zero_point(), DTYPES.index(x.dtype)) if is_int8(x) else None
            for x in self.operands
        ]
        self.failure = ""
        self.kernels = set()

    def inputs(self):
        return [
            carried(each.dequantize() if each.is_quantized else each).contiguous().clone()
            for each in self.operands
        ]

    def trace(self, inputs):
        memory = Memory(set())

        def apply(schema, *values):
            used = types.SimpleNamespace(uses=lambda: True)
            node = types.SimpleNamespace(
                schema=lambda: schema, outputs=lambda: iter([object()]), outputsAt=lambda _: used
            )
            return dispatch.apply(node, list(values), memory, SymbolicSizes([], []))

        traced = {
            id(old): apply(QUANTIZE, new, *scale) if scale else new.to(old.dtype, copy=True)
            for old, new, scale in zip(self.operands, inputs, self.scales, strict=True)
        }
        for old in self.operands:
            if not old.is_contiguous() and not old.is_quantized:
                memory.note_reordered(traced[id(old)])
        result = apply(self.schema, *pytree.tree_map(lambda leaf: traced.get(id(leaf), leaf), self.arguments))
        leaves = pytree.tree_leaves(result, is_leaf=lambda value: not isinstance(value, (tuple, list)))
        outputs = [apply(DEQUANTIZE, leaf) if isinstance(leaf, Quantized) else leaf for leaf in leaves]
        outputs = [scalar_tensor(each) if is_scalar(each) else each for each in outputs]
        tensors = [real(each) for each in outputs if isinstance(each, torch.Tensor)]
        return [carried(each).clone(memory_format=torch.contiguous_format) for each in tensors]

    def judge(self, actual):
        for new, old in zip(actual, self.expected, strict=True):
            step = 1.01 * old.q_scale() if is_int8(old) else 0.02 if "quantized" in self.schema else 1e-4
            old = carried(old.dequantize() if old.is_quantized else old)
            torch.testing.assert_close(
                new, old, rtol=1e-4, atol=step, equal_nan=True, check_dtype=old.dim() > 0
            )

    @contextlib.contextmanager
    def noting_failure(self):
        try:
            yield
        except Exception as error:
            self.failure = " ".join(getattr(error, "reason", str(error)).split())[:240]


def real(tensor):
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def carried(tensor):
    return tensor.to(CARRIERS[tensor.dtype]) if tensor.dtype in CARRIERS else tensor


def is_int8(tensor):
    return tensor.is_quantized and tensor.qscheme() == torch.per_tensor_affine


class Calls(torch.nn.Module):
    def __init__(self, calls):
        super().__init__()
        self.traces = [call.trace for call in calls]

    def forward(self, inputs):
        outputs = []
        for index, (trace, own) in enumerate(zip(self.traces, inputs, strict=True)):
            with traceback.annotate({"call": index}):
                outputs.append(trace(own))
        return outputs


def export(calls):
    with torch.no_grad(), traceback.preserve_node_meta():
        return torch.export.export(Calls(calls), ([call.inputs() for call in calls],), strict=False)


def in_parts(check, calls):
    """Check the calls together, which is much quicker than one by one, and split a group that fails."""
    calls = [call for call in calls if not call.failure]
    if len(calls) == 1:
        with calls[0].noting_failure():
            check(calls)
    elif calls:
        try:
            check(calls)
        except Exception as error:
            named = set(re.findall(r"aten::\w+", str(error)))
            suspects = [call for call in calls if call.kernels & named]
            first = suspects if 0 < len(suspects) < len(calls) else calls[: len(calls) // 2]
            in_parts(check, first)
            in_parts(check, [call for call in calls if call not in first])


def run_in_pytorch(calls):
    results = export(calls).module()([call.inputs() for call in calls])
    for call, actual in zip(calls, results, strict=True):
        with call.noting_failure():
            call.judge(actual)


def look_kernels_up(calls):
    known = {name.partition(".")[0].removesuffix("_copy") for name in releases.operators(TARGET)}
    for node in lowering.decomposed_nodes(export(calls)):
        kernel, index = qualified_name_of(node), node.meta.get("custom", {}).get("call")
        if index is not None and not WITHOUT_NEED_OF_A_KERNEL.search(kernel):
            calls[index].kernels.add(kernel)
            if kernel.removesuffix("_copy") not in known:
                calls[index].failure = f"no kernel for {kernel}"


def run_on_executorch(calls):
    content = lowering.lowered({"forward": export(calls)}, {}, TARGET).content
    with temporary_file(content, "calls.pte") as path, Module.load(path, target=TARGET) as module:
        results = module(*(tensor for call in calls for tensor in call.inputs()))
        outputs = iter(copied(pytree.tree_leaves(results)))
    for call in calls:
        with call.noting_failure():
            call.judge([next(outputs) for _ in call.expected])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these operators, such as aten::roll")
    parser.add_argument("--record", type=Path, metavar="FILE", help="where to keep each overload's outcome")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    set_num_threads(1)
    failures = json.loads(options.record.read_text()) if options.record and options.record.exists() else {}
    with quantized_engine():
        calls = [Call(*each) for each in sorted(first_calls().items())]
        calls = [call for call in calls if call.name in options.names or not options.names]
        waiting = [call for call in calls if call.schema not in failures]
        for call in waiting:
            if any(each.is_complex() or each.is_sparse for each in call.operands):
                call.failure = "takes a complex or sparse tensor"
            elif ScriptOperator(call.schema).draws_random_numbers(call.arguments):
                call.failure = "draws random numbers"
        for start in range(0, len(waiting), GROUP):
            for check in (run_in_pytorch, look_kernels_up, run_on_executorch):
                in_parts(check, waiting[start : start + GROUP])
            failures |= {call.schema: call.failure for call in waiting[start : start + GROUP]}
            if options.record:
                options.record.write_text(json.dumps(failures, indent=1))
    failed = {call.name: failures[call.schema] for call in calls if failures[call.schema]}
    for name, failure in failed.items():
        print(f"{name}: {failure}")
    count = len({call.name for call in calls})
    print(f"{count - len(failed)} of {count} operators convert.")


if __name__ == "__main__":
    main()
