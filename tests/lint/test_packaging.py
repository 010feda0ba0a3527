"""What `check` finds in the libraries that an app ships, and in Flutter and React Native apps."""

import gzip
import json

import pytest

from pyjvm_torch.lint import check_app
from tests.lint.support import APPLICATION, DEPENDS, KEEP, LITE, aar, codes, groovy

RUNTIME = f"api '{LITE}:2.1.0'\n"
CURRENT = "api 'org.pytorch:executorch-android:1.3.1'\n"
PICK = "android { packaging { jniLibs { pickFirsts += ['**/libc++_shared.so', 'lib/*/libfbjni.so'] } } }"
FBJNI = "api 'com.facebook.fbjni:fbjni:0.2.2'"


@pytest.mark.parametrize(
    ("settings", "dependency", "expected"),
    [
        ("defaultConfig { targetSdk 36 }", RUNTIME, ["error page-size"]),
        ("productFlavors { play { targetSdkVersion 35 } }", RUNTIME, ["error page-size"]),
        ("compileSdk 36; defaultConfig { minSdk 21; targetSdk 34 }", RUNTIME, ["warning page-size"]),
        ("defaultConfig { targetSdk flutter.targetSdkVersion }", RUNTIME, ["warning page-size"]),
        ("compileSdk 36; defaultConfig.minSdk 21", RUNTIME, ["warning page-size"]),
        ("defaultConfig { targetSdk 36 }", "api 'org.pytorch:executorch-android:1.3.1'", []),
    ],
)
def test_16_kb_pages(project, settings, dependency, expected):
    root = project(groovy(dependency, f"android {{ {settings} }}"))
    assert codes(root) == expected
    assert all("pyjvm-torch migrate" in report.findings[0].fix for report in check_app(root))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (groovy(RUNTIME + FBJNI), "error duplicate-library"),
        (groovy(RUNTIME + FBJNI, PICK), "error duplicate-library"),
        (
            groovy(RUNTIME + FBJNI, f"{PICK}\nconfigurations.all {{ exclude module: 'fbjni-java-only' }}"),
            None,
        ),
        (groovy(RUNTIME + "api 'com.facebook.fbjni:fbjni-java-only:0.3.0'"), None),
        (groovy(RUNTIME + "api 'org.pytorch:executorch-android:1.3.1'"), "error duplicate-library"),
        (groovy(RUNTIME + "api 'org.opencv:opencv:4.9.0'"), "error duplicate-library"),
        (groovy(RUNTIME + "api 'org.opencv:opencv:4.9.0'", PICK), None),
        (groovy(RUNTIME + "api 'org.opencv:opencv:4.9.0'", "android.packagingOptions.pickFirst '**'"), None),
        (
            groovy(RUNTIME + "api files('a.aar')") | {"app/a.aar": aar({"jni/x86/libc++_shared.so": ""})},
            "error duplicate-library",
        ),
        (groovy(RUNTIME + "api files('a.aar')") | {"app/a.aar": aar({"jni/x86/libown.so": ""})}, None),
        (groovy(RUNTIME) | {"app/src/main/jniLibs/x86/libc++_shared.so": ""}, "warning duplicate-library"),
        (groovy(RUNTIME) | {"app/src/main/jniLibs/x86/libpytorch_jni.so": ""}, "warning mixed-releases"),
        (
            groovy(RUNTIME + "api 'org.pytorch:pytorch_android_torchvision_lite:1.13.1'"),
            "warning mixed-releases",
        ),
        (groovy(RUNTIME + "api 'org.pytorch:torchvision_ops:0.14.0'"), "error mixed-releases"),
        (groovy(CURRENT + "api 'org.opencv:opencv:4.9.0'"), "error duplicate-library"),
        (groovy(CURRENT + "api 'org.opencv:opencv:4.9.0'", PICK), None),
        (groovy(CURRENT + FBJNI), None),
        (groovy(RUNTIME + "api chosen()"), "warning unread"),
        (groovy(RUNTIME + "androidTestImplementation chosen()"), None),
    ],
)
def test_libraries_that_clash(project, files, expected):
    assert codes(project(files)) == [expected] * bool(expected)


WITHOUT_FBJNI = "api('org.pytorch:executorch-android:1.3.1') { exclude group: 'com.facebook.fbjni' }\n"


@pytest.mark.parametrize(
    ("dependency", "settings", "severity"),
    [
        (RUNTIME, "packagingOptions { exclude '**/libc++_shared.so' }", "error"),
        (RUNTIME, "packaging { jniLibs.excludes.add('lib/*/libfbjni.so') }", "error"),
        (RUNTIME, "packaging { jniLibs { excludes += ['lib/x86/**', 'lib/arm64-v8a/**'] } }", None),
        (RUNTIME, "packaging { resources { excludes += '**/libfbjni.so' } }", None),
        (f"api '{LITE}:2.1.0@aar'", "", "error"),
        (WITHOUT_FBJNI + "api 'androidx.core:core:1.13.1'", "", "error"),
        (WITHOUT_FBJNI + "api 'com.example:camera:1.0'", "", "warning"),
        (WITHOUT_FBJNI + FBJNI, "", None),
    ],
)
def test_libraries_that_the_build_leaves_out(project, dependency, settings, severity):
    expected = [f"{severity} missing-library"] if severity else []
    assert codes(project(groovy(dependency, f"android {{ {settings} }}"))) == expected


@pytest.mark.parametrize(
    ("other", "is_duplicate"),
    [("src/main/assets/a.txt.gz", True), ("more/a.txt", True), ("src/debug/assets/a.txt.gz", False)],
)
def test_two_assets_with_one_name(project, other, is_duplicate):
    files = groovy(RUNTIME, "android.sourceSets.main.assets.srcDirs += ['more', 'src/main/assets']")
    files |= {"app/src/main/assets/a.txt": "", "app/more/b.txt": "", f"app/{other}": gzip.compress(b"a")}
    assert codes(project(files)) == (["error duplicate-asset"] if is_duplicate else [])


def test_flutter(project, sample, monkeypatch):
    files = {
        "pubspec.yaml": "flutter:\n  assets:\n    - assets/models/\n    - path: assets/gone.ptl\n",
        "android/settings.gradle": "include ':app'",
        "android/app/build.gradle": f"{APPLICATION}apply plugin: 'dev.flutter.flutter-gradle-plugin'",
        "assets/models/empty.ptl": "",
        "assets/models/good.ptl": sample,
        "assets/unlisted.ptl": sample,
        "lib/main.dart": "load('assets/models/good.ptl');\nload('assets/unlisted.ptl'); // 'assets/old.ptl'",
    }
    root = project(files)
    assert "flutter pub get" in check_app(root)[0].findings[0].cause
    plugins = {"plugins": {"android": [{"name": "torch", "path": str(root / ".pub/torch")}]}}
    project(
        {".flutter-plugins-dependencies": json.dumps(plugins), ".pub/torch/android/build.gradle": DEPENDS}
    )
    assert codes(root)[0] == "error no-keep-rules"
    monkeypatch.chdir(project({"android/app/proguard-rules.pro": KEEP}))
    assert [(str(each.path), each.line, [f.code for f in each.findings]) for each in check_app(".")] == [
        ("pubspec.yaml", None, ["missing-model"]),
        ("lib/main.dart", 2, ["missing-model"]),
        ("assets/models/empty.ptl", None, ["empty-file"]),
        ("assets/models/good.ptl", None, []),
    ]


def test_react_native(project, sample):
    files = {
        "package.json": json.dumps({"dependencies": {"react-native": "0.70", "torch-core": "1"}}),
        "android/settings.gradle": "include ':app'",
        "android/app/build.gradle": APPLICATION
        + "apply from: '../../node_modules/react-native/react.gradle'",
        "node_modules/torch-core/android/build.gradle": DEPENDS,
        "src/App.tsx": "require('../models/good.ptl');\nimport gone from './gone.ptl'; require('./a.png')",
        "models/good.ptl": sample,
        "metro.config.js": "module.exports = { resolver: { assetExts: [...defaults, 'ptl'] } };",
    }
    missing, good = check_app(project(files))
    assert (missing.line, missing.findings[0].code) == (2, "missing-model")
    assert (good.path.name, str(good.target), good.findings) == ("good.ptl", "lite:2.1.0", [])


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("config.resolver.assetExts.push('bin', \"ptl\");", []),
        ("const { assetExts, sourceExts } = old;\nx = { assetExts: [...assetExts, 'ptl'] }", []),
        ("module.exports = require('./tools/shared')", []),
        (None, ["error model-not-bundled"]),
        ("// config.resolver.assetExts.push('ptl');", ["error model-not-bundled"]),
        ("config.resolver.assetExts.push('.ptl');", ["error model-not-bundled"]),
        (
            "config.resolver.assetExts.push('db'); config.resolver.sourceExts.push('ptl');",
            ["error model-not-bundled"],
        ),
        ("module.exports = require('@acme/bundling')", ["warning model-not-bundled"]),
    ],
)
def test_metro_must_take_a_model_for_an_asset(project, sample, config, expected):
    files = {
        "package.json": json.dumps({"dependencies": {"react-native": "0.79", "torch-core": "1"}}),
        "android/settings.gradle": "include ':app'",
        "android/app/build.gradle": APPLICATION,
        "node_modules/torch-core/android/build.gradle": DEPENDS,
        "App.js": "require('./good.ptl');",
        "good.ptl": sample,
        "tools/shared.js": "assetExts.push('ptl')",
    }
    assert codes(project(files | ({"metro.config.js": config} if config else {}))) == expected
