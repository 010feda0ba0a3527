"""What ``compare``, the layer check and ``verify`` cost. Run: python -m bench.compare [GROUP...]"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import psutil
import torch
import torchvision
from matplotlib import cbook
from PIL import Image
from torch.utils.mobile_optimizer import optimize_for_mobile

from bench.timing import Row, calls, run_groups
from pyjvm_torch import Module, torch_internals
from pyjvm_torch.comparing import compare_models
from pyjvm_torch.golden import record
from pyjvm_torch.mirror import set_num_threads
from pyjvm_torch.parity.layers import compare_layers
from pyjvm_torch.parity.noisy_runs import allow_rounding

INPUTS = 1000
# Prints the peak memory of a command and of each of its children, in kB.
_PEAKS = """
import pathlib, re, sys
{command}
lists = pathlib.Path("/proc/self/task").glob("*/children")
for pid in ["self", *(pid for each in lists for pid in each.read_text().split())]:
    print(re.search(r"VmHWM:\\s*(\\d+)", open(f"/proc/{{pid}}/status").read())[1], end=" ")
"""


def results(folder: Path) -> Iterator[Row]:
    set_num_threads(1)
    files = [folder / "old.ptl", folder / "new.ptl"]
    for file in files:
        module = torch_internals.script(torchvision.models.mobilenet_v3_small().eval())
        optimize_for_mobile(module)._save_for_lite_interpreter(str(file))
    (data := folder / "photos").mkdir()
    with cbook.get_sample_data("grace_hopper.jpg") as file:
        photo = Image.open(file).convert("RGB")
    for number in range(INPUTS):
        photo.rotate(number).resize((320, 240)).save(data / f"{number}.jpg")

    def compare(photos: Path) -> None:
        compare_models(*files, photos, preprocess=_load, layers=0, cost=False, progress=False)

    def loop() -> None:
        for picture in map(_load, data.iterdir()):
            old(picture), new(picture)

    with Module.load(files[0]) as old, Module.load(files[1]) as new:
        yield Row(
            f"CPU time of compare on {INPUTS:,} photos, against preprocessing and two MobileNets' calls",
            lambda: _cpu_seconds(lambda: compare(data)),
            lambda: _cpu_seconds(loop),
            rounds=3,
        )
    process = psutil.Process()
    before = process.memory_info().rss
    compare(data)
    added = (process.memory_info().rss - before) / 1e6
    print(f"| memory that {INPUTS:,} more photos add | {added:.1f} MB | | |")


def _cpu_seconds(work: Callable[[], None]) -> float:
    """Of this process and its workers."""

    def used() -> float:
        return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children())

    start = used()
    work()
    return used() - start


def _load(path: Path) -> torch.Tensor:
    pixels = np.asarray(Image.open(path).resize((224, 224), Image.BILINEAR), dtype=np.float32) / 255
    return torch.from_numpy(np.ascontiguousarray(pixels.transpose(2, 0, 1)[None]))


def layers(folder: Path) -> Iterator[Row]:
    module, picture = torchvision.models.resnet50().eval().requires_grad_(False), torch.randn(1, 3, 224, 224)
    packed, expected = optimize_for_mobile(torch_internals.script(module)), module(picture)
    yield Row(
        "the layers of ResNet-50, against one call of each form",
        calls(lambda: compare_layers(module, packed, [("forward", (picture,))]), 1),
        calls(lambda: (module(picture), packed(picture)), 1),
        rounds=3,
    )
    yield Row(
        "its rounding allowance, against one call",
        calls(lambda: allow_rounding(lambda: [module(picture)], [expected], [{}]), 1),
        calls(lambda: module(picture), 1),
        rounds=3,
    )


def memory(folder: Path) -> Iterator[Row]:
    """Peaks are printed and not timed. It needs Linux."""
    file, x = folder / "large.ptl", torch.ones(1, 2048)
    module = torch.nn.Sequential(
        *(torch.nn.Linear(2048, 2048) for _ in range(12)), torch.nn.Linear(2048, 1024)
    )
    optimize_for_mobile(torch_internals.script(module.eval()))._save_for_lite_interpreter(str(file))
    record(file, (x,))
    ours = _peak("from pyjvm_torch.cli import main; main(['verify', sys.argv[1]])", file)
    bare = _peak(
        "import torch.jit.mobile as m, torch; m._load_for_lite_interpreter(sys.argv[1])(torch.ones(1, 2048))",
        file,
    )
    work = f"peak memory of verify for {file.stat().st_size / 1e6:.0f} MB, against torch's own load and call"
    print(f"| {work} | {' + '.join(map(str, ours))} MB | {bare[0]} MB | {sum(ours) / bare[0]:.2f} |")
    yield from ()


def _peak(command: str, file: Path) -> list[int]:
    printed = subprocess.check_output([sys.executable, "-c", _PEAKS.format(command=command), file], text=True)
    return [int(each) // 1000 for each in printed.splitlines()[-1].split()]


if __name__ == "__main__":
    run_groups(__doc__, [results, layers, memory])
