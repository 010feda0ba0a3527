"""What a ``.pte`` file holds."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from pyjvm_torch.pte.dtypes import DTYPES
from pyjvm_torch.targets import Family

if TYPE_CHECKING:
    from pyjvm_torch.ptl import Parameter


class Allocation(NamedTuple):
    """A place in the memory that the exporter planned for a method."""

    arena: int
    offset: int


@dataclass(frozen=True)
class TensorInfo:
    dtype: str
    # The largest shape, if the tensor is dynamic.
    shape: tuple[int, ...]
    # The dimensions as they lie in memory, outermost first.
    dim_order: tuple[int, ...]
    dynamic: bool = False
    allocation: Allocation | None = None
    # Whether the file holds its elements.
    has_data: bool = False
    # Whether its elements are in a separate .ptd file.
    is_external: bool = False
    # A buffer's name, or an input's, where the exporter kept it.
    name: str = ""
    # For an input, the sizes that each dimension takes, and a name for those that must be equal. A file
    # tells these only if ``pyjvm_torch.export`` wrote it.
    declared_sizes: tuple[range, ...] | None = None
    size_names: tuple[str | None, ...] = ()

    @property
    def sizes(self) -> tuple[range, ...]:
        """The sizes that each dimension takes, as far as the file tells."""
        if self.declared_sizes is not None:
            return self.declared_sizes
        return tuple(range(0 if self.dynamic else size, size + 1) for size in self.shape)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.count * DTYPES[self.dtype].size

    @property
    def is_contiguous(self) -> bool:
        """Whether its elements lie in row-major order, the only one that Java knows."""
        order = [dimension for dimension in self.dim_order if self.shape[dimension] > 1]
        return order == sorted(order)

    def __str__(self) -> str:
        layout = "" if self.is_contiguous else f" in dim order {list(self.dim_order)}"
        if self.dynamic and self.declared_sizes is None:
            return f"{self.dtype}{list(self.shape)} at most{layout}"
        return f"{self.dtype}[{', '.join(map(_sizes_text, self.sizes))}]{layout}"


def _sizes_text(sizes: range) -> str:
    if len(sizes) == 1:
        return str(sizes[0])
    return f"{sizes[0]}..{sizes[-1]}" + (f" by {sizes.step}" if sizes.step > 1 else "")


@dataclass(frozen=True)
class Constant:
    """Any value but a tensor. As an input it is frozen: a call must pass this very value."""

    # "None", "bool", "int", "float", "str" or "list".
    kind: str
    value: bool | int | float | str | None = None
    # Of a list of integers.
    items: tuple[int, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return self.kind


Value = TensorInfo | Constant


class KernelCall(NamedTuple):
    # Such as "aten::sum.IntList_out".
    name: str
    # In the order of the kernel's schema, and then its result.
    arguments: tuple[Value, ...]

    @property
    def stem(self) -> str:
        """Such as "sum"."""
        return self.name.partition("::")[2].partition(".")[0]

    @property
    def tensors(self) -> list[TensorInfo]:
        return [each for each in self.arguments if isinstance(each, TensorInfo)]

    @property
    def input(self) -> TensorInfo:
        return self.tensors[0]

    @property
    def result(self) -> TensorInfo:
        return self.tensors[-1]


@dataclass(frozen=True)
class Method:
    name: str
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    # The kernels that it calls, with how often. What a backend runs is not among them.
    operators: dict[str, int] = field(default_factory=dict)
    # The backends that it calls, with how often.
    backends: dict[str, int] = field(default_factory=dict)
    # The memory that loading it allocates.
    planned_bytes: int = 0
    # The indices of inputs that it writes to, and of outputs that no memory was planned for.
    mutated_inputs: tuple[int, ...] = ()
    unplanned_outputs: tuple[int, ...] = ()
    # The buffers that keep values from one call to the next.
    state: tuple[TensorInfo, ...] = ()
    # The names of weights that are in a separate .ptd file.
    external_weights: tuple[str, ...] = ()
    # The largest rank of any of its tensors, and the highest number among its kinds of XNNPACK node.
    largest_rank: int = 0
    newest_xnnpack_node: int = 0
    # Each call of a kernel, and the numbers of all the kinds of node that XNNPACK runs.
    calls: tuple[KernelCall, ...] = field(default=(), repr=False)
    xnnpack_nodes: frozenset[int] = frozenset()
    # Whether any value is quantised or of half precision, so that processors may round it differently.
    has_narrow_values: bool = False
    # What the tensors inside XNNPACK take beside the planned memory. Its parts may share that, so this is
    # for the largest part.
    xnnpack_bytes: int = 0
    # Whether XNNPACK computes elementwise with a tensor that is stored in its graph.
    has_stored_xnnpack_operand: bool = False

    @property
    def tensor_bytes(self) -> int:
        """What a call needs at least, besides the weights and the kernels' scratch memory."""
        return self.planned_bytes + self.xnnpack_bytes

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """An input's name is empty unless the file keeps it."""
        from pyjvm_torch.ptl import Parameter, ScriptType

        return tuple(
            Parameter(each.name, ScriptType("Tensor"))
            if isinstance(each, TensorInfo)
            else Parameter("", ScriptType(each.kind))
            for each in self.inputs
        )

    def __str__(self) -> str:
        inputs = [
            f"{value} = {value.value!r}"
            if isinstance(value, Constant) and value.value is not None
            else f"{value.name}: {value}"
            if isinstance(value, TensorInfo) and value.name
            else str(value)
            for value in self.inputs
        ]
        outputs = ", ".join(map(str, self.outputs))
        return f"{self.name}({', '.join(inputs)}) -> {outputs if len(self.outputs) == 1 else f'({outputs})'}"


@dataclass(eq=False)
class Program:
    format: ClassVar[str] = "executorch"
    family: ClassVar[Family] = Family.EXECUTORCH
    is_flat: ClassVar[bool] = True

    size: int
    methods: dict[str, Method]
    # Those of ``pte.records`` that it has, by their keys.
    records: dict[str, bytes] = field(default_factory=dict)
    # Whether its constants lie inside the flatbuffer, where exporters put them until 2024.
    has_constant_buffer: bool = False

    @property
    def extra_files(self) -> dict[str, bytes]:
        """Those of text. ``export`` makes each a method that only returns it."""
        return {
            name: output.value.encode()
            for name, method in self.methods.items()
            if not method.inputs and len(method.outputs) == 1
            if isinstance(output := method.outputs[0], Constant) and isinstance(output.value, str)
        }

    @property
    def operators(self) -> tuple[str, ...]:
        return tuple(sorted({name for method in self.methods.values() for name in method.operators}))

    @property
    def backends(self) -> tuple[str, ...]:
        return tuple(sorted({name for method in self.methods.values() for name in method.backends}))
