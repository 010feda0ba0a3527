"""Lists all that must change in an app."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from pyjvm_torch.android.porting import offers
from pyjvm_torch.android.porting.calls import call_edits
from pyjvm_torch.android.porting.edits import Change, Edit, as_changes
from pyjvm_torch.android.porting.names import getter_edits, name_edits
from pyjvm_torch.android.porting.requirements import aar_of, abi_edits, level_edits
from pyjvm_torch.javagen import java_string
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.loads import Loads
from pyjvm_torch.lint.models import is_model
from pyjvm_torch.migration.signature import FlatMethod
from pyjvm_torch.project.modules import GradleModule
from pyjvm_torch.project.runtimes import GROUP
from pyjvm_torch.project.walk import read
from pyjvm_torch.targets import Target

_GENERATED = "// Written by `pyjvm-torch android"


def changes(
    app: Path,
    old: Path,
    new: Path,
    target: Target,
    *,
    methods: Mapping[str, FlatMethod],
    package: str | None = None,
) -> list[Change]:
    """``methods`` are those of the new model, and ``package`` is where the offered sources go."""
    shipped = offers.app_in(app)
    contents, package = shipped.with_tests(), offers.package_for(shipped, package)
    copies = offers.asset_names(shipped, old)
    renamed = dict.fromkeys((old.name, *(file.name for file in copies)), new.name)
    found = [change for module in contents.modules for change in _build_changes(module, target, renamed)]
    found += _asset_changes(shipped, copies, new)

    loads, edits = Loads(contents), defaultdict(list)
    makes_nhwc = any("CHANNELS_LAST" in source.text for source in contents.sources)
    for source in contents.sources:
        for place, edit in call_edits(source, contents.flow, loads, copies, methods, makes_nhwc):
            edits[place].append(edit)
    for source in contents.sources:
        if source.text.startswith(_GENERATED):
            again = (
                "Replace it with the one that --wrapper writes."
                if "--wrapper" in source.text[:80]
                else "Delete it, and run `pyjvm-torch android` for the new model."
            )
            if any(each in source.text for name in renamed for each in (name, java_string(name)[1:])):
                note = f"This was generated for the old model. {again}"
                found.append(Change(source.path, None, "", "", note))
        elif not source.package.startswith("pyjvm."):
            edits[source] += [*_renamings(source.text, renamed), *name_edits(source, contents.flow, package)]
            edits[source] += getter_edits(source, contents.flow, target)
            found += as_changes(source.path, source.text, edits[source])
            if edits[source] and not source.is_parsed:
                found.append(
                    Change(source.path, None, "", "", "This could be parsed only in part. Check its calls.")
                )
    return [*found, *(Change(path, None, "", "", why) for path, why in contents.unreadable.items())]


def _asset_changes(app: Contents, copies: Mapping[Path, str], new: Path) -> Iterator[Change]:
    for file in app.assets:
        if file in copies:
            yield Change(file, None, "", "", f"Take this out of the app, and put {new.name} in its place.")
        elif is_model(file) and file.suffix != ".pte":
            yield Change(
                file, None, "", "", "Migrate this too: the changes here take PyTorch Mobile out of the app."
            )


def _renamings(text: str, renamed: Mapping[str, str]) -> Iterator[Edit]:
    """The model's name, where it ends a string."""
    for old, new in renamed.items():
        escaped = re.sub(r"""(["'\\$])""", r"\\\1", new)
        for match in re.finditer(rb"""(?<=["'/])%s(?=\\?["'])""" % re.escape(old.encode()), text.encode()):
            yield Edit(match.start(), match.end(), escaped)


def _build_changes(module: GradleModule, target: Target, renamed: Mapping[str, str]) -> Iterator[Change]:
    aar = aar_of(target)
    found = [*_dependency_edits(module, target), *level_edits(module, aar), *abi_edits(module, aar)]
    for path in dict.fromkeys(each.path for each in module.statements):
        text = read(path)
        # A script's positions count characters.
        edits = [
            edit._replace(start=len(text[: edit.start].encode()), end=len(text[: edit.end].encode()))
            for place, edit in found
            if place == path
        ]
        yield from as_changes(path, text, [*edits, *_renamings(text, renamed)])


def _dependency_edits(module: GradleModule, target: Target) -> Iterator[tuple[Path, Edit]]:
    """One statement of each configuration brings ExecuTorch, and the others go."""
    statements = defaultdict(list)
    for each in sorted(module.dependencies, key=lambda each: "torchvision" in each.name):
        statements[each.path, each.span].append(each)
    replaced = set()
    for (path, (start, end)), listed in statements.items():
        if not (old := [each for each in listed if each.group == GROUP and "executorch" not in each.name]):
            continue
        is_first = (key := (old[0].configuration, old[0].branch)) not in replaced
        replaced.add(key)
        written = read(path)[start:end]
        if old != listed:
            note = f"Take PyTorch Mobile out of this list{f', and add {target.coordinate}' * is_first}."
            yield path, Edit(start, start, "", note)
        elif not is_first:
            yield path, Edit(start, end, "")
        elif written.count(f"{GROUP}:") == 1 and not set("{+") & set(written):
            yield path, Edit(start, end, re.sub(rf"""{GROUP}:[^"']*""", target.coordinate, written))
        else:
            head = re.sub(r"^add$", f'"{old[0].configuration}"', re.split(r"[ (]", written)[0])
            yield path, Edit(start, end, f'{head}("{target.coordinate}")')
