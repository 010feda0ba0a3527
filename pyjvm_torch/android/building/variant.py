"""One build variant of a Gradle module, with the modules of its project that it depends on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pyjvm_torch.errors import UsageError
from pyjvm_torch.project import processors
from pyjvm_torch.project.dependencies import Dependency, is_for_tests
from pyjvm_torch.project.modules import GradleModule, modules_in
from pyjvm_torch.project.source import Source
from pyjvm_torch.toolchain import kotlin
from pyjvm_torch.toolchain.maven.resolution import Request, Requirement

SYNTHETICS = {"org.jetbrains.kotlin.android-extensions", "org.jetbrains.kotlin.android.extensions"}

_VIEW_BINDING = "androidx.databinding:viewbinding:8.13.0"
_PARCELIZE = "org.jetbrains.kotlin:kotlin-parcelize-runtime:2.0.21"
# Robolectric and ActivityScenario need their dependencies too, at versions that suit the app's.
_ANDROIDX_TEST = ("androidx.test:core:1.7.0", "androidx.test.ext:junit:1.3.0")


class Variant:
    def __init__(self, module: GradleModule) -> None:
        self.module = module
        self.name = module.variant[-1]
        self.test_sets = [
            name.replace("test", prefix, 1) for prefix in ("androidTest", "test") for name in module.test_sets
        ]

    @classmethod
    def at(cls, folder: Path, name: str = "") -> Variant:
        """``folder`` is a module, or the root of a project that has one application."""
        module = GradleModule.at(folder)
        if not module or not (module.namespace or (folder / "src").is_dir()):
            apps = [each for each in modules_in(folder) if each.is_application]
            if not apps:
                raise UsageError(
                    f"{folder} is not a Gradle module.", "Name the folder with build.gradle and src."
                )
            if len(apps) > 1:
                names = ", ".join(str(each.folder) for each in apps)
                raise UsageError(f"{folder} holds several apps.", f"Name one: {names}.")
            module = apps[0]
        return cls(replace(module, variant_name=name))

    @property
    def is_android(self) -> bool:
        return bool(self.module.is_application or self.module.is_library or self.module.namespace)

    @cached_property
    def modules(self) -> list[GradleModule]:
        """The app first, and each before those that it depends on."""
        finished: list[GradleModule] = []
        seen = set()

        def visit(module: GradleModule) -> None:
            seen.add(module.folder.resolve())
            folders = [each.project for each in self._dependencies_of(module) if each.project]
            for folder in reversed(folders):
                if folder.resolve() not in seen and (sibling := GradleModule.at(folder)):
                    visit(self.module.matching(sibling))
            finished.append(module)

        visit(self.module)
        # Asset packs and feature modules.
        rest = [
            each
            for each in self.module.with_its_libraries()
            if not each.is_library and not each.folders("java", ["main"])
        ]
        return [*reversed(finished), *(each for each in rest if each.folder.resolve() not in seen)]

    def _dependencies_of(self, module: GradleModule) -> list[Dependency]:
        """Those that the code uses, and so no processor."""
        return [each for each in self._declared_by(module) if each.scope not in processors.SCOPES]

    def _declared_by(self, module: GradleModule) -> list[Dependency]:
        sets = [*module.variant, *(self.test_sets if module is self.module else ())]
        return [each for each in module.dependencies if each.source_set in sets]

    def below(self, module: GradleModule) -> list[GradleModule]:
        """The modules that its own code depends on, however indirectly."""
        by_folder = {each.folder.resolve(): each for each in self.modules if each is not module}
        found = [module]
        for user in found:
            used = (each.project for each in self._dependencies_of(user) if each.source_set in user.variant)
            found += filter(None, (by_folder.pop(folder.resolve(), None) for folder in used if folder))
        return found[1:]

    def owners(self, sources: Iterable[Source]) -> dict[Source, GradleModule]:
        """The module of each: by its folder, or for one that we wrote, by its package."""
        folders = {each.folder: each for each in self.modules}
        folders |= {path: each for each in self.modules for path in each.folders("java", each.variant)}
        packages = {each.namespace: each for each in self.modules}
        return {
            source: next((folders[each] for each in source.path.parents if each in folders), None)
            or packages.get(source.package.removesuffix(".databinding"), self.module)
            for source in sources
        }

    @property
    def has_processors(self) -> bool:
        return any(each.scope in processors.SCOPES for m in self.modules for each in self._declared_by(m))

    @property
    def has_unread_dependencies(self) -> bool:
        unread = {each.what for module in self.modules for each in module.unread}
        return bool(unread & {"dependency", "script"}) or any(
            each.version is None for each in self.dependencies
        )

    @property
    def main_dependencies(self) -> list[Dependency]:
        return [each for each in self.dependencies if not is_for_tests(each.source_set)]

    def processor_inputs(self) -> Iterator[Path]:
        """The files and folders of the project that hold processors, or that their options name."""
        for module in self.modules:
            for step in processors.declared(module, [*module.variant, *self.test_sets]):
                yield from (path for each in step.dependencies for path in each.files)
                yield from (each.project for each in step.dependencies if each.project)
                yield from processors.files_named_by(step.options, module)

    def processor_request(self, module: GradleModule, dependencies: list[Dependency]) -> Request:
        return Request(_requirements(dependencies), module.excluded, module.forced, self._repositories, False)

    @property
    def _repositories(self) -> list[str]:
        return list(dict.fromkeys(url for each in self.modules for url in each.repositories))

    @cached_property
    def dependencies(self) -> list[Dependency]:
        return [each for module in self.modules for each in self._dependencies_of(module)]

    def folders(self, kind: str) -> list[Path]:
        """Those that go into the app. A later one overrides an earlier."""
        return [folder for each in reversed(self.modules) for folder in each.folders(kind, each.variant)]

    def test_folders(self, kind: str) -> list[Path]:
        return self.module.folders(kind, self.test_sets)

    def code_folders(self) -> list[Path]:
        """The app's and the tests'. Raises UsageError where tests may be in a folder that we cannot tell."""
        known = list(self.module.unread)
        tests = self.test_folders("java")
        for unread in self.module.unread:
            if unread.what == "java" and unread not in known:
                raise UsageError(
                    f"{unread.path}:{unread.line}: only Gradle can work out this folder of tests.",
                    "Name the folders of the app's sources and tests in pyjvm_sources.",
                )
        return [*self.folders("java"), *tests]

    @property
    def files(self) -> list[Path]:
        """The jars and AARs that the build names by path."""
        return list(dict.fromkeys(path for each in self.dependencies for path in each.files))

    @property
    def libraries(self) -> list[Requirement]:
        """If the app and its tests both declare a library, the app's version counts, as in the APK."""
        shipped = {(each.group, each.name) for each in self.dependencies if each.ships and not each.suffix}
        return _requirements(
            each
            for each in self.dependencies
            if not is_for_tests(each.source_set) or each.suffix or (each.group, each.name) not in shipped
        )

    def request(self, libraries: list[Requirement], *, with_android: bool) -> Request:
        """``libraries``, with those that the Android Gradle plugin adds, under this build's rules."""
        implied = [
            *(_ANDROIDX_TEST if with_android else ()),
            *([_VIEW_BINDING] if any("viewBinding" in each.features for each in self.modules) else ()),
            *([_PARCELIZE] if "parcelize" in self.dialect.plugins else ()),
        ]
        # Jetifier would rewrite what uses the old support library. Beside androidx, its resources clash.
        jetified = self.module.gradle_property("android.enableJetifier") == "true"
        return Request(
            [*libraries, *map(Requirement, implied)],
            [*self.module.excluded, *([("com.android.support", None)] if jetified else [])],
            self.module.forced,
            self._repositories,
            self.is_android,
        )

    @cached_property
    def dialect(self) -> kotlin.Dialect:
        used = {name for each in self.modules for name in (*each.plugins, *each.features)}
        used |= {"parcelize"} if used & SYNTHETICS else set()
        arguments = (word for each in self.modules for word in each.kotlin_arguments)
        return kotlin.Dialect(
            next(filter(None, (each.kotlin_version for each in self.modules)), ""),
            tuple(plugin for plugin in kotlin.PLUGINS if any(name.endswith(plugin) for name in used)),
            # Only those that change the language. The rest name files, or make errors of warnings.
            tuple(
                word
                for word in dict.fromkeys(arguments)
                if word.startswith(("-X", "-opt-in=")) and not word.startswith("-Xplugin")
            ),
        )

    def gaps(self) -> Iterator[str]:
        """What Gradle would give the app and we do not. Each may be why a class or a symbol is missing."""
        tools = ["data binding"] if any("dataBinding" in each.features for each in self.modules) else []
        tools += ["Safe Args"] if any("safeargs" in name for m in self.modules for name in m.plugins) else []
        if tools:
            yield (
                f"The build generates code with {' and '.join(tools)}, which pyjvm-torch does not run. "
                "Build the app once with Gradle, then list that code's folder under build/generated in "
                "pyjvm_sources, beside the app's own. Or test the classes that do not need it."
            )
        for module in self.modules:
            for each in self._dependencies_of(module):
                if each.group and each.version is None:
                    yield (
                        f"{each.path}:{each.line}: only Gradle can work out the version of "
                        f"{each.group}:{each.name}. Name the libraries in pyjvm_classpath."
                    )
            for unread in module.unread:
                yield f"{unread.path}:{unread.line}: only Gradle can work out this {unread.what}."
        yield from (
            f"The build names {path}, which does not exist." for path in self.files if not path.exists()
        )


def _requirements(dependencies: Iterable[Dependency]) -> list[Requirement]:
    return [
        Requirement(each.notation, each.platform, each.transitive, each.excludes)
        for each in dependencies
        if each.group and each.version is not None
    ]
