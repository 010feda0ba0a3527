"""The calls of one case, with their right results."""

from __future__ import annotations

from dataclasses import dataclass

from pyjvm_torch.calls.call import Call
from pyjvm_torch.parity.eager import Eager


@dataclass
class Expected:
    calls: list[Call]
    # What has answered them, unless the case is a file.
    eager: Eager | None = None
