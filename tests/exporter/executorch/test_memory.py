"""A process that exports many models keeps none of their weights."""

import gc

import pytest
import torch
from torch import nn

from pyjvm_torch import export, migrate, torch_internals

pytestmark = pytest.mark.needs("executorch")

X = torch.rand(1, 37)


def exported(folder, model):
    export(model, (X,), folder / "m.pte", runtime="host", probe=False)


def quantised(folder, model):
    export(
        model,
        (X,),
        folder / "m.pte",
        runtime="host",
        probe=False,
        int8=[(each,) for each in torch.rand(32, 1, 37)],
    )


def migrated(folder, model):
    torch_internals.trace(model, X)._save_for_lite_interpreter(str(folder / "old.ptl"))
    migrate(folder / "old.ptl", (X,), folder / "m.pte", runtime="host")


@pytest.mark.parametrize("write", [exported, quantised, migrated])
def test_the_weights_of_earlier_models_are_freed(write, tmp_path):
    def weights():
        tensors = (each for each in gc.get_objects() if type(each) in (torch.Tensor, nn.Parameter))
        return sum(each.shape == (23, 37) for each in tensors)

    before, counts = weights(), []
    for _ in range(3):
        write(tmp_path, nn.Linear(37, 23).eval())
        # Without gc.collect(), which a user's loop does not call either.
        counts.append(weights())
    assert max(counts) <= before, counts
