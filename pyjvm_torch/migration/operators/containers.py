"""Lists and dicts. They are Python's own, so they cost the new model nothing."""

from __future__ import annotations

import functools
import operator as python
from collections.abc import Callable, Sequence
from typing import Any

from pyjvm_torch.migration.memory import Memory
from pyjvm_torch.migration.operators import indexing, scalars
from pyjvm_torch.migration.operators.schemas import ScriptOperator
from pyjvm_torch.migration.refusal import NeedsValue
from pyjvm_torch.migration.sizes import SymbolicSizes
from pyjvm_torch.migration.values import Number, RunTimeText, is_known, is_scalar, scalar_tensor


def rule_for(operator: ScriptOperator, arguments: list[Any]) -> Callable[..., Any] | None:
    """A function of the sizes, the memory and the arguments, if this operator works on a container."""
    name = operator.name
    if name == "dict":
        return lambda sizes, memory, pairs=(): dict(pairs)
    if not arguments or not isinstance(arguments[0], (list, dict)):
        return None
    if name in _INDEXING:
        return lambda sizes, memory, *arguments: _INDEXING[name](memory, *arguments)
    if name in _STRUCTURAL:
        return lambda sizes, memory, *arguments: _STRUCTURAL[name](*arguments)
    if name in _ON_NUMBERS and not (is_known(arguments) and isinstance(arguments[0], list)):
        return lambda sizes, memory, *arguments: _ON_NUMBERS[name](sizes, *arguments)
    return None


def make_dict(*keys_and_values: Any) -> dict[Any, Any]:
    return dict(zip(map(_known, keys_and_values[::2]), keys_and_values[1::2], strict=True))


def item(memory: Memory, container: Any, key: Any) -> Any:
    if is_known(key):
        return container[key]
    index = _index(container, key)
    if all(isinstance(each, (str, RunTimeText)) for each in container):
        return RunTimeText()
    return indexing.chosen(container, index.tensor, memory)


def _set_item(memory: Memory, container: Any, key: Any, value: Any) -> Any:
    if is_known(key):
        container[key] = value
    else:
        indexing.replace_item(container, _index(container, key), value, memory)
    return container


def _index(container: Any, key: Any) -> Number:
    if isinstance(container, dict) or not is_scalar(key):
        raise NeedsValue("looks up a key that depends on the inputs")
    return Number(scalar_tensor(key))


def _known(value: Any) -> Any:
    if not is_known(value):
        raise NeedsValue("uses a key or an index that depends on the inputs")
    return value


def _in_place(change: Callable[..., Any]) -> Callable[..., Any]:
    def apply(container: Any, *arguments: Any) -> Any:
        change(container, *arguments)
        return container

    return apply


def _method(name: str) -> Callable[..., Any]:
    """One whose first argument, if it has any, is a key or an index."""
    return lambda container, *arguments: getattr(container, name)(*_known(arguments[:1]), *arguments[1:])


def _folding(name: str, empty: Any = None) -> Callable[..., Any]:
    def apply(sizes: SymbolicSizes, items: Sequence[Any], *rest: Any) -> Any:
        if rest:
            raise NeedsValue("compares lists that depend on the inputs")
        if name in ("__and__", "__or__"):
            if any(each is (not empty) for each in items):
                return not empty
            items = [each for each in items if each is not empty]
        return functools.reduce(lambda *pair: scalars.compute(name, pair, sizes), items) if items else empty

    return apply


_all, _any = _folding("__and__", True), _folding("__or__", False)


def _equal(sizes: SymbolicSizes, ones: Any, others: Any) -> Any:
    if isinstance(ones, dict):
        return _known(ones) == _known(others)
    pairs = zip(ones, others, strict=False)
    return len(ones) == len(others) and _all(sizes, [scalars.compute("eq", pair, sizes) for pair in pairs])


def _unequal(sizes: SymbolicSizes, ones: Any, others: Any) -> Any:
    return scalars.negated(_equal(sizes, ones, others))


def _contains(sizes: SymbolicSizes, container: Any, wanted: Any) -> Any:
    if isinstance(container, dict) or not is_scalar(wanted):
        return _known(wanted) in _known(list(container))
    return _any(sizes, [scalars.compute("eq", (each, wanted), sizes) for each in container])


_INDEXING: dict[str, Callable[..., Any]] = {"__getitem__": item, "_set_item": _set_item}
_STRUCTURAL: dict[str, Callable[..., Any]] = {
    "len": len,
    "list": list,
    "Delete": _method("__delitem__"),
    "slice": lambda items, *bounds: items[slice(*_known(bounds))],
    "add": python.add,
    "mul": lambda items, count: items * _known(count),
    "append": _in_place(list.append),
    "add_": _in_place(list.extend),
    "mul_": _in_place(_method("__imul__")),
    "extend": list.extend,
    "update": dict.update,
    "remove": lambda items, value: _known(items).remove(_known(value)),
    "sort": lambda items, reverse: _known(items).sort(reverse=reverse),
    **{name: _method(name) for name in ("insert", "pop", "reverse", "clear", "copy", "get", "setdefault")},
    "keys": list,
    "values": lambda mapping: list(mapping.values()),
    "items": lambda mapping: list(mapping.items()),
}
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "eq": _equal,
    "ne": _unequal,
    "__contains__": _contains,
    "all": _all,
    "any": _any,
    "sum": _folding("add"),
    "min": _folding("min"),
    "max": _folding("max"),
}
