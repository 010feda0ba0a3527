"""The operators of each release. ``scripts/operator_tables.py`` makes the table."""

from __future__ import annotations

import gzip
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pyjvm_torch.ptl.targets import RELEASES

# A line reads "aten::add.Tensor self,other,alpha= 1.13.1,2.1.0", where "=" marks a default.
TABLE = Path(__file__).with_name("operators.txt.gz")


class Overload(NamedTuple):
    parameters: tuple[str, ...]
    required: int
    variadic: bool

    def takes(self, count: int) -> bool:
        return self.variadic or self.required <= count <= len(self.parameters)


def overloads(release: str, name: str) -> dict[str, Overload]:
    """All overloads of ``name`` in a release, by their full names. An overload in ``name`` is ignored."""
    return {
        full_name: _overload(parameters)
        for full_name, parameters, releases in _rows().get(base_name(name), ())
        if release in releases.split(",")
    }


def find(release: str, full_name: str) -> Overload | None:
    return overloads(release, full_name).get(full_name)


def newest(full_name: str) -> Overload | None:
    return next(filter(None, (find(release, full_name) for release in reversed(RELEASES))), None)


def base_name(name: str) -> str:
    return name.partition(".")[0]


@cache
def _overload(parameters: str) -> Overload:
    names = [name for name in parameters.split(",") if name not in ("", "...")]
    required = sum(not name.endswith("=") for name in names)
    return Overload(tuple(name.rstrip("=") for name in names), required, parameters.endswith("..."))


@cache
def _rows() -> dict[str, list[list[str]]]:
    rows: dict[str, list[list[str]]] = {}
    for line in gzip.decompress(TABLE.read_bytes()).decode().splitlines():
        row = line.split(" ")
        rows.setdefault(base_name(row[0]), []).append(row)
    return rows
