"""Models that several test modules export."""

import collections
import random
import types

import numpy as np
import torch
from torch import nn

from tests.exporter.helpers import with_statistics

X = torch.tensor([1.0, 2.0, 3.0, 4.0])


class Lambda(nn.Module):
    """TorchScript cannot compile this, so only a trace can capture it."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self.weight = nn.Parameter(torch.tensor(2.0))

    def forward(self, x):
        return self.function(self, x)


class RareBranch(nn.Module):
    def forward(self, x):
        if x.abs().max() > 500:
            return x / 2
        return x + 1


class Step(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def tied(share):
    """Two ways to the same numbers, which round differently once BatchNorm is folded."""
    model = with_statistics(nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)), 4, 3, 32, 32)
    image = torch.randn(1, 3, 32, 32)
    with torch.no_grad():
        exact = model(image)
    limit = exact.where(torch.rand_like(exact) < share, 0)
    return model.append(Step(lambda y: (y > limit).int())), image


def holding(function, **attributes):
    module = Lambda(function)
    vars(module).update(attributes)
    return module


def delayed(self, x):
    self.frames.append(x)
    return self.frames[-10] if len(self.frames) >= 10 else x


def counted_in_a_dict(self, x):
    self.stats["calls"] += 1
    return x * (self.stats["calls"] // 10 + 1)


def counted_in_an_object(self, x):
    self.stats.calls += 1
    return x * (self.stats.calls // 10 + 1)


def slow_average(self, x):
    self.mean = self.mean + 1e-6 * x
    return x - self.mean


def peak(self, x):
    self.peak = torch.maximum(self.peak, x)
    return x / self.peak


def buffered(self, x):
    self.frames = torch.cat([self.frames, x])
    return x * (len(self.frames) // 100 + 1)


def through_data(self, x):
    self.weight.data = self.weight + 1e-7 * x.sum()
    return x * self.weight


def counted_through_data(self, x):
    result = -x if self.calls > 9 else x
    self.calls.data += 1
    return result


CALLS = 0


class CountsGlobally(nn.Module):
    def forward(self, x):
        global CALLS
        CALLS += 1
        return x * (CALLS // 1000 + 1)


class CountsInItsClass(nn.Module):
    calls = 0

    def forward(self, x):
        type(self).calls += 1
        return x * (type(self).calls // 1000 + 1)


# None of these shows in the first few calls.
LOSES_STATE = {
    "a list": lambda: holding(delayed, frames=[]),
    "a deque": lambda: holding(delayed, frames=collections.deque(maxlen=10)),
    "a dict": lambda: holding(counted_in_a_dict, stats={"calls": 0}),
    "an object": lambda: holding(counted_in_an_object, stats=types.SimpleNamespace(calls=0)),
    "a tensor": lambda: holding(slow_average, mean=torch.zeros(4)),
    "a tensor that has yet to change": lambda: holding(peak, peak=torch.full((4,), 500.0)),
    "a growing tensor": lambda: holding(buffered, frames=torch.zeros(0)),
    "data": lambda: Lambda(through_data),
    "a count in data": lambda: holding(counted_through_data, calls=torch.zeros(())),
    "a global": CountsGlobally,
    "a class": CountsInItsClass,
    "random": lambda: Lambda(lambda _, x: -x if random.random() < 1e-3 else x),
    "numpy.random": lambda: Lambda(lambda _, x: -x if np.random.rand() < 1e-3 else x),
    "a generator": lambda: holding(
        lambda self, x: -x if self.rng.random() < 1e-3 else x, rng=np.random.default_rng(0)
    ),
}


def calibrated(first):
    def forward(x):
        if not first:
            first.append(x.mean())
        return (x - first[0]).argmax()

    return forward


def counted(_):
    calls = 0

    def forward(x):
        nonlocal calls
        calls += 1
        return x * (calls // 1000 + 1)

    return forward
