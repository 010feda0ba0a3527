"""Convolutions in one to three dimensions, their transposes, and patches."""

import torch
from torch import nn

from families import Family, Results, family


@family("convolution_ops")
class Convolution(Family):
    def __init__(self):
        super().__init__(
            line=torch.randn(2, 4, 9), image=torch.randn(2, 4, 7, 7), volume=torch.randn(1, 4, 4, 5, 5)
        )
        self.conv1d = nn.Conv1d(4, 3, 3, stride=2)
        self.conv2d = nn.Conv2d(4, 3, (3, 2), padding=1)
        self.conv3d = nn.Conv3d(4, 2, 3, stride=(1, 2, 2))
        self.same1d = nn.Conv1d(4, 2, 3, padding="same")
        self.same2d = nn.Conv2d(4, 2, 3, padding="same", dilation=2)
        self.same3d = nn.Conv3d(4, 1, 3, padding="same")
        self.depthwise = nn.Conv2d(4, 4, 3, groups=4, bias=False)
        self.reflected = nn.Conv2d(4, 2, 3, padding=1, padding_mode="reflect")
        self.transposed1d = nn.ConvTranspose1d(4, 2, 3, stride=2)
        self.transposed2d = nn.ConvTranspose2d(4, 2, 3, stride=2, padding=1, output_padding=1)
        self.transposed3d = nn.ConvTranspose3d(4, 1, 2)
        self.unfold = nn.Unfold(3, stride=2)
        self.fold = nn.Fold((7, 7), 3, stride=2)

    def forward(self) -> Results:
        line, image, volume = self.line, self.image, self.volume
        return {
            "conv1d": self.conv1d(line),
            "conv2d": self.conv2d(image),
            "conv3d": self.conv3d(volume),
            "conv1d same": self.same1d(line),
            "conv2d same": self.same2d(image),
            "conv3d same": self.same3d(volume),
            "conv2d depthwise": self.depthwise(image),
            "conv2d reflected": self.reflected(image),
            "conv2d channels-last": self.conv2d(image.contiguous(memory_format=torch.channels_last)),
            "conv_transpose1d": self.transposed1d(line),
            "conv_transpose2d": self.transposed2d(image),
            "conv_transpose3d": self.transposed3d(volume),
            "unfold": self.unfold(image),
            "fold": self.fold(self.unfold(image)),
        }
