"""Activations, on values that reach both of their flat ends."""

import torch
from torch.nn import functional as F

from families import Family, Results, family, uniform


@family("activation_ops")
class Activation(Family):
    def __init__(self):
        super().__init__(
            x=torch.linspace(-7, 7, 32).view(4, 8) + uniform(-0.2, 0.2, 4, 8), slopes=uniform(0, 1, 8)
        )

    def forward(self) -> Results:
        x = self.x
        return {
            "relu": F.relu(x),
            "relu_": F.relu(x.clone(), inplace=True),
            "relu6": F.relu6(x),
            "relu6_": F.relu6(x.clone(), inplace=True),
            "leaky_relu": F.leaky_relu(x, 0.2),
            "leaky_relu_": F.leaky_relu_(x.clone(), 0.2),
            "prelu": F.prelu(x, self.slopes),
            "rrelu": F.rrelu(x),
            "elu": F.elu(x, 0.5),
            "elu_": F.elu_(x.clone(), 0.5),
            "celu": F.celu(x, 0.5),
            "celu_": F.celu_(x.clone(), 0.5),
            "selu": F.selu(x),
            "selu_": F.selu_(x.clone()),
            "gelu": F.gelu(x),
            "gelu tanh": F.gelu(x, approximate="tanh"),
            "silu": F.silu(x),
            "silu_": F.silu(x.clone(), inplace=True),
            "mish": F.mish(x),
            "mish_": F.mish(x.clone(), inplace=True),
            "glu": F.glu(x),
            "sigmoid": x.sigmoid(),
            "sigmoid_": x.clone().sigmoid_(),
            "logsigmoid": F.logsigmoid(x),
            "hardsigmoid": F.hardsigmoid(x),
            "hardsigmoid_": F.hardsigmoid(x.clone(), inplace=True),
            "hardswish": F.hardswish(x),
            "hardswish_": F.hardswish(x.clone(), inplace=True),
            "tanh": x.tanh(),
            "tanh_": x.clone().tanh_(),
            "hardtanh": F.hardtanh(x, -2.0, 3.0),
            "hardtanh_": F.hardtanh_(x.clone(), -2.0, 3.0),
            "threshold": F.threshold(x, 1.0, -9.0),
            "threshold_": F.threshold_(x.clone(), 1.0, -9.0),
            "hardshrink": F.hardshrink(x, 2.0),
            "softshrink": F.softshrink(x, 2.0),
            "tanhshrink": F.tanhshrink(x),
            "softplus": F.softplus(x, 2.0),
            "softsign": F.softsign(x),
            "softmax": F.softmax(x, 1),
            "softmin": F.softmin(x, 1),
            "log_softmax": F.log_softmax(x, 1),
        }
