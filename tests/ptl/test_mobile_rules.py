"""What `check` can tell of a phone's build from the file alone."""

import pytest
import torch

from pyjvm_torch import torch_internals
from pyjvm_torch.ptl import check_model
from tests.ptl.support import backported, computing, found, full, lite, quietly, records, scripted, zipped

both_kinds = pytest.mark.parametrize("save", [lite, full])


@both_kinds
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x.to_sparse().to_dense()", "sparse-tensor"),
        ("torch.sparse_coo_tensor(x.long(), x[0], [9, 9]).to_dense()", "sparse-tensor"),
        ("x + torch.zeros([3], layout=torch.sparse_coo)", "sparse-tensor"),
        ("torch._nested_tensor_from_mask(x, x[0] > 0).to_padded_tensor(0.0)", "nested-tensor"),
        ("x.to('meta')", "cuda-constant"),
    ],
)
def test_a_kind_of_tensor_that_phones_lack(save, expression, expected):
    assert found(save(computing(expression)), f"{save.__name__}:2.1.0") == [f"error {expected}"]


@both_kinds
def test_a_dense_layout_is_fine(save):
    source = computing("x.to_dense() + torch.zeros([3], layout=torch.strided)")
    assert found(save(source), f"{save.__name__}:2.1.0") == []


@both_kinds
def test_a_saved_sparse_tensor_stops_the_load(save):
    module = scripted(computing("torch.mm(self.graph, x)"), graph=torch.eye(3).to_sparse())
    (finding,) = check_model(save(module), f"{save.__name__}:2.1.0")
    assert (finding.code, finding.fails_at) == ("sparse-tensor", "load")


@pytest.mark.parametrize("nested", [False, True])
def test_a_transformer_encoder_is_warned_of_only_if_it_may_nest(nested):
    layer = torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    with quietly():
        encoder = torch_internals.script(
            torch.nn.TransformerEncoder(layer, 1, enable_nested_tensor=nested).eval()
        )
    assert ("warning nested-tensor" in found(lite(encoder))) == nested


def test_a_saved_conjugate():
    module = scripted(computing("torch.real(self.z * x)"), z=torch.tensor([1j]).conj())
    assert found(lite(module)) == found(full(module), "full:1.13.1") == ["error lazy-conjugate"]
    assert found(full(module), "full:2.1.0") == []


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("torch.fft.hfft(x)", ["error lazy-conjugate"]),
        ("torch.real(torch.fft.ifft(x))", ["warning lazy-conjugate"]),
        ("torch.fft.irfft(torch.fft.rfft(x).conj())", ["warning lazy-conjugate"]),
        ("torch.real(torch.fft.ifft(torch.fft.fft(x)))", []),
        ("torch.fft.irfft(torch.fft.rfft(x).conj_physical())", []),
        ("x.conj()", []),
    ],
)
def test_conjugates_on_lite(expression, expected):
    assert found(lite(computing(expression))) == expected
    assert found(full(computing(expression)), "full:2.1.0") == []


@pytest.mark.parametrize(
    "call",
    [
        "ops.prim.shape(x)[0]",
        "ops.prim.ndim(x)",
        "torch.numel(ops.prim.T(x))",
        "torch._pair(3)[0]",
        "torch.list_with_default([1], [2, 3])[0]",
        "torch.numel(torch.type(x, 6))",
        "torch.numel(torch.floordiv(x, 2))",
    ],
)
def test_functions_that_the_compiler_defines_are_not_missing(call, tmp_path):
    named = records(full(computing("x.dim()")))
    (record,) = (name for name in named if name.endswith(".py"))
    source = named[record].replace(b"torch.dim(x)", call.encode())
    (path := tmp_path / "old.pt").write_bytes(zipped(named | {record: source}))
    assert torch_internals.load(path)(torch.eye(2)) > 0
    assert found(path, "full:2.1.0") == found(path, "full:1.13.1") == []


def test_1_11_has_a_table_of_its_own():
    def found_on(release, expression):
        return found(backported(lite(computing(expression)), 7), f"lite:{release}")

    assert found_on("1.10", "torch.argwhere(x)") == ["error missing-operator"]
    assert found_on("1.11", "torch.argwhere(x)") == []
    # Its scatter_reduce had other parameters than any later one.
    scatter = "torch.scatter_reduce(x, 0, x.long(), x, 'sum')"
    assert (found_on("1.11", scatter), found_on("1.12", scatter)) == (["error argument-type"], [])
