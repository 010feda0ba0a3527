"""The Java sources that read and check a golden in an app's tests. Imports no torch."""

from __future__ import annotations

from pathlib import Path

from pyjvm_torch.targets import Family
from pyjvm_torch.toolchain import host

_NEED_PYTORCH_MOBILE = {"FrameReader", "Frames", "Golden", "IValues"}


def reader_sources(family: Family) -> list[Path]:
    """They compile against that family's AAR alone."""
    sources = host.sources("frame", "golden")
    if family is not Family.EXECUTORCH:
        return sources
    return [each for each in sources if each.stem not in _NEED_PYTORCH_MOBILE] + host.sources(
        "golden-executorch"
    )
