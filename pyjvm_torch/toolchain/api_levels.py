"""The API level of each of Android's members, and the members that an Android build supplies itself.

Both come from R8, the Android build's compiler. Its table has a private format, so its version is pinned.
"""

from __future__ import annotations

import re
import struct
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pyjvm_torch.errors import SetupError
from pyjvm_torch.toolchain import cache, jars, tools

# R8 numbers the levels after 36 in a way of its own, from 36.1 on. The table gives them all this number.
AFTER_36 = 37

_HEADER_BYTES = 18
_STRING_SLOTS, _BUCKETS = 1 << 17, 1 << 18
# An offset into the payload, and a length.
_ENTRY = struct.Struct(">iH")
_CLASS, _METHOD = 0, 2
_DESUGARED = "META-INF/desugar/d8/lint/compile_api_level_30/desugared_apis_30_21.txt"
# What desugar_jdk_libs_nio adds to the usual desugaring.
_NIO = (
    *("java/nio/file/", "java/nio/file/attribute/", "java/nio/file/spi/", "java/nio/channels/"),
    *("java/io/File#toPath()", "java/io/InputStream#transferTo(Ljava/io/OutputStream;)"),
)


def table() -> Path:
    """A zip archive in which each class has an entry, with lines such as ``isEmpty() 9``."""
    r8 = jars.pinned("api-levels", only=0)[0]

    def build(staging: Path) -> None:
        classes: dict[str, dict[str, int]] = defaultdict(dict)
        with zipfile.ZipFile(r8) as jar:
            for owner, member, level in _members(jar.read("resources/api_database.ser")):
                # Of two methods that differ only in their result, an Android build can use the older.
                classes[owner][member] = min(level, classes[owner].get(member, AFTER_36))
        with zipfile.ZipFile(staging / "levels.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for owner, members in classes.items():
                archive.writestr(owner, "\n".join(f"{member} {level}" for member, level in members.items()))

    return cache.entry("api-levels", cache.key(r8.parent.name, "table"), build) / "levels.zip"


def _members(database: bytes) -> Iterator[tuple[str, str, int]]:
    """The class, member and level of each record. A class's own record has an empty member."""
    count = int.from_bytes(database[_HEADER_BYTES : _HEADER_BYTES + 4], "big")
    start = _HEADER_BYTES + 4
    end = start + _ENTRY.size * (count + _STRING_SLOTS + _BUCKETS)
    entries = list(_ENTRY.iter_unpack(database[start:end]))
    # Each string ends in a NUL.
    strings = [database[end + offset : end + offset + size - 1].decode() for offset, size in entries[:count]]
    for offset, size in entries[-_BUCKETS:]:
        bucket = database[end + offset : end + offset + size]
        while bucket:
            key_end = 2 + int.from_bytes(bucket[:2], "big")
            kind, (owner, *rest) = bucket[2], (strings[each] for each in _leb128(bucket[3:key_end]))
            member = "" if kind == _CLASS else rest[0]
            yield (
                owner[1:-1],
                f"{member}({''.join(rest[1:-1])})" if kind == _METHOD else member,
                bucket[key_end],
            )
            bucket = bucket[key_end + 1 :]


def _leb128(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0


def level_of(class_name: str, method: str) -> int | None:
    """The first level at which a class of the JDK's packages, given by its simple name, has such a method."""
    with zipfile.ZipFile(table()) as archive:
        owners = [name for name in archive.namelist() if re.fullmatch(rf"java/.*[/$]{class_name}", name)]
        members = "\n".join(archive.read(name).decode() for name in owners)
    return min(map(int, re.findall(rf"(?m)^{method}\(.* (\d+)$", members)), default=None)


def supplied_by_the_build(min_sdk: int, *, desugars: bool, with_nio: bool) -> list[str]:
    """What works on every level: packages with a last slash, classes, and members as in ``a/B#c(I)``."""
    text = _backports(min_sdk).read_text()
    if desugars:
        with zipfile.ZipFile(jars.pinned("api-levels", only=1)[0]) as jar:
            text += "\n" + jar.read(_DESUGARED).decode()
    return [*re.sub(r"\).*", ")", text).split(), *(_NIO if desugars and with_nio else ())]


def _backports(min_sdk: int) -> Path:
    """The members whose calls D8 replaces with code of its own."""
    r8 = jars.pinned("api-levels", only=0)[0]

    def build(staging: Path) -> None:
        tool = tools.Tool("com.android.tools.r8.BackportedMethodList", (r8,))
        arguments = ["--min-api", str(min_sdk), "--output", str(staging / "members.txt")]
        status, output = tools.run(tool, arguments, staging)
        if status != 0:
            raise SetupError(f"R8 could not list its backports:\n{output}", "Set JAVA_HOME to another JDK.")

    return cache.entry("api-levels", cache.key(r8.parent.name, str(min_sdk)), build) / "members.txt"
