"""After each edit, an incremental build must equal that of all files at once, or fail as that one does."""

import uuid
import zipfile

import pytest

from pyjvm_torch.android.building.compiling import incremental
from pyjvm_torch.android.building.compiling.outline import Outline
from pyjvm_torch.project.source import Source
from pyjvm_torch.toolchain import javac, kotlin, libraries, tools
from pyjvm_torch.toolchain.maven.resolution import Request, Requirement

FILES = {
    "Limits.kt": "const val LIMIT = 1",
    "Derived.kt": "const val TWICE = 2 * LIMIT",
    "UsesTwice.kt": "fun twice(): Int { return TWICE }",
    "Inline.kt": "inline fun later(crossinline f: () -> Int) = object : Thread() { init { f() + 1 } }",
    "UsesInline.kt": "fun runs() { later { 5 }.run() }",
    "Shape.kt": "sealed interface Shape\nfun describe(): Int { return 1 }",
    "Circle.kt": "class Circle(val draw: () -> Unit = {}) : Shape",
    "Area.kt": "fun area(shape: Shape): Int { return when (shape) { is Circle -> 3 } }",
    "Box.kt": "class Box(val content: Any?) {\n  internal fun size(): Int { return 1 }\n}",
    "Make.kt": "fun make() = Box(1)",
    "UsesMake.kt": "fun show() { println(make().size()) }",
    "Cast.kt": "fun cast(box: Box) { if (box.content is Int) println(box.content + 1) }",
    "Times.kt": "operator fun String.times(count: Int): Int { return count }",
    "UsesTimes.kt": 'fun repeated() { println("a" * 2) }',
    "Old.java": "public class Old { public static final int SIZE = 1; static int size() { return 1; } }",
    "UsesOld.kt": "fun old(): Int { return Old.SIZE + describe() }",
    "Tools.kt": "package app.tools\nfun tool() {}",
    "Star.kt": "import app.tools.*",
    "Spare.kt": "class Spare { class Inner }\nfun spare() {}",
}
ALL = {name.removesuffix(".kt") for name in FILES if name.endswith(".kt")}
# The file, the text to replace, the new text or None to delete the file, and the files to compile.
EDITS = {
    "a body": ("Box.kt", "return 1", "return 2", {"Box"}),
    "a constant, through another": ("Limits.kt", "1", "2", {"Limits", "Derived", "UsesTwice"}),
    "an inline function": ("Inline.kt", "+ 1", "+ 2", {"Inline", "UsesInline"}),
    "an inferred type": ("Box.kt", "Int { return 2", "Long { return 2", {"Box", "Make", "UsesMake", "Cast"}),
    "a body that casts": ("Cast.kt", "+ 1", "+ 2", {"Cast"}),
    "a body beside a sealed type": ("Shape.kt", "return 1", "return 2", {"Shape", "Circle"}),
    "a constant in Java": ("Old.java", "SIZE = 1", "SIZE = 2", {"UsesOld"}),
    "a body in Java": ("Old.java", "return 1", "return 2", set()),
    "a better overload": (
        "New.kt",
        "",
        "fun println(number: Long) {}",
        {"New", "UsesMake", "Cast", "UsesTimes"},
    ),
    "an unused class goes": ("Spare.kt", "", None, set()),
    "an operator": ("Times.kt", "Int { return count", "Long { return 1", ALL - {"Spare"} | {"New"}),
}
# The same, with the file that no longer compiles.
FAULTS = {
    "a new subclass of a sealed type": ("Square.kt", "", "class Square : Shape", "Area.kt"),
    "a class that is used goes": ("Make.kt", "", None, "UsesMake.kt"),
    "an imported package goes": ("Tools.kt", "", None, "Star.kt"),
    "a second function of one name": ("Twin.kt", "", "fun twice(): Int { return 1 }", "Twin.kt"),
}


@pytest.fixture(scope="module")
def servers():
    servers = tools.Servers()
    yield servers
    servers.close()


class Project:
    def __init__(self, folder, servers, dialect, files=FILES, classpath=()):
        self.folder, self._servers = folder, servers
        # A module name of its own, so that the cache holds nothing for it.
        module = f"m{uuid.uuid4().hex}"
        self._compiler = kotlin.Compiler(classpath, dialect=dialect, module=module, run=self._run)
        for name, text in files.items():
            self.edit(name, "", text)

    def edit(self, name, old, new):
        path = self.folder / name
        if new is None:
            path.unlink()
        else:
            whole = f"{new}\n" if new.startswith("package") else f"package app;\n{new}\n"
            path.write_text(path.read_text().replace(old, new) if old else whole)

    def _run(self, tool, arguments, scratch):
        self.compiled |= {each.rpartition("/")[2][:-3] for each in arguments if each.endswith(".kt")}
        return self._servers.run(tool, arguments, scratch)

    def build(self):
        self.compiled = set()
        inputs = {Source(path): path for path in sorted(self.folder.iterdir())}
        return incremental.compile_kotlin(self._compiler, inputs, self.folder)

    def assert_as_if_built_whole(self, jar, scratch):
        status, output = self._compiler.compile_into(scratch, sorted(self.folder.iterdir()))
        assert status == 0, output
        whole = {path.relative_to(scratch).as_posix(): path.read_bytes() for path in scratch.rglob("*.class")}
        with zipfile.ZipFile(jar) as packed:
            ours = {name: packed.read(name) for name in packed.namelist() if name.endswith(".class")}
        assert ours.keys() == whole.keys()
        assert [name for name in whole if ours[name] != whole[name]] == []


@pytest.mark.parametrize("version", ["2.2", pytest.param("1.9", marks=pytest.mark.acceptance)])
def test_edits_compile_what_they_affect_and_give_the_same_bytes(servers, tmp_path_factory, version):
    project = Project(tmp_path_factory.mktemp("sources"), servers, kotlin.Dialect(version))
    jars = project.build()
    assert project.compiled == ALL
    for what, (name, old, new, expected) in EDITS.items():
        project.edit(name, old, new)
        before, jars = jars, project.build()
        assert project.compiled == expected if version == "2.2" else project.compiled >= expected, what
        assert (jars.to_compile_against == before.to_compile_against) == what.startswith("a body"), what
        project.assert_as_if_built_whole(jars.to_run, tmp_path_factory.mktemp("whole"))

    for what, (name, old, new, broken) in FAULTS.items():
        project.edit(name, old, new)
        with pytest.raises(javac.CompileError) as raised:
            project.build()
        assert broken in {problem.file.name for problem in raised.value.problems}, what
        project.edit(name, "", FILES.get(name))


@pytest.mark.acceptance
def test_compose_sees_a_changed_default_and_a_class_that_is_no_longer_stable(servers, tmp_path_factory):
    resolved = libraries.resolve(Request([Requirement("androidx.compose.runtime:runtime:1.7.8")]))
    classpath = [entry for _, file in resolved.libraries for entry in libraries.entries(file)]
    composable = "@androidx.compose.runtime.Composable\n"
    files = {
        "Item.kt": "class Item(val name: String)",
        "Row.kt": f"{composable}fun Row(item: Item, size: Int = 1) {{ println(item.name + size) }}",
        "Page.kt": f'{composable}fun Page() {{ Row(Item("a")) }}',
        "Other.kt": f"{composable}fun Other() {{ println(1) }}",
    }
    dialect = kotlin.Dialect("2.2", plugins=("compose",))
    project = Project(tmp_path_factory.mktemp("sources"), servers, dialect, files, classpath)
    project.build()
    for name, old, new, expected in [
        ("Other.kt", "1", "2", {"Other"}),
        ("Item.kt", "val", "var", {"Item", "Row", "Page"}),
        ("Row.kt", "= 1", "= 1, more: Int = 2", {"Row", "Page"}),
        ("Page.kt", '"a"', '"b"', {"Page"}),
    ]:
        project.edit(name, old, new)
        jars = project.build()
        assert project.compiled == expected
        project.assert_as_if_built_whole(jars.to_run, tmp_path_factory.mktemp("whole"))


@pytest.mark.parametrize(
    ("old", "new", "is_seen"),
    [
        ("fun f(): Int = 1", "fun f(): Int = 2", False),
        ("fun f() {}", "import a.Used\n\n// Why.\nfun f() { Used() }", False),
        (
            "@Composable\nfun F() { A() }\n@Composable\nfun G() {}",
            "@Composable\nfun F() {}\n@Composable\nfun G() {}",
            False,
        ),
        ("fun f() = 1", "fun f() = 1L", True),
        ("fun f() = { 1 }", "fun f() = { 1L }", True),
        ("val x = buildList { fun f() { add(1) } }", "val x = buildList { fun f() { add(1L) } }", True),
        ("val x = 1", "val x = 1L", True),
        ("val x get() = 1", "val x get() = 1L", True),
        ("fun f(x: Int) {}", "fun f(x: Int = 1) {}", True),
        ('const val S = "a b"', 'const val S = "a  b"', True),
        ('const val S = """a\nb"""', 'const val S = """a\n b"""', True),
        ("import a.T\nfun f(t: T) {}", "import b.T\nfun f(t: T) {}", True),
        ("import a.plus\nval x = A + 1", "import b.plus\nval x = A + 1", True),
        ("inline fun f() {}", "\ninline fun f() {}", True),
        ("fun f(x: Any?) { }", "fun f(x: Any?) { contract { returns() implies (x != null) } }", True),
        ("fun f() { ( }\nval x = 1", "fun f() { ( }\nval x = 1L", True),
    ],
)
def test_which_edits_other_files_can_see(tmp_path, old, new, is_seen):
    digests = set()
    for text in (old, new):
        (tmp_path / "A.kt").write_text(f"package app\n{text}\n")
        digests.add(Outline.of(Source(tmp_path / "A.kt")).digest)
    assert len(digests) == 1 + is_seen
