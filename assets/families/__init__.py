"""Families of operators. Each ``forward`` takes nothing and returns its results by name.

The operands are buffers and attributes, because TorchScript would fold constants away. Java has no bool,
half or complex tensors, so such results are cast or split. Everything here must run on PyTorch 2.1.0 as it is
built for phones, without LAPACK or FBGEMM.

A few families have further methods, for what the Java suite cannot ask of ``android_api_module``.
"""

from typing import Any

import torch
from torch import nn

from pyjvm_torch import asset
from pyjvm_torch.golden import Tolerance

Results = dict[str, Any]


def family(name, **settings):
    """Declare a class as an asset. The mobile optimiser would turn its ``forward`` into one constant."""
    return asset(name=name, depends=[], how="script", optimize=False, keep_training=True, **settings)


class Family(nn.Module):
    def __init__(self, **buffers):
        super().__init__()
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)


def uniform(low, high, *shape):
    return torch.empty(shape).uniform_(low, high)


def within(low, high):
    """The check for a random result: its shape, its dtype and this range."""
    return Tolerance(within=(low, high))
