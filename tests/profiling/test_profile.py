import re

import pytest
import torch
from torch import nn

from pyjvm_torch import torch_internals
from pyjvm_torch.cli import main
from pyjvm_torch.exporter.executorch import lowering
from tests.comparing.support import save
from tests.pte import files as programs


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(64, 64), nn.Linear(64, 4)

    def forward(self, x, ids, scale: float):
        hidden = self.first(x[:8]).softmax(0)
        return self.second(hidden) * scale, x.cumsum(0).cumsum(0)[-1:], ids + ids


@pytest.fixture
def run(capsys):
    def call(*words, status=0):
        assert main(["run", *map(str, words), "--profile"]) == status
        printed = capsys.readouterr()
        return printed.out + printed.err

    return call


def test_it_tells_what_runs_where_and_why(run, tmp_path):
    inputs = torch.ones(4096, 64), torch.ones(3, dtype=torch.long), 0.5
    lowered = lowering.lower({"forward": torch.export.export(Mixed(), inputs)})
    (path := tmp_path / "mon modèle.pte").write_bytes(lowered.content)
    printed = run(path, "f32[4096,64]", "i64[3]", "0.5")
    table = printed.partition("why not XNNPACK\n")[2].partition("\n\n")[0]
    rows = {name: cells for name, *cells in (re.split("  +", line) for line in table.splitlines())}
    times = [float(cells[2].removesuffix(" ms").replace(",", "")) for cells in list(rows.values())[:-1]]
    assert times == sorted(times, reverse=True) and times[0] > 0
    assert (
        rows["aten::cumsum.out"][:2] == ["plain", "2"] and "no such operator" in rows["aten::cumsum.out"][-1]
    )
    assert rows["Fully Connected (NC, F32) GEMM"][:2] == ["XNNPACK", "2"]
    assert "last dim" in rows["aten::_softmax.out"][-1] and "int64" in rows["aten::add.out"][-1]
    planned = float(re.search(r"Planned memory: ([\d.]+)MB", printed)[1]) * 1e6
    assert planned == pytest.approx(lowered.program.methods["forward"].planned_bytes, rel=0.01)
    assert all(each in printed for each in ["ExecuTorch 1.6.0", "executorch:1.3.1", "not a phone's"])


def test_a_file_from_executorchs_own_exporter(run):
    printed = run(programs.delegated(), "f32[2]")
    assert "aten::cumsum.out" in printed and "XNNPACK runs 1 part" in printed and "tells why" in printed


def test_a_torchscript_file_is_refused(run, tmp_path):
    assert "migrate" in run(save(torch_internals.script(nn.ReLU()), tmp_path / "m.ptl"), "f32[2]", status=2)
