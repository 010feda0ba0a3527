"""The native libraries that a phone would find in an app."""

from __future__ import annotations

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pyjvm_torch.files import LFS_POINTER
from pyjvm_torch.project.modules import GradleModule
from pyjvm_torch.project.native_builds import NativeBuild
from pyjvm_torch.project.native_libraries import FBJNI, LIBCXX, QNN, RUNTIMES
from pyjvm_torch.project.walk import read
from pyjvm_torch.targets import Family, Flavour, Target
from pyjvm_torch.toolchain import libraries

# Those that Android lets every app load.
OF_ANDROID = frozenset(
    f"lib{name}.so"
    for name in (
        *("aaudio", "amidi", "android", "binder_ndk", "c", "camera2ndk", "dl", "EGL", "GLESv1_CM", "GLESv2"),
        *("GLESv3", "icu", "jnigraphics", "log", "m", "mediandk", "nativehelper", "nativewindow"),
        *("neuralnetworks", "OpenMAXAL", "OpenSLES", "stdc++", "sync", "vulkan", "z"),
    )
)
# In the order in which a phone, and then an emulator, prefers them.
_ABIS = ("arm64-v8a", "armeabi-v7a", "x86_64", "x86")
_IN_ARCHIVE = re.compile(r"(?:jni|lib)/([^/]+)/([^/]+\.so)")
_BUILDS_NATIVE_CODE = re.compile(r"(?i)rust|cargo|gobley|chaquo|flutter|react|swift")
_FIRST_SDK_THAT_MAPS_LIBRARIES = 23
_LARGEST_LFS_POINTER = 1024


def of_pytorch(target: Target) -> set[str]:
    runtime = {name for name, family in RUNTIMES.items() if family is target.family}
    vision = () if target.family is Family.EXECUTORCH else ("libpytorch_vision_jni.so",)
    return {*runtime, FBJNI, LIBCXX, *vision, *([QNN] if target.flavour is Flavour.QNN else ())}


def _in_archives(archives: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """The ABI and the name of each library."""
    for archive in filter(Path.is_file, archives):
        with libraries.opened(archive) as members:
            yield from ((each[1], each[2]) for each in map(_IN_ARCHIVE.fullmatch, members.namelist()) if each)


@dataclass
class Shipped:
    # The app's module first. Empty if the build is not known.
    modules: Sequence[GradleModule]
    # Its AARs and jars.
    archives: Sequence[Path]
    # Why some of those may be lacking.
    missing: Sequence[str] = ()
    # The AARs and jars that are only for the tests or the compiler.
    unshipped: Sequence[Path] = ()

    @cached_property
    def abi(self) -> str:
        """A phone takes all of an app's libraries from one ABI's folder."""
        if not self.modules:
            return _ABIS[0]
        setters = [each for each in self.modules[0].setters("abiFilters", "abiFilter") if "ndk" in each.names]
        listed = self.modules[0].listed("abiFilters", self.modules[0].applying(setters))
        return next((abi for abi in _ABIS if abi in listed), _ABIS[0])

    @cached_property
    def builds(self) -> list[NativeBuild]:
        return [NativeBuild.of(module) for module in self.modules]

    @cached_property
    def abis_by_library(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for module in self.modules:
            for folder in module.folders("jniLibs", module.variant):
                for file in folder.glob("*/*.so"):
                    found[file.name].add(file.parent.name)
        for abi, name in _in_archives(self.archives):
            found[name].add(abi)
        for name in (name for build in self.builds for name in build.libraries):
            found[name].add(self.abi)
        return dict(found)

    @cached_property
    def unshipped_libraries(self) -> set[str]:
        return {name for _, name in _in_archives(self.unshipped)}

    @cached_property
    def lfs_pointers(self) -> set[str]:
        """The libraries in ``jniLibs`` that Git has not downloaded."""
        folders = (folder for module in self.modules for folder in module.folders("jniLibs", module.variant))
        files = (file for folder in folders for file in folder.glob(f"{self.abi}/*.so"))
        small = (file for file in files if file.is_file() and file.stat().st_size < _LARGEST_LFS_POINTER)
        return {file.name for file in small if LFS_POINTER.match(file.read_bytes())}

    def exclusion_of(self, name: str) -> str | None:
        """The pattern in the app's packaging options that leaves a library out."""
        patterns = (
            pattern
            for app in self.modules[:1]
            for each in app.applying(app.setters("exclude", "excludes"))
            if {"packaging", "packagingOptions"} & set(each.names) and "resources" not in each.names
            for pattern in app.listed("excludes", [each])
        )
        path = f"lib/{self.abi}/{name}"
        return next((each for each in patterns if fnmatch.fnmatchcase(path, each.lstrip("/"))), None)

    @cached_property
    def is_extracted(self) -> bool:
        """Whether a phone unpacks the libraries into ``nativeLibraryDir``."""
        if not self.modules:
            return True
        app = self.modules[0]
        manifests = "".join(map(read, app.manifests(app.variant)))
        stated = re.search(r"""extractNativeLibs\s*=\s*["'](\w+)""", manifests)
        chosen = app.value("jniLibs.useLegacyPackaging") or (stated and stated[1])
        return chosen == "true" if chosen else (app.min_sdk or 0) < _FIRST_SDK_THAT_MAPS_LIBRARIES

    def doubts(self) -> Iterator[str]:
        """Each says why the app may have libraries that are not listed here."""
        if not self.modules:
            yield "pyjvm_app is not set"
        yield from ("one of its libraries is missing" for _ in self.missing[:1])
        for build in self.builds:
            yield from (f"only a build can tell what {path} makes" for path in build.unread)
        for module in self.modules:
            folders = module.declared_folders("jniLibs", module.variant)
            is_made = any(each.is_relative_to(module.folder / "build") for each in folders)
            if is_made or any(each.what == "jniLibs" for each in module.unread):
                yield f"only Gradle can work out the jniLibs of {module.build_file}"
            for plugin in filter(_BUILDS_NATIVE_CODE.search, module.plugins):
                yield f"the plugin {plugin} may build it"
