"""What makes a call: a module in this process, or a file through Java."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import nn

from pyjvm_torch import platforms
from pyjvm_torch.calls.call import Call
from pyjvm_torch.calls.tolerance import Tolerance, applying_to
from pyjvm_torch.errors import JavaError
from pyjvm_torch.jvm.memory import Memory, MemoryWatch
from pyjvm_torch.mirror import IValue, Module, set_num_threads
from pyjvm_torch.mirror.convert import to_tree
from pyjvm_torch.mirror.executorch import flat_value
from pyjvm_torch.modelfile import ModelFile, Signature
from pyjvm_torch.targets import Runtime, Target
from pyjvm_torch.values.flat import bare_or_tuple, passed, returned
from pyjvm_torch.values.nested import copied, tensors_in
from pyjvm_torch.values.tree import Tree


class Runner(Protocol):
    def __call__(self, method: str, inputs: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        """Call with copies of the inputs. Return a copy of the result, and what those hold afterwards."""


def module_runner(module: nn.Module) -> Runner:
    """Runs this very module, eager or TorchScript."""

    def run(method: str, inputs: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        arguments = copied(inputs)
        return copied(method_of(module, method)(*arguments)), arguments

    return run


def method_of(module: nn.Module, method: str) -> Any:
    # Calling the module, and not its forward, runs its hooks too.
    return module if method == "forward" else getattr(module, method)


@contextlib.contextmanager
def java_runner(path: Path, target: Target | str, runtime: Runtime | str | None) -> Iterator[Runner]:
    """Loads the file afresh, as an app does. Inputs must be as ``arguments_for`` gives them."""
    with Module.load(path, target=target, runtime=runtime) as module:
        yield functools.partial(call_java, module)


def memory_of(path: Path, calls: Sequence[Call], target: Target, runtime: Runtime) -> Memory:
    """What it takes to load the file afresh, and to call each method with the largest of its inputs."""
    by_size = sorted(calls, key=lambda call: sum(each.numel() for each in tensors_in(call.inputs).values()))
    watch = MemoryWatch(target, runtime)
    with java_runner(path, target, runtime) as run:
        for call in {each.method: each for each in by_size}.values():
            # A model with state may refuse a call out of its order, and has taken its memory by then.
            with contextlib.suppress(JavaError):
                run(call.method, call.inputs)
    return watch.memory_of(path)


@contextlib.contextmanager
def temporary_file(content: bytes, name: str) -> Iterator[Path]:
    with platforms.temporary_folder() as folder:
        path = folder / name
        path.write_bytes(content)
        yield path


@contextlib.contextmanager
def content_runner(content: bytes, name: str, target: Target, runtime: Runtime) -> Iterator[Runner]:
    """The same for a model that is not written yet."""
    with temporary_file(content, name) as path, java_runner(path, target, runtime) as run:
        yield run


@contextlib.contextmanager
def using_threads(count: int) -> Iterator[None]:
    """In this process and in every runtime."""
    before = torch.get_num_threads()
    set_num_threads(count)
    try:
        yield
    finally:
        set_num_threads(before)


def stage_of(runtime: Runtime) -> str:
    """The ``stage`` of a ParityError for a run through Java."""
    return "java" if runtime == Runtime.HOST else "release"


def call_java(module: Module, method: str, inputs: Sequence[Tree]) -> tuple[Tree, tuple[Tree, ...]]:
    # Java shares a tensor's memory, so a write to it shows. Only a container must be read back.
    if not any(isinstance(each, (tuple, list, Mapping)) for each in inputs):
        given = copied(tuple(inputs))
        return copied(module.run_method(method, *given).tree()), given
    arguments = [IValue.of(copied(tree)) for tree in inputs]
    result = module.run_method(method, *arguments)
    return copied(result.tree()), tuple(argument.tree() for argument in arguments)


def arguments_for(file: ModelFile, method: str, inputs: Sequence[Any]) -> tuple[Tree, ...]:
    """Arguments as an app must pass them to that file's method."""
    if not file.is_flat:
        return typed_inputs(inputs, file.methods.get(method))
    values = passed(tuple(inputs)).values()
    return tuple(flat_value(value, f"inputs[{index}]") for index, value in enumerate(values))


def typed_inputs(inputs: Sequence[Any], method: Signature | None) -> tuple[Tree, ...]:
    """Arguments of a TorchScript method. Unlike Python, Java does not turn an int into a float."""
    parameters = method.parameters if method else ()
    trees = []
    for index, value in enumerate(inputs):
        declared = parameters[index].type if index < len(parameters) else None
        if type(value) is int and str(declared) in ("float", "Optional[float]"):
            value = float(value)
        trees.append(to_tree(value, declared, f"inputs[{index}]"))
    return tuple(trees)


def flat_call(call: Call) -> Call:
    """The same call of a flat method. One output stands alone, and any other number is a tuple."""
    outputs = returned(call.expected)
    tolerances = {
        () if len(outputs) == 1 else (index,): tolerance
        for index, route in enumerate(outputs)
        if (tolerance := applying_to(route, call.tolerances)) != Tolerance()
    }
    return dataclasses.replace(
        call,
        inputs=tuple(map(_contiguous, passed(call.inputs).values())),
        inputs_after=tuple(passed(call.inputs_after).values()),
        expected=bare_or_tuple(list(map(_contiguous, outputs.values()))),
        tolerances=tolerances,  # type: ignore[arg-type]
    )


def _contiguous(value: Any) -> Any:
    return value.contiguous() if isinstance(value, torch.Tensor) else value
