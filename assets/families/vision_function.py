"""Resizing and resampling images."""

import torch
from torch.nn import functional as F

from families import Family, Results, family


@family("vision_function_ops")
class VisionFunction(Family):
    def __init__(self):
        super().__init__(
            line=torch.randn(1, 2, 5),
            image=torch.randn(1, 4, 4, 6),
            volume=torch.randn(1, 1, 2, 3, 3),
            transform=torch.tensor([[[0.9, 0.3, 0.1], [-0.3, 1.1, -0.2]]]),
        )

    def forward(self) -> Results:
        line, image, volume = self.line, self.image, self.volume
        grid = F.affine_grid(self.transform, [1, 4, 3, 3], align_corners=False)
        return {
            "pixel_shuffle": F.pixel_shuffle(image, 2),
            "pixel_unshuffle": F.pixel_unshuffle(image, 2),
            # Scripted, F.interpolate brings in the operator of every mode, and 2.1.0 lacks the newest.
            "nearest 1-d": torch.ops.aten.upsample_nearest1d(line, None, [2.0]),
            "nearest 2-d": torch.ops.aten.upsample_nearest2d(image, [5, 7], None),
            "nearest 3-d": torch.ops.aten.upsample_nearest3d(volume, None, [2.0, 2.0, 2.0]),
            "nearest-exact": torch.ops.aten._upsample_nearest_exact2d(image, [3, 8], None),
            "linear": torch.ops.aten.upsample_linear1d(line, [8], False, None),
            "bilinear": torch.ops.aten.upsample_bilinear2d(image, [5, 7], False, None),
            "bilinear aligned": torch.ops.aten.upsample_bilinear2d(image, [5, 7], True, None),
            "bilinear antialiased": torch.ops.aten._upsample_bilinear2d_aa(image, [2, 3], False, None),
            "bicubic": torch.ops.aten.upsample_bicubic2d(image, [5, 7], False, None),
            "bicubic antialiased": torch.ops.aten._upsample_bicubic2d_aa(image, [2, 3], False, None),
            "trilinear": torch.ops.aten.upsample_trilinear3d(volume, [3, 4, 4], False, None),
            "affine_grid": grid,
            "grid_sample": F.grid_sample(image, grid, align_corners=False),
            "grid_sample bicubic": F.grid_sample(image, grid, "bicubic", "reflection", align_corners=True),
        }
