"""Imports ExecuTorch's exporter, and sets it up to work quietly outside an activated environment."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import inspect
import logging
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import yaml

from pyjvm_torch import heap
from pyjvm_torch.errors import SetupError
from pyjvm_torch.torch_internals import patches, versions

_MODULES = (
    "executorch.exir",
    # executorch.kernels.quantized registers the variants of quantised operators that the runtime has kernels
    # for. It links to portable_lib, and silently does nothing unless that is loaded first.
    "executorch.extension.pybindings.portable_lib",
    "executorch.kernels.quantized",
    "executorch.backends.xnnpack.partition.xnnpack_partitioner",
)


def require_exporter() -> Path:
    """The folder of the ``executorch`` package."""
    spec = importlib.util.find_spec("executorch")
    if spec is None or not spec.submodule_search_locations:
        raise SetupError(
            "Writing a .pte file needs ExecuTorch.", "Run: pip install 'pyjvm-torch[executorch]'"
        )
    return Path(next(iter(spec.submodule_search_locations)))


@contextlib.contextmanager
def exporter_loaded() -> Iterator[None]:
    """Import the exporter before an export starts, so that a failed import is not blamed on the model."""
    with heap.frozen_after(_import_exporter):
        yield


@contextlib.contextmanager
def exporter() -> Iterator[Any]:
    """Yields ``executorch.exir``."""
    flatc = next(require_exporter().glob("data/bin/flatc*"), "flatc")
    with (
        exporter_loaded(),
        mock.patch.dict(os.environ, FLATC_EXECUTABLE=str(flatc)),
        _quiet(),
        patches.OPERATOR_SCAN.applied(functools.cache),
        patches.NODE_COMPARISON.applied(lambda cached: functools.cache(inspect.unwrap(cached))),
    ):
        try:
            yield importlib.import_module("executorch.exir")
        finally:
            _forget_backend_calls()


def _forget_backend_calls() -> None:
    """The rest of that cache stays, since it makes the next export quicker."""
    cache = patches.FAKE_TENSOR_CACHE.original() or {}
    for entry in list(cache):
        if any(isinstance(part, torch.nn.Module) for part in entry.key):
            del cache[entry]


def _import_exporter() -> None:
    require_exporter()
    try:
        with _quiet(), patches.YAML_PARSER.applied(lambda _: _parse_yaml):
            for name in _MODULES:
                importlib.import_module(name)
    except (ImportError, OSError) as error:
        raise versions.incompatible(f"ExecuTorch does not load ({error})") from error


def _parse_yaml(_parser: object, text: str) -> Any:
    return yaml.load(text, yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    with warnings.catch_warnings(), logging_disabled(logging.WARNING):
        warnings.simplefilter("ignore")
        yield


@contextlib.contextmanager
def logging_disabled(level: int) -> Iterator[None]:
    """Drop every log message up to this level, and restore the caller's setting afterwards."""
    before = logging.root.manager.disable
    logging.disable(level)
    try:
        yield
    finally:
        logging.disable(before)
