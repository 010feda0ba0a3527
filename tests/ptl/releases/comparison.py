"""Exports the corpus, and sets what `check` says of each file beside what a release really does with it."""

import contextlib
import json
import re
import shutil
import subprocess
import warnings
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.jit.mobile import _backport_for_mobile
from torch.utils.mobile_optimizer import optimize_for_mobile

from pyjvm_torch import torch_internals
from pyjvm_torch.ptl import check_model, read_model
from pyjvm_torch.targets import RELEASES
from pyjvm_torch.toolchain import runtimes
from tests.ptl.releases import corpus

# Desktop builds have these libraries, so no run here can confirm or refute such a finding.
PHONE_ONLY = {"needs-lapack", "needs-fft", "needs-fbgemm"}
_DTYPE_ERROR = re.compile(
    r"not implemented for '\w+'|can't be cast to the desired output|expected scalar type"
)


class Row(NamedTuple):
    name: str
    outcome: str
    text: str
    errors: list

    @property
    def verdict(self):
        visible = [finding for finding in self.errors if finding.code not in PHONE_ONLY]
        if self.outcome in ("passes", "differs") and visible:
            return "false error"
        if self.outcome == "passes":
            return "phone only" if self.errors else "clean"
        if self.outcome == "differs":
            return "behaviour"
        if self.outcome == "call fails" and any(finding.fails_at == "load" for finding in visible):
            return "false error"
        if self.outcome in {f"{finding.fails_at} fails" for finding in self.errors}:
            return "caught"
        return "dtype" if _DTYPE_ERROR.search(self.text) else "missed"


def export_corpus(folder):
    """Each model traced and scripted, with eager's result beside it."""
    paths = []
    engine = torch.backends.quantized.engine
    torch.backends.quantized.engine = "qnnpack"
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            for name, entry in corpus.entries().items():
                traced = torch_internals.trace(entry.module, entry.example, check_trace=False)
                for how, module in (("traced", traced), ("scripted", torch_internals.script(entry.module))):
                    path = folder / f"{name}.{how}.ptl"
                    (optimize_for_mobile(module) if entry.optimize else module)._save_for_lite_interpreter(
                        str(path)
                    )
                    np.save(f"{path}.input.npy", entry.example)
                    np.save(f"{path}.expected.npy", entry.module(entry.example))
                    paths.append(path)
    finally:
        torch.backends.quantized.engine = engine
    return paths


def repair(path, release):
    """Backport the file in place and drop its debug records, as releases before 1.12 need."""
    backported = path.with_suffix(".zip")
    newest = RELEASES[release].bytecode_versions[-1]
    shutil.copy(path, backported)
    # torch cannot backport what its own lite loader refuses.
    with contextlib.suppress(RuntimeError):
        if read_model(path).bytecode_version > newest:
            assert _backport_for_mobile(str(path), str(backported), newest)
    with zipfile.ZipFile(backported) as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            if not name.endswith(".debug_pkl"):
                copy.writestr(name, source.read(name))


def compare(paths, target):
    runner = Path(__file__).with_name("bare_runner.py")
    command = [runtimes.python_for(target), "-I", "-W", "ignore", runner, target.partition(":")[0], *paths]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [
        Row(
            path.stem,
            *json.loads(line),
            [each for each in check_model(path, target) if each.severity == "error"],
        )
        for path, line in zip(paths, lines, strict=True)
    ]
