"""Every mode of padding, in one to three dimensions."""

import torch
from torch.nn import functional as F

from families import Family, Results, family


@family("padding_ops")
class Padding(Family):
    def __init__(self):
        super().__init__(
            line=torch.randn(1, 2, 5), image=torch.randn(1, 2, 3, 4), volume=torch.randn(1, 1, 3, 3, 3)
        )

    def forward(self) -> Results:
        line, image, volume = self.line, self.image, self.volume
        return {
            "pad zero": F.pad(image, [1, 2, 0, 1]),
            "pad constant": F.pad(line, [2, 1], value=3.5),
            "pad negative": F.pad(image, [-1, 1, 0, -1]),
            "pad reflect": F.pad(image, [2, 1, 1, 0], "reflect"),
            "pad replicate": F.pad(image, [2, 1, 1, 0], "replicate"),
            "pad circular": F.pad(image, [2, 1, 1, 0], "circular"),
            # What traces and older releases of torch record in place of aten::pad.
            "constant_pad_nd": torch.ops.aten.constant_pad_nd(volume, [1, 0, 0, 1, 1, 1], -2.0),
            "reflection_pad1d": torch.ops.aten.reflection_pad1d(line, [2, 3]),
            "reflection_pad2d": torch.ops.aten.reflection_pad2d(image, [1, 2, 2, 1]),
            "reflection_pad3d": torch.ops.aten.reflection_pad3d(volume, [1, 2, 0, 1, 1, 0]),
            "replication_pad1d": torch.ops.aten.replication_pad1d(line, [2, 3]),
            "replication_pad2d": torch.ops.aten.replication_pad2d(image, [1, 2, 2, 1]),
            "replication_pad3d": torch.ops.aten.replication_pad3d(volume, [1, 2, 0, 1, 1, 0]),
        }
