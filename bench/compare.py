"""What ``compare``, the layer check and ``verify`` cost. Run: python -m bench.compare [GROUP...]"""

import functools
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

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

# Prints the peak memory of a command and of each of its children, in kB.
_PEAKS = """
import pathlib, re, sys
{command}
lists = pathlib.Path("/proc/self/task").glob("*/children")
for pid in ["self", *(pid for each in lists for pid in each.read_text().split())]:
    print(re.search(r"VmHWM:\\s*(\\d+)", open(f"/proc/{{pid}}/status").read())[1], end=" ")
"""


class _Segmenter(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)

    def forward(self, picture: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = self.net(picture)["out"]
        return scores


class _Detector(torch.nn.Module):
    """SSDLite's raw result: 4 numbers for each anchor's box, and then its 91 logits."""

    def __init__(self) -> None:
        super().__init__()
        net = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)
        self.backbone, self.head = net.backbone, net.head

    def forward(self, picture: torch.Tensor) -> torch.Tensor:
        return torch.cat(list(self.head(list(self.backbone(picture).values())).values()), -1)


def _detect(result: torch.Tensor) -> dict[str, torch.Tensor]:
    scores, labels = result[0, :, 4:].softmax(1).max(1)
    best = scores.topk(50).indices
    boxes = torchvision.ops.box_convert(result[0, best, :4].sigmoid(), "cxcywh", "xyxy")
    kept = torchvision.ops.batched_nms(boxes, scores[best], labels[best], 0.5)
    return {"boxes": boxes[kept], "scores": scores[best][kept], "labels": labels[best][kept]}


def results(folder: Path) -> Iterator[Row]:
    set_num_threads(1)
    with cbook.get_sample_data("grace_hopper.jpg") as file:
        photo = Image.open(file).convert("RGB")
    for name, module, side, count, options in [
        ("MobileNetV3", torchvision.models.mobilenet_v3_small(), 224, 500, {}),
        ("SSDLite with a postprocess", _Detector(), 320, 40, {"postprocess": _detect}),
        ("LR-ASPP's 21 scores for each pixel", _Segmenter(), 256, 40, {"class_axis": 1}),
    ]:
        (data := folder / name).mkdir()
        for number in range(count):
            photo.rotate(number).resize((320, 240)).save(data / f"{number}.jpg")
        yield from _against_a_loop(module, data, functools.partial(_load, side=side), options)


def _against_a_loop(
    module: torch.nn.Module, data: Path, load: Callable[[Path], torch.Tensor], options: dict[str, Any]
) -> Iterator[Row]:
    """The new model's weights are a little off, so that every call differs."""
    photos, files = list(data.iterdir()), [data.with_name("old.ptl"), data.with_name("new.ptl")]
    batch, decide = torch.cat(list(map(load, photos[:4]))), options.get("postprocess", id)
    torch.optim.swa_utils.update_bn([batch], module.requires_grad_(False))
    for file in files:
        optimize_for_mobile(torch.jit.trace(module.eval(), batch[:1]))._save_for_lite_interpreter(str(file))
        for weight in module.parameters():
            weight *= 1 + 1e-3 * torch.randn_like(weight)

    def compare() -> None:
        str(compare_models(*files, data, preprocess=load, layers=0, cost=False, progress=False, **options))

    def loop() -> None:
        with Module.load(files[0]) as old, Module.load(files[1]) as new:
            for picture in map(load, photos):
                decide(old(picture)), decide(new(picture))

    yield Row(
        f"CPU time of compare on {len(photos)} photos, against the calls and user functions: {data.name}",
        lambda: _cpu_seconds(compare),
        lambda: _cpu_seconds(loop),
        rounds=3,
    )
    process = psutil.Process()
    before = process.memory_info().rss
    compare()
    added = (process.memory_info().rss - before) / 1e6
    print(f"| memory that {len(photos)} more photos add | {added:.1f} MB | | |")


def _cpu_seconds(work: Callable[[], None]) -> float:
    """Of this process and its workers."""

    def used() -> float:
        return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children())

    start = used()
    work()
    return used() - start


def _load(path: Path, side: int) -> torch.Tensor:
    pixels = np.asarray(Image.open(path).resize((side, side), Image.BILINEAR), dtype=np.float32) / 255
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
