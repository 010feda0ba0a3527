"""The changes and sources that move an app to ExecuTorch."""

import re
from types import SimpleNamespace

import pytest

from pyjvm_torch import export, torch_internals
from pyjvm_torch.android import porting
from pyjvm_torch.android.codegen.flat_wrapper import migrated_wrapper
from pyjvm_torch.android.codegen.wrapper import wrapper_source
from pyjvm_torch.errors import UsageError
from pyjvm_torch.lint import check_app
from pyjvm_torch.migration.signature import Fixed, FlatMethod, Slot
from pyjvm_torch.ptl import Method, Parameter, parse_type, read_model
from pyjvm_torch.targets import Target
from pyjvm_torch.toolchain import host
from pyjvm_torch.toolchain.javac import compile_java
from tests.android.porting import old_app
from tests.android.porting.support import apply
from tests.plugin.projects import run_pytest
from tests.project.support import write
from tests.ptl.support import lite

TARGET = Target.parse("executorch:1.3.1")
INI = """[pytest]
pyjvm_sources = src
pyjvm_assets = src/main/assets
pyjvm_android_sdk = 35
pyjvm_runtime = host
"""


@pytest.fixture(scope="module")
def old_model():
    return lite(torch_internals.script(old_app.Old()))


@pytest.fixture
def move(tmp_path, old_model):
    app = write(tmp_path / "app", old_app.FILES | {"src/main/assets/net.ptl": old_model})
    old, new = app / "src/main/assets/net.ptl", tmp_path / "net.pte"
    methods = old_app.layouts(read_model(old).methods)
    return SimpleNamespace(
        app=app,
        old=old,
        new=new,
        changes=lambda: porting.changes(app, old, new, TARGET, methods=methods),
        sources=lambda **options: porting.sources(old, new, TARGET, methods=methods, **options),
    )


def with_tests(move):
    wrapper = wrapper_source(read_model(move.old), Target.parse("lite:2.1.0"), "app", "NetModule", "net.ptl")
    tests = {"pytest.ini": INI, "src/test/java/app/AppTest.java": old_app.TEST}
    return write(move.app, tests | {"src/main/java/app/NetModule.java": wrapper})


@pytest.mark.acceptance
def test_the_app_passes_before_the_changes(move):
    result = run_pytest(with_tests(move))
    assert list(result.outcomes.values()) == ["passed"] * 2, result.text


def test_the_app_passes_the_same_tests_after_the_changes(move):
    with_tests(move)
    changes, sources = move.changes(), move.sources(app=move.app, wrapper=True)
    assert "by hand" not in porting.describe(changes), porting.describe(changes)
    apply(changes)
    write(move.app / "src/main/java", sources)
    move.old.unlink()
    export(
        old_app.New().eval(), old_app.EXAMPLES, move.old.with_suffix(".pte"), target=TARGET, runtime="host"
    )

    assert [finding for report in check_app(move.app) for finding in report.findings] == []
    result = run_pytest(move.app, f"--pyjvm-target={TARGET}")
    assert list(result.outcomes.values()) == ["passed"] * 2, result.text


def test_only_what_was_generated_for_the_old_model_is_to_be_replaced(move):
    for name, asset in [("NetModule", "net.ptl"), ("OtherModule", "other.ptl")]:
        wrapper = wrapper_source(read_model(move.old), Target.parse("lite:2.1.0"), "app", name, asset)
        write(move.app, {f"src/main/java/app/{name}.java": wrapper})
    text = porting.describe(move.changes())
    assert "NetModule.java\n  note: This was generated for the old model" in text
    assert "OtherModule" not in text


def test_the_list_reads_as_a_diff_and_nothing_is_written(move):
    before = {path: path.read_bytes() for path in move.app.rglob("*.*")}
    text = porting.describe(move.changes())
    assert "build.gradle:4\n  - defaultConfig { minSdk 21 }\n  + defaultConfig { minSdk 23 }" in text
    assert "  + implementation 'org.pytorch:executorch-android:1.3.1'\n" in text
    assert "net.ptl\n  note: Take this out of the app" in text and "The new one gives NCHW" in text
    assert before == {path: path.read_bytes() for path in move.app.rglob("*.*")}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("show(m.forward(x, n).toTuple());", "among the outputs: [0] x"),
        ("m.forward(x);", "The new method takes"),
        ('m.runMethod("left_behind", x);', "only these methods: forward, add_pair"),
        ("LitePyTorchAndroid.setNumThreads(2);", "Give none to Module.load"),
        (
            "Tensor.fromBlob(d, s, MemoryFormat.CHANNELS_LAST);",
            "+ Tensor.fromBlob(d, s);\n  note: ExecuTorch's",
        ),
        ("LiteModuleLoader.load(p, null, Device.CPU);", "+ Module.load(p);"),
        ('LiteModuleLoader.loadModuleFromAsset(a, "other.ptl").forward(x);', "runs another model"),
    ],
)
def test_what_no_edit_settles_has_a_note(move, body, words):
    source = f"import org.pytorch.*;\nclass A {{ void f(Module m, IValue x) {{\n{body}\n}} }}"
    write(move.app, {"src/main/java/A.java": source, "src/main/assets/other.ptl": ""})
    assert words in porting.describe([each for each in move.changes() if each.path.name == "A.java"])


def test_kotlins_destructuring_is_followed(move, old_model):
    result = Slot(0, "x", "Tensor", "float32", (4,)), Slot(1, "full", "bool", "uint8", ())
    methods = {"forward": FlatMethod(read_model(old_model).methods["forward"], result[:1], result)}
    body = "val (mean, full) = m.forward(x).toTuple()\nif (full.toBool()) show(mean.toTensor())"
    source = f"import org.pytorch.*\nfun f(m: Module, x: IValue) {{\n{body}\n}}\n"
    write(move.app, {"src/main/java/A.kt": source})
    changes = porting.changes(move.app, move.old, move.new, TARGET, methods=methods)
    text = porting.describe([each for each in changes if each.path.name == "A.kt"])
    assert "+ if ((full.toTensor().dataAsUnsignedByteArray[0] > 0)) show(mean.toTensor())" in text
    assert "by hand" not in text


@pytest.mark.parametrize(
    ("line", "changed"),
    [
        ("compileSdk 33", "compileSdk 34"),
        (
            "defaultConfig { ndk { abiFilters 'armeabi-v7a', 'arm64-v8a', 'x86' } }",
            "{ abiFilters 'arm64-v8a' }",
        ),
        ('defaultConfig { ndk { abiFilters += listOf("armeabi-v7a") } }', 'listOf("arm64-v8a")'),
        ("splits { abi { include 'x86', 'x86_64' } }", "include 'x86_64' }"),
        ("defaultConfig { minSdk flutter.minSdkVersion }", "needs a minSdk of 23 or more"),
    ],
)
def test_what_the_new_library_asks_of_the_build(move, line, changed):
    write(move.app, {"build.gradle": f"android {{\n{line}\n}}"})
    assert changed in porting.describe([each for each in move.changes() if each.line == 2])


def test_kotlin_gets_properties_where_the_library_is_kotlin_too(move):
    source = move.app / "src/main/java/app/InKotlin.kt"
    source.write_text(source.read_text().replace(".dataAsFloatArray", ".getDataAsFloatArray()"))
    methods = old_app.layouts(read_model(move.old).methods)
    apply(porting.changes(move.app, move.old, move.new, Target.parse("executorch:1.4.1"), methods=methods))
    text = source.read_text()
    assert (
        "getDataAs" not in text and ".dataAsFloatArray[0]" in text and ".dataAsUnsignedByteArray[0]" in text
    )


def test_a_dependency_from_a_catalog(move):
    catalog = '[libraries]\ntorch = "org.pytorch:pytorch_android_lite:2.1.0"'
    write(move.app, {"gradle/libs.versions.toml": catalog, "build.gradle": "dependencies { api libs.torch }"})
    assert move.changes()[0].new_text == 'dependencies { api("org.pytorch:executorch-android:1.3.1") }'


def test_the_wrapper_has_the_old_ones_methods(move):
    def signatures(source):
        return set(re.findall(r"public .*", source.replace("synchronized ", "")))

    old = wrapper_source(read_model(move.old), Target.parse("lite:2.1.0"), "app", "NetModule", "net.pte")
    new = move.sources(package="app", wrapper=True)["app/NetModule.java"]
    assert signatures(old) ^ signatures(new) == {"public Tensor leftBehind(Tensor x) {"}
    assert "// Left out: left_behind" in new and 'requireThat("a".equals(mode)' in new


def test_only_the_helpers_that_the_app_uses_are_offered(move, tmp_path):
    (move.app / "src/main/java/app/ui/InJava.java").unlink()
    assert list(move.sources(app=move.app)) == ["app/ModelAssets.java"]
    assert "com/example/models/TensorImageUtils.java" in move.sources()
    with pytest.raises(UsageError, match="no build.gradle"):
        move.sources(app=tmp_path / "absent")


def test_every_kind_of_value_gives_a_wrapper_that_compiles(tmp_path):
    def slot(kind):
        return Slot(0, "x", kind, "", ())

    cases = {
        "Optional[int]": slot("int"),
        "Optional[Tensor]": Fixed(None),
        "List[bool]": slot("List[bool]"),
        "List[float]": slot("List[float]"),
        "List[Tensor]": [],
        "List[Tuple[Tensor, bool]]": [(slot("Tensor"), slot("bool"))],
        "List[List[int]]": [slot("List[int]")],
        "Dict[int, Dict[str, float]]": {1: {'a"\n': slot("float")}},
        "Tuple[Tensor, None]": (slot("Tensor"), Fixed(None)),
        "Any": {"a": (slot("Tensor"), [slot("Tensor")])},
        "number": slot("float"),
    }
    pairs = [(parse_type(name), layout, parse_type(name), layout) for name, layout in cases.items()]
    frozen = {
        "List[str]": ["*/"],
        "List[int]": [1],
        "Dict[str, float]": {"a": float("inf")},
        "Optional[bool]": True,
    }
    pairs += [
        (parse_type(name), Fixed(value), parse_type("str"), slot("str")) for name, value in frozen.items()
    ]
    flat = {
        f"m{n}": FlatMethod(Method(f"m{n}", (Parameter("inputs", given),), returns), (argument,), result)
        for n, (given, argument, returns, result) in enumerate(pairs)
    }
    source = migrated_wrapper(
        {name: each.method for name, each in flat.items()}, flat, TARGET, "app", "Net", "n"
    )
    assert re.findall("Left out.*", source) == []
    compile_java([write(tmp_path, {"Net.java": source}) / "Net.java"], host.classpath(TARGET), level=8)
