"""Unless it is asked to be stable, a long sort leaves equal values in an order that the C++ library chooses.

So a desktop's order is not a phone's. The new model keeps their order, and is held to that.
"""

from __future__ import annotations

from typing import Any

import torch

from pyjvm_torch.parity.layers.operators import OperatorMode, tensors

SORTS = frozenset({"aten::sort", "aten::argsort"})


class StableSorts(OperatorMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func._schema.name not in SORTS or "values" in kwargs or "out" in kwargs:
            return func(*args, **kwargs)
        named = dict(zip(("dim", "descending"), args[1:], strict=False))
        return func.overloadpacket.stable(args[0], **named | kwargs | {"stable": True})


class TieWatch(StableSorts):
    """Notes whether being stable has changed a result."""

    has_changed = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_dispatch__(func, types, args, kwargs)
        if func._schema.name in SORTS:
            (*_, stable), (*_, usual) = tensors(result), tensors(func(*args, **kwargs or {}))
            self.has_changed |= not torch.equal(stable, usual)
        return result
