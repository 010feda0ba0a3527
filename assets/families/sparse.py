"""Look-ups by index, which torch calls sparse layers."""

import torch
from torch import nn
from torch.nn import functional as F

from families import Family, Results, family, uniform


@family("sparse_ops")
class Sparse(Family):
    def __init__(self):
        super().__init__(
            tokens=torch.tensor([[1, 5, 0, 3], [4, 4, 2, 0]]),
            offsets=torch.tensor([0, 3, 3]),
            weights=uniform(0, 1, 8),
        )
        self.embedding = nn.Embedding(6, 3, padding_idx=0)
        self.bag_mean = nn.EmbeddingBag(6, 3)
        self.bag_max = nn.EmbeddingBag(6, 3, mode="max")
        self.bag_sum = nn.EmbeddingBag(6, 3, mode="sum")

    def forward(self) -> Results:
        tokens = self.tokens
        return {
            "embedding": self.embedding(tokens),
            "embedding int32": self.embedding(tokens.int()),
            "embedding_bag mean": self.bag_mean(tokens),
            "embedding_bag max": self.bag_max(tokens),
            "embedding_bag weighted sum": self.bag_sum(tokens.flatten(), self.offsets, self.weights),
            "one_hot": F.one_hot(tokens, 6),
        }
