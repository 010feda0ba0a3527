import functools

import torch
from torch import nn

from pyjvm_torch.comparing import compare_models
from pyjvm_torch.parity.isolation import seeded
from tests.parity.layers.models import Classifier

CLASSES = ["<script>alert(1)</script>", "a|b *c* @team", *(f"class $^{number}$" for number in range(2, 10))]
with seeded(1):
    PICTURES = [torch.randn(1, 3, 16, 16) + 2 * torch.randn(1, 3, 1, 1) for _ in range(24)]


@functools.cache
def classifier():
    """Its classes are balanced on PICTURES, so that a change of weights changes some."""
    with seeded(0), torch.no_grad():
        module = Classifier().eval()
        module.head.bias -= module(torch.cat(PICTURES)).mean(0)
    return module


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def save(module, path, extra_files=None):
    module._save_for_lite_interpreter(str(path), _extra_files=extra_files or {})
    return path


def results_of(old, new, data, **options):
    """Compare two functions or files, by their results alone."""
    sides = [
        Function(each) if callable(each) and not isinstance(each, nn.Module) else each for each in (old, new)
    ]
    return compare_models(*sides, data, **({"layers": 0, "cost": False, "runtime": "host"} | options))
