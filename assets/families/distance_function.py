"""Distances and similarity between rows."""

import torch
from torch.nn import functional as F

from families import Family, Results, family


@family("distance_function_ops")
class DistanceFunction(Family):
    def __init__(self):
        super().__init__(x=torch.randn(4, 6), y=torch.randn(4, 6))

    def forward(self) -> Results:
        x, y = self.x, self.y
        return {
            "cosine_similarity": F.cosine_similarity(x, y),
            "pairwise_distance": F.pairwise_distance(x, y),
            "pairwise_distance 1-norm": F.pairwise_distance(x, y, 1.0),
            "pdist": F.pdist(x),
            "cdist": torch.cdist(x, y),
            "cdist 1-norm": torch.cdist(x, y, 1.0),
        }
