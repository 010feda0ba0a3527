"""Where a file belongs that tests one of an app's assets, and must not ship with it."""

from __future__ import annotations

import os
from pathlib import Path

from pyjvm_torch.project.modules import joined
from pyjvm_torch.project.shipping import shipment_of


def device_tests_of(source_set: str) -> str:
    """The source set of the device tests that run in just those variants which have this one."""
    return "androidTest" if source_set == "main" else joined(["androidTest", source_set])


def folder_for_tests_of(asset: Path) -> Path | None:
    """The folder of device tests' assets that matches this file's own. None unless an app would ship it."""
    if not (shipment := shipment_of(asset)):
        return None
    module, source_set, inside = shipment
    tests = device_tests_of(source_set)
    home = next(iter(module.declared_folders("assets", [tests])), module.file(f"src/{tests}/assets"))
    return home / inside if asset.is_absolute() else Path(os.path.relpath(home / inside))
