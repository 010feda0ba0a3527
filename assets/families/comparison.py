"""Relations, tests for special values, and ordering."""

import torch

from families import Family, Results, family


@family("comparison_ops")
class Comparison(Family):
    def __init__(self):
        super().__init__(
            x=torch.randn(3, 5),
            y=torch.randn(3, 5),
            i=torch.tensor([1, 2, 3, 2, -4]),
            j=torch.tensor([2, 2, 2, -4, 0]),
            odd=torch.tensor([-torch.inf, -1.5, torch.nan, 0.0, torch.inf]),
        )

    def forward(self) -> Results:
        x, y, i, j, odd = self.x, self.y, self.i, self.j, self.odd
        return {
            "eq": (i == j).int(),
            "eq scalar": (i == 2).int(),
            "eq_": i.clone().eq_(j),
            "ne": (i != j).int(),
            "ne scalar": (i != 2).int(),
            "ne_": i.clone().ne_(j),
            "lt": (i < j).int(),
            "lt scalar": (i < 2).int(),
            "lt_": i.clone().lt_(j),
            "le": (i <= j).int(),
            "le scalar": (i <= 2).int(),
            "le_": i.clone().le_(j),
            "gt": (i > j).int(),
            "gt scalar": (i > 2).int(),
            "gt_": i.clone().gt_(j),
            "ge": (i >= j).int(),
            "ge scalar": (i >= 2).int(),
            "ge_": i.clone().ge_(j),
            "equal": (torch.equal(i, i), torch.equal(i, j)),
            "allclose": (torch.allclose(x, x + 1e-3, atol=1e-2), torch.allclose(x, y)),
            "isclose": torch.isclose(x, y, atol=1.0).int(),
            "isfinite": odd.isfinite().int(),
            "isinf": odd.isinf().int(),
            "isposinf": odd.isposinf().int(),
            "isneginf": odd.isneginf().int(),
            "isnan": odd.isnan().int(),
            "isreal": torch.complex(x, y.relu()).isreal().int(),
            "isin": torch.isin(i, j).int(),
            "isin scalar": torch.isin(i, 2).int(),
            "maximum": torch.maximum(x, y),
            "minimum": torch.minimum(x, y),
            "max other": torch.max(x, y),
            "min other": torch.min(x, y),
            "fmax": torch.fmax(x, odd),
            "fmin": torch.fmin(x, odd),
            "sort": x.sort(1, descending=True),
            "sort stable": i.sort(stable=True),
            "argsort": x.argsort(1),
            "msort": x.msort(),
            "topk": x.topk(2),
            "kthvalue": x.kthvalue(2),
        }
