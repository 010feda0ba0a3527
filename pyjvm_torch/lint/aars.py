"""What an app's AARs hold and ask of it: known for PyTorch's releases, and read from local files."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pyjvm_torch.findings import listing
from pyjvm_torch.project import native_libraries
from pyjvm_torch.project.dependencies import Dependency
from pyjvm_torch.project.local_aars import DAMAGED, LocalAar
from pyjvm_torch.project.runtimes import Shipped
from pyjvm_torch.targets import Family, Flavour, version_numbers

MOBILE_MIN_SDK, EXECUTORCH_MIN_SDK = 21, 23
FBJNI_ARTIFACT = "com.facebook.fbjni:fbjni"

# The first release of ExecuTorch that has each.
_NEEDS_ANDROIDX_CORE, _IS_ALIGNED, _HAS_KEEP_RULES = [0, 7], [1, 0], [1, 3]
# The minCompileSdk of androidx.core:core-ktx:1.13.1.
_ANDROIDX_CORE_COMPILE_SDK = 34
# Its own rules come to the same for native code. None of them is for fbjni.
_EXECUTORCH_KEEP_RULES = "-keep class org.pytorch.executorch.** { *; }"
_MAX_TEXT_BYTES = 1 << 20


@dataclass(frozen=True)
class Aar:
    name: str
    dependency: Dependency
    # Set if it has one of PyTorch's runtimes.
    family: Family | None = None
    flavour: Flavour = Flavour.DEFAULT
    abis: Sequence[str] = native_libraries.ABIS
    min_sdk: int = 0
    compile_sdk: int = 0
    # Names those of its libraries that are not aligned for 16 KB pages, for the start of a sentence.
    misaligned: str = ""
    keep_rules: str = ""
    # The rest is for a local file.
    path: Path | None = None
    library_names: Sequence[str] = ()
    # Why nothing is known of it but its name.
    problem: str = ""


def published(runtime: Shipped) -> Aar:
    aar = Aar(str(runtime), runtime.dependency, runtime.family, runtime.flavour)
    libraries = f"The native libraries of {runtime}"
    if runtime.family is not Family.EXECUTORCH:
        return replace(aar, min_sdk=MOBILE_MIN_SDK, misaligned=libraries)
    # A range stands for its newest release.
    version = runtime.numbers or version_numbers(runtime.family.releases[-1])
    drops_core = any(group == "androidx.core" for group, _ in runtime.dependency.excludes)
    needs_core = version >= _NEEDS_ANDROIDX_CORE and runtime.dependency.transitive and not drops_core
    return replace(
        aar,
        abis=["arm64-v8a"] if runtime.flavour is Flavour.QNN else native_libraries.ABIS_OF_64_BITS,
        min_sdk=EXECUTORCH_MIN_SDK,
        compile_sdk=_ANDROIDX_CORE_COMPILE_SDK if needs_core else 0,
        misaligned="" if version >= _IS_ALIGNED else libraries,
        keep_rules=_EXECUTORCH_KEEP_RULES if version >= _HAS_KEEP_RULES else "",
    )


def old_fbjni(dependencies: Sequence[Dependency]) -> list[Aar]:
    """The app's own fbjni, if every version that it names is from before 16 KB pages."""
    named = [each for each in dependencies if f"{each.group}:{each.name}" == FBJNI_ARTIFACT]
    if not all(re.fullmatch(r"0\.[0-6]\.\d+(!!)?", each.written_version) for each in named):
        return []
    libraries = "The native libraries of fbjni before 0.7.0"
    return [Aar(each.notation, each, misaligned=libraries) for each in named[:1]]


def local(file: LocalAar) -> Aar:
    aar = Aar(
        file.path.name, file.dependency, file.family, file.flavour, path=file.path, problem=file.problem
    )
    if file.problem:
        return aar
    try:
        with zipfile.ZipFile(file.path) as archive:
            return _read(aar, archive)
    except (OSError, *native_libraries.ZIP_ERRORS):
        return replace(aar, problem=DAMAGED)


def _read(aar: Aar, archive: zipfile.ZipFile) -> Aar:
    def text(name: str) -> str:
        if name not in archive.NameToInfo:
            return ""
        with archive.open(name) as file:
            return file.read(_MAX_TEXT_BYTES).decode(errors="replace")

    def level(name: str, key: str) -> int:
        found = re.search(rf"""{key}\s*=\s*["']?(\d{{1,3}})""", text(name))
        return int(found[1]) if found else 0

    libraries = native_libraries.libraries_in(archive, "jni")
    runtimes = [each for each in libraries if each.family]
    misaligned = listing(str(each) for each in libraries if each.is_misaligned)
    return replace(
        aar,
        abis=sorted({each.abi for each in runtimes}),
        min_sdk=level("AndroidManifest.xml", "minSdkVersion"),
        compile_sdk=level("META-INF/com/android/build/gradle/aar-metadata.properties", "minCompileSdk"),
        misaligned=misaligned and f"In {aar.name}, the libraries {misaligned}",
        keep_rules=text("proguard.txt"),
        library_names=[each.name for each in libraries],
    )
