"""Layers after calibrated eager-mode quantisation."""

import torch
from torch import nn

from families import Family, Results, family
from families.calibration import Conv3d, Quantized


@family("static_quant_ops")
class StaticQuant(Family):
    def __init__(self):
        super().__init__()
        line, image, volume = torch.randn(2, 4, 8), torch.randn(2, 4, 5, 5), torch.randn(1, 4, 3, 3, 3)
        self.linear = Quantized(line, nn.Linear(8, 5))
        self.conv1d = Quantized(line, nn.Conv1d(4, 3, 3))
        self.conv2d = Quantized(image, nn.Conv2d(4, 3, 3, padding=1))
        self.depthwise = Quantized(image, nn.Conv2d(4, 4, 3, groups=4))
        self.conv3d = Conv3d(relu=False)
        self.batch_norm2d = Quantized(image, nn.BatchNorm2d(4))
        self.batch_norm3d = Quantized(volume, nn.BatchNorm3d(4))
        self.layer_norm = Quantized(line, nn.LayerNorm(8))
        self.group_norm = Quantized(image, nn.GroupNorm(2, 4))
        self.instance_norm = Quantized(image, nn.InstanceNorm2d(4, affine=True))
        self.hardswish = Quantized(line, nn.Hardswish())
        self.elu = Quantized(line, nn.ELU())
        self.leaky_relu = Quantized(line, nn.LeakyReLU(0.2))

    def forward(self) -> Results:
        return {
            "linear": self.linear(),
            "conv1d": self.conv1d(),
            "conv2d": self.conv2d(),
            "conv2d depthwise": self.depthwise(),
            "conv3d": self.conv3d(),
            "batch_norm2d": self.batch_norm2d(),
            "batch_norm3d": self.batch_norm3d(),
            "layer_norm": self.layer_norm(),
            "group_norm": self.group_norm(),
            "instance_norm": self.instance_norm(),
            "hardswish": self.hardswish(),
            "elu": self.elu(),
            "leaky_relu": self.leaky_relu(),
        }
