"""Turns a file into a Model, or says why it is none."""

from __future__ import annotations

import os
import re
from pathlib import Path

from pyjvm_torch.errors import UsageError
from pyjvm_torch.files import as_model_file
from pyjvm_torch.findings import Refusal, Unreadable, malformed
from pyjvm_torch.ptl.read import bytecode, flatbuffer, kinds, pickles, signatures
from pyjvm_torch.ptl.read.archive import Archive, NoDirectory
from pyjvm_torch.ptl.read.model import ExtraFiles, Model
from pyjvm_torch.ptl.read.source import ScriptSource


def read_model(file: str | os.PathLike[str] | bytes, name: str | None = None) -> Model:
    """Read a path or a file's content, verifying its CRCs. Raises Refusal if it is no sound model."""
    content = file if isinstance(file, bytes) else read_content(Path(file))
    try:
        return _read(content)
    except Unreadable as error:
        shown = name or ("the model" if isinstance(file, bytes) else os.fspath(file))
        raise Refusal(shown, [error.finding]) from None


def read_content(path: Path) -> bytes:
    # A device such as /dev/zero has no end.
    if not as_model_file(path).is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise UsageError(f"{path} {problem}.", "Check the path.")
    return path.read_bytes()


def _read(content: bytes) -> Model:
    if flatbuffer.is_flatbuffer(content):
        return flatbuffer.read(content)
    try:
        if not content.startswith(b"PK"):
            raise NoDirectory
        archive = Archive(content)
    except NoDirectory:
        raise Unreadable(kinds.of_other_file(content)) from None
    if other := kinds.of_other_zip(archive):
        raise Unreadable(other)
    try:
        archive.verify()
    except Unreadable as error:
        damage = error.finding.code == "bad-crc" and kinds.text_damage(content)
        raise Unreadable(damage or error.finding) from None
    return _read_archive(archive, len(content))


def _read_archive(archive: Archive, size: int) -> Model:
    lite = "bytecode.pkl" in archive
    loaded = {
        record: pickles.loads(archive[record], record)
        for record in ("data.pkl", "bytecode.pkl" if lite else "constants.pkl")
    }
    state = loaded["data.pkl"].value
    if not isinstance(state, pickles.PickledCall):
        raise malformed("data.pkl holds no module")
    version, functions = None, []
    if lite:
        version = bytecode.version_of(loaded["bytecode.pkl"].value)
        functions = bytecode.functions_of(loaded["bytecode.pkl"].value, archive.size_of("bytecode.pkl"))
    source = ScriptSource(archive)
    extra_sizes = {name[6:]: archive.size_of(name) for name in archive if name.startswith("extra/")}
    return Model(
        format="lite" if lite else "full",
        size=size,
        class_name=state.function,
        methods=signatures.methods_of(state.function, functions if lite else None, source),
        extra_files=ExtraFiles(extra_sizes, lambda name: archive[f"extra/{name}"]),
        archive_version=_archive_version(archive),
        bytecode_version=version,
        devices=frozenset(
            _device(storage, record, archive)
            for record, pickle in loaded.items()
            for storage in pickle.storages
        ),
        state=state,
        objects=[instance for pickle in loaded.values() for instance in pickle.objects],
        functions=functions,
        annotations=frozenset(each for pickle in loaded.values() for each in pickle.annotations),
        enums=frozenset(each for pickle in loaded.values() for each in pickle.enums),
        tensor_kinds=frozenset(each for pickle in loaded.values() for each in pickle.tensor_kinds),
        bytecode=loaded["bytecode.pkl"].value if lite else (),
        archive=archive,
        source=source,
    )


def _archive_version(archive: Archive) -> int:
    for record in (".data/version", "version"):
        if record in archive and (number := re.match(rb"\s*(\d{1,9})", archive.head(record, 32))):
            return int(number[1])
    raise malformed("it has no version record")


def _device(storage: pickles.Storage, pickle_name: str, archive: Archive) -> str:
    """Where a tensor was saved, having checked that its bytes are there."""
    if len(storage.key) < 5 or not all(isinstance(part, str) for part in storage.key[2:4]):
        raise malformed("a tensor's storage is not described")
    name, device = storage.key[2:4]
    folders = ("data",) if pickle_name == "data.pkl" else ("constants", "bytecode")
    if not any(f"{folder}/{name}" in archive for folder in folders):
        raise malformed(f"the tensor record {folders[0]}/{name} is missing")
    return str(device)
