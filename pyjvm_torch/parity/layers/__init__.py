"""Where two forms of a model part, layer by layer, and how far rounding can move a model's results."""

from pyjvm_torch.parity.layers.allowance import Allowance, allow_rounding, is_repeatable, with_noise
from pyjvm_torch.parity.layers.comparison import compare_layers
from pyjvm_torch.parity.layers.report import Drift, Layer
from pyjvm_torch.parity.layers.saved import SavedModule

__all__ = [
    "Allowance",
    "Drift",
    "Layer",
    "SavedModule",
    "allow_rounding",
    "compare_layers",
    "is_repeatable",
    "with_noise",
]
