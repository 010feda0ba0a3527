"""The buffer through which frames pass in process. Java owns it: see ``pyjvm.host.Mailbox``."""

from __future__ import annotations

from typing import Any

from pyjvm_torch.engine.layout import MEMORY

_ADDRESS, _CAPACITY = 0, 1


class Mailbox:
    def __init__(self, control_address: int, java_mailbox: Any) -> None:
        # The buffer moves when it grows, so Java keeps its address and capacity in two cells that do not.
        self._control = MEMORY[control_address : control_address + 16].cast("q")
        self._java_mailbox = java_mailbox

    def address(self) -> int:
        return self._control[_ADDRESS]

    def post(self, frame: bytearray) -> None:
        control = self._control
        size = len(frame)
        if size > control[_CAPACITY]:
            self._java_mailbox.accept(size)
        start = control[_ADDRESS]
        MEMORY[start : start + size] = frame
