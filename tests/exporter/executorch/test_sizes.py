"""Dynamic sizes that torch.export alone would fix."""

import pytest
import torch
from torch import nn
from torch.export import Dim

from pyjvm_torch import Module, export


def assert_as_eager(model, path, calls):
    with Module.load(path, runtime="host") as file, torch.no_grad():
        for call in calls:
            torch.testing.assert_close(file(*call), model(*call), rtol=1e-4, atol=1e-5)


class Recurrent(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        steps, state = self.layer(x)
        return steps, *(state if isinstance(state, tuple) else [state])


def test_a_gru_takes_any_length(tmp_path, recwarn):
    model, shapes = Recurrent(nn.GRU(3, 4, batch_first=True)), {"x": {1: Dim("length", min=1, max=12)}}
    export(model, (torch.randn(1, 6, 3),), tmp_path / "m.pte", runtime="host", dynamic_shapes=shapes)
    assert_as_eager(model, tmp_path / "m.pte", [(torch.randn(1, length, 3),) for length in (1, 5, 12)])
    assert not [each for each in recwarn if "_flat_weights" in str(each.message)]


LAYERS = {
    "LSTM": lambda: nn.LSTM(3, 4, 2, bidirectional=True),
    "projected LSTM": lambda: nn.LSTM(3, 4, proj_size=2, bias=False),
    "GRU": lambda: nn.GRU(3, 4, 2, dropout=0.5),
    "RNN": lambda: nn.RNN(3, 4, nonlinearity="relu", batch_first=True),
}


@pytest.mark.acceptance
@pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
def test_each_recurrent_layer_takes_the_lengths_and_batches_of_its_calls(make, tmp_path):
    model = Recurrent(make()).eval()
    export(model, [(torch.randn(5, 2, 3),), (torch.randn(9, 4, 3),)], tmp_path / "m.pte")
    assert_as_eager(
        model, tmp_path / "m.pte", [(torch.randn(*sizes, 3),) for sizes in [(1, 1), (7, 3), (9, 4)]]
    )


class Sentiment(nn.Module):
    """As DistilBERT, whose tokenizer also gives token_type_ids."""

    def forward(self, ids, types, table):
        types.long().neg()
        return ids * table.size(1)


def test_an_ignored_input_fixes_no_size(tmp_path):
    def tokens(batch, length):
        return torch.rand(batch, length), torch.zeros(batch, length), torch.zeros(3, 9)

    shapes = {"ids": {0: Dim("batch", min=1, max=4), 1: Dim("length", min=2, max=16)}}
    export(Sentiment(), tokens(1, 9), tmp_path / "m.pte", runtime="host", dynamic_shapes=shapes)
    assert_as_eager(Sentiment(), tmp_path / "m.pte", [tokens(1, 2), tokens(4, 16)])
    # The model reads the table's size, so the file must not keep the example's.
    assert_as_eager(Sentiment(), tmp_path / "m.pte", [(*tokens(1, 4)[:2], torch.zeros(3, 5))])
