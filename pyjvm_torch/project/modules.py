"""A module of a Gradle project, as its files describe it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, product
from pathlib import Path

from pyjvm_torch.errors import UsageError
from pyjvm_torch.project import dependencies, multiplatform, values
from pyjvm_torch.project.build import BUILD_FILES, Build
from pyjvm_torch.project.dependencies import Dependency, Exclusion, is_for_tests
from pyjvm_torch.project.script import Statement
from pyjvm_torch.project.values import Evaluator, is_known
from pyjvm_torch.project.walk import read, walk

_FOLDER_SETTERS = ("srcDir", "srcDirs", "setSrcDirs", "directories")
_PUT_FIELD = re.compile(
    r"""(?s)\s*["'](?P<name>\w+)["'].*?BuildConfigField\s*\(\s*(?:type\s*=\s*)?["'](?P<kind>[\w.\[\]]+)["']"""
)
_MAX_VARIANTS = 1000
_BUILD_TYPE = "build type"
_CREATORS = ("create", "register", "maybeCreate")
# What may follow the name of a container such as productFlavors, and is none of its members.
_NOT_MEMBERS = {"it", "each", "forEach", "onEach", "flavorDimensions", "dependencies", *_CREATORS}


@dataclass(frozen=True)
class GradleModule(Build):
    # Such as "paidRelease". If empty, the one that the Android Gradle plugin takes by default.
    variant_name: str = ""

    @classmethod
    def at(cls, folder: Path, variant_name: str = "") -> GradleModule | None:
        paths = filter(os.path.isfile, map(folder.joinpath, BUILD_FILES))
        return next((cls(path, variant_name) for path in paths), None)

    @classmethod
    def holding(cls, path: Path) -> GradleModule | None:
        return next(filter(None, map(cls.at, (path.absolute(), *path.absolute().parents))), None)

    @property
    def features(self) -> set[str]:
        return {
            name
            for name in ("viewBinding", "dataBinding", "compose", "buildConfig")
            if self.value(f"buildFeatures.{name}", f"{name}.enabled", f"{name}.enable", f"{name}.isEnabled")
            == "true"
        }

    def _members(self, container: str) -> list[str]:
        inside = [each for each in self.statements if container in each.names[:-1]]
        # In `all { flavor -> ... }`, a parameter or a bare setting stands where a member's name would.
        texts = map(read, {each.path for each in inside})
        others = _NOT_MEMBERS.union(*(re.findall(r"\{\s*(\w+)\s*->", text) for text in texts))
        paths = map(_path_of, inside)
        names = (name for path in paths for name in path[path.index(container) + 1 :][:1])
        return [name for name in dict.fromkeys(names) if re.fullmatch(r"[\w-]+", name) and name not in others]

    @cached_property
    def _dimensions(self) -> dict[str, list[str]]:
        """The flavours of each dimension, and last the build types. In each, the default leads."""
        order = self.listed("flavorDimensions", self.setters("flavorDimensions"))
        dimensions: dict[str, list[str]] = {name: [] for name in order}
        for name in self._default_first(self._members("productFlavors")):
            dimensions.setdefault(self.value(f"{name}.dimension") or "".join(order[:1]), []).append(name)
        build_types = {"debug", "release", *self._members("buildTypes")}
        dimensions[_BUILD_TYPE] = self._default_first(build_types, self.value("testBuildType"), "debug")
        return {name: choices for name, choices in dimensions.items() if choices}

    def _default_first(self, names: Iterable[str], *preferred: str | None) -> list[str]:
        """The Android Gradle plugin's order: one that is marked, a preferred one, and then the alphabet."""

        def rank(name: str) -> tuple[bool | str, ...]:
            marks = (
                f"{name}.{each}" for each in ("isDefault", "isDefault.set", "setIsDefault", "setDefault")
            )
            return self.value(*marks) != "true", *(name != each for each in preferred), name

        return sorted(names, key=rank)

    @cached_property
    def _choices(self) -> dict[str, dict[str, str]]:
        """What each variant takes from each dimension."""
        combinations = islice(product(*self._dimensions.values()), _MAX_VARIANTS)
        return {joined(each): dict(zip(self._dimensions, each, strict=True)) for each in combinations}

    @cached_property
    def variants(self) -> dict[str, list[str]]:
        """The source sets of each variant, lowest priority first. The default variant leads."""
        found = {}
        for name, choices in self._choices.items():
            *flavors, build_type = choices.values()
            found[name] = [
                *dict.fromkeys(["main", *flavors[::-1], joined(flavors) or "main", build_type, name])
            ]
        return found

    @property
    def variant(self) -> list[str]:
        name = self.variant_name or next(iter(self.variants))
        if name not in self.variants:
            raise UsageError(
                f"{self.folder} has no variant {name!r}.", f"Choose one of {', '.join(self.variants)}."
            )
        return self.variants[name]

    @property
    def test_sets(self) -> list[str]:
        return ["test", *(joined(["test", name]) for name in self.variant[1:])]

    def matching(self, library: GradleModule, variant: list[str] | None = None) -> GradleModule:
        """The library in the variant that the Android plugin picks for this module's, or for ``variant``."""
        variant = variant or self.variant
        own = self._choices[variant[-1]]
        wanted = {dimension: [name, *self._fallbacks(name)] for dimension, name in own.items()}
        for each in self.in_variant("missingDimensionStrategy", variant):
            dimension, *names = self.listed("missingDimensionStrategy", [each]) or [""]
            wanted[dimension] = names
        # Only an Android library has build types to choose from.
        wanted[_BUILD_TYPE] += [] if library.is_library else ["debug"]
        chosen = []
        for dimension, offered in library._dimensions.items():
            names = [each for each in wanted.get(dimension, offered) if each in offered]
            if not names or (dimension not in wanted and len(names) > 1):
                raise self._no_match(library, dimension, variant[-1])
            chosen.append(names[0])
        return replace(library, variant_name=joined(chosen))

    def _no_match(self, library: GradleModule, dimension: str, variant: str) -> UsageError:
        offered, own = library._dimensions[dimension], self._choices[variant].get(dimension)
        line = (
            f'matchingFallbacks += "{offered[0]}"` to {own}'
            if own
            else f'missingDimensionStrategy("{dimension}", "{offered[0]}")` to defaultConfig'
        )
        return UsageError(
            f"{library.folder} has {', '.join(offered)} for its {dimension}, and {self.build_file} picks "
            f"none of them for {variant}.",
            f"Add a line such as `{line} in that file.",
        )

    def _fallbacks(self, name: str) -> list[str]:
        setters = self.setters("matchingFallbacks")
        own = (each for block in self._with_origins(name) for each in setters if block in each.names)
        return self.listed("matchingFallbacks", own)

    @cached_property
    def _copiers(self) -> list[Statement]:
        return self.setters("initWith")

    def _with_origins(self, block: str) -> list[str]:
        """A flavour or build type, after those whose settings it copies with ``initWith``."""
        found, known = [block], {*chain(*self._dimensions.values())}
        for name in found:
            copies = (each for each in self._copiers if each.is_at(name, "initWith"))
            words = re.findall(r"\w+", " ".join(token.text for each in copies for token in each.arguments))
            found += [word for word in words if word in known and word not in found]
        return found[::-1]

    def blocks_of(self, variant: list[str]) -> list[str]:
        """Those of the build file whose settings apply to a variant, lowest priority first."""
        return ["defaultConfig", *chain(*map(self._with_origins, variant[1:]))]

    def applying(self, statements: Iterable[Statement]) -> list[Statement]:
        """Those of the statements that are not in a block of another variant."""
        others = self.others_than(self.blocks_of(self.variant))
        return [each for each in statements if others.isdisjoint(each.names)]

    def others_than(self, own: Iterable[str]) -> set[str]:
        """The source sets or blocks that belong to some variant, and not to the one with these."""
        return self._variant_parts.difference(own)

    @cached_property
    def _variant_parts(self) -> set[str]:
        return {*chain(*self.variants.values())} - {"main"}

    def setting(self, *names: str) -> str | None:
        """A key of defaultConfig, or its override in the default variant."""
        return self._setting_in(self.blocks_of(self.variant), *names)

    def _setting_in(self, blocks: list[str], *names: str) -> str | None:
        found = (self.value(*(f"{block}.{name}" for name in names)) for block in reversed(blocks))
        return next((each for each in found if each is not None), None)

    @property
    def namespace(self) -> str | None:
        manifest = "".join(re.sub(r"(?s)<!--.*?-->", "", read(path)) for path in self.manifests(["main"]))
        package = re.search(r"""<manifest\b[^>]*?\spackage\s*=\s*["']([\w.]+)""", manifest)
        return self.value("namespace") or (package[1] if package else None)

    @property
    def application_id(self) -> str | None:
        base = self.setting("applicationId") or self.namespace
        return base and ".".join(
            [base, *(each.lstrip(".") for each in self._suffixes("applicationIdSuffix"))]
        )

    @property
    def version_name(self) -> str:
        return "".join([self.setting("versionName") or "", *self._suffixes("versionNameSuffix")])

    def _suffixes(self, name: str) -> Iterator[str]:
        # In the order of the dimensions, which is not that of priority.
        blocks = map(self._with_origins, ["defaultConfig", *self._choices[self.variant[-1]].values()])
        return filter(None, (self._setting_in(each, name) for each in blocks))

    def is_debuggable(self, build_type: str) -> bool:
        blocks = self._with_origins(build_type)
        stated = self._setting_in(blocks, "debuggable", "isDebuggable")
        return stated == "true" if stated else "debug" in blocks

    @property
    def min_sdk(self) -> int | None:
        return api_level(self.setting(*_spellings("minSdk")))

    @property
    def target_sdk(self) -> int | None:
        return api_level(self.setting(*_spellings("targetSdk")))

    @property
    def compile_sdk(self) -> int | None:
        return api_level(self.value(*_spellings("compileSdk")))

    def level_setters(self, level: str) -> list[Statement]:
        """The statements that set minSdk, targetSdk or compileSdk, in any variant."""
        return [each for each in self.setters(level, f"{level}Version") if each.arguments]

    def in_variant(self, name: str, variant: list[str] | None = None) -> Iterator[Statement]:
        """The statements at or below ``name`` that apply to a variant, lowest priority first."""
        return (
            each
            for block in self.blocks_of(variant or self.variant)
            for each in self.statements
            if block in each.names and name in each.names
        )

    def _triples(self, name: str, variant: list[str] | None = None) -> Iterator[tuple[Statement, list[str]]]:
        """The statements that declare a field or a resource, each with its type, name and value."""
        # Such as those in `buildTypes.each { ... }`.
        blocks = {"defaultConfig", *self.others_than(())}
        for_all = [each for each in self.statements if each.is_at(name) and blocks.isdisjoint(each.names)]
        for each in (*self.in_variant(name, variant), *for_all):
            if len(found := self.evaluator.arguments(each.arguments)[0]) == 3:
                if not is_known(found):
                    self.note_unread(name, each)
                if is_known(found[:2]):
                    yield each, [str(value) for value in found]

    @property
    def build_config_fields(self) -> dict[str, tuple[str, str | None]]:
        """The type and Java value of each. The value is None if only Gradle could work it out."""
        return self.build_config_fields_of(self.variant)

    def build_config_fields_of(self, variant: list[str]) -> dict[str, tuple[str, str | None]]:
        fields: dict[str, tuple[str, str | None]] = {}
        for statement, (kind, name, value) in self._triples("buildConfigField", variant):
            # Only Gradle knows which arm of an `if` a build takes.
            is_open = bool(statement.branch) and fields.get(name, (kind, value))[1] != value
            if is_open:
                self.note_unread("buildConfigField", statement)
            fields[name] = kind, value if is_known(value) and not is_open else None
        # As in `onVariants { it.buildConfigFields.put("NAME", BuildConfigField("String", value, "")) }`.
        for statement in (each for each in self.statements if each.is_at("buildConfigFields", "put")):
            if found := _PUT_FIELD.match(" ".join(token.text for token in statement.arguments)):
                self.note_unread("buildConfigField", statement)
                fields[found["name"]] = found["kind"], None
        return fields

    @property
    def res_values(self) -> dict[tuple[str, str], str]:
        return {(kind, name): value for _, (kind, name, value) in self._triples("resValue")}

    @property
    def placeholders(self) -> dict[str, str]:
        found: dict[str, values.Value] = {}
        for each in self.in_variant("manifestPlaceholders"):
            positional, named = self.evaluator.arguments(each.arguments)
            if each.is_at("put") and len(positional) == 2:
                positional = [{str(positional[0]): positional[1]}]
            for value in positional:
                named |= value if isinstance(value, dict) else {each.names[-1]: value}
            found |= named
        return {name: str(value) for name, value in found.items()}

    # Folders

    @property
    def source_sets(self) -> list[str]:
        names = [path.name for path in sorted(self.folder.glob("src/*")) if path.is_dir()]
        names += self._members("sourceSets")
        return list(
            dict.fromkeys(
                ["main", *(map(multiplatform.android_name, names) if self.is_multiplatform else names)]
            )
        )

    def _with_kotlins(self, source_sets: Iterable[str]) -> Iterator[str]:
        for name in source_sets:
            yield name
            yield from multiplatform.source_sets(name) if self.is_multiplatform else ()

    @property
    def shipped_sets(self) -> list[str]:
        """The source sets that go into the APK of any variant."""
        return [name for name in self.source_sets if not is_for_tests(name)]

    def folders(self, kind: str, source_sets: Iterable[str]) -> list[Path]:
        """Those that exist, of a kind such as assets, res, or java, which includes Kotlin's."""
        return list(filter(os.path.isdir, self.declared_folders(kind, source_sets)))

    def declared_folders(self, kind: str, source_sets: Iterable[str]) -> list[Path]:
        found: list[Path] = []
        for source_set in self._with_kotlins(source_sets):
            root = self.file(self.value(f"sourceSets.{source_set}.setRoot") or f"src/{source_set}")
            for name in ("java", "kotlin") if kind == "java" else (kind,):
                folders = [root / name]
                for each in self.statements:
                    names = each.names[:-1] if each.names[-1] in ("add", "addAll") else each.names
                    if names[-3:-1] == (source_set, name) and names[-1] in _FOLDER_SETTERS:
                        replaces = (each.operator == "=" or names[-1] == "setSrcDirs") and not each.branch
                        folders = [*([] if replaces else folders), *self.paths(kind, each)]
                found += folders
        return list(dict.fromkeys(found))

    @property
    def has_conditional_assets(self) -> bool:
        """A build may have only one of the folders that the arms of an ``if`` name."""
        return any(each.branch and "assets" in each.names for each in self.statements)

    def manifests(self, source_sets: Iterable[str]) -> list[Path]:
        names = (
            self.value(f"{each}.manifest.srcFile") or f"src/{each}/AndroidManifest.xml"
            for each in self._with_kotlins(source_sets)
        )
        return list(filter(os.path.isfile, dict.fromkeys(map(self.file, names))))

    # Dependencies

    @cached_property
    def dependencies(self) -> list[Dependency]:
        constraints = [each for each in self.statements if "constraints" in each.names]
        versions = {
            (each.group, each.name): each.written_version for each in dependencies.declared(self, constraints)
        }
        found = []
        for each in dependencies.declared(self, (s for s in self.statements if "constraints" not in s.names)):
            wanted = versions.get((each.group, each.name), "")
            found.append(
                replace(each, written_version=wanted) if "!!" in wanted or not each.written_version else each
            )
        return found

    @property
    def forced(self) -> dict[str, str]:
        return dict(dependencies.forced(self))

    @property
    def excluded(self) -> list[Exclusion]:
        """What whole configurations leave out."""
        rules = (each for each in self.statements if "configurations" in each.names)
        return list(
            dependencies.exclusions(self, (each for each in rules if not any(map(is_for_tests, each.names))))
        )

    def sibling(self, name: str) -> GradleModule | None:
        """The module of the same project that has this Gradle path or accessor."""
        for each in self.root_statements:
            if each.is_at("projectDir") and _key("".join(each.names[:-1])) == _key(name):
                folder = Evaluator([], self.root, self.root).value(each.arguments)
                return GradleModule.at(self.file(str(folder)))
        return GradleModule.at(self.root.joinpath(*name.split(":"))) or next(
            (
                each
                for each in modules_in(self.root)
                if _key(os.path.relpath(each.folder, self.root)) == _key(name)
            ),
            None,
        )

    def with_its_libraries(self) -> list[GradleModule]:
        """Itself, and the modules of its project that ship with it, however indirectly."""
        found = [self]
        for module in found:
            shipped = [
                GradleModule.at(each.project) for each in module.dependencies if each.project and each.ships
            ]
            for each in (s for s in module.statements if {"assetPacks", "dynamicFeatures"} & set(s.names)):
                shipped += [
                    module.sibling(str(name)) for name in module.evaluator.arguments(each.arguments)[0]
                ]
            for library in filter(None, shipped):
                if all(library.folder.resolve() != each.folder.resolve() for each in found):
                    found.append(library)
        return found


def modules_in(folder: Path) -> list[GradleModule]:
    return [GradleModule(path) for path in walk(folder, skip_generated=True) if path.name in BUILD_FILES]


def _path_of(statement: Statement) -> tuple[str, ...]:
    """The blocks that a statement is in or opens. A bare ``create("paid")`` makes an empty one."""
    if statement.block or not statement.arguments:
        return statement.names
    created = re.fullmatch(r"""["']([\w-]+)["']""", statement.arguments[0].text)
    return (
        *statement.names[:-1],
        *(created.groups() if created and statement.names[-1] in _CREATORS else ()),
    )


def _spellings(level: str) -> list[str]:
    return [level, f"{level}Version", f"{level}.version"]


def api_level(value: str | None) -> int | None:
    number = re.fullmatch(r"(?:android-)?(\d{1,3})", value or "")
    return int(number[1]) if number else None


def joined(names: Sequence[str]) -> str:
    return "".join([*names[:1], *(name[:1].upper() + name[1:] for name in names[1:])])


def _key(name: str) -> str:
    """The same for ``ml/core-lib``, ``:ml:core-lib`` and ``ml.coreLib``."""
    return re.sub(r"[\W_]", "", name).lower()
