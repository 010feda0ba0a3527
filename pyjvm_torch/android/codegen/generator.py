"""Decides which files an app needs in order to test its models on a device."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pyjvm_torch import files
from pyjvm_torch.android.codegen import text
from pyjvm_torch.android.codegen.app import KEEP_RULES, App
from pyjvm_torch.android.codegen.golden_reader import reader_sources
from pyjvm_torch.android.codegen.llm_replay import DEVICE_FOLDER, RepliesTest
from pyjvm_torch.android.codegen.shipped_assets import ShippedAsset
from pyjvm_torch.android.codegen.wrapper import wrapper_source
from pyjvm_torch.android.codegen.written import Action, Change, Output, WrittenFiles
from pyjvm_torch.errors import Error, UsageError
from pyjvm_torch.golden import golden_path
from pyjvm_torch.golden.paths import beside
from pyjvm_torch.javagen import java_string
from pyjvm_torch.llm.replies import Replies
from pyjvm_torch.project.device_tests import device_tests_of
from pyjvm_torch.pte import read_program
from pyjvm_torch.ptl import read_model
from pyjvm_torch.targets import Family, Target
from pyjvm_torch.toolchain.executorch_api import for_release

_TEST_SOURCES = "src/androidTest/java"
_GOLDEN_TESTS = ("GoldenTest.java", "GoldenTest.kt")
_SUPPORT, _SUITE = "the support files", "the suite"


class Generator:
    """Choices that are None stay as the last run had them, so a later run needs no flags."""

    def __init__(self, app: App, written: WrittenFiles, target: Target, package: str | None) -> None:
        self._app = app
        self.shipped = app.shipped_assets()
        self._target = target
        self._is_executorch = target.family is Family.EXECUTORCH
        self._options = written.options
        self._written = written.files
        self._options.setdefault("models", {})
        self._options["target"] = str(target)
        chosen = package or self._options.get("package") or app.package or text.DEFAULT_PACKAGE
        self._package = self._options["package"] = text.checked_package(str(chosen))
        self._outputs: dict[str, Output] = {}
        self.in_use: set[str] = set()
        self.notes: list[str] = []
        # Each path on the device that a test reads, with the file that goes there.
        self.pushes: dict[str, Path] = {}

    def outputs(self) -> list[Output]:
        sources = {name: source for each in self._targets() for name, source in _support_sources(each)}
        support = [Output(KEEP_RULES, text.fill(KEEP_RULES), _SUPPORT)]
        support += [Output(name, source, _SUPPORT) for name, source in sources.items()]
        scaffold = [
            output
            for output in self._app.scaffold(self._target, self._package)
            if self._app.is_new
            or (output.name in self._written and (self._app.folder / output.name).exists())
        ]
        return [*scaffold, *support, *self._outputs.values()]

    def tests_without_model(self) -> dict[Path, str]:
        """The earlier tests whose model was deleted or renamed, each with the asset that it loads."""
        tests = {test: self._place_of(owner) for test, owner in self._earlier_tests().items()}
        return {
            test: asset
            for test, (asset, source_set) in tests.items()
            if not self.shipped.has(asset, source_set)
            and not (self._app.folder / _test_assets(source_set) / asset).is_file()
        }

    def check_variants(self, changes: Sequence[Change]) -> None:
        """Refuse a golden that some variant's test would read in place of its model's own."""
        from pyjvm_torch.golden import Golden

        for (golden, model), variant in self._other_goldens(changes).items():
            if Golden.read(golden).model_sha256 != files.sha256(model):
                raise Error(
                    f"The test of the variant {variant} would read {golden}, "
                    f"which is not the golden of {model}.",
                    "Delete that golden if it is left over, or export the model again.",
                )

    def _other_goldens(self, changes: Sequence[Change]) -> dict[tuple[Path, Path], str]:
        """Each golden that wins over this run's, and its model, with the first variant that has both."""
        removed = {name for action, name in changes if action is Action.REMOVE}
        current = {output.name for output in self._outputs.values()} | self.in_use
        found: dict[tuple[Path, Path], str] = {}
        for asset in sorted({self._place_of(owner)[0] for owner in self._owners() - {_SUITE}}):
            for model, source_sets in self.shipped.by_variant(asset):
                names = (f"{_test_assets(each)}/{beside(asset).as_posix()}" for each in source_sets)
                winners = itertools.takewhile(lambda each: each not in current, names)
                paths = (self._app.folder / name for name in winners if name not in removed)
                if golden := next(filter(Path.is_file, paths), None):
                    found.setdefault((golden, model), source_sets[0])
        return found

    def add_model(
        self, model: Path, golden: Path | None, *, kotlin: bool | None, wrapper: bool | None
    ) -> None:
        copies: list[ShippedAsset | None] = [*self.shipped.copies_of(model)]
        for shipped in copies or [None]:
            self._add_model(model, golden, shipped, kotlin, wrapper)
            # All the copies have one name, so one class loads them.
            wrapper = None

    def _add_model(
        self,
        model: Path,
        golden: Path | None,
        shipped: ShippedAsset | None,
        kotlin: bool | None,
        wrapper: bool | None,
    ) -> None:
        asset = shipped.name if shipped else self._test_asset_name(model)
        source_set = shipped.source_set if shipped else "main"
        golden_asset = beside(asset).as_posix()
        golden_file = f"{_test_assets(source_set)}/{golden_asset}"
        found = self._golden(model, golden, [golden_file, f"{_test_assets()}/{golden_asset}"])
        if shipped and isinstance(found, Path) and self.shipped.includes(found):
            self.notes.append(f"{found} is packed into the app. Move it to {golden_file}.")

        owner = self._owner(model, asset, source_set)
        self._refuse_to_share(golden_file, owner)
        chosen = self._options["models"].setdefault(owner, {})
        chosen["asset"] = asset
        chosen.pop("source_set", None)
        if source_set != "main":
            chosen["source_set"] = source_set
        chosen |= {
            key: value for key, value in (("kotlin", kotlin), ("wrapper", wrapper)) if value is not None
        }
        name = chosen["class"] = text.pascal_case(str(chosen.get("class", ""))) or self._class_name(model)
        if not shipped:
            self._add_asset(f"{_test_assets()}/{asset}", model, owner)
        self._add_asset(golden_file, found, owner)
        self._add(
            self._test(f"{name}GoldenTest", asset, golden_asset, owner, shipped, chosen.get("kotlin", False))
        )
        if chosen.get("wrapper"):
            source = self._wrapper(model, f"{name}Module", asset)
            self._add(Output(self._source_name("src/main/java", f"{name}Module.java"), source, owner))

    def add_language_model(self, replies: Replies, folder: str | None, *, kotlin: bool | None) -> None:
        model = replies.bundle.model
        chosen = self._options["models"].setdefault(model.name, {})
        chosen |= {key: value for key, value in (("kotlin", kotlin), ("folder", folder)) if value is not None}
        name = chosen["class"] = text.pascal_case(str(chosen.get("class", ""))) or self._class_name(model)
        test = RepliesTest(replies, str(chosen.get("folder", DEVICE_FOLDER)))
        for place, file in test.pushes.items():
            if not file.samefile(self.pushes.setdefault(place, file)):
                raise UsageError(f"Two files need the path {place}.", "Give each model its --device-folder.")
        kotlin = bool(chosen.get("kotlin"))
        source = test.source(self._package, f"{name}RepliesTest", self._target, kotlin=kotlin)
        file_name = f"{name}RepliesTest.{'kt' if kotlin else 'java'}"
        self._add(Output(self._source_name(_TEST_SOURCES, file_name), source, model.name))

    def _wrapper(self, model: Path, name: str, asset: str) -> str:
        if not self._is_executorch:
            return wrapper_source(read_model(model), self._target, self._package, name, asset)
        from pyjvm_torch.android.codegen.flat_wrapper import program_wrapper

        return program_wrapper(read_program(model), self._target, self._package, name, asset)

    def add_suite(self, catalogue: Path) -> None:
        for name, source in _copies(_java_in("suite"), self._target):
            if "LitePyTorchAndroid" in source and self._target.older_than("2.1.0"):
                continue
            if name.endswith("/AssetSource.java"):
                source = text.fill("AssetSource.java")
            # With this runner the suite also runs under Robolectric, just as it is.
            runner = "@org.junit.runner.RunWith(androidx.test.ext.junit.runners.AndroidJUnit4.class)"
            if "@Test" in source and "@RunWith" not in source:
                source = re.sub(r"^(?=public (final )?class)", f"{runner}\n", source, flags=re.MULTILINE)
            self._add(Output(name, source, _SUITE))
        for model in sorted(catalogue.glob("*.ptl")):
            for file in (model, golden_path(model)):
                self._add_asset(f"{_test_assets()}/{file.name}", file, _SUITE)

    def _targets(self) -> list[Target]:
        """This run's, after the app's other library if an earlier test still needs that."""
        has_others = any(
            (b"ExecuTorchGolden" in test.read_bytes()) != self._is_executorch
            for test in self._earlier_tests()
        )
        if not has_others:
            return [self._target]
        executorch, mobile = self._app.targets()
        others = mobile if self._is_executorch else executorch
        return [*others[:1], self._target]

    def _earlier_tests(self) -> dict[Path, str]:
        """The golden tests of the models that this run does not name, each with its owner."""
        others = self._options["models"].keys() - self._owners()
        return {
            test: entry["owner"]
            for name, entry in self._written.items()
            if entry["owner"] in others
            and name.endswith(_GOLDEN_TESTS)
            and (test := self._app.folder / name).is_file()
        }

    def _owners(self) -> set[str]:
        """Those that this run has added so far."""
        return {output.owner for output in self._outputs.values()}

    def _place_of(self, owner: str) -> tuple[str, str]:
        """The asset name and the source set that the last run recorded for a model."""
        chosen = self._options["models"][owner]
        return str(chosen.get("asset", owner)), str(chosen.get("source_set", "main"))

    def _owner(self, model: Path, asset: str, source_set: str) -> str:
        """A model's key in pyjvm-torch.json, which it keeps if the app comes to ship it, or moves it."""
        models = self._options["models"]
        places = {owner: self._place_of(owner) for owner in models}
        same = [owner for owner, place in places.items() if place == (asset, source_set)]
        moved = [
            owner for owner, place in places.items() if place[0] == asset and not self.shipped.has(*place)
        ]
        if owners := same or moved:
            return str(owners[0])
        if f"{_test_assets()}/{model.name}" in self._written and model.name not in self._owners():
            return model.name
        return f"{source_set}:{asset}" if asset in models else asset

    def _refuse_to_share(self, golden_file: str, owner: str) -> None:
        """As model.pt and model.ptl would, when each is added by a run of its own."""
        other = self._written.get(golden_file, {}).get("owner", owner)
        for name, entry in self._written.items():
            is_its_test = entry["owner"] == other and name.endswith(_GOLDEN_TESTS)
            if other != owner and is_its_test and (self._app.folder / name).exists():
                raise UsageError(
                    f"Two models need the file {golden_file} ({other} and {owner}).",
                    f"Rename one, or delete {name} if {other} is no longer in use.",
                )

    def _test_asset_name(self, model: Path) -> str:
        folder = (self._app.folder / _test_assets()).resolve()
        if model.resolve().is_relative_to(folder):
            return model.resolve().relative_to(folder).as_posix()
        if self._app.packing.packed_name(model.name) != model.name:
            raise UsageError(
                f"Android's packager drops or renames an asset called {model.name}.", "Rename the model."
            )
        return model.name

    def _golden(self, model: Path, chosen: Path | None, in_app: list[str]) -> Path | bytes:
        """Its path, or its content if it is made from the golden of another file."""
        from pyjvm_torch.android.codegen import other_golden
        from pyjvm_torch.golden import Golden
        from pyjvm_torch.golden.vacuity import refuse_if_vacuous

        path = golden_path(model, chosen)
        if chosen is None:
            path = next(filter(Path.exists, [path, *map(self._app.folder.joinpath, in_app)]), path)
        is_others = self._is_executorch and other_golden.is_needed(model, path, is_named=chosen is not None)
        golden = other_golden.made_for(model, path) if is_others else Golden.for_model(model, path)
        refuse_if_vacuous(golden.calls, model, "android")
        if golden.source == "snapshot":
            self.notes.append(
                f"{path} is a snapshot: it shows that results are unchanged, not that they are right."
            )
        if is_others:
            self.notes.append(f"{model} gets the calls of {path}, with room for float16's rounding.")
        return golden.dumps() if is_others else path

    def _class_name(self, model: Path) -> str:
        name = text.class_name_for(model)
        # Without regard to case, as on the file systems of macOS and Windows.
        taken = {str(chosen.get("class")).lower() for chosen in self._options["models"].values()}
        candidates = itertools.chain([name], (f"{name}{number}" for number in itertools.count(2)))
        return next(candidate for candidate in candidates if candidate.lower() not in taken)

    def _test(
        self, name: str, asset: str, golden: str, owner: str, shipped: ShippedAsset | None, kotlin: bool
    ) -> Output:
        suffix, literal = ("kt", text.kotlin_string) if kotlin else ("java", java_string)
        loader = text.loader_class(self._target)
        classes, end = ({loader}, "") if kotlin else ({loader, "Module"}, ";")
        source = text.fill(
            f"GoldenTest.{suffix}",
            package=text.kotlin_package(self._package) if kotlin else self._package,
            name=name,
            model=literal(asset),
            golden=literal(golden),
            context="getTargetContext" if shipped else "getContext",
            loader=loader,
            loader_imports="\n".join(
                f"import {text.api_package(self._target)}.{each}{end}" for each in sorted(classes)
            ),
            prefix="ExecuTorch" if self._is_executorch else "",
        )
        tests = device_tests_of(shipped.source_set if shipped else "main")
        return Output(self._source_name(f"src/{tests}/java", f"{name}.{suffix}"), source, owner)

    def _source_name(self, source_set: str, file_name: str) -> str:
        return "/".join([source_set, *self._package.split("."), file_name])

    def _add_asset(self, name: str, file: Path | bytes, owner: str) -> None:
        if isinstance(file, Path) and (self._app.folder / name).resolve() == file.resolve():
            self.in_use.add(name)
        else:
            self._add(Output(name, file, owner))

    def _add(self, output: Output) -> None:
        first = self._outputs.setdefault(output.name.lower(), output)
        if first != output:
            raise UsageError(
                f"Two models need the file {output.name} ({first.owner} and {output.owner}).", "Rename one."
            )


def _test_assets(source_set: str = "main") -> str:
    return f"src/{device_tests_of(source_set)}/assets"


def _support_sources(target: Target) -> Iterator[tuple[str, str]]:
    unused = "CallTimes.java" if target.family is Family.EXECUTORCH else "ExecuTorchCallTimes.java"
    device = (each for each in _java_in("device") if each.name != unused)
    return _copies([*reader_sources(target.family), *device], target)


def _java_in(folder: str) -> list[Path]:
    return sorted((files.DATA / "java" / folder).rglob("*.java"))


def _copies(paths: list[Path], target: Target) -> Iterator[tuple[str, str]]:
    """The name in the app, and the text, of each of these files under our java/ folder."""
    for path in paths:
        _, *parts = path.relative_to(files.DATA / "java").parts
        yield "/".join([_TEST_SOURCES, *parts]), for_release(path.read_text(encoding="utf-8"), target)
