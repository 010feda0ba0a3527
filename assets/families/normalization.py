"""Normalisation layers, in training mode as well as with stored statistics."""

from torch import nn
from torch.nn import functional as F

from families import Family, Results, family, uniform


def trained(layer):
    """Fresh layers scale by 1 and shift by 0, which would hide a runtime that ignored them."""
    for tensor in layer.state_dict().values():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5)
    return layer


@family("normalization_ops")
class Normalization(Family):
    def __init__(self):
        super().__init__(
            line=uniform(-2, 4, 3, 4, 5),
            image=uniform(-2, 4, 2, 4, 3, 3),
            volume=uniform(-2, 4, 2, 4, 2, 3, 2),
        )
        self.batch1d = trained(nn.BatchNorm1d(4)).eval()
        self.batch2d = trained(nn.BatchNorm2d(4)).eval()
        self.batch3d = trained(nn.BatchNorm3d(4)).eval()
        self.learning = trained(nn.BatchNorm2d(4))
        self.instance1d = trained(nn.InstanceNorm1d(4, affine=True))
        self.instance2d = trained(nn.InstanceNorm2d(4, affine=True, track_running_stats=True)).eval()
        self.instance3d = nn.InstanceNorm3d(4)
        self.group = trained(nn.GroupNorm(2, 4))
        self.layer = trained(nn.LayerNorm([3, 3]))
        self.local = nn.LocalResponseNorm(3, alpha=0.5)

    def forward(self) -> Results:
        line, image, volume = self.line, self.image, self.volume
        return {
            "batch_norm 1d": self.batch1d(line),
            "batch_norm 2d": self.batch2d(image),
            "batch_norm 3d": self.batch3d(volume),
            "batch_norm training": self.learning(image),
            "instance_norm 1d": self.instance1d(line),
            "instance_norm 2d": self.instance2d(image),
            "instance_norm 3d": self.instance3d(volume),
            "group_norm": self.group(image),
            "layer_norm": self.layer(image),
            "local_response_norm": self.local(image),
            "normalize": F.normalize(line, dim=2),
        }
