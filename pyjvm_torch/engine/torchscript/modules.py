"""Loads a file into torch, with the changes that make it behave as it does on a phone."""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch

from pyjvm_torch import platforms
from pyjvm_torch.engine.torchscript import guards, state
from pyjvm_torch.ptl import admit
from pyjvm_torch.ptl.rules.admission import Admission
from pyjvm_torch.targets import Family, Target

_C: Any = torch._C
# The newest versions of torch have no torch.jit.load.
_load_script: Any = torch.jit._serialization.load
_NO_SHAPES = [False] if "_restore_shapes" in inspect.signature(_load_script).parameters else []


def prepare(content: bytes, target: Target, name: str, guarded: bool = True) -> Admission:
    """Raises Refusal if the target would not load the file. ``guarded`` applies to bytecode alone."""
    guard_for = functools.partial(guards.for_bytecode, target) if guarded else lambda site: None
    with _quietly():
        admission = admit(content, target, name, torch.__version__, guard_for)
        if admission.model.format == "flatbuffer" and (archive := _as_archive(content)):
            converted = admit(archive, target, name, torch.__version__, guard_for)
            return converted._replace(model=replace(admission.model, archive=converted.model.archive))
    return admission


def load(content: bytes, admission: Admission, target: Target) -> Callable[[str, Sequence[Any]], Any]:
    """The result runs a method by its name."""
    # torch copies a buffer twice more, and reads a file in place.
    with _quietly(), platforms.scratch_file() as (file, path):
        if admission.model.archive:
            admission.model.archive.write(file, admission.changes)
        else:
            file.write(content)
        file.flush()
        file.seek(0)
        if target.family is Family.LITE:
            return _C._load_for_lite_interpreter(path, None).run_method  # type: ignore[no-any-return]
        # As torch.jit.load does, which keeps to itself the unit that holds every function of the file.
        unit = _C.CompilationUnit()
        module = _C.import_ir_module(unit, path, None, {}, *_NO_SHAPES)
        guards.add_to_graphs(target, [function.graph for function in unit.get_functions()])
        methods = torch.jit._recursive.wrap_cpp_module(module).eval()._c
    return lambda name, arguments: methods._get_method(name)(*arguments)


def _as_archive(flatbuffer: bytes) -> bytes | None:
    """Only a zip file can be edited. torch can make one if the flatbuffer has its source, as most do."""
    try:
        with state.quantized_engine():
            return bytes(_load_script(io.BytesIO(flatbuffer))._save_to_buffer_for_lite_interpreter())
    except RuntimeError:
        return None


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """torch deprecates all of TorchScript, which is not the app's concern."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
