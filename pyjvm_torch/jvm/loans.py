"""Shares tensor memory with Java by address, each side lending it until the other's collector lets go.

A frame names memory by address and loan number, and ends with the loans that its sender has finished with.
No JPype object is made for a tensor: those cost more than the rest of a call. ``pyjvm.host.Loans`` is the
other side.
"""

from __future__ import annotations

import itertools
import struct
import weakref
from typing import Any

import numpy as np
import torch

from pyjvm_torch.engine import layout
from pyjvm_torch.engine.codec import Decoder, Encoder, Shape
from pyjvm_torch.engine.layout import CONTIGUOUS, MEMORY
from pyjvm_torch.engine.values import DTYPE_CODES

# Address and loan; then the storage's address and size, for Java to weigh what it keeps alive.
_LENT = struct.Struct("<4q")
_BORROWED = struct.Struct("<2q")
_COUNT = struct.Struct("<I")
_RETURNED = struct.Struct("<q")
_NOTHING = _LENT.pack(0, 0, 0, 0)
# NumPy takes a buffer at address 0 for no buffer at all.
_MEMORY_FROM_1 = MEMORY[1:]
_NUMPY_DTYPES = {code: np.dtype(str(dtype).removeprefix("torch.")) for dtype, code in DTYPE_CODES.items()}


class _Debt(weakref.ref[Any]):
    """Watches the array under a borrowed tensor, which lives as long as any view of it."""

    __slots__ = ("loan",)
    loan: int


class Lender(Encoder):
    def __init__(self, *, channels_last_first: bool = False) -> None:
        super().__init__(channels_last_first=channels_last_first)
        self._storages: dict[int, torch.UntypedStorage] = {}
        self._numbers = itertools.count(1)

    def memory(self, frame: bytearray, tensor: torch.Tensor) -> None:
        if not tensor.numel():
            frame += _NOTHING
            return
        loan = next(self._numbers)
        storage = self._storages[loan] = tensor.untyped_storage()
        frame += _LENT.pack(tensor.data_ptr(), loan, storage.data_ptr(), storage.nbytes())

    def take_back(self, at: int) -> None:
        """Read the end of one of Java's frames."""
        (count,) = _COUNT.unpack_from(MEMORY, at)
        if count:
            for loan in struct.unpack_from(f"<{count}q", MEMORY, at + _COUNT.size):
                del self._storages[loan]


class Borrower(Decoder):
    def __init__(self) -> None:
        self._debts: dict[int, _Debt] = {}
        self._finished: list[_Debt] = []

    def memory(
        self, frame: memoryview, at: int, dtype_code: int, shape: Shape, memory_format: int
    ) -> tuple[torch.Tensor, int]:
        address, loan = _BORROWED.unpack_from(frame, at)
        dtype = _NUMPY_DTYPES[dtype_code]
        strides = None
        if memory_format != CONTIGUOUS:
            strides = [stride * dtype.itemsize for stride in layout.strides(shape, memory_format)]
        array = np.ndarray(shape, dtype, _MEMORY_FROM_1, address - 1, strides)
        debt = self._debts[loan] = _Debt(array, self._finished.append)
        debt.loan = loan
        return torch.from_numpy(array), at + _BORROWED.size

    def give_back(self, frame: bytearray) -> None:
        """Write the end of one of our frames: loan numbers, closed by 0."""
        finished = self._finished
        while finished:
            try:
                loan = finished.pop().loan
            except IndexError:  # Another thread took the last one.
                break
            del self._debts[loan]
            frame += _RETURNED.pack(loan)
        frame += _RETURNED.pack(0)
