"""`watch` as a user runs it, with each verdict set against that of a fresh pytest."""

import contextlib
import importlib
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
import torch

from pyjvm_torch import files, torch_internals
from pyjvm_torch.plugin.watch.changes import Changes
from pyjvm_torch.plugin.watch.imports import Imports
from pyjvm_torch.plugin.watch.messages import RunReport
from pyjvm_torch.plugin.watch.outputs import RunOutputs
from tests.plugin.projects import junit4
from tests.support import eventually, is_gone

COUNTS = re.compile(r"^(\d+ (?:failed|passed|errors?)(?:, \d+ \w+)*|no tests ran) in ")
ARGUMENTS = ["-q", "-rA", "-p", "no:hypothesispytest", "-p", "no:xdist"]
COUNTER = "class Counter { static int calls; static int limit() { return 1; } }"
JAVA_TEST = """
import org.junit.*;
import org.pytorch.*;

public class ModelTest {
  @Test public void startsAtZero() { Assert.assertEquals(Counter.limit(), ++Counter.calls); }

  @Test public void scales() {
    IValue one = IValue.from(Tensor.fromBlob(new float[] {1}, new long[] {1}));
    IValue result = LiteModuleLoader.load(System.getProperty("pyjvm.assets") + "/m.ptl").forward(one);
    Assert.assertEquals(2, result.toTensor().getDataAsFloatArray()[0], 0);
  }
}
"""


class Scale(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        return x * self.factor


class Watcher:
    def __init__(self, folder, *arguments):
        self.folder = folder
        command = [sys.executable, "-m", "pyjvm_torch", "watch", *ARGUMENTS, *arguments]
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._lines = queue.Queue()
        self._reader = threading.Thread(
            target=lambda: [*map(self._lines.put, self.process.stdout)], daemon=True
        )
        self._reader.start()

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def until(self, text):
        self.printed = []
        while not self.printed or text not in self.printed[-1]:
            try:
                self.printed.append(self._lines.get(timeout=240))
            except queue.Empty:
                pytest.fail(f"{text!r} never came after:\n{''.join(self.printed)}")

    def verdict(self):
        """The counts of the run that has just ended. It must be the only verdict since the last."""
        self.until("waiting for a change")
        counts = [found[1] for line in self.printed if (found := COUNTS.match(line))]
        assert len(counts) == 1, "".join(self.printed)
        return counts[0]

    def until_idle(self):
        """The spare process has started all that it will."""
        used = []
        while len(used) < 3 or used[-1] != used[-2]:
            time.sleep(1)
            used.append(round(sum(each.cpu_times().user for each in self.family() if not is_gone(each)), 1))

    def rest(self):
        """What it printed as it ended."""
        self._reader.join(30)
        return "".join(self._lines.queue)

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)


@pytest.fixture
def start(tmp_path):
    watchers = []

    def start(files, *arguments):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        watchers.append(Watcher(tmp_path, *arguments))
        return watchers[-1]

    yield start
    for watcher in watchers:
        watcher.process.terminate()
        watcher.process.wait()
        assert "Traceback" not in watcher.rest()


def save_model(folder, factor):
    (folder / "assets").mkdir(exist_ok=True)
    torch_internals.script(Scale(factor))._save_for_lite_interpreter(str(folder / "assets" / "m.ptl"))


def fresh_verdict(folder):
    command = [sys.executable, "-m", "pytest", *ARGUMENTS]
    printed = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    return COUNTS.match(printed.splitlines()[-1])[1]


def java_edits(watcher, folder):
    """Makes each edit, and yields the verdict that it must lead to."""
    yield "2 passed"
    watcher.write("src/Counter.java", COUNTER + "\n")
    yield "2 passed"
    watcher.write("src/Counter.java", COUNTER.replace("return 1", "return 2"))
    yield "1 failed, 1 passed"
    save_model(folder, 3)
    yield "2 failed"
    (folder / "src/Counter.java").rename(folder / "src/Counter.txt")
    yield "1 error"
    watcher.write("src/Counter.java", COUNTER)
    yield "1 failed, 1 passed"
    watcher.write(
        "pytest.ini", (folder / "pytest.ini").read_text() + "pyjvm_target = lite:1.10.0\npyjvm_runtime = host"
    )
    yield "1 failed, 1 passed"
    assert "version number does not match" in "".join(watcher.printed)


@pytest.mark.parametrize("against_fresh_runs", [False, pytest.param(True, marks=pytest.mark.acceptance)])
def test_edited_and_deleted_classes_static_state_models_and_settings(start, tmp_path, against_fresh_runs):
    save_model(tmp_path, 2)
    settings = "[pytest]\npyjvm_sources = src\npyjvm_assets = assets\n"
    watcher = start({"pytest.ini": settings, "src/Counter.java": COUNTER, "src/ModelTest.java": JAVA_TEST})
    for expected in java_edits(watcher, tmp_path):
        assert watcher.verdict() == expected, "".join(watcher.printed)
        assert not against_fresh_runs or fresh_verdict(tmp_path) == expected


def test_tests_run_in_the_usual_order(start):
    first = "import state\ndef test_a(): state.seen.append(1)"
    watcher = start({"state.py": "seen = []", "test_a.py": first, "test_b.py": "def test_b(): pass"})
    assert watcher.verdict() == "2 passed"
    watcher.write("test_b.py", "import state\ndef test_b(): assert not state.seen")
    assert watcher.verdict() == "1 failed, 1 passed"


def test_a_preloaded_module_is_there_only_once_it_is_imported(start):
    uses = "def test_uses(): PIL.Image.new('RGB', (2, 2))\n"
    watcher = start({"test_a.py": f"import PIL.Image\n{uses}"})
    assert watcher.verdict() == "1 passed"
    watcher.write("test_a.py", f"import PIL\n{uses}def test_later(): import PIL.Image")
    assert watcher.verdict() == "1 failed, 1 passed"
    watcher.write("test_a.py", f"import PIL.PngImagePlugin\n{uses}")
    assert watcher.verdict() == "1 passed"
    watcher.write("PIL.py", "")
    assert watcher.verdict() == "1 error"


@pytest.mark.acceptance
def test_operators_go_with_the_import_that_registers_them(start):
    uses = "def test_uses(): torch.ops.torchvision.nms; torch.nn.Linear(1, 1)(torch.ones(1))"
    watcher = start({"test_a.py": f"import torch, torchvision\n{uses}"})
    assert watcher.verdict() == "1 passed"
    watcher.write("test_a.py", f"import torchvision, torch\n{uses}")
    assert watcher.verdict() == "1 passed"
    assert "fresh process" not in "".join(watcher.printed)
    watcher.write("test_a.py", f"import torch\n{uses}")
    assert watcher.verdict() == "1 failed"


def test_a_file_that_a_test_reads_starts_a_run_whatever_its_name(start, tmp_path):
    names = ["sensor.log", ".env", "build/deep/late.txt"]
    test = f"import pytest\n@pytest.mark.parametrize('name', {names})\n"
    test += "def test_it(name): assert open(name).read() == '1'"
    watcher = start({"test_it.py": test, "sensor.log": "1", ".env": "1"})
    assert watcher.verdict() == "1 failed, 2 passed"
    for name, text, verdict in [
        ("build/deep/late.txt", "1", "3 passed"),
        ("sensor.log", "2", "1 failed, 2 passed"),
        (".env", "2", "2 failed, 1 passed"),
    ]:
        watcher.write(name, text)
        assert watcher.verdict() == verdict


def test_the_standard_library_is_left_as_it_is(start):
    test = """
import os, pathlib, types
from unittest import mock
def test_not_replaced():
    assert isinstance(os.stat, types.BuiltinFunctionType)
    assert pathlib.PurePath.__fspath__.__module__.startswith("pathlib")
def test_a_mock_gets_no_other_call():
    with mock.patch("os.path.abspath") as absolute, mock.patch("os.path.isdir") as is_folder:
        open(__file__).close()
    assert absolute.call_count == is_folder.call_count == 0
"""
    assert start({"test_it.py": test}).verdict() == "2 passed"


def test_a_plugins_libraries_are_preloaded_and_the_projects_own_plugin_is_not(start, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    plugin = """
import sys
executed = []
sys.addaudithook(lambda event, arguments: event == "exec" and executed.append(arguments[0].co_filename))
import tqdm
"""
    test = "import mine\ndef test_it(): assert not any('tqdm' in file for file in mine.executed)"
    watcher = start({"mine.py": plugin, "test_it.py": test}, "-p", "mine")
    assert watcher.verdict() == "1 failed"
    watcher.write("test_it.py", test + "\n")
    assert watcher.verdict() == "1 passed"
    watcher.write("mine.py", plugin + "executed.append('tqdm')")
    assert watcher.verdict() == "1 failed"


def test_a_new_entry_in_a_folder_that_a_test_lists_starts_a_run(start, tmp_path_factory):
    outside = tmp_path_factory.mktemp("goldens")
    test = "import os, pathlib\n"
    test += f"def test_outside(): assert not os.listdir({str(outside)!r})\n"
    test += "def test_missing(): assert not list(pathlib.Path('build/cases').glob('*.txt'))\n"
    test += "def test_own(tmp_path): (tmp_path / 'a').mkdir(); assert os.listdir(tmp_path)"
    watcher = start({"test_it.py": test})
    assert watcher.verdict() == "3 passed"
    for edit, verdict in [
        ((outside / "a.txt").touch, "1 failed, 2 passed"),
        ((outside / "a.txt").unlink, "3 passed"),
        ((outside / "case").mkdir, "1 failed, 2 passed"),
        (lambda: (watcher.folder / "build/cases").mkdir(parents=True), "1 failed, 2 passed"),
        (lambda: watcher.write("build/cases/a.txt", ""), "2 failed, 1 passed"),
    ]:
        edit()
        assert watcher.verdict() == verdict


def test_a_file_that_java_names_starts_a_run_and_android_logs_nothing(start):
    reads = 'assert java.nio.file.Files.readString(java.nio.file.Path.of("build", "a.log")).equals("1");'
    test = junit4("ATest", reads, "@org.junit.runner.RunWith(org.robolectric.RobolectricTestRunner.class)")
    settings = "[pytest]\npyjvm_sources = src\npyjvm_android_sdk = 35"
    watcher = start({"pytest.ini": settings, "src/ATest.java": test, "build/a.log": "1"}, "--show-capture=no")
    assert watcher.verdict() == "1 passed"
    watcher.write("build/a.log", "2")
    assert watcher.verdict() == "1 failed"
    assert not [line for line in watcher.printed if re.match(r"[VDIWE]/\w+: ", line)]


def test_names_that_are_not_utf8(tmp_path):
    changes, odd = Changes(tmp_path), os.fsdecode(b"caf\xe9")
    for path in (
        tmp_path / f"{odd}.jpg",
        tmp_path / odd / "a.py",
        tmp_path / odd / "b.py",
        tmp_path / "c.py",
    ):
        path.parent.mkdir(exist_ok=True)
        path.touch()
        eventually(lambda path=path: changes.poll() == {path})


def test_a_new_file_at_each_run_starts_no_further_run(start):
    test = "import os, tempfile\ndef test_python(): tempfile.mkstemp(dir=tempfile.mkdtemp(dir='.'))\n"
    watcher = start({"test_it.py": test})
    assert watcher.verdict() == "1 passed"
    watcher.write("test_it.py", test + "def test_other(): os.system('echo > $$.txt')")
    # Who wrote that file is known only when it happens again.
    watcher.until("the tests seem to write *.txt")
    watcher.until("waiting for a change")
    watcher.write("helper.py", "")
    assert watcher.verdict() == "2 passed"


def test_the_lock_of_a_folder_that_we_write_to_starts_no_run(start, tmp_path):
    with files.locked(tmp_path):
        pass
    test = "import pathlib\nfrom pyjvm_torch import files\n"
    test += "def test_it(): files.write_atomically(pathlib.Path('a.ptl'), b'')"
    watcher = start({"test_it.py": test})
    assert watcher.verdict() == "1 passed"
    assert ".lock" not in "".join(watcher.printed)


def test_clearing_old_checkpoints_away_starts_no_run(start):
    test = """
import pathlib, shutil, tempfile
def test_it():
    for old in pathlib.Path().glob("step*"): shutil.rmtree(old)
    pathlib.Path(tempfile.mkdtemp(prefix="step", dir="."), "model.pt").touch()
"""
    watcher = start({"test_it.py": test})
    for edit in range(3):
        assert watcher.verdict() == "1 passed"
        watcher.write("helper.py", str(edit))


def test_worker_processes_behave_as_in_a_fresh_run(start):
    test = """
import multiprocessing, signal, time
def test_terminate():
    worker = multiprocessing.Process(target=time.sleep, args=[5])
    worker.start(); worker.terminate(); worker.join()
    assert worker.exitcode == -signal.SIGTERM
"""
    assert start({"test_it.py": test}).verdict() == "1 passed"


def test_pictures_that_are_copied_in_during_two_runs_are_no_output(tmp_path):
    (old := tmp_path / "old.png").touch()
    outputs, report = RunOutputs(), RunReport(read={old: None})
    for name in ("a.png", "b.png"):
        (tmp_path / name).touch()
        changed = outputs.with_new_content({tmp_path / name}, None)
        assert outputs.leave_out(changed, report, {tmp_path, old}) == {tmp_path / name}


def test_a_conftest_that_sets_the_process_up_gets_a_fresh_one(start):
    test = "from pyjvm_torch import jclass\n"
    test += "def test_it(): assert jclass('java.lang.System').getProperty('mood') == 'glad'"
    watcher = start({"pytest.ini": "[pytest]\npyjvm_runtime = host", "test_it.py": test})
    assert watcher.verdict() == "1 failed"
    watcher.write("conftest.py", "from pyjvm_torch import jvm\njvm.configure(options=['-Dmood=glad'])")
    assert watcher.verdict() == "1 passed"
    watcher.write("conftest.py", "import os\nos.environ['JAVA_TOOL_OPTIONS'] = '-Dmood=sad'")
    assert watcher.verdict() == "1 failed"


def test_another_heap_gets_a_fresh_process(start):
    test = "from pyjvm_torch import jclass\n"
    test += "def test_it(): assert jclass('java.lang.Runtime').getRuntime().maxMemory() > 1 << 30"
    watcher = start({"pytest.ini": "[pytest]\npyjvm_heap = 64m", "test_it.py": test})
    assert watcher.verdict() == "1 failed"
    watcher.write("pytest.ini", "[pytest]\npyjvm_heap = 1g")
    assert watcher.verdict() == "1 passed"


def test_a_module_that_shadows_one_of_the_warm_up_is_noticed(tmp_path, monkeypatch):
    for folder in ("library", "project"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "shadowed.py").touch()
    monkeypatch.syspath_prepend(tmp_path / "library")
    imports = Imports()
    importlib.import_module("shadowed")
    imports.preload([])
    del sys.modules["shadowed"]
    assert not imports.is_shadowed()
    monkeypatch.syspath_prepend(tmp_path / "project")
    assert imports.is_shadowed()


def test_what_the_tests_write_starts_no_endless_runs_and_an_edit_ends_an_endless_test(start):
    writes = "import pathlib, time\ndef test_it(): pathlib.Path('out.txt').write_text(str(time.time()))"
    watcher = start({"test_it.py": writes}, "--junitxml=report.xml", "-s")
    watcher.until("waiting for a change")
    watcher.write("test_it.py", "import time\ndef test_it(): print('stuck', flush=True); time.sleep(1000)")
    watcher.until("stuck")
    watcher.write("test_it.py", "def test_it(): pass")
    assert watcher.verdict() == "1 passed"


@pytest.mark.fault
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"], ids=["ctrl-c", "kill"])
def test_nothing_is_left_behind_and_no_socket_is_open(start, tmp_path, how):
    save_model(tmp_path, 2)
    load = 'org.pytorch.LiteModuleLoader.load("assets/m.ptl");'
    test = f"public class ATest {{ @org.junit.Test public void t() {{ {load} }} }}"
    watcher = start({"pytest.ini": "[pytest]\npyjvm_sources = src", "src/ATest.java": test})
    assert watcher.verdict() == "1 passed"
    eventually(
        lambda: any("engine.worker" in each.cmdline() for each in watcher.family() if not is_gone(each)), 120
    )
    family = watcher.family()
    assert [each.net_connections() for each in family if not is_gone(each) and each.net_connections()] == []
    os.kill(watcher.process.pid, getattr(signal, how))
    eventually(lambda: all(map(is_gone, family)))
    assert watcher.process.wait() == (130 if how == "SIGINT" else -signal.SIGKILL)


@pytest.mark.fault
@pytest.mark.parametrize("victim", ["engine.worker", "plugin.watch.spare", "pyjvm.tools.Server"])
@pytest.mark.acceptance
def test_a_process_that_dies_while_it_waits_is_replaced(start, tmp_path, victim):
    save_model(tmp_path, 2)
    settings = "[pytest]\npyjvm_sources = src\npyjvm_assets = assets"
    watcher = start({"pytest.ini": settings, "src/ModelTest.java": JAVA_TEST, "src/Counter.java": COUNTER})
    assert watcher.verdict() == "2 passed"
    watcher.until_idle()
    (process,) = (each for each in watcher.family() if victim in each.cmdline())
    process.kill()
    # A large process takes a moment to die. One that dies during a run is another case.
    with contextlib.suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
            time.sleep(0.05)
    watcher.write("src/Counter.java", f"{COUNTER} class Other{tmp_path.stat().st_mtime_ns} {{}}")
    assert watcher.verdict() == "2 passed"


@pytest.mark.fault
@pytest.mark.acceptance
def test_nothing_grows_over_many_saves(start, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path_factory.mktemp("scratch")))
    save_model(tmp_path, 2)
    settings = "[pytest]\npyjvm_sources = src\npyjvm_assets = assets"
    watcher = start({"pytest.ini": settings, "src/ModelTest.java": JAVA_TEST, "src/Counter.java": COUNTER})
    watcher.verdict()
    loop, seen = psutil.Process(watcher.process.pid), []
    for _ in range(2):
        for limit in [2, 1] * 10:
            watcher.write("src/Counter.java", COUNTER.replace("return 1", f"return {limit}"))
            assert watcher.verdict() == ("2 passed" if limit == 1 else "1 failed, 1 passed")
        watcher.until_idle()
        folders = sum(path.is_dir() for path in scratch.iterdir())
        seen.append((len(watcher.family()), loop.num_fds(), folders, loop.memory_info().rss >> 20))
    assert seen[1][:3] == seen[0][:3] and seen[1][3] < seen[0][3] + 10
