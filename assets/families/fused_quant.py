"""Layers fused with their ReLU, then quantised."""

import torch
from torch import nn
from torch.ao.nn import intrinsic

from families import Family, Results, family
from families.calibration import Conv3d, Quantized


@family("fused_quant_ops")
class FusedQuant(Family):
    def __init__(self):
        super().__init__()
        line, image, volume = torch.randn(2, 4, 8), torch.randn(2, 4, 5, 5), torch.randn(1, 4, 3, 3, 3)
        self.linear = Quantized(line, intrinsic.LinearReLU(nn.Linear(8, 5), nn.ReLU()))
        self.conv1d = Quantized(line, intrinsic.ConvReLU1d(nn.Conv1d(4, 3, 3), nn.ReLU()))
        self.conv2d = Quantized(image, intrinsic.ConvReLU2d(nn.Conv2d(4, 3, 3), nn.ReLU()))
        self.conv3d = Conv3d(relu=True)
        self.batch_norm2d = Quantized(image, intrinsic.BNReLU2d(nn.BatchNorm2d(4), nn.ReLU()))
        self.batch_norm3d = Quantized(volume, intrinsic.BNReLU3d(nn.BatchNorm3d(4), nn.ReLU()))

    def forward(self) -> Results:
        return {
            "linear_relu": self.linear(),
            "conv1d_relu": self.conv1d(),
            "conv2d_relu": self.conv2d(),
            "conv3d_relu": self.conv3d(),
            "batch_norm2d_relu": self.batch_norm2d(),
            "batch_norm3d_relu": self.batch_norm3d(),
        }
