"""``int8=`` and ExecuTorch's stock recipe, each beside the float export: ``python -m bench.int8 [MODEL...]``.

Each export is a whole process with its workers, and costs its CPU time and its peak sum of resident sizes.
The files are then called alternately through Java, on one thread.
"""

from __future__ import annotations

import contextlib
import functools
import statistics
import sys
import tempfile
import timeit
from pathlib import Path

import torch

from bench.export import cost_of
from bench.int8_models import CASES, Case, agreement
from pyjvm_torch import Module, export
from pyjvm_torch.mirror import set_num_threads

_ROUNDS = 21
_MEASURES = {"classes": "{:.0%} of top classes", "embedding": "cosine {:.3f}"}


def _stock(case: Case, path: Path) -> None:
    """Static quantisation of everything, as in ExecuTorch's tutorial for XNNPACK."""
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
    from executorch.exir import to_edge_transform_and_lower
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    from pyjvm_torch.exporter.executorch.lowering import exporter

    config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    captured = torch.export.export(case.model, case.samples[0]).module()
    prepared = prepare_pt2e(captured, xnnpack_quantizer.XNNPACKQuantizer().set_global(config))
    with torch.no_grad():
        for inputs in case.samples:
            prepared(*inputs)
    with exporter():
        program = torch.export.export(convert_pt2e(prepared), case.samples[0])
        edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
        path.write_bytes(edge.to_executorch().buffer)


def _work(name: str, path: Path) -> None:
    case = CASES[name]()
    report = export(case.model, case.samples[0], path, int8=case.samples if path.stem == "int8" else None)
    print(report, file=sys.stderr)


def _row(name: str, folder: Path) -> str:
    paths = {way: folder / f"{way}.pte" for way in ("float", "int8", "stock")}
    base, ours = (cost_of("-m", "bench.int8", "--work", name, str(paths[way])) for way in ("float", "int8"))
    case, cells = CASES[name](), {"stock": "fails"}
    try:
        _stock(case, paths["stock"])
        with Module.load(paths["stock"]) as file:
            file(*case.unseen[0])
    except Exception as error:
        print(f"The stock recipe fails for {name}: {str(error)[:200]}", file=sys.stderr)
        del paths["stock"]
    with contextlib.ExitStack() as stack:
        files = {way: stack.enter_context(Module.load(path)) for way, path in paths.items()}
        rounds = [
            {
                way: timeit.timeit(functools.partial(file, *case.unseen[0]), number=1)
                for way, file in files.items()
            }
            for _ in range(_ROUNDS)
        ]
        for way in files.keys() - {"float"}:
            size = paths[way].stat().st_size / paths["float"].stat().st_size
            time = statistics.median(each[way] / each["float"] for each in rounds)
            measure = _MEASURES.get(str(case.output), "channel error {:.2f}").format(
                agreement(case, files[way])
            )
            cells[way] = f"{size:.2f}x, {time:.2f}x, {measure}"
    return (
        f"| {name} | {paths['float'].stat().st_size / 1e6:.1f} MB | {cells['int8']} | {cells['stock']} | "
        f"{ours.cpu_seconds:.0f} s ({ours.cpu_seconds / base.cpu_seconds:.1f}x), "
        f"{ours.peak_megabytes / 1e3:.1f} GB ({ours.peak_megabytes / base.peak_megabytes:.2f}x) |"
    )


def main(names: list[str]) -> None:
    set_num_threads(1)
    print("| model | float file | int8=: size, call time, agreement | stock recipe | export with int8= |")
    print("|---|---|---|---|---|")
    for name in names or CASES:
        with tempfile.TemporaryDirectory() as folder:
            print(_row(name, Path(folder)), flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--work"]:
        _work(sys.argv[2], Path(sys.argv[3]))
    else:
        main(sys.argv[1:])
