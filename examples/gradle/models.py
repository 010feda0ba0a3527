"""The app's model. The exportModels task writes it to build/assets."""

import torch

from pyjvm_torch import asset


class Brightness(torch.nn.Module):
    """The mean luma of a picture whose values run from 0 to 1."""

    def __init__(self):
        super().__init__()
        self.register_buffer("weights", torch.tensor([0.299, 0.587, 0.114]))

    def forward(self, picture: torch.Tensor) -> torch.Tensor:
        return picture.mean(dim=(2, 3)) @ self.weights


@asset(depends=[])
def brightness():
    return Brightness().eval(), (torch.rand(1, 3, 4, 4),)
