"""Why one call of an operator fails on a phone."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from pyjvm_torch.findings import Finding, listing
from pyjvm_torch.ptl.flow import operators


class RuleFault(NamedTuple):
    code: str
    # Follows "forward calls aten::x".
    cause: str
    fix: str
    phone_text: str = ""

    def finding(self, operator_names: Iterable[str], method: str | None) -> Finding:
        cause = (
            f"{method or 'The model'} calls {listing(map(operators.base_name, operator_names))}{self.cause}"
        )
        return Finding(self.code, cause, self.fix, "error", "call", self.phone_text, method)


def aten(names: str) -> frozenset[str]:
    return frozenset(f"aten::{name}" for name in names.split())
