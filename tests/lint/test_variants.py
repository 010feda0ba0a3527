"""Each variant is an app of its own, so what only another variant has does not count."""

import pytest

from pyjvm_torch.lint import check_app
from pyjvm_torch.project.modules import GradleModule
from tests.lint.support import EXECUTORCH, KEEP, aar, codes, groovy
from tests.pte import files as programs

RUNTIME = f"implementation '{EXECUTORCH}:1.3.1'"
FLAVOURS = "flavorDimensions 'tier'\nproductFlavors { free {}\npaid {} }\n"
FIELDS = """defaultConfig { buildConfigField 'String', 'MODEL', '"a.pte"' }
productFlavors { paid { buildConfigField 'String', 'MODEL', '"b.pte"' } }"""
ERROR, WARNING = "error missing-model", "warning missing-model"


def loader(name='"a.pte"', condition=""):
    load = f"{condition} Module.load(assetFilePath(context, {name}))"
    return f"import org.pytorch.executorch.Module\nfun load(context: Context) {{\n{load}\n}}"


def app(project, models, code, settings="", dependency=RUNTIME, more=None):
    """``models`` are such as ``paid/a``, and ``code`` is by source set."""
    files = groovy(dependency, f"android {{\n{FLAVOURS}{settings}\n}}") | (more or {})
    files |= {f"app/src/{name}/java/Models.kt": text for name, text in code.items()}
    model = programs.delegated().read_bytes()
    return project(files | {f"app/src/{each.replace('/', '/assets/')}.pte": model for each in models.split()})


@pytest.mark.parametrize(
    ("models", "code", "settings", "expected"),
    [
        ("paid/a", {"main": loader()}, "", ERROR),
        ("debug/a", {"main": loader()}, "", ERROR),
        ("paid/a", {"free": loader(), "paid": loader()}, "", ERROR),
        ("paid/a free/a", {"main": loader()}, "", ""),
        ("debug/a release/a", {"main": loader()}, "", ""),
        ("debug/a release/a", {"main": loader()}, "buildTypes { staging { initWith debug } }", ERROR),
        ("paid/a", {"paid": loader()}, "", ""),
        ("free/a paid/b", {"free": loader(), "paid": loader('"b.pte"')}, "", ""),
        ("paid/a", {"main": loader(condition='if (BuildConfig.FLAVOR == "paid")')}, "", WARNING),
        ("paid/a", {"main": loader()}, "variantFilter { it.ignore = chosen(it) }", WARNING),
        ("free/a paid/b", {"main": loader("BuildConfig.MODEL")}, FIELDS, ""),
        ("main/a free/b", {"main": loader("BuildConfig.MODEL")}, FIELDS, ERROR),
        ("main/a", {"main": loader("BuildConfig.MODEL")}, FIELDS, ERROR),
    ],
)
def test_a_model_of_another_variant(project, models, code, settings, expected):
    assert ", ".join(codes(app(project, models, code, settings))) == expected


def test_a_build_type_does_not_get_the_runtime_of_the_one_that_it_copies(project):
    both = f"debugApi '{EXECUTORCH}:1.3.1'\nreleaseApi '{EXECUTORCH}:1.3.1'"
    root = app(project, "main/a", {"main": loader()}, "buildTypes { staging { initWith debug } }", both)
    assert codes(root) == ["error missing-api"]


@pytest.mark.parametrize("folder", ["raw", "raw-v31", "raw-de-night"])
def test_a_raw_resource_for_only_some_phones_is_checked(project, folder):
    pointer = {f"app/src/main/res/{folder}/a.pte": "version https://git-lfs.github.com/spec/v1\n"}
    assert codes(app(project, "", {}, more=pointer)) == ["error lfs-pointer"]


FROM_PACK = """import org.pytorch.executorch.Module
    fun load(packs: AssetPackManager) =
        Module.load(File(packs.getPackLocation("pack")!!.assetsPath(), "a.pte").path)"""
FROM_ASSETS = """import org.pytorch.executorch.Module
    fun load(context: Context): Module {
        val file = File(context.codeCacheDir, "copy")
        file.writeBytes(context.assets.open("a.pte").readBytes())
        return Module.load(file.path)
    }"""


@pytest.mark.parametrize(
    ("delivery", "code", "models", "expected"),
    [
        ('deliveryType = "on-demand"', FROM_ASSETS, "", [ERROR]),
        ('deliveryType.set("fast-follow")', FROM_ASSETS, "", [ERROR]),
        ('deliveryType = "install-time"', FROM_ASSETS, "", []),
        ('deliveryType = "on-demand"', FROM_ASSETS, "main/a", []),
        ('deliveryType = "on-demand"', FROM_PACK, "", []),
    ],
)
def test_a_pack_that_is_downloaded_later_is_not_among_the_assets(project, delivery, code, models, expected):
    pack = {
        "pack/build.gradle": "plugins { id 'com.android.asset-pack' }\n"
        f"assetPack.dynamicDelivery {{ {delivery} }}",
        "pack/src/main/assets/a.pte": programs.delegated().read_bytes(),
    }
    assert codes(app(project, models, {"main": code}, "assetPacks = [':pack']", more=pack)) == expected


def test_the_variant_is_named(project):
    (report,) = (each for each in check_app(app(project, "debug/a", {"main": loader()})) if each.findings)
    assert report.line == 3 and "the variant freeRelease has no such asset" in report.findings[0].cause


@pytest.mark.parametrize(("scope", "expected"), [("paidApi", []), ("api", [ERROR])])
def test_a_library_counts_where_it_is_used(project, scope, expected):
    library = {"ml/build.gradle": "plugins { id 'com.android.library' }", "ml/src/main/java/M.kt": loader()}
    root = app(project, "paid/a", {}, "", f"{RUNTIME}\n{scope} project(':ml')", library)
    assert codes(root) == expected


@pytest.mark.parametrize(
    ("source_set", "more", "expected"),
    [
        ("main", "", ["error missing-api"]),
        ("paid", "", []),
        ("main", f"compileOnly '{EXECUTORCH}:1.3.1'", []),
    ],
)
def test_a_runtime_of_another_variant(project, source_set, more, expected):
    root = app(project, "main/a", {source_set: loader()}, "", f"paidApi '{EXECUTORCH}:1.3.1'\n{more}")
    assert codes(root) == expected


def test_a_runtime_of_another_variant_that_is_named_without_an_import(project):
    code = {"main": "fun load(path: String) = org.pytorch.executorch.Module.load(path)"}
    root = app(project, "main/a", code, "", f"paidApi '{EXECUTORCH}:1.3.1'")
    assert "error missing-api" in codes(root)


@pytest.mark.parametrize(
    ("rules", "is_kept"),
    [
        ("buildTypes { debug { RULES } }", False),
        ("productFlavors { paid { RULES } }", False),
        ("productFlavors { paid { RULES }\nfree { RULES } }", True),
        ("buildTypes { debug { RULES }\nrelease { initWith debug } }", True),
        ("buildTypes.each { it.RULES }", True),
        ("buildTypes.all { type -> type.RULES }", True),
        ("buildTypes { all { RULES } }", True),
        ("defaultConfig { RULES }", True),
    ],
)
def test_keep_rules_of_another_variant(project, rules, is_kept):
    settings = rules.replace("RULES", "proguardFiles('a.pro')") + "\nbuildTypes.release.minifyEnabled true"
    root = app(project, "main/a", {}, settings, more={"app/a.pro": KEEP})
    assert codes(root) == ([] if is_kept else ["error no-keep-rules"])


@pytest.mark.parametrize(
    ("dependencies", "is_kept"),
    [
        ("debugApi project(':rules')", False),
        ("paidApi project(':rules')", False),
        ("debugApi project(':outer')", False),
        ("api project(':tools')", False),
        ("debugApi project(':local')", False),
        ("debugApi files('../rules.aar')", False),
        ("releaseApi project(':rules')", True),
        ("releaseApi files('../rules.aar')", True),
        ("debugApi project(':rules')\napi project(':outer')", True),
    ],
)
def test_keep_rules_of_another_variants_library(project, dependencies, is_kept):
    scripts = {
        "rules": "android.defaultConfig.consumerProguardFiles 'a.pro'",
        "outer": "dependencies { api project(':rules') }",
        "tools": "dependencies { debugApi project(':rules') }",
        "local": "dependencies { api files('../rules.aar') }",
    }
    files = {
        f"{name}/build.gradle": f"plugins {{ id 'com.android.library' }}\n{text}"
        for name, text in scripts.items()
    }
    files |= {"rules/a.pro": KEEP, "rules.aar": aar({"proguard.txt": KEEP})}
    root = app(
        project, "main/a", {}, "buildTypes.release.minifyEnabled true", f"{RUNTIME}\n{dependencies}", files
    )
    assert codes(root) == ([] if is_kept else ["error no-keep-rules"])


@pytest.mark.parametrize(("flavour", "expected"), [("paid", []), ("free", ["error no-keep-rules"])])
def test_only_a_variant_with_the_runtime_needs_keep_rules(project, flavour, expected):
    settings = f"buildTypes.release.minifyEnabled true\nproductFlavors.{flavour}.proguardFiles 'a.pro'"
    root = app(project, "paid/a", {}, settings, f"paidApi '{EXECUTORCH}:1.3.1'", {"app/a.pro": KEEP})
    assert codes(root) == expected


def test_what_is_said_of_all_flavours_is_no_flavour(project):
    settings = """productFlavors.all { flavor -> flavor.minSdk = 24 }
        productFlavors.each { it.minSdk 24 }
        productFlavors { all { dimension 'tier' } }
        buildTypes { forEach { it.debuggable true } }"""
    module = GradleModule.at(app(project, "", {}, settings) / "app")
    assert list(module.variants) == ["freeDebug", "freeRelease", "paidDebug", "paidRelease"]
