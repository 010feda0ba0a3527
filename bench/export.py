"""The cost of ``export`` beside PyTorch's own unchecked one: ``python -m bench.export [MODEL.SUFFIX...]``.

Each is a whole process, with its workers. Time is by the clock, and memory is the peak sum of resident sizes.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from pyjvm_torch import torch_internals

MODELS = ("resnet50.ptl", "large.ptl", "shufflenet_v2_x1_0.pte")
_SAMPLE_SECONDS = 0.05
_ROUNDS = 3


def _model(name: str) -> tuple[Any, Any]:
    import torch
    from torch import nn

    if name == "large":
        # 268 MB, the size of DistilBERT.
        layers = [each for _ in range(16) for each in (nn.Linear(2048, 2048), nn.LayerNorm(2048), nn.GELU())]
        return nn.Sequential(*layers).eval(), torch.randn(1, 16, 2048)
    import torchvision

    return torchvision.models.get_model(name).eval(), torch.randn(1, 3, 224, 224)


def _work(way: str, name: str, path: str) -> None:
    model, example = _model(Path(name).stem)
    if way == "export":
        import pyjvm_torch

        pyjvm_torch.export(model, (example,), path)
    elif name.endswith(".pte"):
        import torch
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
        from executorch.exir import to_edge_transform_and_lower

        edge = to_edge_transform_and_lower(
            torch.export.export(model, (example,)), partitioner=[XnnpackPartitioner()]
        )
        Path(path).write_bytes(edge.to_executorch().buffer)
    else:
        import torch
        from torch.utils.mobile_optimizer import optimize_for_mobile

        optimize_for_mobile(torch_internals.trace(model, example))._save_for_lite_interpreter(path)


class Cost(NamedTuple):
    """Of a process with its workers."""

    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def cost_of(*arguments: str) -> Cost:
    """Runs Python with these arguments."""
    start, peak = time.perf_counter(), 0
    cpu: dict[int, float] = {}
    command = [sys.executable, "-W", "ignore", *arguments]
    # ExecuTorch's exporter looks for flatc on the path.
    search = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    job = psutil.Popen(command, env={**os.environ, "TQDM_DISABLE": "1", "PATH": search})
    while job.poll() is None:
        try:
            processes = [job, *job.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in processes))
            cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in processes}
        except psutil.NoSuchProcess:
            pass
        time.sleep(_SAMPLE_SECONDS)
    if job.returncode:
        raise subprocess.CalledProcessError(job.returncode, command)
    return Cost(time.perf_counter() - start, sum(cpu.values()), peak / 1e6)


def _measure(way: str, name: str) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        cost = cost_of("-m", "bench.export", "--work", way, name, str(Path(folder, name)))
    return cost.seconds, cost.peak_megabytes


def main(names: list[str]) -> None:
    for name in names or MODELS:
        rounds = [(*_measure("bare", name), *_measure("export", name)) for _ in range(_ROUNDS)]
        bare_time, bare_memory, our_time, our_memory = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{name}: {our_time:.1f} s against {bare_time:.1f} s ({our_time / bare_time:.2f}x), "
            f"{our_memory:.0f} MB against {bare_memory:.0f} MB ({our_memory / bare_memory:.2f}x)"
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--work"]:
        _work(*sys.argv[2:])
    else:
        main(sys.argv[1:])
