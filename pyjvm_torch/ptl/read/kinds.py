"""Says what a file is, by its content, when it is not a model that an AAR can load."""

from __future__ import annotations

import re

from pyjvm_torch.files import LFS_FIX, LFS_POINTER
from pyjvm_torch.findings import FETCH_AGAIN, Finding, load_error
from pyjvm_torch.ptl.read.archive import Archive

# The reader of ExecuTorch's files gives these findings too, so their words fit both formats.
EXPORT = "Export the model with pyjvm_torch.export(model, inputs, path)."
NO_BYTECODE = "PytorchStreamReader failed locating file bytecode.pkl: file not found"

NO_DIRECTORY = "PytorchStreamReader failed reading zip archive: failed finding central directory"
_CHECKPOINT = (
    "checkpoint",
    "This is a checkpoint of weights or pickled Python objects, which holds no TorchScript program.",
    f"Load it into your nn.Module in Python. {EXPORT}",
)
_OTHER_RUNTIME = f"org.pytorch cannot load it: use that format's own runtime, or start from PyTorch. {EXPORT}"
_TEXT_DAMAGE = (
    "text-damage",
    "The file was handled as text: its line ends or its encoding were converted.",
    "Restore the original and copy it as binary. In .gitattributes, write: *.pt[le] binary",
)

# What a file's first bytes give away. The first match wins.
_BY_START = [
    (rb"\Z", "empty-file", "The file is empty.", f"A copy or a download was cut short. {FETCH_AGAIN}"),
    (
        LFS_POINTER.pattern,
        "lfs-pointer",
        "This is a Git LFS pointer, not the model that it points to.",
        LFS_FIX,
    ),
    (rb"....TFL3", "tflite", "This is a TensorFlow Lite (LiteRT) model.", _OTHER_RUNTIME),
    (rb"....ET\d\d", "executorch", "This is an ExecuTorch program.", _OTHER_RUNTIME),
    # ModelProto opens with ir_version; then comes the producer, the graph, or a field between them.
    (
        rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]|....ORTM",
        "onnx",
        "This is an ONNX model.",
        _OTHER_RUNTIME,
    ),
    # A plain pickle, as torch.save wrote before 1.6; or safetensors.
    (rb'\x80[\x02-\x05]|....\0\0\0\0\{"', *_CHECKPOINT),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype\s+html|html|head|body|\?xml|!--|meta|script|title)",
        "web-page",
        "This is a web page: a download saved the page about the model, or an error or sign-in page.",
        "Download the raw file instead.",
    ),
    (rb"(\xef\xbb\xbf)PK\x03\x04|\xff\xfeP\0K\0|\xfe\xff\0P\0K", *_TEXT_DAMAGE),
]


def of_other_file(content: bytes) -> Finding:
    """For content with no zip directory."""
    for pattern, code, cause, fix in _BY_START:
        if re.match(pattern, content[:1024], re.DOTALL):
            return load_error(code, NO_DIRECTORY, cause, fix)
    if b"PK\x03\x04".startswith(content[:4]):
        return text_damage(content) or load_error(
            "truncated",
            NO_DIRECTORY,
            "The file starts as a model does, but the zip directory that should end it is missing "
            f"or damaged (it is {len(content):,} bytes long).",
            f"A copy or a download was probably cut short. {FETCH_AGAIN}",
        )
    cause = f"This is not a model file: it starts with {content[:16]!r}."
    return load_error(
        "not-a-model", NO_DIRECTORY, cause, f"Check that it is the file that you meant. {EXPORT}"
    )


def text_damage(content: bytes) -> Finding | None:
    """Tells, of a zip that failed to read, whether a text conversion broke it."""
    end = content.rfind(b"PK\x05\x06", max(0, len(content) - 4096))
    if end < 0:
        return None
    # Every model holds a pickle that starts with \x80\x02, and that first byte is no valid UTF-8.
    recoded = b"\x80\x02" not in content or bool(re.search(rb"(\xc2\x80|\xef\xbf\xbd)\x02", content[:65536]))
    # The version record is a number and a line feed, so a whole file has a bare one.
    gained_returns = 0 < content.count(b"\n") == content.count(b"\r\n")
    directory_size, directory_start = (int.from_bytes(content[end + at :][:4], "little") for at in (12, 16))
    zip64_trailer = 76 if content.startswith(b"PK\x06\x07", end - 20) else 0
    lost = directory_start + directory_size + zip64_trailer - end
    # Among random bytes, one pair in 65,536 is CR LF; the conversion leaves hardly any.
    lost_returns = content.count(b"\r\n") < lost <= 1000 + end // 10_000
    if recoded or gained_returns or lost_returns:
        return load_error(_TEXT_DAMAGE[0], NO_DIRECTORY, *_TEXT_DAMAGE[1:])
    return None


def of_other_zip(archive: Archive) -> Finding | None:
    """None if the zip is TorchScript."""
    if "data.pkl" in archive and ("constants.pkl" in archive or "bytecode.pkl" in archive):
        return None
    if "data.pkl" in archive:
        return load_error(_CHECKPOINT[0], NO_BYTECODE, *_CHECKPOINT[1:])
    if "model.json" in archive:
        cause = "This is TorchScript in the format of PyTorch 1.2 and earlier."
    elif any(path.endswith(("archive_format", "serialized_exported_program.json")) for path in archive.paths):
        cause = "This is a torch.export archive (.pt2), which org.pytorch cannot load."
    elif inner := [path for path in archive.paths if path.lower().endswith((".pt", ".ptl"))]:
        cause = f"This is a zip that holds {inner[0]}."
        return load_error("not-a-model", NO_BYTECODE, cause, "Unpack it, and use the file inside.")
    else:
        cause = "This is a zip, but it holds no TorchScript model under one top folder."
    return load_error("not-a-model", NO_BYTECODE, cause, EXPORT)
