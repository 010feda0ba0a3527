"""A model that is written into an app gets that app's target."""

import pytest
import torch
from torch import nn

from pyjvm_torch import export
from pyjvm_torch.assets import generate
from pyjvm_torch.golden import record
from pyjvm_torch.project.destination_target import app_targets, preferred_target
from pyjvm_torch.targets import Target
from tests.project.support import write

APP = "plugins { id 'com.android.application' }\n"
LITE = "org.pytorch:pytorch_android_lite"


def app(*lines, more=""):
    return {
        "settings.gradle": "",
        "app/build.gradle": f"{APP}{more}\ndependencies {{\n{'; '.join(lines)}\n}}",
    }


PLAIN = app(f"implementation '{LITE}:1.13.1'", "implementation 'org.pytorch:executorch-android:1.1.0'")
FLAVOURS = app(
    f"freeImplementation '{LITE}:1.12.2'",
    f"paidImplementation '{LITE}:1.13.1'",
    more="android { productFlavors { free {}\npaid {} } }",
)
LIBRARY = app("implementation project(':ml')", f"implementation '{LITE}:1.13.1'") | {
    "ml/build.gradle": f"plugins {{ id 'com.android.library' }}\ndependencies {{ api '{LITE}:1.12.2' }}"
}
SNAPSHOT = app(f"implementation '{LITE}:1.13.0-SNAPSHOT'")
MAIN = "app/src/main/assets/a.ptl"


@pytest.mark.parametrize(
    ("files", "model", "target", "note"),
    [
        (PLAIN, MAIN, "lite:1.13.1", None),
        (PLAIN, "app/src/main/res/raw/a.pte", "executorch:1.1.0", None),
        (app("implementation 'org.pytorch:pytorch_android:1.13.1'"), MAIN, "full:1.13.1", None),
        (FLAVOURS, "app/src/paid/assets/a.ptl", "lite:1.13.1", None),
        (FLAVOURS, MAIN, "lite:1.12.2", "ships lite:1.13.1, and the file was checked only for lite:1.12.2"),
        (LIBRARY, "ml/src/main/assets/a.ptl", "lite:1.13.1", None),
        (SNAPSHOT, MAIN, "lite:1.13.1", "is not a release whose rules are known"),
        (app(f'implementation "{LITE}:${{fromGradle()}}"'), MAIN, "lite:2.1.0", "could not be worked out"),
        (app(), MAIN, "lite:2.1.0", "names no library of PyTorch Mobile"),
    ],
)
def test_the_target_and_its_note(tmp_path, files, model, target, note):
    path, is_pte = write(tmp_path, files | {model: ""}) / model, model.endswith(".pte")
    assert preferred_target(path, is_pte) == target
    found = app_targets(path, is_pte).note_on(Target.parse(target))
    assert note in found if note else found is None


def test_a_setting_counts_outside_an_app_and_where_the_build_leaves_doubt(tmp_path):
    for name, files, model, target in [
        ("outside", PLAIN, "training/a.ptl", "lite:1.12.2"),
        ("doubt", SNAPSHOT, MAIN, "lite:1.12.2"),
        ("certain", PLAIN, MAIN, "lite:1.13.1"),
    ]:
        (tmp_path / name).mkdir()
        assert preferred_target(write(tmp_path / name, files) / model, False, "lite:1.12.2") == target


def test_export_and_record_take_it_unless_another_is_named(tmp_path):
    path, model, inputs = write(tmp_path, PLAIN) / MAIN, nn.Tanh(), (torch.ones(2),)
    named = export(model, inputs, path, runtime="host", probe=False, target="lite:2.1.0")
    assert named.target == "lite:2.1.0" and "ships lite:1.13.1" in named.notes[0]
    report = export(model, inputs, path, runtime="host", probe=False)
    assert (report.target, report.notes) == ("lite:1.13.1", [])
    assert record(path, inputs, runtime="host", force=True).target == "lite:1.13.1"


ONLY_EXECUTORCH = app("implementation 'org.pytorch:executorch-android:1.3.1'")
DEFINITIONS = """
import torch
from pyjvm_torch import asset

@asset
def squash():
    return torch.nn.Tanh(), (torch.ones(2),)
"""


@pytest.mark.parametrize(
    ("files", "name"),
    [
        pytest.param(ONLY_EXECUTORCH, "squash.pte", marks=pytest.mark.needs("executorch")),
        (
            app(f"implementation '{LITE}:2.1.0'", "implementation 'org.pytorch:executorch-android:1.3.1'"),
            "squash.ptl",
        ),
    ],
)
def test_assets_get_a_format_that_the_app_can_load(files, name, tmp_path):
    root = write(tmp_path, files | {"models.py": DEFINITIONS})
    (outcome,) = generate(root / "app/src/main/assets", root / "models.py")
    assert outcome.path.name == name and outcome.path.is_file()
