"""Lower models to Android's NNAPI, and run them on a reference library. See docs/nnapi.md."""

from pyjvm_torch.nnapi.backends import backend
from pyjvm_torch.nnapi.delegate import register_delegate
from pyjvm_torch.nnapi.errors import ConversionError
from pyjvm_torch.nnapi.loading import library_path
from pyjvm_torch.nnapi.lowering import lower
from pyjvm_torch.nnapi.spec import nhwc

__all__ = ["ConversionError", "backend", "library_path", "lower", "nhwc", "register_delegate"]
