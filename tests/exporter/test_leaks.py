"""A file holds the values that the model uses, and no others."""

import zipfile

import pytest
import torch
from torch import nn

from pyjvm_torch import Module, export, torch_internals
from pyjvm_torch.torch_internals.versions import installed
from tests.exporter.models import Step

DATA = torch.randn(2000, 4, generator=torch.Generator().manual_seed(0))
X = torch.ones(1, 4)


class Holds(nn.Module):
    def __init__(self, kind):
        super().__init__()
        if kind == "buffer":
            self.register_buffer("rows", DATA[5:8])
        else:
            self.rows = {"parameter": nn.Parameter(DATA[5:8]), "attribute": DATA[5:2000:700]}[kind]

    def forward(self, x):
        return x @ self.rows.t()


class HoldsList(nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = [DATA[0], DATA[1999]]

    def forward(self, x):
        return x * self.parts[0] + self.parts[1]


class Unused(nn.Linear):
    def __init__(self):
        super().__init__(4, 2)
        self.register_buffer("training_set", DATA.clone())
        self.head = nn.Embedding.from_pretrained(DATA.clone())


def in_a_closure():
    rows = DATA[5:8]
    return Step(lambda x: x @ rows.t())


MODELS = {
    **{kind: lambda kind=kind: Holds(kind) for kind in ("buffer", "parameter", "attribute")},
    "list": HoldsList,
    "closure": in_a_closure,
}
WAYS = {
    "traced": ("m.ptl", {"how": "trace"}),
    "scripted": ("m.ptl", {"how": "script"}),
    "plain": ("m.ptl", {"optimize": False}),
    "plain and scripted": ("m.pt", {"optimize": False, "how": "script", "target": "full:2.1.0"}),
    "pte": ("m.pte", {"optimize": False}),
}


@pytest.mark.parametrize("way", ["traced", "plain", "pte"])
def test_a_tensor_that_no_call_reads_is_not_shipped(way, tmp_path):
    name, options = WAYS[way]
    assert (
        export(Unused(), (X,), tmp_path / name, runtime="host", probe=False, **options).size < DATA.nbytes / 2
    )


@pytest.mark.parametrize(
    ("kind", "way"),
    [(kind, way) for kind in MODELS for way in WAYS if kind != "closure" or "scripted" not in way],
)
def test_a_slice_ships_without_the_rest_of_its_storage(kind, way, tmp_path):
    if (kind, way) == ("list", "plain and scripted") and installed("torch") < (2, 7):
        pytest.skip("torch 2.3 refuses this, as docs/export.md says")
    (name, options), model = WAYS[way], MODELS[kind]()
    report = export(model, (X,), tmp_path / name, runtime="host", probe=False, **options)
    assert DATA[777].numpy().tobytes() not in report.path.read_bytes() and report.size < DATA.nbytes / 2
    with Module.load(report.path, target=report.target, runtime="host") as file:
        torch.testing.assert_close(file(-X), model(-X))


class Chatty(nn.Module):
    REGISTRY: torch.jit.Final[str] = "Zebedee as a constant"

    def __init__(self):
        super().__init__()
        self.key, self.names, self.paths = "Zebedee's key", ["Zebedee"], {"data": ("/Zebedee", 1)}
        self.mode = "fast # not a comment"

    def forward(self, x):
        """Trained on Zebedee's
        records."""
        # Tuned by Zebedee, größer.
        unused = "Zebedee's 'other' name"  # noqa: F841
        if self.mode == "fast # not a comment" and x.size(0) > 2:  # Zebedee again
            raise ValueError("Too many rows.")
        return x / len(x)  # and Zebedee


@pytest.mark.parametrize("way", WAYS)
def test_comments_and_unused_strings_are_not_shipped(way, tmp_path):
    name, options = WAYS[way]
    report = export(Chatty(), (X,), tmp_path / name, runtime="host", probe=False, **options)
    assert b"Zebedee" not in report.path.read_bytes()
    if way != "pte":
        with zipfile.ZipFile(report.path) as archive:
            assert [name for name in archive.namelist() if b"Zebedee" in archive.read(name)] == []
    if "scripted" in way:
        with pytest.raises(torch.jit.Error, match=r'raise ValueError\("Too many rows."\)\s+~+ <--- HERE'):
            torch_internals.load(report.path)(DATA)
