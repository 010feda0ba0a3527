"""One overload of an operator, called with its arguments as a graph gives them: all, and in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from pyjvm_torch.torch_internals import SchemaInfo, has_kernel, has_kernel_for_dispatch_key, parse_schema

# TorchScript passes these as their numbers.
DTYPES = (
    *(torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.float32, torch.float64, torch.complex32, torch.complex64, torch.complex128),
    *(torch.bool, torch.qint8, torch.quint8, torch.qint32, torch.bfloat16, torch.quint4x2),
)
_ENUMS: dict[str, Sequence[Any]] = {
    "ScalarType": DTYPES,
    "Layout": (torch.strided, torch.sparse_coo, torch.sparse_csr),
    "MemoryFormat": (
        torch.contiguous_format,
        torch.preserve_format,
        torch.channels_last,
        torch.channels_last_3d,
    ),
}
_TEXT: dict[str, Callable[..., str]] = {
    "str": str,
    "format": lambda text, *values: text.replace("%", "%%").replace("{}", "%s") % values[: text.count("{}")],
    "percentFormat": lambda text, *values: text % values,
}
_SWITCHES_FOR_RANDOMNESS = ("train", "training", "dropout_p")


class ScriptOperator:
    def __init__(self, schema: str) -> None:
        self.schema = parsed = parse_schema(schema)
        self.namespace, self.name = parsed.name.split("::")
        self.packet = getattr(getattr(torch.ops, self.namespace), self.name)
        self.overload = getattr(self.packet, parsed.overload_name or "default")
        self.parameters = self.overload._schema.arguments
        self.types = [_bare(parameter.real_type) for parameter in self.parameters]
        self.writes = [bool(each.alias_info and each.alias_info.is_write) for each in self.parameters]
        self.changes_only_shape = torch.Tag.inplace_view in self.overload.tags
        self.has_out_argument = any(each.is_out for each in self.parameters)
        self.result_type = ", ".join(str(result.type) for result in parsed.returns)
        self.returns_view = not any(self.writes) and any(each.alias_info for each in parsed.returns)
        # Such as dropout, which gives its input itself, and batch_norm, which may write to its statistics.
        self.has_hidden_aliases = torch.Tag.maybe_aliasing_or_mutating in self.overload.tags
        self.returns_text = self.result_type == "str"

    @property
    def is_in_place(self) -> bool:
        return self.name.endswith("_") and not self.name.endswith("__")

    @property
    def may_copy(self) -> bool:
        """Whether a view may be a copy instead, as with ``reshape``. A sure one has a kernel of its own."""
        name, composite = self.overload.name(), "CompositeImplicitAutograd"
        return bool(has_kernel(name) and has_kernel_for_dispatch_key(name, composite))

    def written_positions(self, arguments: Sequence[Any]) -> list[int]:
        if not self.has_hidden_aliases:
            return [position for position, writes in enumerate(self.writes) if writes]
        facts = SchemaInfo(self.schema)
        named = self.named(arguments)
        facts.add_argument_values({name: value for name, value in named.items() if type(value) is bool})
        return [position for position, name in enumerate(named) if facts.is_mutable(name)]

    def written(self, arguments: Sequence[Any]) -> list[Any]:
        return [arguments[position] for position in self.written_positions(arguments)]

    def named(self, arguments: Sequence[Any]) -> dict[str, Any]:
        return {each.name: argument for each, argument in zip(self.parameters, arguments, strict=False)}

    def draws_random_numbers(self, arguments: Sequence[Any]) -> bool:
        if torch.Tag.nondeterministic_seeded not in self.overload.tags:
            return False
        named = self.named(arguments)
        switches = [named[name] for name in _SWITCHES_FOR_RANDOMNESS if name in named]
        if "train" in named:
            switches += [named[name] for name in ("p", "dropout") if name in named]
        return all(switches)

    def decoded(self, arguments: Sequence[Any]) -> list[Any]:
        """With torch's objects in place of the numbers of dtypes, layouts and memory formats."""
        typed = [
            _ENUMS[kind][argument] if kind in _ENUMS and type(argument) is int else argument
            for argument, kind in zip(arguments, self.types, strict=False)
        ]
        return [*typed, *arguments[len(typed) :]]

    def __call__(self, arguments: Sequence[Any]) -> Any:
        values = self.decoded(arguments)
        # Python cannot call an overload that takes any type, or any number of arguments.
        if self.name in _TEXT:
            return _TEXT[self.name](*values)
        if self.name in ("tensor", "as_tensor") and isinstance(values[0], list):
            return torch.tensor(values[0], dtype=values[1])
        keywords = {
            parameter.name: value
            for parameter, value in zip(self.parameters, values, strict=False)
            if parameter.kwarg_only
        }
        return self.overload(*values[: len(values) - len(keywords)], **keywords)


def _bare(declared: Any) -> str:
    return str(declared.getElementType() if declared.kind() == "OptionalType" else declared)
