"""``missing-api`` for ExecuTorch, on the statements that the compilers are tested with."""

import pytest

from pyjvm_torch.lint import check_app
from pyjvm_torch.targets import Family
from tests.lint.support import groovy
from tests.project.support import write
from tests.pte import java_api


def missing(folder, version, name, code):
    files = groovy(f"implementation 'org.pytorch:executorch-android:{version}'")
    reports = check_app(write(folder, {**files, f"app/src/main/java/{name}": code}), None)
    return [(report, each) for report in reports for each in report.findings if each.code == "missing-api"]


@pytest.mark.parametrize("release", Family.EXECUTORCH.releases)
@pytest.mark.parametrize(("suffix", "statements"), [("java", java_api.JAVA), ("kt", java_api.KOTLIN)])
def test_a_member_of_another_release(tmp_path, release, suffix, statements):
    found = {
        statement
        for statement in statements
        if missing(tmp_path, release, f"Uses.{suffix}", java_api.source([statement], suffix))
    }
    assert found == java_api.lacking(statements, f"executorch:{release}")


@pytest.mark.parametrize(
    ("version", "name", "severity", "text"),
    [
        ("1.1.0", "extension.asr.AsrModule", "error", "came in 1.2.0"),
        ("1.1.0", "Nonsense", "error", "has no class Nonsense"),
        ("1.6.0", "Nonsense", "warning", "are not known"),
    ],
)
def test_a_class_that_the_release_lacks(tmp_path, version, name, severity, text):
    [(_, finding)] = missing(tmp_path, version, "A.kt", f"import org.pytorch.executorch.{name}\n")
    assert finding.severity == severity and text in finding.cause


def test_the_fix_spells_a_getter_as_the_release_does(tmp_path):
    code = java_api.source(["t.getDataAsFloatArray()", "m.methods"], "kt")
    fixes = [finding.fix.split()[-1] for _, finding in missing(tmp_path, "1.4.1", "Uses.kt", code)]
    assert fixes == ["dataAsFloatArray.", "getMethods()."]


def test_what_only_looks_like_a_missing_member(tmp_path):
    code = """import org.pytorch.executorch.*
import org.pytorch.executorch.training.SGD
fun Tensor.copyDataInto(room: java.nio.FloatBuffer) { room.put(dataAsFloatArray) }
fun a(t: Tensor, room: java.nio.FloatBuffer, m: Module) { t.copyDataInto(room); m.let { it.destroy() } }
fun b(m: java.io.Reader): String { m.close(); return String() }
"""
    assert missing(tmp_path / "kotlin", "1.2.0", "A.kt", code) == []
    code = """import org.pytorch.executorch.Module;
class A { void a(Module m) {}
  void b(java.util.List<java.util.Scanner> all) { all.forEach(m -> m.close()); } }"""
    assert missing(tmp_path / "java", "1.2.0", "A.java", code) == []
    code = java_api.source(['m?.loadMethod("a") ?: return; m.execute("a", *arrayOf(v))'], "kt")
    assert missing(tmp_path / "elvis", "1.3.1", "A.kt", code) == []


@pytest.mark.parametrize(
    ("name", "code", "severities"),
    [
        ("A.kt", "class A : LlmCallback {\n override %s\n}", ["error"]),
        ("A.kt", "val a = object : LlmCallback {\n override %s\n}", ["error"]),
        ("A.kt", "class A : Activity(), LlmCallback {\n override %s\n}", ["warning"]),
        ("A.kt", "class A : LlmCallback {\n %s\n}", []),
        ("A.kt", "class A : LlmCallback {\n val b = object : Listener {\n override %s\n}\n}", []),
        ("A.java", "class A implements LlmCallback { @Override %s }", ["error"]),
        ("A.java", "class A { Object a = new LlmCallback() { @Override %s }; }", ["error"]),
        ("A.java", "class A implements Runnable, LlmCallback { @Override %s }", ["warning"]),
        ("A.java", "class A extends Activity implements LlmCallback { @Override %s }", ["warning"]),
        ("A.java", "class A implements LlmCallback { %s }", []),
    ],
)
def test_an_override_of_a_later_callback(tmp_path, name, code, severities):
    methods = {
        "A.kt": "fun onError(c: Int, m: String) {}",
        "A.java": "public void onError(int c, String m) {}",
    }
    code = f"import org.pytorch.executorch.extension.llm.LlmCallback;\n{code % methods[name]}\n"
    assert [finding.severity for _, finding in missing(tmp_path / "old", "1.2.0", name, code)] == severities
    for release in ("1.3.1", "1.4.1"):
        assert missing(tmp_path / release, release, name, code) == []
