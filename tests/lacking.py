"""Skips a test that stops at something which this environment's torch or packages do not have.

.venv has all of these, so nothing is skipped this way there. scripts/environments.py makes the others.
"""

import functools
import importlib.util
import re

import pytest

from pyjvm_torch import platforms


@functools.cache
def _lacking():
    """For each thing that is missing, the reason for the skip, and the error with which a test meets it."""
    from pyjvm_torch.engine.torchscript.interpreter import has_xnnpack
    from pyjvm_torch.engine.torchscript.qnnpack import has_qnnpack

    def has(module):
        return importlib.util.find_spec(module) is not None

    rows = [
        (
            has_xnnpack(),
            "torch has no XNNPACK",
            r"available with XNNPACK|XNNPACK, which .* without|has no XNNPACK",
        ),
        (not platforms.IS_WINDOWS, "this user may make no link", r"WinError 1314"),
        (has_qnnpack(), "torch has no QNNPACK", r"has no QNNPACK|engine QNNPACK is not supported"),
        (
            has("torch.backends._nnapi"),
            "torch has no NNAPI converter",
            r"no NNAPI converter|backends\._nnapi'",
        ),
        (
            has("executorch"),
            "ExecuTorch is not installed",
            r"No module named '(executorch|torchao)|needs ExecuTorch\.|has no ExecuTorch",
        ),
    ]
    return {reason: re.compile(error) for is_there, reason, error in rows if not is_there}


def _skip_if_lacking(report):
    if report.failed:
        errors = "\n".join(line for line in report.longreprtext.splitlines() if line.startswith("E "))
        if reason := next((reason for reason, error in _lacking().items() if error.search(errors)), None):
            report.outcome, report.longrepr = "skipped", (report.nodeid.partition("::")[0], 1, reason)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _skip_if_lacking((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _skip_if_lacking((yield))
