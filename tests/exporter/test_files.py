"""What an export may replace, and what its file gives away."""

import io
import pickle
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import pyjvm_torch
from pyjvm_torch.errors import UsageError
from pyjvm_torch.exporter import destination
from pyjvm_torch.golden import record, verify
from tests.exporter.models import Lambda, RareBranch

X = torch.tensor([[1.0, -2.0, 3.0, 4.0]])


def export_to(path, **settings):
    return pyjvm_torch.export(nn.Linear(4, 2), (X,), path, runtime="host", probe=False, **settings)


def written_by(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


CHECKPOINT = written_by(lambda file: torch.save({"w": torch.zeros(500)}, file))
ARRAYS = written_by(lambda file: np.savez(file, w=np.ones(3)))
NO_MODELS = {
    "train.py": b"print('train')\n",
    "weights.npz": ARRAYS,
    "weights.ptl": ARRAYS,
    "cut.npz": ARRAYS[:100],
    "best.pt": CHECKPOINT,
    "half_copied.pt": CHECKPOINT[:1000],
    "labels": b"cat\ndog\n",
    "notes.pte": b"to do\n",
    "notes.ptl": "to d\xf6\r\n".encode("utf-16"),
    "photo.pte": b"\x89PNG\r\n\x1a\n" + bytes(50),
    "state.pt": pickle.dumps({"epoch": 3}),
}


@pytest.mark.parametrize("name", NO_MODELS)
def test_a_file_that_is_no_model_is_kept(name, tmp_path):
    (tmp_path / name).write_bytes(NO_MODELS[name])
    with pytest.raises(UsageError, match="Choose another name"):
        export_to(tmp_path / name)
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {name: NO_MODELS[name]}


def test_replaced_files_keep_their_permissions(tmp_path):
    report = export_to(tmp_path / "m.ptl")
    report.path.chmod(0o600)
    report.golden.chmod(0o664)
    export_to(report.path)
    assert [each.stat().st_mode & 0o777 for each in (report.path, report.golden)] == [0o600, 0o664]


@pytest.mark.parametrize("name", ["m.ptl", "m.pt", "m.bin"])
def test_a_damaged_model_is_replaced(name, tmp_path):
    whole = export_to(tmp_path / name).path.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:-30], whole[:200] + bytes(50) + whole[250:]):
        (tmp_path / name).write_bytes(damaged)
        destination.check(tmp_path / name, tmp_path / "m.golden")
    verify(export_to(tmp_path / name).path, runtime="host")


@pytest.mark.parametrize("length", [None, 300], ids=["whole", "cut short"])
def test_a_snapshot_is_kept_and_an_exports_golden_is_not(length, path):
    golden = export_to(path).golden
    golden.write_bytes(golden.read_bytes()[:length])
    export_to(path).golden.unlink()
    record(path, (X,), runtime="host")
    golden.write_bytes(golden.read_bytes()[:length])
    before = path.read_bytes(), golden.read_bytes()
    with pytest.raises(UsageError, match="snapshot"):
        export_to(path)
    assert (path.read_bytes(), golden.read_bytes()) == before


@pytest.mark.parametrize(("other", "settings"), [("model.pt", {"target": "full:2.1.0"}), ("b.ptl", {})])
def test_another_models_golden_is_kept(other, settings, path):
    golden = export_to(path).golden
    with pytest.raises(UsageError, match=r"is the golden of .*model\.ptl"):
        export_to(path.with_name(other), golden=golden, **settings)
    verify(path, runtime="host")


def test_a_backup_of_the_model_has_no_claim_to_its_golden(path):
    path.with_name("backup.ptl").write_bytes(export_to(path).path.read_bytes())
    verify(export_to(path).path, runtime="host")


def test_links_are_written_through(tmp_path):
    shipped = export_to(tmp_path / "assets" / "m.ptl")
    before = shipped.path.read_bytes()
    for file in (shipped.path, shipped.golden):
        (tmp_path / file.name).symlink_to(file)
    export_to(tmp_path / "m.ptl")
    assert (tmp_path / "m.ptl").is_symlink() and (tmp_path / "m.golden").is_symlink()
    assert shipped.path.read_bytes() != before
    verify(shipped.path, runtime="host")


def test_two_writers_leave_a_matching_pair(path, monkeypatch):
    pairs = [(report.path.read_bytes(), report.golden.read_bytes()) for report in map(export_to, [path] * 2)]
    replace, first_is_in = Path.replace, threading.Event()
    second_is_done = threading.Event()

    def pausing(scratch, target):
        replace(scratch, target)
        if not first_is_in.is_set():
            first_is_in.set()
            # Without a lock, the second writer puts both of its files in during this pause.
            second_is_done.wait(0.3)

    def write(number):
        if number:
            first_is_in.wait()
        destination.write(path, pairs[number][0], path.with_suffix(".golden"), pairs[number][1])
        second_is_done.set()

    monkeypatch.setattr(Path, "replace", pausing)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(write, (0, 1)))
    assert (path.read_bytes(), path.with_suffix(".golden").read_bytes()) == pairs[1]


def test_the_next_export_removes_what_a_killed_one_left(path):
    path.with_name(".0123456789ab.partial").write_bytes(b"half a model")
    export_to(path)
    assert sorted(each.name for each in path.parent.iterdir()) == ["model.golden", "model.ptl"]


@pytest.mark.parametrize(
    "settings", [{}, {"optimize": False}, {"target": "full:2.1.0"}, {"target": "lite:1.10.0"}], ids=str
)
@pytest.mark.parametrize("inner", [Lambda(lambda _, x: x / len(x)), RareBranch()], ids=["traced", "scripted"])
def test_the_file_has_module_names_and_no_folders(inner, settings, export, path):
    export(nn.Sequential(inner).append(nn.Sequential()).apply(add_head), (X,), **settings)
    with zipfile.ZipFile(path) as archive:
        records = b"".join(map(archive.read, archive.namelist()))
    for folder in (Path(__file__).parents[2], Path(torch.__file__).parents[1], path.parent):
        assert str(folder).encode() not in records
    assert b"final_head" in records


def add_head(part):
    if isinstance(part, nn.Sequential) and not len(part):
        part.add_module("final_head", nn.Linear(4, 2))
