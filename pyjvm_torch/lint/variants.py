"""What one variant lacks, though the app as a whole has it: an asset, or the runtime."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

from pyjvm_torch.errors import UsageError
from pyjvm_torch.findings import Finding
from pyjvm_torch.lint.code import wanted_assets
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.loads import Loads
from pyjvm_torch.lint.report import CheckReport, at, unread
from pyjvm_torch.project.dependencies import Dependency
from pyjvm_torch.project.modules import GradleModule
from pyjvm_torch.project.runtimes import GROUP
from pyjvm_torch.project.source import Source

_MAX_VARIANTS = 32
# PyTorch's demo apps have packages of their own below org.pytorch.
_CLASS = re.compile(r"org\.pytorch\.([A-Z]|(executorch|torchvision)\b)")


class Selection:
    """The modules and dependencies that one variant of an app has."""

    def __init__(self, whole: Contents, variant: list[str]) -> None:
        # The source sets of each of its modules.
        self.sets = {whole.app: variant}
        named = {each.project.resolve() for each in whole.dependencies if each.project}
        while True:
            used = {each.project.resolve() for each in self.declared() if each.project}
            rest = (each for each in whole.modules if each not in self.sets)
            if not (added := [each for each in rest if each.folder.resolve() not in named - used]):
                break
            self.sets |= {each: _matching_sets(whole.app, each, variant) for each in added}

    def declared(self) -> Iterator[Dependency]:
        for module, sets in self.sets.items():
            left_out = module.others_than(sets)
            own = (each for each in module.dependencies if each.source_set not in left_out)
            yield from (each for each in own if each.ships or each.scope == "compileOnly")

    @property
    def may_have_runtime(self) -> bool:
        # A local file, or a dependency that only Gradle knows, may bring it too.
        return any(each.group == GROUP or each.files for each in self.declared()) or any(
            each.what == "dependency" for module in self.sets for each in module.unread
        )


def _matching_sets(app: GradleModule, library: GradleModule, variant: list[str]) -> list[str]:
    try:
        return library.variants[app.matching(library, variant).variant_name]
    except UsageError:
        return [*library.shipped_sets, *library.others_than(())]


class _Variant(Contents):
    def __init__(self, whole: Contents, name: str) -> None:
        self.name, self._whole = name, whole
        self.selection = Selection(whole, whole.app.variants[name])
        app, *libraries = self.selection.sets
        super().__init__([replace(app, variant_name=name), *libraries])
        self._left_out = {each.folder: each.others_than(sets) for each, sets in self.selection.sets.items()}

    @property
    def variants(self) -> list[list[str]]:
        return [self.app.variant]

    def sets_of(self, module: GradleModule) -> list[str]:
        return [name for name in module.shipped_sets if name not in self._left_out[module.folder]]

    @cached_property
    def sources(self) -> dict[Source, str]:
        paths = dict(self._source_files())
        return {source: paths[source.path] for source in self._whole.sources if source.path in paths}


def check(app: Contents, loads: Loads) -> Iterator[CheckReport]:
    names = _differing(app)
    # The check of the whole app reports these.
    reported = set(wanted_assets(app, loads)).difference(app.assets.values())
    # A filter is code, so the variant at fault may never be built.
    is_built = not any({"variantFilter", "beforeVariants"} & {*each.names} for each in app.app.statements)
    for variant in (_Variant(app, name) for name in islice(names, _MAX_VARIANTS)):
        for lacking, report in (*_missing_assets(app, variant), *_missing_runtime(app, variant)):
            if lacking not in reported:
                reported.add(lacking)
                doubted = [replace(each, severity="warning") for each in report.findings]
                yield report if is_built else replace(report, findings=doubted)
    if len(names) > _MAX_VARIANTS:
        cause = f"Of {len(names)} variants that differ, only {_MAX_VARIANTS} were checked for missing assets."
        yield unread(app.app.build_file, None, cause, "Check the APKs of the others.")


def _differing(app: Contents) -> list[str]:
    """One of each group of variants that have the same code, assets and libraries. None if all are alike."""
    parts = {each.source_set for each in app.dependencies if each.project or each.group == GROUP}
    for module in app.modules:
        sets = module.shipped_sets
        own = {name for name in sets for kind in ("java", "assets", "res") if module.folders(kind, [name])}
        if module is not app.app and own - {"main"}:
            return list(app.app.variants)
        parts |= own
    fields = {name for each in app.app.statements if "buildConfigField" in each.names for name in each.names}
    groups: dict[tuple[frozenset[str], frozenset[str]], str] = {}
    for name, sets in app.app.variants.items():
        # initWith copies a block's fields, but not its source set or its dependencies.
        key = frozenset(parts.intersection(sets)), frozenset(fields.intersection(app.app.blocks_of(sets)))
        groups.setdefault(key, name)
    return list(groups.values()) if len(groups) > 1 else []


def _missing_assets(app: Contents, variant: _Variant) -> Iterator[tuple[str, CheckReport]]:
    wanted = wanted_assets(variant, Loads(variant))
    for name, (source, line) in wanted.items():
        if name not in variant.assets.values():
            is_only_name = list(wanted.values()).count((source, line)) == 1
            finding = Finding(
                "missing-model",
                f"The code loads {name}, and the variant {variant.name} has no such asset.",
                "Put it in src/main/assets, or in a source set of each variant that loads it.",
                "error" if is_only_name and not _may_be_skipped(app, variant, source) else "warning",
                "load",
            )
            yield name, at(source.path, line, finding, name)


def _may_be_skipped(app: Contents, variant: _Variant, source: Source) -> bool:
    """Whether the variant may get its asset from the build, or may never reach that source's load."""
    is_shared = variant.sources[source] == "main" and set(app.sources.values()) != {"main"}
    switches = [f"BuildConfig.{name}" for name in ("DEBUG", "FLAVOR", "BUILD_TYPE")]
    fields = variant.app.build_config_fields.items()
    switches += [f"BuildConfig.{name}" for name, (kind, _) in fields if kind != "String"]
    return (
        is_shared
        or any(switch in each.text for each in variant.sources for switch in switches)
        or any(each.what == "assets" for module in app.modules for each in module.unread)
    )


def _missing_runtime(app: Contents, variant: _Variant) -> Iterator[tuple[str, CheckReport]]:
    for source in variant.pytorch_sources if app.runtimes and not variant.selection.may_have_runtime else ():
        for mention in (each for each in source.mentioned if _CLASS.match(".".join(each.parts))):
            dependency = app.runtimes[0].dependency
            finding = Finding(
                "missing-api",
                f"This uses {app.runtimes[0]}, which the variant {variant.name} does not depend on.",
                f"Depend on it in every variant ({dependency.path}:{dependency.line}), or move this file to "
                "the source set that has it.",
            )
            yield GROUP, at(source.path, mention.tokens[0].line, finding)
