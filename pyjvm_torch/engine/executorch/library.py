"""ExecuTorch's side of ``engine.protocol``. ``pyjvm.executorch.Model`` is its client.

Every answer about a model is a pair: 0 and the value, or an error code and its cause. A tensor whose dtype
frames lack travels as a triple: its ``DType`` code, its shape and its bytes.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyjvm_torch import platforms
from pyjvm_torch.engine.executorch import arguments as argument_checks
from pyjvm_torch.engine.executorch import old_bindings, threads
from pyjvm_torch.engine.executorch.binding import LOG, binding
from pyjvm_torch.engine.executorch.desktop import require_desktop_support
from pyjvm_torch.engine.executorch.faults import Fault
from pyjvm_torch.engine.failures import Failure, Throw
from pyjvm_torch.engine.llm import session as llm
from pyjvm_torch.engine.protocol import LoadRequest, process_for_measuring
from pyjvm_torch.errors import SetupError
from pyjvm_torch.findings import Refusal, listing
from pyjvm_torch.pte import Constant, Method, Value, is_program, read_program, releases, rules, xnnpack
from pyjvm_torch.pte.dtypes import DTYPES
from pyjvm_torch.pte.errors import Code
from pyjvm_torch.targets import Target
from pyjvm_torch.values.containers import DTYPE_NAMES, LongList, Tree

LOADER = "executorch.Module.load"
_LOAD_MODE_FILE = 0
_ARENA_SHIFT = 48


def check_loader(loader: str, target: Target) -> None:
    if loader not in (LOADER, llm.LOADER):
        raise Failure(
            Throw.NO_CLASS,
            f"org.pytorch.{loader.partition('.')[0]}\n{target.coordinate} does not have PyTorch Mobile's "
            "classes. Use org.pytorch.executorch.Module, or name the target that the app ships.",
        )


def load(request: LoadRequest) -> ExecuTorchModel | RefusedFile | llm.Session:
    if request.loader == llm.LOADER:
        return llm.Session(request)
    try:
        return ExecuTorchModel(request)
    except Refusal as refusal:
        fault = Fault.of(refusal.findings[0])
        return RefusedFile(_native_code(request.name), f"{request.name}: {fault}")
    except Fault as fault:
        return RefusedFile(fault.code, f"{request.name}: {fault}")


def _native_code(path: str) -> int:
    """Releases differ in their code for a file of another format. A damaged program could crash them."""
    try:
        if not is_program(path):
            with platforms.for_native_code(path) as readable:
                binding().try_loading(readable)
    except Fault as fault:
        return fault.code
    return Code.INVALID_PROGRAM


def set_threads(count: int) -> None:
    binding().wanted_threads = count


def describe(topic: str, names: Sequence[str]) -> Tree:
    if topic == "process":
        binding()  # Whoever measures this process must not count the library as a model's.
        return process_for_measuring()
    if topic == "operators":
        return tuple(sorted(releases.operators(Target.parse(names[0]))))
    return releases.backends(Target.parse(names[0])) if topic == "backends" else tuple(LOG)


class RefusedFile:
    """As on a phone, the error shows when Java first asks for the methods."""

    def __init__(self, code: int, cause: str) -> None:
        self._answer = int(code), cause

    def call(self, name: str, arguments: Sequence[Tree], as_forward: bool = False) -> Tree:
        return self._answer

    def describe(self, topic: str, names: Sequence[str]) -> Tree:
        return self._answer


class ExecuTorchModel:
    def __init__(self, request: LoadRequest) -> None:
        mode, thread_count = request.options
        # The mirror passes a negative count, since its models are not the app's.
        self._is_the_apps = thread_count >= 0
        if self._is_the_apps:
            threads.resize(thread_count)
        self._target = request.target
        content = request.read()
        self._methods = read_program(content, request.name).methods
        self._lacks_doubles = binding().release < old_bindings.FIRST_WITHOUT_GAPS and any(
            old_bindings.is_double(value) for method in self._methods.values() for value in method.inputs
        )
        if self._lacks_doubles:
            content = old_bindings.without_double_inputs(content, self._methods)
        is_read = self._lacks_doubles or mode == _LOAD_MODE_FILE
        self._native = binding().load(content if is_read else request.name)
        self._callable: dict[str, Method] = {}
        self._pools: dict[str, threads.Pool] = {}

    def call(self, name: str, arguments: Sequence[Tree], as_forward: bool = False) -> Tree:
        return _answer(self._call, name, arguments)

    def describe(self, topic: str, names: Sequence[str]) -> Tree:
        if topic == "load method":
            return _answer(self._load_method, names[0])
        return 0, tuple(
            (name, tuple(method.backends), _places(method.inputs), _places(method.outputs))
            for name, method in self._methods.items()
        )

    def _call(self, name: str, arguments: Sequence[Tree]) -> Tree:
        inputs = [_half_tensor(*each) if type(each) is tuple else each for each in arguments]
        inputs = argument_checks.passed_on(inputs, self._target)
        method = self._callable.get(name) or self._check_callable(name)
        if not arguments and self._is_the_apps:
            inputs = argument_checks.sample_inputs(method)
        argument_checks.check(method, inputs)
        if pool := self._pools.get(name):
            pool.check_is_current(name)
        if self._lacks_doubles:
            inputs = [each for each in inputs if type(each) is not float]
        return tuple(map(_for_java, binding().run(self._native, name, inputs), method.outputs))

    def _load_method(self, name: str) -> None:
        self._check_loadable(name)
        binding().try_loading(self._native.path, name)

    def _check_loadable(self, name: str) -> Method:
        if (method := self._methods.get(name)) is None:
            cause = f"No method named {name!r} in program. It has {listing(self._methods)}."
            raise Fault(Code.INVALID_ARGUMENT, cause)
        for finding in rules.loading_faults(method, self._target):
            raise Fault.of(finding)
        require_desktop_support(method)
        if self._is_the_apps and xnnpack.BACKEND in method.backends:
            self._pools.setdefault(name, threads.current())
        return method

    def _check_callable(self, name: str) -> Method:
        method = self._check_loadable(name)
        for finding in rules.calling_faults(method, self._target):
            raise Fault.of(finding)
        self._callable[name] = method
        return method


def _answer(action: Callable[..., Tree], *arguments: Any) -> Tree:
    try:
        return 0, action(*arguments)
    except Fault as fault:
        return fault.code, str(fault)


def _places(values: Sequence[Value]) -> LongList:
    """Where each value lies in planned memory, as one number; -1 if it does not."""
    places = (None if isinstance(value, Constant) else value.allocation for value in values)
    return LongList(place.arena << _ARENA_SHIFT | place.offset if place else -1 for place in places)


def _half_tensor(_code: int, shape: Sequence[int], content: Any) -> Any:
    return content.view(np.float16).reshape(shape)


def _for_java(output: Any, declared: Value) -> Tree:
    if isinstance(declared, Constant):
        return output
    if declared.dtype in DTYPE_NAMES:
        return np.asarray(output)
    # Of any dtype but float16, Java cannot read the elements.
    elements = np.asarray(output).reshape(-1) if declared.dtype == "float16" else np.empty(0)
    return DTYPES[declared.dtype].code, LongList(output.shape), elements.view(np.uint8)


# A worker starts in the background, so the binding loads while Java is busy. A failure shows at first use.
with contextlib.suppress(SetupError):
    binding()
