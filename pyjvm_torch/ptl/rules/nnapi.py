"""The NNAPI graphs inside a model file, and what they ask of a phone."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from pyjvm_torch.findings import FETCH_AGAIN, Finding
from pyjvm_torch.ptl.read import pickles
from pyjvm_torch.ptl.read.archive import Archive
from pyjvm_torch.ptl.read.model import CUSTOM_CLASSES, Model
from pyjvm_torch.targets import Family, Target

# fmt: off
_OPERATIONS = {
    0: "ADD", 1: "AVERAGE_POOL_2D", 2: "CONCATENATION", 3: "CONV_2D", 4: "DEPTHWISE_CONV_2D",
    6: "DEQUANTIZE", 9: "FULLY_CONNECTED", 14: "LOGISTIC", 17: "MAX_POOL_2D", 18: "MUL", 19: "RELU",
    20: "RELU1", 21: "RELU6", 22: "RESHAPE", 25: "SOFTMAX", 30: "DIV", 31: "MEAN", 35: "STRIDED_SLICE",
    36: "SUB", 37: "TRANSPOSE", 50: "EXPAND_DIMS", 64: "LOG_SOFTMAX", 71: "PRELU", 72: "QUANTIZE",
    91: "TRANSPOSE_CONV_2D", 94: "RESIZE_NEAREST_NEIGHBOR",
}
# fmt: on
_OF_ANY_RANK = ("EXPAND_DIMS", "LOG_SOFTMAX", "PRELU", "QUANTIZE")
_DTYPES = {3: "float32", 4: "int32", 5: "quint8", 7: "int16", 12: "int16"}
_FIRST_WITH_INIT2 = "1.13.1"


@dataclass(frozen=True)
class Port:
    """An input or output, as PyTorch sees it. A size of None is flexible."""

    dtype: str
    shape: tuple[int | None, ...]
    nhwc: bool
    scale: float | None
    zero_point: int | None

    def __str__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape)
        quantisation = f" (scale {self.scale:g}, zero point {self.zero_point})" if self.scale else ""
        return f"{self.dtype}[{sizes}]{' NHWC' if self.nhwc else ''}{quantisation}"


@dataclass(frozen=True)
class Graph:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    # In the order in which they run.
    operations: tuple[str, ...]
    # Those that are given a tensor of a higher rank than NNAPI promises to take.
    past_rank_limit: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        return {
            "inputs": [asdict(port) for port in self.inputs],
            "outputs": [asdict(port) for port in self.outputs],
            "operations": list(self.operations),
        }

    def __str__(self) -> str:
        return f"{', '.join(map(str, self.inputs))} -> {', '.join(map(str, self.outputs))}"


def graphs(model: Model) -> list[Graph]:
    """One for each lowered module in the file. A damaged one is left out; ``findings`` reports it."""
    return [graph for graph in _read_all(model) if graph is not None]


def findings(model: Model, target: Target) -> Iterator[Finding]:
    """For a model that uses NNAPI."""
    read = _read_all(model)
    if None in read:
        cause = "Its NNAPI graph is cut short or garbled."
        yield Finding("nnapi-damaged", cause, FETCH_AGAIN, fails_at="call")
    if target.family is Family.LITE and model.nnapi == "converted":
        yield _missing_class(target)
    if target.older_than(_FIRST_WITH_INIT2) and _calls_init2(model):
        cause = f"It calls the NNAPI binding's init2, which came in {_FIRST_WITH_INIT2}."
        fix = "Convert the model with pyjvm_torch.nnapi.lower, or move to a later release."
        yield Finding("nnapi-init2", cause, fix, fails_at="call")
    if model.nnapi == "delegated":
        cause = "It needs the NNAPI delegate, which PyTorch builds as a library apart, libnnapi_backend.so."
        fix = "Make sure that the app loads that library, or convert the model with pyjvm_torch.nnapi.lower."
        yield Finding("nnapi-delegate", cause, fix, "warning")
    cause = "It runs on NNAPI, with operand types that need Android 10 (API level 29)."
    yield Finding("nnapi-api-level", cause, "Ship a CPU model as well, for older phones.", "warning")
    for graph in filter(None, read):
        if any(None in port.shape for port in graph.inputs):
            cause = f"The first call fixes the flexible sizes of {graph}; a call with others then throws."
            yield Finding("nnapi-flexible", cause, "Load the model once for each shape.", "warning")
        for name in graph.past_rank_limit:
            cause = f"It gives {name} a tensor of rank 5 or more, which NNAPI may refuse."
            yield Finding("nnapi-rank", cause, "Reshape the tensor outside the lowered model.", "warning")


def _missing_class(target: Target) -> Finding:
    certain = not target.older_than("1.13.1")
    lacks = "lacks" if certain else "may lack"
    return Finding(
        "nnapi-lite",
        f"It needs NNAPI's class, which the lite AAR of {target.release} {lacks}.",
        f"Use the full AAR (target full:{target.release}), or export the model for the CPU.",
        "error" if certain else "warning",
        "load",
        f"The implementation of class {CUSTOM_CLASSES}_nnapi.Compilation cannot be found.",
    )


def _calls_init2(model: Model) -> bool:
    source = model.source
    return source is not None and any(").init2(" in source.text(record) for record in source.records())


def _read_all(model: Model) -> list[Graph | None]:
    if model.nnapi is None or model.archive is None:  # A flatbuffer file has no records to read.
        return []
    return [_read(model.archive, fields) for fields in _lowered_modules(model.state)]


def _lowered_modules(state: Any) -> Iterator[dict[str, Any]]:
    """Whether converted or delegated, a lowered module keeps its graph in a dictionary, as ``ser_model``."""
    pending, seen = [state], set()
    while pending:
        item = pending.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, pickles.Dict):
            keys, values = item.keys_and_values[::2], item.keys_and_values[1::2]
            fields = {key: value for key, value in zip(keys, values) if isinstance(key, str)}
            if "ser_model" in fields:
                yield fields
            pending += reversed(values)
        elif isinstance(item, pickles.PickledCall):
            pending += [item.state, item.args]
        elif isinstance(item, (list, tuple)):
            pending += reversed(item)


def _read(archive: Archive, fields: dict[str, Any]) -> Graph | None:
    try:
        record = fields["ser_model"].args[0].key[2]
        formats = fields["inp_mem_fmts"].args[0], fields["out_mem_fmts"].args[0]
        return _parse(_Words(archive[f"data/{record}"]), *formats)
    except (AttributeError, LookupError, TypeError, ValueError, struct.error):
        return None


class _Words:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def take(self, layout: str) -> tuple[Any, ...]:
        """Raises struct.error past the end, before it allocates anything."""
        values = struct.unpack_from(f"<{layout}", self._data, self._at)
        self._at += struct.calcsize(f"<{layout}")
        return values


def _parse(words: _Words, input_formats: list[int], output_formats: list[int]) -> Graph:
    """The format lists the arguments of the NNAPI calls that build the graph, fixed-size parts first."""
    version, operand_count, value_count, operation_count, input_count, output_count = words.take("6I")
    if version != 1:
        raise ValueError(version)
    operands = [words.take("IIfi") for _ in range(operand_count)]
    value_lengths = [words.take("3I")[2] for _ in range(value_count)]
    operations = [words.take("3I") for _ in range(operation_count)]
    shapes = [words.take(f"{rank}I") for _, rank, _, _ in operands]
    for length in value_lengths:
        words.take(f"{length + -length % 4}x")
    first_inputs = [words.take(f"{inputs + outputs}I")[0] for _, inputs, outputs in operations]

    def port(index: int, memory_format: int) -> Port:
        code, _, scale, zero_point = operands[index]
        nhwc = memory_format == 1
        sizes = [shapes[index][axis] for axis in (0, 3, 1, 2)] if nhwc else shapes[index]
        quantisation = (scale, zero_point) if scale > 0 else (None, None)
        return Port(_DTYPES[code], tuple(size or None for size in sizes), nhwc, *quantisation)

    names = [_OPERATIONS.get(code, f"operation {code}") for code, _, _ in operations]
    too_deep = {name for name, index in zip(names, first_inputs) if len(shapes[index]) > 4}
    return Graph(
        inputs=tuple(port(index, input_formats[i]) for i, index in enumerate(words.take(f"{input_count}I"))),
        outputs=tuple(
            port(index, output_formats[i]) for i, index in enumerate(words.take(f"{output_count}I"))
        ),
        operations=tuple(names),
        past_rank_limit=tuple(sorted(too_deep.difference(_OF_ANY_RANK))),
    )
