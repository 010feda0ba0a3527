"""An app's build steps and settings, with no JVM in this process."""

from pathlib import Path

import pytest

from pyjvm_torch.android.building import assembly
from pyjvm_torch.android.building.variant import Variant
from pyjvm_torch.errors import Error
from pyjvm_torch.lint import check_app
from pyjvm_torch.targets import EXECUTORCH_RELEASES
from pyjvm_torch.toolchain import java, tools
from tests.android.building.support import settings
from tests.lint.support import aar
from tests.plugin.projects import write
from tests.project import support

OLD_APP = Path(__file__).with_name("old_app")
ANDROID = 'xmlns:android="http://schemas.android.com/apk/res/android"'


def app(folder, more="", **files):
    build = f"plugins {{ id 'com.android.application' }}\nandroid {{ namespace 'demo' }}\n{more}"
    write(
        folder, {"settings.gradle": "", "app/build.gradle": build, "app/src/main/java/A.java": "class A {}"}
    )
    return write(folder / "app/src/main", files).parents[2]


@pytest.mark.parametrize(
    ("levels", "java_version", "expected"),
    [
        ("compileSdk 35; defaultConfig { targetSdk 34 }", 17, (34, 35)),
        ("compileSdk 29; defaultConfig { targetSdk 29 }", 17, (33, 33)),
        ("compileSdk 36", 17, (35, 36)),
        ("compileSdk 40", 21, (36, 36)),
        ("", 21, (35, 35)),
    ],
)
def test_the_api_level_is_the_nearest_that_runs(tmp_path, monkeypatch, levels, java_version, expected):
    monkeypatch.setattr(java, "find", lambda: java.Java(tmp_path, java_version, tmp_path))
    found = settings(app(tmp_path, f"android {{ {levels} }}"), pyjvm_app="app")
    assert (found.android_sdk, found.compile_sdk) == expected


def test_each_key_replaces_its_part_and_a_root_stands_for_its_app():
    usual = settings(OLD_APP, pyjvm_app=".")
    assert (str(usual.target), usual.dialect.version, usual.assets[-1].parent.name) == (
        "lite:1.13.1",
        "1.4.21",
        "free",
    )
    assert settings(OLD_APP, pyjvm_app="app", pyjvm_variant="paidRelease").assets[-1].parent.name == "paid"
    chosen = settings(
        OLD_APP,
        pyjvm_app="app",
        pyjvm_sources=["core/src"],
        pyjvm_assets=["core/src/main/assets"],
        pyjvm_classpath=["lib:own:1.0"],
        pyjvm_target="full:2.1.0",
        pyjvm_kotlin="2.2",
    )
    assert [path.name for path in chosen.sources] == ["Starter.java"]
    assert (str(chosen.target), chosen.dialect.version, len(chosen.assets)) == ("full:2.1.0", "2.2", 1)
    notations = [each.notation for each in chosen.request.requirements]
    assert "lib:own:1.0" in notations and "lost:widgets:1.0" not in notations


@pytest.mark.parametrize("key", ["pyjvm_sources", "pyjvm_assets"])
def test_the_target_is_the_apps_with_only_its_sources_or_assets(tmp_path, key):
    app(tmp_path, "dependencies { implementation 'org.pytorch:pytorch_android_lite:1.10.0' }")
    assert str(settings(tmp_path, **{key: ["app/src"]}).target) == "lite:1.10.0"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('dependencies { implementation "org.pytorch:pytorch_android:${pick()}" }', "in pyjvm_target"),
        ("android { sourceSets { test { java.srcDir pick() } } }", "folder of tests.*pyjvm_sources"),
    ],
)
def test_what_only_gradle_knows_is_refused_where_a_guess_could_pass(tmp_path, more, message):
    with pytest.raises(Error, match=f"build.gradle:3: .*{message}"):
        settings(app(tmp_path, more), pyjvm_app="app")


EXECUTORCH_AAR = aar({"jni/arm64-v8a/libexecutorch.so": ""})


@pytest.mark.parametrize(
    ("dependency", "files", "family", "release"),
    [
        ("files('libs/a.aar')", {"a.aar": EXECUTORCH_AAR}, "executorch", EXECUTORCH_RELEASES[-1]),
        ("fileTree('libs')", {"a.aar": aar({"jni/x86/libpytorch_jni.so": ""})}, "full", "2.1.0"),
        ("files('libs/executorch.aar')", {}, "executorch", EXECUTORCH_RELEASES[-1]),
        ("'org.pytorch:executorch-android:1.2.0-SNAPSHOT'", {}, "executorch", "1.2.0"),
        ("'org.pytorch:pytorch_android:1.4.0'", {}, "full", "1.9.0"),
    ],
    ids=["local", "a tree", "not fetched yet", "snapshot", "old"],
)
def test_pytest_and_check_let_the_same_release_stand_in(tmp_path, dependency, files, family, release):
    app(tmp_path, f"dependencies {{ implementation {dependency} }}", **{"assets/a.pte": ""})
    support.write(tmp_path / "app/libs", files)
    found = settings(tmp_path, pyjvm_app="app")
    assert str(found.target) == f"{family}:{release}"
    assert f"so {release} stands in" in found.target_warning
    (checked,) = {each.target for each in check_app(tmp_path) if each.target}
    assert (str(checked.family), checked.release) == (family, release)
    assert not settings(tmp_path, pyjvm_app="app", pyjvm_target="lite:2.1.0").target_warning


def test_a_switch_for_a_local_aar_counts_once_the_file_is_there(tmp_path):
    arms = (
        "if (local) implementation files('executorch.aar')\nelse api 'org.pytorch:executorch-android:1.2.0'"
    )
    found = settings(app(tmp_path, f"dependencies {{\n{arms}\n}}"), pyjvm_app="app")
    assert (str(found.target), found.target_warning) == ("executorch:1.2.0", "")
    (tmp_path / "app/executorch.aar").write_bytes(EXECUTORCH_AAR)
    with pytest.raises(Error, match="may use any of executorch:1.2.0, executorch:local"):
        settings(tmp_path, pyjvm_app="app")


def assemble(folder, run=tools.run):
    return assembly.assemble(Variant.at(folder), {}, sdk=35, compile_sdk=35, lacks_libraries=False, run=run)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "res/layout/main.xml",
            f'<View {ANDROID}\nandroid:tag="@string/gone"/>',
            "app/src/main/res/layout/main.xml:.*gone",
        ),
        (
            "res/values/stray.xml",
            '<resources>é\n<![CDATA[x]]>\n<id name="a"/>>\n<color name="b">no colour</color>;</resources>',
            "app/src/main/res/values/stray.xml:4: error",
        ),
        ("res/values/bad.xml", "<resources>\n<string>", "app/src/main/res/values/bad.xml.*error"),
        (
            "AndroidManifest.xml",
            "<manifest>\n<application>",
            "(?s)cannot be merged.*app/src/main/AndroidManifest.xml",
        ),
    ],
)
def test_an_error_names_the_users_file(tmp_path, name, text, message):
    with pytest.raises(Error, match=message) as caught:
        assemble(app(tmp_path, **{name: text}))
    assert "\tat " not in str(caught.value)


def test_a_class_is_in_the_namespace_and_the_package_is_the_application_id(tmp_path):
    manifest = f'<manifest {ANDROID}><application android:name=".App"/></manifest>'
    more = "android { defaultConfig { applicationId 'com.acme' } }"
    merged = assemble(app(tmp_path, more, **{"AndroidManifest.xml": manifest})).manifest.read_text()
    assert 'package="com.acme"' in merged and 'android:name="demo.App"' in merged


def test_a_new_text_is_linked_but_compiles_nothing(tmp_path):
    def with_text(text):
        return app(
            tmp_path, **{"res/values/a.xml": f'<resources><string name="a">{text}</string></resources>'}
        )

    first = assemble(with_text("one"))
    second = assemble(with_text("two"), run=lambda *_: pytest.fail("a compiler was started"))
    assert second.r_classes == first.r_classes
    assert b"two" in second.resources.read_bytes() and b"two" not in first.resources.read_bytes()
