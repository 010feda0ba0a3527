"""The JVM in a Python process: signals, forks and exit. Each case is a child, judged by its exit status."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest

from tests.models import Echo, Tensors
from tests.support import assert_pass_under_xcheck_jni, run_python

# HotSpot turns a stack overflow into an exception by catching SIGSEGV.
TAKE_A_SIGSEGV = """
import jpype
from pyjvm_torch import jclass
outer, inner = jclass("java.util.ArrayList")(), jclass("java.util.ArrayList")()
outer.add(inner), inner.add(outer)
try:
    outer.hashCode()
except jpype.JException as error:
    print(error.getClass().getSimpleName())
"""


def test_importing_the_package_starts_and_imports_nothing():
    result = run_python(
        "import sys, pyjvm_torch; print(sorted({'torch', 'jpype', 'numpy'} & set(sys.modules)))"
    )
    assert result.stdout == "[]\n"


def test_faulthandler_before_and_after_the_start():
    toggle = "import faulthandler; faulthandler.disable(); faulthandler.enable()"
    script = f"{TAKE_A_SIGSEGV}\n{toggle}\n{TAKE_A_SIGSEGV}"
    result = run_python(script, flags=["-X", "faulthandler"])
    assert (result.returncode, result.stdout, result.stderr) == (0, "StackOverflowError\n" * 2, "")


def test_under_pytests_defaults(pytester):
    pytester.makepyfile(f"def test_it():\n{textwrap.indent(TAKE_A_SIGSEGV, '    ')}")
    result = pytester.runpytest_subprocess()
    assert (result.ret, result.errlines) == (0, [])


@pytest.mark.parametrize("attempt", range(3))
@pytest.mark.parametrize("lingering", [False, True])
def test_exit_keeps_its_status_and_runs_javas_hooks(tmp_path, lingering, attempt):
    script = f"""
        import sys, threading
        from pyjvm_torch import jclass, jvm
        starter = threading.Thread(target=jvm.start)
        starter.start(), starter.join()
        jclass("java.io.File")(sys.argv[1]).deleteOnExit()
        if {lingering}:
            pool = jclass("java.util.concurrent.Executors").newSingleThreadExecutor()
            pool.submit(jclass("java.lang.Thread")())
        sys.exit(7)
    """
    (tmp_path / "doomed").touch()
    result = run_python(script, tmp_path / "doomed", timeout=60)
    assert (result.returncode, result.stderr, (tmp_path / "doomed").exists()) == (7, "", False)


def test_exit_keeps_its_status_while_a_java_thread_is_in_python_code():
    script = """
        import sys, threading, time
        from pyjvm_torch import jclass
        from pyjvm_torch.jvm.owner import runnable
        class SlowToFree:
            def __del__(self, sleep=time.sleep):
                sleep(0.6)
        entered, sys.last = threading.Event(), SlowToFree()
        pool = jclass("java.util.concurrent.Executors").newSingleThreadExecutor()
        pool.submit(runnable(lambda: (entered.set(), time.sleep(0.3))))
        entered.wait()
        sys.exit(7)
    """
    result = run_python(script, timeout=60)
    assert (result.returncode, result.stderr) == (7, "")


def test_an_accented_path_opens_after_native_code_has_changed_the_locale(tmp_path, monkeypatch):
    monkeypatch.setenv("LANG", "C.UTF-8")
    for name in ("LC_ALL", "LC_CTYPE"):
        monkeypatch.delenv(name, raising=False)
    script = """
        import os, sys
        from pyjvm_torch import jclass
        os.putenv("LANG", "C")
        print(jclass("java.io.File")(sys.argv[1]).exists())
    """
    (file := tmp_path / "é").touch()
    assert run_python(script, file).stdout == "True\n"


def test_a_jvm_that_other_code_started_is_refused():
    script = """
        import jpype
        from pyjvm_torch import SetupError, jclass
        from pyjvm_torch.toolchain import java
        jpype.startJVM(str(java.find().library))
        try:
            jclass("java.lang.String")
        except SetupError as error:
            print(error)
    """
    assert run_python(script).stdout.startswith("Other code has started this process's JVM")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
def test_use_after_fork_raises_and_both_processes_exit(model_files):
    script = """
        import gc, os, sys, torch
        from pyjvm_torch import IValue, Module, SetupError, jclass
        module = Module.load(sys.argv[1])
        result = module.forward(torch.ones(1))
        tensor = result.to_tensor()
        if not (child := os.fork()):
            for use in [lambda: module(1), lambda: module([]), module.destroy, result.unwrap,
                        lambda: result.kind, result.is_null, result.to_tensor, tensor.numpy,
                        lambda: tensor.shape, lambda: IValue.of(1),
                        lambda: Module.load(sys.argv[1]), lambda: jclass("java.lang.String")]:
                try:
                    use()
                    sys.exit("no error")
                except SetupError as error:
                    assert "spawn" in str(error)
            del module, result, tensor
            garbage = [[bytearray(1000)] for _ in range(300_000)]
            gc.collect()
            sys.exit(5)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), module(torch.ones(1)).item())
    """
    result = run_python(script, model_files.path(Tensors), timeout=60)
    assert (result.returncode, result.stdout) == (0, "5 2.0\n"), result.stderr


@pytest.mark.fault
@pytest.mark.parametrize(
    ("runtime", "rounds"), [("host", 3_000_000), ("release", 2**62)], ids=["in-process", "worker"]
)
def test_ctrl_c_during_a_long_call(model_files, runtime, rounds):
    script = """
        import sys, torch
        from pyjvm_torch import Module
        module = Module.load(sys.argv[1], runtime=sys.argv[2])
        try:
            module.run_method("spin", int(sys.argv[3]))
        except KeyboardInterrupt:
            print("interrupted", Module.load(sys.argv[1], runtime=sys.argv[2])(torch.ones(1)).item())
    """
    command = [
        sys.executable,
        "-uc",
        textwrap.dedent(script),
        model_files.path(Tensors),
        runtime,
        str(rounds),
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    ) as child:
        assert child.stdout.readline() == "spinning\n"
        child.send_signal(signal.SIGINT)
        assert (child.communicate(timeout=120)[0].strip(), child.returncode) == ("interrupted 2.0", 0)


@pytest.mark.fault
def test_timeouts_stop_an_endless_model_and_the_next_test_runs(pytester, model_files):
    path = str(model_files.path(Tensors))
    pytester.makeini("[pytest]\npyjvm_sources = java")
    pytester.makepyfile(
        f"""
        import pytest, torch
        from pyjvm_torch import Module

        @pytest.fixture
        def module():
            return Module.load({path!r})

        @pytest.mark.timeout(1, func_only=True)
        def test_endless(module):
            module.run_method("spin", 2**62)

        def test_next(module):
            assert module(torch.ones(1)) == 2
        """
    )
    (pytester.mkdir("java") / "LoopTest.java").write_text(
        f"""
        import org.junit.*;
        import org.pytorch.*;

        @FixMethodOrder(org.junit.runners.MethodSorters.NAME_ASCENDING)
        public class LoopTest {{
          final org.pytorch.Module module = LiteModuleLoader.load("{path}");
          @Test(timeout = 1000) public void endless() {{ module.runMethod("spin", IValue.from(1L << 62)); }}
          @Test public void next() {{ module.runMethod("fresh", IValue.from(1)).toTensor(); }}
        }}
        """
    )
    result = pytester.runpytest_subprocess(timeout=300)
    result.assert_outcomes(failed=2, passed=2)
    result.stdout.fnmatch_lines(["E*TestTimedOutException*", "E*Failed: Timeout*"])


@pytest.mark.acceptance
def test_the_contract_holds_under_xcheck_jni():
    assert_pass_under_xcheck_jni("-k", "contract and in-process", "tests/engine")


def test_python_keeps_its_whole_stack():
    script = """
        import contextlib, json, sys
        from pyjvm_torch import jvm
        jvm.start()
        sys.setrecursionlimit(20_000)
        with contextlib.suppress(RecursionError):
            json.loads("[" * 100_000)
    """
    assert run_python(script).returncode == 0


@pytest.mark.parametrize("engines", [[2], []], ids=["qnnpack", "none"])
def test_a_torch_that_starts_with_no_quantised_engine(model_files, engines):
    """A stand-in for a build without FBGEMM and oneDNN, which refuses to be set back to no engine."""
    script = f"""
        import sys, torch
        chosen, set_engine = [0], torch._C._set_qengine

        def set_if_supported(engine):
            if engine not in {engines}:
                raise RuntimeError("quantized engine NoQEngine is not supported")
            chosen[0] = engine
            set_engine(engine)

        torch._C._supported_qengines = lambda: {engines}
        torch._C._get_qengine, torch._C._set_qengine = lambda: chosen[0], set_if_supported
        from pyjvm_torch import Module
        for path, target in zip(sys.argv[1:], ["lite:2.1.0", "full:2.1.0"]):
            print(Module.load(path, target=target, runtime="host")(torch.ones(1)).item())
    """
    result = run_python(script, model_files.path(Echo), model_files.path(Echo, "full:2.1.0"))
    assert result.stdout.split() == ["1.0", "1.0"], result.stderr
