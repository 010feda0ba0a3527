"""What `check` reads from an app's build: its target, its models and its keep rules."""

import itertools
import json

import pytest

from pyjvm_torch.lint import check_app, target_of
from pyjvm_torch.project.walk import walk
from tests.lint.support import (
    APPLICATION,
    DEPENDS,
    KEEP,
    LITE,
    MINIFIED,
    NEWER_HELPERS,
    codes,
    groovy,
    kotlin,
)
from tests.ptl.support import computing, lite

MARK = "@com.facebook.jni.annotations.DoNotStrip"
BY_ANNOTATION = f"-keep {MARK} class *\n-keepclassmembers class * {{ {MARK} *; }}"


def catalogue(libraries, more=""):
    return {"gradle/libs.versions.toml": f'[versions]\npy-torch = "1.13.1"\n[libraries]\n{libraries}\n{more}'}


SPELLINGS = {
    "groovy": groovy(f"implementation '{LITE}:1.13.1'"),
    "kotlin": kotlin(f'implementation("{LITE}:1.13.1")'),
    "over lines": kotlin(f'api(\n"{LITE}:1.13.1"\n)'),
    "aar": groovy(f"implementation('{LITE}:1.13.1@aar') {{ transitive = true }}"),
    "map": groovy(
        "implementation group: 'org.pytorch',\n name: 'pytorch_android_lite', version: v", "def v = '1.13.1'"
    ),
    "named arguments": kotlin(
        'implementation(group = "org.pytorch", name = "pytorch_android_lite", version = "1.13.1")'
    ),
    "comments": groovy(
        f"// implementation '{LITE}:2.1.0'\n/* api '{LITE}:1.9.0'\n*/ api '{LITE}:1.13.1' // x"
    ),
    "slashes in a string": groovy(f"api '{LITE}:1.13.1'", "def pattern = 'lib/*.so'"),
    "for tests": groovy(f"androidTestImplementation '{LITE}:2.1.0'\nimplementation '{LITE}:1.13.1'"),
    "two versions": groovy(f"api '{LITE}:1.9.0'; api '{LITE}:1.13.1'"),
    "only the image helpers": groovy("api 'org.pytorch:pytorch_android_torchvision_lite:1.13.1'"),
    "def": groovy(f'implementation "{LITE}:$torch"', "def torch = '1.13.1'"),
    "typed val": kotlin(f'implementation("{LITE}:${{torch}}")', 'val torch: String = "1.13.1"'),
    "joined": groovy(f"implementation '{LITE}:' + torch", "ext.torch = '1.13.1'"),
    "root ext": groovy(f'api "{LITE}:${{rootProject.ext.torch}}"')
    | {"build.gradle": "ext {\n torch = '1.13.1'\n}"},
    "nearest wins": groovy(f'api "{LITE}:$v"', "def v = '1.13.1'") | {"build.gradle": "ext.v = '2.1.0'"},
    "applied map": groovy(f'api "{LITE}:$versions.torch"')
    | {"gradle/versions.gradle": "ext.versions = [kotlin: '2.0.0',\n 'torch': '1.13.1']"},
    "properties": kotlin(f'api("{LITE}:$torch")', "val torch: String by project")
    | {"gradle.properties": "torch = 1.13.1"},
    "property call": kotlin(f'api("{LITE}:${{property("torch.version")}}")')
    | {"gradle.properties": "torch.version=1.13.1"},
    "property in a val": kotlin(f'api("{LITE}:$v")', 'val v = findProperty("t") as String')
    | {"gradle.properties": "t=1.13.1"},
    "extra": kotlin(f'api("{LITE}:${{rootProject.extra["torch"]}}")')
    | {"build.gradle.kts": 'extra["torch"] = "1.13.1"'},
    "by extra": kotlin(f'api("{LITE}:$torch")') | {"build.gradle.kts": 'val torch by extra("1.13.1")'},
    "buildSrc": kotlin("implementation(Libs.torch)")
    | {
        "buildSrc/src/main/kotlin/Libs.kt": 'object Versions { const val torch = "1.13.1" }\n'
        f'object Libs {{ const val torch = "{LITE}:${{Versions.torch}}" }}'
    },
    "catalogue": kotlin("implementation(libs.pytorch.lite)")
    | catalogue(f'pytorch-lite = {{ module = "{LITE}", version.ref = "py-torch" }}\nunused = "{LITE}:2.1.0"'),
    "catalogue group": groovy("implementation libs.torch")
    | catalogue(
        'torch = { group = "org.pytorch", name = "pytorch_android_lite", version = { strictly = "1.13.1" } }'
    ),
    "catalogue bundle": kotlin("implementation(libs.bundles.ml)")
    | catalogue(f'a_b = "{LITE}:1.13.1"', '[bundles]\nml = ["a-b"]'),
    "catalogue version": kotlin(f'api("{LITE}:${{libs.versions.py.torch.get()}}")') | catalogue(""),
    "library module": groovy("implementation project(':ml:core')")
    | {"ml/core/build.gradle": f"api '{LITE}:1.13.1'"},
    "three strings": kotlin('implementation("org.pytorch", "pytorch_android_lite", "1.13.1")'),
    "applied script": groovy("", "apply from: rootProject.file('ml/deps.gradle')")
    | {"ml/deps.gradle": f"apply from: '../ml/deps.gradle'\ndef v = '1.13.1'\napi \"{LITE}:$v\""},
    "strict": groovy(f"api '{LITE}:1.13.1!!'\n{NEWER_HELPERS}"),
    "strict block": groovy(f"api('{LITE}') {{\nversion {{ strictly '1.13.1' }}\n}}\n{NEWER_HELPERS}"),
    "strict in a catalogue": groovy(f"api libs.torch\n{NEWER_HELPERS}")
    | catalogue(f'torch = {{ module = "{LITE}", version.strictly = "1.13.1" }}'),
    "forced": groovy(f"api '{LITE}:2.1.0'\n{NEWER_HELPERS}")
    | {
        "build.gradle": f"allprojects {{ configurations.all {{ resolutionStrategy.force '{LITE}:1.13.1' }} }}"
    },
    "useVersion": kotlin(
        f'api("{LITE}:2.1.0")',
        "resolutionStrategy.eachDependency {\n"
        'if (requested.group == "org.pytorch") { useVersion("1.13.1") }\n'
        'if (requested.group == "other") { useVersion("1.9.0") } }',
    ),
    "modules that do not ship": groovy(
        f"api '{LITE}:1.13.1'\nandroidTestImplementation project(':kit')\nwearApp(project(':kit'))"
    )
    | {"kit/build.gradle": DEPENDS},
    "dynamic feature": groovy("", "android { dynamicFeatures = [':ml'] }")
    | {"ml/build.gradle": f"api project(':app')\napi '{LITE}:1.13.1'"},
    "project accessor": kotlin("implementation(projects.mlCore)")
    | {"ml-core/build.gradle": f"api '{LITE}:1.13.1'"},
}


@pytest.mark.parametrize("files", SPELLINGS.values(), ids=list(SPELLINGS))
def test_the_target_is_read_from_gradle(project, files, monkeypatch):
    root = project(files)
    assert str(target_of(root)) == str(target_of(root / "app")) == "lite:1.13.1"
    from_windows = {
        name: b"\xef\xbb\xbf" + text.replace("\n", " \r\n").encode() for name, text in files.items()
    }
    monkeypatch.chdir(project(from_windows) / "app")
    assert str(target_of(".")) == "lite:1.13.1"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (groovy(f"api '{LITE}:1.+'"), "1.+ is not one of the known releases"),
        (groovy(f'api "{LITE}:${{pick()}}"'), "could not be worked out"),
        (groovy(f'api "{LITE}:$v"', "def v = '1.13.1'\nif (ci) v = '2.1.0'"), "could not be worked out"),
        (groovy(f'api "{LITE}:$v"', "def v = v"), "could not be worked out"),
        (groovy("implementation files('libs/torch.aar')"), "It may be in torch.aar"),
        ({}, "no build.gradle"),
    ],
)
def test_where_it_cannot_tell_it_asks(project, command, sample, files, cause):
    root = project(files | {"app/src/main/assets/model.ptl": sample})
    status, printed = command("check", root)
    assert status == 2 and cause in printed and "--target" in printed
    status, printed = command("check", root, "--target", "lite:2.1.0")
    assert status == 0 and "model.ptl on lite:2.1.0: ok" in printed


def test_a_broken_catalogue_is_named(project, command):
    status, printed = command(
        "check", project(kotlin("api(libs.a)") | {"gradle/libs.versions.toml": "[versions"})
    )
    assert status == 2 and "libs.versions.toml is not a valid version catalogue" in printed


def test_every_shipped_model_is_checked(project, command, sample):
    folders = """android { sourceSets {
        main { assets.srcDirs += ['../models'] }
        androidTest { assets.srcDir 'fixtures' }
    } }
    """
    shipped = {
        "app/src/main/assets/deep/A.PTL": sample,
        "app/src/main/assets/pointer.pt": b"version https://git-lfs.github.com/spec/v1",
        "app/src/paid/assets/weights.bin": sample,
        "models/shared.ptl": sample,
    }
    others = {
        "app/src/main/assets/other.tflite": b"\x1c\0\0\0TFL3",
        "app/src/main/assets/labels.txt": "PK",
        "app/src/androidTest/assets/a.ptl": b"",
        "app/fixtures/a.ptl": b"",
        "app/build/intermediates/assets/a.ptl": b"",
    }
    root = project({"app/build.gradle": APPLICATION + folders + DEPENDS} | shipped | others)
    status, printed = command("check", root, "--json")
    result = json.loads(printed)
    assert sorted(report["path"] for report in result["reports"]) == [str(root / name) for name in shipped]
    assert (status, result["errors"]) == (1, 1)


def test_models_in_an_asset_pack(project):
    app = groovy(f"api '{LITE}:2.1.0'", 'android { assetPacks += listOf(":pack") }')
    assert codes(project(app | {"pack/build.gradle": "", "pack/src/main/assets/a.ptl": ""})) == [
        "error empty-file"
    ]


@pytest.mark.parametrize(
    ("lines", "targets"),
    [
        (f"api '{LITE}:1.13.1'\ndebugImplementation '{LITE}:2.1.0'", ["lite:1.13.1", "lite:2.1.0"]),
        (
            f"if (small) {{ api '{LITE}:1.13.1' }} else {{\napi 'org.pytorch:pytorch_android:2.1.0'\n}}",
            ["full:2.1.0", "lite:1.13.1"],
        ),
    ],
)
def test_every_aar_that_may_ship_is_a_target(project, sample, lines, targets):
    reports = check_app(project(groovy(lines) | {"app/src/main/assets/a.ptl": sample}))
    assert sorted(str(report.target) for report in reports) == targets


def test_models_behind_a_linked_folder(project):
    root = project(
        {"app/build.gradle": APPLICATION + DEPENDS, "app/src/main/assets/a.txt": "", "ml/a.ptl": ""}
    )
    (root / "app/src/main/assets/ml").symlink_to(root / "ml")
    (root / "ml/circle").symlink_to(root / "ml")
    assert codes(root) == ["error empty-file"]


def test_folders_that_link_to_each_other_are_each_read_once(tmp_path):
    names = ["a", "b", "c", "d"]
    for name in names:
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.ptl").touch()
    for name, other in itertools.permutations(names, 2):
        (tmp_path / name / other).symlink_to(tmp_path / other)
    assert sorted(path.stem for path in walk(tmp_path)) == names


def test_each_flavour_and_each_app_has_its_own_target(project, sample):
    flavours = groovy(
        f"oldImplementation '{LITE}:1.9.0'\nbigImplementation 'org.pytorch:pytorch_android:2.1.0'"
    )
    models = {f"{name}/src/main/assets/model.ptl": sample for name in ("app", "wear")}
    others = {"wear/build.gradle": APPLICATION + DEPENDS, "plain/build.gradle": APPLICATION}
    reports = check_app(project(flavours | models | others))
    assert [str(report.target) for report in reports] == ["full:2.1.0", "lite:1.9.0", "lite:2.1.0"]


@pytest.mark.parametrize(
    ("lines", "mixed"),
    [
        (f"api '{LITE}:2.1.0'\napi 'org.pytorch:pytorch_android:2.1.0'", True),
        (f"api '{LITE}:1.10.0'\napi 'org.pytorch:pytorch_android_torchvision:1.10.0'", True),
        (f"api '{LITE}:1.10.0'\napi 'org.pytorch:pytorch_android_torchvision_lite:1.10.0'", False),
        (f"api '{LITE}:1.9.0'\napi 'org.pytorch:pytorch_android_torchvision:1.9.0'", False),
        (
            "api 'org.pytorch:pytorch_android:1.9.0'\napi 'org.pytorch:pytorch_android_torchvision:1.9.0'",
            True,
        ),
        (
            f"api '{LITE}:2.1.0'\napi('org.pytorch:pytorch_android_torchvision:2.1.0') {{\n"
            "exclude module: 'pytorch_android'\n}",
            False,
        ),
        (
            f"api '{LITE}:2.1.0'\napi 'org.pytorch:pytorch_android_torchvision:2.1.0'\n"
            "configurations.all {\nexclude group: 'org.pytorch', module: 'pytorch_android'\n}",
            False,
        ),
    ],
)
def test_mixed_artifacts(project, lines, mixed):
    assert codes(project(groovy(lines))) == ["error mixed-artifacts"] * mixed


@pytest.mark.parametrize(
    ("name", "source", "line"),
    [
        ("A.java", "import org.pytorch.Module;\n/* a\n */ m = Module.load(p);", 3),
        ("A.java", "m = org.pytorch.Module\n  .load(p);", 1),
        ("A.java", "import org.pytorch.*;\nPyTorchAndroid.loadModuleFromAsset(a, n);", 2),
        ("A.java", "import static org.pytorch.Module.load;\nload(p);", 2),
        ("A.kt", "import org.pytorch.Module\nval m = p.let(Module::load)", 2),
        ("../../../code/A.java", "import org.pytorch.Module;\nModule.load(p);", 2),
        ("A.kt", "import org.pytorch.Module as Torch\nval m = Torch.load(p)", 2),
        (
            "A.kt",
            'import org.pytorch.Module\n// Module.load(p)\nlog("Module.load(p)"); LiteModuleLoader.load(p)',
            None,
        ),
        ("A.kt", "import org.pytorch.*\nimport com.other.Module\nModule.load(p); myModule.load(p)", None),
        ("../../test/java/A.java", "import org.pytorch.Module;\nModule.load(p);", None),
    ],
)
def test_the_full_loader_with_the_lite_aar(project, name, source, line):
    script = APPLICATION + DEPENDS + "android.sourceSets.main.java.srcDirs += ['code', 'src/main/java']"
    root = project({"app/build.gradle": script, f"app/src/main/java/{name}": source})
    found = [(each.line, each.findings[0].code) for each in check_app(root)]
    expected = ["wrong-loader", "unread"] if "FromAsset(a, n)" in source else ["wrong-loader"]
    assert found == [(line, code) for code in expected if line]


def test_the_lite_loader_with_the_full_aar(project):
    source = "import org.pytorch.*;\nModule.load(p);\nLiteModuleLoader.load(p);"
    root = project(groovy("api 'org.pytorch:pytorch_android:2.1.0'") | {"app/src/main/java/A.java": source})
    assert [(report.line, report.findings[0].code) for report in check_app(root)] == [(3, "wrong-loader")]


@pytest.mark.parametrize(
    ("rules", "severity"),
    [
        (KEEP, None),
        ("-keep,includedescriptorclasses class org.pytorch.*, com.facebook.** {\n*;\n}", None),
        (KEEP.replace("class", "public class"), "error"),
        (KEEP.replace("*; }", "public *; }"), "error"),
        ("-dontobfuscate\n-dontshrink", None),
        ("-include more/other.pro", None),
        ("", "error"),
        (KEEP.replace("-keep", "# -keep"), "error"),
        (KEEP.replace("{ *; }", ""), "error"),
        (KEEP.replace("-keep", "-keep,allowobfuscation"), "error"),
        ("-keep class !org.pytorch.**, ** { *; }", "error"),
        ("-keep class org.pytorch.** { *; }", "error"),
        ("-keep class org.pytorch.** { *; }\n" + BY_ANNOTATION, None),
        (BY_ANNOTATION, "error"),
    ],
)
def test_keep_rules(project, rules, severity):
    files = {
        "app/build.gradle": APPLICATION + MINIFIED + DEPENDS,
        "app/rules.pro": rules,
        "app/more/other.pro": KEEP,
    }
    assert codes(project(files)) == [f"{severity} no-keep-rules"] * bool(severity)


def test_keep_rules_in_kotlin_and_from_a_library(project):
    app = kotlin(
        'implementation(project(":ml"))', "android { buildTypes { release { isMinifyEnabled = true } } }"
    )
    library = {"ml/build.gradle": DEPENDS, "ml/keep.pro": KEEP}
    assert codes(project(app | library)) == ["error no-keep-rules"]
    assert codes(project({"ml/build.gradle": DEPENDS + "consumerProguardFiles 'keep.pro'"})) == []


@pytest.mark.parametrize("shrink", ["true", "false"])
def test_minifying_by_a_variable_in_an_applied_script(project, shrink):
    release = f"def shrink = {shrink}\nandroid {{ buildTypes {{ release {{ minifyEnabled shrink }} }} }}"
    root = project(
        groovy(f"api '{LITE}:2.1.0'", "apply from: 'release.gradle'") | {"app/release.gradle": release}
    )
    places = [(report.path.name, report.line) for report in check_app(root)]
    assert places == [("release.gradle", 2)] * (shrink == "true")


def test_a_golden_that_would_ship(project):
    goldens = {f"app/src/{name}/assets/model.golden": b"" for name in ("main", "androidTest")}
    (report,) = check_app(project({"app/build.gradle": APPLICATION + DEPENDS} | goldens))
    assert report.findings[0].code == "golden-in-apk" and "main" in report.path.parts


def test_an_app_may_bring_torchvisions_operators(project):
    pytest.importorskip("torchvision")
    model = {"app/src/main/assets/a.ptl": lite(computing("torch.ops.torchvision.nms(x, x, 0.5)"))}
    assert codes(project(groovy(f"api '{LITE}:1.13.1'") | model)) == ["error foreign-operator"]
    with_library = groovy(f"api '{LITE}:1.13.1'\napi 'org.pytorch:torchvision_ops:0.14.0'")
    assert codes(project(with_library)) == ["warning foreign-operator"]


@pytest.mark.parametrize("version", ["1.12", "1.12.1", "1.13.0"])
def test_a_release_between_the_known_ones_says_how_it_is_judged(project, command, sample, version):
    root = project(groovy(f"api '{LITE}:{version}'") | {"app/src/main/assets/a.ptl": sample})
    status, printed = command("check", root)
    assert status == 0 and f"on lite:{version} (judged as {version[:4]}." in printed


def test_damage_is_reported_even_with_no_target(project):
    app = groovy("api 'org.pytorch:pytorch_android:1.+'") | {"app/src/main/assets/a.pt": ""}
    assert codes(project(app)) == ["error unknown-target", "error empty-file"]


def test_an_app_with_no_model_says_so(project, command):
    status, printed = command("check", project(groovy(f"api '{LITE}:2.1.0'")), "--strict")
    assert status == 1 and "no-models" in printed


@pytest.mark.parametrize(
    ("setting", "more", "expected"),
    [
        ("minifyEnabled = !project.hasProperty('fast')", {}, ["error no-keep-rules"]),
        ("optimization { enable = true }", {}, ["error no-keep-rules"]),
        ("optimization.enable = false", {}, []),
        ("optimization { enable = true; packageScope = ['androidx.**'] }", {}, []),
        ("optimization { enable = true }", {"app/src/main/keepRules/a.keep": KEEP}, []),
        ("optimization { enable = true }", {"app/src/main/keepRules/a.txt": KEEP}, ["error no-keep-rules"]),
        ("optimization { enable = true; keepRules { files.add(file('a.pro')) } }", {"app/a.pro": KEEP}, []),
        (
            "minifyEnabled true; proguardFiles fileTree('rules').asList().toArray()",
            {"app/rules/a.pro": KEEP},
            ["warning no-keep-rules", "warning unread"],
        ),
        ("minifyEnabled true; proguardFiles(*rules())", {}, ["warning no-keep-rules", "warning unread"]),
    ],
)
def test_ways_to_minify_and_to_keep(project, setting, more, expected):
    app = groovy(f"api '{LITE}:2.1.0'", f"android {{ buildTypes {{ release {{ {setting} }} }} }}")
    assert codes(project(app | more)) == expected


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("new File(rootDir, 'models')", "error empty-file"),
        ('"$rootDir/$name"', "error empty-file"),
        ("rootProject.file(name)", "error empty-file"),
        ("fetched()", "warning unread"),
        ('"$buildDir/made"', "warning unread"),
    ],
)
def test_assets_in_a_computed_folder(project, folder, expected):
    before = f"def name = 'models'\ndef dir = {folder}\nandroid {{ sourceSets.main.assets.srcDir dir }}"
    assert codes(project(groovy(f"api '{LITE}:2.1.0'", before) | {"models/a.ptl": ""})) == [expected]


@pytest.mark.parametrize(
    ("link", "expected"),
    [("a.ptl", "error missing-model"), ("models", "warning unread"), ("", "warning unread")],
)
def test_a_dangling_link(project, link, expected):
    root = project(groovy(f"api '{LITE}:2.1.0'"))
    path = root / "app/src/main/assets" / link
    path.parent.mkdir(parents=True)
    path.symlink_to("nowhere")
    assert codes(root) == [expected]


@pytest.mark.parametrize("build_type", ["debug", "release"])
@pytest.mark.parametrize(
    "place", ["app/src/{}/keepRules/a.keep", "ml/src/{}/aarKeepRules/a.keep", "ml/{}.pro"]
)
def test_keep_rules_count_only_in_their_variant(project, place, build_type):
    types = "buildTypes { staging { minifyEnabled true; matchingFallbacks = ['release'] } }"
    own = f"buildTypes {{ {build_type} {{ consumerProguardFiles '{build_type}.pro' }} }}"
    library = f"plugins {{ id 'com.android.library' }}\nandroid {{ {own} }}\n{DEPENDS}"
    source_set = "staging" if place.startswith("app") and build_type == "release" else build_type
    files = groovy("api project(':ml')", f"android {{ {types} }}") | {"ml/build.gradle": library}
    found = codes(project(files | {place.format(source_set): KEEP}))
    assert found == (["error no-keep-rules"] if build_type == "debug" else [])
