"""Faults in how an app copies a model out of its assets: never, or only at its first start."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from pyjvm_torch.findings import Finding, listing
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.later_starts import Start
from pyjvm_torch.lint.llm import LanguageModels
from pyjvm_torch.lint.loads import Loads, is_model_name
from pyjvm_torch.lint.report import Report, at
from pyjvm_torch.project.calls import CATCHES, ancestors, function_of
from pyjvm_torch.project.file_paths import (
    ANY,
    Change,
    FilePaths,
    is_in_app_folder,
    is_unknown,
    may_be_same,
    may_hold,
)
from pyjvm_torch.project.flow import Place
from pyjvm_torch.project.source import line_of, text_of

# A path that is made from one of these differs after an update. Android empties the code cache at each.
_CHANGES_WITH_UPDATES = re.compile(
    r"(?i)version|revision|update|upgrade|hash(?!code)|sha\d|md5|digest|crc|checksum|codeCache|createTemp"
    r"|millis|nanoTime|uuid|modified"
)


class _Copy(NamedTuple):
    """One route by which the code copies an asset to a file."""

    opening: Place
    write: Change
    # Empty if they could not be worked out.
    asset_names: list[str]
    destinations: list[str]


def check(app: Contents, loads: Loads) -> Iterator[Report]:
    copies = _Copies(app, loads)
    yield from copies.never_made()
    yield from copies.stale()


class _Copies:
    def __init__(self, app: Contents, loads: Loads) -> None:
        self._app, self._loads, self._flow = app, loads, app.flow
        self._paths = FilePaths(app.flow, list(app.sources))
        # Each argument that gives a loader the path of a file.
        self._loaded = [
            *(each.argument for each in loads.all.values() if each.call.name == "load"),
            *LanguageModels(app).paths,
        ]

    def _asset_like(self, path: str) -> str | None:
        """The asset that a file is named after."""
        name = PurePosixPath(path).name
        return next(
            (each for file, each in self._app.assets.items() if file.name in (name, f"{name}.gz")), None
        )

    def _is_dead(self, place: Place) -> bool:
        return self._sees_all_callers and self._flow.is_never_run(place)

    @cached_property
    def _sees_all_callers(self) -> bool:
        """If nothing seems to call the loads either, then code that we do not see may call anything."""
        return not all(map(self._flow.is_never_run, self._loaded))

    @cached_property
    def _writes(self) -> list[Change]:
        return [each for each in self._paths.writes if not self._is_dead(each.place)]

    # A copy that is never made

    def never_made(self) -> Iterator[Report]:
        for argument in self._loaded if self._loads.sees_all_code else ():
            paths = self._paths.of(argument)
            for path in (each for each in paths if is_in_app_folder(each) and ANY not in each):
                # Code that chooses among several places for one file is taken to choose well.
                choices = [each for each in paths if may_be_same(each, f"{ANY}/{PurePosixPath(path).name}")]
                asset = self._asset_like(path) if path == choices[0] else None
                if asset and (finding := self._not_copied(asset, argument, choices)):
                    yield at(
                        argument.source.path, line_of(argument.node), finding, offset=argument.node.start_byte
                    )

    def _not_copied(self, asset: str, argument: Place, paths: list[str]) -> Finding | None:
        written = {path for each in self._writes for path in self._paths.changed_by(each)}
        possible = [each for each in written if any(may_be_same(each, path) for path in paths)]
        if not all(map(is_in_app_folder, paths)) or not all(map(is_unknown, possible)):
            return None
        path = paths[0]
        elsewhere = listing(each for each in written if each.endswith(f"/{PurePosixPath(path).name}"))
        # Code that opens the asset writes it somewhere, and may do so in a way that we do not know.
        may_be_copied = self._has_library_copier or (self._may_open(asset) and (possible or not elsewhere))
        if may_be_copied or self._is_optional(asset, argument):
            return None
        return Finding(
            "model-not-copied",
            f"The code loads {path}, and nothing copies the asset {asset} there."
            + (f" It writes {elsewhere} instead." if elsewhere else ""),
            "Copy the asset to that file before the load. An asset is not a file on the device.",
            # A file whose path is unknown may be this one, as after a download.
            "warning" if possible else "error",
            "load",
        )

    def _is_optional(self, asset: str, argument: Place) -> bool:
        """Whether the code looks for the file first, and has another load for the asset itself."""
        others = (each for each in self._loads.all.values() if each.argument != argument)
        return "exists" in text_of(function_of(argument.node)) and any(
            asset in each.asset_names for each in others
        )

    @property
    def _has_library_copier(self) -> bool:
        return any("asset" in text_of(each.call.callee).lower() for each in self._writes)

    def _may_open(self, asset: str) -> bool:
        names = (each for opening, each in self._openings if not self._is_dead(opening))
        return any(not self._flow.is_constant(each) or asset in self._flow.texts(each) for each in names)

    @cached_property
    def _openings(self) -> list[tuple[Place, Place]]:
        """Each call that opens an asset or a raw resource, with the argument that names it."""
        calls = self._loads.openings + [
            (source, call)
            for source in self._app.sources
            if "openRawResource" in source.text
            for call in self._flow.calls_in(source)
            if call.name == "openRawResource" and call.arguments
        ]
        return [(Place(source, call.node), Place(source, call.arguments[0])) for source, call in calls]

    # A copy that an update does not replace

    def stale(self) -> Iterator[Report]:
        first, later = (Start(self._flow, self._is_copy, has_copies=each) for each in (False, True))

        def skipped_at(copy: _Copy, start: Start) -> Place | None:
            return start.skipped_at(copy.write.place) or start.skipped_at(copy.opening)

        made = [each for each in self._copies if self._models_in(each) and not skipped_at(each, first)]
        guards = [skipped_at(each, later) for each in made]
        found: dict[Place, set[str]] = {}
        for copy, guard in zip(made, guards, strict=True):
            made_again = (each for each, other in zip(made, guards, strict=True) if not other)
            is_kept = guard and not any(_are_alike(copy, each) for each in made_again)
            if guard and is_kept and not self._has_new_path(copy) and not self._is_deleted(copy, later):
                found.setdefault(Place(guard.source, guard.node), set()).update(self._models_in(copy))
        for guard, names in found.items():
            finding = Finding(
                "stale-copy",
                f"This skips the copy of {listing(names)} once the file is there. The file outlasts an "
                "update of the app, so users keep the model of their first install.",
                "Copy the asset at each start, or copy it into codeCacheDir, which Android empties at each "
                "update. Comparing sizes does not do: new weights make a file of the same size.",
                "warning",
            )
            yield at(guard.source.path, line_of(guard.node), finding)

    @cached_property
    def _copies(self) -> list[_Copy]:
        """The writes in a function that opens an asset, or that is called from one."""
        found = []
        for write in (each for each in self._writes if each.is_certain):
            for route in self._flow.routes(write.place):
                in_route = write._replace(place=route)
                for level in route.with_callers():
                    function = function_of(level.node)
                    own = [each for each in self._openings if function_of(each[0].node) == function]
                    for opening, name in own:
                        names, paths = self._flow.texts(level.at(name.node)), self._paths.changed_by(in_route)
                        found.append(_Copy(level.at(opening.node), in_route, names, paths))
                    if own:
                        break
        return found

    def _models_in(self, copy: _Copy) -> list[str]:
        """The names of those that it copies, among the models and tokenizers that the app loads."""
        if copy.asset_names:
            files = {self._asset_like(path) for path in self._loaded_paths}
            files.update(*(each.asset_names for each in self._loads.all.values()))
            names = [each for each in copy.asset_names if is_model_name(each) or each in files]
            # A function may copy several assets, each to a file of its own name.
            named_after = {self._asset_like(path) for path in copy.destinations}
            return [each for each in names if each in named_after or None in named_after or each not in files]
        is_raw = "openRawResource" in text_of(copy.opening.node)
        return [
            PurePosixPath(path).name
            for path in self._loaded_paths
            if any(may_be_same(each, path) and not is_unknown(each) for each in copy.destinations)
            if self._asset_like(path) or (is_raw and path in copy.destinations and ANY not in path)
        ]

    @cached_property
    def _loaded_paths(self) -> list[str]:
        return [path for each in self._loaded for path in self._paths.of(each)]

    def _is_copy(self, file: Place) -> bool:
        """Whether it is a file that the code makes from an asset, or the folder of one."""
        paths = [each for each in self._paths.of(file) if not is_unknown(each)]
        return any(
            any(
                may_hold(path, other)
                for path in paths
                for other in each.destinations
                if not is_unknown(other)
            )
            or self._is_operand(file, each.write)
            for each in self._copies
        )

    def _is_operand(self, file: Place, change: Change) -> bool:
        """For a file whose path is unknown, by where the two values come from."""
        ends = {each.node for operand in self._paths.operands(change) for each in self._flow.ends(operand)}
        return any(each.node in ends for each in self._flow.ends(file))

    def _has_new_path(self, copy: _Copy) -> bool:
        for operand in self._paths.operands(copy.write):
            for place in self._flow.origins(operand, derived=True):
                name = self._flow.member_at(place)[0]
                words = re.findall(r"\$\w+", name) if place.node.type == "string_literal" else [name]
                if any(
                    word.lstrip("$").isidentifier() and _CHANGES_WITH_UPDATES.search(word) for word in words
                ):
                    return True
        return False

    def _is_deleted(self, copy: _Copy, later: Start) -> bool:
        """Whether the code may delete a whole copy, as it may when it finds that the app was updated."""
        for deletion in self._paths.deletions:
            place = deletion.place
            is_cleanup = any(each.type in CATCHES for each in ancestors(place.node))
            if is_cleanup or self._is_dead(place) or later.skipped_at(place):
                continue
            is_for_updates = _CHANGES_WITH_UPDATES.search(text_of(function_of(place.node)))
            paths = (
                each for each in self._paths.changed_by(deletion) if is_for_updates or not is_unknown(each)
            )
            if any(may_hold(path, each) for path in paths for each in copy.destinations):
                return True
            if any(self._is_operand(each, copy.write) for each in self._paths.operands(deletion)):
                return True
        return False


def _are_alike(first: _Copy, second: _Copy) -> bool:
    has_same_asset = not (first.asset_names and second.asset_names) or {*first.asset_names} & {
        *second.asset_names
    }
    return bool(has_same_asset) and any(
        may_be_same(a, b) for a in first.destinations for b in second.destinations
    )
