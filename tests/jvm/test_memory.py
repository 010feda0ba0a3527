"""The memory that a model takes: measured in its runtime, and counted in its file."""

import json
import re

import pytest
import torch
from torch import nn
from torch.export import Dim

from pyjvm_torch import export, migrate, platforms, pte
from pyjvm_torch.cli import main
from pyjvm_torch.jvm import memory as measuring
from pyjvm_torch.pte import memory

BOUND, CHANNELS = 512, 64
# The depthwise convolution reads one tensor of this size and writes another.
NEEDED = 2 * CHANNELS * BOUND**2 * 4
ADVICE = f"Lower the bounds of forward, which are [1, 3, {BOUND}, {BOUND}] for input 0."
X = torch.ones(1, 1, 1, 1)
on_linux = pytest.mark.skipif(not platforms.IS_LINUX, reason="only Linux can measure a peak")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    depthwise = nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1, groups=CHANNELS)
    model = nn.Sequential(nn.Conv2d(3, CHANNELS, 1), depthwise, nn.Sigmoid(), nn.Conv2d(CHANNELS, 1, 1))
    sizes = {axis: Dim(f"size{axis}", min=8, max=BOUND) for axis in (2, 3)}
    path = tmp_path_factory.mktemp("memory") / "net.pte"
    return export(model, (torch.rand(1, 3, 16, 16),), path, dynamic_shapes=(sizes,), probe=False)


@pytest.fixture
def low_limit(monkeypatch):
    for module in (memory, measuring):
        monkeypatch.setattr(module, "LARGE", NEEDED // 2)


def test_the_file_tells_what_xnnpacks_tensors_take(report, capsys):
    method = pte.read_program(report.path).methods["forward"]
    assert method.xnnpack_bytes == NEEDED
    assert main(["inspect", str(report.path)]) == 0
    printed = capsys.readouterr().out
    assert f"at least {method.planned_bytes + NEEDED:,} bytes" in printed and "come on top" in printed
    assert pte.check_program(report.path) == []


def test_check_warns_of_them_and_names_the_bound(report, low_limit):
    (finding,) = pte.check_program(report.path)
    assert (finding.code, finding.severity) == ("planned-memory", "warning")
    assert "at least" in finding.cause and finding.fix.endswith(ADVICE)


@on_linux
def test_export_reports_the_peak(report):
    assert report.memory.peak == pytest.approx(NEEDED, rel=0.2)
    assert re.search(r"memory +\d+ MB at its peak", str(report)) and "Warning" not in str(report)


@on_linux
def test_export_and_migrate_warn_of_a_large_model(tmp_path, monkeypatch):
    monkeypatch.setattr(measuring, "LARGE", 10**7)
    with pytest.warns(UserWarning, match="net.ptl takes .* MB of memory.*smaller inputs"):
        report = export(
            nn.Sequential(nn.Upsample(2048), nn.AdaptiveMaxPool2d(1)), (X,), tmp_path / "net.ptl", probe=False
        )
    assert report.memory.warning in str(report)
    migration = migrate(report.path, (X,), tmp_path / "net.pte")
    assert migration.memory.peak > 2048**2 * 4 * 0.8 and "Warning: net.pte takes" in str(migration)
    assert json.loads(json.dumps(migration.to_json()))["memory"]["peak"] == migration.memory.peak


@on_linux
@pytest.mark.parametrize("runtime", ["release", "host"])
def test_run_measures_the_worker(report, capsys, runtime):
    assert main(["run", str(report.path), "f32[1,3,16,16]:ones", "--runtime", runtime]) == 0
    printed = capsys.readouterr().err
    assert int(re.search(r"memory: (\d+) MB", printed)[1]) * 1e6 == pytest.approx(NEEDED, rel=0.2)
    assert "warning" not in printed


@on_linux
def test_verify_measures_each_model_and_warns(report, capsys, low_limit):
    assert main(["verify", str(report.path), str(report.path), "--json"]) == 0
    for each in json.loads(capsys.readouterr().out)["models"]:
        assert each["peak_memory"] == pytest.approx(NEEDED, rel=0.2)
        assert each["warning"].endswith(ADVICE)


def test_another_platform_says_that_it_cannot_measure(report, capsys, monkeypatch):
    monkeypatch.setattr(measuring, "platforms", type("Platform", (), {"IS_LINUX": False}))
    assert main(["verify", str(report.path)]) == 0
    assert "memory: not measured, since this platform cannot" in capsys.readouterr().out
