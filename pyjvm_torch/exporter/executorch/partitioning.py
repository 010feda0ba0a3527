"""Which operators go to which of ExecuTorch's backends.

The installed exporter gives XNNPACK whatever its own release can run, and the target is often older.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx.passes.infra.pass_base import PassResult

from pyjvm_torch.exporter.executorch.workarounds import is_kept_out_of_xnnpack
from pyjvm_torch.pte import releases
from pyjvm_torch.targets import Target
from pyjvm_torch.torch_internals import patches

# A clone, which dropout leaves behind, becomes this kind of node in XNNPACK. The oldest releases lack it.
_CLONE, _COPY_NODE = "_clone_dim_order", 46
# The operators that the targets' XNNPACK is known to run. One that a newer exporter adds gets its plain
# kernel until the sweep of the kernels has covered it.
_OF_XNNPACK = frozenset(
    """
    _clone_dim_order _native_batch_norm_legit_no_training _softmax _to_dim_order_copy abs add addmm avg_pool2d
    bmm cat ceil choose_qparams_affine clamp clone constant_pad_nd convolution cos dequantize_affine
    dequantize_per_tensor div elu exp floor gelu hardswish hardtanh leaky_relu linear log max max_pool2d
    maximum mean minimum mm mul neg permute_copy pow prelu quantize_affine quantize_per_tensor relu rsqrt
    sigmoid silu sin slice_copy sqrt sub tanh unsqueeze_copy upsample_bilinear2d view_copy
    """.split()  # noqa: SIM905
)


def _is_global_pooling(mean: Any) -> bool:
    if len(mean.args) < 3:
        return False
    source, dims, keeps_dims = mean.args
    return source.meta["val"].dim() == 4 and keeps_dims and {dim % 4 for dim in dims or ()} == {2, 3}


# Of these operators, XNNPACK takes only some calls. The exporter of 1.7 would give it the others too.
_LIMITS: dict[str, Callable[[Any], bool]] = {
    "mean": _is_global_pooling,
    "gelu": lambda node: node.meta["val"].dtype != torch.float16,
    "_to_dim_order_copy": lambda node: node.meta["val"].dtype == node.args[0].meta["val"].dtype,
    # XNNPACK drops each clone that it is given, and fails if a tensor and its clone both leave it.
    _CLONE: lambda node: len(node.args[0].users) == 1,
}
# The exporter of 1.7 would store their constant operands in XNNPACK's graph. Older releases free those while
# they still need them, so the operands must stay inputs of the graph.
_BINARY = ("add", "sub", "mul", "div", "maximum", "minimum")


def partitioners(target: Target, *, xnnpack: bool, vulkan: bool) -> list[Any]:
    """Return the partitioners in order. Each takes what it can of the operators that are still left."""
    return [*([_vulkan()] if vulkan else []), *([_xnnpack(target)] if xnnpack else [])]


@contextlib.contextmanager
def keeping_transposed_convolutions() -> Iterator[None]:
    """Turn off the passes that would replace them with a kind of node that no target has."""
    with contextlib.ExitStack() as stack:
        for patch in (patches.TRANSPOSED_CONVOLUTIONS, patches.TRANSPOSED_DEPTHWISE_CONVOLUTIONS):
            stack.enter_context(patch.applied(lambda _: lambda _pass, module: PassResult(module, False)))
        yield


def _vulkan() -> Any:
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner

    # Otherwise it also takes operators that cannot change their sizes.
    return VulkanPartitioner({"require_dynamic_shapes": True})


def _xnnpack(target: Target) -> Any:
    from executorch.backends.xnnpack.partition.config import ALL_PARTITIONER_CONFIGS
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    can_clone = releases.NEWEST_XNNPACK_NODE[target.release] >= _COPY_NODE
    operators = _OF_XNNPACK if can_clone else _OF_XNNPACK - {_CLONE}
    configs = (each for each in ALL_PARTITIONER_CONFIGS if _operator_of(each) in operators)
    return XnnpackPartitioner([_constrained(config) for config in configs])


def _operator_of(config: Any) -> str:
    return str(config.target_name).partition(".")[0]


def _constrained(config: Any) -> Any:
    operator = _operator_of(config)
    is_within_limits = _LIMITS.get(operator, lambda _: True)

    class Constrained(config):  # type: ignore[misc]
        def check_constraints(self, node: Any, program: ExportedProgram) -> bool:
            return (
                not is_kept_out_of_xnnpack(node)
                and bool(super().check_constraints(node, program))
                and is_within_limits(node)
            )

        def get_node_and_deps(self, node: Any, program: ExportedProgram) -> list[Any]:
            nodes = super().get_node_and_deps(node, program)
            return [each for each in nodes if each.op != "placeholder" or operator not in _BINARY]

    return Constrained
