"""The wheel's Python binding, with the kernels of the default AAR and its log."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import importlib
import importlib.util
import io
import sys
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pyjvm_torch import platforms
from pyjvm_torch.engine.executorch import old_bindings
from pyjvm_torch.engine.executorch.faults import Fault
from pyjvm_torch.errors import SetupError
from pyjvm_torch.pte.errors import Code, code_in
from pyjvm_torch.torch_internals import versions

_PACKAGE = "executorch.extension.pybindings"
_FIRST_WITHOUT_TORCH = (1, 6)
_TORCH_FREE_KERNELS = ["lib/*executorch_kernels_quantized.*"]
_KERNELS = ["kernels/quantized/*quantized_ops_aot_lib.*", "extension/llm/custom_ops/*custom_ops_aot_lib.*"]
_LIBRARY_SUFFIXES = (".so", ".dylib", ".dll")
# What torch says of a tensor that the binding has read with the memory layout of another release.
_OTHER_TORCH = "tensor does not have a device"
# As many as Android's layer keeps.
LOG: collections.deque[str] = collections.deque(maxlen=16)


class Binding:
    def __init__(self) -> None:
        spec = importlib.util.find_spec("executorch")
        if spec is None or not spec.submodule_search_locations:
            raise SetupError(
                f"{sys.executable} has no ExecuTorch.",
                "Use the default runtime, which installs its own, "
                "or run: pip install 'pyjvm-torch[executorch]'",
            )
        folder = Path(next(iter(spec.submodule_search_locations)))
        try:
            # The public modules import the whole exporter, which takes many seconds.
            self.release = versions.installed("executorch")[:2]
            self._torch = importlib.import_module("torch") if self.release < _FIRST_WITHOUT_TORCH else None
            name = "_C" if any(folder.glob("extension/pybindings/_C.*")) else "_portable_lib"
            self._native = importlib.import_module(f"{_PACKAGE}.{name if self._torch else 'portable_lib'}")
        except (ImportError, OSError) as error:
            raise versions.incompatible(
                f"the ExecuTorch of {sys.executable} does not load ({error})"
            ) from None
        # Kernels register themselves when their library is loaded.
        for pattern in _KERNELS if self._torch else _TORCH_FREE_KERNELS:
            for library in folder.glob(pattern):
                # These need the torch that they were built for. A model that uses one says what it lacks.
                with contextlib.suppress(OSError):
                    if library.suffix in _LIBRARY_SUFFIXES:
                        ctypes.CDLL(str(library))
        self.operators = frozenset(self._native._get_operator_names())
        self._modules: weakref.WeakSet[NativeModule] = weakref.WeakSet()
        self.wanted_threads = 0

    def load(self, program: str | bytes, data_path: str | None = None) -> NativeModule:
        """The binding maps a file, and unmaps what a backend says that it has copied.

        ``program`` is the file's path, or its content if the model must not see later changes to the file.
        """
        # XNNPACK keeps a pointer to the thread pool, so the pool can be replaced only while no model lives.
        if self.wanted_threads and not self._modules:
            logged(self._native._unsafe_reset_threadpool, self.wanted_threads)
        with contextlib.ExitStack() as in_use:
            if isinstance(program, bytes):
                file, path = in_use.enter_context(platforms.scratch_file())
                file.write(program)
                file.flush()
            else:
                path = in_use.enter_context(platforms.for_native_code(program))
            data_path = data_path and in_use.enter_context(platforms.for_native_code(data_path))
            module = NativeModule(logged(self._native._load_for_executorch, path, data_path), path)
            weakref.finalize(module.native, in_use.pop_all().close)
        self._modules.add(module)
        return module

    def try_loading(self, path: str, method: str | None = None) -> None:
        """The binding's module loads a method only by running it, so this loads a copy that is dropped."""
        program = logged(self._native._load_program, path)
        if method is not None:
            logged(program.load_method, method)

    def run(self, module: NativeModule, method: str, inputs: Sequence[Any]) -> list[Any]:
        """Tensors come back in the runtime's own memory, which the method's next call overwrites."""
        if self._torch:
            inputs = [self._tensor(each) if type(each) is np.ndarray else each for each in inputs]
        outputs: list[Any] = logged(module.native.run_method, method, inputs, False)
        return outputs

    def _tensor(self, array: Any) -> Any:
        assert self._torch
        if array.ndim == 0 and self.release < old_bindings.FIRST_WITHOUT_GAPS:
            return old_bindings.rank_0_tensor(self._torch, array)
        tensor = self._torch.from_numpy(array)
        # NumPy gives an empty array strides of zero, at which the binding aborts.
        return tensor if array.size else tensor.new_empty(array.shape)


class NativeModule:
    """The C++ ``Module`` that Android's layer calls too."""

    def __init__(self, native: Any, path: str) -> None:
        self.native = native
        # The file that it has mapped.
        self.path = path


@functools.cache
def binding() -> Binding:
    return Binding()


def logged(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call the binding. It writes the reason for an error to ``sys.stderr``, and raises only the code."""
    failure = None
    with contextlib.redirect_stderr(io.StringIO()) as output:
        try:
            result = function(*arguments)
        except (RuntimeError, ValueError, IndexError) as error:
            failure = str(error)
    lines = [line for line in output.getvalue().splitlines() if not line.startswith("[cpuinfo_utils")]
    LOG.extend(lines)
    if failure is None:
        return result
    if failure.startswith(_OTHER_TORCH):
        raise versions.incompatible(f"ExecuTorch was built for another version of torch ({_OTHER_TORCH})")
    reasons = [line for line in lines if " with type id " not in line]
    raise Fault(code_in(failure, otherwise=Code.INTERNAL), "\n".join(reasons) or failure)
