import dataclasses
import functools

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from pyjvm_torch import pte
from pyjvm_torch.exporter.executorch import shortcuts
from pyjvm_torch.exporter.executorch.installation import exporter
from pyjvm_torch.targets import Family
from scripts.executorch_sweep import records
from tests.pte import files
from tests.pte.files import X, captured

LONG, IMAGE = X.long(), torch.ones(1, 2, 6, 6)
# What a finding says, and a function with its input.
WRONG = {
    "3-D convolution": (lambda x: F.conv3d(x, x), IMAGE[None]),
    "negative padding": (lambda x: F.pad(x, (-1, 0)), X),
    "antialiased": (lambda x: F.interpolate(x, size=2, mode="bilinear", antialias=True), IMAGE),
    "uint8": (lambda x: F.interpolate(x, size=2, mode="bilinear"), IMAGE.byte()),
    "integer remainder": (lambda x: x % 24, LONG),
    "int64 power": (lambda x: x**3, LONG),
    "sum of integers": (lambda x: x.sum(0), LONG),
    "long float32": (lambda x: x.mean(1), torch.ones(2, 5000)),
    "long cumulative": (lambda x: x.cumsum(-1), torch.ones(2, 5000)),
    "float16 sum": (lambda x: x.mean(1), torch.ones(2, 512).half()),
    "float16 layer norm": (lambda x: F.layer_norm(x, [512]), torch.ones(2, 512).half()),
    "group norm": (lambda x: F.group_norm(x, 1), IMAGE),
    "instance norm": (F.instance_norm, IMAGE),
    "narrow layer norm": (lambda x: F.layer_norm(x, [6]), IMAGE),
    "dropout": (lambda x: F.dropout(x, 0.5, training=True), X),
    "outside XNNPACK": (
        lambda x: F.conv2d(x, x[:, :, :9, :9].expand(64, -1, -1, -1)),
        torch.ones(1, 3, 64, 64),
    ),
}


def stock(functions_and_inputs, partitioners=None, constants=None):
    """One method that calls each function on its input, from ExecuTorch's own exporter."""
    functions, inputs = zip(*functions_and_inputs, strict=True)
    calls = files.Function(lambda *values: [f(value) for f, value in zip(functions, values, strict=True)])
    calls.layers = nn.ModuleList(each for each in functions if isinstance(each, nn.Module))
    with exporter() as exir, shortcuts.skipping_idle_steps():
        program = captured(calls, *inputs).run_decompositions({})
        settings = exir.EdgeCompileConfig(_check_ir_validity=False)
        return exir.to_edge_transform_and_lower(
            program, None, partitioners, constants, settings
        ).to_executorch()


@functools.cache
def wrong():
    return pte.read_program(stock(WRONG.values()).buffer)


swept = functools.cache(records.read)


def causes(program, target="executorch:1.3.1"):
    return [finding.cause for finding in pte.check_program(program, target)]


@pytest.mark.parametrize("text", WRONG)
def test_what_the_file_shows_is_found_once(text):
    assert sum(text in cause for cause in causes(wrong())) == 1


def test_only_what_fails_at_every_call_is_an_error():
    codes = [(each.code, each.severity) for each in pte.check_program(wrong())]
    assert codes.count(("failing-kernel", "error")) == 2
    assert {code for code, severity in codes[2:] if severity == "warning"} == {
        "wrong-kernel",
        "training-mode",
        "not-delegated",
    }


@pytest.mark.parametrize(
    ("text", "case"),
    [
        ("3-D convolution", "Conv3d"),
        ("negative padding", "negative padding"),
        ("antialiased", "antialiasing"),
        ("uint8", "uint8 bilinear"),
        ("integer remainder", "remainder"),
        ("int64 power", "integer power"),
        ("sum of integers", "integer sum"),
        ("long float32", "long mean"),
        ("long cumulative", "long cumsum"),
        ("float16 sum", "half mean"),
        ("float16 layer norm", "half layer norm"),
        ("group norm", "group norm"),
        ("instance norm", "instance norm"),
        ("narrow layer norm", "layer norm"),
    ],
)
def test_a_fault_is_found_for_just_the_releases_on_which_the_sweep_met_it(text, case):
    for release in Family.EXECUTORCH.releases:
        outcome = records.column_of(swept()[f"hard/{case}", "stock", release])
        is_found = any(text in cause for cause in causes(wrong(), f"executorch:{release}"))
        assert is_found == (outcome not in ("right", "special values")), release


def test_the_harmless_forms_of_those_kernels_are_not_found():
    harmless = [
        (lambda x: (x % 2.0, x**3, x.sum(0), F.pad(x, (1, 0)), F.dropout(x, 0.5, training=False)), X),
        (lambda x: (F.layer_norm(x, [512]), x.mean(1), x.cumsum(0)), torch.ones(2, 512)),
        (lambda x: x.sum((0, 1)), LONG[None]),
        (lambda x: F.conv2d(x, x), IMAGE),
    ]
    assert causes(stock(harmless).buffer) == []


def test_what_xnnpack_gets_wrong():
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    content = stock([(nn.PReLU(2), IMAGE), (torch.sin, X)], [XnnpackPartitioner()]).buffer
    prelu, sine = pte.check_program(content)
    assert (prelu.severity, "PReLU" in prelu.cause, "sine" in sine.cause) == ("error", True, True)


def test_a_constant_operand_inside_xnnpack_fails_before_1_4():
    from executorch.backends.xnnpack.partition.config import MulConfig
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    class AsIn17(MulConfig):
        def get_node_and_deps(self, node, _):
            return [node, node.args[1]]

    class Scaled(nn.Linear):
        def forward(self, x):
            return x * self.weight

    content = stock([(Scaled(300, 300), torch.ones(300, 300))], [XnnpackPartitioner([AsIn17])]).buffer
    (finding,) = pte.check_program(content, "executorch:1.3.1")
    assert (finding.code, finding.severity) == ("failing-kernel", "error")
    assert causes(content, "executorch:1.4.1") == []


def test_a_language_models_sines_are_harmless():
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    content = stock([(torch.sin, X)], [XnnpackPartitioner()], {"get_max_seq_len": 128}).buffer
    assert causes(content) == []


def test_weights_inside_the_flatbuffer_load_only_up_to_1_2():
    from executorch.exir._serialize._flatbuffer_program import _program_to_flatbuffer

    content = _program_to_flatbuffer(stock([(files.linear(), X)]).executorch_program).data
    assert [each.code for each in pte.check_program(bytes(content))] == ["old-layout"]
    assert causes(bytes(content), "executorch:1.2.0") == []


def test_a_large_plan_is_listed_once_for_all_its_methods():
    method = pte.read_program(files.delegated()).methods["forward"]
    methods = {name: dataclasses.replace(method, name=name, planned_bytes=2**31) for name in ("a", "b", "c")}
    [cause] = causes(pte.Program(0, methods))
    assert "2.1 GB" in cause and cause.endswith("2 more time(s), in b, c.")
