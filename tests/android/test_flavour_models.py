"""Device tests and `verify` for models that only some variants of an app ship."""

import json
import shutil

import pytest

from pyjvm_torch.cli import main
from pyjvm_torch.golden import golden_path
from tests.android import models
from tests.plugin.projects import run_pytest, write

BUILD = """
    plugins { id("com.android.application") }
    android {
        namespace = "com.acme"
        compileSdk = 35
        defaultConfig { minSdk = 26; targetSdk = 35 }
        flavorDimensions += "tier"
        productFlavors { create("free"); create("paid") }
    }
    dependencies { implementation("org.pytorch:pytorch_android_lite:2.1.0") }
    """


@pytest.fixture
def app(tmp_path):
    return write(tmp_path / "app", {"build.gradle.kts": BUILD, "src/main/AndroidManifest.xml": "<manifest/>"})


@pytest.fixture
def command(capsys):
    def run(*arguments, status=0):
        code = main(list(map(str, arguments)))
        text = "".join(capsys.readouterr())
        assert code == status, text
        return text

    return run


def ship(app, source_set, factor, name="scale.ptl", *, with_golden=True):
    model = app / "src" / source_set / "assets" / name
    pairs = [(models.scale(factor), model), (golden_path(models.scale(factor)), golden_path(model))]
    for source, place in pairs[: 1 + with_golden]:
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, place)
    return model


def places(app, pattern):
    return sorted(f"{path.relative_to(app).parts[1]}/{path.name}" for path in app.rglob(pattern))


def test_each_variant_runs_the_tests_of_its_own_models(app, command):
    shipped = [ship(app, "free", 2.0), ship(app, "paid", 3.0), ship(app, "paid", 4.0, "pro.ptl")]
    command("android", *shipped, "--app", app)
    for model in shipped:
        command("android", model, "--app", app, "--check")

    write(app, {"pytest.ini": "[pytest]\npyjvm_app = ."})
    for variant, tests in {"freeDebug": ["Scale"], "paidDebug": ["Scale2", "Pro"]}.items():
        result = run_pytest(app, "-o", f"pyjvm_variant={variant}")
        assert result.outcomes == {f"{each}GoldenTest.matchesGolden": "passed" for each in tests}, result.text


@pytest.mark.parametrize(
    ("lower", "higher"),
    [("main", "paid"), ("main", "release"), ("main", "undeclared"), ("paid", "paidRelease")],
)
def test_a_file_that_replaces_a_model_in_some_variant_needs_a_golden(app, command, lower, higher):
    android = "android", ship(app, lower, 2.0), "--app", app
    command(*android)
    ship(app, higher, 2.0, with_golden=False)
    command(*android, "--check")

    override = ship(app, higher, 3.0, with_golden=False)
    assert str(override) in command(*android, "--check", status=1)
    assert f"FAILED {override}" in command("verify", app, status=1)

    ship(app, higher, 3.0)
    command(*android)
    command(*android, "--check")
    assert "2 passed, 0 failed" in command("verify", app)


@pytest.mark.parametrize("has_copy_of_main", [False, True])
def test_a_golden_that_a_flavour_left_behind_is_found(app, command, has_copy_of_main):
    android = "android", ship(app, "main", 2.0), "--app", app
    override = ship(app, "paid", 3.0)
    command(*android)
    shutil.rmtree(app / "src/androidTestPaid/java")
    override.unlink()
    if has_copy_of_main:
        ship(app, "paid", 2.0, with_golden=False)

    left_over = app / "src/androidTestPaid/assets/scale.golden"
    assert f"paidDebug would read {left_over}" in command(*android, "--check", status=1)
    left_over.unlink()
    command(*android, "--check")


def test_another_flavours_model_of_the_same_name_is_left_alone(app, command):
    ship(app, "paid", 3.0, with_golden=False)
    command("android", ship(app, "free", 2.0), "--app", app)
    assert places(app, "*GoldenTest.java") == ["androidTestFree/ScaleGoldenTest.java"]


def test_each_flavour_with_a_copy_of_the_model_gets_a_test(app, command):
    command("android", models.scale(2.0), "--app", app)
    for flavour in ("free", "paid"):
        ship(app, flavour, 2.0, with_golden=False)
    command("android", models.scale(2.0), "--app", app, "--wrapper")
    command("android", models.scale(2.0), "--app", app, "--check")
    assert places(app, "*.golden") == ["androidTestFree/scale.golden", "androidTestPaid/scale.golden"]
    assert places(app, "*Module.java") == ["main/ScaleModule.java"]


def test_a_test_follows_its_model_into_a_flavour_and_back(app, command):
    model = ship(app, "main", 2.0, with_golden=False)
    command("android", models.scale(2.0), "--app", app)
    for source_set, tests in [("paid", "androidTestPaid"), ("main", "androidTest")]:
        model.unlink()
        model = ship(app, source_set, 2.0, with_golden=False)
        command("android", models.scale(2.0), "--app", app)
        assert places(app, "*GoldenTest.java") == [f"{tests}/ScaleGoldenTest.java"]
        assert places(app, "*.golden") == [f"{tests}/scale.golden"]


def test_a_record_that_names_no_source_sets_gets_its_tests_moved(app, command):
    model = ship(app, "main", 2.0, with_golden=False)
    command("android", models.scale(2.0), "--app", app)
    assert json.loads((app / "pyjvm-torch.json").read_text())["options"]["models"] == {
        "scale.ptl": {"asset": "scale.ptl", "class": "Scale"}
    }
    model.unlink()
    # Its only golden is the one among the tests of all variants.
    command("android", ship(app, "paid", 2.0, with_golden=False), "--app", app)
    assert places(app, "*GoldenTest.java") == ["androidTestPaid/ScaleGoldenTest.java"]
    assert (app / "src/androidTestPaid/assets/scale.golden").read_bytes() == golden_path(
        models.scale(2.0)
    ).read_bytes()


def test_verify_finds_every_model_that_an_app_ships(app, command):
    assert "no Gradle module that ships a model" in command("verify", app, status=2)
    ship(app, "main", 2.0, "nets/small.ptl")
    ship(app, "paid", 3.0)
    write(app, {"src/main/assets/labels.txt": "cat", "src/test/assets/broken.ptl": "for a test"})
    assert "2 passed, 0 failed" in command("verify", app.parent)
