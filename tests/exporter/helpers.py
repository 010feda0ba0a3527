import warnings

import pytest
import torch
from torch import nn
from torch.ao import quantization

from pyjvm_torch import Module, ParityError, torch_internals
from pyjvm_torch.toolchain import runtimes


def with_statistics(model, *shape):
    """A fresh BatchNorm has no shift, which hides the optimiser's fault."""
    for part in model.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.momentum = 1.0
            nn.init.normal_(part.bias, std=0.2)
    with torch.no_grad():
        model.train()(torch.randn(shape))
    return model.eval()


def conv_then_norm():
    return with_statistics(
        nn.Sequential(nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.Hardswish()), 4, 3, 8, 8
    )


def quantized(*layers, shape):
    model = nn.Sequential(quantization.QuantStub(), *layers, quantization.DeQuantStub()).eval()
    model.qconfig = quantization.get_default_qconfig("qnnpack")
    quantization.prepare(model, inplace=True)(torch.randn(shape))
    return quantization.convert(model)


def run_file(path, *inputs, **settings):
    with Module.load(path, **{"runtime": "host", **settings}) as module:
        return module(*inputs)


def refusal(export, *arguments, **settings):
    with pytest.raises(ParityError) as caught:
        export(*arguments, **settings)
    return caught.value


def skip_unless_torch_traces(module, x):
    """torch 2.3 takes no tensor for a list of sizes."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch_internals.trace(module, x.clone(), check_trace=False)
    except RuntimeError as error:
        if not torch.__version__.startswith("2.3."):
            raise
        pytest.skip(f"This torch cannot trace it: {error}")


def need_release(target="lite:2.1.0"):
    try:
        runtimes.python_for(target)
    except runtimes.NoBuild as error:
        pytest.skip(str(error))
