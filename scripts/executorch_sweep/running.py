"""Lowers many cases as one program, calls it through Java, and says what became of each."""

from __future__ import annotations

import functools
import itertools
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx

from pyjvm_torch import JavaError, Module
from pyjvm_torch.exporter.executorch import lowering, shortcuts
from pyjvm_torch.exporter.executorch.installation import exporter
from pyjvm_torch.pte import releases
from pyjvm_torch.targets import Target
from scripts.executorch_sweep.cases import EXAMPLE, KINDS, Case

REFUSED, THROWS = "refused", "throws"
# XNNPACK and plain are ours. Stock is ExecuTorch's own exporter with XNNPACK.
LOWERINGS = ("xnnpack", "plain", "stock")
_CASES_IN_A_PROGRAM = 12
# They need no kernel of their own name.
_REPLACED = re.compile(
    "_assert|sym_|lift_fresh|_local_scalar|empty|_unsafe_view|var_mean|_adaptive_avg_pool2d"
)


class Place(NamedTuple):
    release: str
    runtime: str = "release"

    def __str__(self) -> str:
        return self.release if self.runtime == "release" else f"{self.release} {self.runtime}"


class Outcome(NamedTuple):
    case: str
    lowering: str
    place: str
    # REFUSED, THROWS for the example, or else the kinds of input for which the result is wrong.
    faults: str | list[str]
    # What an exception said.
    detail: str = ""


class Batch(nn.Module):
    def __init__(self, cases: Sequence[Case]) -> None:
        super().__init__()
        self.cases = nn.ModuleList(case.module for case in cases)
        self.counts = [len(case.example) for case in cases]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        rest = iter(inputs)
        parts = zip(self.cases, self.counts, strict=True)
        return tuple(result for module, count in parts for result in module(*itertools.islice(rest, count)))


def sweep(cases: Sequence[Case], how: str, places: Sequence[Place]) -> Iterator[list[Outcome]]:
    batch: list[Case] = []
    lacking: list[Outcome] = []
    for case in cases:
        missing = [] if case.name.startswith("hard/") else _missing_kernels(case, places[0].release)
        if missing:
            lacking += [Outcome(case.name, how, str(place), REFUSED) for place in places]
        elif not (case.example and EXAMPLE in case.expected and case.expected[EXAMPLE].results):
            continue
        elif missing is None or case.dynamic or how == "stock":
            yield list(outcomes([case], how, places))
        else:
            batch.append(case)
        if len(batch) == _CASES_IN_A_PROGRAM:
            yield list(outcomes(batch, how, places))
            batch.clear()
    yield [*lacking, *(outcomes(batch, how, places) if batch else ())]


def _missing_kernels(case: Case, release: str) -> list[str] | None:
    """A quick trace saves the halving of batches. None if the case cannot be traced."""
    try:
        graph = make_fx(case.module, _decompositions(), "fake", _allow_non_fake_inputs=True)(
            *case.example
        ).graph
    except Exception:
        return None
    kernels = {_stem(name) for name in releases.operators(Target.parse(f"executorch:{release}"))}
    names = {
        _stem(node.target.name()) for node in graph.nodes if isinstance(node.target, torch._ops.OpOverload)
    }
    return [name for name in names - kernels if not _REPLACED.search(name)]


def _stem(name: str) -> str:
    return name.partition(".")[0].removesuffix("_copy").removesuffix("_")


@functools.cache
def _decompositions() -> Any:
    with exporter() as exir:
        return exir.tracer._default_decomposition_table().materialize()


def outcomes(cases: Sequence[Case], how: str, places: Sequence[Place]) -> Iterator[Outcome]:
    """The file is lowered for the first place. A batch that fails is halved."""
    found, failures = [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "batch.pte")
        try:
            path.write_bytes(lowered(cases, how, places[0].release))
        except Exception as error:
            failures = [(place, REFUSED, error) for place in places]
        for place in () if failures else places:
            try:
                found += _run(cases, how, path, place)
            except JavaError as error:
                failures.append((place, THROWS, error))
    yield from found
    if len(cases) == 1:
        yield from (Outcome(cases[0].name, how, str(at), fault, str(why)) for at, fault, why in failures)
    elif failures:
        for half in (cases[: len(cases) // 2], cases[len(cases) // 2 :]):
            yield from outcomes(half, how, [place for place, _, _ in failures])


def captured(cases: Sequence[Case]) -> torch.export.ExportedProgram:
    inputs = tuple(each.clone() for case in cases for each in case.example)
    shapes = tuple(case.dynamic.get(at) for case in cases for at in range(len(case.example)))
    return torch.export.export(Batch(cases), inputs, dynamic_shapes=(shapes,) if any(shapes) else None)


def lowered(cases: Sequence[Case], how: str, release: str) -> bytes:
    program = captured(cases)
    if how == "stock":
        return stock(program)
    return lowering.lower(
        {"forward": program}, target=f"executorch:{release}", delegate=how == "xnnpack"
    ).content


def stock(program: torch.export.ExportedProgram) -> bytes:
    program = program.run_decompositions({})
    with exporter() as exir, shortcuts.skipping_idle_steps():
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

        settings = exir.EdgeCompileConfig(_check_ir_validity=False)
        edge = exir.to_edge_transform_and_lower(program, None, [XnnpackPartitioner()], None, settings)
        return edge.to_executorch().buffer


def _run(cases: Sequence[Case], how: str, path: Path, place: Place) -> list[Outcome]:
    wrong: dict[str, list[str]] = {case.name: [] for case in cases}
    with Module.load(path, target=f"executorch:{place.release}", runtime=place.runtime) as module:
        for kind in (kind for kind in KINDS if any(kind in case.expected for case in cases)):
            calls = [case.expected.get(kind, case.expected[EXAMPLE]) for case in cases]
            try:
                returned = module(*(each for call in calls for each in call.inputs))
            except JavaError:
                # To throw for a hard input is no silent fault, but it hides the other cases' results.
                if kind == EXAMPLE or len(cases) > 1:
                    raise
                continue
            results = iter(returned if isinstance(returned, tuple) else [returned])
            for case, call in zip(cases, calls, strict=True):
                if (
                    not call.matches(list(itertools.islice(results, len(call.results))))
                    and kind in case.expected
                ):
                    wrong[case.name].append(kind)
    return [Outcome(name, how, str(place), kinds) for name, kinds in wrong.items()]
