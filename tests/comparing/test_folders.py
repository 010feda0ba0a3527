"""Folders of pictures and sound, and their labels."""

import re
import wave
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from pyjvm_torch import UsageError
from pyjvm_torch.comparing.data.labels import ClassNames
from pyjvm_torch.comparing.data.opening import open_data
from tests.comparing.support import results_of


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name, encoding="utf-8")


def labels_in(folder, class_names=()):
    return {
        each.name: each.label for each in open_data(folder, Path.read_bytes, ClassNames(class_names)).items
    }


def test_the_function_in_the_message_reads_a_folder_of_photos(cli):
    write(Path("photos"), "Thumbs.db", "cats/.DS_Store", "__MACOSX/cats/a.jpg", "cats/desktop.ini")
    for name in ["a.JPG", "b.png"]:
        Image.new("L", (30, 20), 200).save(f"photos/cats/{name}")
    line = "old.ptl new.ptl --layers 0 --no-cost --data photos"
    message = cli(line, 2)
    assert "--preprocess prepare.py:load" in message
    Path("prepare.py").write_text(message[message.index("import ") :])
    assert cli(f"{line} --preprocess prepare.py:load --json")["calls"] == 2
    write(Path("photos"), "notes.txt")
    assert re.search(
        "notes.txt: UnidentifiedImageError.*None", cli(f"{line} --preprocess prepare.py:load", 2)
    )
    assert "defines no absent" in cli(f"{line} --preprocess prepare.py:absent", 2)
    assert "Cannot import lost.py" in cli(f"{line} --preprocess lost.py:load", 2)


def test_the_function_in_the_message_reads_sound(tmp_path):
    with wave.open(str(tmp_path / "yes.wav"), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(np.int16([0, 16384, -8192]).tobytes())
    with pytest.raises(UsageError, match="preprocess=load") as raised:
        results_of(abs, abs, tmp_path)
    exec(str(raised.value)[str(raised.value).index("import ") :], names := {})
    assert results_of(torch.neg, torch.zeros_like, tmp_path, preprocess=names["load"]).largest_error == 0.5


def test_the_function_may_pass_over_a_file(tmp_path):
    write(tmp_path, "1.txt", "README")
    report = results_of(abs, abs, tmp_path, preprocess=lambda path: torch.ones(2) if path.suffix else None)
    assert report.results.calls == 1


def test_subfolders_give_labels(tmp_path):
    write(tmp_path, "dog/1.jpg", "Sea_Lion/more/2.jpg", "ant/.keep", ".cache/3.jpg")
    assert labels_in(tmp_path) == {"Sea_Lion/more/2.jpg": 0, "dog/1.jpg": 2}
    assert labels_in(tmp_path, ["Dog", "cat", "fox", "sea lion"]) == {
        "Sea_Lion/more/2.jpg": 3,
        "dog/1.jpg": 0,
    }
    assert set(labels_in(tmp_path, list("abcd")).values()) == {None}
    with pytest.raises(UsageError, match="subfolder Sea_Lion.*none of the model's classes"):
        labels_in(tmp_path, ["dog", "seal"])


def test_subfolders_that_are_no_classes_are_no_fault(tmp_path):
    write(tmp_path, "a/1", "b/1", "c/1")
    report = results_of(abs, abs, tmp_path, preprocess=lambda _: torch.ones(1, 2), min_agreement=1)
    assert report.ok and report.accuracy is None and "labels were not used" in str(report)


@pytest.mark.parametrize(
    "text",
    [
        "a/1.jpg,1\nb/é.jpg,0",
        "\ufefffile;class\r\n.\\A\\1.JPG;1,0\r\n;\r\nb\\e\u0301.jpg;0,0;\r\n",
        "My labels\n\nlabel,image,remark\nDog,1,\ncat,é.jpg,blurred",
    ],
)
def test_a_table_of_labels(tmp_path, text):
    write(tmp_path, "a/1.jpg", "b/é.jpg")
    (tmp_path / "labels.csv").write_bytes(text.encode())
    assert labels_in(tmp_path, ["cat", "dog"]) == {"a/1.jpg": 1, "b/é.jpg": 0}


def test_a_name_that_two_files_have(tmp_path):
    write(tmp_path, "a/1.jpg", "b/1.jpg")
    (tmp_path / "labels.csv").write_text("1.jpg,0")
    with pytest.raises(UsageError, match="labels.csv:1: 1.jpg could be a/1.jpg.*b/1.jpg"):
        labels_in(tmp_path)
