"""Which models an app's code loads, and where it calls them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from pyjvm_torch.lint.contents import MODEL_SUFFIXES, Contents
from pyjvm_torch.project import frameworks
from pyjvm_torch.project.calls import SourceCall, ancestors, call_at
from pyjvm_torch.project.flow import SourcePlace
from pyjvm_torch.project.source import Source, text_of

# Which argument names the model.
LOADERS = {
    "org.pytorch.Module.load": 0,
    "org.pytorch.LiteModuleLoader.load": 0,
    "org.pytorch.LiteModuleLoader.loadModuleFromAsset": 1,
    "org.pytorch.PyTorchAndroid.loadModuleFromAsset": 1,
    "org.pytorch.LitePyTorchAndroid.loadModuleFromAsset": 1,
    "org.pytorch.executorch.Module.load": 0,
}


class Load(NamedTuple):
    source: Source
    call: SourceCall
    # The one that names the model.
    argument: SourcePlace
    # The names that it opens as assets, and the app's files that it may load.
    asset_names: list[str]
    files: list[Path]
    # Whether it can load no other asset.
    is_exact: bool
    # Whether it opens an asset of which nothing is known.
    is_unread: bool


class Loads:
    def __init__(self, app: Contents) -> None:
        self._app = app
        self._flow = app.flow

    @cached_property
    def all(self) -> dict[Node, Load]:
        found = {}
        for source in self._app.pytorch_sources:
            calls = {call.callee.end_byte: call for call in self._flow.calls_in(source)}
            for mention in source.mentioned:
                call = calls.get(mention.tokens[-1].end)
                for index in (LOADERS[name] for name in source.meanings(mention.parts) if name in LOADERS):
                    if call and index < len(call.arguments):
                        found[call.node] = self._load(call, SourcePlace(source, call.arguments[index]))
        return found

    @property
    def files(self) -> list[Path]:
        return [file for load in self.all.values() for file in load.files]

    @cached_property
    def openings(self) -> list[tuple[Source, SourceCall]]:
        """Each call that opens an asset."""
        sources = (each for each in self._app.sources if "open" in each.text and "sset" in each.text)
        return [(source, call) for source in sources for call in self._asset_openings(source)]

    @property
    def unused(self) -> set[Path]:
        """The models that no code loads or names. Empty unless every load is known."""
        is_known = self.all and all(load.files and load.is_exact for load in self.all.values())
        # ExecuTorch's extensions have loaders of their own.
        has_others = any("executorch.extension" in each.text for each in self._app.pytorch_sources)
        assets = self._app.assets.items() if is_known and not has_others and self.sees_all_code else ()
        return {file for file, name in assets if is_model_name(name) and not self._is_named(file)}

    @cached_property
    def sees_all_code(self) -> bool:
        app = self._app
        return app.app.is_application and not (
            frameworks.framework_of(app.app)
            or app.unreadable
            or any(each.what == "java" for module in app.modules for each in module.unread)
            or any(not each.is_parsed for each in app.pytorch_sources)
        )

    def _is_named(self, file: Path) -> bool:
        """In a string, as for a loader that we do not know. A comment does not count."""
        stem = file.name.partition(".")[0]
        strings = (
            text_of(node).strip('"')
            for source in self._app.sources
            if stem in source.text
            for node in source.nodes("string_literal")
        )
        return any(each.rpartition("/")[2] in (stem, file.stem, file.name) for each in strings)

    def at(self, route: SourcePlace) -> Load:
        """One of the loads, with only what it loads when it is reached by this chain of calls."""
        load = self.all[route.node]
        return self._load(load.call, route.at(load.argument.node))

    def _load(self, call: SourceCall, argument: SourcePlace) -> Load:
        places = self._flow.origins(argument, derived=True)
        opened = self.copied_to(argument) if call.name == "load" else [argument]
        names = [name for each in opened for name in self._flow.texts(each)]
        files = [file for file, name in self._app.assets.items() if name in names]
        is_nameless = bool(opened and not names)
        if not names:
            # The file was copied elsewhere, most likely under its own name.
            words = {text.rpartition("/")[2] for each in places for text in self._flow.texts(each)}
            words |= {text_of(each.node) for each in places}
            files = [file for file, name in self._app.assets.items() if words & {name, file.name}]
            opened = [SourcePlace(user, each.arguments[0]) for user, each in self.openings]
        is_exact = all(map(self._flow.is_constant, opened))
        names = list(dict.fromkeys(names))
        return Load(argument.source, call, argument, names, files, is_exact, is_nameless and not files)

    def copied_to(self, path: SourcePlace) -> list[SourcePlace]:
        """The names of the assets that the code copies to get this path."""
        return [name for each in self._flow.origins(path, derived=True) for name in self._copied(each)]

    def _copied(self, place: SourcePlace) -> Iterator[SourcePlace]:
        """The names of the assets that a call such as ``assetFilePath(context, "model.ptl")`` opens."""
        functions = list(self._flow.functions_called(place))
        for function in functions:
            for call in self._asset_openings(function.source):
                if function.node in ancestors(call.node):
                    yield function.at(call.arguments[0])
        call_here = call_at(place.node)
        if call_here and not functions and "asset" in call_here.name.lower():
            yield from islice(filter(self._flow.texts, map(place.at, call_here.arguments)), 1)

    def _asset_openings(self, source: Source) -> Iterator[SourceCall]:
        for call in self._flow.calls_in(source):
            if call.name in ("open", "openFd") and call.receiver and call.arguments:
                origins = self._flow.origins(SourcePlace(source, call.receiver))
                if any("asset" in text_of(each.node).lower() for each in origins):
                    yield call

    def calls_on_models(self, source: Source) -> Iterator[tuple[SourceCall, list[Load]]]:
        """Each call that runs a model, with the loads that its module may come from."""
        for call in self._flow.calls_in(source):
            if call.receiver and call.name in ("forward", "runMethod", "execute"):
                origins = self._flow.origins(SourcePlace(source, call.receiver))
                if found := [self.all[each.node] for each in origins if each.node in self.all]:
                    yield call, found


def is_model_name(name: str) -> bool:
    return Path(name).suffix.lower() in MODEL_SUFFIXES
