"""The size of the app's Java heap: a phone's limit, plus an allowance for what the tests themselves hold."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from pyjvm_torch import jvm
from pyjvm_torch.errors import UsageError
from pyjvm_torch.project.walk import read

# The limits of AOSP's settings for a phone with 6 GB of memory.
USUAL_MB = 256
LARGE_MB = 512
# Robolectric, JUnit and the collector's own spare room.
ALLOWANCE_MB = 160

_LARGEST_MB = 1 << 20
_SIZE = re.compile(r"(?i)(\d{1,9}(?:\.\d+)?) *([mg])(?:i?b)?")
_LARGE_HEAP = re.compile(r"""(?s)<!--.*?-->|:largeHeap\s*=\s*["']([^"']*)""")


def parse(text: str) -> int:
    """The megabytes in a value of ``pyjvm_heap``."""
    size = _SIZE.fullmatch(text)
    megabytes = round(float(size[1]) * (1024 if size[2] in "gG" else 1)) if size else 0
    if not 0 < megabytes <= _LARGEST_MB:
        raise UsageError(f"pyjvm_heap: {text!r} is not a heap's size.", "Write it as in 512m or 2g.")
    return megabytes


def of_a_phone(manifests: Sequence[Path]) -> int:
    """The limit in megabytes. The first manifest that sets ``largeHeap`` decides."""
    values = (value for path in manifests for value in _LARGE_HEAP.findall(read(path)) if value)
    # A resource or a placeholder may stand for true.
    return USUAL_MB if next(values, "false").lower() == "false" else LARGE_MB


def limit(megabytes: int | None) -> None:
    """Set the heap of the JVM that is yet to start. With None it keeps Java's own default."""
    jvm.limit_heap(megabytes and megabytes + ALLOWANCE_MB)


def in_force() -> int | None:
    """The app's share in megabytes, or None if there is no limit of ours."""
    total = jvm.heap_limit()
    return total and total - ALLOWANCE_MB


def advice() -> str:
    """What to add to the report of an ``OutOfMemoryError``."""
    if (megabytes := in_force()) is None:
        return ""
    larger = f'android:largeHeap="true" in the manifest gives {LARGE_MB} MB. ' if megabytes < LARGE_MB else ""
    return (
        f"The app has a heap of {megabytes} MB, as a phone would give it, plus {ALLOWANCE_MB} MB for the "
        f"test tools. Hold less at once: copy a model in blocks, for example. {larger}"
        f"For phones that allow more, set pyjvm_heap = {2 * megabytes}m in pytest's settings."
    )
