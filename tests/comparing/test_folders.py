"""Folders of pictures and sound, and their labels."""

import re
import wave
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from pyjvm_torch import UsageError
from pyjvm_torch.comparing.data.labels import ClassNames, class_names_in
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
    with pytest.raises(UsageError, match="subfolder Sea_Lion.*none of the model's classes"):
        labels_in(tmp_path, ["dog", "seal"])


def by_folders(folder, names, old=abs, new=abs, **options):
    """Twelve classes. The files in the subfolder with the key `n` have the class `n`."""
    write(folder, *(f"{name}/{number}.{copy}" for number, name in names.items() for copy in range(2)))
    return results_of(old, new, folder, preprocess=lambda path: torch.eye(12)[[int(path.stem)]], **options)


LETTERS = dict(enumerate("abcdefghijkl"))
NO_D = {number: name for number, name in LETTERS.items() if name != "d"}


def letter(result):
    return LETTERS[int(result.argmax())].upper()


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (LETTERS, {}),
        ({number: number for number in range(12)}, {}),
        ({2: "002", 10: "010"}, {}),
        (LETTERS, {"postprocess": torch.argmax}),
        (NO_D, {"postprocess": letter}),
    ],
)
def test_subfolders_that_tell_their_classes(tmp_path, names, options):
    assert by_folders(tmp_path, names, **options).accuracy == (1, 1)


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        (NO_D, {}, "11 subfolders .* 12 classes"),
        (NO_D, {"postprocess": torch.argmax}, "11 subfolders .* 12 classes"),
        (LETTERS, {"old": torch.argmax, "new": torch.argmax}, "unknown number of classes"),
        ({number: number + 1 for number in range(12)}, {}, "12/11.0 is 12, .* from 0 to 11"),
    ],
)
def test_subfolders_that_do_not_are_refused_unless_they_are_no_labels(tmp_path, names, options, cause):
    with pytest.raises(UsageError, match=f"{cause}.*labels=False"):
        by_folders(tmp_path, names, **options)
    assert by_folders(tmp_path, names, labels=False, **options).accuracy is None


def test_sorted_subfolders_label_only_an_output_with_as_many_classes(tmp_path):
    def model(x):
        return x, torch.ones(1, 11)

    report = by_folders(tmp_path, NO_D, model, lambda x: model(2 * x), max_accuracy_drop=0.5)
    assert "not measured" in report.failures[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.txt", "cat\r\ndog\r\n"),
        ("classes.json", '["cat", "dog"]'),
        ("classes.json", '{"1": "dog", "0": "cat"}'),
        ("labels.json", '{"dog": 1, "cat": 0}'),
        ("config.json", '{"num_labels": 2, "id2label": {"0": "cat", "1": "dog"}}'),
        ("config.txt", '{"shape": [1, 3], "names": {"0": "cat", "1": "dog"}}'),
    ],
)
def test_class_names_in_an_extra_file(name, content):
    others = {"classifier.json": b'{"version": 1}', "mean.json": b"[1, 2]"}
    assert class_names_in(others | {name: content.encode()}) == ["cat", "dog"]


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
