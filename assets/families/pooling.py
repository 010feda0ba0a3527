"""Max, average, power, fractional and adaptive pooling."""

import torch
from torch.nn import functional as F

from families import Family, Results, family, uniform


@family("pooling_ops")
class Pooling(Family):
    def __init__(self):
        super().__init__(
            line=torch.randn(1, 2, 9),
            image=torch.randn(1, 2, 7, 7),
            volume=torch.randn(1, 2, 5, 5, 5),
            # Where fractional pooling puts its windows, which it would otherwise draw at each call.
            samples2d=uniform(0, 1, 1, 2, 2),
            samples3d=uniform(0, 1, 1, 2, 3),
        )

    def forward(self) -> Results:
        line, image, volume = self.line, self.image, self.volume
        peaks2d, places2d = F.max_pool2d_with_indices(image, 2)
        peaks3d, places3d = F.max_pool3d_with_indices(volume, 2)
        return {
            "max_pool1d": F.max_pool1d(line, 3, 2),
            "max_pool2d": F.max_pool2d(image, 2, ceil_mode=True),
            "max_pool3d": F.max_pool3d(volume, 2, dilation=2),
            "max_pool1d_with_indices": F.max_pool1d_with_indices(line, 2),
            "max_pool2d_with_indices": (peaks2d, places2d),
            "max_pool3d_with_indices": (peaks3d, places3d),
            "max_unpool2d": F.max_unpool2d(peaks2d, places2d, 2, output_size=[7, 7]),
            "max_unpool3d": F.max_unpool3d(peaks3d, places3d, 2, output_size=[5, 5, 5]),
            "avg_pool1d": F.avg_pool1d(line, 3, 2),
            "avg_pool2d": F.avg_pool2d(image, 3, 2, 1, count_include_pad=False),
            "avg_pool3d": F.avg_pool3d(volume, 2),
            "lp_pool1d": F.lp_pool1d(line, 2.0, 3),
            "lp_pool2d": F.lp_pool2d(image, 2.0, 3),
            "fractional_max_pool2d": F.fractional_max_pool2d(
                image, 2, [4, 4], _random_samples=self.samples2d
            ),
            "fractional_max_pool3d": F.fractional_max_pool3d(
                volume, 2, [3, 3, 3], _random_samples=self.samples3d
            ),
            "adaptive_avg_pool1d": F.adaptive_avg_pool1d(line, 4),
            "adaptive_avg_pool2d": F.adaptive_avg_pool2d(image, [3, 2]),
            "adaptive_avg_pool3d": F.adaptive_avg_pool3d(volume, [2, 3, 2]),
            "adaptive_max_pool1d": F.adaptive_max_pool1d(line, 4),
            "adaptive_max_pool2d": F.adaptive_max_pool2d(image, [3, 2]),
            "adaptive_max_pool3d": F.adaptive_max_pool3d(volume, [2, 3, 2]),
        }
