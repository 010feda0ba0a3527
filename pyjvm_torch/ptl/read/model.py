"""What a model file holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

from pyjvm_torch.ptl.read.archive import Archive
from pyjvm_torch.ptl.read.bytecode import Function
from pyjvm_torch.ptl.read.pickles import PickledCall
from pyjvm_torch.ptl.read.script_types import ScriptType
from pyjvm_torch.ptl.read.source import ScriptSource
from pyjvm_torch.targets import Family

CUSTOM_CLASSES = "__torch__.torch.classes."
_QUANTIZING = re.compile(r"aten::(dequantize|quantize_per_|_make_per_)")
# On a quantised tensor, each of these picks its kernel by the quantised engine.
_BY_ENGINE = re.compile(
    r"aten::_?(adaptive_avg_pool[12]d|avg_pool[12]d|(quantized_)?max_pool[12]d|channel_shuffle|mean|clamp|clip"
    r"|hardtanh|hardsigmoid|hardswish|relu6?|sigmoid|tanh)_?(\.|$)"
)


@dataclass(frozen=True)
class Parameter:
    name: str
    type: ScriptType
    # As TorchScript writes it, such as "3" or "None".
    default: str | None = None

    @property
    def has_default(self) -> bool:
        return self.default is not None

    def __str__(self) -> str:
        return f"{self.name}: {self.type}" + (f" = {self.default}" if self.has_default else "")


@dataclass(frozen=True)
class Method:
    name: str
    parameters: tuple[Parameter, ...]
    returns: ScriptType

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))}) -> {self.returns}"


class ExtraFiles(Mapping[str, bytes]):
    """The files under ``extra/``, each read when it is asked for."""

    def __init__(self, sizes: dict[str, int], read: Callable[[str], bytes]) -> None:
        self.sizes = sizes
        self._read = read

    def __getitem__(self, name: str) -> bytes:
        if name not in self.sizes:
            raise KeyError(name)
        return self._read(name)

    def __contains__(self, name: object) -> bool:
        return name in self.sizes

    def __iter__(self) -> Iterator[str]:
        return iter(self.sizes)

    def __len__(self) -> int:
        return len(self.sizes)


@dataclass(eq=False)
class Model:
    is_flat: ClassVar[bool] = False

    format: Literal["lite", "flatbuffer", "full"]
    size: int
    class_name: str
    methods: dict[str, Method]
    extra_files: ExtraFiles
    archive_version: int
    bytecode_version: int | None
    # The devices that its tensors were saved on.
    devices: frozenset[str]
    # The rest is for this package's own rules.
    state: PickledCall = field(repr=False)
    objects: list[PickledCall] = field(repr=False)
    functions: list[Function] = field(repr=False)
    # Of its attributes and constants: the types of the lists and dicts, and the Enum classes.
    annotations: frozenset[str] = field(default=frozenset(), repr=False)
    enums: frozenset[str] = field(default=frozenset(), repr=False)
    # Which of "sparse", "conj" and "neg" describe any of its tensors.
    tensor_kinds: frozenset[str] = field(default=frozenset(), repr=False)
    # All of bytecode.pkl.
    bytecode: tuple[Any, ...] = field(default=(), repr=False)
    archive: Archive | None = field(default=None, repr=False)
    source: ScriptSource | None = field(default=None, repr=False)

    def without_file(self) -> Model:
        """A copy that does not keep the file's bytes in memory, and so has no records or source."""
        extra_files = ExtraFiles(self.extra_files.sizes, dict(self.extra_files).__getitem__)
        return replace(self, extra_files=extra_files, archive=None, source=None)

    @property
    def family(self) -> Family:
        """The library that it was saved for. Only a lite file has bytecode."""
        return Family.FULL if self.format == "full" else Family.LITE

    @property
    def records_counts(self) -> bool:
        """Whether its bytecode says how many arguments each operator is passed."""
        return (self.bytecode_version or 0) >= 6

    @cached_property
    def operators(self) -> tuple[str, ...]:
        """Sorted names; with their overloads, which only bytecode records, in a lite file."""
        if self.source and self.family is Family.FULL:
            return tuple(sorted(self.source.operators()))
        return tuple(
            sorted({operator.name for function in self.functions for operator in function.operators})
        )

    @cached_property
    def native_classes(self) -> frozenset[str]:
        """The C++ classes that it holds or makes, such as ``xnnpack.Conv2dOpContext``."""
        names = [instance.function for instance in self.objects]
        names += [annotation for function in self.functions for annotation in function.types]
        found = {name.removeprefix(CUSTOM_CLASSES) for name in names if name.startswith(CUSTOM_CLASSES)}
        return frozenset(
            found | self.source.native_classes() if self.source and self.family is Family.FULL else found
        )

    @property
    def bundled_inputs(self) -> dict[str, int | None]:
        """The methods that have inputs from ``torch.utils.bundled_inputs``, with how many if that shows."""
        counts: dict[str, int | None] = {}
        for name in self.methods:
            method = name.removeprefix("get_all_bundled_inputs_for_")
            if method != name:
                inputs = self.state.attributes.get(f"_bundled_inputs_deflated_{method}")
                inputs = inputs.args[0] if isinstance(inputs, PickledCall) and inputs.args else inputs
                counts[method] = len(inputs) if isinstance(inputs, list) and inputs else None
        return counts or ({"forward": None} if "get_all_bundled_inputs" in self.methods else {})

    @property
    def needs_xnnpack(self) -> bool:
        return any(name.startswith("xnnpack.") for name in self.native_classes) or any(
            name.startswith("prepacked::") for name in self.operators
        )

    @property
    def needs_qnnpack(self) -> bool:
        """Whether its results depend on the quantised engine. To quantise a tensor and read it does not."""
        names = self.operators
        return (
            any(name.startswith(("quantized.", "rnn.")) for name in self.native_classes)
            or any(name.startswith(("quantized::", "_quantized::")) for name in names)
            or (any(map(_QUANTIZING.match, names)) and any(map(_BY_ENGINE.match, names)))
        )

    @property
    def nnapi(self) -> Literal["converted", "delegated"] | None:
        """How it uses NNAPI: made by ``convert_model_to_nnapi``, or lowered to the delegate."""
        if "__backends__.nnapi" in self.native_classes:
            return "delegated"
        return "converted" if "_nnapi.Compilation" in self.native_classes else None
