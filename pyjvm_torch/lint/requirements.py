"""Whether an app's build meets what its AARs and Google Play ask: ABIs, API levels and 16 KB pages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from pyjvm_torch.findings import Finding
from pyjvm_torch.lint import native
from pyjvm_torch.lint.aars import MOBILE_MIN_SDK, Aar, old_fbjni
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.report import CheckReport, at, unread
from pyjvm_torch.project import native_libraries
from pyjvm_torch.project.frameworks import framework_of
from pyjvm_torch.project.modules import GradleModule, api_level
from pyjvm_torch.project.script import Statement
from pyjvm_torch.project.values import is_known
from pyjvm_torch.project.walk import read

# None of these sets a minSdk.
_STANDARD_PLUGIN = re.compile(
    r"(com\.android|com\.google|org\.jetbrains|androidx|\$\{libs\.plugins\.android)\."
)


def check(app: Contents) -> Iterator[CheckReport]:
    # The image helpers stand for the same runtime again.
    firsts = {(each.path, each.family, bool(each.misaligned)): each for each in reversed(app.aars)}
    # A runtime from a repository brings an fbjni as well aligned as itself, and React Native its own.
    is_fbjni_own = not app.runtimes and framework_of(app.app) != "React Native"
    for aar in (*reversed(firsts.values()), *old_fbjni(app.dependencies if is_fbjni_own else [])):
        if aar.misaligned and (finding := _page_size(app.app, aar)):
            yield at(aar.dependency.path, aar.dependency.line, finding)
    found: dict[tuple[object, ...], CheckReport] = {}
    for aar in (each for each in app.aars if each.family):
        variants = _variants_with(aar, app.app)
        levels = (*_levels(app.app, aar, variants), *_library_levels(app, aar))
        for report in (*_abis(app.app, aar, variants), *levels):
            found.setdefault((report.path, report.line, report.findings[0].code), report)
    yield from found.values()


def _page_size(module: GradleModule, aar: Aar) -> Finding | None:
    values = [str(module.evaluator.value(each.arguments)) for each in module.level_setters("targetSdk")]
    highest = max(filter(None, map(api_level, values)), default=0)
    if highest < native.PLAY_SDK and not is_known(list(values)):
        doubt = "The app's targetSdk cannot be worked out without running Gradle."
    elif highest:
        return native.page_size(aar.misaligned, aar.family, highest)
    elif module.compile_sdk and module.is_application:
        doubt = f"The app sets no targetSdk, and Google Play takes none below {native.PLAY_SDK}."
    else:
        return None
    return native.page_size(aar.misaligned, aar.family, None, doubt)


def _variants_with(aar: Aar, app: GradleModule) -> list[list[str]]:
    """For each variant that ships the AAR, the blocks whose settings apply to it."""
    source_set = aar.dependency.source_set
    variants = [sets for sets in app.variants.values() if source_set in sets] or app.variants.values()
    return [app.blocks_of(sets) for sets in variants]


def _abis(app: GradleModule, aar: Aar, variants: list[list[str]]) -> Iterator[CheckReport]:
    if set(aar.abis) >= set(native_libraries.ABIS):
        return
    # Those of externalNativeBuild say what is compiled, and not what is packed.
    filters = [each for each in app.setters("abiFilters", "abiFilter") if "ndk" in each.names]
    lists = {
        block: _abis_of(app, [each for each in filters if block in each.names])
        for block in {block for blocks in variants for block in blocks}
    }
    # The filters of a variant's blocks add up.
    builds = [{abi: place for block in blocks for abi, place in lists[block].items()} for blocks in variants]
    for built in filter(None, [*builds, _split_abis(app, is_filtered=bool(filters))]):
        # No library has an ABI such as mips, so beside others it does no harm.
        is_served = not built.keys().isdisjoint(aar.abis)
        if lacking := [
            abi for abi in built if abi not in aar.abis and (abi in native_libraries.ABIS or not is_served)
        ]:
            fix = f"List only {' and '.join(aar.abis)}, in ndk.abiFilters and in splits.abi."
            place = built[lacking[0]]
            yield at(place.path, place.line, native.missing_abi(aar.name, aar.abis, lacking, fix))


def _abis_of(app: GradleModule, setters: list[Statement]) -> dict[str, Statement]:
    """Each with the statement that names it."""
    places = {abi: each for each in setters for abi in app.listed("abiFilters", [each])}
    return {abi: places[abi] for abi in app.listed("abiFilters", setters)}


def _split_abis(app: GradleModule, *, is_filtered: bool) -> dict[str, Statement]:
    """Until ``reset()``, a split has every ABI that passes the filters."""
    block = [each for each in app.statements if each.names[-3:-1] == ("splits", "abi")]
    switches = [each for each in block if each.names[-1] in ("enable", "isEnable", "setEnable")]
    if not switches or app.evaluator.value(switches[-1].arguments) == "false":
        return {}
    found = dict.fromkeys(() if is_filtered else native_libraries.ABIS, switches[-1])
    for each in block:
        if each.is_at("reset"):
            found = {}
        elif each.is_at("include"):
            found |= _abis_of(app, [each])
        elif each.is_at("exclude"):
            found = {abi: place for abi, place in found.items() if abi not in _abis_of(app, [each])}
    return found


def _levels(app: GradleModule, aar: Aar, variants: list[list[str]]) -> Iterator[CheckReport]:
    manifests = "".join(map(read, app.manifests(app.shipped_sets)))
    if not re.search(r"""overrideLibrary\s*=\s*["'][^"']*org\.pytorch""", manifests):
        setters = app.level_setters("minSdk")
        for blocks in variants:
            applied = [each for block in blocks for each in setters if block in each.names]
            yield from _level(app, aar, applied, "minSdk", aar.min_sdk)
            if not applied and app.is_application:
                yield from _unset_min_sdk(app, aar, blocks)
    yield from _level(app, aar, app.level_setters("compileSdk"), "compileSdk", aar.compile_sdk)


def _unset_min_sdk(app: GradleModule, aar: Aar, blocks: list[str]) -> Iterator[CheckReport]:
    """The manifest's level then counts, and without one the Android plugin takes 1."""
    manifests = re.sub(r"(?s)<!--.*?-->", "", "".join(map(read, app.manifests(["main", *blocks[1:]]))))
    level = max(map(int, re.findall(r"""minSdkVersion\s*=\s*["'](\d{1,3})""", manifests)), default=1)
    if level >= aar.min_sdk:
        return
    if _may_get_min_sdk_elsewhere(app):
        if aar.min_sdk > MOBILE_MIN_SDK:
            cause = (
                f"A plugin or script may set the app's minSdk, and {aar.name} needs {aar.min_sdk} or more."
            )
            yield unread(app.build_file, None, cause, "Set it in defaultConfig, or check it yourself.")
    # No app builds without a compileSdk, so a file that lacks it is not the whole configuration.
    elif app.level_setters("compileSdk"):
        finding = too_low("minSdk", level, aar.name, aar.min_sdk)
        fix = f"The build sets none. Add `minSdk = {aar.min_sdk}` to defaultConfig."
        yield at(app.build_file, None, replace(finding, fix=fix))


def _may_get_min_sdk_elsewhere(app: GradleModule) -> bool:
    flavours = app.others_than(())
    shared = (name for each in app.statements if flavours.isdisjoint(each.names) for name in each.names)
    scripts = (each for each in app.scripts if each != app.build_file and each.suffix != ".toml")
    return (
        any("minsdk" in text.lower() for text in (*shared, *map(read, scripts)))
        or any(each.what == "script" for each in app.unread)
        or any(not _STANDARD_PLUGIN.match(name) for name in app.plugins)
    )


def _library_levels(app: Contents, aar: Aar) -> Iterator[CheckReport]:
    """A warning, since a root script often raises the level, and an old Android plugin may not compare it."""
    for library in (each for each in app.modules[1:] if aar.dependency in each.dependencies):
        for each in library.level_setters("compileSdk")[-1:]:
            if (level := library.compile_sdk) and level < aar.compile_sdk:
                finding = too_low("compileSdk", level, aar.name, aar.compile_sdk, whose="This module's")
                yield at(each.path, each.line, replace(finding, severity="warning"))


def _level(
    app: GradleModule, aar: Aar, setters: list[Statement], name: str, needed: int
) -> Iterator[CheckReport]:
    for each in setters[-1:]:
        value = app.evaluator.value(each.arguments)
        if (level := api_level(str(value))) and level < needed:
            yield at(each.path, each.line, too_low(name, level, aar.name, needed))
        # No maintained framework goes below PyTorch Mobile's level.
        elif not is_known(value) and needed > MOBILE_MIN_SDK:
            cause = f"This {name} needs Gradle to be worked out, and {aar.name} needs {needed} or more."
            yield unread(each.path, each.line, cause, "Write it as a number, or check it yourself.")


def too_low(name: str, level: int, what: str, needed: int, whose: str = "The app's") -> Finding:
    code = {"minSdk": "min-sdk", "compileSdk": "compile-sdk"}[name]
    return Finding(code, f"{whose} {name} is {level}, and {what} needs {needed}.", f"Raise it to {needed}.")
