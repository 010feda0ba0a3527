"""Sequences of several lengths, and layers that only change shape."""

import torch
from torch import nn
from torch.nn.utils import rnn

from families import Family, Results, family


@family("nn_utils_ops")
class NnUtils(Family):
    def __init__(self):
        super().__init__(x=torch.randn(4, 2, 3), lengths=torch.tensor([4, 2, 1]))
        self.reshaping = nn.Sequential(nn.Flatten(), nn.Linear(6, 4), nn.Unflatten(1, (2, 2)))

    def forward(self) -> Results:
        x = self.x
        padded = rnn.pad_sequence([x[:, 1], x[:2, 0], x[3:, 0]], padding_value=-1.0)
        # The lite interpreter cannot load the PackedSequence type, so these are the operators behind it.
        data, batch_sizes = torch._pack_padded_sequence(padded, self.lengths, False)
        return {
            "pad_sequence": padded,
            "pack_padded_sequence": (data, batch_sizes),
            "pad_packed_sequence": torch._pad_packed_sequence(data, batch_sizes, True, 0.0, 4),
            "flatten, linear, unflatten": self.reshaping(x),
            "weight_norm": torch._weight_norm(x, x[:, :1, :1].contiguous(), 0),
        }
