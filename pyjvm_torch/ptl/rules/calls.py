"""Operator calls that a release accepts at load, and that fail or mislead when they run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pyjvm_torch.findings import Finding, listing
from pyjvm_torch.ptl.flow import operators
from pyjvm_torch.ptl.flow.program import UNKNOWN, Device, FlowProgram, Site
from pyjvm_torch.ptl.rules import mobile_build
from pyjvm_torch.ptl.rules.faults import RuleFault, aten
from pyjvm_torch.targets import Family, Target

MOVE_TO_CPU = "Export from the CPU: call model.cpu(), pass CPU inputs, and use x.device for any named device."
WRITE_IT_PLAINLY = "Write that step with simpler operators, or export with the target's own version of torch."


LAPACK = aten(
    """
    cholesky cholesky_inverse cholesky_solve det eig geqrf inverse logdet lstsq lu_solve _lu_with_info
    matrix_rank nuclear_norm orgqr ormqr pinverse qr slogdet solve svd symeig linalg_cholesky
    linalg_cholesky_ex linalg_det linalg_eig linalg_eigh linalg_eigvals linalg_eigvalsh
    linalg_householder_product linalg_inv linalg_inv_ex linalg_ldl_factor linalg_ldl_factor_ex
    linalg_ldl_solve linalg_lstsq linalg_lu linalg_lu_factor linalg_lu_factor_ex linalg_lu_solve
    linalg_matrix_rank linalg_pinv linalg_qr linalg_slogdet linalg_solve linalg_solve_ex linalg_svd
    linalg_svdvals linalg_tensorinv linalg_tensorsolve linalg_cond
    """
)
FFT = aten("stft istft _fft_c2c _fft_c2r _fft_r2c") | {
    f"aten::fft_{kind}{dimensions}"
    for kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
    for dimensions in ("", "2", "n")
}
_FBGEMM_PREFIXES = ("aten::fbgemm_", "quantized::make_quantized_cell_params_fp16")
_MKLDNN_PREFIXES = ("aten::to_mkldnn", "aten::mkldnn_", "prim::mkldnn_", "mkldnn", "mkl::", "onednn::")
_DROPOUT = aten("dropout feature_dropout alpha_dropout feature_alpha_dropout native_dropout rrelu")
_RECURRENT = aten("lstm gru rnn_tanh rnn_relu")
_MAKES_SPARSE = re.compile(r"aten::_?(to_sparse|sparse_(coo|csr|csc|bsr|bsc|compressed)_tensor|spdiags)\w*")
_MAKES_NESTED = re.compile(r"aten::_?nested_(tensor(_from_mask|_from_tensor_list)?|(view_)?from_\w+)")
# The lite build declares these, so a file loads, and leaves out the files that implement them.
_FULL_JIT_KERNELS = re.compile(
    r"quantized::(dropout|conv\w*_(unpack|stride|padding|dilation|groups|transpose)(_sizes)?)"
)

NO_FBGEMM = "This PyTorch installation was not built with FBGEMM operators"
QUANTIZE_FOR_ARM = 'Quantize to int8, with torch.backends.quantized.engine = "qnnpack".'


def faults(program: FlowProgram, target: Target) -> dict[Site, RuleFault]:
    """The sites that throw on the phone."""
    return {site: fault for site in program.sites if (fault := _fault(site, target))}


def findings(program: FlowProgram, found: dict[Site, RuleFault]) -> Iterator[Finding]:
    groups: dict[tuple[str | None, RuleFault], list[Site]] = {}
    for site, fault in found.items():
        groups.setdefault((site.method, fault._replace(phone_text="")), []).append(site)
    for sites in groups.values():
        finding = describe(sites, found[sites[0]])
        if (finding.method or "").startswith("_"):
            # Such as a quantized layer's __getstate__, which torch exports for its own use.
            cause = f"{finding.cause} That method is private, so the app may never call it."
            yield replace(finding, severity="warning", cause=cause)
        elif program.unavoidable(sites):
            yield finding
        else:
            cause = f"{finding.cause} That is in a branch or loop, which may never run."
            yield replace(finding, severity="warning", cause=cause)


def describe(sites: list[Site], fault: RuleFault) -> Finding:
    return fault.finding((site.operator for site in sites), sites[0].method)


def _fault(site: Site, target: Target) -> RuleFault | None:
    name = operators.base_name(site.operator)
    short_name = name.partition("::")[2]
    if device := _foreign_device(site, name):
        backend = device.partition(":")[0]
        text = _no_kernel(name, "Meta" if backend == "meta" else backend.upper())
        return RuleFault(
            "cuda-constant", f" with the device {device}, which a phone lacks.", MOVE_TO_CPU, text
        )
    if _MAKES_SPARSE.fullmatch(name) or _asks_for_sparse(site, name):
        return mobile_build.SPARSE
    if _MAKES_NESTED.fullmatch(name):
        return mobile_build.NESTED
    if _needs_lapack(site, name):
        fault = mobile_build.NO_LAPACK
        if target.older_than("1.11.0"):
            return fault._replace(phone_text=f"{short_name}: LAPACK library not found in compilation")
        return fault._replace(phone_text=fault.phone_text.format(short_name.replace("linalg_", "linalg.")))
    if name in FFT and target.older_than("1.11.0"):
        fix = "Move to release 1.12.2 or later, or compute the transform as a matrix product."
        text = "fft: ATen not compiled with FFT support"
        return RuleFault("needs-fft", ", and Android builds before 1.11 have no FFT.", fix, text)
    if name.startswith(_FBGEMM_PREFIXES) or _packs_float16(site, name):
        return RuleFault("needs-fbgemm", ", and Android builds have no FBGEMM.", QUANTIZE_FOR_ARM, NO_FBGEMM)
    if name.startswith(_MKLDNN_PREFIXES):
        fix = "Export without torch.jit.optimize_for_inference or to_mkldnn."
        return RuleFault(
            "needs-mkldnn", ", and Android builds have no MKL-DNN.", fix, "MKL-DNN build is disabled"
        )
    if target.family is not Family.LITE:
        return None
    if site.operator in mobile_build.CONJUGATE_ALWAYS and mobile_build.lacks_conjugates(target):
        return mobile_build.fault("conjugate", "a tensor")
    if _FULL_JIT_KERNELS.fullmatch(name):
        fix = "Leave that step out of the model, or use the full AAR."
        return RuleFault(
            "missing-kernel", ", which the lite AAR has no code for.", fix, _no_kernel(name, "QuantizedCPU")
        )
    return _wrong_count(site, target) or _wrong_type(site, target)


def _no_kernel(name: str, backend: str) -> str:
    return f"Could not run '{name}' with arguments from the '{backend}' backend."


def _asks_for_sparse(site: Site, name: str) -> bool:
    """The layout numbered 0 is the dense one."""
    overload = operators.newest(site.operator) if name.startswith("aten::") else None
    named = zip((parameter.name for parameter in overload.parameters), site.arguments) if overload else ()
    layout = {**dict(named), **site.keywords}.get("layout")
    return isinstance(layout, (int, float)) and layout > 0


def is_foreign(device: str) -> bool:
    return device.partition(":")[0] not in ("cpu", "vulkan", "")


def _foreign_device(site: Site, name: str) -> str | None:
    if name == "aten::cuda":
        return "cuda"
    for value in (*site.arguments, *site.keywords.values()):
        # Comparing devices, or printing one, is harmless.
        if isinstance(value, Device) and is_foreign(value.name) and _places_a_tensor(name):
            return value.name
    return None


def _places_a_tensor(name: str) -> bool:
    overloads = operators.overloads("2.1.0", name).values()
    return any(parameter.name == "device" for overload in overloads for parameter in overload.parameters)


def _needs_lapack(site: Site, name: str) -> bool:
    second = _argument(site, 1)
    if name in ("aten::matrix_power", "aten::linalg_matrix_power"):
        return isinstance(second, (int, float)) and second < 0
    if name == "aten::linalg_matrix_norm":
        return second in ("nuc", 2, -2)
    return name in LAPACK or (name == "aten::linalg_norm" and second == "nuc")


def _packs_float16(site: Site, name: str) -> bool:
    """Every scripted int8 layer also has a branch for float16; its saved weights tell which one runs."""
    packs = name in ("quantized::linear_prepack_fp16", "quantized::linear_dynamic_fp16_unpacked_weight")
    return packs and site.method is not None


def _wrong_count(site: Site, target: Target) -> RuleFault | None:
    count = site.argument_count
    overload = operators.find(target.release, site.operator)
    if count is None or overload is None or overload.variadic:
        return None
    most = len(overload.parameters)
    least = most if site.passes_all else overload.required
    if count > most:
        cause = f" with {count} arguments, and {target.release} takes {most}."
        # Without a recorded count, the text depends on which wrong value the operator meets.
        text = "" if site.passes_all else "INTERNAL ASSERT FAILED"
        return RuleFault("too-many-arguments", cause, WRITE_IT_PLAINLY, text)
    if count >= least or site.operator in operators.UPGRADED:
        return None
    cause = f" with {count} arguments, and {target.release} needs {least}."
    if site.passes_all:
        return RuleFault("too-few-arguments", cause, "Export it again with torch 1.10 or later.")
    text = "Error happened at preparing for default values for the argument."
    return RuleFault("too-few-arguments", cause, "Pass the optional arguments explicitly.", text)


def _wrong_type(site: Site, target: Target) -> RuleFault | None:
    """Later releases have widened some parameters, from int to any number or to take None, or moved them."""
    overload = operators.find(target.release, site.operator)
    if site.argument_count is None or overload is None or site.operator in operators.UPGRADED:
        return None
    for parameter, value in zip(overload.parameters, site.arguments):
        needed = not parameter.optional and parameter.type in ("Tensor", "List", "int", "float", "number")
        if (value is None and needed) or (isinstance(value, (float, str)) and parameter.type == "int"):
            cause = f" with {parameter.name}={value}, and {target.release} takes only {parameter.type} there."
            return RuleFault("argument-type", cause, WRITE_IT_PLAINLY)
    return None


def training_findings(program: FlowProgram) -> Iterator[Finding]:
    """Warnings only, since some models sample on purpose."""
    by_method: dict[str | None, list[str]] = {}
    for site in program.sites:
        if _trains(site):
            by_method.setdefault(site.method, []).append(operators.base_name(site.operator))
    for method, names in by_method.items():
        yield Finding(
            "training-mode",
            f"{method or 'The model'} runs {listing(names)} in training mode, which changes its results.",
            "Call model.eval() before exporting, and pass training=self.training to any functional form.",
            "warning",
            method=method,
        )


def _trains(site: Site) -> bool:
    name = operators.base_name(site.operator).rstrip("_")
    if name == "aten::batch_norm":
        # With no running statistics, batch norm uses the batch's own in evaluation too.
        return _argument(site, 5) is True and _argument(site, 3) is not None
    if name == "aten::rrelu":
        return _argument(site, 3) is True
    if name == "aten::scaled_dot_product_attention":
        return _is_positive(_argument(site, 4))
    # The packed form of a recurrent layer has one more leading argument, and one fewer at the end.
    rates = (1,) if name in _DROPOUT else (5, 6) if name in _RECURRENT else ()
    return any(_is_positive(_argument(site, at)) and _argument(site, at + 1) is True for at in rates)


def _is_positive(value: Any) -> bool:
    return isinstance(value, float) and 0 < value <= 1


def _argument(site: Site, index: int) -> Any:
    return site.arguments[index] if index < len(site.arguments) else UNKNOWN
