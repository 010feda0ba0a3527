"""An APK's manifest, which is binary XML: writes the least one, and reads the API levels of any."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

MANIFEST = "AndroidManifest.xml"

# Binary XML is a tree of chunks; see ResourceTypes.h in Android's libandroidfw.
_STRING_POOL, _DOCUMENT, _START_TAG, _END_TAG, _RESOURCE_MAP = 0x0001, 0x0003, 0x0102, 0x0103, 0x0180
_TYPE_STRING, _TYPE_INT = 0x03, 0x10
_CHUNK = struct.Struct("<HHI")
_NONE = -1
_MIN_SDK_VERSION, _TARGET_SDK_VERSION, _MAX_SDK_VERSION = 0x0101020C, 0x01010270, 0x01010271
# The level that Android gives to a preview, which a manifest names by a word.
_PREVIEW = 10_000
# The resource map gives ids to the first strings of the pool, so the framework's attribute leads.
_NAMES = ["targetSdkVersion", "package", "manifest", "uses-sdk", "application"]


class Levels(NamedTuple):
    min_sdk: int
    target_sdk: int


def levels_in(manifest: bytes) -> Levels:
    """Of a binary manifest, with Android's defaults. Raises ValueError or struct.error for anything else."""
    ids: dict[int, int] = {}
    found: dict[int | None, int] = {}
    for kind, body in _chunks_in(manifest):
        if kind == _RESOURCE_MAP:
            ids = dict(enumerate(each for (each,) in struct.iter_unpack("<I", body)))
        elif kind == _START_TAG:
            start, size, count = struct.unpack_from("<8x3H", body)
            attributes = (struct.unpack_from("<4xI7xBI", body, start + size * n) for n in range(count))
            own = {
                ids.get(name): value if form == _TYPE_INT else _PREVIEW for name, form, value in attributes
            }
            # Only <uses-sdk> has nothing but levels.
            found |= own if own.keys() <= {_MIN_SDK_VERSION, _TARGET_SDK_VERSION, _MAX_SDK_VERSION} else {}
    min_sdk = found.get(_MIN_SDK_VERSION, 1)
    return Levels(min_sdk, found.get(_TARGET_SDK_VERSION, min_sdk))


def _chunks_in(document: bytes) -> Iterator[tuple[int, bytes]]:
    kind, position, _ = _CHUNK.unpack_from(document)
    if kind != _DOCUMENT:
        raise ValueError("its manifest is not compiled")
    while position < len(document):
        kind, header_size, size = _CHUNK.unpack_from(document, position)
        yield kind, document[position + header_size : position + size]
        position += max(size, _CHUNK.size)


def least_manifest(package: str, sdk: int) -> bytes:
    strings = _string_pool([*_NAMES, package])
    name = _attribute("package", _TYPE_STRING, len(_NAMES))
    children = _element("uses-sdk", [_attribute("targetSdkVersion", _TYPE_INT, sdk)]) + _element(
        "application", []
    )
    resource_map = _chunk(_RESOURCE_MAP, b"", struct.pack("<I", _TARGET_SDK_VERSION))
    return _chunk(_DOCUMENT, b"", strings + resource_map + _element("manifest", [name], children))


def _chunk(kind: int, header: bytes, body: bytes) -> bytes:
    return _CHUNK.pack(kind, 8 + len(header), 8 + len(header) + len(body)) + header + body


def _string_pool(strings: list[str]) -> bytes:
    offsets, data = b"", b""
    for text in strings:
        offsets += struct.pack("<I", len(data))
        data += struct.pack("<H", len(text)) + f"{text}\0".encode("utf-16-le")
    header = struct.pack("<5I", len(strings), 0, 0, 28 + len(offsets), 0)
    return _chunk(_STRING_POOL, header, offsets + data + bytes(-len(data) % 4))


def _attribute(name: str, kind: int, value: int) -> bytes:
    raw_text = value if kind == _TYPE_STRING else _NONE
    return struct.pack("<3iHBBi", _NONE, _NAMES.index(name), raw_text, 8, 0, kind, value)


def _element(name: str, attributes: list[bytes], children: bytes = b"") -> bytes:
    line_and_comment = struct.pack("<2i", 1, _NONE)
    tag = struct.pack("<2i", _NONE, _NAMES.index(name))
    layout = struct.pack("<6H", 20, 20, len(attributes), 0, 0, 0)
    start = _chunk(_START_TAG, line_and_comment, tag + layout + b"".join(attributes))
    return start + children + _chunk(_END_TAG, line_and_comment, tag)
