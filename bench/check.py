"""Time and peak memory of `check` and `inspect`, each in a new process: python -m bench.check

The files are a 100 MB model, zip bombs and absurd nesting. The yardstick is a process that only reads the
model and takes its CRC. Each figure is the best of five runs. Needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from pyjvm_torch import torch_internals

MEGABYTE = 1 << 20
YARDSTICK = "import sys, zlib; zlib.crc32(open(sys.argv[1], 'rb').read())"


def write_files(folder: Path) -> None:
    import torch

    from tests.ptl.support import computing, lite, quietly, records, zipped

    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    with quietly():
        encoder = torch.nn.TransformerEncoder(layer, 8, enable_nested_tensor=False).eval()
        traced = torch_internals.trace(encoder, torch.ones(1, 2, 512), check_trace=False)
    (folder / "100 MB model").write_bytes(lite(traced))

    small = records(lite(computing("x + 1")))
    changes = {
        "pickle bomb": {"data.pkl": b"N" * 100 * MEGABYTE},
        "code bomb": {"code/a.py": b" " * 100 * MEGABYTE},
        "weight bomb": {"data/0": bytes(1024 * MEGABYTE)},
        "nested tuples": {"data.pkl": b"N" + b"\x85" * 5_000_000 + b"."},
        "nested lists": {"data.pkl": b"]" * 5_000_000 + b"a" * 4_999_999 + b"."},
    }
    for name, changed in changes.items():
        compression = zipfile.ZIP_DEFLATED if "bomb" in name else zipfile.ZIP_STORED
        (folder / name).write_bytes(zipped(small | changed, compression))


def measure(*arguments: str | Path) -> tuple[float, float, float, int]:
    """CPU seconds, seconds on the clock, peak megabytes and exit status."""
    runs = []
    for _ in range(5):
        start = time.perf_counter()
        with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        peak = usage.ru_maxrss / (MEGABYTE if sys.platform == "darwin" else 1024)
        runs.append((usage.ru_utime + usage.ru_stime, time.perf_counter() - start, peak))
    cpu, clock, peak = map(min, zip(*runs, strict=True))
    return cpu, clock, peak, os.waitstatus_to_exitcode(status)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # In another process, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, "-m", "bench.check", scratch], check=True)
        model, *hostile = sorted(Path(scratch).iterdir())
        cases = [
            ("read and CRC", model),
            ("inspect", model),
            *(("check", each) for each in [model, *hostile]),
        ]
        print("| command | file | size | exit | CPU | ratio | clock | peak |\n" + "|---" * 8 + "|")
        yardstick = None
        for command, file in cases:
            program = ("-m", "pyjvm_torch", command) if yardstick else ("-c", YARDSTICK)
            cpu, clock, peak, status = measure(*program, file)
            yardstick = yardstick or cpu
            print(
                f"| {command} | {file.name} | {file.stat().st_size / 1e6:.1f} MB | {status} | {cpu:.2f} s "
                f"| {cpu / yardstick:.1f} | {clock:.2f} s | {peak:.0f} MB |"
            )


if __name__ == "__main__":
    write_files(Path(sys.argv[1])) if sys.argv[1:] else main()
