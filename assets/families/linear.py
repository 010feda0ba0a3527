"""Dense layers."""

import torch
from torch import nn

from families import Family, Results, family


@family("linear_ops")
class Linear(Family):
    def __init__(self):
        super().__init__(x=torch.randn(3, 5), y=torch.randn(3, 2), sequence=torch.randn(2, 3, 5))
        self.identity = nn.Identity()
        self.linear = nn.Linear(5, 4)
        self.unbiased = nn.Linear(5, 4, bias=False)
        self.bilinear = nn.Bilinear(5, 2, 4)

    def forward(self) -> Results:
        return {
            "identity": self.identity(self.x),
            "linear": self.linear(self.x),
            "linear 1-d": self.linear(self.x[0]),
            "linear 3-d": self.linear(self.sequence),
            "linear without bias": self.unbiased(self.x),
            "bilinear": self.bilinear(self.x, self.y),
        }
