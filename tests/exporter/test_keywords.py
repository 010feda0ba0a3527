"""Keyword inputs, and what a report and a long export show."""

import collections
import re

import pytest
import torch
from torch import nn

from pyjvm_torch import progress, torch_internals
from pyjvm_torch.errors import UsageError
from tests.exporter.helpers import run_file

X, MASK = torch.tensor([[1.0, -2.0, 3.0, 4.0]]), torch.tensor([[1, 1, 0, 1]])


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(4, 4)

    def forward(
        self, x, past: torch.Tensor | None = None, mask: torch.Tensor | None = None, gain: float = 1.0
    ):
        y = self.body(x) * gain
        return y if mask is None else y * mask


class Open(nn.Module):
    def forward(self, x, *, negate=False, **more):
        return (-x if negate else x) * more["mask"]


@pytest.mark.parametrize(
    ("module", "inputs", "settings", "call"),
    [
        (Encoder(), {"x": X}, {}, "x"),
        (Encoder(), collections.UserDict(mask=MASK, x=X), {}, "x, mask"),
        (Encoder(), {"mask": MASK, "x": X}, {"how": "script"}, "x, mask"),
        (Encoder(), {"gain": 2.0, "x": X}, {}, "x, gain"),
        (Open(), {"mask": MASK, "negate": True, "x": X}, {}, "x, mask"),
    ],
)
def test_java_passes_keywords_in_the_signatures_order(module, inputs, settings, call, export, path):
    report = export(module, inputs, **settings)
    assert report.call.startswith(f"forward({call}")
    later = {**inputs, "x": -X}
    torch.testing.assert_close(run_file(path, *map(later.get, call.split(", "))), module(**later))


def test_keywords_in_each_form_of_inputs(export):
    call = {"x": X, "mask": MASK}
    assert export(Encoder(), [call, call], bundled_inputs=True).calls == 2
    assert export(Encoder(), {"forward": call}).calls == 1
    assert export(torch_internals.script(Encoder()), call).how == "given"


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": X, "masks": MASK}, "no parameter 'masks'. It takes: x, past"),
        ({"mask": MASK}, "also needs x"),
        ([{"x": X, "mask": MASK}, {"x": X}], "different keywords"),
    ],
)
def test_wrong_keywords(inputs, message, export):
    with pytest.raises(UsageError, match=message):
        export(Encoder(), inputs)


def test_the_report_names_only_what_ran_and_gives_the_cost(export, path):
    report = export(Encoder(), (X,))
    headline = str(report).splitlines()[0]
    assert f"torch {torch.__version__}" in headline and "lite:" not in headline
    assert report.size == path.stat().st_size
    assert re.search(rf"{report.size / 1000:.1f} kB; forward\(x\) takes [\d.]+ ms", str(report))


def test_only_a_long_export_shows_progress(export, capsys, monkeypatch):
    export(Encoder(), (X,))
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    export(Encoder(), (X,))
    assert "Exporting model.ptl" in capsys.readouterr().err
