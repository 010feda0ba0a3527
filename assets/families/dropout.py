"""Dropout. The lite loader never calls ``eval()``, so layers saved in training mode stay active."""

import torch
from torch import nn

from families import Family, Results, family, within

CHECKS = {
    # At a rate of 0.5 a one becomes 0 or 2.
    "dropout": within(0, 2),
    "dropout_": within(0, 2),
    "dropout1d": within(0, 2),
    "dropout2d": within(0, 2),
    "dropout3d": within(0, 2),
    # Alpha dropout makes it -0.78 or 1.67.
    "alpha_dropout": within(-0.8, 1.7),
    "feature_alpha_dropout": within(-0.8, 1.7),
    # Ten deviations either side of one half. A layer that did nothing would pass all the other checks.
    "share dropped": within(0.45, 0.55),
}


@family("dropout_ops", tolerance=CHECKS)
class Dropout(Family):
    def __init__(self):
        super().__init__(ones=torch.ones(2, 4, 2, 2, 2), x=torch.randn(3, 4))
        self.dropout = nn.Dropout()
        self.in_place = nn.Dropout(inplace=True)
        self.dropout1d = nn.Dropout1d()
        self.dropout2d = nn.Dropout2d()
        self.dropout3d = nn.Dropout3d()
        self.alpha = nn.AlphaDropout()
        self.feature_alpha = nn.FeatureAlphaDropout()
        self.evaluating = nn.Dropout().eval()

    def forward(self) -> Results:
        ones = self.ones
        return {
            "dropout": self.dropout(ones),
            "dropout_": self.in_place(ones.clone()),
            "dropout1d": self.dropout1d(ones.flatten(2)),
            "dropout2d": self.dropout2d(ones.flatten(3)),
            "dropout3d": self.dropout3d(ones),
            "alpha_dropout": self.alpha(ones),
            "feature_alpha_dropout": self.feature_alpha(ones),
            "share dropped": (self.dropout(torch.ones(10_000)) == 0).float().mean(),
            "dropout in eval mode": self.evaluating(self.x),
        }
