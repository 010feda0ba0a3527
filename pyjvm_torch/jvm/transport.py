"""The engine's end of the in-process transport: one callback a call, with no argument and no result.

Two things would cost more than a small call does. One is to read, check and write frames, so that work is
kept for tensors that differ from earlier ones only in their addresses. The other is a loan that waits for
Java's collector, so an input is lent only for the call unless the model keeps it, a result that starts where
an input does goes back as Java's own memory, and a small one that nothing else can reach goes as its bytes.
"""

from __future__ import annotations

import struct
from typing import Any
from weakref import ref

import jpype
import torch
from numpy import ndarray
from torch import Tensor, from_numpy, strided

from pyjvm_torch.engine.layout import MEMORY
from pyjvm_torch.engine.service import DESTROY, LOCK, REQUEST_HEAD, CheckedCall, Service
from pyjvm_torch.engine.values import Tree
from pyjvm_torch.jvm.loans import LOAN, MEMORY_FROM_1, NO_LOAN, Array, Borrower, Debts, Form, Lender
from pyjvm_torch.jvm.mailbox import ADDRESS, CELLS, LEDGER, Mailbox

_REMEMBERED = 256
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
        self._requests: dict[bytes, tuple[CheckedCall, list[Form]]] = {}
        self._reply_heads: dict[object, bytes] = {}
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
        self._loans_by_address = {}
        try:
            if CELLS[ledger + 1]:
                self.take_back(ledger)
            request = MEMORY[control[ADDRESS] : 8 * ledger].tobytes()
            known = self._requests.get(request)
            reply = self._answer_again(known, ledger) if known else self._answer_anew(request, ledger)
        except BaseException:
            # With no reply, as after Ctrl-C, Java takes every input to be in use.
            for loan in arrays:
                self._debts.add(loan, arrays[loan]())
            raise
        # The reply ends with the loans that must outlive the call, negated, and those that are over.
        for loan in arrays:
            if (kept := arrays[loan]()) is not None:
                self._debts.add(loan, kept)
                reply += LOAN.pack(-loan)
        if self._debts.finished:
            self._debts.give_back(reply)
        reply += NO_LOAN
        self._mailbox.post(reply)

    def _answer_anew(self, request: bytes, ledger: int) -> bytearray:
        operation, handle = REQUEST_HEAD.unpack_from(request)
        forms = self._forms = []
        arguments = self._borrower.read(self._mailbox.control[ADDRESS] + REQUEST_HEAD.size, ledger)
        status, result = self._service.answer(operation, handle, arguments)
        if operation == DESTROY or len(self._requests) >= _REMEMBERED:
            self._requests.clear()
        if status == 0 and (call := self._service.checked_call(operation, handle, arguments)):
            self._requests[request] = call, forms
        return self._reply(status, result)

    def _note_input(self, loan: int, array: Array, form: Form) -> None:
        self._arrays[loan] = ref(array)
        self._loans_by_address[CELLS[self._borrower.cell + 1]] = loan
        self._forms.append(form)

    def _answer_again(self, known: tuple[CheckedCall, list[Form]], cell: int) -> bytearray:
        call, forms = known
        inputs: tuple[Tensor, ...] = ()
        for shape, dtype, strides in forms:
            cell += 2
            loan, address = CELLS[cell], CELLS[cell + 1]
            array = ndarray(shape, dtype, MEMORY_FROM_1, address - 1, strides)
            self._arrays[loan] = ref(array)
            self._loans_by_address[address] = loan
            inputs += (from_numpy(array),)
        try:
            with LOCK:
                result = call.run(inputs)
        except Exception as error:
            return self._reply(*call.failed(error))
        if type(result) is not Tensor or result.layout is not strided or result.is_nested:
            return self._reply(*call.returned(result))
        # All that the check of a result and the head of its reply depend on.
        kind = result.shape, result.stride(), result.dtype, result.is_cpu
        if head := self._reply_heads.get(kind):
            reply = bytearray(head)
            self.memory(reply, result)
            return reply
        status, tree = call.returned(result)
        if status == 0 and (head := self.tensor_head(tree)):
            if len(self._reply_heads) >= _REMEMBERED:
                self._reply_heads.clear()
            self._reply_heads[kind] = b"\0" + head
        return self._reply(status, tree)

    def _reply(self, status: int, result: Tree) -> bytearray:
        reply = bytearray((status,))
        self.value(reply, result)
        return reply

    def memory(self, frame: bytearray, tensor: Tensor) -> None:
        address = tensor.data_ptr()
        if address in self._loans_by_address:
            frame += _INPUT_VIEW.pack(-self._loans_by_address[address], address)
        elif (size := tensor.nbytes) <= _SMALL_RESULT and _holders(tensor) == self._unshared:
            frame += NO_LOAN
            frame += MEMORY[address : address + size]
        else:
            super().memory(frame, tensor)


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
