"""The private parts of torch and of ExecuTorch's exporter that we rely on.

Import a private name from this package, as in ``from pyjvm_torch.torch_internals import pytree``. It is
looked up in the table of ``names`` at that moment, so importing the package itself costs nothing.
"""

from pyjvm_torch.torch_internals.names import resolve as __getattr__

__all__ = ["__getattr__"]
