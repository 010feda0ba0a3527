"""The workarounds for ExecuTorch's kernels, against eager PyTorch. See scripts/executorch_sweep."""

import contextlib
import functools
import re

import pytest
import torch
from torch import nn

from pyjvm_torch import Module, pte
from pyjvm_torch.exporter.executorch import lowering, remarks
from pyjvm_torch.exporter.executorch.decomposing import decomposed
from pyjvm_torch.exporter.executorch.installation import exporter
from pyjvm_torch.exporter.executorch.partitioning import partitioners
from pyjvm_torch.exporter.executorch.workarounds import Setting, work_around
from pyjvm_torch.targets import Target
from scripts.executorch_sweep import hard, op_db, records, running
from scripts.executorch_sweep.cases import SPECIAL
from tests.docs import ROOT
from tests.exporter.executorch import models
from tests.pte import files
from tests.pte.files import X, captured
from tests.support import Function

HARD = {case.name.removeprefix("hard/"): case for case in hard.cases()}
HERE = [running.Place("1.3.1")]


def swept(cases, how, places=HERE):
    return {outcome.case: outcome for found in running.sweep(list(cases), how, places) for outcome in found}


@pytest.fixture(scope="module")
def outcomes():
    return swept(HARD.values(), "xnnpack")


@pytest.mark.parametrize("name", HARD)
def test_a_hard_case_is_right_for_all_ordinary_data(outcomes, name):
    outcome = outcomes[f"hard/{name}"]
    assert records.column_of(outcome.faults) in ("right", "special values"), outcome


def test_the_sweep_catches_what_is_wrong_without_the_workarounds(monkeypatch):
    monkeypatch.setattr(lowering, "lower", functools.partial(lowering.lower, workarounds=False))
    found = swept(map(HARD.get, ["remainder of int32", "layer norm", "sine"]), "xnnpack")
    for name, kind in [("remainder of int32", "negative"), ("layer norm", "pressure"), ("sine", "seconds")]:
        assert kind in found[f"hard/{name}"].faults


def test_a_sample_of_op_db_has_its_recorded_outcomes():
    recorded, found = records.read(), swept(op_db.cases(every=89), "xnnpack")
    assert len(found) > 15
    for outcome in found.values():
        # What a kernel makes of NaN depends on the processor.
        kinds = {records.column_of(each) for each in (outcome.faults, recorded[outcome[:3]])}
        assert len(kinds) == 1 or kinds == {"right", "special values"}, outcome


def test_no_recorded_case_is_wrong_and_the_manual_has_the_counts():
    recorded = records.read()
    assert [key for key, faults in recorded.items() if key[1] != "stock" and records.is_wrong(faults)] == []
    assert records.counts(recorded) in (ROOT / "docs" / "fidelity.md").read_text(encoding="utf-8")


def worked_around(program):
    """The program as it is lowered, and what the report says of its repairs."""
    with exporter():
        target = Target.parse("executorch:1.3.1")
        program = decomposed(program, partitioners(target, xnnpack=True, vulkan=False))
        repairs = work_around(program, Setting(target, True))
    return program, list(remarks.on_repairs(repairs))


@pytest.mark.acceptance
def test_each_recorded_fault_on_special_values_gets_a_note():
    words = {"NaN": "NaN", "inf": "inf", "denormal": "denormals", "1e20": "1e20"}
    faults = {}
    for (name, how, _), kinds in records.read().items():
        if how != "stock" and isinstance(kinds, list):
            faults.setdefault(name, set()).update(SPECIAL.keys() & set(kinds))
    stems = "|".join(re.escape(name.rpartition("/")[0]) + "$" for name, kinds in faults.items() if kinds)
    silent = []
    for case in (case for case in [*HARD.values(), *op_db.cases(only=stems)] if faults.get(case.name)):
        program, _ = worked_around(running.captured([case]))
        note = " ".join(remarks.on_remaining_faults([program], uses_xnnpack=True, expects_nan=True))
        silent += [(case.name, kind) for kind in faults[case.name] if words[kind] not in note]
    assert silent == []


def test_a_number_does_not_widen_a_tensor_of_no_dimensions():
    def with_numbers(x):
        byte, count, half = x[0], x.int().max(), x.half()[1]
        return byte + 200, (byte * 3).float(), count - 1, 2 - count, count // 3, half * 3.5, half / 0.5

    x = torch.tensor([100, 7], dtype=torch.uint8)
    lowered = lowering.lower({"forward": captured(with_numbers, x)})
    with Module.load(files.saved("numbers.pte", lowered.content)) as module:
        torch.testing.assert_close(module(x), with_numbers(x), rtol=0, atol=0)


def test_what_no_input_can_reach_costs_nothing():
    def rotary(ids):
        return ids * torch.arange(9.0).sin()

    assert worked_around(captured(models.Tagger().eval(), torch.randint(50, (1, 9))))[1] == []
    assert worked_around(captured(rotary, torch.ones(9)))[1] == []


def test_the_report_names_the_layer_and_what_nan_breaks():
    layers = nn.Sequential(nn.Identity(), nn.LayerNorm(2), Function(torch.log))
    lowered = lowering.lower({"forward": captured(layers, X)})
    assert lowered.repairs == [
        "Rewrote layer_norm (in 1), since ExecuTorch loses the variance of values with a large mean."
    ]
    assert "NaN or inf in layer_norm, log" in lowered.notes[0]
    assert pte.check_program(lowered.program) == []


def test_a_missing_kernel_is_refused_with_its_layer_and_the_first_release_that_has_it():
    layers = nn.Sequential(nn.Identity(), Function(lambda x: x.cummin(0)[0]))
    with pytest.raises(
        lowering.Unlowerable, match=r"(?s)cummin \(in 1\).*first release that runs it is 1.[56]"
    ):
        lowering.lower({"forward": captured(layers, X)}, delegate=False)


def test_quantised_operators_run_outside_xnnpack():
    x = torch.randn(4, 8, generator=torch.Generator().manual_seed(0))
    quantized = models.quantized(nn.Sequential(nn.Linear(8, 4), nn.ReLU()), (x,), is_per_channel=True)
    lowered = lowering.lower({"forward": captured(quantized, x)}, delegate=False)
    assert "quantized_decomposed::dequantize_per_channel.out" in lowered.not_delegated
    with Module.load(files.saved("quantised.pte", lowered.content)) as module:
        torch.testing.assert_close(module(x), quantized(x), rtol=0, atol=0.02)


def test_lowering_for_vulkan():
    layers = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16, 2))
    program = lowering.lower({"forward": captured(layers, torch.ones(1, 3, 4, 4))}, vulkan=True).program
    assert program.backends == ("VulkanBackend",)
    assert pte.check_program(program, "executorch-vulkan:1.3.1") == []
    assert [each.code for each in pte.check_program(program)] == ["missing-backend"]


class EachPass(nn.Module):
    """Its partitions differ in the passes that they need."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2))
        self.up = nn.Sequential(nn.BatchNorm2d(4), nn.Upsample(scale_factor=2, mode="bilinear"))
        self.head = nn.Linear(6, 6)

    def forward(self, x):
        x = self.up(self.stem(x).cumsum(1))
        x = nn.functional.scaled_dot_product_attention(x, x, x, torch.zeros(6, 6))
        return torch.cat([self.head(x).clone() * each for each in (1.0, 2.0, 3.0, 4.0, 5.0, 6.0)], 1)


def test_skipping_idle_passes_leaves_the_files_bytes_as_they_are(monkeypatch):
    module = EachPass().eval()

    def content():
        return lowering.lower({"forward": captured(module, torch.ones(1, 3, 8, 8))}).content

    quick = content()
    monkeypatch.setattr(lowering, "skipping_idle_steps", contextlib.nullcontext)
    assert content() == quick
