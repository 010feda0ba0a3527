"""Real signals and real write failures, each dealt to a child process."""

import http.server
import os
import signal
import subprocess
import sys
import textwrap
import threading

import psutil
import pytest
import torch

from pyjvm_torch import torch_internals
from pyjvm_torch.toolchain import jars
from tests.models import Tensors
from tests.support import eventually, is_gone, run_python

resource = pytest.importorskip("resource", reason="these faults need POSIX signals and limits")
pytestmark = pytest.mark.fault
CLASSPATH = [sys.executable, "-m", "pyjvm_torch", "classpath"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")


@pytest.fixture
def stalling_mirror(tmp_path):
    """The environment for an empty cache, and a repository that sends the start of a jar and then waits."""
    started, over = threading.Event(), threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(1 << 22))
            self.end_headers()
            self.wfile.write(bytes(1 << 20))
            started.set()
            over.wait()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        mirror = f"http://127.0.0.1:{server.server_port}"
        yield os.environ | {"PYJVM_TORCH_CACHE": str(tmp_path), jars.MIRROR_VARIABLE: mirror}, started
        over.set()
        server.shutdown()


def test_ctrl_c_during_a_download(stalling_mirror, tmp_path):
    environment, started = stalling_mirror
    with subprocess.Popen(CLASSPATH, env=environment, **PIPES) as child:
        assert started.wait(120)
        # The server can be done before the child has written any of it.
        eventually(lambda: any(path.stat().st_size >= 1 << 19 for path in (tmp_path / "jars").rglob("*")))
        os.killpg(child.pid, signal.SIGINT)
        assert (child.communicate(timeout=60), child.returncode) == (("", "pyjvm-torch: interrupted\n"), 130)
    assert files_in(tmp_path / "jars") == []


def test_the_disk_fills_during_a_download(stalling_mirror, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 19, 1 << 19))

    result = subprocess.run(CLASSPATH, env=stalling_mirror[0], preexec_fn=limit_files, timeout=120, **PIPES)
    assert result.returncode == 2
    assert result.stderr.startswith(f"pyjvm-torch: Cannot write to the cache at {tmp_path}")
    assert files_in(tmp_path / "jars") == []


def test_ctrl_c_during_an_export(tmp_path):
    script = """
        import sys, time, torch
        from pyjvm_torch import Module, export

        def load(*arguments, real=Module.load, **options):
            module = real(*arguments, **options)
            if str(options.get("runtime")) == sys.executable:
                print("the worker has the model", flush=True)
                time.sleep(300)
            return module

        Module.load = load
        try:
            export(torch.nn.Tanh(), (torch.ones(2),), sys.argv[1], runtime=sys.executable)
        except KeyboardInterrupt:
            sys.exit(130)
    """
    torch_internals.script(torch.nn.ReLU())._save_for_lite_interpreter(str(tmp_path / "model.ptl"))
    older = (tmp_path / "model.ptl").read_bytes()
    command = [sys.executable, "-c", textwrap.dedent(script), tmp_path / "model.ptl"]
    with subprocess.Popen(command, **PIPES) as child:
        assert child.stdout.readline() == "the worker has the model\n"
        (worker,) = psutil.Process(child.pid).children()
        os.killpg(child.pid, signal.SIGINT)
        assert child.wait(60) == 130
    eventually(lambda: is_gone(worker))
    assert (files_in(tmp_path), (tmp_path / "model.ptl").read_bytes()) == (["model.ptl"], older)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux sets another process's limits")
def test_a_worker_with_no_room_for_a_result_says_so_and_goes_on(model_files):
    script = """
        import sys, psutil
        from pyjvm_torch import JavaError, Module
        module = Module.load(sys.argv[1], runtime=sys.executable)
        psutil.Process().children()[0].rlimit(psutil.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        try:
            module.run_method("fresh", 1 << 20)
        except JavaError as error:
            print(error)
        print(module.run_method("fresh", 2).unwrap().tolist())
    """
    failure, recovered = run_python(script, model_files.path(Tensors)).stdout.splitlines()
    assert failure.startswith("The worker cannot copy this call's tensors: [Errno 27]")
    assert recovered == "[1.0, 1.0]"
