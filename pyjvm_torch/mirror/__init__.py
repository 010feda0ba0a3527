"""Module, IValue and Tensor for Python. Each is a view of the real Java object, which is its ``.java``."""

from pyjvm_torch.mirror.ivalue import IValue
from pyjvm_torch.mirror.module import Module, set_num_threads
from pyjvm_torch.mirror.tensor import DType, MemoryFormat, Tensor

__all__ = ["DType", "IValue", "MemoryFormat", "Module", "Tensor", "set_num_threads"]
