"""What is read of a Gradle module, in both script languages."""

import contextlib
import random
import re

import pytest

from pyjvm_torch.errors import UsageError
from pyjvm_torch.project.choice import chosen_for
from pyjvm_torch.project.modules import GradleModule
from tests.project.support import write

COMMON = {
    "gradle.properties": "level = 24\n",
    "gradle/libs.versions.toml": """
        [versions]
        kotlin = "2.0.21"
        [libraries]
        bom = { module = "a:bom", version = "3" }
        ui = { group = "a", name = "ui" }
        ui-tools = "a:tools:[1.0,2.0)"
        [bundles]
        screen = ["ui", "ui-tools"]
        [plugins]
        app = { id = "com.android.application", version = "9.0.0" }
        kotlin = { id = "org.jetbrains.kotlin.android", version.ref = "kotlin" }
        """,
    "elsewhere/core/build.gradle": "dependencies { api 'org.pytorch:executorch-android:1.3.1' }",
    "app/libs/x.aar": "",
    "app/libs/notes.txt": "",
    **{
        f"{name}/x": ""
        for name in ("app/src/main/assets", "app/src/paid/assets", "models", "app/src/main/res")
    },
    **{
        f"app/{name}/x": "" for name in ("other-res", "src/main/java", "src/main/kotlin", "src/testPaid/java")
    },
}
GROOVY = {
    "settings.gradle": "project(':core').projectDir = new File(rootDir, 'elsewhere/core')",
    "build.gradle": """
        buildscript {
            ext.kotlin_version = '2.0.21'
            dependencies { classpath "org.jetbrains.kotlin:kotlin-gradle-plugin:$kotlin_version" }
        }
        ext { sdk = [compile: 36, target: 35] }
        allprojects { repositories { maven { url 'https://example.com/m2' } } }
        """,
    "app/build.gradle": r"""
        apply plugin: 'com.android.application'
        apply plugin: 'kotlin-android'
        def models = new File(rootDir, 'models')
        android {
            namespace 'a.b'
            compileSdkVersion rootProject.ext.sdk.compile
            defaultConfig {
                /* applicationId "old.name" */
                applicationId "a.b.app"
                minSdkVersion level.toInteger()
                targetSdkVersion sdk.target
                buildConfigField "String", "MODEL", "\"m.ptl\""
                buildConfigField 'int', 'SIZE', '1'
                manifestPlaceholders = [host: "example.com"]
                resValue "string", "title", "Hello"
            }
            flavorDimensions 'price'
            productFlavors {
                free { dimension 'price' }
                paid {
                    isDefault true
                    applicationIdSuffix '.paid'
                    buildConfigField 'int', 'SIZE', '2'
                }
            }
            buildTypes { debug { applicationIdSuffix ".debug" } }
            buildFeatures { viewBinding true; compose false }
            kotlinOptions { freeCompilerArgs += ['-Xa'] }
            sourceSets {
                main {
                    assets.srcDirs += models
                    res.srcDirs = ['other-res']
                }
            }
        }
        configurations.all { exclude group: 'bad' }
        dependencies {
            implementation platform(libs.bom)
            implementation libs.bundles.screen
            paidImplementation('b:c:1.+:natives@aar') { exclude group: 'd', module: 'e' }
            testImplementation group: 'junit', name: 'junit', version: '4.13.2'
            kaptTest "p:q:1"
            implementation project(path: ':core')
            implementation fileTree(dir: 'libs', include: ['*.aar'])
            implementation chosen()
        }
        """,
}
KOTLIN = {
    "settings.gradle.kts": """
        dependencyResolutionManagement { repositories { maven { url = uri("https://example.com/m2") } } }
        project(":core").projectDir = file("elsewhere/core")
        """,
    "build.gradle.kts": "plugins { alias(libs.plugins.kotlin) apply false }",
    "app/build.gradle.kts": r"""
        plugins {
            alias(libs.plugins.app)
            kotlin("android")
        }
        val level: String by project
        android {
            namespace = "a.b"
            compileSdk { version = release(36) }
            defaultConfig {
                applicationId = "a.b.app"
                /* /* nested */ applicationId = "old.name" */
                minSdk = level.toInt()
                targetSdk = (findProperty("unset") as String?) ?: 35
                buildConfigField("String", "MODEL", "\"m.ptl\"")
                buildConfigField(
                    "int", "SIZE", "1",
                )
                manifestPlaceholders["host"] = "example.com"
                resValue("string", "title", "Hello")
            }
            flavorDimensions += listOf("price")
            productFlavors {
                create("free") { dimension = "price" }
                create("paid") {
                    isDefault = true
                    applicationIdSuffix = ".paid"
                    buildConfigField("int", "SIZE", "2")
                }
            }
            buildTypes { getByName("debug") { applicationIdSuffix = ".debug" } }
            buildFeatures.viewBinding = true
            sourceSets["main"].assets.srcDir(rootProject.layout.projectDirectory.dir("models"))
            sourceSets.named("main") { res.setSrcDirs(listOf("other-res")) }
        }
        kotlin { compilerOptions { freeCompilerArgs.add("-Xa") } }
        configurations.configureEach { exclude(group = "bad") }
        dependencies {
            implementation(platform(libs.bom))
            implementation(libs.bundles.screen)
            "paidImplementation"("b:c:1.+:natives@aar") { exclude("d", "e") }
            add("testImplementation", "junit:junit:4.13.2")
            kaptTest("p:q:1")
            implementation(projects.core)
            implementation(fileTree(mapOf("dir" to "libs", "include" to listOf("*.aar"))))
            implementation(chosen())
        }
        """,
}


@pytest.fixture(params=[GROOVY, KOTLIN], ids=["groovy", "kotlin"])
def module(request, tmp_path):
    return GradleModule.at(write(tmp_path, COMMON | request.param) / "app")


def test_settings(module):
    assert module.is_application and not module.is_library
    assert "org.jetbrains.kotlin.android" in module.plugins
    assert (module.kotlin_version, module.kotlin_arguments) == ("2.0.21", ["-Xa"])
    assert (module.namespace, module.application_id) == ("a.b", "a.b.app.paid.debug")
    assert (module.min_sdk, module.target_sdk, module.compile_sdk) == (24, 35, 36)
    assert module.features == {"viewBinding"}
    assert module.build_config_fields == {"MODEL": ("String", '"m.ptl"'), "SIZE": ("int", "2")}
    assert module.placeholders == {"host": "example.com"}
    assert module.res_values == {("string", "title"): "Hello"}
    assert (module.repositories, module.gradle_property("level")) == (["https://example.com/m2"], "24")
    assert module.unread == []


def test_variants(module):
    assert module.variant == ["main", "paid", "debug", "paidDebug"]
    assert GradleModule.at(module.folder, "freeRelease").application_id == "a.b.app"
    with pytest.raises(UsageError, match="paidDebug, paidRelease, freeDebug, freeRelease"):
        _ = GradleModule.at(module.folder, "gold").variant


def test_folders(module):
    def names(kind, source_sets):
        return [path.relative_to(module.root).as_posix() for path in module.folders(kind, source_sets)]

    assert names("assets", module.variant) == ["app/src/main/assets", "models", "app/src/paid/assets"]
    assert names("res", module.variant) == ["app/other-res"]
    assert names("java", module.variant) == ["app/src/main/java", "app/src/main/kotlin"]
    assert names("java", module.test_sets) == ["app/src/testPaid/java"]
    assert GradleModule.holding(module.folder / "src/main/java/A.java") == module


def test_dependencies(module):
    *libraries, sibling, local = module.dependencies
    assert [(each.source_set, each.scope, each.notation, each.platform) for each in libraries] == [
        ("main", "implementation", "a:bom:3", "platform"),
        ("main", "implementation", "a:ui", ""),
        ("main", "implementation", "a:tools:[1.0,2.0)", ""),
        ("paid", "implementation", "b:c:1.+:natives@aar", ""),
        ("test", "implementation", "junit:junit:4.13.2", ""),
        ("test", "kapt", "p:q:1", ""),
    ]
    assert (libraries[3].excludes, module.excluded) == ((("d", "e"),), [("bad", None)])
    assert (sibling.project, local.files) == (module.root / "elsewhere/core", (module.folder / "libs/x.aar",))
    assert [(each.what, "chosen()" in each.text) for each in module.unread] == [("dependency", True)]
    assert [str(each.target) for each in chosen_for(module)] == ["executorch:1.3.1"]


def test_a_convention_plugin_is_read(tmp_path):
    files = {
        "settings.gradle.kts": "",
        "buildSrc/src/main/kotlin/my.app.gradle.kts": "android { defaultConfig { minSdk = Levels.MIN } }",
        "buildSrc/src/main/java/Levels.java": "public class Levels { public static final int MIN = 26; }",
        "app/build.gradle.kts": 'plugins { id("my.app") }',
    }
    assert GradleModule.at(write(tmp_path, files) / "app").min_sdk == 26


def test_a_script_that_doubles_or_nests_without_end(tmp_path):
    doubling = "def v0 = 'x'\n" + "".join(f"def v{n + 1} = v{n} + v{n}\n" for n in range(500))
    module = GradleModule.at(write(tmp_path, {"build.gradle": f"{doubling}android.namespace = v500"}))
    assert module.namespace is None and module.unread[0].what == "namespace"
    with pytest.raises(UsageError, match="nested more than"):
        _ = GradleModule.at(write(tmp_path, {"build.gradle": "a {" * 1000})).namespace


@pytest.mark.parametrize("files", [GROOVY, KOTLIN], ids=["groovy", "kotlin"])
def test_a_damaged_script_raises_nothing_but_a_usage_error(tmp_path, files):
    generator, name = random.Random(0), next(each for each in files if each.startswith("app/"))
    words = re.findall(r"\w+|\s+|.", files[name])
    write(tmp_path, COMMON | files)
    for _ in range(40):
        damaged = [generator.choice([*words, ""]) if generator.random() < 0.03 else each for each in words]
        module = GradleModule.at(write(tmp_path, {name: "".join(damaged)}) / "app")
        with contextlib.suppress(UsageError):
            for each in (
                "application_id",
                "kotlin_version",
                "placeholders",
                "repositories",
                "excluded",
                "features",
            ):
                getattr(module, each)
            assert all(folder.is_dir() for folder in module.folders("assets", module.source_sets))
            chosen_for(module)


def module_with(folder, android):
    return GradleModule.at(
        write(folder, {"settings.gradle": "", "build.gradle": f"android {{\n{android}\n}}"})
    )


@pytest.mark.parametrize(
    "android",
    [
        "dependencies { implementation 'a:b:1' }",
        "ext.v = '1'\ndefaultConfig { dependencies { implementation \"a:b:$v\" } }",
        "sourceSets { test { dependencies { implementation 'a:b:1' } } }",
        "productFlavors { api { dimension 'x' }\ndependencies { implementation 'a:b:1' } }",
    ],
)
def test_dependencies_inside_the_android_block_are_the_projects(tmp_path, android):
    module = module_with(tmp_path, android)
    assert [(each.notation, each.ships) for each in module.dependencies] == [("a:b:1", True)]
    assert "dependenciesDebug" not in module.variants


@pytest.mark.parametrize(
    ("android", "expected"),
    [
        ("productFlavors { prod {}\ndev {} }", "devDebug"),
        ("productFlavors { prod { isDefault true }\ndev {} }", "prodDebug"),
        ("productFlavors { prod { getIsDefault().set(true) }\ndev {} }", "prodDebug"),
        ("productFlavors { c { isDefault = true }\nb { isDefault = true }\na {} }", "bDebug"),
        (
            "flavorDimensions 'x', 'y'\nproductFlavors { b { dimension 'y' }\na { dimension 'y' }\n"
            "d { dimension 'x' }\nc { dimension 'x' } }",
            "cADebug",
        ),
        ("buildTypes { beta {} }", "debug"),
        ("testBuildType 'staging'\nbuildTypes { staging {} }", "staging"),
        ("testBuildType 'beta'\nbuildTypes { beta {}\nstaging { isDefault true } }", "staging"),
    ],
)
def test_the_default_variant_is_the_android_gradle_plugins(tmp_path, android, expected):
    assert module_with(tmp_path, android).variant[-1] == expected


@pytest.mark.parametrize(
    ("android", "expected"),
    [
        ("defaultConfig { buildConfigField 'int', 'A', size() }", {"A": ("int", None)}),
        (
            "onVariants { it.buildConfigFields.put('A', now.map { new BuildConfigField('long', it, '') }) }",
            {"A": ("long", None)},
        ),
        ("buildTypes.each { it.buildConfigField 'int', 'A', '1' }", {"A": ("int", "1")}),
        ("buildTypes { release { buildConfigField 'int', 'A', '1' } }", {}),
        ("defaultConfig { keys.each { name -> buildConfigField 'int', name, '1' } }", {}),
        (
            "defaultConfig { if (ci) buildConfigField 'int', 'A', '1'\n"
            "else buildConfigField 'int', 'A', '2' }",
            {"A": ("int", None)},
        ),
    ],
)
def test_a_field_has_a_value_only_if_it_is_certain(tmp_path, android, expected):
    assert module_with(tmp_path, android).build_config_fields == expected


def test_a_build_type_that_copies_debug_and_the_suffixes_of_a_version_name(tmp_path):
    build = """
        android {
            defaultConfig { versionName '1.0' }
            flavorDimensions 'tier', 'chip'
            productFlavors {
                cpu { dimension 'chip'; versionNameSuffix '-c' }
                pro { dimension 'tier'; versionNameSuffix '-p' }
            }
            buildTypes {
                debug { versionNameSuffix '-d' }
                staging { initWith debug }
                locked { initWith debug; debuggable false }
            }
        }
    """
    write(tmp_path, {"build.gradle": build})
    module = GradleModule.at(tmp_path)
    assert module.version_name == "1.0-p-c-d"
    assert list(filter(module.is_debuggable, ["debug", "staging", "locked", "release"])) == [
        "debug",
        "staging",
    ]


@pytest.mark.parametrize(
    "call", ['create("paid")', 'register("paid")', "maybeCreate('paid')", "create 'paid'"]
)
def test_a_flavour_or_build_type_needs_no_block(tmp_path, call):
    build = f"android {{ productFlavors {{ {call} }}\n buildTypes {{ {call.replace('paid', 'staging')} }} }}"
    module = GradleModule.at(write(tmp_path, {"build.gradle": build}))
    assert list(module.variants) == ["paidDebug", "paidRelease", "paidStaging"]
