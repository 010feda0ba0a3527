"""What `check` finds in an app's Java and Kotlin."""

import gzip

import pytest

from pyjvm_torch.lint import check_app, model_calls
from pyjvm_torch.pte import Method, Program, TensorInfo
from tests.lint.support import EXECUTORCH, LITE, codes, groovy

FULL = "org.pytorch:pytorch_android"
COPIER = """class Utils {
  static String copy(Context context, String name) {
    File file = new File(context.getFilesDir(), name);
    InputStream in = context.getAssets().open(name);
    return file.getAbsolutePath();
  }
}"""


def java(body, members=""):
    return {"A.java": f"import org.pytorch.*;\nclass A {{\n{members}\nvoid f() {{ {body} }} }}"}


def kotlin(text):
    return {"A.kt": f"import org.pytorch.*\n{text}\n"}


def app(sources, dependency=f"{LITE}:2.1.0", before=""):
    files = {f"app/src/main/java/{name}": text for name, text in {"Utils.java": COPIER, **sources}.items()}
    return groovy(f"api '{dependency}'", before) | files


# Each loads m.bin, and calls `step` on it.
LOADS = {
    "literal": java('LiteModuleLoader.loadModuleFromAsset(assets, "m.bin").runMethod("step");'),
    "copied": java(
        'Utils.copy(this, "labels.txt"); module = LiteModuleLoader.load(Utils.copy(this, NAME));',
        'static final String NAME = "m" + ".bin"; Module module; void g() { this.module.runMethod("step"); }',
    ),
    "a library's copier": java(
        'Module m = LiteModuleLoader.load(assetFilePath(this, "m.bin")); m.runMethod("step");'
    ),
    "constructor": java(
        "", 'Module m; A(String path) { m = LiteModuleLoader.load(path); m.runMethod("step"); }'
    )
    | {
        "B.java": "class B { A a = new A(Utils.copy(this, Names.MODEL)); }",
        "Names.kt": 'object Names {\nconst val MODEL = "m.bin"\n}',
    },
    "getter": java(
        'model().runMethod("step");',
        'String name() { return "m.bin"; }\n'
        "Module model() { return LiteModuleLoader.load(new File(Utils.copy(this, name())).getPath()); }",
    ),
    "build config": java('LiteModuleLoader.loadModuleFromAsset(a, BuildConfig.MODEL).runMethod("step");'),
    "lazy": kotlin(
        'class A(val name: String = "m") {\n'
        '  val m by lazy { LiteModuleLoader.load(Utils.copy(this, "$name.bin")) }\n'
        '  fun f() = m.runMethod("step")\n}\nval a = A()'
    ),
    "accessors and classes on one line": kotlin(
        'object Names { const val MODEL = "m.bin" }\n'
        'class A {\n  var count = 0; private set\n  var label = "; private set }"; internal set\n'
        "  val name: String; get() = Names.MODEL\n"
        "  var m = LiteModuleLoader.load(Utils.copy(c, name)); private set\n"
        '  fun f() = m.runMethod("step")\n}'
    ),
    "data class": kotlin(
        'data class Config(val size: Int, val file: String)\nval config = Config(file = "m.bin", size = 2)\n'
        'fun f() = LiteModuleLoader.load(Utils.copy(c, config.file)).runMethod("step")'
    ),
    "enum": kotlin(
        'enum class Kind(val file: String) {\n  A("other.ptl"),\n  B("m.bin"),\n}\nval a = f(Kind.B)\n'
        'fun f(kind: Kind) = LiteModuleLoader.load(Utils.copy(c, kind.file)).runMethod("step")'
    ),
    "kotlin copier": kotlin(
        "fun Context.path(folder: String, name: String): String {\n"
        '  assets.open("${name}.bin").use { }\n  return "$filesDir/$folder"\n}\n'
        "class A {\n  private var m: Module? = null\n"
        '  fun f() {\n    m = LiteModuleLoader.load(context.path(name = "m", folder = "x"))\n  }\n'
        '  fun g() {\n    m!!.runMethod(STEP)\n  }\n  companion object {\n    const val STEP = "step"\n  }\n}'
    ),
}
FIELD = """android.defaultConfig.buildConfigField 'String', 'MODEL', '"m.bin"'"""


@pytest.mark.parametrize("sources", LOADS.values(), ids=list(LOADS))
def test_a_load_is_followed_to_its_model(project, sample, sources):
    files = app(sources, before=FIELD) | {"app/src/main/assets/labels.txt": "cat"}
    (report,) = check_app(project(files))
    assert report.findings[0].code == "missing-model" and "loads m.bin," in report.findings[0].cause
    assert codes(project({"app/src/main/assets/m.bin": "<!doctype html>"})) == ["error web-page"]
    assert codes(project({"app/src/main/assets/m.bin": sample})) == ["error missing-method"]


@pytest.mark.parametrize(
    "sources",
    [
        java('LiteModuleLoader.load(new File(getFilesDir(), "downloaded.ptl").getPath()).runMethod("step");'),
        java('LiteModuleLoader.load(Utils.copy(this, "good.ptl")).forward(x); executor.execute("step");'),
        java(
            'String name = "good.ptl"; LiteModuleLoader.load(Utils.copy(this, name));',
            'void g() { String name = "other"; Utils.copy(this, name); }',
        ),
        java(
            "LiteModuleLoader.loadModuleFromAsset(a, name);",
            'String name = ""; void g() { name = "good.ptl"; }',
        ),
        java("LiteModuleLoader.load(loop(a));", "String loop(String a) { return loop(a + loop(a)); }"),
    ],
    ids=["downloaded", "right", "another scope", "placeholder", "recursion"],
)
def test_no_false_alarm(project, sample, sources):
    assert codes(project(app(sources) | {"app/src/main/assets/good.ptl": sample})) == []


@pytest.mark.parametrize("name", ["getString(R.string.model)", "Kind.entries[i].file", "last().file"])
def test_a_name_that_cannot_be_worked_out_is_reported(project, sample, name):
    sources = kotlin(
        'enum class Kind(val file: String, val next: Kind?) {\n  A("gone.ptl", null),\n}\n'
        "fun last(): Kind {\n  var k = first\n  k = k.next\n  return k\n}\n"
        f"fun f() = LiteModuleLoader.load(Utils.copy(c, {name}))"
    )
    assert codes(project(app(sources) | {"app/src/main/assets/good.ptl": sample})) == ["warning unread"]


def test_a_name_in_another_case_is_missing(project, sample):
    files = app(java('Utils.copy(this, "Model.ptl");')) | {"app/src/main/assets/model.ptl": sample}
    assert "The nearest name is model.ptl" in check_app(project(files))[0].findings[0].fix


def test_a_raw_resource_that_is_loaded(project):
    files = app(java("LiteModuleLoader.load(unpack(R.raw.net));")) | {"app/src/main/res/raw/net.dat": ""}
    assert codes(project(files)) == ["error empty-file"]


def test_a_model_that_was_cut_short_under_any_name(project, sample):
    assert codes(project(app({}) | {"app/src/main/assets/net.bin": sample[:600]})) == ["error truncated"]


@pytest.mark.parametrize(
    ("dependency", "body", "expected"),
    [
        (f"{LITE}:2.1.0", 'NativeLoader.loadLibrary("pytorch_jni");', ["error wrong-loader"]),
        (f"{LITE}:2.1.0", 'System.loadLibrary("pytorch_jni_lite");', []),
        (f"{FULL}:2.1.0", 'String n = "pytorch_jni_lite"; System.loadLibrary(n);', ["error wrong-loader"]),
        (f"{LITE}:2.1.0", 'System.loadLibrary(lite ? "pytorch_jni_lite" : "pytorch_jni");', []),
        (f"{LITE}:1.13.1", "LitePyTorchAndroid.setNumThreads(1);", ["error missing-api"]),
        (f"{LITE}:2.1.0", "LitePyTorchAndroid.setNumThreads(1);", []),
        (
            f"{LITE}:1.9.0",
            "LiteModuleLoader.loadModuleFromAsset(a, n);",
            ["error missing-api", "warning unread"],
        ),
        (f"{LITE}:1.10", "LiteModuleLoader.loadModuleFromAsset(a, n);", ["warning unread"]),
        (f"{FULL}:1.13.1", "PyTorchAndroid.setNumThreads(1);", ["error wrong-loader"]),
        (f"{FULL}:2.1.0", "PyTorchAndroid.setNumThreads(1);", []),
        (f"{LITE}:1.13.1", "PyTorchAndroid.setNumThreads(1);", []),
        (f"{LITE}:2.1.0", "PyTorchAndroid.setNumThreads(1);", ["warning wrong-loader"]),
        (f"{LITE}:2.1.0", "org.pytorch.executorch.Module.load(p);", ["error missing-api"]),
        (f"{EXECUTORCH}:1.3.1", "IValue a; Tensor b;", ["error missing-api"]),
        (f"{EXECUTORCH}:1.3.1", "org.pytorch.executorch.Tensor.ones(s, d);", []),
        (f"{EXECUTORCH}:1.0.0", "org.pytorch.executorch.Tensor.ones(s, d);", ["error missing-api"]),
    ],
)
def test_what_the_release_lacks(project, dependency, body, expected):
    assert codes(project(app(java(body), dependency))) == expected


def test_a_flavours_code_is_judged_by_its_own_release(project):
    files = groovy(f"smallApi '{LITE}:2.1.0'\nbigApi '{FULL}:2.1.0'")
    (source,) = java("LiteModuleLoader.load(p);").values()
    assert codes(project(files | {"app/src/small/java/A.java": source})) == []
    assert codes(project({"app/src/main/java/A.java": source})) == ["error wrong-loader"]


def test_a_nested_kotlin_comment_is_not_code(project):
    assert codes(project(app(kotlin('/* old /* way */ Module.load("m.pt") */\nclass A')))) == []


def test_a_source_that_cannot_be_read_is_a_finding(project):
    assert codes(project(app({"A.java": "class A {}".encode("utf-16")}))) == ["warning unread"]
    broken = kotlin("class B {\n fun f() = Module.load(p) ) ] }\n") | {"A.java": ""}
    assert codes(project(app(broken))) == ["error wrong-loader", "warning unread"]


@pytest.mark.parametrize(
    ("opened", "file", "expected"),
    [
        ("_old/a.ptl", "_old/a.ptl", ["error missing-model"]),
        ("a.ptl~", "a.ptl~", ["error missing-model"]),
        ("words.txt.gz", "words.txt.gz", ["error missing-asset"]),
        ("a.ptl", "a.ptl.gz", ["error web-page"]),
        ("labels.txt", "_old/a.ptl", []),
    ],
)
def test_assets_are_judged_as_they_are_packed(project, opened, file, expected):
    content = gzip.compress(b"" if "words" in file else b"<!doctype html>")
    assert (
        codes(project(app(java(f'assets.open("{opened}");')) | {f"app/src/main/assets/{file}": content}))
        == expected
    )


@pytest.mark.parametrize("content", [b"plain", gzip.compress(bytes(1000))[:-9]])
def test_an_asset_that_cannot_be_unpacked(project, content):
    assert codes(project(app({}) | {"app/src/main/assets/a.gz": content})) == ["error bad-gzip"]


OPEN_FD = 'assets.openFd("a.ptl");'


@pytest.mark.parametrize(
    ("body", "setting", "expected"),
    [
        (OPEN_FD, "", ["error compressed-asset"]),
        (OPEN_FD, "android.androidResources.noCompress 'ptl'", []),
        (OPEN_FD, "android.androidResources.noCompress suffixes()", ["warning compressed-asset"]),
        (
            f'try {{ {OPEN_FD} assets.open("a.ptl"); }} catch (IOException e) {{}}',
            "",
            ["error compressed-asset"],
        ),
        (
            f'try {{ {OPEN_FD} }} catch (IOException e) {{}} assets.open("labels.txt");',
            "",
            ["error compressed-asset"],
        ),
        (
            f'try {{ {OPEN_FD} }} catch (IOException e) {{ assets.open("a.ptl"); }}',
            "",
            ["warning compressed-asset"],
        ),
    ],
)
def test_open_fd(project, sample, body, setting, expected):
    assert codes(project(app(java(body), before=setting) | {"app/src/main/assets/a.ptl": sample})) == expected


@pytest.mark.parametrize(
    ("body", "is_wrong"),
    [
        ('Module.load("net.pte");', True),
        ('String name = "net"; Module.load("models/" + name + ".pte");', True),
        ('Module.load("file:///android_asset/net.pte");', True),
        ('Module.load("/data/local/tmp/net.pte");', False),
        ('Module.load(getFilesDir() + "/net.pte");', False),
        ('String path = "net.pte"; path = new File(folder, path).getPath(); Module.load(path);', False),
        ('String path = "/sdcard/"; path += "net.pte"; Module.load(path);', False),
    ],
)
def test_an_assets_name_is_no_path(project, body, is_wrong):
    source = {"A.java": f"import org.pytorch.executorch.Module;\nclass A {{ void f() {{ {body} }} }}"}
    assert codes(project(app(source, f"{EXECUTORCH}:1.3.1"))) == (["error asset-as-file"] if is_wrong else [])


ENGINE = """interface Starts {{ fun start(assets: AssetManager, name: String) }}
class Clock {{ fun start(assets: AssetManager? = null) {{}} }}
class Turbo : Engine()
open class Engine : Starts {{
    fun start(assets: AssetManager, name: String = "default.ptl") {{
        LiteModuleLoader.loadModuleFromAsset(assets, name)
    }}
}}
fun go(assets: AssetManager, clock: Clock?, turbo: Turbo, starts: Starts) {{
    Engine().start(assets, "good.ptl")
    {}
}}"""


@pytest.mark.parametrize(
    ("call", "loads_another"),
    [
        ("timer().start()", False),
        ("clock?.start(assets)", False),
        ("Clock().start(assets)", False),
        ("Engine().start(assets)", True),
        ("turbo.start(assets)", True),
        ('starts.start(assets, "other.ptl")', True),
        ("engine().start(assets = assets)", True),
    ],
)
def test_a_default_counts_only_where_a_call_uses_it(project, sample, call, loads_another):
    root = project(app(kotlin(ENGINE.format(call))) | {"app/src/main/assets/good.ptl": sample})
    assert codes(root) == (["error missing-model"] if loads_another else [])


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("", ["warning unused-model", "warning empty-file"]),
        ('/* Utils.copy(this, "old.pt"); */', ["warning unused-model", "warning empty-file"]),
        ("LiteModuleLoader.load(chosen());", ["error empty-file"]),
        ('LiteModuleLoader.load(Utils.copy(this, on ? "good.ptl" : name() + ".pt"));', ["error empty-file"]),
        ('Other.read("old.pt");', ["error empty-file"]),
    ],
)
def test_a_file_that_no_code_loads(project, sample, more, expected):
    files = {"app/src/main/assets/good.ptl": sample, "app/src/main/assets/old.pt": ""}
    source = java(f'LiteModuleLoader.load(Utils.copy(this, "good.ptl")); {more}')
    assert codes(project(app(source) | files)) == expected


ONES, TOO_FEW = ["warning missing-input"], ["error missing-input"]


@pytest.mark.parametrize(
    ("name", "call", "expected"),
    [
        ("A.java", "m.forward();", ONES),
        ("A.java", 'use(m.execute("forward"));', ONES),
        ("A.java", "EValue[] none = new EValue[0]; m.forward(none);", ONES),
        ("A.kt", "val none = emptyArray<EValue>()\nuse(m.forward(*none))", ONES),
        ("A.java", "m.forward(); use(m.forward(a, b));", []),
        ("A.java", "use(m.forward()); use(m.forward(a, b));", ONES),
        ("A.java", "m.forward(EValue.from(a));", TOO_FEW),
        ("A.kt", "m.forward(a)", TOO_FEW),
        ("A.java", "m.forward(inputs);", []),
        ("A.kt", "m.forward(*inputs)", []),
        ("A.java", 'use(m.execute("labels"));', []),
    ],
)
def test_a_call_that_leaves_inputs_out(project, monkeypatch, name, call, expected):
    tensor = TensorInfo("float32", (1,), (0,))
    methods = {"forward": Method("forward", (tensor, tensor), ()), "labels": Method("labels", (), ())}
    monkeypatch.setattr(model_calls, "read_file", lambda _: Program(0, methods))
    load = 'm = Module.load(Utils.copy(this, "m.pte"));'
    body = (
        f"fun f() {{\nval {load}\n{call}\n}}"
        if name == "A.kt"
        else f"class A {{ void f() {{ Module {load} {call} }} }}"
    )
    files = app({name: f"import org.pytorch.executorch.Module;\n{body}\n"}, f"{EXECUTORCH}:1.3.1")
    assert codes(project(files | {"app/src/main/assets/m.pte": ""})) == [*expected, "error empty-file"]


def test_torchscript_throws_for_a_call_without_inputs(project, sample):
    source = java('LiteModuleLoader.loadModuleFromAsset(assets, "good.ptl").forward();')
    assert codes(project(app(source) | {"app/src/main/assets/good.ptl": sample})) == TOO_FEW
