"""`android`, `inspect` and `check` for a .pte."""

import dataclasses
import json
import shutil

import pytest
import torch

from pyjvm_torch import export
from pyjvm_torch.calls.call import Call
from pyjvm_torch.files import sha256
from pyjvm_torch.golden import Golden
from pyjvm_torch.targets import Target
from pyjvm_torch.toolchain import host, javac
from tests.android import models as torchscript_models
from tests.exporter.executorch import models
from tests.plugin.projects import run_pytest, write
from tests.pte import files

TARGET = "executorch:1.3.1"
LINEAR_CALL = Call("forward", (files.X,), files.linear()(files.X).cumsum(0).detach())
INI = f"""
    [pytest]
    pyjvm_sources = src
    pyjvm_assets = src/androidTest/assets
    pyjvm_android_sdk = 35
    pyjvm_target = {TARGET}
    """
WRAPPER_TEST = """
    package app;
    import org.pytorch.executorch.Tensor;
    public class WrapperTest {
      @org.junit.Test public void keepsItsResults() {
        CounterModule counter = CounterModule.load(System.getProperty("pyjvm.assets") + "/counter.pte");
        Tensor ones = Tensor.fromBlob(new float[] {1, 1}, new long[] {2});
        CounterModule.ForwardResult first = counter.forward(ones), second = counter.forward(ones);
        counter.close();
        org.junit.Assert.assertArrayEquals(new float[] {8, 8}, first.item0.getDataAsFloatArray(), 0);
        org.junit.Assert.assertArrayEquals(new long[] {11, 11}, second.item1.getDataAsLongArray());
      }
    }
    """


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.full((2,), 5.0))

    def forward(self, x, times: int):
        self.total.add_(x * times)
        return self.total + 0, self.total.long()


def exported(module, inputs, path, **options):
    export(module.eval(), inputs, path, target=TARGET, runtime="host", **options)
    return path


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    return exported(Counter(), (torch.rand(2), 3), tmp_path_factory.mktemp("pte") / "counter.pte")


def test_the_generated_test_and_wrapper_pass_under_robolectric(counter, command, tmp_path):
    # The right file, but other results, as a phone with a faulty kernel would give.
    faulty, golden = shutil.copy(counter, tmp_path / "faulty.pte"), Golden.for_model(counter)
    call = dataclasses.replace(golden.calls[0], inputs=(torch.full((2,), 9.0), 3))
    dataclasses.replace(golden, calls=[call]).write(tmp_path / "faulty.pte.golden")
    app = tmp_path / "app"
    status, printed = command("android", counter, faulty, "--app", app, "--package", "app", "--wrapper")
    assert status == 0 and "org.pytorch:executorch-android:1.3.1" in (app / "build.gradle").read_text(), (
        printed
    )

    result = run_pytest(
        write(app, {"pytest.ini": INI + "pyjvm_runtime = host", "src/test/WrapperTest.java": WRAPPER_TEST})
    )
    assert result.outcomes == {
        "CounterGoldenTest.matchesGolden": "passed",
        "FaultyGoldenTest.matchesGolden": "failure",
        "WrapperTest.keepsItsResults": "passed",
    }, result.text
    assert "forward (call 1) differs" in result.report("FaultyGoldenTest.matchesGolden")


@pytest.mark.acceptance
def test_real_models_go_from_eager_to_a_passing_device_test(command, tmp_path):
    ids = [(torch.randint(50, (1, length)),) for length in (4, 32)]
    paths = [
        exported(models.mobilenet(), (torch.rand(1, 3, 224, 224),), tmp_path / "mobilenet.pte"),
        exported(models.Tagger(), ids, tmp_path / "tagger.pte"),
        exported(models.Smoother(), [(torch.rand(3),), (torch.rand(3),)], tmp_path / "smoother.pte"),
    ]
    assert command("android", *paths[:2], "--app", tmp_path / "app")[0] == 0
    assert command("android", paths[2], "--app", tmp_path / "app", "--kotlin")[0] == 0
    result = run_pytest(write(tmp_path / "app", {"pytest.ini": INI}))
    assert list(result.outcomes.values()) == ["passed"] * 3, result.text


@pytest.mark.acceptance
@pytest.mark.parametrize("release", ["1.0.1", "1.4.1"])
def test_the_generated_kotlin_test_passes_on_a_release_in_java_and_on_one_in_kotlin(
    command, tmp_path, release
):
    model, target = shutil.copy(files.delegated(), tmp_path / "net.pte"), f"executorch:{release}"
    Golden(sha256(model), "eager", [LINEAR_CALL]).write(tmp_path / "net.pte.golden")
    assert command("android", model, "--target", target, "--app", tmp_path / "app", "--kotlin")[0] == 0
    result = run_pytest(write(tmp_path / "app", {"pytest.ini": INI.replace(TARGET, target)}))
    assert result.outcomes == {"NetGoldenTest.matchesGolden": "passed"}, result.text


def test_an_app_with_both_libraries_keeps_the_tests_of_both(counter, command, tmp_path):
    libraries = ("pytorch_android_lite:2.1.0", "executorch-android:1.3.1")
    build = "".join(f"dependencies {{ implementation 'org.pytorch:{each}' }}\n" for each in libraries)
    app = write(tmp_path, {"build.gradle": build, "src/main/AndroidManifest.xml": "<manifest/>"})
    both = counter, torchscript_models.scale()
    for arguments in (*([each] for each in both), *([each, "--check"] for each in both)):
        status, printed = command("android", *arguments, "--app", app)
        assert status == 0 and 'implementation("org.pytorch' not in printed, printed
    readers = {each.stem for each in app.glob("src/androidTest/java/pyjvm/*/*.java")}
    assert {"Golden", "CallTimes", "ExecuTorchGolden", "ExecuTorchCallTimes"} <= readers

    status, printed = command("android", *both, "--app", app)
    assert status == 2 and "once for those of ExecuTorch" in printed


def test_generated_code_compiles_for_a_release_with_no_half_tensors(command, tmp_path):
    model = shutil.copy(files.delegated(), tmp_path / "net.pte")
    Golden(sha256(model), "eager", [LINEAR_CALL]).write(tmp_path / "net.pte.golden")
    status, printed = command(
        "android", model, "--target", "executorch:1.0.1", "--app", tmp_path, "--wrapper"
    )
    sources = [each for each in tmp_path.rglob("*.java") if "import android" not in each.read_text()]
    assert status == 0 and {"NetModule", "EValues"} <= {each.stem for each in sources}, printed
    javac.compile_java(sources, host.executorch_classes(Target.parse("executorch:1.0.1")), level=8)


def test_a_model_for_a_gpu_takes_the_golden_of_another_file(command, tmp_path):
    model, other = (
        shutil.copy(files.for_backend("VulkanBackend"), tmp_path / "gpu.pte"),
        tmp_path / "cpu.golden",
    )
    words = "android", model, "--target", "executorch-vulkan:1.3.1", "--app", tmp_path / "app"
    status, printed = command(*words)
    assert status == 1 and "only a device can run it" in printed and "--golden" in printed

    for changes, reason in [
        ({"method": "step"}, "no method step"),
        ({"inputs": (torch.ones(3),)}, "its inputs are not"),
        ({"expected": torch.ones(3).double()}, "its result is not"),
    ]:
        Golden("0" * 64, "eager", [dataclasses.replace(LINEAR_CALL, **changes)]).write(other)
        status, printed = command(*words, "--golden", other)
        assert status == 2 and reason in printed

    Golden("0" * 64, "eager", [LINEAR_CALL]).write(other)
    assert command(*words, "--golden", other)[0] == command(*words, "--check")[0] == 0
    [call] = Golden.for_model(model, tmp_path / "app/src/androidTest/assets").calls
    assert torch.equal(call.expected, LINEAR_CALL.expected) and call.tolerances[()].rounding >= 1e-2
    assert "executorch-android-vulkan:1.3.1" in (tmp_path / "app/build.gradle").read_text()
    # A desktop can check any other file, so that needs its own golden.
    assert "another build" in command("android", files.delegated(), *words[2:], "--golden", other)[1]


def test_inspect(counter, command):
    status, printed = command("inspect", counter)
    assert status == 0 and "ExecuTorch program" in printed and "keeps float32[2] between calls" in printed
    (method,) = json.loads(command("inspect", counter, "--json")[1])["methods"]
    assert method["example"] == {"inputs": "(float32[2], 3)", "result": "(float32[2], int64[2])"}
    assert "module.forward(x, EValue.from(3L))" in method["java"][1]


def test_check_tells_the_format_by_content(counter, command, tmp_path):
    renamed = shutil.copy(counter, tmp_path / "model.bin")
    assert f"on {TARGET}:\n  warning frozen-scalar" in command("check", renamed)[1]
    assert "error executorch" in command("check", renamed, "--target", "lite:2.1.0")[1]
    (tmp_path / "cut.pte").write_bytes(counter.read_bytes()[:200])
    assert command("check", tmp_path / "cut.pte")[0] == command("inspect", tmp_path / "cut.pte")[0] == 1


def test_check_an_app(counter, sample, command, tmp_path):
    code = """import org.pytorch.executorch.Module;
        class A { void f() { Module.load(assetFilePath(this, "m.bin")).execute("step"); } }"""
    write(
        tmp_path,
        {
            "build.gradle": "dependencies { api 'org.pytorch:executorch-android:1.4.0' }",
            "src/main/java/A.java": code,
        },
    )
    (assets := tmp_path / "src/main/assets").mkdir()
    shutil.copy(counter, assets / "m.bin")
    (assets / "old.ptl").write_bytes(sample)
    status, printed = command("check", tmp_path)
    assert status == 1 and "m.bin on executorch:1.4.0 (judged as 1.4.1):" in printed
    assert "error missing-method" in printed and "2 models, 2 errors" in printed
