"""Faults in how an app copies a model out of its assets: never, or only at its first start."""

from __future__ import annotations

from collections.abc import Iterator

from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.copies import missing, stale
from pyjvm_torch.lint.copies.file_use import FileUse
from pyjvm_torch.lint.loads import Loads
from pyjvm_torch.lint.report import CheckReport


def check(app: Contents, loads: Loads) -> Iterator[CheckReport]:
    use = FileUse(app, loads)
    yield from missing.check(use)
    yield from stale.check(use)
