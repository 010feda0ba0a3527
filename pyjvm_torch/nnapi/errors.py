"""Why a model was not lowered. A conversion that gives other numbers is a ParityError instead."""

from __future__ import annotations

from pyjvm_torch.errors import Error, UsageError


class SpecError(UsageError, RuntimeError):
    """The compile spec is malformed. PyTorch's delegate raises RuntimeError, and callers catch that."""


class ConversionError(Error, RuntimeError):
    """The model cannot be expressed in NNAPI, or NNAPI refuses what it was converted to."""
