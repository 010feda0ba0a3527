"""The app's model. pytest exports it, because pyjvm_assets names this file."""

import torch

from pyjvm_torch import asset

LABELS = ["walking", "running", "cycling"]


class Tagger(torch.nn.Module):
    """Scores an activity for each row of four sensor readings."""

    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, len(LABELS), bias=False)
        # A real project loads its checkpoint here, and lists that file in `depends`.
        self.linear.weight.data = torch.tensor([[4.0, 0, 0, 1], [0, 4, 0, 1], [0, 0, 4, -1]])

    def forward(self, readings: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        scores = self.linear(readings).softmax(dim=1)
        return scores, scores.argmax(dim=1)


@asset(depends=[])
def tagger():
    return Tagger().eval(), (torch.rand(2, 4),)
