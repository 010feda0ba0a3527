"""The search for calls that take each side of a branch."""

import pytest
import torch
from torch import Tensor, nn

from pyjvm_torch.migration.coverage.margins import MarginRunner
from pyjvm_torch.migration.coverage.search import Search
from pyjvm_torch.migration.graph.places import condition_of
from tests.migration.support import converted, saved


class Rare(nn.Module):
    """Each bit of the result says that one rare side was taken."""

    def __init__(self):
        super().__init__()
        self.head = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3, bias=False))
        self.calls = 0

    def forward(self, x: Tensor, tokens: Tensor, hour: int, gain: float) -> int:
        found = 0
        if x[0] - x[1] > 123456:
            found += 1
        if bool((tokens == 50256).any()):
            found += 2
        if hour >= 22 and gain < -7.5:
            found += 4
        if float(x.sum()) > 40 and float(x.sum()) < 41:
            found += 8
        if self.head(x)[0] > self.head(x * 0)[0] + 0.2:
            found += 16
        self.calls += 1
        if self.calls == 100:
            found += 32
        if tokens.size(0) % 7 == 6:
            found += 64
        return found


class Never(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.sigmoid().max() > 2:
            return -x
        return x


def searched(model, call, **settings):
    conversion = converted(saved(model), call, **settings)
    arguments = conversion.arguments
    search = Search(MarginRunner(conversion.program, conversion.nodes), arguments.axes, has_state=True)
    search.make([arguments.flatten(call)])
    calls = [arguments.unflatten(inputs) for found in search.find_all() for inputs in found.calls]
    return calls, [(condition_of(side.node), side.is_true) for side in search.missed]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_each_rare_side_is_reached():
    torch.manual_seed(0)
    model, first = Rare(), (torch.zeros(4), torch.tensor([5, 9, 2]), 12, 1.0)
    calls, missed = searched(model, first, dynamic={"tokens": {0: (1, 9)}})
    results = [model(*call) for call in (first, *calls)]
    assert [bit for bit in range(7) if not any(each >> bit & 1 for each in results)] == []
    assert missed == []


def test_a_side_that_no_input_takes_is_named():
    assert searched(Never(), (torch.zeros(2),)) == ([], [("x.sigmoid().max() > 2", True)])
