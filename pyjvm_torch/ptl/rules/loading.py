"""Why a release would refuse to load a sound model file."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pyjvm_torch.findings import Finding, listing, load_error
from pyjvm_torch.ptl.flow import operators
from pyjvm_torch.ptl.flow.program import FlowProgram, Site, Typed
from pyjvm_torch.ptl.read import kinds
from pyjvm_torch.ptl.read.model import CUSTOM_CLASSES, Model
from pyjvm_torch.ptl.read.pickles import PickledCall
from pyjvm_torch.ptl.rules import calls, unsupported_types
from pyjvm_torch.targets import RELEASES, Family, Target

_BUILT_IN_NAMESPACES = ("aten::", "prim::", "quantized::", "_quantized::", "prepacked::", "sparse::")
_BUILT_IN_CLASSES = (
    "xnnpack.",
    "quantized.",
    "rnn.",
    "sparse.",
    "_nnapi.",
    "backendutils.",
    "__backends__.nnapi",
)
# These depend on how the AAR was built, which no desktop build shows.
_OPTIONAL = ("vulkan_prepack::", "vulkan.", "__backends__.")
# Desktop builds have these from register_prim_ops_fulljit.cpp, which is part of the full JIT alone.
_FULL_JIT_ONLY = re.compile(
    r"aten::(sort(ed)?\.any|backward\.TensorList|grad|save|wait|_grad_sum_to_size|_ncf_\w+)"
    r"|aten::__(interpolate|upsample).*"
    r"|prim::(IgnoredPythonOp|ModuleContainerIndex\.dict|ConstantChunk|AddStatValue|TimePoint)"
)
# The tables have these, because a desktop's Python package or its other libraries register them.
_DESKTOP_ONLY = ("_caffe2::", "_test::", "c10d::", "nvprims::", "prims::", "quantization::")
_SIMPLE_TYPES = ("Tensor", "int", "float", "bool", "number", "str")
_STRING_TABLE = b"FORMAT_WITH_STRING_TABLE"


def wrong_format(model: Model, target: Target) -> Finding | None:
    """The runtime cannot read this kind of file at all, so nothing else about it matters."""
    if target.family is Family.LITE and model.family is Family.FULL:
        return load_error(
            "full-torchscript",
            kinds.NO_BYTECODE,
            "This is full TorchScript, as torch.jit.save writes it; the lite interpreter needs bytecode.",
            'Save it with module._save_for_lite_interpreter("model.ptl"), or use the full AAR '
            f"(target full:{target.release}).",
        )
    if model.format == "flatbuffer" and target.older_than("2.1.0"):
        disabled = "Flatbuffer input file but the build hasn't enabled flatbuffer"
        return load_error(
            "flatbuffer",
            kinds.NO_DIRECTORY if target.older_than("1.12.2") else disabled,
            f"This is a flatbuffer, which {target.release} does not read; 2.1.0 does.",
            "Save it again without _use_flatbuffer=True.",
        )
    return None


def findings(model: Model, program: FlowProgram, target: Target) -> Iterator[Finding]:
    """In the order in which the loader would meet them."""
    yield from _versions(model, target)
    yield from _debug_records(model, target)
    yield from _operators(program, target)
    yield from unsupported_types.findings(model, target)
    yield from _native_classes(model)
    if devices := [device for device in model.devices if calls.is_foreign(device)]:
        backend = min(devices).partition(":")[0].upper()
        text = f"Could not run 'aten::empty_strided' with arguments from the '{backend}' backend."
        yield load_error(
            "cuda-storage", text, f"Its tensors were saved on {listing(devices)}.", calls.MOVE_TO_CPU
        )
    if any(map(_is_float16_linear, model.objects)):
        cause = "It has linear layers quantized to float16, which need FBGEMM, and Android builds have none."
        text = "QNNPACK only supports INT8 bit width currently. Got Float"
        yield load_error("needs-fbgemm", text, cause, calls.QUANTIZE_FOR_ARM)


def _versions(model: Model, target: Target) -> Iterator[Finding]:
    accepted, newest = RELEASES[target.release]
    if model.archive_version > newest:
        later = [
            name for name, each in RELEASES.items() if each.newest_archive_version >= model.archive_version
        ]
        yield load_error(
            "archive-version",
            f"Attempted to read a PyTorch file with version {model.archive_version}, but the maximum "
            f"supported version for reading is {newest}. Your PyTorch installation may be too old.",
            f"Its archive version is {model.archive_version}, and {target.release} reads up to {newest}. "
            "Operators whose meaning has changed, such as gelu and linspace, raise that version.",
            (f"Move to release {later[0]} or later, or export" if later else "Export")
            + " with the target's own version of torch; backporting does not lower it.",
        )
    version = model.bytecode_version
    if target.family is Family.LITE and version is not None and version not in accepted:
        spelling, but = ("verson", "But") if target.release == "1.9.0" else ("version", " but")
        later = [name for name, each in RELEASES.items() if version in each.bytecode_versions]
        repair = f'xport it again with pyjvm_torch.export(..., target="{target}").'
        yield load_error(
            "bytecode-version",
            f"Lite Interpreter {spelling} number does not match. The model version must be between "
            f"{accepted[0]} and {accepted[-1]}{but} the model version is {version}",
            f"Its bytecode version is {version}, and {target.release} reads {accepted[0]} to {accepted[-1]}.",
            f"Move to release {later[0]}, or e{repair}" if later else f"E{repair}",
        )


def _debug_records(model: Model, target: Target) -> Iterator[Finding]:
    archive = model.archive
    if archive is None or not target.older_than("1.12.2"):
        return
    if any(name.endswith(".debug_pkl") and _STRING_TABLE in archive.head(name, 64) for name in archive):
        cause = f"Its debug records are in a format from PyTorch 1.12, which {target.release} cannot read."
        fix = (
            f'Export it with pyjvm_torch.export(..., target="{target}"), or delete *.debug_pkl from the zip.'
        )
        if target.family is Family.LITE:
            text = "Expected Tuple but got String" if target.older_than("1.11.0") else "isTuple()"
            yield load_error("debug-records", text, cause, fix)
        else:
            yield Finding(
                "debug-records", f"{cause} It crashes if it has an error to report.", fix, "warning"
            )


def _operators(program: FlowProgram, target: Target) -> Iterator[Finding]:
    missing = sorted(name for name in program.operators if not _has(target, name))
    if optional := [name for name in missing if name.startswith(_OPTIONAL)]:
        yield _unverifiable(optional)
    missing = [name for name in missing if not name.startswith(_OPTIONAL)]
    text = _not_found(missing, target) if missing else ""
    if full_only := [
        name for name in missing if target.family is Family.LITE and _FULL_JIT_ONLY.fullmatch(name)
    ]:
        missing = [name for name in missing if name not in full_only]
        yield load_error(
            "full-jit-operator",
            text,
            f"It uses {listing(full_only)}, which the full AAR has and the lite one lacks.",
            "Write that step another way (sort a tensor, not a list of tuples), or use the full AAR.",
        )
    if built_in := [name for name in missing if name.startswith(_BUILT_IN_NAMESPACES)]:
        later = [
            each for each in RELEASES if all(_has(Target(target.family, each), name) for name in built_in)
        ]
        later = [each for each in later if target.older_than(each)]
        yield load_error(
            "missing-operator",
            text,
            f"Release {target.release} lacks {listing(built_in)}, which stops the load even if never run.",
            (f"Move to release {later[0]} or later, or else: " if later else "") + calls.WRITE_IT_PLAINLY,
        )
    if foreign := [name for name in missing if not name.startswith(_BUILT_IN_NAMESPACES)]:
        yield load_error(
            "foreign-operator",
            "" if built_in else text,
            f"It uses {listing(foreign)}, from a library that is not in the AAR.",
            "Do that step in the app or with plain operators, or ship a native library that registers it.",
        )
    if target.family is Family.FULL:
        absent = {*missing, *optional}
        sites = [site for site in program.sites if site.operator not in absent]
        if invalid := [site.operator for site in sites if not _compiles(site, target)]:
            cause = f"It passes arguments to {listing(invalid)} that {target.release} does not take."
            yield load_error(
                "too-many-arguments", "Arguments for call are not valid.", cause, calls.WRITE_IT_PLAINLY
            )


def _has(target: Target, name: str) -> bool:
    """Bytecode names an overload; source leaves the choice to the compiler."""
    if name.startswith(_DESKTOP_ONLY):
        return False
    if target.family is Family.FULL:
        return bool(operators.overloads(target.release, name)) or operators.is_compiler_function(target, name)
    return bool(operators.find(target.release, name)) and not _FULL_JIT_ONLY.fullmatch(name)


def _not_found(names: list[str], target: Target) -> str:
    if target.family is Family.FULL:
        return f"Unknown builtin op: {names[0]}."
    listed = "" if target.older_than("1.13.1") else f": [{', '.join(names[:50])}]"
    return f"Following ops cannot be found{listed}."


def _compiles(site: Site, target: Target) -> bool:
    """False only if no overload can match. Only the types of literals and parameters are known."""
    if site.operator in operators.UPGRADED or operators.is_compiler_function(target, site.operator):
        return True
    overloads = operators.overloads(target.release, site.operator).values()
    return any(_may_match(site, each) for each in overloads)


def _may_match(site: Site, overload: operators.Overload) -> bool:
    positional = [parameter for parameter in overload.parameters if not parameter.keyword_only]
    named = {parameter.name: parameter for parameter in overload.parameters}
    return overload.variadic or (
        len(site.arguments) <= len(positional)
        and all(map(_may_take, positional, site.arguments))
        and all(name in named and _may_take(named[name], value) for name, value in site.keywords.items())
    )


def _may_take(parameter: operators.Formal, value: object) -> bool:
    if value is None:
        return parameter.optional or parameter.type not in (*_SIMPLE_TYPES, "List")
    if parameter.type not in _SIMPLE_TYPES:
        return True
    if isinstance(value, float) and parameter.type in ("int", "bool"):
        return value.is_integer()
    given = value.name if isinstance(value, Typed) else "str" if isinstance(value, str) else None
    # Tensors and numbers convert to each other, and to nothing else.
    return given != "List" and (given not in _SIMPLE_TYPES or (given == "str") == (parameter.type == "str"))


def _native_classes(model: Model) -> Iterator[Finding]:
    unknown = sorted(name for name in model.native_classes if not name.startswith(_BUILT_IN_CLASSES))
    if optional := [name for name in unknown if name.startswith(_OPTIONAL)]:
        yield _unverifiable(optional)
    if foreign := [name for name in unknown if not name.startswith(_OPTIONAL)]:
        yield load_error(
            "foreign-class",
            f"The implementation of class {CUSTOM_CLASSES}{foreign[0]} cannot be found.",
            f"It holds objects of the C++ class {listing(foreign)}, from a library that is not in the AAR.",
            "Do that step in the app, or ship a native library that registers the class.",
        )


def _unverifiable(names: list[str]) -> Finding:
    return Finding(
        "optional-backend",
        f"It uses {listing(names)}, which only an AAR built with that backend has.",
        "Try it on a device, or export for the CPU.",
        "warning",
        "load",
    )


def _is_float16_linear(instance: PickledCall) -> bool:
    """Such a layer saves its weight as floats, where an int8 layer saves a quantized tensor."""
    if instance.function != f"{CUSTOM_CLASSES}quantized.LinearPackedParamsBase":
        return False
    weight = instance.state[0] if isinstance(instance.state, tuple) and instance.state else None
    return isinstance(weight, PickledCall) and weight.function == "torch._utils._rebuild_tensor_v2"
