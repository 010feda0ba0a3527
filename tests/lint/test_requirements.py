"""What AARs and Google Play ask of an app, and apps whose AAR is not a known release."""

import pytest

from pyjvm_torch.lint import check_app
from tests.lint.support import EXECUTORCH, LITE, MINIFIED, aar, codes, groovy
from tests.ptl.support import computing, lite

CURRENT = f"api '{EXECUTORCH}:1.3.1'"
FBJNI = "api 'com.facebook.fbjni:fbjni"
PLAY = "android { defaultConfig { targetSdk 36 } }"
FLAVOURS = "productFlavors {{ small {{ {} }}\nbig {{ minSdk 26 }} }}"
SPLITS = "splits {{ abi {{ enable {}\n{} }} }}"


@pytest.mark.parametrize(
    ("settings", "dependency", "expected"),
    [
        ("defaultConfig { ndk { abiFilters 'armeabi-v7a' } }", CURRENT, "error missing-abi"),
        ("defaultConfig.ndk.abiFilters += listOf('arm64-v8a', 'x86')", CURRENT, "error missing-abi"),
        ("buildTypes { debug { ndk { abiFilters.add('x86') } } }", CURRENT, "error missing-abi"),
        ("defaultConfig { ndk { abiFilters 'arm64-v8a', 'x86_64', 'mips' } }", CURRENT, ""),
        ("defaultConfig { ndk { abiFilters 'x86'; abiFilters.clear() } }", CURRENT, ""),
        ("defaultConfig { externalNativeBuild { cmake { abiFilters 'x86' } } }", CURRENT, ""),
        ("defaultConfig { ndk { abiFilters abis() } }", CURRENT, "warning unread"),
        (
            "defaultConfig { ndk { abiFilters 'x86_64' } }",
            f"api '{EXECUTORCH}-qnn:1.3.1'",
            "error missing-abi",
        ),
        ("defaultConfig { ndk { abiFilters 'armeabi-v7a' } }", f"api '{LITE}:2.1.0'", ""),
        ("defaultConfig { ndk { abiFilters 'armeabi' } }", CURRENT, "error missing-abi"),
        (FLAVOURS.format("ndk { abiFilters 'x86' }\nminSdk 21"), f"bigApi '{EXECUTORCH}:1.3.1'", ""),
        (SPLITS.format("true", "reset()\ninclude 'armeabi-v7a', 'arm64-v8a'"), CURRENT, "error missing-abi"),
        (SPLITS.format("true", "include 'arm64-v8a'"), CURRENT, "error missing-abi"),
        (SPLITS.format("true", "reset()\ninclude 'arm64-v8a'"), CURRENT, ""),
        (SPLITS.format("true", "exclude 'x86', 'armeabi-v7a'"), CURRENT, ""),
        (SPLITS.format("false", "include 'x86'"), CURRENT, ""),
        ("defaultConfig { minSdk 22 }", CURRENT, "error min-sdk"),
        ("defaultConfig { minSdk { version = release(22) } }", CURRENT, "error min-sdk"),
        ("defaultConfig { minSdk 23 }", CURRENT, ""),
        ("defaultConfig { minSdkVersion 19 }", f"api '{LITE}:2.1.0'", "error min-sdk"),
        ("defaultConfig { minSdk 21 }\n" + FLAVOURS.format("minSdk 24"), CURRENT, ""),
        ("defaultConfig { minSdk 21 }\n" + FLAVOURS.format("a 1"), CURRENT, "error min-sdk"),
        ("defaultConfig { minSdk flutter.minSdkVersion }", CURRENT, "warning unread"),
        ("compileSdkVersion 'android-33'; defaultConfig.minSdk 23", CURRENT, "error compile-sdk"),
        ("compileSdk 34; defaultConfig.minSdk 23", CURRENT, ""),
        ("compileSdk 34 // minSdk 23", CURRENT, "error min-sdk"),
        ("compileSdk 34", f"api '{LITE}:2.1.0'", "warning page-size, error min-sdk"),
        ("compileSdk 34\n" + FLAVOURS.format("a 1"), CURRENT, "error min-sdk"),
        ("compileSdk 34\n" + FLAVOURS.format("a 1"), f"bigApi '{EXECUTORCH}:1.3.1'", ""),
        ("compileSdk 34; productFlavors.all { minSdk 24 }", CURRENT, "warning unread"),
        ("apply plugin: 'shop.conventions'", CURRENT, "warning unread"),
        (
            "compileSdk 33; defaultConfig.minSdk 23",
            f"api '{EXECUTORCH}:1.3.1@aar'\napi 'com.facebook.fbjni:fbjni:0.7.0'",
            "",
        ),
        ("", f"{CURRENT}\napi '{EXECUTORCH}-vulkan:1.3.1'", "error mixed-artifacts"),
        ("", f"smallApi '{EXECUTORCH}:1.3.1'\nbigApi '{EXECUTORCH}-vulkan:1.3.1'", ""),
        ("", f"{CURRENT}\napi '{EXECUTORCH}:1.2.0'", ""),
    ],
)
def test_what_an_aar_asks(project, settings, dependency, expected):
    assert ", ".join(codes(project(groovy(dependency, f"android {{\n{settings}\n}}")))) == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("app/src/main/AndroidManifest.xml", '<uses-sdk android:minSdkVersion="23"/>', []),
        ("app/src/main/AndroidManifest.xml", '<uses-sdk android:minSdkVersion="22"/>', ["error min-sdk"]),
        ("settings.gradle", "android { minSdk 24 }", ["warning unread"]),
        ("buildSrc/src/main/kotlin/Levels.kt", "fun App.levels() { minSdk = 24 }", ["warning unread"]),
    ],
)
def test_a_min_sdk_outside_the_build_file(project, name, text, expected):
    assert codes(project(groovy(CURRENT, "android.compileSdk 36") | {name: text})) == expected


def test_a_manifest_may_override_the_min_sdk(project):
    manifest = '<manifest><uses-sdk tools:overrideLibrary="a.b, org.pytorch.executorch"/></manifest>'
    app = groovy(CURRENT, "android.defaultConfig.minSdk 21")
    assert codes(project(app | {"app/src/main/AndroidManifest.xml": manifest})) == []


@pytest.mark.parametrize(
    ("version", "rules", "lost"),
    [
        ("1.2.0", "", "org.pytorch.executorch or com.facebook.jni,"),
        ("1.2.0", "-keep class com.facebook.jni.** { *; }", "org.pytorch.executorch,"),
        ("1.3.1", "", "com.facebook.jni,"),
        ("1.3.1", "-keep class com.facebook.jni.** { *; }", ""),
    ],
)
def test_each_release_brings_its_own_keep_rules(project, version, rules, lost):
    root = project(groovy(f"api '{EXECUTORCH}:{version}'", MINIFIED) | {"app/rules.pro": rules})
    assert codes(root) == (["error no-keep-rules"] if lost else [])
    assert all(f"no rule keeps {lost}" in each.findings[0].cause for each in check_app(root))


def test_an_app_without_pytorch_needs_no_keep_rules(project):
    assert codes(project(groovy("", MINIFIED))) == ["error unknown-target"]


@pytest.mark.parametrize(
    ("coordinate", "target", "status"),
    [
        (f"{EXECUTORCH}:0.6.0-rc1", "executorch:0.6.0-rc1 (judged as 1.0.1)", 1),
        (f"{EXECUTORCH}:1.2.0-SNAPSHOT", "executorch:1.2.0-SNAPSHOT (judged as 1.2.0)", 0),
        ("org.pytorch:pytorch_android:1.6.0", "full:1.6.0 (judged as 1.9.0)", 1),
        (f"{LITE}:1.10.0-SNAPSHOT", "lite:1.10.0-SNAPSHOT (judged as 1.10.0)", 1),
    ],
)
def test_a_release_that_is_not_known_gets_a_verdict(project, command, coordinate, target, status):
    root = project(groovy(f"api '{coordinate}'", PLAY))
    found, printed = command("check", root)
    assert (
        found == status and "warning stand-in" in printed and ("error page-size" in printed) == bool(status)
    )
    status, printed = command("check", project({"app/src/main/assets/a.pt": ""}), "--ignore", "page-size")
    assert status == 1 and f"a.pt on {target}" in printed


def test_a_stand_ins_operators_are_only_a_guess(project):
    model = {"app/src/main/assets/a.ptl": lite(computing("torch.rms_norm(x, [2])"))}
    assert codes(project(groovy(f"api '{LITE}:2.1.0'") | model)) == ["error missing-operator"]
    assert codes(project(groovy(f"api '{LITE}:2.1.0-SNAPSHOT'"))) == [
        "warning stand-in",
        "warning missing-operator",
    ]


@pytest.mark.parametrize(
    "files",
    [
        groovy("api files('libs/executorch.aar')"),
        groovy("api(name: 'pytorch_android-release', ext: 'aar')"),
        groovy("api project(':ml')")
        | {"ml/build.gradle": "artifacts.add('default', file('executorch.aar'))"},
    ],
)
def test_a_local_aar_that_is_not_there_is_told_by_its_name(project, files):
    reports = check_app(project(files))
    assert [each.findings[0].code for each in reports] == ["stand-in", "unread"]
    assert all(".aar" in each.findings[0].cause for each in reports)


def test_a_local_aar_is_read(project, libraries):
    def check(page_size, settings=""):
        files = {
            "jni/arm64-v8a/libexecutorch.so": libraries[16384] + b"VulkanBackend",
            "jni/arm64-v8a/libmore.so": libraries[page_size],
            "jni/x86/libmore.so": libraries[4096],
            "AndroidManifest.xml": '<manifest><uses-sdk android:minSdkVersion="27" /></manifest>',
            "META-INF/com/android/build/gradle/aar-metadata.properties": "minCompileSdk=35\n",
            "proguard.txt": "-keep class org.pytorch.** { *; }\n-keep class com.facebook.** { *; }",
        }
        build = groovy(
            f"api fileTree(dir: 'libs')\n{FBJNI}:0.7.0'", f"{PLAY}\n{MINIFIED}\nandroid {{ {settings} }}"
        )
        reports = check_app(project(build | {"app/libs/ml.aar": aar(files), "app/src/main/assets/a.pte": ""}))
        assert str(reports.pop().target) == "executorch-vulkan:local"
        return {finding.code: finding.cause for each in reports for finding in each.findings}

    assert list(check(16384)) == ["stand-in"]
    found = check(4096, "compileSdk 34; defaultConfig { minSdk 26; ndk.abiFilters 'x86_64' }")
    assert list(found) == ["stand-in", "page-size", "missing-abi", "min-sdk", "compile-sdk"]
    assert "In ml.aar, the libraries arm64-v8a/libmore.so are not aligned" in found["page-size"]


def test_any_local_aar_can_keep_an_app_from_google_play(project, libraries):
    files = {"app/a.aar": aar({"jni/x86_64/libown.so": libraries[4096]})}
    assert codes(project(groovy(f"{CURRENT}\napi files('a.aar')", PLAY) | files)) == ["error page-size"]


def test_a_local_aar_behind_a_switch_counts_once_it_is_there(project, libraries):
    root = project(groovy(f"if (local) {{ api files('executorch.aar') }} else {{ {CURRENT} }}"))
    assert codes(root) == []
    project({"app/executorch.aar": aar({"jni/arm64-v8a/libexecutorch.so": libraries[16384]})})
    assert codes(root) == ["warning stand-in"]


@pytest.mark.parametrize(
    ("more", "inside", "expected"),
    [
        ("api 'com.facebook.soloader:soloader:0.10.5'", "libown.so", ["error missing-library"]),
        ("api 'com.example:camera:1.0'", "libown.so", ["warning missing-library"]),
        ("", "libfbjni.so", []),
        (f"{FBJNI}:0.5.1'", "libown.so", ["error page-size"]),
        (f"{FBJNI}:0.5.1'\n{FBJNI}:0.7.0'", "libown.so", []),
        (f"{FBJNI}:0.7.0'", "libc++_shared.so", ["error duplicate-library"]),
    ],
)
def test_a_local_aar_and_its_fbjni(project, libraries, more, inside, expected):
    content = aar({f"jni/arm64-v8a/{name}": libraries[16384] for name in ("libexecutorch.so", inside)})
    root = project(groovy(f"api files('ml.aar')\n{more}", PLAY) | {"app/ml.aar": content})
    assert codes(root) == ["warning stand-in", *expected]


@pytest.mark.parametrize(("level", "expected"), [(33, ["warning compile-sdk"]), (34, [])])
def test_the_compile_sdk_of_a_library_module(project, level, expected):
    library = {"ml/build.gradle": f"android {{ compileSdk {level} }}\ndependencies {{ {CURRENT} }}"}
    app = groovy("api project(':ml')", "android { compileSdk 36; defaultConfig.minSdk 23 }")
    assert codes(project(app | library)) == expected


@pytest.mark.parametrize(("release", "is_refused"), [("1.4.0", True), ("1.6.0", False)])
def test_an_early_release_reads_only_early_archives(project, sample, release, is_refused):
    files = groovy(f"api 'org.pytorch:pytorch_android:{release}'") | {"app/src/main/assets/a.pt": sample}
    assert ("error archive-version" in codes(project(files))) == is_refused
