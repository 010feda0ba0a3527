"""The engine's end of the in-process transport: one callback a call, with no argument and no result.

Two things would cost more than a small call does. One is reading and checking a request, so a request of
tensors that differs from an earlier one only in their addresses reuses that work. The other is a loan that
waits for Java's collector, so an input is lent only for the call unless the model keeps it, a result that
starts where an input does goes back as Java's own memory, and a small one that nothing else can reach goes
as its bytes.
"""

from __future__ import annotations

import struct
from typing import Any
from weakref import ref

import jpype
import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, from_numpy

from pyjvm_torch.engine.layout import MEMORY
from pyjvm_torch.engine.service import DESTROY, REQUEST_HEAD, Repeater, Service
from pyjvm_torch.engine.values import Tree
from pyjvm_torch.jvm.loans import LOAN, MEMORY_FROM_1, NO_LOAN, Array, Borrower, Debts, Form, Lender
from pyjvm_torch.jvm.mailbox import ADDRESS, CELLS, LEDGER, Mailbox

_KNOWN_REQUESTS = 256
# Early supported releases of torch cannot say who else holds a tensor, so there every result is lent.
_SMALL_RESULT = 512 if hasattr(Tensor, "_use_count") else -1
_storage_use_count = torch._C._storage_Use_Count
_INPUT_VIEW = struct.Struct("<2q")


class _Endpoint(Lender):
    def __init__(self, mailbox: Mailbox) -> None:
        super().__init__(channels_last_first=True)
        self._mailbox = mailbox
        self._service = Service(_build_native)
        self._debts = Debts()
        self._borrower = Borrower(self._note_input)
        self._known: dict[bytes, tuple[Repeater, list[Form]]] = {}
        # These describe the inputs of the call under way.
        self._arrays: dict[int, ref[Array]] = {}
        self._loans_by_address: dict[int, int] = {}
        self._forms: list[Form] = []
        if _SMALL_RESULT > 0:
            self._unshared = _holders(torch.empty(1, device="cpu"))

    def answer(self) -> None:
        control = self._mailbox.control
        ledger = control[LEDGER]
        arrays = self._arrays = {}
        loans_by_address = self._loans_by_address = {}
        try:
            if CELLS[ledger + 1]:
                self.take_back(ledger)
            request = MEMORY[control[ADDRESS] : 8 * ledger].tobytes()
            if known := self._known.get(request):
                call, forms = known
                inputs: tuple[Tensor, ...] = ()
                for shape, dtype, strides in forms:
                    ledger += 2
                    loan, address = CELLS[ledger], CELLS[ledger + 1]
                    array = ndarray(shape, dtype, MEMORY_FROM_1, address - 1, strides)
                    arrays[loan] = ref(array)
                    loans_by_address[address] = loan
                    inputs += (from_numpy(array),)
                    del array
                status, result = call(inputs)
                del inputs
            else:
                status, result = self._answer_new(request, control[ADDRESS], ledger)
            reply = bytearray((status,))
            if type(result) is Tensor:
                self.tensor(reply, result)
            else:
                self.value(reply, result)
        except BaseException:
            self._abandon()
            raise
        del result
        # The reply ends with the loans that must outlive the call, negated, and those that are over.
        for loan in arrays:
            if (kept := arrays[loan]()) is not None:
                self._debts.add(loan, kept)
                reply += LOAN.pack(-loan)
        if self._debts.finished:
            self._debts.give_back(reply)
        reply += NO_LOAN
        self._mailbox.post(reply)

    def _answer_new(self, request: bytes, start: int, ledger: int) -> tuple[int, Tree]:
        operation, handle = REQUEST_HEAD.unpack_from(request)
        forms = self._forms = []
        arguments = self._borrower.read(start + REQUEST_HEAD.size, ledger)
        status, result = self._service.answer(operation, handle, arguments)
        if operation == DESTROY or len(self._known) >= _KNOWN_REQUESTS:
            self._known.clear()
        if status == 0 and (call := self._service.repeater(operation, handle, arguments)):
            self._known[request] = call, forms
        return status, result

    def _note_input(self, loan: int, array: Array, form: Form) -> None:
        self._arrays[loan] = ref(array)
        self._loans_by_address[CELLS[self._borrower.cell + 1]] = loan
        self._forms.append(form)

    def memory(self, frame: bytearray, tensor: Tensor) -> None:
        address = tensor.data_ptr()
        if address in self._loans_by_address:
            frame += _INPUT_VIEW.pack(-self._loans_by_address[address], address)
        elif (size := tensor.nbytes) <= _SMALL_RESULT and _holders(tensor) == self._unshared:
            frame += NO_LOAN
            frame += MEMORY[address : address + size]
        else:
            super().memory(frame, tensor)

    def _abandon(self) -> None:
        """With no reply, as after Ctrl-C, Java takes every input to be in use."""
        for loan, reference in self._arrays.items():
            # An array that has gone is stood in for by one that goes at once, and so returns the loan.
            self._debts.add(loan, np.empty(0) if (array := reference()) is None else array)


def _holders(tensor: Any) -> tuple[int, int, bool]:
    """How many hold the tensor and its storage, and whether the memory is torch's own."""
    storage = tensor.untyped_storage()
    return tensor._use_count(), _storage_use_count(storage._cdata), storage.resizable()


def connect(control_address: int, java_mailbox: Any) -> Any:
    """Return the ``Runnable`` that answers the request in this mailbox."""
    endpoint = _Endpoint(Mailbox(control_address, java_mailbox))
    return jpype.JProxy("java.lang.Runnable", dict={"run": endpoint.answer})


def _build_native(name: str) -> str:
    from pyjvm_torch.toolchain import native

    return str(native.build(name))
