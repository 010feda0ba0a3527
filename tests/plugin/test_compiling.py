"""Compile errors, libraries, and where sources may be."""

import shutil
import zipfile

import pytest

from pyjvm_torch.errors import SetupError, UsageError
from pyjvm_torch.toolchain import android, jars, libraries
from pyjvm_torch.toolchain.javac import compile_java
from tests.plugin.projects import junit4, run_pytest, write


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    files = {
        "pytest.ini": "[pytest]\npyjvm_sources = src",
        "src/GoodTest.java": junit4("GoodTest", "Module module = null;", "import org.pytorch.*;"),
        "src/TypoTest.java": junit4("TypoTest", 'int x = "é";', "import org.pytorch.*;"),
        "src/HiddenTest.java": "class HiddenTest { @org.junit.Test public void runs() {} }",
        "src/PrivateTest.java": "class PrivateTest { @org.junit.jupiter.api.Test private void runs() {} }",
        "src/ReachingTest.java": junit4("ReachingTest", "new Helper();"),
        "src/Helper.java": "class Helper { Screen screen; }",
        "src/Screen.java": "class Screen { int layout = R.layout.main; }",
        "src/AndroidTest.java": junit4("AndroidTest", "Bitmap bitmap;", "import android.graphics.Bitmap;"),
        "src/WrongTest.kt": 'class WrongTest {\n  @org.junit.Test fun runs() { val x: Int = "s" }\n}',
        "src/debug/Flags.java": "public class Flags { public static boolean ON = true; }",
        "src/release/Flags.java": "public class Flags { public static boolean ON = false; }",
        "src/FlagsTest.java": junit4("FlagsTest", "assert Flags.ON;"),
        "src/Outer.java": "public class Outer { public static class Inner { public static int ONE = 1; } }",
        "test_reach.py": """
            from pyjvm_torch import jclass

            def test_broken(): jclass("Screen")
            def test_variant(): jclass("Flags")
            def test_nested(): assert jclass("Outer.Inner").ONE == jclass("Outer$Inner").ONE == 1
            def test_missing(): jclass("no.Such")
            def test_android(): jclass("android.graphics.Bitmap")
            def test_fixture(pyjvm_android): pass
            def test_assets(pyjvm_assets): pass
            """,
    }
    return run_pytest(write(tmp_path_factory.mktemp("broken"), files), "--continue-on-collection-errors")


def test_a_broken_file_fails_only_the_tests_that_reach_it(broken):
    assert broken.outcomes["GoodTest.runs"] == "passed", broken.text
    assert broken.status == 1


def test_a_nested_class_is_found_by_either_name(broken):
    assert broken.outcomes["test_nested"] == "passed", broken.text


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("src.TypoTest.java", ["src/TypoTest.java:4: error: Type mismatch", '>    4 |     int x = "é";']),
        ("src.WrongTest.kt", ["src/WrongTest.kt:2: error: "]),
        ("src.HiddenTest.java", ["must be public"]),
        ("src.PrivateTest.java", ["runs()' must not be private"]),
        (
            "src.ReachingTest.java",
            ["src/Screen.java:1: error", "ReachingTest.java -> Helper.java -> Screen.java"],
        ),
        ("src.AndroidTest.java", ["src/AndroidTest.java:1: error", "pyjvm_android_sdk = 35"]),
        ("test_broken", ["src/Screen.java:1: error", "made by the Android build"]),
        ("src.FlagsTest.java", ["Flags is declared in both src/debug/Flags.java and src/release/Flags.java"]),
        ("test_variant", ["Flags is declared in both", "one build variant"]),
        ("test_missing", ["No Java class 'no.Such'"]),
        ("test_android", ["pyjvm_android_sdk = 35"]),
        ("test_fixture", ["pyjvm_android_sdk = 35"]),
        ("test_assets", ["ini key pyjvm_assets"]),
    ],
)
def test_errors_name_the_place_and_the_fix(broken, name, texts):
    for text in texts:
        assert text in broken.report(name)


def jar_of(name, folder):
    source = f"package lib; public class {name} {{ public static int one() {{ return 1; }} }}"
    classes = compile_java([write(folder, {f"{name}.java": source}) / f"{name}.java"])
    with zipfile.ZipFile(folder / f"{name}.jar", "w") as jar:
        jar.write(classes / "lib" / f"{name}.class", f"lib/{name}.class")
    return folder / f"{name}.jar"


def publish(repository, name, packaging, content, dependency=""):
    """Adds lib:NAME:1.0 to a Maven repository."""
    needs = (
        f"<dependencies><dependency><groupId>lib</groupId><artifactId>{dependency}</artifactId>"
        "<version>[1.0]</version></dependency></dependencies>"
    )
    pom = (
        f"<project><groupId>lib</groupId><artifactId>{name}</artifactId><version>1.0</version>"
        f"<packaging>{packaging}</packaging>{needs if dependency else ''}</project>"
    )
    write(repository, {f"lib/{name}/1.0/{name}-1.0.pom": pom})
    (repository / f"lib/{name}/1.0/{name}-1.0.{packaging}").write_bytes(content)


def aar_of(path, classes, *bundled):
    with zipfile.ZipFile(path, "w") as aar:
        aar.write(classes, "classes.jar")
        for jar in bundled:
            aar.write(jar, f"libs/{jar.name}")
    return path


def test_sources_and_libraries_in_every_form(tmp_path):
    project, libs = tmp_path / "python", tmp_path / "python" / "my libs"
    jar_of("Plain", libs)
    aar_of(libs / "android.aar", jar_of("Packed", tmp_path), jar_of("Bundled", tmp_path))
    uses = "assert lib.Plain.one() + lib.Packed.one() + lib.Bundled.one() == 3; new org.json.JSONObject();"
    files = {
        "python/pyproject.toml": """
            [tool.pytest]
            testpaths = ["tests"]
            pyjvm_sources = ["../app/**/*Test.java", "../app/Lone.java", "tests"]
            pyjvm_classpath = ["my libs/*ar", "org.json:json:20231013 org.pytorch:pytorch_android_lite:2.1.0"]
            """,
        "app/deep/OutsideTest.java": junit4("OutsideTest", uses),
        "app/deep/AssertTest.java": junit4("AssertTest", 'assert false : "assertions are on";'),
        "app/Lone.java": "\ufeffpublic class Lone {\r\n  public static int two() { return 2; }\r\n}",
        "app/Unlisted.java": junit4("Unlisted"),
        "python/tests/build/InBuildTest.java": junit4("InBuildTest", header="package build;"),
        "python/tests/ignored/BrokenTest.java": junit4("BrokenTest", "broken"),
        "python/tests/conftest.py": """
            from pyjvm_torch import jclass

            collect_ignore = ["ignored"]
            assert jclass("Lone").two() == 2
            """,
    }
    write(tmp_path, files)
    result = run_pytest(project)
    assert result.outcomes == {
        "InBuildTest.runs": "passed",
        "AssertTest.runs": "failure",
        "OutsideTest.runs": "passed",
    }, result.text
    assert run_pytest(project, "--lf").outcomes == {"AssertTest.runs": "failure"}
    assert run_pytest(project, "-n", "2").outcomes == result.outcomes


@pytest.fixture
def repository(tmp_path, monkeypatch, serve_folder):
    monkeypatch.setenv("PYJVM_TORCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv(jars.MIRROR_VARIABLE, serve_folder(tmp_path / "maven"))
    return tmp_path / "maven"


def zipped(path, member):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, "content")
    return path


def test_a_coordinate_brings_its_dependencies_and_then_works_offline(repository, tmp_path, monkeypatch):
    publish(
        repository, "top", "aar", aar_of(tmp_path / "a", zipped(tmp_path / "b", "Top")).read_bytes(), "middle"
    )
    publish(repository, "middle", "jar", zipped(tmp_path / "b", "Middle").read_bytes(), "bottom")
    publish(repository, "bottom", "jar", zipped(tmp_path / "b", "Bottom").read_bytes())
    entries = libraries.resolve(["lib:top:1.0"])
    assert [zipfile.ZipFile(entry).namelist() for entry in entries] == [["Top"], ["Middle"], ["Bottom"]]
    repository.rename(tmp_path / "gone")
    assert libraries.resolve(["lib:top:1.0"]) == entries


def test_a_download_that_fails_says_why_and_is_not_kept(repository, tmp_path):
    whole = zipped(tmp_path / "b", "Top").read_bytes()
    publish(repository, "top", "jar", whole[:-30])
    with pytest.raises(SetupError, match="not a zip file"):
        libraries.resolve(["lib:top:1.0"])
    publish(repository, "top", "jar", whole, "absent")
    with pytest.raises(SetupError, match="absent.*not found"):
        libraries.resolve(["lib:top:1.0"])
    with pytest.raises(UsageError, match="no fixed version"):
        libraries.resolve(["lib:top:1.+"])


@pytest.mark.parametrize(
    "fetch", [android.androidx_test, lambda: libraries.resolve(["androidx.core:core:1.0.0"])]
)
def test_androidx_that_is_not_found_names_googles_repository(repository, fetch):
    with pytest.raises(SetupError, match=f'(?s)Google.*gradlew.*{jars.MIRROR_VARIABLE}="central ADDRESS"'):
        fetch()


def test_androidx_comes_from_a_second_repository(tmp_path, monkeypatch, serve_folder):
    for line, file in zip(
        (jars.PINS / "androidx.txt").read_text().splitlines(), jars.pinned("androidx"), strict=True
    ):
        group, name, version, *_ = jars.Artifact.parse(line.split()[0])
        folder = tmp_path.joinpath("google", *group.split("."), name, version)
        folder.mkdir(parents=True)
        shutil.copy(file, folder)
    monkeypatch.setenv("PYJVM_TORCH_CACHE", str(tmp_path / "cache"))
    addresses = [serve_folder(tmp_path / name) for name in ("central", "google")]
    monkeypatch.setenv(jars.MIRROR_VARIABLE, " ".join(addresses))
    fetched = jars.pinned("androidx")
    assert fetched[0].is_relative_to(tmp_path / "cache")
    monkeypatch.setenv(jars.MIRROR_VARIABLE, addresses[0])
    assert jars.pinned("androidx") == fetched
