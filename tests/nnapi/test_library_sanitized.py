"""The library's own tests again, on a build with AddressSanitizer and UBSan."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pyjvm_torch.toolchain import native

FLAGS = [
    "-g1",
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "-D_GLIBCXX_ASSERTIONS",
]
WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Werror"]
TESTS = [
    Path(__file__).with_name(f"test_library_{name}.py") for name in ("misuse", "operations", "dimensions")
]
OVERRUN = """
from tests.nnapi.c_api import *
model = Model(Api())
model.operand(operand_type(Code.TENSOR_FLOAT32, (4096,)))
short = np.zeros(1024, np.float32)
model.api.call("Model_setOperandValue", model.handle, 0, buffer_of(short)[0], ctypes.c_size_t(4 * 4096))
"""


@pytest.fixture(scope="module")
def run_sanitized():
    runtimes = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    if not all(map(os.path.isabs, runtimes)):
        pytest.skip("g++ has no AddressSanitizer runtime here")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", "g++")
        library = native.reference_library([*FLAGS, *WARNINGS])
    environment = os.environ | {
        "LIBNEURALNETWORKS_PATH": str(library),
        # Python is not built with the sanitizer, which must come first and must see C++'s throw.
        "LD_PRELOAD": " ".join(runtimes),
        # Python leaves much unfreed at its exit.
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }

    def run(*arguments):
        command, root = [sys.executable, *arguments], Path(__file__).parents[2]
        return subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True)

    return run


def test_the_librarys_tests_pass(run_sanitized):
    done = run_sanitized("-m", "pytest", "-qs", "-p", "no:cacheprovider", *TESTS)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout


def test_the_sanitizer_sees_a_planted_overrun(run_sanitized):
    assert "AddressSanitizer: heap-buffer-overflow" in run_sanitized("-c", OVERRUN).stderr
