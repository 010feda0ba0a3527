"""A golden must tell right from wrong."""

import dataclasses

import pytest
import torch
from torch import nn

from pyjvm_torch import ParityError, Tolerance, export, record, verify
from pyjvm_torch.engine.torchscript.state import quantized_engine
from pyjvm_torch.golden import Call, Golden, compare
from pyjvm_torch.golden.vacuity import blind_spots
from tests.exporter.executorch.models import quantized

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X = torch.tensor([1.0, -2.0, 3.0, 4.0])
MASK = (torch.arange(1000) < 5).int()


def call(expected, **tolerance):
    return Call("forward", (), expected, {(): Tolerance(**tolerance)})


@pytest.mark.parametrize(
    ("calls", "found"),
    [
        ([call(X, rounding=1.6)], "all zeros for result"),
        ([call({"big": X * 100, "small": X}, atol=5)], 'all zeros for result["small"]'),
        ([call(X.abs().flip(0), top_k=1)], "all zeros for result"),
        ([call(MASK, share=0.01)], "all zeros for result"),
        ([call(X, cosine=-1)], "all zeros for result"),
        ([call(X, atol=3), call(X + 2.5, atol=3)], "another input's answer for result"),
        ([call(X, atol=0.1), call(X * 0, atol=0.1), call(X / 1000, atol=0.1)], None),
        ([call(X, within=(-9, 9))], None),
        ([call(X, top_k=1), call(X * 2, top_k=1)], None),
    ],
)
def test_what_a_tolerance_is_blind_to(calls, found):
    assert next(map(str, blind_spots(calls)), None) == found


def test_the_golden_of_a_deep_quantised_model(tmp_path):
    layers = [
        each for _ in range(24) for each in (nn.Linear(64, 64, bias=False), nn.ReLU(), nn.LayerNorm(64))
    ]
    with quantized_engine():
        model = torch.ao.quantization.quantize_dynamic(nn.Sequential(*layers).eval(), {nn.Linear})
        x, other = torch.randn(2, 1, 4, 64)
        right, wrong = model(x), model(other)
    report = export(model, (x,), tmp_path / "m.ptl", runtime="host", probe=False)
    [stored] = verify(report.path, runtime="host").calls
    assert compare(right, stored.expected, stored.tolerances)
    assert not any(compare(each, stored.expected, stored.tolerances) for each in (right * 0, -right, wrong))


def test_an_old_golden_that_passes_anything_opens_and_fails(tmp_path):
    report = export(nn.Tanh(), (X,), tmp_path / "m.ptl", runtime="host", probe=False)
    golden = Golden.read(report.golden)
    loose = dataclasses.replace(golden.calls[0], tolerances={(): Tolerance(rounding=1.6)})
    dataclasses.replace(golden, calls=[loose]).write(report.golden)
    assert Golden.read(report.golden).calls[0].tolerances[()].rounding == 1.6
    with pytest.raises(ParityError, match="cannot tell right from wrong.*all zeros for result"):
        verify(report.path, runtime="host")
    with pytest.raises(ParityError, match="cannot tell right from wrong"):
        record(report.path, (X,), golden=tmp_path / "new.golden", tolerance=Tolerance(atol=9), runtime="host")
    assert not (tmp_path / "new.golden").exists()


def perceptron():
    return nn.Sequential(
        nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 16)
    ).half()


def test_a_float16_golden_allows_for_sums_in_float16(tmp_path):
    """ARM's XNNPACK rounds after each addition, and x86's only at the end."""
    model, x = perceptron(), torch.randn(4, 256).half()
    report = export(model, (x,), tmp_path / "m.pte", runtime="host", probe=False)
    for layer in model:
        if isinstance(layer, nn.Linear):
            products, x = x[:, None] * layer.weight.detach(), layer.bias.detach()
            for term in products.unbind(-1):
                x = x + term
        else:
            x = layer(x)
    [stored] = Golden.read(report.golden).calls
    assert compare(x, stored.expected, stored.tolerances)
    assert not compare(x * 1.25, stored.expected, stored.tolerances)


@pytest.mark.acceptance
def test_a_float16_golden_holds_on_arm(tmp_path):
    report = export(perceptron(), (torch.randn(4, 256).half(),), tmp_path / "m.pte")
    verify(report.path, target="executorch:1.6.0", runtime="arm64")


def test_a_file_for_vulkan_gets_eagers_golden_and_is_not_said_to_match(tmp_path):
    model, x = nn.Linear(4, 2), X[None]
    report = export(model, (x,), tmp_path / "m.pte", backend="vulkan", runtime="host")
    assert report.target == "executorch-vulkan:1.3.1" and b"VulkanBackend" in report.path.read_bytes()
    assert "did not run here" in str(report).splitlines()[0] and "matches" not in str(report)
    [stored] = Golden.for_model(report.path).calls
    assert compare(model.half()(x.half()).float(), stored.expected, stored.tolerances)
    assert not compare(stored.expected * 1.1, stored.expected, stored.tolerances)


def test_an_int8_golden_rejects_the_answers_of_an_insensitive_model(tmp_path):
    """Its probabilities all lie within three steps of int8."""
    model, x = nn.Sequential(nn.Linear(16, 8), nn.Softmax(1)), torch.randn(1, 16) / 40
    model = quantized(model, (x,), torch.ops.aten.linear.default)
    [stored] = Golden.read(export(model, (x,), tmp_path / "m.pte", runtime="host").golden).calls
    assert not compare(model(-x), stored.expected, stored.tolerances)
