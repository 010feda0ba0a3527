"""The gate that a file passes before torch sees it."""

from __future__ import annotations

from dataclasses import dataclass

from pyjvm_torch.ptl import kinds
from pyjvm_torch.ptl.findings import Refusal, load_error
from pyjvm_torch.ptl.model import Model
from pyjvm_torch.ptl.reader import read_model
from pyjvm_torch.ptl.targets import Target


@dataclass(frozen=True)
class Admission:
    model: Model
    content: bytes
    call_refusals: dict[str, str]

    def trap_message(self, error_text: str) -> str | None:
        return None


def admit(content: bytes, target: Target | str, name: str) -> Admission:
    model = read_model(content, name)
    if Target.parse(target).lite and not model.lite:
        cause = "This is full TorchScript, which has no bytecode for the lite interpreter."
        raise Refusal(name, [load_error("full-torchscript", kinds.NO_BYTECODE, cause, kinds.EXPORT)])
    return Admission(model, content, {})
