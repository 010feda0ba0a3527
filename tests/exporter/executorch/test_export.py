import importlib.util
import os
import re

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional

from pyjvm_torch import JavaError, Module, ParityError, SetupError, UsageError, export, pte
from pyjvm_torch.exporter import Example
from pyjvm_torch.exporter.executorch import lowering, rewrites
from pyjvm_torch.golden import verify
from pyjvm_torch.pte import rules
from pyjvm_torch.targets import Target
from pyjvm_torch.torch_internals.versions import installed
from tests.docs import run_page
from tests.exporter.executorch import models
from tests.pte.files import X
from tests.support import Function

TARGET = "executorch:1.3.1"


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def refusal(kind, tmp_path, module, inputs, **settings):
    module = module if isinstance(module, nn.Module) else Function(module)
    with pytest.raises(kind) as caught:
        export(module, inputs, tmp_path / "m.pte", target=TARGET, runtime="host", **settings)
    assert not list(tmp_path.iterdir())
    return str(caught.value)


class Everything(models.Smoother):
    """Each method has something that ExecuTorch's own export gets wrong for Android."""

    def __init__(self):
        super().__init__()
        self.register_buffer("last", torch.full((2,), 7.0))
        self.conv = nn.Conv2d(3, 2, 1).to(memory_format=torch.channels_last)

    def picture(self, image):
        return functional.max_pool2d(self.conv(image), 2).contiguous(memory_format=torch.channels_last)

    def nested(self, batch, mode, scale):
        rows = batch["rows"]
        return {
            "total": rows.cumsum(0) * scale + batch["offsets"],
            "absent": None,
            "more": [len(mode), -rows],
        }

    def delay(self, x):
        earlier, self.last = self.last, x
        return earlier

    def version(self):
        return 3, "beta"

    def branches(self, x):
        first = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        return first, torch.cond(x.sum() > 1, torch.neg, torch.exp, (x,))


IMAGE = torch.rand(1, 3, 4, 4, generator=torch.Generator().manual_seed(1))


def batch(rows):
    return {"rows": torch.arange(2.0 * rows).view(rows, 2), "offsets": torch.ones(rows, 2)}, "sum", 3


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    module, path = Everything(), tmp_path_factory.mktemp("é x") / "all.pte"
    calls = [
        Example("forward", (torch.ones(3),)),
        Example("picture", (IMAGE.contiguous(memory_format=torch.channels_last),)),
        Example("nested", batch(3)),
        Example("nested", batch(6)),
        Example("branches", (X,)),
        Example("picture", (torch.rand(1, 3, 9, 6),)),
        Example("version", ()),
        Example("delay", (X,)),
        Example("forward", (torch.ones(3),)),
    ]
    environment = dict(os.environ)
    report = export(module, calls, path, target=TARGET, extra_files={"labels.txt": "cät", "table": b"\0\xff"})
    # torch sets this one itself when its compiler is first imported.
    changed = {name for name, _ in os.environ.items() ^ environment.items()} - {"TORCHINDUCTOR_CACHE_DIR"}
    assert not changed and module.level.tolist() == [5, 5, 5]
    return module, report


def test_the_file_is_sound_and_its_golden_replays_on_both_releases(everything):
    _, report = everything
    assert [(stage.name, stage.not_run) for stage in report.stages] == [
        (name, None) for name in ("capture", "lower", "java", "release")
    ]
    assert sorted(path.name for path in report.path.parent.iterdir()) == ["all.pte", "all.pte.golden"]
    assert [finding.code for finding in pte.check_program(report.path)] == ["frozen-scalar"]
    for target in (TARGET, "executorch:1.6.0"):
        assert len(verify(report.path, target=target).calls) == 13


def test_a_buffer_keeps_its_initial_value(everything):
    with Module.load(everything[1].path) as module:
        assert [module(torch.ones(3))[0].item() for _ in range(2)] == [3.5, 2.75]


def test_an_assignment_to_a_buffer_is_kept(everything):
    with Module.load(everything[1].path) as module:
        assert [module.run_method("delay", x).unwrap().tolist() for x in (X, -X)] == [[7, 7], [1, 2]]


def test_channels_last_tensors_become_contiguous(everything):
    eager, report = everything
    with Module.load(report.path) as module:
        torch.testing.assert_close(module.run_method("picture", IMAGE).unwrap(), eager.picture(IMAGE))
    assert any("channels-last" in repair for repair in report.repairs)


def test_containers_are_flattened_and_the_report_gives_the_order(everything):
    eager, report = everything
    given, _, scale = batch(5)
    expected = eager.nested(*batch(5))
    with Module.load(report.path) as module:
        outputs = module.run_method("nested", given["rows"], given["offsets"], scale).unwrap()
    torch.testing.assert_close(outputs, (expected["total"], *expected["more"]))
    assert 'result["total"], result["more"][0], result["more"][1]' in str(report)
    assert 'Left result["absent"] out' in str(report) and "Fixed inputs[1] inside nested" in str(report)


def test_sizes_that_differ_between_calls_are_dynamic_and_bounded(everything):
    path = everything[1].path
    assert str(pte.read_program(path).methods["nested"]).startswith(
        "nested(batch_rows: float32[1..6, 2], batch_offsets: float32[1..6, 2], int = 3)"
    )
    with Module.load(path) as module:
        for rows, offsets, text in [
            ((7, 2), (7, 2), "size of 7"),
            ((4, 1), (4, 1), "size of 1"),
            ((4, 2), (1, 2), "equal"),
        ]:
            with pytest.raises(JavaError, match=f"(?s)0x10.*{text}"):
                module.run_method("nested", torch.ones(rows), torch.ones(offsets), 3)


def test_a_second_branch_does_not_overwrite_the_first(everything):
    with Module.load(everything[1].path) as module:
        torch.testing.assert_close(module.run_method("branches", X).unwrap(), (X.sin(), -X))


def test_pooling_takes_odd_and_even_sizes_and_a_constant_method_works(everything):
    eager, report = everything
    image = torch.rand(1, 3, 7, 5)
    with Module.load(report.path) as module:
        torch.testing.assert_close(module.run_method("picture", image).unwrap(), eager.picture(image))
        assert module.run_method("version").unwrap() == (3, "beta")


def test_extra_files_are_methods(everything):
    extras = dict.fromkeys(["labels.txt", "table", "absent"])
    Module.load(everything[1].path, extra_files=extras).destroy()
    assert extras == {"labels.txt": "cät", "table": b"\0\xff", "absent": ""}


def test_what_was_not_delegated_is_reported(everything):
    report = everything[1]
    assert report.not_delegated["aten::cumsum.out"] == 1
    assert f"{next(iter(report.not_delegated))} (" in report.details()
    assert not any("conv" in name or "pool" in name for name in report.not_delegated)


def test_a_transformer_with_a_dynamic_length(tmp_path):
    eager, path = models.Tagger().eval(), tmp_path / "tagger.pte"
    length = Dim("length", min=4, max=32)
    export(eager, (torch.randint(50, (1, 9)),), path, target=TARGET, dynamic_shapes={"ids": {1: length}})
    with Module.load(path) as module:
        for ids in (torch.randint(50, (1, size)) for size in (4, 17, 32)):
            torch.testing.assert_close(module(ids), eager(ids), atol=1e-5, rtol=1e-4)
        for size in (0, 3, 33):
            with pytest.raises(JavaError, match=r"int64\[1, 4..32\]"):
                module(torch.zeros(1, size, dtype=torch.int64))


@pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=pytest.mark.acceptance)])
def test_a_model_quantised_with_pt2e(tmp_path, dynamic):
    eager, inputs = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 8)), (torch.randn(16, 64),)
    quantized = models.quantized(eager, inputs, is_per_channel=True, is_dynamic=dynamic)
    report = export(quantized, inputs, tmp_path / "q.pte", target=TARGET)
    assert report.path.stat().st_size < 4 * 64 * 64 and not any("mm" in name for name in report.not_delegated)
    with Module.load(report.path) as module:
        assert 1e-4 < (module(*inputs) - eager(*inputs)).abs().max() < 0.05


class SharedState(models.Smoother):
    def peek(self):
        return self.level.clone()


class CountsInPython(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return x * float(self.calls)


@pytest.mark.parametrize(
    ("module", "inputs", "text"),
    [
        (lambda x: x.add_(1.0) * 2.0, (X,), "Stage lower: forward writes to its input"),
        (SharedState(), {"forward": (torch.ones(3),), "peek": ()}, "writes to level, which peek uses too"),
        (lambda x: None, (X,), "forward returns no tensor"),
        (lambda x: x > 1, (X,), "Return it as uint8"),
        (lambda x: x.lgamma(), (X,), "lgamma"),
        (lambda x: torch.from_numpy(x.numpy()), (X,), r"Stage capture.*x\.numpy\(\).*Fix: Rewrite the code"),
        (CountsInPython(), (X,), "Stage capture.*Calls change calls"),
    ],
    ids=["a mutated input", "shared state", "no result", "bool", "no kernel", "NumPy", "Python state"],
)
def test_what_android_cannot_do_is_refused(tmp_path, module, inputs, text):
    assert re.search(f"(?s){text}", refusal(ParityError, tmp_path, module, inputs, optimize=False))


def test_a_branch_on_a_value_is_refused_in_three_lines_that_name_it(tmp_path, capsys):
    message = refusal(ParityError, tmp_path, lambda x: x if x.sum() > 0 else -x, (X,), optimize=False)
    cause, line, fix = message.splitlines()
    assert "a tensor's values" in cause and __file__ in line and "x.sum() > 0" in line and "torch.cond" in fix
    assert "def forward" not in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("inputs", "shapes", "text"),
    [
        ([(X, 2), (X, 3)], None, "pass a number that must vary as a tensor"),
        ([(X, 2), (X.double(), 2)], None, "torch.float64"),
        ((X, 2), ({0: Dim("n")}, None), "no upper bound"),
        ((X, 2), {"y": {0: Dim("n", max=4)}}, "names 'y'"),
        ((X, 2), ({3: Dim("n", max=4)}, None), "rank 1"),
        ((X, 2), ({0: Dim("n", max=4)},), "one entry for each input"),
    ],
)
def test_calls_that_one_graph_cannot_serve(tmp_path, inputs, shapes, text):
    assert text in refusal(UsageError, tmp_path, lambda x, n: x * n, inputs, dynamic_shapes=shapes)


def test_a_graph_that_is_wrong_at_its_bound_is_caught(tmp_path):
    def wrong_from_five(x):
        return (
            x.cumsum(0).clamp(max=4.0)
            if torch.compiler.is_exporting()
            else torch.ones_like(x).cumsum(0) * x[0]
        )

    settings = {"dynamic_shapes": ({0: Dim("n", max=8)},)}
    assert "the sizes input0:0=8" in refusal(
        ParityError, tmp_path, wrong_from_five, (torch.ones(2),), **settings
    )


def test_a_fault_in_lowering_is_caught_through_java(tmp_path, monkeypatch):
    def plant(program):
        rewrites.rewrite(program)
        [node] = program.graph.find_nodes(op="call_function", target=torch.ops.aten.sin.default)
        node.target = torch.ops.aten.cos.default

    monkeypatch.setattr(lowering, "rewrite", plant)
    assert "Stage lower: forward (call 1) differs" in refusal(
        ParityError, tmp_path, torch.sin, (X,), optimize=False
    )


def test_without_executorch_the_message_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "pip install 'pyjvm-torch[executorch]'" in refusal(SetupError, tmp_path, torch.sin, (X,))


def test_the_examples_in_the_manual_run(tmp_path):
    run_page("executorch.md", tmp_path)


def test_what_only_a_newer_xnnpack_runs_is_exported_for_the_target(tmp_path):
    class Decoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.dense = nn.ConvTranspose2d(4, 4, 4, stride=2, padding=1)
            self.depthwise = nn.ConvTranspose2d(4, 4, 4, stride=2, padding=1, groups=4)
            self.gains = nn.Parameter(torch.rand(4, 1, 1))

        def forward(self, x):
            larger = functional.interpolate(self.depthwise(self.dense(x) * self.gains), scale_factor=2.0)
            return larger.mean(1), larger.mean((2, 3)), larger.mean((-1, -2), keepdim=True)

    model, x = Decoder().eval(), torch.randn(1, 4, 3, 3)
    report = export(model, (x,), tmp_path / "m.pte", target=TARGET)
    assert "aten::convolution.out" not in report.not_delegated
    with Module.load(report.path, target=TARGET) as module:
        torch.testing.assert_close(tuple(module(x)), model(x))


def test_dropout_is_exported_for_a_release_whose_xnnpack_cannot_copy():
    model = nn.Sequential(nn.LayerNorm(4), nn.Dropout(), nn.LayerNorm(4)).eval()
    programs = {"forward": torch.export.export(model, (torch.randn(2, 4),))}
    oldest = Target.parse("executorch:1.0.1")

    def codes(target):
        method = lowering.lower(programs, target=target).program.methods["forward"]
        return [each.code for each in rules.loading_faults(method, oldest)]

    assert codes(oldest) == []
    # Only this exporter is known to give dropout's copy to XNNPACK, and so to show the fault.
    if installed("executorch")[:2] == (1, 3):
        assert codes(TARGET) == ["newer-xnnpack"]
