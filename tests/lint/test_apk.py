"""`check` of packages that aapt2 links, with native libraries that gcc compiles."""

import random
import subprocess
import zipfile

import pytest

from pyjvm_torch.errors import UsageError
from pyjvm_torch.lint import check_apk
from pyjvm_torch.toolchain import android
from tests.project.support import write
from tests.pte import files as programs

MANIFEST = """<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="a.b">
<uses-permission android:name="a.b.C" android:maxSdkVersion="18"/><application/></manifest>"""
RUNTIME = "lib/arm64-v8a/libexecutorch.so"
TARGET = "executorch:1.3.1"


@pytest.fixture
def package(tmp_path, libraries):
    """``more`` has libraries by their page size, or any file by its bytes."""

    def link(assets=None, more=None, *, levels=(26, 36), stored=".pte", library_offset=None):
        write(tmp_path, {"AndroidManifest.xml": MANIFEST})
        write(tmp_path / "assets", {"labels.txt": "cat"} | (assets or {}))
        options = ["--min-sdk-version", levels[0], "--target-sdk-version", levels[1], "-0", stored]
        inputs = [
            "-I",
            android.framework(android.DEFAULT_SDK),
            "--manifest",
            "AndroidManifest.xml",
            "-A",
            "assets",
        ]
        command = [android.aapt2(), "link", *inputs, *options, "-o", "my app.apk"]
        subprocess.run(list(map(str, command)), cwd=tmp_path, check=True)
        with zipfile.ZipFile(tmp_path / "my app.apk", "a") as apk:
            for name, content in ({RUNTIME: 16384} if more is None else more).items():
                entry = zipfile.ZipInfo(name)
                if library_offset is None:
                    entry.compress_type = zipfile.ZIP_DEFLATED
                else:
                    # As zipalign pads it.
                    entry.extra = bytes((library_offset - apk.start_dir - 30 - len(name)) % 16384)
                apk.writestr(entry, libraries.get(content, content))
        return tmp_path / "my app.apk"

    return link


def codes(path, target=TARGET):
    findings = (each for report in check_apk(path, target) for each in report.findings)
    return [f"{each.severity} {each.code}" for each in findings if each.code != "code-not-read"]


def test_a_sound_package_passes_and_its_code_is_said_to_be_unread(package, command):
    path = package({"ml/net.pte": programs.delegated().read_bytes()})
    status, printed = command("check", path, "--target", TARGET)
    assert status == 0 and f"my app.apk!/assets/ml/net.pte on {TARGET}: ok" in printed
    assert "warning code-not-read" in printed and "1 model, 0 errors, 1 warning" in printed
    assert command("check", path.rename(path.with_suffix(".zip")), "--strict")[0] == 1


def test_a_library_that_the_runtime_is_linked_against(package, libraries, tmp_path):
    write(tmp_path, {"libfbjni.so": libraries[16384], "a.c": "int other(void) { return 1; }"})
    flags = ["-shared", "-nostdlib", "-Wl,-z,max-page-size=16384,--no-as-needed", "-L.", "-lfbjni"]
    subprocess.run(["gcc", "a.c", *flags, "-o", "linked.so"], cwd=tmp_path, check=True)
    runtime = {RUNTIME: (tmp_path / "linked.so").read_bytes()}
    assert codes(package(more=runtime)) == ["error missing-library"]
    assert codes(package(more=runtime | {"lib/arm64-v8a/libfbjni.so": 16384})) == []


def test_models_and_goldens(package, sample):
    assets = {"net.bin": programs.delegated().read_bytes(), "cut.pte": b"", "net.pte.golden": b""}
    reports = check_apk(package(assets, {RUNTIME: 16384, "res/a1": sample}), TARGET)
    assert {each.path.name: [finding.code for finding in each.findings] for each in reports[1:]} == {
        "net.pte.golden": ["golden-in-apk"],
        "cut.pte": ["empty-file"],
        "net.bin": ["compressed-asset"],
        "a1": ["wrong-format", "compressed-asset"],
    }


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"more": {RUNTIME: 16384, "lib/arm64-v8a/libown.so": 4096}}, ["error page-size"]),
        ({"more": {RUNTIME: 4096}, "levels": (26, 34)}, ["warning page-size"]),
        ({"more": {RUNTIME: 16384, "lib/armeabi-v7a/libfbjni.so": 4096}}, ["error missing-abi"]),
        ({"more": {RUNTIME: b"version https://git-lfs"}}, ["warning unread"]),
        ({"more": {"lib/arm64-v8a/libpytorch_jni.so": 16384}}, ["error mixed-artifacts"]),
        ({"library_offset": 0}, []),
        ({"library_offset": 4096}, ["error page-size"]),
        ({"levels": (22, 34)}, ["error min-sdk", "warning target-sdk"]),
        ({"levels": (23, "Baklava")}, []),
    ],
)
def test_libraries_and_levels(package, options, expected):
    assert codes(package(**options)) == expected


@pytest.mark.parametrize(
    ("more", "target", "expected"),
    [
        ({RUNTIME: 16384}, "executorch:unknown", ["warning stand-in"]),
        (
            {RUNTIME: 16384, "lib/arm64-v8a/libqnn_executorch_backend.so": 16384},
            "executorch-qnn:unknown",
            ["warning stand-in"],
        ),
        ({"lib/x86/libpytorch_jni.so": 4096}, "full:unknown", ["warning stand-in"]),
        (
            {"lib/x86/libpytorch_jni_lite.so": 4096, "classes2.dex": b"Lorg/pytorch/LitePyTorchAndroid;"},
            "lite:2.1.0",
            [],
        ),
        ({}, "None", ["error unknown-target"]),
    ],
)
def test_the_target_is_told_from_the_libraries(package, more, target, expected):
    path = package({"a.pte": b""}, more)
    assert str(check_apk(path)[-1].target) == target
    assert codes(path, None) == [*expected, "error empty-file"]


def test_a_damaged_package_gives_a_verdict_or_a_clear_error(package, tmp_path, command):
    path = package({"net.pte": programs.delegated().read_bytes()}, library_offset=0)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    whole, choose, refused = path.read_bytes(), random.Random(0), 0

    def mutated(content, places):
        changed = bytearray(content)
        for place in choose.sample(places, 4):
            changed[place] = choose.randrange(256)
        return changed

    for number in range(300):
        if number % 2:
            path.write_bytes(mutated(whole, range(-300, 0)))
        else:
            with zipfile.ZipFile(path, "w") as archive:
                for name, content in members.items():
                    archive.writestr(
                        name,
                        content
                        if "assets" in name
                        else mutated(content, range(min(len(content), 120 if "lib" in name else 9999))),
                    )
        try:
            check_apk(path)
        except UsageError:
            refused += 1
    assert 0 < refused < 300
    path.write_bytes(whole[:1000])
    assert command("check", path)[0] == 2
    assert "bundletool" in command("check", write(tmp_path, {"a.aab": ""}) / "a.aab")[1]
