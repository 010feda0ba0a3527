"""Shares tensor memory with Java by address, each side lending it until the other's collector lets go.

A frame names memory by loan number and address, and ends with the loans that its sender has finished with.
No JPype object is made for a tensor: those cost more than the rest of a call. ``pyjvm.host.Loans`` is the
other side.
"""

from __future__ import annotations

import itertools
import struct
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from pyjvm_torch.engine import layout
from pyjvm_torch.engine.codec import Decoder, Encoder, Shape
from pyjvm_torch.engine.layout import CONTIGUOUS, MEMORY
from pyjvm_torch.engine.values import DTYPE_CODES, Tree
from pyjvm_torch.jvm.mailbox import CELLS

Array = np.ndarray[Any, Any]
# A tensor's shape, dtype and strides, as NumPy takes them.
Form = tuple[Shape, np.dtype[Any], list[int] | None]

LOAN = struct.Struct("<q")
# No loan has the number 0. It ends a list of loans; on a tensor, it says that the bytes follow.
NO_LOAN = LOAN.pack(0)
# NumPy takes a buffer at address 0 for no buffer at all.
MEMORY_FROM_1 = MEMORY[1:]
# After the loan and address come the storage's address and size, for Java to weigh what it keeps alive.
_LENT = struct.Struct("<4q")
_NUMPY_DTYPES = {code: np.dtype(str(dtype).removeprefix("torch.")) for dtype, code in DTYPE_CODES.items()}


class Lender(Encoder):
    def __init__(self, *, channels_last_first: bool = False) -> None:
        super().__init__(channels_last_first=channels_last_first)
        self._storages: dict[int, torch.UntypedStorage] = {}
        self._numbers = itertools.count(1)

    def memory(self, frame: bytearray, tensor: torch.Tensor) -> None:
        if not tensor.nbytes:
            frame += NO_LOAN
            return
        loan = next(self._numbers)
        storage = self._storages[loan] = tensor.untyped_storage()
        frame += _LENT.pack(loan, tensor.data_ptr(), storage.data_ptr(), storage.nbytes())

    def take_back(self, ledger: int) -> None:
        first = ledger + 2 + 2 * CELLS[ledger]
        for loan in CELLS[first : first + CELLS[ledger + 1]]:
            del self._storages[loan]


class Borrower(Decoder):
    """Reads Java's frames, for one thread. It passes ``borrowed`` each tensor's loan, array and form."""

    def __init__(self, borrowed: Callable[[int, Array, Form], None]) -> None:
        self._borrowed = borrowed
        self.cell = 0

    def read(self, start: int, ledger: int) -> list[Tree]:
        self.cell = ledger
        items: list[Tree] = self.items(MEMORY, start)[0]
        return items

    def memory(
        self, frame: memoryview, at: int, dtype_code: int, shape: Shape, memory_format: int
    ) -> tuple[torch.Tensor, int]:
        cell = self.cell = self.cell + 2
        dtype = _NUMPY_DTYPES[dtype_code]
        strides = None
        if memory_format != CONTIGUOUS:
            strides = [stride * dtype.itemsize for stride in layout.strides(shape, memory_format)]
        array = np.ndarray(shape, dtype, MEMORY_FROM_1, CELLS[cell + 1] - 1, strides)
        self._borrowed(CELLS[cell], array, (shape, dtype, strides))
        return torch.from_numpy(array), at


class _Debt(weakref.ref[Any]):
    """Watches the array under a borrowed tensor, which lives as long as any view of it."""

    __slots__ = ("loan",)
    loan: int


class Debts:
    def __init__(self) -> None:
        self._open: dict[int, _Debt] = {}
        self.finished: list[_Debt] = []

    def add(self, loan: int, array: Array | None, _: Form | None = None) -> None:
        """The loan is finished when the array goes, and so at once if there is none."""
        watched = np.empty(0) if array is None else array
        debt = self._open[loan] = _Debt(watched, self.finished.append)
        debt.loan = loan

    def give_back(self, frame: bytearray) -> None:
        finished = self.finished
        while finished:
            try:
                loan = finished.pop().loan
            except IndexError:  # Another thread took the last one.
                break
            del self._open[loan]
            frame += LOAN.pack(loan)
