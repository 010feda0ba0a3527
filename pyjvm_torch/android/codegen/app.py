"""What the generator needs to know of an app module, and the Gradle text that it offers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

from pyjvm_torch.android.codegen import text
from pyjvm_torch.android.codegen.shipped_assets import ShippedAssets
from pyjvm_torch.android.codegen.written import Output
from pyjvm_torch.errors import UsageError
from pyjvm_torch.lint import targets_of
from pyjvm_torch.lint.aars import EXECUTORCH_MIN_SDK, MOBILE_MIN_SDK
from pyjvm_torch.project.build import BUILD_FILES
from pyjvm_torch.project.modules import GradleModule
from pyjvm_torch.project.packing import Packing
from pyjvm_torch.targets import Family, Target

KEEP_RULES = "pyjvm-torch.pro"
# The Android Gradle plugin of a new project, and the oldest Gradle that it takes.
AGP_VERSION, GRADLE_VERSION = "9.5.3", "9.6.0"
_OWNER = "the project"
_RUNNER = 'testInstrumentationRunner = "androidx.test.runner.AndroidJUnitRunner"'
_TEST_LIBRARIES = ("androidx.test:runner:1.7.0", "androidx.test.ext:junit:1.3.0")


@dataclass(frozen=True)
class App:
    folder: Path

    def __post_init__(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise UsageError(
                f"{self.folder} is not a folder.", "Give --app the app's module, or a new folder."
            )
        builds = (build for name in BUILD_FILES for build in self.folder.glob(f"*/{name}"))
        modules = sorted(str(build.parent) for build in builds if (build.parent / "src").is_dir())
        if modules and not (self.folder / "src").is_dir():
            raise UsageError(
                f"{self.folder} is not a module, but holds some.", f"Give --app one of: {', '.join(modules)}"
            )
        whole = self.folder.resolve()
        for module in (folder.parent for folder in (whole, *whole.parents) if folder.name == "src"):
            if self.is_new and (module / "src" / "main").is_dir():
                raise UsageError(
                    f"{self.folder} is among a module's sources.", f"Give --app the module: {module}"
                )

    @property
    def build_file(self) -> Path | None:
        return self._module.build_file if self._module.build_file.is_file() else None

    @property
    def _module(self) -> GradleModule:
        """Read anew each time, since a run may have written its build file."""
        return GradleModule.at(self.folder) or GradleModule(self.folder / BUILD_FILES[0])

    @property
    def is_new(self) -> bool:
        return self.build_file is None and not (self.folder / "src").is_dir()

    @property
    def package(self) -> str | None:
        return self._module.namespace or self._module.setting("applicationId")

    @property
    def packing(self) -> Packing:
        return Packing.of(self._module)

    def shipped_assets(self) -> ShippedAssets:
        return ShippedAssets(self._module)

    def targets(self) -> tuple[list[Target], list[Target]]:
        """The releases of ExecuTorch, and those of PyTorch Mobile, that its Gradle files name."""
        found = sorted(targets_of(self.folder), key=str)
        executorch = [each for each in found if each.family is Family.EXECUTORCH]
        return executorch, [each for each in found if each.family is not Family.EXECUTORCH]

    def is_set_up_for(self, target: Target) -> bool:
        """Whether the build file has had our lines added."""
        arguments = (token.text for each in self._module.statements for token in each.arguments)
        return any(KEEP_RULES in each for each in arguments) and self._depends_on(target)

    def gradle_lines(self, target: Target) -> str:
        """They read the same in Groovy and in Kotlin. What the app already has is left out."""
        module = self._module
        has_runner = any(each.is_at("testInstrumentationRunner") for each in module.statements)
        own = {
            f"{each.group}:{each.name}" for each in module.dependencies if each.source_set == "androidTest"
        }
        missing = [each for each in _TEST_LIBRARIES if each.rpartition(":")[0] not in own]
        library = None if self._depends_on(target) else target.coordinate
        return _lines(library, missing, has_runner=has_runner, is_library=module.is_library)

    def _depends_on(self, target: Target) -> bool:
        return str(target) in map(str, targets_of(self.folder))

    def scaffold(self, target: Target, package: str) -> list[Output]:
        """The least Gradle project that can run instrumentation tests."""
        is_executorch = target.family is Family.EXECUTORCH
        contents = {
            "build.gradle": text.fill(
                "build.gradle",
                agp=AGP_VERSION,
                gradle=GRADLE_VERSION,
                # An application's name needs a dot.
                package=package if "." in package else f"{package}.tests",
                min_sdk=str(EXECUTORCH_MIN_SDK if is_executorch else MOBILE_MIN_SDK),
                # PyTorch Mobile's libraries are not aligned for 16 KB pages. This project is never published.
                target_sdk="36" if is_executorch else "34",
                lines=_lines(target.coordinate, _TEST_LIBRARIES, has_runner=False, is_library=False).rstrip(),
            ),
            "settings.gradle": text.fill("settings.gradle"),
            "gradle.properties": "android.useAndroidX=true\n",
            "src/main/AndroidManifest.xml": "<manifest>\n    <application />\n</manifest>\n",
        }
        return [Output(name, content, _OWNER, is_scaffold=True) for name, content in contents.items()]


def _lines(library: str | None, test_libraries: Sequence[str], *, has_runner: bool, is_library: bool) -> str:
    rules = f'{"consumerProguardFiles" if is_library else "proguardFiles"}("{KEEP_RULES}")'
    dependencies = [f'implementation("{library}")'] if library else []
    dependencies += [f'androidTestImplementation("{each}")' for each in test_libraries]
    return text.fill(
        "lines.gradle",
        settings=indent(rules if has_runner else f"{_RUNNER}\n{rules}", " " * 8),
        dependencies=indent("\n".join(dependencies), " " * 4),
    )
