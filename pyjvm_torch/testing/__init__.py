"""Harnesses that compare a module's results through Java with eager PyTorch's. See docs/harnesses.md."""

from typing import TYPE_CHECKING

from pyjvm_torch.lazy import lazy_names

if TYPE_CHECKING:
    from pyjvm_torch.golden import Tolerance, compare
    from pyjvm_torch.testing.capabilities import environment, only_if, skip_if
    from pyjvm_torch.testing.cases import Case, Ignore, Reason, random_tensor, shapes, tensors
    from pyjvm_torch.testing.dimensions import Outcome, dimension_matrix
    from pyjvm_torch.testing.parity import Op, assert_parity, time_calls
    from pyjvm_torch.testing.place import Place
    from pyjvm_torch.testing.preprocessing import assert_same_input, explain_difference
    from pyjvm_torch.testing.scanning import scan

__all__ = [
    "Case",
    "Ignore",
    "Op",
    "Outcome",
    "Place",
    "Reason",
    "Tolerance",
    "assert_parity",
    "assert_same_input",
    "compare",
    "dimension_matrix",
    "environment",
    "explain_difference",
    "only_if",
    "random_tensor",
    "scan",
    "shapes",
    "skip_if",
    "tensors",
    "time_calls",
]

__getattr__ = lazy_names(
    __name__,
    {
        "pyjvm_torch.golden": "Tolerance compare",
        ".capabilities": "environment only_if skip_if",
        ".cases": "Case Ignore Reason random_tensor shapes tensors",
        ".dimensions": "Outcome dimension_matrix",
        ".parity": "Op assert_parity time_calls",
        ".place": "Place",
        ".preprocessing": "assert_same_input explain_difference",
        ".scanning": "scan",
    },
)
