"""What a file shows of kernels that are wrong for ordinary data, or that make a call slow or random."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pyjvm_torch.findings import Finding, Severity, listing
from pyjvm_torch.pte.llm.kind import is_language_model
from pyjvm_torch.pte.program import KernelCall, Method, Program, TensorInfo
from pyjvm_torch.targets import Target

# Up to so many terms, a float32 sum that adds one at a time is within 0.01% even if all are equal.
LONG_SUM = 4096
# Below this width, a layer norm gets its variance from the mean of the squares.
NARROW_LAYER_NORM = 256

_LONG_FLOAT16_SUM = 32
_HEAVY_MULTIPLICATIONS = 10**7
_INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
_SUMS = "sum mean var var_mean"
_XNNPACK_PRELU, _XNNPACK_SIN, _XNNPACK_COS = 31, 45, 47
_EXPORT_AGAIN = "Export it again with pyjvm_torch.export, which works around that."


class _Fault(NamedTuple):
    # Completes "forward has ...".
    text: str
    is_in: Callable[[Method], bool]
    # The first release that has it, and the first that has it no more, by scripts/executorch_sweep.
    since: str = "1.0.1"
    until: str | None = None
    severity: Severity = "warning"
    harms_language_models: bool = True

    def affects(self, target: Target) -> bool:
        return not target.older_than(self.since) and (self.until is None or target.older_than(self.until))


def _calls(stems: str, where: Callable[[Any], Any] = lambda call: True) -> Callable[[Method], bool]:
    return lambda method: any(call.stem in stems.split() and where(call) for call in _tensor_calls(method))


def _tensor_calls(method: Method) -> Iterator[KernelCall]:
    """Those that take and give a tensor, as all the kernels here do in a sound file."""
    return (call for call in method.calls if len(call.arguments) > 3 and call.tensors[1:])


def _in_xnnpack(*kinds: int) -> Callable[[Method], bool]:
    return lambda method: not method.xnnpack_nodes.isdisjoint(kinds)


def _items(call: KernelCall, position: int) -> tuple[Any, ...]:
    """Of an argument that is a list of integers."""
    return getattr(call.arguments[position], "items", ())


def _terms(call: KernelCall) -> float:
    """How many elements go into each of a reduction's results."""
    return call.input.count / max(call.result.count, 1)


def _is_float32_sum(call: KernelCall) -> bool:
    dtype = call.input.dtype
    return dtype == call.result.dtype and dtype in ("int32", "int64", "float64") and len(_items(call, 1)) == 1


def _is_long_cumsum(call: KernelCall) -> bool:
    sizes = dict(enumerate(call.input.shape)) | dict(enumerate(call.input.shape, -len(call.input.shape)))
    longest = {"float32": LONG_SUM, "float16": _LONG_FLOAT16_SUM}.get(call.result.dtype, math.inf)
    return sizes.get(getattr(call.arguments[1], "value", 0), 0) > longest


_FAULTS = [
    _Fault(
        "a PReLU in XNNPACK, which frees its slopes too soon. A call crashes the app, or gives wrong numbers",
        _in_xnnpack(_XNNPACK_PRELU),
        until="1.4.1",
        severity="error",
    ),
    _Fault(
        "arithmetic with a constant inside XNNPACK, which frees it too soon. A call crashes the app, or "
        "gives wrong numbers",
        lambda method: method.has_stored_xnnpack_operand,
        until="1.4.1",
        severity="error",
    ),
    _Fault(
        "a 3-D convolution, for which the kernel fails at every call",
        _calls("convolution", lambda call: len(call.input.shape) == 5),
        until="1.6.0",
        severity="error",
    ),
    _Fault(
        "negative padding, for which the kernel fails at every call",
        _calls("constant_pad_nd", lambda call: min(_items(call, 1), default=0) < 0),
        until="1.6.0",
        severity="error",
    ),
    _Fault(
        "antialiased resizing, which gives other numbers than PyTorch",
        _calls("_upsample_bilinear2d_aa"),
        until="1.4.1",
    ),
    _Fault(
        "bilinear resizing of uint8, in which many pixels are off by one",
        _calls("upsample_bilinear2d _upsample_bilinear2d_aa", lambda call: call.input.dtype == "uint8"),
    ),
    _Fault(
        "an integer remainder, which takes the sign of the dividend: -5 % 24 is -5",
        _calls("remainder", lambda call: call.result.dtype in _INTEGERS[1:]),
    ),
    _Fault(
        "an int64 power or fmod, which loses the low digits above 2**53",
        _calls("pow fmod", lambda call: call.result.dtype == "int64"),
    ),
    _Fault(
        "a sum of integers or doubles along one dimension, which is added in float32",
        _calls("sum", _is_float32_sum),
        since="1.3.1",
    ),
    _Fault(
        "a long float32 sum, mean or variance, which drifts if the values are alike, as in a flat picture",
        _calls(_SUMS, lambda call: call.result.dtype == "float32" and _terms(call) > LONG_SUM),
    ),
    _Fault("a long cumulative sum, which drifts if the values are alike", _calls("cumsum", _is_long_cumsum)),
    _Fault(
        "a float16 sum, mean or variance, which is added up in float16",
        _calls(_SUMS, lambda call: call.result.dtype == "float16" and _terms(call) > _LONG_FLOAT16_SUM),
        until="1.6.0",
    ),
    _Fault(
        "a float16 layer norm, which is added up in float16",
        _calls("native_layer_norm", lambda call: call.input.dtype == "float16"),
        until="1.6.0",
    ),
    _Fault(
        "a group norm, which is wrong or NaN for values whose mean is far larger than their spread",
        _calls("native_group_norm"),
    ),
    _Fault(
        "an instance norm, which is wrong or NaN for values whose mean is far larger than their spread",
        _calls("_native_batch_norm_legit", lambda call: call.name.endswith("no_stats_out")),
        until="1.6.0",
    ),
    _Fault(
        "a narrow layer norm, which is wrong or NaN for values whose mean is far larger than their spread",
        _calls("native_layer_norm", lambda call: math.prod(_items(call, 1)) < NARROW_LAYER_NORM),
        since="1.3.1",
        until="1.6.0",
    ),
    _Fault(
        "a sine or cosine in XNNPACK, which is wrong for large arguments, such as timestamps",
        _in_xnnpack(_XNNPACK_SIN, _XNNPACK_COS),
        # Their angles are no larger than a token's position, and the kernel is right up to about 10**8.
        harms_language_models=False,
    ),
]


def wrong_kernels(program: Program, method: Method, target: Target) -> Iterator[Finding]:
    for fault in _FAULTS:
        can_harm = fault.harms_language_models or not is_language_model(program)
        if can_harm and fault.affects(target) and fault.is_in(method):
            code = "wrong-kernel" if fault.severity == "warning" else "failing-kernel"
            fix = _EXPORT_AGAIN + (f" ExecuTorch {fault.until} has it right." if fault.until else "")
            yield Finding(code, f"{method.name} has {fault.text}.", fix, fault.severity, method=method.name)


def live_dropout(method: Method) -> Iterator[Finding]:
    if _calls("native_dropout", lambda call: getattr(call.arguments[2], "value", None) is not False)(method):
        cause = f"{method.name} runs dropout in training mode, so each call gives other numbers."
        fix = "Call model.eval() before exporting, and pass training=self.training to any functional form."
        yield Finding("training-mode", cause, fix, "warning", method=method.name)


def heavy_plain_kernels(method: Method) -> Iterator[Finding]:
    heavy = list(filter(_multiplications, _tensor_calls(method)))
    if (total := sum(map(_multiplications, heavy))) >= _HEAVY_MULTIPLICATIONS:
        cause = (
            f"{method.name} runs {listing(call.stem for call in heavy)} outside XNNPACK, with "
            f"{total / 1e6:,.0f} million multiplications. The plain kernels are many times slower."
        )
        fix = (
            "Export it with pyjvm_torch.export and float32 or int8 weights. If you did, "
            "`pyjvm-torch run --profile` says why XNNPACK does not take those layers."
        )
        yield Finding("not-delegated", cause, fix, "warning", method=method.name)


def _multiplications(call: KernelCall) -> int:
    if call.stem == "convolution":
        is_transposed = any(getattr(each, "value", None) is True for each in call.arguments)
        return (call.input if is_transposed else call.result).count * math.prod(call.tensors[1].shape[1:])
    if call.stem in ("mm", "bmm", "linear", "addmm"):
        left: TensorInfo = call.tensors[1 if call.stem == "addmm" else 0]
        return call.result.count * math.prod(left.shape[-1:])
    return 0
