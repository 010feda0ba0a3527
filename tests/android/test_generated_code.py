"""The generated code: under Robolectric, against API 21, and through ProGuard."""

import dataclasses
import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from pyjvm_torch.android.codegen.wrapper import wrapper_source
from pyjvm_torch.cli import main
from pyjvm_torch.golden import Golden
from pyjvm_torch.ptl import Method, Parameter, ScriptType, parse_type, read_model
from pyjvm_torch.targets import Target
from pyjvm_torch.toolchain import android, jars, java
from pyjvm_torch.toolchain.javac import CompileError, compile_java
from pyjvm_torch.toolchain.kotlin import compile_kotlin
from tests.android import models
from tests.assets.catalogue import catalogue
from tests.plugin.projects import run_pytest, write

HERE = Path(__file__).parent
INI = """
    [pytest]
    pyjvm_sources = src
    pyjvm_assets = src/main/assets src/androidTest/assets
    pyjvm_android_sdk = 35
    """
GOLDEN_TESTS = [
    "ABU0022XYE2GoldenTest",
    "ABU0022XYEGoldenTest",
    "EverythingGoldenTest",
    "ScaleGoldenTest",
    "ShippedGoldenTest",
]


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """Its package is a keyword in Kotlin."""
    folder = write(tmp_path_factory.mktemp("app"), {"pytest.ini": INI, "src/main/assets/labels.txt": ""})
    shipped = models.scale(4.0, "shipped.ptl")
    shutil.copy(shipped, folder / "src/main/assets")
    hostile = models.HOSTILE.replace("/", "")
    for arguments in (
        [models.scale(), models.everything(), models.scale(name=f"{hostile}.ptl"), "--wrapper"],
        [shipped, models.scale(name=f"{hostile}'.ptl"), "--kotlin"],
        ["--suite", "--catalogue", catalogue()],
    ):
        assert main(["android", *map(str, arguments), "--app", str(folder), "--package", "in.acme"]) == 0
    (folder / "src/test").mkdir()
    shutil.copy(HERE / "WrapperUseTest.java", folder / "src/test")
    return folder


def test_the_tests_and_the_suite_pass_under_robolectric(app):
    result = run_pytest(app)
    assert result.status == 0, result.text
    passed = {name for name, outcome in result.outcomes.items() if outcome == "passed"}
    assert {f"{name}.matchesGolden" for name in GOLDEN_TESTS} < passed
    assert "WrapperUseTest.callsEveryMethodWithItsTypes" in passed
    assert len(passed) > len(list(catalogue().glob("*.ptl")))
    for name in ("ScaleGoldenTest", "ShippedGoldenTest"):
        logged = result.output(f"{name}.matchesGolden")
        assert re.search(r"I/pyjvm: \w+\.ptl forward: first call [\d.]+ ms, median [\d.]+ ms", logged)


def test_the_tests_fail_for_another_model_or_other_numbers(app, tmp_path):
    swapped = shutil.copytree(app, tmp_path / "app")
    shutil.copy(models.scale(3.0), swapped / "src/androidTest/assets/scale.ptl")
    shutil.copy(models.scale(3.0), swapped / "src/main/assets/shipped.ptl")
    # The right files, but other results, as a phone with a faulty kernel would give.
    for path in swapped.glob('src/androidTest/assets/a"*.golden'):
        other = Golden.for_model(models.scale(3.0)).calls
        dataclasses.replace(Golden.read(path), calls=other).write(path)

    result = run_pytest(swapped, "-k", "matchesGolden")
    for name in ("ScaleGoldenTest", "ShippedGoldenTest"):
        assert "another build of the model" in result.report(f"{name}.matchesGolden")
    for name in ("ABU0022XYEGoldenTest", "ABU0022XYE2GoldenTest"):
        assert "forward (call 1) differs" in result.report(f"{name}.matchesGolden")
    assert result.outcomes["EverythingGoldenTest.matchesGolden"] == "passed"


def aar():
    """What the real AAR offers to a compiler, with no class of the host's."""
    api = jars.pinned("api")
    return [compile_java(list((HERE / "aar").rglob("*.java")), api, level=8), *api]


def run_java(*arguments):
    command = [java.find().executable, "-XX:TieredStopAtLevel=1", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def joined(paths):
    return os.pathsep.join(map(str, paths))


def test_device_code_needs_no_host_class_and_nothing_past_api_21(app, tmp_path):
    junit = [jar for jar in jars.pinned("junit") if jar.name.startswith(("junit-4", "hamcrest"))]
    libraries = [*aar(), *junit, *android.androidx_test()]
    classpath = [*libraries, android.api(35)]
    sources = [
        path for source_set in ("main", "androidTest") for path in (app / "src" / source_set).rglob("*.java")
    ]
    planted = (
        write(tmp_path, {"Late.java": "class Late { Object x = java.util.Optional.empty(); }"}) / "Late.java"
    )
    classes = compile_java([*sorted(sources), planted], classpath, level=8)
    in_kotlin = compile_kotlin(sorted(app.rglob("*.kt")), [classes, *classpath])

    *sniffer, signature = jars.pinned("api-21")
    tool = compile_java([HERE / "Sniff.java"], sniffer)
    result = run_java(
        "-cp", joined([tool, *sniffer]), "Sniff", signature, joined([classes, in_kotlin]), joined(libraries)
    )
    assert result.returncode == 0, result.stderr
    assert set(re.findall(r"([\w$]+)\.class", result.stdout)) == {"Late"}, result.stdout


# What the AAR's native code looks up by name.
JNI_MEMBERS = {
    "org.pytorch.IValue": ["mTypeCode", "optionalNull", "dictStringKeyFrom", "toTensorList"],
    "org.pytorch.Tensor": ["nativeNewTensor", "dtypeJniCode", "getRawDataBuffer", "shape"],
    "org.pytorch.NativePeer": ["mHybridData", "initHybrid"],
    "com.facebook.jni.HybridData": ["mDestructor"],
    "com.facebook.jni.HybridData$Destructor": ["mNativePointer"],
    "com.facebook.jni.CppException": ["<init>"],
}


def lost_to_proguard(rules, folder):
    main_class = (
        'public class App { public static void main(String[] a) { org.pytorch.Module.load("m").forward(); } }'
    )
    inputs = [
        compile_java([write(folder, {"App.java": main_class}) / "App.java"], jars.pinned("api"), level=8)
    ]
    inputs += jars.pinned("api")
    configuration = [
        *(f"-injars '{path}'(**.class)" for path in inputs),
        f"-libraryjars '{java.find().home / 'jmods' / 'java.base.jmod'}'(!**.jar;!module-info.class)",
        f"-outjars '{folder / 'out.jar'}' -printmapping '{folder / 'mapping'}' -forceprocessing",
        "-keep class App { public static void main(java.lang.String[]); }",
        rules,
    ]
    (folder / "app.pro").write_text("\n".join(configuration))
    result = run_java("-cp", joined(jars.pinned("proguard")), "proguard.ProGuard", f"@{folder / 'app.pro'}")
    assert result.returncode == 0, result.stdout + result.stderr
    blocks = dict(
        re.findall(r"^(\S+) -> \1:\n((?:[ #].*\n)*)", (folder / "mapping").read_text(), re.MULTILINE)
    )
    return [
        f"{name}.{member}"
        for name, members in JNI_MEMBERS.items()
        for member in members
        if not re.search(rf" {member}(\(.*\)\S*)? -> {member}$", blocks.get(name, ""), re.MULTILINE)
    ]


@pytest.mark.skipif(not (java.find().home / "jmods").is_dir(), reason="ProGuard needs a JDK with jmods")
def test_the_keep_rules_keep_what_jni_needs(app, tmp_path):
    assert lost_to_proguard((app / "pyjvm-torch.pro").read_text(), tmp_path) == []
    assert "org.pytorch.Tensor.nativeNewTensor" in lost_to_proguard("-dontwarn", tmp_path)


def wrapper_file(model, folder, target="lite:2.1.0"):
    source = wrapper_source(model, Target.parse(target), "app", "Net", models.HOSTILE)
    return write(folder, {"Net.java": source}) / "Net.java"


def test_a_result_that_changes_its_kind_breaks_the_build(tmp_path):
    use = "package app; class Use { long count(Net net) { return net.forward(null).item1; } }"
    caller = write(tmp_path, {"Use.java": use}) / "Use.java"
    compile_java([wrapper_file(read_model(models.pair()), tmp_path), caller], aar())
    with pytest.raises(CompileError, match="item1 cannot be resolved"):
        compile_java([wrapper_file(read_model(models.scale()), tmp_path), caller], aar())


def test_any_name_and_type_gives_a_wrapper_that_compiles_and_keeps_the_name(tmp_path):
    """No Python source can declare some of these names, but a model file can."""
    names = [
        models.HOSTILE,
        "class",
        "a b",
        "a_b",
        "aB",
        "9",
        "模型",
        "",
        "wait",
        "\\u000a",
        "*/ int x; /*",
        "net",
    ]
    types = [
        "Optional[List[Optional[int]]]",
        "Dict[int, List[Tuple[str, Any]]]",
        "Tuple[()]",
        "number",
        "Device",
    ]
    named_tuple = ScriptType("NamedTuple", (parse_type("int"),) * len(names), models.HOSTILE, tuple(names))
    parameters = tuple(
        Parameter(name, parse_type("Tuple[Dict[str, List[str]], Optional[bool]]")) for name in names
    )
    methods = [Method(name, parameters, named_tuple) for name in names]
    methods += [
        Method(f"m{n}", (Parameter("x", type_),), type_) for n, type_ in enumerate(map(parse_type, types))
    ]
    methods += [Method(f"r{n}", (), type_) for n, type_ in enumerate(map(parse_type, types))]
    model = SimpleNamespace(methods={method.name: method for method in methods})
    classes = compile_java([wrapper_file(model, tmp_path, "full:2.1.0")], jars.pinned("api"), level=8)
    constants = (classes / "app" / "Net.class").read_bytes()
    for name in filter(None, names):
        assert len(name.encode()).to_bytes(2, "big") + name.encode() in constants
