"""Faults that only a phone's build has, and that depend on the tensors of a call.

The engine's guards find them as a model runs. The functions here tell what the file alone shows.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from pyjvm_torch.findings import Finding, load_error
from pyjvm_torch.ptl.flow import operators
from pyjvm_torch.ptl.flow.program import FlowProgram, Site
from pyjvm_torch.ptl.read.model import Model
from pyjvm_torch.ptl.rules.faults import RuleFault, aten
from pyjvm_torch.targets import Family, Target

NO_LAPACK = RuleFault(
    "needs-lapack",
    ", and Android builds have no LAPACK.",
    "Compute that step ahead of time or in the app, or write it out with plain tensor operators.",
    "Calling torch.{} on a CPU tensor requires compiling PyTorch with LAPACK. "
    "Please use PyTorch built with LAPACK support.",
)
SPARSE = RuleFault(
    "sparse-tensor",
    " to make a sparse tensor, and Android builds have none.",
    "Use dense tensors: index_select and index_add can stand in for a sparse product.",
    "Could not run an operator with arguments from the 'SparseCPU' backend.",
)
NESTED = RuleFault(
    "nested-tensor",
    " to make a nested tensor, and Android builds have none.",
    "A TransformerEncoder does that when it has a padding mask: make it with enable_nested_tensor=False.",
    "Could not run an operator with arguments from the 'NestedTensorCPU' backend.",
)
_ADD_A_BATCH = "Add a batch dimension with unsqueeze(0), or export the model with pyjvm_torch.export."

# By the name that a guard gives. "{}" stands for the guard's detail.
_FAULTS = {
    "channels-last-linear": RuleFault(
        "channels-last-linear",
        " on a tensor of shape {} with channels-last strides. "
        "XNNPACK reads that as if it were contiguous, so a phone gives wrong numbers and no error.",
        "Call .contiguous() on the layer's input, or export the model with pyjvm_torch.export.",
    ),
    "wrong-size": RuleFault(
        "wrong-size",
        " on {}. A phone does not check that, so it gives meaningless numbers or crashes.",
        "Pass an input of the shape that the model was made for.",
    ),
    "max-pool-rank": RuleFault(
        "unbatched-pooling",
        " on a tensor of shape {}, and Android builds take only four dimensions there.",
        _ADD_A_BATCH,
        "Dimension out of range (expected to be in range of [-3, 2], but got 3)",
    ),
    "average-pool-rank": RuleFault(
        "unbatched-pooling",
        " to average a tensor of shape {}, and Android builds need exactly one batch dimension there.",
        _ADD_A_BATCH,
        "required rank 4 tensor to use channels_last format",
    ),
    "average-pool-empty": RuleFault(
        "empty-pooling",
        " to average a tensor of shape {}, and Android builds take no empty images there.",
        "Handle an empty image before that layer.",
        "xnn_setup_global_average_pooling_nwc_f32 failed!",
    ),
    "conjugate": RuleFault(
        "lazy-conjugate",
        ", which conjugates or negates {} lazily, and the lite AAR cannot use such a tensor.",
        "Use torch.conj_physical in place of conj, give ifft a complex input, write hfft and ihfft with "
        "irfft and rfft, or use the full AAR.",
        "Could not run an operator with arguments from the 'Conjugate' backend.",
    ),
    "complex-dot": RuleFault(
        "complex-dot",
        " on two complex vectors. A phone calls its BLAS wrongly for that, and gives 0 and no error.",
        "Write it as (a * b).sum(), with a.conj_physical() for vdot.",
    ),
    "matrix-norm": NO_LAPACK._replace(
        cause=" for the norm of order {} of a matrix. That takes an SVD, and Android builds have no LAPACK.",
        phone_text="svd: LAPACK library not found in compilation",
    ),
    "dynamic-convolution": RuleFault(
        "dynamic-convolution",
        " on inputs whose values span {}. A phone frees the original weights in a layer's first run, "
        "so it throws at the first input that needs another scale.",
        "Quantize convolutions statically, or leave them in float32.",
    ),
    "shared-quantized": RuleFault(
        "shared-quantized-layer",
        " with the same weights on inputs of the scales {}. "
        "A phone frees the original weights in a layer's first run, "
        "so it throws when it needs them for another scale.",
        "Give each place that uses the layer its own copy before you quantize the model.",
    ),
}

CONJUGATE_IF_COMPLEX = aten("conj _conj _conj_copy mH adjoint matrix_H cov corrcoef linalg_vecdot")
CONJUGATE_ALWAYS = aten(
    "fft_hfft fft_hfft2 fft_hfftn fft_ihfft fft_hfft.out fft_hfft2.out fft_hfftn.out _neg_view"
)
_MAKE_COMPLEX = aten("complex polar view_as_complex stft") | {
    f"aten::fft_{kind}{dimensions}"
    for kind in ("fft", "ifft", "rfft", "ihfft")
    for dimensions in ("", "2", "n")
}


def fault(name: str, detail: str) -> RuleFault | None:
    found = _FAULTS.get(name)
    return found and found._replace(cause=found.cause.format(detail))


def lacks_conjugates(target: Target) -> bool:
    """Conjugation became lazy in 1.10, and the lite build leaves out the code that carries it out."""
    return target.family is Family.LITE and not target.older_than("1.10.0")


def is_switched_off(finding: Finding, model: Model) -> bool:
    """Every scripted TransformerEncoder has a branch for nested tensors, which its settings may rule out."""
    if (finding.code, finding.severity) != (NESTED.code, "warning"):
        return False
    encoders = [each.attributes for each in model.objects if "enable_nested_tensor" in each.attributes]
    settings = [each.get("use_nested_tensor", each["enable_nested_tensor"]) for each in encoders]
    return bool(settings) and all(setting is False for setting in settings)


def saved_tensor_findings(model: Model, target: Target) -> Iterator[Finding]:
    if "sparse" in model.tensor_kinds:
        cause = "It holds a sparse tensor, and Android builds have none."
        yield load_error(SPARSE.code, SPARSE.phone_text, cause, SPARSE.fix)
    # Before 2.0 the loader drops the flag, or refuses it.
    if model.tensor_kinds & {"conj", "neg"} and (lacks_conjugates(target) or target.older_than("2.1.0")):
        cause = f"It holds a tensor that is conjugated or negated lazily, which {target} cannot use."
        fix = "Call resolve_conj() and resolve_neg() on it before saving, or use conj_physical for conj."
        yield Finding("lazy-conjugate", cause, fix, fails_at="call")


def warnings(program: FlowProgram, target: Target) -> Iterator[Finding]:
    """These are no errors, since the file does not say which of its tensors are complex."""
    if not lacks_conjugates(target):
        return
    makers = [site for site in program.sites if operators.base_name(site.operator) in _MAKE_COMPLEX]
    doubtful: list[Site] = []
    for site in program.sites:
        name = operators.base_name(site.operator)
        if (name in CONJUGATE_IF_COMPLEX and makers) or (name == "aten::fft_ifft" and site is makers[0]):
            doubtful.append(site)
    for method in dict.fromkeys(site.method for site in doubtful):
        names = [site.operator for site in doubtful if site.method == method]
        cause = ", and the lite AAR throws at the conjugate of a complex tensor or the ifft of a real one."
        yield replace(_FAULTS["conjugate"]._replace(cause=cause).finding(names, method), severity="warning")
