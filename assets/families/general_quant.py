"""Arithmetic, pooling and look-ups on quantised tensors."""

import torch
from torch import nn
from torch.ao import quantization
from torch.ao.nn import quantized
from torch.nn import functional as F

from families import Family, Results, family
from families.calibration import Quantized


@family("general_quant_ops")
class GeneralQuant(Family):
    def __init__(self):
        super().__init__(
            x=torch.randn(1, 2, 4, 4), y=torch.randn(1, 2, 4, 4), tokens=torch.tensor([3, 0, 5, 3])
        )
        self.arithmetic = quantized.QFunctional()
        self.arithmetic.scale, self.arithmetic.zero_point = 0.047, 128
        self.transposed1d = Quantized(torch.randn(1, 4, 5), nn.ConvTranspose1d(4, 2, 3, stride=2))
        self.transposed2d = Quantized(torch.randn(1, 4, 3, 3), nn.ConvTranspose2d(4, 2, 3, stride=2))
        embedding = nn.Embedding(6, 4)
        embedding.qconfig = quantization.float_qparams_weight_only_qconfig
        self.embedding = quantized.Embedding.from_float(embedding)

    def forward(self) -> Results:
        x = torch.quantize_per_tensor(self.x, 0.031, 120, torch.quint8)
        y = torch.quantize_per_tensor(self.y, 0.029, 131, torch.quint8)
        return {
            "add": self.arithmetic.add(x, y).dequantize(),
            "add_relu": self.arithmetic.add_relu(x, y).dequantize(),
            "add_scalar": self.arithmetic.add_scalar(x, 1.5).dequantize(),
            "mul": self.arithmetic.mul(x, y).dequantize(),
            "mul_scalar": self.arithmetic.mul_scalar(x, 1.5).dequantize(),
            "cat": self.arithmetic.cat([x, y], 1).dequantize(),
            "relu": F.relu(x).dequantize(),
            "sigmoid": x.sigmoid().dequantize(),
            "tanh": x.tanh().dequantize(),
            "max_pool2d": F.max_pool2d(x, 2).dequantize(),
            "avg_pool2d": F.avg_pool2d(x, 2).dequantize(),
            "adaptive_avg_pool2d": F.adaptive_avg_pool2d(x, [1, 1]).dequantize(),
            "conv_transpose1d": self.transposed1d(),
            "conv_transpose2d": self.transposed2d(),
            "embedding": self.embedding(self.tokens),
        }
