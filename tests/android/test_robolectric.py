"""Android code under pytest, from JUnit and from Python."""

from pathlib import Path

import pytest
import torch

from pyjvm_torch import torch_internals
from tests.docs import ROOT, run_page
from tests.plugin.projects import copy, run_pytest, write

FAILING = {
    "FrameworkTest.exits": "System.exit(0) was called",
    "FrameworkTest.logsAndFails": "assertEquals(1, 2);",
    "KotlinTest.fails": ">   18 |         assertEquals(7, Rect(0, 0, 2, 3).area())",
    "MisuseTest.hasNoRunner": "only in a class with @RunWith(AndroidJUnit4.class)",
    "MisuseTest.OtherLevel.asksForIt": "Only the API level of pyjvm_android_sdk",
}


class AddOne(torch.nn.Module):
    def forward(self, x: int):
        return x + 1


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    project = copy(
        Path(__file__).with_name("android_project"), tmp_path_factory.mktemp("android") / "an app é"
    )
    (project / "image_cases.py").rename(project / "test_images.py")
    torch_internals.script(AddOne())._save_for_lite_interpreter(str(project / "assets" / "add_one.ptl"))
    return run_pytest(project)


def test_all_but_the_planted_failures_pass_and_the_process_ends(result):
    assert {name for name, outcome in result.outcomes.items() if outcome != "passed"} == set(FAILING), (
        result.text
    )
    assert len(result.outcomes) == 44
    assert result.status == 1
    assert " failed, " in result.text.splitlines()[-1]


@pytest.mark.parametrize("name", FAILING)
def test_a_failure_names_its_cause(result, name):
    assert FAILING[name] in result.report(name)
    assert "org.robolectric.internal" not in result.report(name)


def test_the_log_is_captured(result):
    assert "W/Camera: the lens cap is on" in result.output("FrameworkTest.logsAndFails")


MISTAKES = {
    "mean": ("floatArrayOf(0.485f, 0.456f, 0.406f)", "floatArrayOf(0f, 0f, 0f)"),
    "order": (
        "        return TensorImageUtils",
        """        for (y in 0 until SIZE) for (x in 0 until SIZE) {
            small.setPixel(x, y, Integer.reverseBytes(small.getPixel(x, y)) shr 8 or (255 shl 24))
        }
        return TensorImageUtils""",
    ),
}


@pytest.mark.acceptance
def test_the_classifier_agrees_with_python_and_mistakes_are_named(tmp_path):
    """Each mistake is planted in a copy in its own package, so that the Kotlin compiler runs once."""
    project = copy(ROOT / "examples" / "classifier", tmp_path)
    preprocessing = next(project.rglob("Preprocessing.kt")).read_text()
    test = (project / "tests" / "test_classifier.py").read_text().partition("def test_the_app_scores")[0]
    reaches_both = "class Both { @org.junit.Test fun a() { mean.Preprocessing; order.Preprocessing } }"
    files = {"app/src/Both.kt": reaches_both}
    for name, (right, wrong) in MISTAKES.items():
        files[f"app/src/{name}/Preprocessing.kt"] = preprocessing.replace(right, wrong).replace(
            "com.example.photos", name
        )
        files[f"tests/test_{name}.py"] = test.replace("com.example.photos", name).replace(
            "test_the", f"test_{name}"
        )
    result = run_pytest(write(project, files))

    mean, order = (f"test_{name}_app_feeds_the_model_what_python_does" for name in MISTAKES)
    assert [name for name, outcome in result.outcomes.items() if outcome != "passed"] == [mean, order], (
        result.text
    )
    assert len(result.outcomes) == 6
    assert "Likely cause (mean)" in result.report(mean)
    assert "Likely cause (channel order)" not in result.report(mean)
    assert "Likely cause (channel order)" in result.report(order)
    assert "Likely cause (mean)" not in result.report(order)


def test_the_manual(tmp_path):
    run_page("android.md", tmp_path)
