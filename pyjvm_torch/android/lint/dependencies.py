"""The PyTorch artifacts that a module declares."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pyjvm_torch.android.lint import text
from pyjvm_torch.android.lint.project import Module, is_for_tests
from pyjvm_torch.android.lint.variables import Variables, template

_DECLARATION = re.compile(r"""\b(\w*?)(?:[iI]mplementation|[aA]pi|[cC]ompile|[rR]untimeOnly)\b["']?[ (,]+""")
_EXCLUSION = re.compile(r"[^{}\n]*\{[^{}]*(?:exclude[^{}]*pytorch|[tT]ransitive\W+false)")


class Dependency(NamedTuple):
    artifact: str
    # None if it could not be worked out from ``written_version``.
    version: str | None
    written_version: str
    # The flavour or build type that has it; empty if all do.
    variant: str
    transitive: bool
    path: Path
    line: int

    @property
    def brings_a_runtime(self) -> bool:
        helper = self.artifact.startswith("pytorch_android_torchvision")
        return self.transitive if helper else self.artifact in ("pytorch_android", "pytorch_android_lite")

    @property
    def lite(self) -> bool:
        # For 1.9.0 alone, the image helpers have one artifact, and it depends on the lite runtime.
        return self.artifact.endswith("_lite") or (self.artifact, self.version) == (
            "pytorch_android_torchvision",
            "1.9.0",
        )

    def __str__(self) -> str:
        return f"{self.artifact}:{self.version or self.written_version}"


def declared_in(module: Module) -> Iterator[Dependency]:
    variables = Variables(module)
    for match in _DECLARATION.finditer(module.script):
        if is_for_tests(match[1]):
            continue
        statement = text.statement(module.script, match.end())
        excludes = bool(_EXCLUSION.match(module.script, match.end(), match.end() + 1000))
        for coordinate in _coordinates(statement, variables):
            _, artifact, version = [*coordinate.split(":", 2), ""][:3]
            written, _, packaging = version.partition("@")
            yield Dependency(
                artifact,
                variables.version(written.removesuffix("!!")) or None,
                written,
                match[1],
                not (excludes or packaging),
                module.build_file,
                text.line_of(module.script, match.start()),
            )


def _coordinates(statement: str, variables: Variables) -> list[str]:
    named = {
        key[1]: template(statement, key.end())
        for key in re.finditer(r"\b(group|name|version)\s*[:=]\s*", statement)
    }
    if named.get("group") == "org.pytorch":
        return [f"org.pytorch:{named.get('name', '')}:{named.get('version', '')}"]
    literals = [
        template(statement, quote.start()) for quote in re.finditer(r"""["']org\.pytorch:""", statement)
    ]
    references = re.findall(r"[A-Za-z_][\w.]*", re.sub(text.QUOTED, "", statement))
    found = literals or [each for reference in references for each in variables.coordinates(reference)]
    return [coordinate for coordinate in found if coordinate.startswith("org.pytorch:")]
