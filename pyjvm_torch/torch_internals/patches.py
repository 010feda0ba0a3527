"""The table of all that we change in torch and ExecuTorch while we work. Each change is undone afterwards."""

from __future__ import annotations

import contextlib
import enum
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

from packaging.specifiers import SpecifierSet

from pyjvm_torch.torch_internals.names import lacking
from pyjvm_torch.torch_internals.versions import installed, spelt


class Need(enum.Enum):
    """What happens if a patch cannot be applied."""

    # A wrong model could pass without it, so its absence is a SetupError.
    REQUIRED = enum.auto()
    # It is skipped if its target is missing.
    OPTIONAL = enum.auto()
    # It skips a library's work, so it is also left out on a version whose code we have not read.
    SHORTCUT = enum.auto()


class Patch(NamedTuple):
    """One row of the table. ``target`` is ``module:attribute``."""

    target: str
    reason: str
    need: Need
    # A package, and the versions of it with which the patch has been tried.
    tried: tuple[str, str]

    def original(self) -> Any:
        """The library's own object, or None if the patch is to be skipped."""
        package, versions = self.tried
        if self.need is Need.SHORTCUT and (spelt(installed(package)) or "0") not in SpecifierSet(versions):
            return None
        try:
            return pkgutil.resolve_name(self.target)
        except (ImportError, AttributeError) as error:
            if self.need is Need.REQUIRED:
                raise lacking(self.target) from error
            return None

    def applied(self, replace: Callable[[Any], Any]) -> contextlib.AbstractContextManager[Any]:
        """Inside the context, the target is what ``replace`` makes of the original."""
        if (original := self.original()) is None:
            return contextlib.nullcontext()
        module, _, path = self.target.partition(":")
        owner, _, name = path.rpartition(".")
        return mock.patch.object(pkgutil.resolve_name(f"{module}:{owner}"), name, replace(original))


_TORCH = ("torch", ">=2.3,<2.17")
_TORCH_EXPORT = ("torch", ">=2.12,<2.17")
_EXECUTORCH = ("executorch", ">=1.3.1,<1.8")
_EXECUTORCH_FROM_1_4 = ("executorch", ">=1.4,<1.8")
_EXECUTORCH_FROM_1_7 = ("executorch", ">=1.7,<1.8")

_ASKS = "finds code that behaves differently while it is being exported"
IS_TRACING = Patch("torch._C:_is_tracing", _ASKS, Need.REQUIRED, _TORCH)
TRACING_STATE = Patch("torch._C:_get_tracing_state", _ASKS, Need.REQUIRED, _TORCH)
# A model cannot call these two on a torch that lacks them.
IS_EXPORTING = Patch("torch.compiler:is_exporting", _ASKS, Need.OPTIONAL, _TORCH_EXPORT)
IS_COMPILING = Patch("torch.compiler:is_compiling", _ASKS, Need.OPTIONAL, _TORCH)
COND = Patch(
    "torch:cond", "in eager code it compiles itself, and fails under our modes", Need.OPTIONAL, _TORCH
)
BUILTINS = Patch(
    "torch.jit._builtins:_get_builtin_table",
    "keeps the addresses of freed operators, and what is next stored there fails to compile",
    Need.OPTIONAL,
    _TORCH,
)
FUSED_ATTENTION = Patch(
    "torch.backends.mha:get_fastpath_enabled",
    "says True once it is scripted, and that path gives NaN for a row that is all masked",
    Need.REQUIRED,
    _TORCH,
)
COMPILATION_UNIT = Patch(
    "torch.jit._state:_python_cu",
    "is never freed, and a frozen graph that is compiled into it holds all the weights",
    Need.OPTIONAL,
    _TORCH,
)
POOLED_SIZE = Patch(
    "torch._meta_registrations:div_rtn",
    "branches on a remainder, which fixes whether a dynamic size is even",
    Need.OPTIONAL,
    _TORCH_EXPORT,
)
MAX_POOL1D = Patch("torch:max_pool1d", "fixes a dynamic length", Need.OPTIONAL, _TORCH_EXPORT)
STACK_TRACES = Patch(
    "torch.fx.config:do_not_emit_stack_traces",
    "the Python stack of a migrated node would show only our code",
    Need.OPTIONAL,
    _TORCH_EXPORT,
)
OPERATOR_SCAN = Patch(
    "torch._export.utils:_materialize_cpp_cia_ops",
    "lists every operator 180 times for each method, which is a third of a small model's time",
    Need.OPTIONAL,
    _TORCH_EXPORT,
)
NODE_COMPARISON = Patch(
    "executorch.exir.backend.utils:is_same_node",
    "has a cache that is never emptied, and its nodes hold all the weights",
    Need.OPTIONAL,
    _EXECUTORCH,
)
FAKE_TENSOR_CACHE = Patch(
    "torch._subclasses.fake_tensor:FakeTensorMode.cache",
    "is never emptied, and its key for a call of a backend holds all the weights",
    Need.OPTIONAL,
    _TORCH_EXPORT,
)
PARTITIONER_LOG = Patch(
    "executorch.exir.backend.utils:WhyNoPartition.__call__",
    "gives the reasons that run --profile shows, but only as text and at a level that slows it down",
    Need.OPTIONAL,
    _EXECUTORCH,
)
_XNNPACK = "executorch.backends.xnnpack._passes:"
_LAYOUTS = f"{_XNNPACK}ChannelsLastTaggedReshapePass"
_MISPLACES = "transposes the wrong tensor for a dynamically quantised layer"
TO_CHANNELS_LAST = Patch(f"{_LAYOUTS}.input_to_nhwc", _MISPLACES, Need.OPTIONAL, _EXECUTORCH)
TO_CHANNELS_FIRST = Patch(f"{_LAYOUTS}.input_to_nchw", _MISPLACES, Need.OPTIONAL, _EXECUTORCH)
_TOO_NEW = "writes a depth-to-space node, which XNNPACK has only from 1.7 on"
TRANSPOSED_CONVOLUTIONS = Patch(
    f"{_XNNPACK}DecomposeConvTransposePass.call", _TOO_NEW, Need.OPTIONAL, _EXECUTORCH_FROM_1_7
)
TRANSPOSED_DEPTHWISE_CONVOLUTIONS = Patch(
    f"{_XNNPACK}DecomposeDepthwiseConvTransposePass.call", _TOO_NEW, Need.OPTIONAL, _EXECUTORCH_FROM_1_7
)
DECOMPOSITIONS = Patch(
    "torch.export:ExportedProgram.run_decompositions",
    "ExecuTorch calls it on programs that hold nothing to decompose",
    Need.SHORTCUT,
    _EXECUTORCH,
)
PASS_CHECK = Patch(
    "executorch.exir.pass_manager:ExportedProgramPassManager.check",
    "generates a graph's Python code again before each pass, only to validate it",
    Need.SHORTCUT,
    _EXECUTORCH_FROM_1_4,
)
YAML_PARSER = Patch(
    "ruamel.yaml:YAML.load",
    "is pure Python, and takes half of ExecuTorch's import to read its table of operators",
    Need.SHORTCUT,
    _EXECUTORCH,
)


def _idle_pass(name: str, tried: tuple[str, str] = _EXECUTORCH) -> Patch:
    return Patch(f"{name}.call", "traces a graph anew that it does not change", Need.SHORTCUT, tried)


# Each of these passes changes only the operators that have one of the words in their names.
IDLE_PASSES: dict[Patch, tuple[str, ...]] = {
    # These two export models of their own to get patterns, which hold operators that XNNPACK is never given.
    _idle_pass(f"{_XNNPACK}ConvertToSDPAPass"): (),
    _idle_pass(f"{_XNNPACK}ConvertToUpsampleBilinear2d"): (),
    _idle_pass(f"{_XNNPACK}DimOrderOpsRevertPass"): ("dim_order",),
    _idle_pass(f"{_XNNPACK}ConvertToLinearPass"): ("mm ",),
    _idle_pass(f"{_XNNPACK}PropagateCustomMetaPass"): ("quantize",),
    _idle_pass(f"{_XNNPACK}FuseBatchNormPass"): ("batch_norm",),
    _idle_pass(f"{_XNNPACK}DecomposeBatchNorm"): ("batch_norm",),
    _idle_pass(f"{_XNNPACK}FuseActivationPass"): ("relu", "hardtanh"),
    _idle_pass(f"{_XNNPACK}DecomposeConcatenate"): (" cat ",),
    _idle_pass(f"{_XNNPACK}RemoveGetItemPass"): ("max",),
    _idle_pass(f"{_XNNPACK}PReLUReshapePass"): ("prelu",),
    _idle_pass(f"{_XNNPACK}RemoveRedundantCopyPass"): ("to_copy",),
    _idle_pass("executorch.exir.passes:NormalizeTransposePass"): (" t ",),
    _idle_pass("executorch.exir.passes:LegalizePortableDimOrderPass", _EXECUTORCH_FROM_1_4): (
        "avg_pool",
        "expand",
        "mean",
        "sum",
    ),
}

ALL = [*(row for row in list(globals().values()) if isinstance(row, Patch)), *IDLE_PASSES]
