"""Each private name that we use, and where torch or ExecuTorch keeps it."""

from __future__ import annotations

import pkgutil
from typing import Any

from pyjvm_torch.torch_internals.versions import incompatible

GENERAL = {
    "pytree": "torch.utils._pytree:",
    "OpOverload": "torch._ops:OpOverload",
    "HigherOrderOperator": "torch._ops:HigherOrderOperator",
    "TorchDispatchMode": "torch.utils._python_dispatch:TorchDispatchMode",
    "disable_current_modes": "torch.utils._python_dispatch:_disable_current_modes",
    "DisableTorchFunction": "torch._C:DisableTorchFunction",
    "DispatchKey": "torch._C:DispatchKey",
    "DispatchKeySet": "torch._C:DispatchKeySet",
    "ExcludeDispatchKeyGuard": "torch._C:_ExcludeDispatchKeyGuard",
    "is_dispatch_key_excluded": "torch._C:_dispatch_tls_is_dispatch_key_excluded",
    "has_kernel": "torch._C:_dispatch_has_kernel",
    "has_kernel_for_dispatch_key": "torch._C:_dispatch_has_kernel_for_dispatch_key",
    "get_schema": "torch._C:_get_schema",
    "parse_schema": "torch._C:parse_schema",
    "SchemaInfo": "torch._C:_SchemaInfo",
    "decompositions": "torch._decomp:",
    "enable_profiler": "torch.autograd:_enable_profiler_legacy",
    "disable_profiler": "torch.autograd:_disable_profiler_legacy",
}
# The first six were public until torch 2.15.
TORCHSCRIPT = {
    "script": "torch.jit._script:script",
    "trace": "torch.jit._trace:trace",
    "trace_module": "torch.jit._trace:trace_module",
    "freeze": "torch.jit._freeze:freeze",
    "load": "torch.jit._serialization:load",
    "save": "torch.jit._serialization:save",
    "TracerWarning": "torch.jit._trace:TracerWarning",
    "optimized_execution": "torch.jit._fuser:optimized_execution",
    "prepare_for_scripting": "torch.jit._script:call_prepare_scriptable_func",
    "create_script_module": "torch.jit._recursive:create_script_module",
    "infer_methods_to_compile": "torch.jit._recursive:infer_methods_to_compile",
    "make_stub_from_method": "torch.jit._recursive:make_stub_from_method",
    "wrap_cpp_module": "torch.jit._recursive:wrap_cpp_module",
    "FunctionModifiers": "torch._jit_internal:FunctionModifiers",
    "get_torchscript_modifier": "torch._jit_internal:get_torchscript_modifier",
    "backport_to_buffer": "torch.jit.mobile:_backport_for_mobile_to_buffer",
    "CppModule": "torch._C:ScriptModule",
    "CppGraph": "torch._C:Graph",
    "CppValue": "torch._C:Value",
    "CompilationUnit": "torch._C:CompilationUnit",
    "clone_cpp_module": "torch._C:_hack_do_not_use_clone_module_with_class",
    "create_cpp_module": "torch._C:_create_module_with_type",
    "freeze_cpp_module": "torch._C:_freeze_module",
    "members_of_cpp_module": "torch._C:_jit_debug_module_iterators",
    "create_function_from_graph": "torch._C:_create_function_from_graph",
    "get_tracing_state": "torch._C:_get_tracing_state",
    "set_tracing_state": "torch._C:_set_tracing_state",
    "get_value_trace": "torch._C:_get_value_trace",
    "eliminate_dead_code": "torch._C:_jit_pass_dce",
    "fold_conv_and_batch_norm": "torch._C:_jit_pass_fold_frozen_conv_bn",
    "fuse_linear": "torch._C:_jit_pass_fuse_linear",
    "inline_calls": "torch._C:_jit_pass_inline",
    "peephole": "torch._C:_jit_pass_peephole",
    "propagate_constants": "torch._C:_jit_pass_constant_propagation_immutable_types",
}
TORCH_EXPORT = {
    "assume": "torch:_check",
    "FakeTensor": "torch._subclasses.fake_tensor:FakeTensor",
    "is_fake": "torch._subclasses.fake_tensor:is_fake",
    "unset_fake_temporarily": "torch._subclasses.fake_tensor:unset_fake_temporarily",
    "detect_fake_mode": "torch._guards:detect_fake_mode",
    "enable_python_dispatcher": "torch._dispatch.python:enable_python_dispatcher",
    "no_python_dispatcher": "torch._dispatch.python:no_python_dispatcher",
    "reenter_make_fx": "torch._higher_order_ops.utils:reenter_make_fx",
    "quantized_decomposed": "torch.ao.quantization.fx._decomposed:",
    "FloorDiv": "torch.utils._sympy.functions:FloorDiv",
    "PythonPrinter": "torch.utils._sympy.printers:PythonPrinter",
    "PythonReferenceAnalysis": "torch.utils._sympy.reference:PythonReferenceAnalysis",
    "sympy_interp": "torch.utils._sympy.interp:sympy_interp",
    "ValueRanges": "torch.utils._sympy.value_ranges:ValueRanges",
    "bound_sympy": "torch.utils._sympy.value_ranges:bound_sympy",
}
# Import these inside a function: ExecuTorch is optional, and takes seconds to import.
EXECUTORCH = {
    "EdgeOpOverload": "executorch.exir.dialects.edge._ops:EdgeOpOverload",
    "default_decomposition_table": "executorch.exir.tracer:_default_decomposition_table",
}
NAMES = GENERAL | TORCHSCRIPT | TORCH_EXPORT | EXECUTORCH


def resolve(name: str) -> Any:
    """What ``name`` stands for. Raises ``SetupError`` if the installed library lacks it."""
    if name not in NAMES:
        raise AttributeError(f"{name!r} is not in the table of torch's private names")
    try:
        return pkgutil.resolve_name(NAMES[name])
    except (ImportError, AttributeError) as error:
        raise lacking(NAMES[name]) from error


def lacking(address: str) -> Exception:
    """The error for a private name, given as ``module:attribute``, that is not there."""
    return incompatible(f"it needs {address.replace(':', '.').rstrip('.')}, which is missing")
