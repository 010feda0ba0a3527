"""Turns the labels that people write, in a table or as a folder's name, into the numbers of classes."""

from __future__ import annotations

import collections
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from pyjvm_torch.comparing.data.tables import Table, label_rows
from pyjvm_torch.errors import UsageError
from pyjvm_torch.findings import listing

# As numpy.savetxt and spreadsheets write it too: 1.20e+01 or 12,0.
_NUMBER = re.compile(r"[0-9]{1,9}(?:[.,][0-9]*)?(?:[eE]\+?0?[0-8])?")
_TRUTH = {"false": 0, "true": 1}
_SHOWN = 5


class ClassNames:
    """A model's names for its classes, which match whatever their letter case, spaces and underscores."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._numbers = collections.defaultdict(list)
        for number, name in enumerate(names):
            self._numbers[_folded(name)].append(number)

    def __contains__(self, name: str) -> bool:
        return _folded(name) in self._numbers

    def number_of(self, name: str, place: str) -> int:
        numbers = self._numbers.get(_folded(name), [])
        if len(numbers) == 1:
            return numbers[0]
        if numbers:
            cause = f"the model has several classes named {name!r}"
        elif self.names:
            cause = f"{name[:40]!r} is none of the model's classes, such as {listing(self.names[:_SHOWN])}"
        else:
            cause = f"the label is {name[:40]!r}, and the model has no names for its classes"
        raise UsageError(f"{place}: {cause}.", "Label it with the number of its class.")

    def places_in(self, new: ClassNames) -> list[int | None]:
        """Each class's number among the new names, or nothing if none has moved. A class may be renamed."""

        def place(number: int, name: str) -> int | None:
            if found := new._numbers.get(_folded(name)):
                same = self._numbers[_folded(name)]
                return found[min(same.index(number), len(found) - 1)]
            return number if number < len(new.names) and new.names[number] not in self else None

        places = [place(number, name) for number, name in enumerate(self.names)]
        return places if any(each not in (number, None) for number, each in enumerate(places)) else []

    def label_in(self, cell: str, place: str) -> int | None:
        if _NUMBER.fullmatch(cell) and (number := float(cell.replace(",", "."))).is_integer():
            return int(number)
        if cell not in self and cell.lower() in _TRUTH:
            return _TRUTH[cell.lower()]
        return self.number_of(cell, place) if cell else None


def from_table(path: Path, files: Sequence[str], classes: ClassNames) -> dict[str, int | None]:
    """By the files' paths in their folder. A row may leave out a file's suffix, or a folder."""
    named = collections.defaultdict(set)
    for file in map(PurePosixPath, files):
        for spelling in (file, file.with_suffix(""), file.name, file.stem):
            named[_folded(str(spelling))].add(str(file))
    exact = set(files)

    def files_named(cell: str) -> set[str]:
        name = str(PurePosixPath(cell.replace("\\", "/")))
        return {name} if name in exact else named[_folded(name)]

    labels: dict[str, int | None] = {}
    table = Table(path)
    for line, name, label in label_rows(table, lambda cell: bool(files_named(cell))):
        if len(found := files_named(name)) > 1:
            raise table.error(
                line, f"{name} could be {listing(sorted(found)[:_SHOWN])}.", "Give its whole path."
            )
        if not found or (found_file := min(found)) in labels:
            fault = "has a label already" if found else "is not among the folder's files"
            raise table.error(line, f"{name} {fault}.", "Correct or remove that line.")
        labels[found_file] = classes.label_in(label, f"{path}:{line}")
    return labels


def from_subfolders(
    files: Sequence[str], classes: ClassNames, subfolders: Sequence[str]
) -> tuple[dict[str, int | None], str]:
    """The labels, and a sentence on how they were found. Empty subfolders count, as in torchvision."""
    homes = {file: file.partition("/")[0] for file in files if "/" in file}
    used = sorted(set(homes.values()))
    if any(each in classes for each in used):
        numbers = {each: classes.number_of(each, f"The subfolder {each}") for each in used}
        note = "Each subfolder's name is its files' label, by the model's class names."
    elif len(used) < 2:
        return {}, ""
    elif classes.names and len(classes.names) != len(subfolders):
        return {}, "The subfolders give no labels, since their names are not those of the model's classes."
    else:
        numbers = {name: number for number, name in enumerate(sorted(subfolders))}
        shown = ", ".join(f"{name} is {numbers[name]}" for name in used[:_SHOWN])
        rest = ", and so on" if used[_SHOWN:] else ""
        note = f"The subfolders give the labels, in sorted order: {shown}{rest}."
    return {file: numbers[home] for file, home in homes.items()}, note


def _folded(name: str) -> str:
    """macOS stores an accent apart from its letter."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", name)).strip().casefold()
