"""Channel shuffle, which has a kernel for each memory format."""

import torch
from torch import nn

from families import Family, Results, family


@family("shuffle_ops")
class Shuffle(Family):
    def __init__(self):
        super().__init__(image=torch.randn(2, 6, 2, 3))
        self.shuffle = nn.ChannelShuffle(3)

    def forward(self) -> Results:
        image = self.image
        return {
            "channel_shuffle": self.shuffle(image),
            "channel_shuffle channels-last": self.shuffle(
                image.contiguous(memory_format=torch.channels_last)
            ),
            "native_channel_shuffle": torch.native_channel_shuffle(image, 2),
        }
