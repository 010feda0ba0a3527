"""An app's language models: which tokenizer and weights go with each, and how the code sets it up."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from pyjvm_torch.findings import Finding, Refusal
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.report import CheckReport, at
from pyjvm_torch.llm.bundle import (
    holds_language_model,
    is_tokenizer,
    is_weights,
    only_tokenizer,
    weights_among,
)
from pyjvm_torch.llm.findings import check_language_model
from pyjvm_torch.project.calls import SourceCall, call_at
from pyjvm_torch.project.flow import SourcePlace
from pyjvm_torch.project.source import Source, line_of, text_of
from pyjvm_torch.pte import read_program
from pyjvm_torch.targets import Family, Target


class _Setup(NamedTuple):
    """The arguments with which some code creates an LlmModule."""

    source: Source
    model: list[Node]
    tokenizer: list[Node]
    weights: list[Node]


class LanguageModels:
    def __init__(self, app: Contents, loaded_by_module: Collection[Path] = ()) -> None:
        self._app = app
        self._loaded_by_module = loaded_by_module
        self._sources = [each for each in app.pytorch_sources if "Llm" in each.text]

    def includes(self, path: Path) -> bool:
        """Whether the code gives this asset to LlmModule, or it is a language model that no Module loads."""
        return bool(self._setups_of(path)) or (
            path not in self._loaded_by_module and holds_language_model(path)
        )

    @property
    def paths(self) -> list[SourcePlace]:
        """Each argument that names a file for LlmModule."""
        return [
            SourcePlace(each.source, node)
            for each in self._setups
            for node in (*each.model, *each.tokenizer, *each.weights)
        ]

    def check_file(self, path: Path, target: Target) -> list[Finding]:
        try:
            program = read_program(path)
        except Refusal as refusal:
            return refusal.findings
        assets = list(self._app.assets)
        setups = self._setups_of(path)
        named = [file for each in setups for file in self._assets(each.source, each.tokenizer)]
        # Where the code may mean several of one name, each model has the one in its own folder.
        tokenizers: list[Path | None] = [
            file for file in named if file.parent == path.parent or path.with_name(file.name) not in named
        ]
        beside = only_tokenizer(each for each in assets if each.parent == path.parent)
        # Weights that the app ships are no use if the code does not pass them on.
        weights = (
            [] if setups and not any(each.weights for each in setups) else weights_among(assets, program)
        )
        code = "".join(source.text for source in self._app.sources)
        findings = (
            finding
            for tokenizer in tokenizers or [beside or only_tokenizer(assets)]
            for finding in check_language_model(program, tokenizer, weights, target, code)
        )
        return list(dict.fromkeys(findings))

    def check_code(self, targets: Collection[Target]) -> Iterator[CheckReport]:
        for setup in self._setups:
            if self._is_swapped(setup):
                cause = "LlmModule gets the tokenizer as its model, and the model as its tokenizer."
                finding = Finding("llm-swapped-paths", cause, "Swap the two paths.", fails_at="load")
                yield at(setup.source.path, line_of(setup.model[0]), finding)
            for empty in (each for each in setup.weights if text_of(each) == '""'):
                cause = 'This data path is "", which a phone opens as a file.'
                fix = (
                    "Give the path of the model's .ptd file. Without one, use dataPath(null) or no data path."
                )
                yield at(
                    setup.source.path, line_of(empty), Finding("llm-data-path", cause, fix, fails_at="load")
                )
        has_empty_default = any(
            each.older_than("1.5.1") for each in targets if each.family is Family.EXECUTORCH
        )
        for source, chain in self._built("LlmModuleConfig"):
            if has_empty_default and "dataPath" not in chain:
                cause = 'This LlmModuleConfig keeps the default data path, "", which a phone opens as a file.'
                fix = "Add .dataPath(null), or the path of the model's .ptd file."
                finding = Finding("llm-data-path", cause, fix, fails_at="load")
                yield at(source.path, line_of(chain["build"].callee), finding)
        for source, chain in self._built("LlmGenerationConfig"):
            for name in (name for name in ("maxNewTokens", "warming") if name in chain):
                fix = "Leave it out. To limit a reply, set seqLen or call stop."
                finding = Finding("llm-ignored-setting", f"LlmModule ignores {name}.", fix, "warning")
                yield at(source.path, line_of(chain[name].callee), finding)

    def _is_swapped(self, setup: _Setup) -> bool:
        """By the names alone, since the files are often on the device and not in the app."""
        as_model, as_tokenizer = (
            [Path(text) for text in self._texts(setup.source, each)]
            for each in (setup.model, setup.tokenizer)
        )
        return (
            any(map(is_tokenizer, as_model))
            and all(each.suffix.lower() != ".pte" for each in as_model)
            and any(each.suffix.lower() == ".pte" for each in as_tokenizer)
        )

    def _setups_of(self, path: Path) -> list[_Setup]:
        return [each for each in self._setups if path in self._assets(each.source, each.model)]

    @cached_property
    def _setups(self) -> list[_Setup]:
        found = []
        for source in self._sources:
            for call in self._app.flow.calls_in(source):
                if call.name == "LlmModule" and len(call.arguments) >= 3:
                    # Most constructors take the model's type first.
                    has_type = len(call.arguments) > 4 or self._is_number(source, call.arguments[0])
                    model, tokenizer, _, *rest = [*call.arguments[has_type:], call.node][:4]
                    weights = [each for each in rest if each != call.node and text_of(each) != "null"]
                    found.append(_Setup(source, [model], [tokenizer], weights))
        for source, chain in self._built("LlmModuleConfig"):
            model_path, tokenizer_path, data_path = (
                [each for each in chain[name].arguments if text_of(each) != "null"] if name in chain else []
                for name in ("modulePath", "tokenizerPath", "dataPath")
            )
            found.append(_Setup(source, model_path, tokenizer_path, data_path))
        return found

    def _is_number(self, source: Source, argument: Node) -> bool:
        texts = (text_of(each.node) for each in self._app.flow.origins(SourcePlace(source, argument)))
        return any(text.isdigit() or "MODEL_TYPE" in text for text in texts)

    def _built(self, config: str) -> Iterator[tuple[Source, dict[str, SourceCall]]]:
        """The calls, by name, of each expression that runs from ``config.create()`` to ``build()``."""
        for source in self._sources:
            for last in (each for each in self._app.flow.calls_in(source) if each.name == "build"):
                chain = [last]
                while (receiver := chain[-1].receiver) and (earlier := call_at(receiver)):
                    chain.append(earlier)
                calls = {each.name: each for each in chain}
                # A block may hold any of the settings.
                is_plain = calls.keys().isdisjoint({"apply", "also", "let", "run"})
                if (
                    is_plain
                    and chain[-1].name == "create"
                    and receiver
                    and text_of(receiver).endswith(config)
                ):
                    yield source, calls

    def _texts(self, source: Source, arguments: list[Node]) -> set[str]:
        flow = self._app.flow
        places = [
            place for each in arguments for place in flow.origins(SourcePlace(source, each), derived=True)
        ]
        return {text for place in places for text in flow.texts(place)}

    def _assets(self, source: Source, arguments: list[Node]) -> list[Path]:
        """Those that a path may be a copy of, which is most likely under the asset's own name."""
        texts = self._texts(source, arguments)
        assets = {path: name for path, name in self._app.assets.items() if not is_weights(path)}
        exact = [path for path, name in assets.items() if name in texts]
        names = {text.rpartition("/")[2] for text in texts}.difference(path.name for path in exact)
        return exact + [path for path in assets if path.name in names]
