"""An app's camera, microphone, sensors, pickers and Compose screens. project/cases.py has the cases."""

import re

import pytest
from PIL import Image

from pyjvm_torch.toolchain import android, java
from tests.plugin.projects import run_pytest

FAILING = {
    "DeviceTest.failsAfterACall": "expected:<1.0> but was:<0.0>",
    "test_fails_with_no_picture": "has no picture and so sent nothing. Call pyjvm_android.camera.show(path).",
    "test_fails_with_no_permission": "The app lacks the permission CAMERA.",
    "test_fails_on_a_sideways_picture": "> 1",
    "test_fails_with_no_sound": "has no sound and so sent nothing. Call pyjvm_android.microphone.play(path).",
    "test_fails_without_the_permission_to_record": "The app lacks the permission RECORD_AUDIO.",
    "test_fails_on_a_slow_listener": "accelerometer for a reading every 200 ms, and so got 1 in 10",
    "test_fails_on_a_slow_recording": "a reading every 20 ms, but those sent are 50 ms apart",
}


@pytest.fixture(scope="module")
def result(project):
    return run_pytest(project)


def assert_only_the_planted_faults_fail(result):
    failed = {name for name, outcome in result.outcomes.items() if outcome != "passed"}
    assert failed == set(FAILING), result.text
    assert len(result.outcomes) > 50


def test_only_the_planted_faults_fail(result):
    assert_only_the_planted_faults_fail(result)


@pytest.mark.parametrize("name", FAILING)
def test_a_failure_says_why(result, name):
    assert FAILING[name] in result.report(name)


@pytest.mark.parametrize(
    ("name", "size"),
    [("test_fails_on_a_sideways_picture", (640, 480)), ("DeviceTest.failsAfterACall", (9, 8))],
)
def test_a_failure_shows_the_last_image_that_the_model_got(result, name, size):
    path = result.cases[name].find("properties/property[@name='model_input']").get("value")
    with Image.open(path) as image:
        assert image.size == size
    assert re.search(
        rf"{re.escape(path)}\nforward got float32\[1, 3, {size[1]}, {size[0]}\], from 0", result.text
    )


@pytest.mark.acceptance
@pytest.mark.parametrize("level", [33, 34, 36])
def test_on_the_other_api_levels(project, level):
    if android.java_needed(level) > java.find().version:
        pytest.skip(f"API level {level} needs Java {android.java_needed(level)}; set JAVA_HOME")
    assert_only_the_planted_faults_fail(run_pytest(project, "-o", f"pyjvm_android_sdk={level}"))
