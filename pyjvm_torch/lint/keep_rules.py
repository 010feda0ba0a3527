"""Whether a minified build keeps the classes that native code finds by name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from pyjvm_torch.findings import Finding
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.native_lookups import looked_up_by
from pyjvm_torch.lint.proguard import Rules, covers
from pyjvm_torch.lint.report import CheckReport, at
from pyjvm_torch.lint.variants import Selection
from pyjvm_torch.project.frameworks import framework_of
from pyjvm_torch.project.modules import GradleModule
from pyjvm_torch.project.script import Statement
from pyjvm_torch.project.walk import read, walk
from pyjvm_torch.targets import Family, Target

_OWN_RULES = re.compile(r"(set|consumer)?[pP]roguardFiles?|keepRules")
_LIBRARY_RULES = re.compile(r"consumerProguardFiles?|consumerKeepRules")
# The one rule of the Android Gradle plugin's default files that bears on these classes.
DEFAULT_RULES = "-keepclasseswithmembernames,includedescriptorclasses class * { native <methods>; }"
_REACT_NATIVES_RULES = "-keep class com.facebook.jni.** { *; }"


def check(app: Contents, targets: list[Target]) -> Iterator[CheckReport]:
    families = {each.family for each in app.aars if each.family} | {each.family for each in targets}
    found: dict[tuple[Path, int | None], CheckReport] = {}
    relevant = [each for each in app.app.statements if _is_switch(each) or _sets(each, _OWN_RULES)]
    for variant in _differing(app, relevant) if families else ():
        statements = _applied(app.app, variant, relevant)
        if (place := _minified_at(app.app, statements)) and place not in found:
            selection = Selection(app, variant)
            if selection.may_have_runtime or not app.runtimes:
                for finding in _lost(app, selection, families, _rule_files(app.app, selection)):
                    found[place] = at(*place, finding)
    yield from found.values()


def _differing(app: Contents, relevant: list[Statement]) -> list[list[str]]:
    """One of each group of variants that minify alike and have the same rules."""
    module, *libraries = app.modules
    if any(map(_has_rules_by_variant, libraries)):
        return app.variants
    parts = _parts_with_rules(module, relevant, "keepRules")
    groups = {frozenset(parts.intersection(module.blocks_of(each))): each for each in app.variants}
    return list(groups.values())


def _parts_with_rules(module: GradleModule, statements: list[Statement], folder: str) -> set[str]:
    names = {name for name in module.shipped_sets if module.folders(folder, [name])}
    names |= {each.source_set for each in module.dependencies if each.ships}
    return names.union(*(each.names for each in statements)) & module.others_than(())


def _has_rules_by_variant(library: GradleModule) -> bool:
    return bool(_parts_with_rules(library, _consumer_rules(library), "aarKeepRules"))


def _consumer_rules(library: GradleModule) -> list[Statement]:
    return [each for each in library.statements if _sets(each, _LIBRARY_RULES)]


def _applied(module: GradleModule, variant: list[str], statements: list[Statement]) -> list[Statement]:
    others = module.others_than(module.blocks_of(variant))
    return [each for each in statements if others.isdisjoint(each.names)]


def _lost(app: Contents, selection: Selection, families: set[Family], files: list[Path]) -> Iterator[Finding]:
    certain = {file for each in selection.declared() if not each.branch for file in each.files}
    own = [*map(read, files), *(each.keep_rules for each in app.aars if each.path in certain)]
    if _has_default_rules(app.app, selection.sets[app.app]):
        own.append(DEFAULT_RULES)
    if framework_of(app.app) == "React Native":
        own.append(_REACT_NATIVES_RULES)
    runtimes = [(each.family, each.keep_rules) for each in app.aars if each.family]
    lost: dict[str, str] = {}
    for family, rules in runtimes or [(each, "") for each in families]:
        for package, name in lost_under("\n".join([*own, rules]), family).items():
            lost |= {package: name} if _is_in_scope(app.app, package) else {}
    if lost:
        wanted = " and ".join(f"`-keep class {package}.** {{ *; }}`" for package in lost)
        is_sure = not any(each.what == "rules" for module in selection.sets for each in module.unread)
        is_sure = is_sure and not any(each.problem and each.family for each in app.aars)
        yield Finding(
            "no-keep-rules",
            f"The build is minified, and no rule {'' if is_sure else 'that could be read '}keeps "
            f"{' or '.join(lost)}, which native code finds by name. Without one, R8 removes or renames "
            f"{' and '.join(lost.values())}, among others.",
            f"Add {wanted} to a file that proguardFiles names, or that is in src/main/keepRules.",
            "error" if is_sure else "warning",
            "load",
        )


def lost_under(rules: str, family: Family) -> dict[str, str]:
    """The packages in which native code would miss a class or a member, each with the first such name."""
    packages = looked_up_by(family)
    names = list(Rules(rules).lost([each for classes in packages.values() for each in classes]))
    found = ((package, name) for name in reversed(names) for package in packages if name.startswith(package))
    return dict(sorted(dict(found).items(), reverse=True))


def _has_default_rules(module: GradleModule, variant: list[str]) -> bool:
    """The plugin adds its default file to a build that names it, or that names no file."""
    setters = [each for each in _applied(module, variant, module.statements) if _sets(each, _OWN_RULES)]
    texts = (token.text for each in setters for token in each.arguments)
    is_implied = _has_flutter_plugin(module) or not any(
        "proguard" in each.names[-1].lower() for each in setters
    )
    return is_implied or any("getDefaultProguardFile" in text for text in texts)


def _is_switch(statement: Statement) -> bool:
    names = ("minifyEnabled", "isMinifyEnabled", "setMinifyEnabled")
    return statement.names[-1] in names or statement.is_at("optimization", "enable")


def _minified_at(module: GradleModule, statements: list[Statement]) -> tuple[Path, int | None] | None:
    """A switch that is computed counts as on, since some build has it so."""
    for each in filter(_is_switch, statements):
        if module.evaluator.value(each.arguments) != "false":
            return each.path, each.line
    # Flutter minifies a release unless the build says otherwise.
    is_default = not any(map(_is_switch, module.statements))
    return (module.build_file, None) if is_default and _has_flutter_plugin(module) else None


def _has_flutter_plugin(module: GradleModule) -> bool:
    texts = (
        token.text
        for each in module.statements
        if each.is_at("apply") or each.is_at("id")
        for token in each.arguments
    )
    return framework_of(module) == "Flutter" and any("flutter" in text for text in texts)


def _is_in_scope(module: GradleModule, package: str) -> bool:
    """``packageScope`` confines the optimiser to some packages."""
    statements = (each for each in module.statements if "packageScope" in each.names)
    scope = [str(name) for each in statements for name in module.evaluator.arguments(each.arguments)[0]]
    return not scope or any("${" in name or covers(name, f"{package}.Tensor") for name in scope)


def _rule_files(app: GradleModule, selection: Selection) -> list[Path]:
    files = [app.file("proguard-rules.pro")] if _has_flutter_plugin(app) else []
    for module, sets in selection.sets.items():
        setting, folder = (_OWN_RULES, "keepRules") if module is app else (_LIBRARY_RULES, "aarKeepRules")
        files += _named(module, _applied(module, sets, module.statements), setting)
        files += module.folders(folder, sets)
    files = [each for path in files for each in _inside(path)]
    included = r"""(?m)^\s*(?:-include\s+|@)["']?([^"'\n\0]+)"""
    return files + [path.parent / name.strip() for path in files for name in re.findall(included, read(path))]


def _named(module: GradleModule, statements: list[Statement], setting: re.Pattern[str]) -> list[Path]:
    return [path for each in statements if _sets(each, setting) for path in module.paths("rules", each)]


def _sets(statement: Statement, setting: re.Pattern[str]) -> bool:
    return any(map(setting.fullmatch, statement.names))


def _inside(path: Path) -> list[Path]:
    files = list(walk(path, skip_generated=True)) or [path]
    return [each for each in files if each.suffix == ".keep" or not path.name.endswith("eepRules")]
