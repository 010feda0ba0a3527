"""What to say of a model that needs much memory, whether that was counted in its file or measured."""

from __future__ import annotations

from pyjvm_torch.pte.program import Method, TensorInfo

# Android ends apps that grow much past this on many phones.
LARGE = 10**9


def amount(size: int) -> str:
    return (
        f"{size / 1e9:.1f} GB" if size >= LARGE else f"{size / 1e6:.0f} MB" if size >= 1e6 else "under 1 MB"
    )


def advice(method: Method) -> str:
    """How to make its tensors smaller."""
    bounds = [
        f"{list(each.shape)} for input {number}"
        for number, each in enumerate(method.inputs)
        if isinstance(each, TensorInfo) and each.dynamic
    ]
    if not bounds:
        return "Export it for a smaller input or batch, or quantise it."
    return (
        "Memory is set aside for the upper bounds of dynamic sizes, however small a call's inputs are. "
        f"Lower the bounds of {method.name}, which are {' and '.join(bounds)}."
    )
