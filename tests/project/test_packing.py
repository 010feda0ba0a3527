"""What the build does to assets, and which variant of a library it takes. Both follow the plugin's source."""

import gzip
import zipfile

import pytest

from pyjvm_torch.android import apk
from pyjvm_torch.android.building.variant import Variant
from pyjvm_torch.errors import Error, UsageError
from pyjvm_torch.plugin import assets
from pyjvm_torch.project.choice import chosen_for
from pyjvm_torch.project.modules import GradleModule
from pyjvm_torch.project.packing import Packing
from tests.android.building.support import settings
from tests.project.support import write

NAMES = ["a.pte", "_a.pte", "_old/a.pte", ".a", "a.pte~", "deep/cvs/a", "THUMBS.DB", "a.scc", "v.txt.GZ"]


def project(folder, app, library="", files=None):
    build = "plugins {{ id 'com.android.{}' }}\nandroid {{\n{}\n}}\n"
    scripts = {
        "settings.gradle": "",
        "app/build.gradle": build.format("application", app) + "dependencies { api project(':ml') }",
        "app/src/main/java/A.java": "class A {}",
        "ml/build.gradle": build.format("library", library),
    }
    return write(folder, scripts | (files or {}))


@pytest.mark.parametrize(
    ("setting", "packed"),
    [
        ("", "a.pte _a.pte v.txt"),
        (
            "aaptOptions { ignoreAssetsPattern '!<file>_*:*.SCC:deep:.*:*z:thumbs*' }",
            "a.pte _old/a.pte a.pte~",
        ),
        ("androidResources.ignoreAssetsPatterns += ['<dir>*', 'a.*', '*db']", "_a.pte .a v.txt"),
    ],
)
def test_what_is_left_out(tmp_path, setting, packed):
    packing = Packing.of(GradleModule.at(project(tmp_path, setting) / "app"))
    assert list(filter(None, map(packing.packed_name, NAMES))) == packed.split()


@pytest.mark.parametrize(
    ("setting", "is_compressed"),
    [
        ("", True),
        ("aaptOptions { noCompress 'pt', 'bin' }", True),
        ("aaptOptions { noCompress 'bin', 'PTE' }", False),
        ("aaptOptions.noCompress ''", False),
        ("androidResources { noCompress += listOf('.pte') }", False),
        ("androidResources { noCompress.add('net.pte') }", False),
        ("androidResources { noCompress 'pte'; noCompress = ['bin'] }", True),
        ("androidResources { noCompress = ['pte'] + more() }", False),
    ],
)
def test_what_is_compressed(tmp_path, setting, is_compressed):
    packing = Packing.of(GradleModule.at(project(tmp_path, setting) / "app"))
    assert packing.is_compressed("models/net.pte") == is_compressed
    assert not packing.is_compressed("cat.JPG")


def test_pytest_sees_the_assets_as_they_are_packed(tmp_path):
    files = {
        "app/src/main/assets/_old/a.pte": "",
        "app/src/main/assets/net.pte": "model",
        "app/src/main/assets/words.txt.gz": gzip.compress(b"cat"),
        "ml/src/main/assets/notes.md": "",
        "ml/src/main/assets/labels.txt": "",
    }
    root = project(tmp_path, "aaptOptions.noCompress 'pte'", "aaptOptions.ignoreAssetsPattern '*.md'", files)
    found = settings(root, pyjvm_app="app")
    merged = assets.prepare(found, tmp_path / "merged")
    assert sorted(path.name for path in merged.rglob("*")) == ["labels.txt", "net.pte", "words.txt"]

    with zipfile.ZipFile(aar := tmp_path / "a.aar", "w") as archive:
        for name in ("net.pte", "_old/b.pte", "more.txt.gz"):
            archive.writestr(f"assets/{name}", gzip.compress(b"dog"))
    apk.add_assets(tmp_path / "a.apk", merged, [aar], assets.packing_of(found))
    with zipfile.ZipFile(tmp_path / "a.apk") as packed:
        assert {each.filename: (packed.read(each), each.compress_type) for each in packed.infolist()} == {
            "assets/labels.txt": (b"", zipfile.ZIP_DEFLATED),
            "assets/more.txt": (b"dog", zipfile.ZIP_DEFLATED),
            "assets/net.pte": (b"model", zipfile.ZIP_STORED),
            "assets/words.txt": (b"cat", zipfile.ZIP_DEFLATED),
        }


def test_two_assets_with_one_name_are_refused(tmp_path):
    files = {"app/src/main/assets/a.txt": "cat", "app/src/main/assets/a.txt.gz": gzip.compress(b"cat")}
    root = project(tmp_path, "", files=files)
    with pytest.raises(Error, match="a.txt.gz are both the asset a.txt"):
        assets.prepare(settings(root, pyjvm_assets=["app/src/main/assets"]), root / "merged")


def test_one_name_in_two_folders_of_a_source_set_is_refused(tmp_path):
    files = {"app/src/main/assets/a.txt": "cat", "app/more/a.txt": "cat"}
    root = project(tmp_path, "sourceSets.main.assets.srcDir 'more'", files=files)
    with pytest.raises(Error, match="a.txt are both the asset a.txt"):
        assets.prepare(settings(root, pyjvm_app="app"), root / "merged")


def test_a_folder_of_test_data_is_not_packed(tmp_path):
    root = project(tmp_path, "", files={"app/data/_a/b.gz": "", "app/src/main/assets/b.gz": "plain"})
    assert assets.prepare(settings(root, pyjvm_assets=["app/data"]), root / "merged") == root / "app/data"
    with pytest.raises(Error, match="unpacks every .gz asset, and fails on .*b.gz"):
        assets.prepare(settings(root, pyjvm_assets=["app/src/main/assets"]), root / "merged")


SIZES = "flavorDimensions 'size'\nproductFlavors { small { dimension 'size' }\nlarge { dimension 'size' } }"
STRATEGY = "defaultConfig { missingDimensionStrategy 'size', 'huge', 'large', 'small' }\n"
FLAVOUR = "flavorDimensions '{}'\nproductFlavors {{ {} }}"


@pytest.mark.parametrize(
    ("app", "variant", "library", "expected"),
    [
        (STRATEGY, "release", SIZES, "largeRelease"),
        (
            STRATEGY + FLAVOUR.format("x", "a { missingDimensionStrategy('size', 'small') }"),
            "",
            SIZES,
            "smallDebug",
        ),
        (FLAVOUR.format("size", "large { matchingFallbacks = ['small'] }"), "", SIZES, "largeDebug"),
        (
            FLAVOUR.format("size", "huge { matchingFallbacks += listOf('a', 'large') }"),
            "",
            SIZES,
            "largeDebug",
        ),
        # A flavour's name counts only in its own dimension.
        (STRATEGY + FLAVOUR.format("x", "small { dimension 'x' }"), "", SIZES, "largeDebug"),
        ("", "", FLAVOUR.format("size", "only { dimension 'size' }"), "onlyDebug"),
        ("buildTypes { qa { matchingFallbacks.add('release') } }", "qa", "", "release"),
        (
            "buildTypes { qa { setMatchingFallbacks(['release']) }\nbeta { initWith qa } }",
            "beta",
            "",
            "release",
        ),
        ("buildTypes { qa { matchingFallbacks = ['release'] } }", "qa", "buildTypes { qa { a 1 } }", "qa"),
    ],
)
def test_a_librarys_variant(tmp_path, app, variant, library, expected):
    assert Variant.at(project(tmp_path, app, library) / "app", variant).modules[1].variant[-1] == expected


@pytest.mark.parametrize(
    ("app", "variant", "library", "line"),
    [
        ("", "", SIZES, r'missingDimensionStrategy\("size", "large"\)` to defaultConfig'),
        ("buildTypes { qa { initWith debug } }", "qa", "", 'matchingFallbacks .= "debug"` to qa'),
    ],
)
def test_where_the_build_finds_no_variant_none_is_guessed(tmp_path, app, variant, library, line):
    with pytest.raises(UsageError, match=line):
        _ = Variant.at(project(tmp_path, app, library) / "app", variant).modules


def test_the_target_is_that_of_the_librarys_variant(tmp_path):
    root = project(tmp_path, STRATEGY, SIZES)
    lines = "smallApi '{0}:1.2.0'\nlargeApi '{0}-vulkan:1.3.1'".format("org.pytorch:executorch-android")
    write(root, {"ml/build.gradle": f"{(root / 'ml/build.gradle').read_text()}dependencies {{\n{lines}\n}}"})
    app = GradleModule.at(root / "app")
    assert [str(each.target) for each in chosen_for(app)] == ["executorch-vulkan:1.3.1"]


def test_suffixes_follow_the_order_of_the_dimensions(tmp_path):
    app = """defaultConfig { applicationId 'demo'; applicationIdSuffix 'all' }
    buildTypes { debug { applicationIdSuffix '.debug' }\nqa { initWith(getByName("debug")) } }
    flavorDimensions 'x', 'y'
    productFlavors {
      two { dimension 'y'; applicationIdSuffix '.two' }
      one { dimension 'x'; applicationIdSuffix '.one' }
    }"""
    assert (
        GradleModule.at(project(tmp_path, app) / "app", "oneTwoQa").application_id == "demo.all.one.two.debug"
    )
