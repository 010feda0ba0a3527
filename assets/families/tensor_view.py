"""Views, which reach Java with offsets and strides of every kind."""

import torch

from families import Family, Results, family


@family("tensor_view_ops")
class TensorView(Family):
    def __init__(self):
        super().__init__(x=torch.randn(4, 6), cube=torch.randn(2, 3, 4), image=torch.randn(1, 4, 5, 3))

    def forward(self) -> Results:
        x, cube, image = self.x, self.cube, self.image
        return {
            "slice": x[1:, ::2],
            "slice empty": x[2:2],
            "detach": x.detach(),
            "view": x.view(3, -1),
            "view_as": x.view_as(cube),
            "reshape": x.t().reshape(2, 12),
            "reshape_as": x.t().reshape_as(cube),
            "flatten": cube.flatten(1),
            "unflatten": x.unflatten(1, [2, 3]),
            "expand": x[:, :1].expand(2, 4, 3),
            "expand_as": x[0].expand_as(x),
            "unfold": x.unfold(1, 3, 2),
            "squeeze": image.squeeze(),
            "squeeze dim": image.squeeze(0),
            "squeeze_": image.clone().squeeze_(),
            "unsqueeze": x.unsqueeze(1),
            "unsqueeze_": x.clone().unsqueeze_(0),
            "t": x.t(),
            "t_": x.clone().t_(),
            "T": x.T,
            "mT": cube.mT,
            "transpose": cube.transpose(0, 2),
            "transpose_": cube.clone().transpose_(0, 1),
            "permute": cube.permute(1, 2, 0),
            "permute to channels-last": image.permute(0, 3, 1, 2),
        }
