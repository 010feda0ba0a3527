"""Where torch has no QNNPACK, as on Windows, a quantised model is refused and never run on another engine."""

import pytest
import torch
from torch import nn

from pyjvm_torch import Module, SetupError, export, migrate
from pyjvm_torch.cli import main
from pyjvm_torch.engine.torchscript import qnnpack
from pyjvm_torch.ptl import read_model
from pyjvm_torch.torch_internals import trace

X = torch.linspace(-1, 1, 16).reshape(1, 1, 4, 4)
REFUSAL = "is quantised, and torch .* has no QNNPACK.*WSL"


class Quantizes(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step = step

    def forward(self, x):
        return self.step(torch.quantize_per_tensor(x, 0.01, 128, torch.quint8)).dequantize()


def dynamic():
    return torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(4, 2)))


def saved(module, path):
    path.write_bytes(trace(module, (X,))._save_to_buffer_for_lite_interpreter())
    return path


@pytest.fixture
def no_qnnpack(monkeypatch):
    monkeypatch.setattr(qnnpack, "has_qnnpack", lambda: False)


@pytest.mark.parametrize(
    ("make", "needs_it"),
    [
        (dynamic, True),
        (lambda: Quantizes(nn.AvgPool2d(2)), True),
        (lambda: Quantizes(lambda x: torch.ops.quantized.add(x, x, 0.02, 128)), True),
        (lambda: Quantizes(nn.Identity()), False),
        (lambda: nn.AvgPool2d(2), False),
    ],
)
def test_which_files_depend_on_the_engine(tmp_path, make, needs_it):
    assert read_model(saved(make(), tmp_path / "model.ptl")).needs_qnnpack == needs_it


@pytest.mark.parametrize("make", [dynamic, lambda: Quantizes(nn.AvgPool2d(2))])
def test_export_load_and_migrate_refuse(tmp_path, no_qnnpack, make):
    with pytest.raises(SetupError, match=REFUSAL):
        export(make(), (X,), tmp_path / "new.ptl", runtime="host", probe=False)
    old = saved(make(), tmp_path / "old.ptl")
    with pytest.raises(SetupError, match=REFUSAL):
        Module.load(old, runtime="host")
    with pytest.raises(SetupError, match=REFUSAL):
        migrate(old, (X,), tmp_path / "new.pte")
    assert list(tmp_path.iterdir()) == [old]


DEFINITIONS = """
import torch
from pyjvm_torch import asset

# As in torch's builds for Windows.
type(torch.backends.quantized).supported_engines = ["onednn"]

@asset
def plain():
    return torch.nn.ReLU(), (torch.randn(4),)

@asset
def quantised():
    layers = torch.nn.Sequential(torch.nn.Linear(4, 2))
    return torch.ao.quantization.quantize_dynamic(layers), (torch.ones(1, 4),)
"""


def test_assets_skips_a_quantised_model_and_says_so(tmp_path, capsys):
    (definitions := tmp_path / "models.py").write_text(DEFINITIONS)
    assert main(["assets", str(definitions), "--out", str(tmp_path / "out")]) == 0
    printed = capsys.readouterr().out
    assert "quantised: skipped." in printed and "no QNNPACK" in printed
    assert "1 built, 0 up to date, 1 skipped" in printed
    assert [each.name for each in (tmp_path / "out").glob("*.ptl")] == ["plain.ptl"]
