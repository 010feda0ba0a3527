"""Reductions, over a whole tensor and along a dimension."""

import torch

from families import Family, Results, family, uniform


@family("reduction_ops")
class Reduction(Family):
    def __init__(self):
        super().__init__(
            x=uniform(0.2, 2, 3, 5),
            gaps=torch.tensor([[1.5, torch.nan, -4.0, 2.0], [torch.nan, 0.5, 3.0, 7.0]]),
            repeats=torch.tensor([[4, 4, 0, 1, 4], [2, 0, 0, 0, 3], [4, 4, 0, 1, 4]]),
            flags=torch.tensor([[True, True], [True, False], [False, False]]),
            quantiles=torch.tensor([0.25, 0.6]),
        )

    def forward(self) -> Results:
        x, gaps, repeats, flags = self.x, self.gaps, self.repeats, self.flags
        return {
            "max": x.max(),
            "max dim": x.max(1),
            "min": x.min(),
            "min dim": x.min(1),
            "amax": x.amax(0),
            "amin": x.amin(0),
            "aminmax": torch.aminmax(x, dim=1),
            "argmax": x.argmax(1),
            "argmin": x.argmin(1),
            "all": flags.all().int(),
            "all dim": flags.all(1).int(),
            "any": flags.any().int(),
            "any dim": flags.any(1).int(),
            "count_nonzero": repeats.count_nonzero(),
            "count_nonzero dims": repeats.count_nonzero([1]),
            "sum": x.sum(),
            "sum dim": x.sum(1),
            "sum_to_size": x.sum_to_size(1, 5),
            "nansum": gaps.nansum(),
            "prod": x.prod(),
            "prod dim": x.prod(1),
            "logsumexp": x.logsumexp(1),
            "mean": x.mean(),
            "mean dim": x.mean(1, keepdim=True),
            "nanmean": gaps.nanmean(1),
            "median": x.median(),
            "median dim": x.median(1),
            "nanmedian": gaps.nanmedian(),
            "nanmedian dim": gaps.nanmedian(1),
            "mode": repeats.mode(1)[0],
            "quantile": x.quantile(self.quantiles, 1),
            "quantile scalar": x.quantile(0.3),
            "nanquantile": gaps.nanquantile(self.quantiles, 1),
            "nanquantile scalar": gaps.nanquantile(0.3),
            "std": x.std(),
            "std dim": x.std(1),
            "std correction": x.std(1, correction=2),
            "std_mean": torch.std_mean(x),
            "std_mean dim": torch.std_mean(x, 1),
            "var": x.var(),
            "var dim": x.var(1),
            "var correction": x.var(1, correction=2),
            "var_mean": torch.var_mean(x),
            "var_mean dim": torch.var_mean(x, 1),
            "norm": torch.norm(x, 3, 1),
            "linalg_norm": torch.linalg.norm(x),
            "vector_norm": torch.linalg.vector_norm(x, 1, 0),
            "dist": torch.dist(x[0], x[1], 3),
            "unique": torch.unique(repeats, return_inverse=True, return_counts=True),
            "unique dim": torch.unique(repeats, dim=0),
            "unique_consecutive": torch.unique_consecutive(repeats, return_counts=True),
        }
