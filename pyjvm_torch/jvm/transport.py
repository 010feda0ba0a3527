"""The engine's end of the in-process transport: one callback a call, with no argument and no result."""

from __future__ import annotations

from typing import Any

import jpype

from pyjvm_torch.engine.layout import MEMORY
from pyjvm_torch.engine.service import REQUEST_HEAD, Service
from pyjvm_torch.jvm.loans import Borrower, Lender
from pyjvm_torch.jvm.mailbox import Mailbox


def connect(control_address: int, java_mailbox: Any) -> Any:
    """Return the ``Runnable`` that answers the request in this mailbox."""
    mailbox = Mailbox(control_address, java_mailbox)
    service = Service(_build_native)
    lender = Lender(channels_last_first=True)
    borrower = Borrower()

    def answer() -> None:
        start = mailbox.address()
        operation, handle = REQUEST_HEAD.unpack_from(MEMORY, start)
        arguments, end = borrower.items(MEMORY, start + REQUEST_HEAD.size)
        lender.take_back(end)
        status, result = service.answer(operation, handle, arguments)
        reply = bytearray((status,))
        lender.value(reply, result)
        # Dropped first, so that this very reply returns the inputs.
        del arguments, result
        borrower.give_back(reply)
        mailbox.post(reply)

    return jpype.JProxy("java.lang.Runnable", dict={"run": answer})


def _build_native(name: str) -> str:
    from pyjvm_torch.toolchain import native

    return str(native.build(name))
