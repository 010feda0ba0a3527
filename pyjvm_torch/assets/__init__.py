"""Generates test assets, the standard catalogue or a user's own. Importing this package imports no torch."""

from pyjvm_torch.assets.definition import asset
from pyjvm_torch.assets.generation import AssetOutcome, generate

__all__ = ["AssetOutcome", "asset", "generate"]
