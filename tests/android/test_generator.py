"""What `pyjvm-torch android` writes, replaces and leaves alone."""

import json
import re
import shutil
from pathlib import Path

import pytest

from pyjvm_torch import Error
from pyjvm_torch.android.codegen.app import App
from pyjvm_torch.cli import main
from pyjvm_torch.lint import check_app
from tests.android import models
from tests.plugin.projects import write

TEST = "src/androidTest/java/com/acme/app/ScaleGoldenTest.java"
MODEL = "src/androidTest/assets/scale.ptl"
GOLDEN = "src/androidTest/assets/scale.golden"
WRAPPER = "src/main/java/com/acme/app/ScaleModule.java"
BUILD = """
    plugins { id("com.android.application") }
    android {
        // namespace = "com.old"
        namespace = "com.acme.app"
    }
    dependencies { implementation("org.pytorch:pytorch_android_lite:1.13.1") }
    """


@pytest.fixture
def app(tmp_path):
    return write(
        tmp_path / "my app", {"build.gradle.kts": BUILD, "src/main/AndroidManifest.xml": "<manifest/>"}
    )


@pytest.fixture
def android(app, capsys):
    def run(*arguments, status=0, folder=app):
        code = main(["android", *map(str, arguments), "--app", str(folder)])
        text = "".join(capsys.readouterr())
        assert code == status, text
        return text

    return run


def state(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def test_an_existing_module_gets_tests_and_the_lines_for_its_target(android, app):
    before = state(app)
    text = android(models.scale())
    assert "needs these lines, for lite:1.13.1" in text
    assert 'proguardFiles("pyjvm-torch.pro")' in text
    assert before.items() <= state(app).items()
    assert not (app / "build.gradle").exists()
    assert (app / MODEL).read_bytes() == models.scale().read_bytes()
    assert (app / GOLDEN).read_bytes() == models.scale().with_suffix(".golden").read_bytes()
    assert "package com.acme.app;" in (app / TEST).read_text()


def test_the_lines_are_printed_until_they_are_added(android, app):
    lines = android(models.scale()).partition("lite:1.13.1:")[2].partition("To run the tests")[0]
    assert lines in android(models.scale()) and "org.pytorch" not in lines
    write(app, {"build.gradle.kts": BUILD + lines})
    assert "needs these lines" not in android(models.scale())
    assert "pytorch_android_lite:2.1.0" in android(models.scale(), "--target", "lite:2.1.0")


def test_the_lines_leave_the_apps_own_runner_and_test_libraries(android, app):
    assert "testInstrumentationRunner" in android(models.scale())
    own = """
        android.defaultConfig.testInstrumentationRunner = "com.acme.HiltRunner"
        dependencies { androidTestImplementation("androidx.test:runner:1.5.0") }
        """
    write(app, {"build.gradle.kts": BUILD + own})
    text = android(models.scale())
    assert "testInstrumentationRunner" not in text and "test:runner" not in text and "ext:junit" in text


def test_a_target_that_gradle_does_not_name_is_remembered(android, app):
    write(app, {"build.gradle.kts": BUILD.replace("org.pytorch", "other")})
    model = models.scale(name="scale.pt", target="full:1.13.1")
    android(model, "--target", "full:1.13.1")
    assert "Module.load(" in (app / TEST).read_text().replace("LiteModuleLoader.load(", "")
    android(model, "--check")


def test_a_new_project_is_whole_and_passes_the_lint(android, tmp_path):
    project = tmp_path / "new"
    text = android(models.scale(), "--kotlin", "--target", "lite:1.13.1", folder=project)
    assert "gradle wrapper --gradle-version 9.6.0" in text
    # From AGP 9 on, a second Kotlin plugin is an error.
    assert re.findall(r'id\("(.+)"\) version "9', (project / "build.gradle").read_text()) == [
        "com.android.application"
    ]
    assert "google()" in (project / "settings.gradle").read_text()
    # The project only runs tests, so Google Play's rule on page sizes does not stop it.
    findings = [(each.code, each.severity) for report in check_app(project) for each in report.findings]
    assert findings == [("page-size", "warning")]
    before = state(project)
    android(models.scale(), folder=project)
    assert state(project) == before

    (project / "build.gradle").rename(project / "build.gradle.kts")
    android(models.scale(), folder=project)
    assert not (project / "build.gradle").exists()


def test_a_second_run_changes_nothing(android, app):
    android(models.scale(), "--wrapper")
    before = state(app)
    assert "up to date" in android(models.scale(), "--wrapper")
    assert "up to date" in android(models.scale(), "--check")
    assert state(app) == before


def test_check_fails_on_stale_output_and_writes_nothing(android, app):
    assert "missing" in android(models.scale(), "--check", status=1)
    assert not (app / "src" / "androidTest").exists()
    android(models.scale(), "--wrapper")
    before = state(app)
    assert f"stale: {app / WRAPPER}" in android(models.pair(), "--check", status=1)
    assert state(app) == before
    android(models.pair())
    assert "ForwardResult forward(" in (app / WRAPPER).read_text()
    android(models.pair(), "--check")


def test_a_swapped_asset_is_stale_and_is_kept(android, app):
    android(models.scale())
    shutil.copy(models.scale(3.0), app / MODEL)
    android(models.scale(), "--check", status=1)
    android(models.scale(), status=1)
    assert (app / MODEL).read_bytes() == models.scale(3.0).read_bytes()


def test_an_edited_file_is_never_overwritten_or_removed(android, app):
    android(models.scale(), "--wrapper")
    for name in (TEST, WRAPPER):
        (app / name).write_text("// mine")
    assert "kept your edits" in android(models.scale())
    android(models.scale(), "--check")
    assert WRAPPER in android(models.pair(), "--kotlin", status=1)
    android(models.pair(), "--check", status=1)
    assert (app / TEST).read_text() == (app / WRAPPER).read_text() == "// mine"


def test_a_file_that_was_there_first_is_never_overwritten(android, app):
    write(app, {"pyjvm-torch.pro": "# mine"})
    android(models.scale(), status=1)
    assert (app / "pyjvm-torch.pro").read_text() == "# mine"


def test_windows_line_ends_are_no_edit(android, app):
    android(models.scale(), "--wrapper")
    for name in (TEST, WRAPPER, "pyjvm-torch.json"):
        (app / name).write_bytes((app / name).read_bytes().replace(b"\n", b"\r\n"))
    assert "kept" not in android(models.scale())
    assert f"updated: {app / WRAPPER}" in android(models.pair())


def test_another_language_replaces_the_test_and_spares_other_models(android, app):
    android(models.scale(), models.scale(name="Scale!.ptl"), "--wrapper")
    android(models.scale(), "--kotlin", "--no-wrapper")
    names = {path.name for path in app.glob("src/*/java/com/acme/app/*")}
    assert names == {"ScaleGoldenTest.kt", "Scale2GoldenTest.java", "Scale2Module.java"}


def test_a_shipped_model_is_tested_where_it_is(android, app):
    android(models.scale())
    shipped = app / "src/main/assets/nets/v2.ptl"
    shipped.parent.mkdir(parents=True)
    shutil.copy(models.scale(), shipped)
    android(models.scale())
    assert [path.name for path in app.glob("src/androidTest/assets/**/*.*")] == ["v2.golden"]
    assert 'MODEL = "nets/v2.ptl"' in (app / TEST).read_text()
    assert "getTargetContext()" in (app / TEST).read_text()

    # Named by its place in the app, it is the same model, with the golden that the app now has.
    before = state(app)
    android(shipped)
    assert state(app) == before


def test_a_model_that_ships_through_a_linked_folder_counts_as_shipped(app, tmp_path):
    (tmp_path / "ml").mkdir()
    model = Path(shutil.copy(models.scale(), tmp_path / "ml" / "v2.ptl"))
    (app / "src/main/assets").mkdir(parents=True, exist_ok=True)
    (app / "src/main/assets/nets").symlink_to(tmp_path / "ml")
    assert [each.name for each in App(app).shipped_assets().copies_of(model)] == ["nets/v2.ptl"]


def test_shipped_models_of_one_name_each_keep_their_test(android, app):
    for folder, model in {"small": models.scale(), "large": models.scale(3.0)}.items():
        (app / "src/main/assets" / folder).mkdir(parents=True)
        shutil.copy(model, app / "src/main/assets" / folder)
        android(model)
    assert 'MODEL = "small/scale.ptl"' in (app / TEST).read_text()
    assert 'MODEL = "large/scale.ptl"' in (app / TEST.replace("Scale", "Scale2")).read_text()
    android(models.scale(3.0), models.scale(), "--check")


@pytest.mark.parametrize("place", [MODEL, "src/main/assets/scale.ptl"])
@pytest.mark.parametrize(("language", "suffix"), [("--no-kotlin", ".java"), ("--kotlin", ".kt")])
def test_check_fails_while_a_test_loads_a_model_that_is_gone(android, app, place, language, suffix):
    (app / place).parent.mkdir(parents=True)
    shutil.copy(models.scale(), app / place)
    other = models.scale(3.0, name="other.ptl")
    android(models.scale(), other, language)
    android(other, "--check")

    (app / place).unlink()
    test = (app / TEST).with_suffix(suffix)
    assert f"{test} was written for scale.ptl, which has since been moved" in android(
        other, "--check", status=1
    )
    assert "Delete the test" in android(other)

    test.unlink()
    android(other, "--check")


def test_another_build_under_a_shipped_name_is_refused(android, app):
    (app / "src/main/assets").mkdir()
    shutil.copy(models.scale(3.0), app / "src/main/assets")
    assert "another build" in android(models.scale(), status=1)


def test_files_that_are_given_in_place_are_not_removed(android, app):
    android(models.scale())
    before = state(app)
    android(app / MODEL)
    assert state(app) == before


def test_the_suite_for_an_older_release_has_what_that_release_can_run(android, app, monkeypatch):
    def generate(folder, target):
        raise Error("1 of 35 assets could not be generated.", "Correct it.")

    monkeypatch.setattr("pyjvm_torch.assets.generate", generate)
    suite = ["--suite", "--catalogue", models.pair().parent]
    android(*suite, "--target", "lite:2.1.0", status=1)
    assert "will fail on lite:1.13.1" in android(*suite)
    assert (app / MODEL).exists()
    assert not any("LitePyTorchAndroid" in path.read_text() for path in app.rglob("*.java"))


def test_bad_input_writes_nothing(android, app, tmp_path):
    before = state(app)
    lone = shutil.copy(models.scale(), tmp_path)
    assert "record" in android(lone, status=1)
    assert "another build" in android(lone, "--golden", models.scale(3.0).parent, status=1)
    assert "Nothing was written" in android(models.scale(), "--target", "lite:1.9.0", status=1)
    assert "Two models" in android(models.scale(), models.scale(3.0), status=2)
    assert "not a Java package" in android(models.scale(), "--package", "a.class", status=2)
    assert "not a Java package" in android(models.scale(), "--package", "../x", status=2)
    assert str(app) in android(models.scale(), folder=app.parent, status=2)
    assert "among a module's sources" in android(models.scale(), folder=app / "src/main", status=2)
    android(tmp_path / "absent.ptl", status=2)
    android(status=2)
    assert state(app) == before


def test_a_later_run_does_not_take_another_models_golden(android, app, tmp_path):
    android(models.scale())
    before = state(app)
    other = shutil.copy(models.scale(3.0), tmp_path / "scale.pt")
    golden = models.scale(3.0).with_suffix(".golden")
    assert TEST in android(other, "--golden", golden, status=2)
    assert state(app) == before

    (app / TEST).unlink()
    android(other, "--golden", golden)
    assert (app / GOLDEN).read_bytes() == golden.read_bytes()


@pytest.mark.parametrize(
    "damage", ["<<<<<<< HEAD", "[]", '{"version": 2}', {"../outside": {"owner": "scale.ptl", "sha256": ""}}]
)
def test_a_damaged_list_of_files_is_refused(android, app, damage):
    if isinstance(damage, dict):
        damage = json.dumps({"version": 1, "options": {"models": {}}, "files": damage})
    (app / "pyjvm-torch.json").write_text(damage)
    assert "pyjvm-torch.json is " in android(models.scale(), status=2)


def test_a_list_of_files_of_version_1_still_opens(android, app):
    old = "old"
    digest = "cba06b5736faf67e54b07b561eae94395e774c517a7d910a54369e1263ccfbd4"
    stored = {
        "version": 1,
        "options": {"package": "com.acme.app", "models": {"scale.ptl": {"class": "Scale", "wrapper": True}}},
        "files": {TEST: {"owner": "scale.ptl", "sha256": digest}},
    }
    write(app, {"pyjvm-torch.json": json.dumps(stored), TEST: old})
    assert f"updated: {app / TEST}" in android(models.scale())
    assert (app / WRAPPER).exists()


def test_a_folder_is_no_model(android):
    assert "is a folder" in android(".", status=2)


def test_check_names_a_mistyped_folder(android, tmp_path):
    assert "There is no folder at" in android(models.scale(), "--check", status=1, folder=tmp_path / "ap")
