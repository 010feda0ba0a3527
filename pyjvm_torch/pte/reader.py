"""Turns a file into a Program, or says why it is none. Field numbers follow ExecuTorch's ``program.fbs``."""

from __future__ import annotations

import dataclasses
import os
import re
import struct
from pathlib import Path

from pyjvm_torch import files
from pyjvm_torch.findings import FETCH_AGAIN, Finding, Refusal, Unreadable, load_error, malformed
from pyjvm_torch.flat_tables import DAMAGE, Buffer, Table
from pyjvm_torch.pte import records, signatures
from pyjvm_torch.pte.errors import FAILED_LOAD
from pyjvm_torch.pte.plans import Budget, Storage, read_method
from pyjvm_torch.pte.program import Program

IDENTIFIER = b"ET12"
EXPORT = 'Export the model with pyjvm_torch.export(model, inputs, "model.pte").'

# After the root offset and the identifier: a tag, its own length, the program's size, where segments start.
_HEADER = struct.Struct("<8x4sIQQ")
_SEGMENTS_SIZE = struct.Struct("<Q")


def is_program(file: str | os.PathLike[str] | bytes) -> bool:
    """Whether a path or a file's content starts as a ``.pte`` does. False for a path that cannot be read."""
    return re.match(rb"(?s)....ET\d\d", files.start_of(file)) is not None


def read_program(file: str | os.PathLike[str] | bytes, name: str | None = None) -> Program:
    """Read a path or a file's content. Raises Refusal if it is no sound program."""
    if isinstance(file, bytes):
        content = file
    else:
        from pyjvm_torch.ptl.read.reader import read_content

        content = read_content(Path(file))
    try:
        return _read(content)
    except Unreadable as error:
        shown = name or ("the model" if isinstance(file, bytes) else os.fspath(file))
        finding = dataclasses.replace(error.finding, phone_text=FAILED_LOAD)
        raise Refusal(shown, [finding]) from None


def _read(content: bytes) -> Program:
    if not is_program(content):
        raise Unreadable(_other_kind(content))
    if content[4:8] != IDENTIFIER:
        cause = f"Its format is {content[4:8].decode()}, and ExecuTorch 1 reads only {IDENTIFIER.decode()}."
        raise Unreadable(load_error("format-version", "", cause, EXPORT))
    try:
        program_size, segments_start = _extent(content)
        root = Buffer(content[:program_size]).root()
        budget = Budget()
        storage = _storage(content, root, segments_start, budget)
        plans = [read_method(plan, storage, budget) for plan in budget.tables(root, 1)]
        methods = {method.name: method for method in reversed(plans)}
        if not methods:
            raise malformed("it has no methods")
        constants = root.table(5)
        has_constant_buffer = not (constants and constants.span(1, 8))
        if signatures.KEY in storage.named:
            methods = signatures.applied(methods, bytes(storage.named[signatures.KEY]))
    except DAMAGE:
        raise malformed("its flatbuffer is cut short or garbled") from None
    kept = {key: bytes(storage.named[key]) for key in records.KEYS if key in storage.named}
    return Program(len(content), dict(reversed(methods.items())), kept, has_constant_buffer)


def _extent(content: bytes) -> tuple[int, int]:
    """The size of the flatbuffer and the start of the segments after it, having checked the file's size."""
    if content[8:12] != b"eh00":
        return len(content), 0
    _, length, program_size, segments_start = _HEADER.unpack_from(content)
    segments_size = _SEGMENTS_SIZE.unpack_from(content, _HEADER.size)[0] if length >= _HEADER.size else 0
    expected = max(program_size, segments_start + segments_size)
    if len(content) > expected and 0 < content.count(b"\n") == content.count(b"\r\n"):
        cause = "The file was handled as text: its line ends were converted."
        fix = "Restore the original and copy it as binary. In .gitattributes, write: *.pte binary"
        raise Unreadable(load_error("text-damage", "", cause, fix))
    if len(content) < expected:
        raise _truncated(content, expected)
    return program_size, segments_start


def _truncated(content: bytes, expected: int) -> Unreadable:
    cause = f"The file is {len(content):,} bytes long, and its header says {expected:,}."
    return Unreadable(
        load_error("truncated", "", cause, f"A copy or a download was probably cut short. {FETCH_AGAIN}")
    )


def _storage(content: bytes, root: Table, segments_start: int, budget: Budget) -> Storage:
    segments = []
    for segment in budget.tables(root, 4):
        start = segments_start + segment.number(0, "<Q")
        end = start + segment.number(1, "<Q")
        if end > max(start, len(content)):
            raise _truncated(content, end)
        segments.append(memoryview(content)[start:end])

    def room_after_offsets(table: Table | None) -> list[int]:
        offsets = table.indices(1, "<Q") if table else []
        return [len(segments[table.number(0)]) - offset for offset in offsets] if table else []

    inline_constants = [len(buffer.span(0, 1)) for buffer in budget.tables(root, 2)]
    return Storage(
        constants=room_after_offsets(root.table(5)) or inline_constants,
        initial_values=list(map(room_after_offsets, budget.tables(root, 6))),
        inline_delegates=[memoryview(each.raw(0)) for each in budget.tables(root, 3)],
        segments=segments,
        named={each.text(0): segments[each.number(1)] for each in budget.tables(root, 7)},
    )


def _other_kind(content: bytes) -> Finding:
    """The reader of TorchScript files knows what else gets mistaken for a model."""
    from pyjvm_torch.ptl import read_model

    try:
        read_model(content)
    except Refusal as refusal:
        finding = refusal.findings[0]
        return load_error(finding.code, "", finding.cause, finding.fix)
    return load_error(
        "wrong-format",
        "",
        "This is a TorchScript model for PyTorch Mobile, which ExecuTorch cannot load.",
        f"{EXPORT} Without its source, convert it with: pyjvm-torch migrate",
    )
