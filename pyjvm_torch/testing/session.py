"""What pytest's options ask of the harnesses, and what scans report back. Imports no torch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

EXAMPLES_BY_PROFILE = {"dev": 100, "ci": 200, "ce": 1000}


@dataclass
class Session:
    # Empty for every place.
    places: Sequence[str] = ()
    profile: str = "dev"
    # Where failing cases are saved. None for a new temporary folder each time.
    failures: Path | None = None
    # The scans that have ended and are not yet in a test's report.
    scans: list[dict[str, Any]] = field(default_factory=list)


current = Session()
