"""Works around the Python binding of the 1.12 and 1.13 lite interpreters, which crashes on a NamedTuple.

The phone does not use that binding, and Java receives a NamedTuple as a plain tuple anyway.
"""

from __future__ import annotations

from typing import Any

from pyjvm_torch.ptl import pickles
from pyjvm_torch.ptl.archive import Archive
from pyjvm_torch.ptl.model import Model
from pyjvm_torch.ptl.targets import Target

_CONSTRUCT = "NAMED_TUPLE_CONSTRUCT"


def would_crash(model: Model, target: Target) -> bool:
    return (
        target.lite
        and target.release in ("1.12.2", "1.13.1")
        and model.format == "lite"
        and any(row[0] == _CONSTRUCT for function in model.functions for row in function.instructions)
    )


def made_plain(content: bytes) -> bytes:
    """A lite file that has been read, changed to build plain tuples."""
    archive = Archive(content)
    tree = pickles.loads(archive["bytecode.pkl"], "bytecode.pkl").value
    plain = tuple(entry if isinstance(entry, int) else _plain_function(entry) for entry in tree)
    return archive.with_records({"bytecode.pkl": pickles.dumps(plain)})


def _plain_function(entry: tuple[Any, ...]) -> tuple[Any, ...]:
    name, ((key, instructions), *tables), *schema = entry
    plain = tuple(("TUPLE_CONSTRUCT", row[2], 0) if row[0] == _CONSTRUCT else row for row in instructions)
    return (name, ((key, plain), *tables), *schema)
