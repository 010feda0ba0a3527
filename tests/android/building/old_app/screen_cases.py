"""Copied to a test file, and run by test_old_app.py."""

import pytest

from pyjvm_torch import jclass


def test_wait_outlasts_threads_that_sleep_and_start_others(pyjvm_android):
    screen = pyjvm_android.launch(extras={"number": 7})
    screen.find("slow").click()
    assert screen.find("status").text == "ready7"
    screen.wait()
    assert screen.find("status").text == "done"


def test_waits_end_with_what_is_on_the_screen(pyjvm_android):
    screen = pyjvm_android.launch()
    screen.find("slow").click()
    with pytest.raises(AssertionError, match="still at work after 0 s"):
        screen.wait(timeout=0)
    with pytest.raises(AssertionError, match="(?s)still false.*TextView id='status'"):
        screen.wait_until(lambda: False, timeout=0)
    assert screen.wait_until(lambda: screen.find(text="done")).is_shown


def test_a_dialog_covers_its_activity(pyjvm_android):
    screen = pyjvm_android.launch()
    (ask := screen.find("ask")).click()
    with pytest.raises(AssertionError, match="behind another window"):
        ask.click()
    screen.back()
    ask.click()
    screen.find(text="Yes").click()
    assert screen.find("status").text == "agreed"


def test_the_screen_follows_the_app_there_and_back(pyjvm_android):
    screen = pyjvm_android.launch()
    screen.find("next").click()
    screen.back()
    assert screen.find("status").text == "cancelled"
    screen.find("next").click()
    (name := screen.find(text="Name")).type("x")
    name.clear()
    name.type("Zo")
    name.type("ë")
    screen.find("done").click()
    assert screen.find("status").text == "Zoë"


def test_a_file_is_picked(pyjvm_android, tmp_path):
    (tmp_path / "a photo").write_text("pixels")
    screen = pyjvm_android.launch()
    with pytest.raises(AssertionError, match="has not asked"):
        screen.pick(tmp_path / "a photo")
    screen.find("photo").click()
    screen.pick(tmp_path / "a photo")
    assert screen.find("status").text == "pixels"


def test_a_finger_draws(pyjvm_android):
    screen = pyjvm_android.launch()
    screen.find("pad").drag((0, 0), (0.5, 0.5), (1, 0))
    assert screen.find(text=" 0 5 10 10").is_enabled


def test_qualifiers_and_permissions(pyjvm_android):
    screen = pyjvm_android.launch("NameActivity", qualifiers="w640dp-h360dp-land", permissions=["CAMERA"])
    assert screen.find("done").text == "wide"
    assert pyjvm_android.context.checkSelfPermission("android.permission.CAMERA") == 0


def test_content_providers_start(pyjvm_android):
    assert jclass("old.core.Starter").greeting == "from core"


def test_mistakes_are_named(pyjvm_android):
    with pytest.raises(ValueError, match="no single activity called 'Other'.*old.app.NameActivity"):
        pyjvm_android.launch("Other")
    screen = pyjvm_android.launch()
    with pytest.raises(AssertionError, match="(?s)No view has id 'slwo'.*Button id='slow'"):
        screen.find("slwo")
    with pytest.raises(AssertionError, match="is hidden"):
        screen.find("hidden").click()
    with pytest.raises(AssertionError, match="takes no text"):
        screen.find("status").type("x")


def test_fails_on_screen(pyjvm_android):
    assert pyjvm_android.launch().find("status").text == "another text"


def test_crashes_in_the_background(pyjvm_android):
    screen = pyjvm_android.launch()
    screen.find("crash").click()
    screen.wait()


def test_needs_the_lost_library(pyjvm_android):
    pyjvm_android.launch("FancyActivity")


def test_reads_a_computed_field(pyjvm_android):
    jclass("old.app.Settings").builtAt()


def test_reads_a_plain_field_beside_computed_ones(pyjvm_android):
    assert jclass("old.app.Settings").size() == 32


def test_reads_a_computed_field_and_hides_the_error(pyjvm_android):
    assert jclass("old.app.Settings").key() == "none"
