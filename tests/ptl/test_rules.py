import enum
import io
import pickle
import re
from typing import NamedTuple

import pytest
import torch
from torch import nn

from pyjvm_torch import torch_internals
from pyjvm_torch.ptl import check_model
from tests.ptl.support import (
    backported,
    computing,
    einsum_from_torch_1_9,
    found,
    full,
    lite,
    quietly,
    records,
    saved_on_cuda,
    scripted,
    zipped,
)

STFT = "torch.ops.aten.stft(x, 8, None, None, None, False, None, True, False)"
both_kinds = pytest.mark.parametrize(("save", "kind"), [(lite, "lite"), (full, "full")], ids=["lite", "full"])


def script(module):
    with quietly():
        return torch_internals.script(module)


def trace(module, example):
    with quietly():
        return torch_internals.trace(module, example, check_trace=False)


def test_versions_and_debug_records():
    plain = lite(computing("x + 1"))
    assert found(plain, "lite:1.12.2") == []
    assert found(plain, "lite:1.10.0") == ["error bytecode-version", "error debug-records"]
    assert found(plain, "full:1.10.0") == ["warning debug-records"]
    assert found(backported(plain, 7), "lite:1.10.0") == []
    assert found(backported(plain, 7), "lite:1.9.0") == ["error bytecode-version"]
    assert found(backported(lite(computing("torch.ops.aten.gelu(x)")), 7), "lite:1.10.0") == [
        "error archive-version"
    ]


def test_versions_outside_every_release():
    named = records(lite(computing("x")))
    _, *functions = pickle.loads(named["bytecode.pkl"])
    for version in (3, 10):
        bytecode = pickle.dumps((version, *functions), 2)
        assert found(zipped(named | {"bytecode.pkl": bytecode})) == ["error bytecode-version"]
    assert found(zipped(named | {".data/version": b"11\n"})) == ["error archive-version"]


def test_flatbuffers_are_judged_too():
    content = lite(computing("torch.linalg.inv(x)"), _use_flatbuffer=True)
    assert found(content) == found(content, "full:2.1.0") == ["error needs-lapack"]
    assert found(content, "lite:1.13.1") == found(content, "full:1.13.1") == ["error flatbuffer"]
    assert found(content, "lite:1.12.2") == ["error flatbuffer"]


@both_kinds
def test_a_missing_operator_names_the_release_that_has_it(save, kind):
    content = save(computing("torch.ops.aten.scaled_dot_product_attention(x, x, x) if x.dim() > 9 else x"))
    (finding,) = check_model(content, f"{kind}:1.13.1")
    assert (finding.code, finding.severity, finding.fails_at) == ("missing-operator", "error", "load")
    assert "aten::scaled_dot_product_attention" in finding.phone_text and "2.1.0" in finding.fix
    assert found(content, f"{kind}:2.1.0") == []


def test_a_missing_overload():
    assert found(lite(computing("torch.any(x, [0, 1])"))) == ["error missing-operator"]
    assert found(full(computing("torch.any(x, [0, 1])")), "full:2.1.0") == ["error too-many-arguments"]


@both_kinds
def test_a_foreign_operator(save, kind):
    pytest.importorskip("torchvision")
    (finding,) = check_model(save(computing("torch.ops.torchvision.nms(x, x, 0.5)")), f"{kind}:2.1.0")
    assert finding.code == "foreign-operator" and "torchvision::nms" in finding.cause


def test_an_operator_of_the_full_jit_alone():
    source = computing("sorted([(x.dim(), 1), (2, 0)])")
    assert (found(lite(source)), found(full(source), "full:2.1.0")) == (["error full-jit-operator"], [])


class Mode(enum.Enum):
    ADD = "add"


class Box(NamedTuple):
    label: int


class Boxing(nn.Module):
    def forward(self, label: int) -> list[Box]:
        return [Box(label)]


class Choosing(nn.Module):
    def __init__(self):
        super().__init__()
        self.mode = Mode.ADD

    def forward(self):
        return self.mode.value


@pytest.mark.parametrize("make", [Boxing, Choosing])
def test_types_that_only_the_full_runtime_loads(make):
    module = script(make())
    (finding,) = check_model(lite(module))
    with pytest.raises(RuntimeError) as real, quietly():
        torch.jit.mobile._load_for_lite_interpreter(io.BytesIO(lite(module)))
    assert finding.code == "unsupported-type" and str(real.value).startswith(finding.phone_text)
    assert found(full(module), "full:2.1.0") == []


def test_names_inside_strings_are_no_operators():
    assert found(full(computing("'torch.nothing(' + str(x.dim())")), "full:2.1.0") == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [(b"torchtext\nVocab", "error foreign-class"), (b"__backends__\ncoreml", "warning optional-backend")],
)
def test_native_classes(sample, name, expected):
    named = records(sample)
    state = re.sub(rb"torch\.nn\.modules\.linear\S*\nLinear", b"torch.classes." + name, named["data.pkl"])
    assert found(zipped(named | {"data.pkl": state})) == [expected]


def test_too_many_arguments():
    (finding,) = check_model(lite(computing(STFT)))
    assert (finding.code, finding.severity, finding.fails_at) == ("too-many-arguments", "error", "call")
    (finding,) = check_model(full(computing(STFT)), "full:2.1.0")
    assert (finding.code, finding.fails_at) == ("too-many-arguments", "load")


def test_argument_counts_are_worked_out_where_bytecode_does_not_record_them():
    source = """
        def forward(self, x, pair: Tuple[int, int]):
            rows, columns = pair
            for i in range(rows):
                print(i, [columns])
                x = torch.ops.aten.einsum("ij->ji", [x]) if i > 1 else x.max(0)[0]
            return torch.ops.aten.einsum("ij->ji", [x]), {"rows": rows}
        """
    new, old = backported(lite(source), 5), einsum_from_torch_1_9()
    assert (found(new, "lite:1.9.0"), found(new)) == (["error too-many-arguments"], [])
    assert (found(old, "lite:1.9.0"), found(old)) == ([], ["error too-few-arguments"])


def test_a_constant_of_a_type_that_came_later():
    content = lite(computing("torch.var(x, dim=1, correction=0.5)"))
    assert (found(content, "lite:1.13.1"), found(content)) == (["error argument-type"], [])


def test_too_few_arguments():
    content = lite(computing("x.cumsum(0)"))
    named = records(content)
    version, (name, (instructions, (key, operators), *rest), schema) = pickle.loads(named["bytecode.pkl"])
    fewer = tuple(
        (each, overload, 1 if each == "aten::cumsum" else count) for each, overload, count in operators
    )
    bytecode = pickle.dumps((version, (name, (instructions, (key, fewer), *rest), schema)), 2)
    assert (found(content), found(zipped(named | {"bytecode.pkl": bytecode}))) == (
        [],
        ["error too-few-arguments"],
    )


@both_kinds
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("torch.linalg.solve(x, x)", ["error needs-lapack"]),
        ("x.det()", ["error needs-lapack"]),
        ("torch.linalg.matrix_power(x, -1)", ["error needs-lapack"]),
        ("torch.linalg.matrix_power(x, 2)", []),
        ("torch.linalg.matrix_norm(x, 'nuc')", ["error needs-lapack"]),
        ("torch.linalg.matrix_norm(x)", []),
        ("torch.fft.rfft(x).abs()", []),
        ("torch.fbgemm_pack_gemm_matrix_fp16(x)", ["error needs-fbgemm"]),
        ("x.to_mkldnn().to_dense()", ["error needs-mkldnn"]),
        ("x.to('cuda:0')", ["error cuda-constant"]),
        ("x.cuda()", ["error cuda-constant"]),
        ("torch.ones([x.size(0)], device=torch.device('cuda'), dtype=x.dtype)", ["error cuda-constant"]),
        ("x.to('cpu')", []),
        ("x.device == torch.device('cuda')", ["warning cuda-constant"]),
    ],
)
def test_what_a_phone_lacks(save, kind, expression, expected):
    assert found(save(computing(expression)), f"{kind}:2.1.0") == expected


def test_fft_before_1_11():
    content = backported(lite(computing("torch.fft.rfft(x).abs()")), 7)
    assert (found(content, "lite:1.10.0"), found(content, "lite:1.12.2")) == (["error needs-fft"], [])


@pytest.mark.skipif(
    "fbgemm" not in torch.backends.quantized.supported_engines, reason="needs FBGEMM to export"
)
def test_float16_quantization_needs_fbgemm(monkeypatch):
    monkeypatch.setattr(torch.backends.quantized, "engine", "fbgemm")
    with quietly():
        half, int8 = (
            lite(script(torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(2, 2)), dtype=dtype)))
            for dtype in (torch.float16, torch.qint8)
        )
    assert ("needs-fbgemm", "load") in [(finding.code, finding.fails_at) for finding in check_model(half)]
    assert found(int8) == []


@both_kinds
def test_cuda_storages(save, kind, sample_module):
    assert found(saved_on_cuda(save(sample_module)), f"{kind}:2.1.0") == ["error cuda-storage"]


@both_kinds
def test_a_cuda_device_in_an_attribute(save, kind):
    module = scripted(computing("x.to(self.device)"), device=torch.device("cuda"))
    assert found(save(module), f"{kind}:2.1.0") == [
        f"{'error' if kind == 'lite' else 'warning'} cuda-constant"
    ]


BODIES = {
    "a branch": ("if x.dim() > 1:\n  x = x.inverse()", "warning"),
    "after a branch": ("if x.dim() > 1:\n  x = x + 1\nx = x.inverse()", "error"),
    "both branches": ("if x.dim() > 1:\n  x = x.inverse()\nelse:\n  x = x.det()", "error"),
    "after an early return": ("if x.dim() > 1:\n  return x\nx = x.inverse()", "warning"),
    "after an assertion": ("assert x.dim() > 1\nx = x.inverse()", "error"),
    "the branch that does not raise": (
        "if x.dim() > 1:\n  x = x.inverse()\nelse:\n  raise Exception('no')",
        "error",
    ),
    "a loop that may be empty": ("for i in range(x.dim()):\n  x = x.inverse()", "warning"),
    "a loop of three": ("for i in range(3):\n  x = x.inverse()", "error"),
    "after a loop": ("for i in range(3):\n  x = x + i\nx = x.inverse()", "error"),
    "a while loop": ("while x.dim() > 1:\n  x = x.det()", "warning"),
    "an attribute that is true": ("if self.on:\n  x = x.inverse()", "error"),
    "an attribute that is false": ("if not self.on:\n  x = x.inverse()", None),
    "a value from a known branch": ("n = -1 if self.on else 2\nx = x.matrix_power(n)", "error"),
    "an attribute that changes": ("if not self.on:\n  x = x.inverse()\nself.on = False", "warning"),
}


@pytest.mark.parametrize(("body", "severity"), BODIES.values(), ids=list(BODIES))
def test_only_what_is_certain_is_an_error(body, severity):
    module = scripted("def forward(self, x):\n  " + f"{body}\nreturn x".replace("\n", "\n  "), on=True)
    expected = [f"{severity} needs-lapack"] if severity else []
    assert found(lite(module)) == found(backported(lite(module), 5)) == expected
    if severity != "error":
        assert found(full(module), "full:2.1.0") == ["warning needs-lapack"]


def inverted(x):
    return x.inverse()


class Inverting(nn.Module):
    def forward(self, x):
        return inverted(x)


def test_certainty_follows_calls_through_the_source():
    inner = nn.Sequential(nn.ReLU(), Inverting())
    for module in (script(inner), trace(inner, torch.eye(2))):
        assert found(full(module), "full:2.1.0") == ["error needs-lapack"]
    guarded = scripted(computing("self.inner(x) if x.dim() > 1 else x"), inner=inner)
    assert found(full(guarded), "full:2.1.0") == ["warning needs-lapack"]


def test_a_finding_names_its_method():
    (finding,) = check_model(lite(computing("x") + "\ndef solve(self, x):\n    return x.inverse()"))
    assert (finding.method, finding.severity) == ("solve", "error")


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(4, 1, dropout=0.5)

    def forward(self, x):
        return self.attention(x, x, x)[0]


@pytest.mark.parametrize("make", [nn.Dropout, lambda: nn.Dropout1d(inplace=True), lambda: nn.BatchNorm1d(2)])
def test_training_mode(make):
    x = torch.ones(3, 2, 4)
    for export in (script, lambda module: trace(module, x)):
        assert found(lite(export(make().train()))) == ["warning training-mode"]
        assert found(lite(export(make().eval()))) == []


def test_dropout_between_recurrent_layers():
    layer, x = nn.LSTM(4, 2, 2, dropout=0.5), torch.ones(3, 2, 4)
    assert (found(lite(trace(layer, x))), found(lite(trace(layer.eval(), x)))) == (
        ["warning training-mode"],
        [],
    )


def test_training_mode_that_changes_nothing_is_not_reported():
    assert found(lite(script(nn.Dropout(0.0)))) == []
    assert found(lite(script(Attending().eval()))) == []
    assert found(lite(trace(nn.BatchNorm1d(2, track_running_stats=False).eval(), torch.ones(3, 2)))) == []


def test_the_full_runtime_calls_eval_so_only_a_trace_stays_in_training_mode():
    assert found(full(script(nn.Dropout())), "full:2.1.0") == []
    assert found(full(trace(nn.Dropout(), torch.ones(2))), "full:2.1.0") == ["warning training-mode"]


@pytest.mark.parametrize(
    ("parameter", "severity"),
    [
        ("Dict[str, List[Tuple[int, Tensor]]]", None),
        ("Optional[List[int]]", None),
        ("Tuple[Optional[int], Any]", None),
        ("Union[int, Tensor]", None),
        ("Union[int, str]", "error"),
        ("Dict[float, int]", "error"),
        ("List[Optional[int]]", "error"),
        ("Dict[str, Any]", "error"),
        ("Tuple[int, complex]", "error"),
        ("Device", "error"),
        ("Optional[Device]", "warning"),
        ("Device = 'cpu'", "warning"),
    ],
)
def test_parameters_that_java_cannot_build(parameter, severity):
    method = f"(self, a: {parameter}):\n    return 1"
    assert found(lite(f"def forward{method}")) == ([f"{severity} java-parameter"] if severity else [])
    assert found(lite(f"def other{method}")) == (["warning java-parameter"] if severity else [])


@pytest.mark.parametrize(
    ("expression", "severity"),
    [
        ("{'a': [x]}, None", None),
        ("{1.5: x}", "error"),
        ("x, x.device", "error"),
        ("[x.device]", "warning"),
        ("[x, None]", "warning"),
        ("x.device if x.dim() > 1 else None", "warning"),
    ],
)
def test_results_that_java_cannot_receive(expression, severity):
    assert found(lite(computing(expression))) == ([f"{severity} java-result"] if severity else [])


@pytest.mark.parametrize(
    ("expression", "dtype"),
    [
        ("x > 0.5", "Bool"),
        ("(x, (1, x.isnan()))", "Bool"),
        ("{'mask': x == x}", "Bool"),
        ("[x.half(), x]", "Half"),
        ("torch.quantize_per_tensor(x, 0.1, 0, torch.quint8)", "QUInt8"),
        ("(x > 0.5).float()", None),
        ("x.size(0) > 1", None),
        ("x > 0 if x.dim() > 1 else x", None),
        ("[x > 0, x][x.dim()]", None),
        ("(x > 0, x)[1]", None),
    ],
)
def test_a_result_of_a_dtype_that_java_lacks(expression, dtype):
    findings = check_model(lite(computing(expression)))
    expected = ("error", "java-result", f"at::Tensor scalar type {dtype} is not supported on java side")
    assert [(each.severity, each.code, each.phone_text) for each in findings] == [expected] * bool(dtype)


@pytest.mark.parametrize(
    ("expression", "in_source"), [("x.to(self.place)", "warning"), ("x.to(torch.device('cuda', 0))", "error")]
)
def test_a_device_made_from_a_string(expression, in_source):
    module = scripted(computing(expression), place="cuda:0")
    assert found(lite(module)) == ["error cuda-constant"]
    assert found(full(module), "full:2.1.0") == [f"{in_source} cuda-constant"]
    on_cpu = scripted(computing("x.to(self.place)"), place="cpu")
    assert found(lite(on_cpu)) == found(full(on_cpu), "full:2.1.0") == []


def test_state_in_one_class_does_not_hide_training_in_another():
    source = "def forward(self, x):\n    self.last = x\n    return self.drop(x)"
    module = scripted(source, last=nn.Parameter(torch.ones(1)), drop=nn.Dropout())
    assert found(lite(module)) == ["warning training-mode"]
