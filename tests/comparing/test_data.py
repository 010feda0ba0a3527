import gc
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from pyjvm_torch import UsageError, torch_internals
from pyjvm_torch.calls.call import Example
from pyjvm_torch.comparing import Sample
from tests.comparing.support import PICTURES, results_of, save

QUICK = "old.ptl new.ptl --layers 0 --no-cost --data"
RIGHT = PICTURES[0].numpy()


def write(name, content):
    return lambda: Path("data", name).write_bytes(content)


BAD_DATA = {
    "shape": (lambda: np.save("data/x.npy", RIGHT[:, :2]), "x.npy (float32[1, 2, 16, 16])", "3 channels"),
    "dtype": (lambda: np.save("data/x.npy", RIGHT.astype(float)), "x.npy (float64[1, 3, 16, 16])", "type"),
    "strings": (lambda: np.save("data/x.npy", np.array(["a"])), "x.npy", "<U1"),
    "pickled": (lambda: np.save("data/x.npy", np.array([{}])), "x.npy", "pickled"),
    "pickled in a zip": (lambda: np.savez("data/x.npz", np.array([{}])), "x.npz", "pickled"),
    "too many arrays": (lambda: np.savez("data/x.npz", RIGHT, RIGHT), "x.npz", "argument"),
    "empty file": (write("x.npy", b""), "x.npy", "Cannot read"),
    "cut short": (lambda: write("x.npy", Path("data/0.npy").read_bytes()[:-9])(), "x.npy", "Cannot read"),
    "no zip": (write("x.npz", b"text"), "x.npz", "Cannot read"),
    "label out of range": (write("labels.csv", b"3,10"), "3.npy", "from 0 to 9"),
    "label for no file": (write("labels.csv", b"3,1\nlost.npy,1"), "labels.csv:2", "lost.npy"),
    "label in words": (write("labels.csv", b"3.npy,cat"), "labels.csv:1", "number of its class"),
    "labels in UTF-16": (write("labels.csv", "3,1".encode("utf-16")), "labels.csv", "UTF-8"),
}


@pytest.mark.parametrize(("spoil", "file", "cause"), BAD_DATA.values(), ids=BAD_DATA)
def test_bad_data_names_the_file_and_the_cause(cli, spoil, file, cause):
    spoil()
    printed = cli(f"{QUICK} data", 2)
    assert file in printed and cause in printed and len(printed) < 700


def test_no_data(cli):
    Path("empty").mkdir()
    assert "empty holds no .npy" in cli(f"{QUICK} empty", 2)
    assert "no data at absent" in cli(f"{QUICK} absent", 2)
    assert "old.ptl is not a pyjvm-torch golden" in cli(f"{QUICK} old.ptl", 2)
    with pytest.raises(UsageError, match="holds no call"):
        results_of(abs, abs, iter([]))


def test_files_as_users_save_them(cli):
    Path("other/çat").mkdir(parents=True)
    with Path("other/çat/A.NPY").open("wb") as file:
        np.save(file, np.asfortranarray(RIGHT).astype(">f4"))
    np.savez_compressed("other/b.npz", x=RIGHT, label=3)
    Path("other/._b.npz").write_text("macOS")
    Path("other/Labels.CSV").write_bytes("\ufefffile,class\r\nçat\\A.NPY, 3\r\n\r\n".encode())
    found = cli(f"{QUICK} other --json")
    assert found["calls"] == 2 and found["accuracy"]["old"] in (0, 1)
    assert len({round(each["largest_error"], 4) for each in found["outputs"][0]["worst"]}) == 1


def test_a_function_on_the_command_line(cli):
    Path("photos.py").write_text(
        "import torch\n"
        "def good():\n    print('loading')\n    yield torch.ones(1, 3, 16, 16), 2\n"
        "def bad():\n    yield 1 / 0\n"
    )
    assert cli(f"{QUICK} photos.py:good --json")["accuracy"] is not None
    assert "photos.py:bad fails: ZeroDivisionError" in cli(f"{QUICK} photos.py:bad", 2)
    assert "defines no absent" in cli(f"{QUICK} photos.py:absent", 2)


class Recorder(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("seen", torch.zeros(1))

    def forward(self, ids, mask, gain: int = 1):
        self.seen = self.seen * 10 + (ids - mask) * gain
        return self.seen


def test_arrays_go_by_name_and_files_by_number(tmp_path):
    np.savez(tmp_path / "10.npz", gain=2, mask=np.float32([1]), ids=np.float32([4]))
    np.savez(tmp_path / "9.npz", np.float32([3]), np.float32([1]))
    old = save(torch_internals.script(Recorder()), tmp_path / "m.ptl")

    class Zero(nn.Module):
        def forward(self, *_):
            return torch.zeros(1)

    assert [
        (each.name, each.largest_error) for each in results_of(old, Zero(), tmp_path).outputs[0].worst
    ] == [
        ("10.npz", 26),
        ("9.npz", 2),
    ]
    np.savez(tmp_path / "11.npz", ids=np.float32([4]), msak=np.float32([1]))
    with pytest.raises(UsageError, match="11.npz holds ids, msak, and the model takes ids, mask, gain"):
        results_of(old, Zero(), tmp_path)


X, Y = torch.eye(4), torch.tensor([0, 1, 2, 0])
LABELLED = {
    "DataLoader": lambda: DataLoader(TensorDataset(X, Y), batch_size=3),
    "pairs": lambda: zip(X.numpy(), Y.tolist(), strict=True),
    "tuples of arguments": lambda: [((x,), y) for x, y in zip(X, Y, strict=True)],
    "dicts": lambda: [{"x": X, "labels": Y}],
    "samples": lambda: [Sample(X, label=[0, 1, 2, 0], name="all")],
}


@pytest.mark.parametrize("data", LABELLED.values(), ids=LABELLED)
def test_ways_to_give_labels(data):
    assert results_of(abs, lambda x: x.roll(1, -1), data).accuracy == (0.75, 0.25)


def test_inputs_are_not_kept():
    class Watched(nn.Module):
        def forward(self, x):
            return x + 1

    counts = []

    def data():
        for number in range(200):
            if number % 100 == 99:
                counts.append(
                    sum(type(each) is torch.Tensor and each.shape == (7, 11) for each in gc.get_objects())
                )
            yield torch.rand(7, 11)

    assert results_of(abs, Watched(), data).results.calls == 200
    assert max(counts) < 20


class Scaled(nn.Module):
    def forward(self, x, shift: float = 0.0, gain: float = 1.0):
        return (x + shift) * gain

    @torch.jit.export
    def twice(self, x):
        return 2 * x


class Silent(nn.Module):
    def forward(self, x, shift: float = 0.0, gain: float = 1.0):
        return 0 * x

    twice = forward


class InPlace(nn.Module):
    def forward(self, x, more: list[torch.Tensor], empty: list[int]):
        more.append(x.add_(1))
        return x * len(more)


def test_a_model_that_writes_to_its_inputs_leaves_the_other_its_own(tmp_path):
    path = save(torch_internals.script(InPlace()), tmp_path / "m.ptl")
    assert results_of(path, path, [(X, [X], [])], max_error=0).ok


class AppCall(NamedTuple):
    method: str
    inputs: tuple
    result: torch.Tensor


FORMS = {
    "a tensor": (X, [1]),
    "a tuple": ((X, 1.0, 3.0), [6]),
    "keywords": ({"gain": 3.0, "x": X}, [3]),
    "a list": ([(X,), {"x": X, "gain": 5.0}, Example("twice", X)], [5, 2]),
    "methods": ({"forward": [(X, 2.0)], "twice": X}, [3, 2]),
    "an app's calls": ((AppCall("twice", (X,), X), AppCall("forward", (X, 3.0), X)), [2, 4]),
}


@pytest.mark.parametrize(("data", "largest"), FORMS.values(), ids=FORMS)
def test_it_takes_what_export_takes(tmp_path, data, largest):
    for old in [Scaled(), save(torch_internals.script(Scaled()), tmp_path / "m.ptl")]:
        assert [each.largest_error for each in results_of(old, Silent(), data).outputs] == largest


@pytest.mark.parametrize(("data", "options"), [({"fwd": (X,)}, {}), ([X], {"method": "fwd"})])
def test_a_misspelt_method(data, options):
    with pytest.raises(UsageError, match="has no method fwd"):
        results_of(abs, abs, data, **options)
