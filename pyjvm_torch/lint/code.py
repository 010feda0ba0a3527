"""Faults in how an app's code opens its assets and loads its models."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterator
from pathlib import Path

from pyjvm_torch.findings import Finding
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.llm import LanguageModels
from pyjvm_torch.lint.loads import Loads, is_model_name
from pyjvm_torch.lint.report import CheckReport, at, unread
from pyjvm_torch.llm.bundle import is_tokenizer, is_weights
from pyjvm_torch.project import frameworks
from pyjvm_torch.project.calls import SourceCall
from pyjvm_torch.project.flow import SourcePlace
from pyjvm_torch.project.packing import Packing
from pyjvm_torch.project.source import Source, line_of


def check(app: Contents, loads: Loads) -> Iterator[CheckReport]:
    yield from _missing_assets(app, loads)
    yield from _in_downloaded_pack(app, loads)
    for source, call in loads.openings:
        if call.name == "openFd":
            yield from _compressed(app, source, call)
    for path in LanguageModels(app).paths:
        yield from _no_file(app, path, "LlmModule", line_of(path.node))
    for load in loads.all.values():
        if load.call.name == "load":
            yield from _no_file(app, load.argument, "load", line_of(load.call.node))
        if load.is_unread:
            cause = "This loads an asset whose name could not be worked out, so it may not be there."
            yield unread(load.source.path, line_of(load.call.node), cause, "Test this load with pytest.")


def wanted_assets(app: Contents, loads: Loads) -> dict[str, tuple[Source, int]]:
    """The names that the app must have among its assets, each with a line that opens it."""
    wanted: dict[str, tuple[Source, int]] = {}
    for source, call in loads.openings:
        opened = app.flow.texts(SourcePlace(source, call.arguments[0]))
        needed = (each for each in opened if is_model_name(each) or _left_out(app, each))
        wanted |= dict.fromkeys(needed, (source, line_of(call.node)))
    for load in loads.all.values():
        # Among several names, one that is not a model's may be a placeholder.
        names = filter(is_model_name if load.files else bool, load.asset_names)
        wanted |= dict.fromkeys(names, (load.source, line_of(load.call.node)))
    for path in LanguageModels(app).paths:
        copied = [name for each in loads.copied_to(path) for name in app.flow.texts(each) if name]
        # The code may copy a whole folder, or try several names.
        if not any(
            f"{asset}/".startswith(f"{name.rstrip('/')}/") for asset in app.assets.values() for name in copied
        ):
            wanted |= dict.fromkeys(copied, (path.source, line_of(path.node)))
    return wanted


def _missing_assets(app: Contents, loads: Loads) -> Iterator[CheckReport]:
    for name, (source, opened_at) in wanted_assets(app, loads).items():
        if name not in app.assets.values():
            yield at(source.path, opened_at, _left_out(app, name) or _missing_model(app, name), name)
    for file, path, line in (*frameworks.bundled(app.app), *frameworks.named_in_dart(app.app)):
        if is_model_name(file.name) and file not in app.assets:
            name = Path(os.path.relpath(file, app.app.root.absolute() / "..")).as_posix()
            yield at(path, line, _missing_model(app, name))


def _in_downloaded_pack(app: Contents, loads: Loads) -> Iterator[CheckReport]:
    """Google Play stores such an asset pack as files, which AssetManager does not see."""
    folders = [
        folder
        for module in app.modules
        if module.value("deliveryType", "deliveryType.set") in ("on-demand", "fast-follow")
        for folder in module.folders("assets", ["main"])
    ]
    if not folders:
        return
    installed = {name for file, name in app.assets.items() if not any(map(file.is_relative_to, folders))}
    downloaded = set(filter(is_model_name, app.assets.values())) - installed
    opened = [SourcePlace(source, call.arguments[0]) for source, call in loads.openings]
    opened += [load.argument for load in loads.all.values() if load.call.name != "load"]
    for place in opened:
        for name in sorted(downloaded.intersection(app.flow.texts(place))):
            finding = Finding(
                "missing-model",
                f"The code opens {name} as an asset, but its asset pack is downloaded after the install.",
                "Load it from the folder that AssetPackManager.getPackLocation gives, or set the pack's "
                "deliveryType to install-time.",
                fails_at="load",
            )
            yield at(place.source.path, line_of(place.node), finding, name)


def _left_out(app: Contents, name: str) -> Finding | None:
    """For a file that is among the assets, and that the build does not pack under its name."""
    for folder, packing in app.asset_folders.items():
        if (packed := packing.packed_name(name)) != name and os.path.isfile(folder / name):  # noqa: PTH113
            pattern = packing.pattern_against(name)
            what = f"unpacks as {packed}" if packed else f"leaves out by its pattern {pattern}"
            fix = f"Open {packed}." if packed else "Rename it, or set ignoreAssetsPattern."
            code = "missing-model" if is_model_name(packed or name.rstrip("~")) else "missing-asset"
            return Finding(code, f"The code opens {name}, which the build {what}.", fix, fails_at="load")
    return None


def _missing_model(app: Contents, name: str) -> Finding:
    nearest = difflib.get_close_matches(name, app.assets.values(), 1)
    is_sure = not any(each.what == "assets" for module in app.modules for each in module.unread)
    return Finding(
        "missing-asset" if is_tokenizer(Path(name)) or is_weights(Path(name)) else "missing-model",
        f"The code loads {name}, and the app has no such asset.",
        "Add it to the assets, or fetch it before this check if the build downloads it."
        + (f" The nearest name is {nearest[0]}." if nearest else ""),
        "error" if is_sure else "warning",
        "load",
    )


def _no_file(app: Contents, argument: SourcePlace, loader: str, line: int) -> Iterator[CheckReport]:
    paths = list(filter(None, app.flow.texts(argument)))
    if paths and app.flow.is_constant(argument) and not any(map(_may_be_a_file, paths)):
        finding = Finding(
            "asset-as-file",
            f"The code gives {paths[0]} to `{loader}`, which takes the path of a file. An asset is not one.",
            "Copy the asset into the app's files folder, and give that file's absolute path.",
            fails_at="load",
        )
        yield at(argument.source.path, line, finding, offset=argument.node.start_byte)


def _may_be_a_file(path: str) -> bool:
    """An app's working folder is the root."""
    return path.startswith(("/", "sdcard/", "data/local/", "storage/")) and "/android_asset/" not in path


def _compressed(app: Contents, source: Source, call: SourceCall) -> Iterator[CheckReport]:
    names = (
        each for each in app.flow.texts(SourcePlace(source, call.arguments[0])) if each in app.assets.values()
    )
    if name := next(filter(Packing.of(app.app).is_compressed, names), None):
        is_listed_in_full = not any(each.what == "noCompress" for each in app.app.unread)
        finding = Finding(
            "compressed-asset",
            f"The code calls openFd for {name}, which the build compresses.",
            f'Add "{Path(name).suffix or name}" to androidResources.noCompress, or read it with `open`.',
            "error" if is_listed_in_full else "warning",
            "load",
            "This file can not be opened as a file descriptor; it is probably compressed",
        )
        yield at(source.path, line_of(call.node), finding, name, call.callee.start_byte)
