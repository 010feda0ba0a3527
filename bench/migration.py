"""Migrates torchvision architectures from optimised lite files, and prints each one's report.

    python -m bench.migration [NAME...]

The weights are seeded, with normalisation fitted to pictures so that every layer shows in the result.
Both runtimes use one thread.
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import psutil
import torch
import torchvision
from torch import nn
from torch.ao import quantization
from torch.nn import functional as F
from torch.utils.mobile_optimizer import optimize_for_mobile

from pyjvm_torch import torch_internals
from pyjvm_torch.engine.torchscript.state import quantized_engine
from pyjvm_torch.migration import migrate
from pyjvm_torch.mirror import Module, set_num_threads

QUANTIZED = "quantized_mobilenet_v2"
NAMES = [
    *("resnet18", "mobilenet_v3_small", "efficientnet_b0", "shufflenet_v2_x1_0", "squeezenet1_1"),
    *("regnet_y_400mf", "convnext_tiny", "swin_t", "lraspp_mobilenet_v3_large", QUANTIZED),
]


def pictures(count):
    patches = F.interpolate(torch.randn(count, 3, 7, 7), size=224, mode="bilinear")
    return patches + torch.randn(count, 3, 1, 1) + 0.3 * torch.randn(count, 3, 224, 224)


@torch.no_grad()
def build(name):
    torch.manual_seed(0)
    model = torchvision.models.get_model(name, **({"weights_backbone": None} if "lraspp" in name else {}))
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    for layer in norms:
        layer.momentum = 1.0
        layer.weight.uniform_(0.5, 1.0)
        layer.bias.uniform_(0.0, 1.0)
    for path, parameter in model.named_parameters():
        if path.endswith("layer_scale"):
            parameter.fill_(0.5)
    if norms:
        model.train()(pictures(4))
    model.eval()
    if name == QUANTIZED:
        model.fuse_model()
        model.qconfig = quantization.get_default_qconfig("qnnpack")
        quantization.prepare(model, inplace=True)(pictures(4))
        quantization.convert(model, inplace=True)
    return model


def migrated(name, folder):
    old = folder / f"{name}.ptl"
    with quantized_engine(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        optimize_for_mobile(torch_internals.script(build(name)))._save_for_lite_interpreter(str(old))
    calls = [(pictures(1),) for _ in range(10 if name == QUANTIZED else 1)]
    return migrate(old, calls, old.with_suffix(".pte"), min_agreement=0.7 if name == QUANTIZED else None)


def cpu_ratio(migration):
    """Of the runtimes' CPU time for a call, which other work on the machine disturbs less than the clock."""

    def spent():
        return sum(sum(worker.cpu_times()[:2]) for worker in psutil.Process().children(recursive=True))

    x, totals = pictures(1), [0.0, 0.0]
    with Module.load(migration.old) as old, Module.load(migration.path) as new:
        old(x), new(x)
        while min(totals) < 1:
            for side, module in enumerate((old, new)):
                start = spent()
                module(x), module(x), module(x)
                totals[side] += spent() - start
    return totals[1] / totals[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    set_num_threads(1)
    for name in parser.parse_args().names or NAMES:
        start = time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            migration = migrated(name, Path(folder))
            print(migration, f"CPU time of a call: {cpu_ratio(migration):.2f}x", sep="\n")
        print(f"{name} took {time.process_time() - start:.0f} CPU-seconds in this process.\n", flush=True)


if __name__ == "__main__":
    main()
