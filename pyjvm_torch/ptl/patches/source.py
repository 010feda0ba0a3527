"""Edits a copy of a file's TorchScript source, which is what the full runtime compiles."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pyjvm_torch.ptl.flow.program import Site
from pyjvm_torch.ptl.read.source import ScriptSource

_INDENT = re.compile(" *")


def throwing_at(source: ScriptSource, texts: Mapping[Site, str]) -> dict[str, bytes]:
    """New records, which raise each text just before the statement that holds its site."""
    changed = {}
    for record in {site.unit for site in texts}:
        code = source.text(record)
        statements = {site.position: text for site, text in texts.items() if site.unit == record}
        pieces, done = [], 0
        for start, text in sorted(statements.items()):
            indent = _INDENT.match(code, start)
            # A traceback quotes nearby lines, so the source must not hold the finished text.
            raising = f'ops.prim.RaiseException(torch.format("{{}}{text[1:]}", "{text[0]}"))\n'
            pieces += [code[done:start], indent[0] if indent else "", raising]
            done = start
        changed[record] = "".join([*pieces, code[done:]]).encode(errors="surrogateescape")
    return changed
