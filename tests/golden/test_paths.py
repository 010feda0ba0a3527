"""Where goldens go, so that no app ships one."""

from pathlib import Path

import pytest
import torch

from pyjvm_torch import export
from pyjvm_torch.errors import UsageError
from pyjvm_torch.golden import record, verify
from pyjvm_torch.golden.paths import MAGIC, golden_path, place_for_golden
from pyjvm_torch.llm.replies import replies_path
from tests.project.support import write

BUILD = """plugins { id 'com.android.application' }
android { sourceSets.main.assets.srcDirs += '../models' }"""
PROJECT = {"settings.gradle": "", "app/build.gradle": BUILD, "app/src/paid/a.txt": ""}
SHARED = {"app/build.gradle.kts": 'plugins { kotlin("multiplatform"); id("com.android.application") }'}
FLUTTER = {
    "pubspec.yaml": "flutter:\n  assets:\n    - ml/\n    - one/a.pte\n",
    "android/settings.gradle": "",
    "android/app/build.gradle": BUILD,
}


@pytest.mark.parametrize(
    ("files", "model", "golden"),
    [
        ({}, "app/src/main/assets/a.ptl", "app/src/androidTest/assets/a.golden"),
        (PROJECT, "app/src/main/assets/nets/a.pte", "app/src/androidTest/assets/nets/a.pte.golden"),
        (PROJECT, "app/src/paid/assets/a.ptl", "app/src/androidTestPaid/assets/a.golden"),
        (PROJECT, "app/src/main/res/raw/a.ptl", "app/src/androidTest/assets/a.golden"),
        (PROJECT, "app/src/main/res/raw-de/a.ptl", "app/src/androidTest/assets/raw-de/a.golden"),
        (PROJECT, "app/src/main/resources/nets/a.ptl", "app/src/androidTest/assets/nets/a.golden"),
        (PROJECT, "app/src/paid/ml/a.ptl", "app/src/androidTestPaid/assets/a.golden"),
        (SHARED, "app/src/commonMain/composeResources/f/a.ptl", "app/src/androidTest/assets/f/a.golden"),
        (SHARED, "app/src/androidMain/moko-resources/a.ptl", "app/src/androidTest/assets/a.golden"),
        (SHARED, "app/src/commonTest/resources/a.ptl", "app/src/commonTest/resources/a.golden"),
        (PROJECT, "app/src/test/resources/a.ptl", "app/src/test/resources/a.golden"),
        (PROJECT, "app/training/a.ptl", "app/training/a.golden"),
        ({}, "src/main/python/a.ptl", "src/main/python/a.golden"),
        (PROJECT, "models/a.ptl", "app/src/androidTest/assets/a.golden"),
        (FLUTTER, "ml/a.pte", "android/app/src/androidTest/assets/ml/a.pte.golden"),
        (FLUTTER, "one/a.pte", "one/a.pte.golden"),
        (PROJECT, "app/src/androidTest/assets/a.ptl", "app/src/androidTest/assets/a.golden"),
        (PROJECT, "app/src/main/assets/.staging/a.ptl", "app/src/main/assets/.staging/a.golden"),
        (PROJECT, "training/assets/a.ptl", "training/assets/a.golden"),
        (PROJECT | {"gradle/libs.versions.toml": "[broken"}, "a.ptl", "a.golden"),
    ],
)
def test_the_place_of_a_golden(tmp_path, monkeypatch, files, model, golden):
    monkeypatch.chdir(write(tmp_path, files))
    assert golden_path(model) == place_for_golden(model) == Path(golden)
    assert golden_path(tmp_path / model) == tmp_path / golden


def test_an_old_golden_is_found_until_it_is_written_again(tmp_path):
    model, x = tmp_path / "app/src/main/assets/a.ptl", torch.ones(1, 2)
    old, new = model.with_suffix(".golden"), tmp_path / "app/src/androidTest/assets/a.golden"
    export(torch.nn.Linear(2, 2), (x,), model, golden=old, runtime="host")
    verify(model, runtime="host")
    assert export(torch.nn.Linear(2, 2), (x,), model, runtime="host").golden == new
    verify(model, runtime="host")
    new.unlink()
    record(model, (x,), runtime="host")
    assert sorted(tmp_path.rglob("*.*")) == [new, model]


def test_a_language_models_replies_do_not_ship_either(tmp_path):
    found = replies_path(tmp_path / "src/main/assets/a.pte")
    assert found == tmp_path / "src/androidTest/assets/a.pte.replies.json"


def test_neither_of_two_goldens_is_lost(tmp_path):
    goldens = {f"src/{name}/assets/a.golden": MAGIC + name.encode() for name in ("main", "androidTest")}
    with pytest.raises(UsageError, match="two goldens that differ"):
        place_for_golden(write(tmp_path, goldens) / "src/main/assets/a.ptl")
    assert {name: (tmp_path / name).read_bytes() for name in goldens} == goldens
