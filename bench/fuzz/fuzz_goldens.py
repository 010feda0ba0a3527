"""Fuzzes the golden reader: python bench/fuzz/fuzz_goldens.py CORPUS_DIR -max_total_time=600

Needs atheris. Each input is a golden's body, and is given a right checksum so that it reaches the parser.
The reader must refuse it with ``Error``, or give a golden that can be compared and written again.
"""

import struct
import sys
import zlib
from pathlib import Path

import atheris
import torch  # noqa: F401  Imported first, so that it is not instrumented.

with atheris.instrument_imports(include=["pyjvm_torch"]):
    from pyjvm_torch.errors import Error
    from pyjvm_torch.golden.comparison import compare
    from pyjvm_torch.golden.file import Golden

SAMPLE = (Path(__file__).resolve().parents[2] / "tests" / "golden" / "version1.golden").read_bytes()
CHECKSUM_AT, BODY_AT = 16, 20


def read(body):
    try:
        golden = Golden.loads(SAMPLE[:CHECKSUM_AT] + struct.pack("<I", zlib.crc32(body)) + body)
    except Error:
        return
    written = golden.dumps()
    again = Golden.loads(written)
    assert again.dumps() == written
    for call, twin in zip(golden.calls, again.calls, strict=True):
        assert compare((twin.inputs, twin.expected), (call.inputs, call.expected))
        compare(twin.expected, call.expected, call.tolerances)


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    (corpus / "version1").write_bytes(SAMPLE[BODY_AT:])
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
