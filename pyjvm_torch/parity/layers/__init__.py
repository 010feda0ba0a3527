"""Finds the first layer at which two forms of a model differ."""

from pyjvm_torch.parity.layers.comparison import compare_layers
from pyjvm_torch.parity.layers.report import Drift, Layer
from pyjvm_torch.parity.layers.saved import SavedModule

__all__ = ["Drift", "Layer", "SavedModule", "compare_layers"]
