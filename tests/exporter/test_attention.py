"""torch's transformer layers are held to what their user gets: eval mode, no gradients, the fused path."""

import pytest
import torch
from torch import nn
from torch.export import Dim

import pyjvm_torch
from pyjvm_torch import Module
from tests.exporter.helpers import refusal

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# 1 marks a token. The second has a gap, for which eager leaves nothing out, and the third has an empty row.
MASKS = [[[1, 1, 1, 1], [1, 1, 0, 0]], [[1, 0, 1, 1], [1, 1, 0, 0]], [[1, 0, 0, 0], [0, 0, 0, 0]]]


def layer():
    return nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)


class Scaled(nn.TransformerEncoder):
    def forward(self, x, **masks):
        return super().forward(x * 2, **masks)


class Padded(nn.Module):
    def __init__(self, kind=nn.TransformerEncoder, **settings):
        super().__init__()
        self.encoder = kind(layer(), 1, **settings)

    def forward(self, x, mask):
        return self.encoder(x, src_key_padding_mask=mask == 0)


def with_a_norm():
    model = Padded(norm=nn.LayerNorm(8))
    nn.init.normal_(model.encoder.norm.bias)
    return model


def calls():
    return [(torch.randn(2, 4, 8), torch.tensor(mask)) for mask in MASKS]


def assert_as_eager(model, path, inputs):
    with Module.load(path, runtime="host") as file, torch.no_grad():
        for call in inputs:
            torch.testing.assert_close(file(*call), model.eval()(*call), rtol=1e-4, atol=1e-4)


ENCODERS = {
    "traced": (with_a_norm, "trace"),
    "scripted": (with_a_norm, "script"),
    "no check of the mask": (lambda: Padded(mask_check=False), "trace"),
    "a subclass": (lambda: Padded(Scaled), "trace"),
}


@pytest.mark.parametrize(("make", "how"), ENCODERS.values(), ids=ENCODERS)
def test_padded_positions_are_as_in_eager(make, how, export, path):
    model = make()
    export(model, (torch.randn(2, 4, 8), torch.ones(2, 4, dtype=torch.int64)), how=how, probe=False)
    assert_as_eager(model, path, calls())
    assert torch.backends.mha.get_fastpath_enabled() and type(model.encoder) in (
        nn.TransformerEncoder,
        Scaled,
    )


def test_a_pte_pads_as_eager_does_at_any_length(tmp_path):
    model, length = Padded(), {1: Dim("length", min=2, max=8)}
    shapes = {"x": length, "mask": length}
    pyjvm_torch.export(model, calls()[0], tmp_path / "m.pte", runtime="host", dynamic_shapes=shapes)
    assert_as_eager(
        model,
        tmp_path / "m.pte",
        [*calls(), *((x[:, :3].clone(), mask[:, :3].clone()) for x, mask in calls())],
    )


def test_an_encoder_that_is_called_with_keywords(export, path):
    model, (x, mask) = nn.TransformerEncoder(layer(), 1).eval(), calls()[0]
    inputs = {"src": x, "src_key_padding_mask": torch.where(mask == 0, -torch.inf, 0)}
    export(model, inputs, probe=False)
    with Module.load(path, runtime="host") as file, torch.no_grad():
        result = file(*inputs.values())
        assert not result[1, 2:].any()
        torch.testing.assert_close(result, model(**inputs))


@pytest.fixture
def without_the_fused_path():
    torch.backends.mha.set_fastpath_enabled(False)
    yield
    torch.backends.mha.set_fastpath_enabled(True)


class Biased(nn.Module):
    """As ALiBi, which the fused path gets wrong."""

    def __init__(self):
        super().__init__()
        self.layer = layer()
        self.register_buffer("bias", -0.5 * (torch.arange(4.0)[:, None] - torch.arange(4.0)).abs())

    def forward(self, x, mask):
        return self.layer(x, src_mask=self.bias)


@pytest.mark.parametrize("make", [Padded, Biased])
def test_a_user_who_turns_the_fused_path_off_gets_the_plain_results(
    make, export, path, without_the_fused_path
):
    export(model := make(), calls()[0], probe=False)
    assert_as_eager(model, path, calls()[:2])


def test_another_result_on_the_fused_path_is_refused(export, path):
    error = refusal(export, Biased(), calls()[0], probe=False)
    assert "fused attention" in error.cause and "set_fastpath_enabled(False)" in error.fix
    assert not path.exists()
