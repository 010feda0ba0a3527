"""Skips a test that needs something which this environment lacks.

A test that stops with the error for that thing is skipped by itself. One that would fail in another way says
``@pytest.mark.needs(NAME)``. .venv lacks none of these, and scripts/environments.py makes those that do.
"""

import functools
import importlib.util
import re

import pytest

from pyjvm_torch.torch_internals.versions import installed

# For each thing: the reason for a skip, and the errors with which a test meets its absence.
THINGS = {
    "xnnpack": (
        "this torch has no XNNPACK",
        r"available with XNNPACK|XNNPACK, which (.* without|optimize)|no attribute \w+_clamp_prepack",
    ),
    "torch.backends._nnapi": ("this torch has no NNAPI converter", r"no NNAPI converter|backends\._nnapi'"),
    "executorch": (
        "ExecuTorch is not installed",
        r"No module named '(executorch|torchao)|(needs|has no) ExecuTorch|needs torch\.utils\._sympy",
    ),
    "torch 2.7": (
        "this needs a newer torch",
        r"has no attribute '(is_exporting|rms_norm)'|unexpected keyword argument 'enable_gqa'",
    ),
    "pytest 9": ("pytest reads native TOML settings from version 9 on", None),
}


@functools.cache
def _lacks(name):
    # Only now, since torch reads OMP_NUM_THREADS as it is imported.
    from pyjvm_torch.engine.torchscript.interpreter import has_xnnpack

    known = {
        "xnnpack": has_xnnpack(),
        "torch 2.7": installed("torch") >= (2, 7),
        "pytest 9": pytest.version_tuple >= (9,),
    }
    return not (known[name] if name in known else importlib.util.find_spec(name))


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        if _lacks(mark.args[0]):
            pytest.skip(THINGS[mark.args[0]][0])


def _skip_if_lacking(report):
    if report.failed:
        errors = "\n".join(line for line in report.longreprtext.splitlines() if line.startswith("E "))
        for name, (reason, error) in THINGS.items():
            if error and _lacks(name) and re.search(error, errors):
                report.outcome, report.longrepr = "skipped", (report.nodeid.partition("::")[0], 1, reason)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _skip_if_lacking((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _skip_if_lacking((yield))
