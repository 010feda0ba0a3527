"""Decides whether a native library loads, as a phone would, and remembers who has loaded one."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from pyjvm_torch.android.natives.shipped import OF_ANDROID, Shipped, of_pytorch
from pyjvm_torch.files import LFS_FIX
from pyjvm_torch.targets import Target

_OPENCV = re.compile(r"libopencv_java\d*\.so")
# OpenCV 3 and 4 ask for this first, and expect it to be absent.
_PROBED = "libopencv_info.so"
_SYSTEM_FOLDERS = ("/system/lib", "/system/lib64")


class Libraries:
    def __init__(
        self,
        shipped: Shipped,
        target: Target,
        declared: Sequence[str],
        folder: Path,
        is_in_app: Callable[[str], bool],
    ) -> None:
        """``declared`` is the value of pyjvm_native_libraries, and ``folder`` is ``nativeLibraryDir``."""
        self._shipped = shipped
        self._of_pytorch = of_pytorch(target)
        self._declared = {name if name.endswith(".so") else f"lib{name}.so" for name in declared}
        self._folder = folder
        self._is_in_app = is_in_app
        # By outermost class. Only libraries that may hold a method with a stand-in count.
        self._loaders: set[str] = set()
        self._refused: dict[str, str] = {}
        # For each library that loaded though the app may lack it.
        self.doubts: dict[str, str] = {}

    def load(self, file: str, caller: str) -> str:
        """Returns "" if the library loads, or else the text of the error. ``file`` may be a path."""
        name = _name_of(file)
        if cause := self._cause_against(file, caller):
            self._refused[_outermost(caller)] = name
            return f'dlopen failed: library "{file}" not found. {cause}'
        if name not in OF_ANDROID | self._of_pytorch and not _OPENCV.fullmatch(name):
            self._loaders.add(_outermost(caller))
        return ""

    def brings_opencv(self, file: str) -> bool:
        """On a phone, loading a library also loads those that it is linked with."""
        name = _name_of(file)
        return bool(_OPENCV.fullmatch(name)) or any(
            name in build.libraries and build.links_opencv for build in self._shipped.builds
        )

    def why_unloaded(self, owner: str) -> str:
        """Why no library that has loaded can hold the methods of this class, or "" if one may."""
        if (outermost := _outermost(owner)) in self._loaders:
            return ""
        if outermost in self._refused:
            return f"Its class failed to load {self._refused[outermost]}."
        if self._is_in_app(owner):
            may_be_loaded = any(map(self._is_in_app, self._loaders))
        else:
            # CameraX and Compose load libraries in most apps, and only for themselves.
            may_be_loaded = any(_is_androidx(each) == _is_androidx(owner) for each in self._loaders)
        return "" if may_be_loaded else "The app has not loaded its library with System.loadLibrary."

    def _cause_against(self, file: str, caller: str) -> str:
        name = _name_of(file)
        if file == name:
            return "" if name in OF_ANDROID else self._cause_against_shipped(name, caller)
        folder = os.path.normpath(file[: -len(name)])
        if os.path.isfile(file) or (name in OF_ANDROID and file.rpartition("/")[0] in _SYSTEM_FOLDERS):  # noqa: PTH113
            return ""
        if folder != os.path.normpath(self._folder) and ".apk!/" not in file:
            return "There is no such file."
        if ".apk!/" not in file and not self._shipped.is_extracted:
            return (
                "A phone leaves this app's libraries in its APK, so nativeLibraryDir is empty. "
                "Call System.loadLibrary, or set packaging.jniLibs.useLegacyPackaging."
            )
        return self._cause_against_shipped(name, caller)

    def _cause_against_shipped(self, name: str, caller: str) -> str:
        shipped = self._shipped
        if name in self._declared or name in self._of_pytorch:
            return ""
        if pattern := shipped.exclusion_of(name):
            return f"The build's packaging options exclude {pattern}."
        if name in shipped.lfs_pointers:
            return f"Its file in jniLibs is only a Git LFS pointer. {LFS_FIX}"
        if shipped.abi in (abis := shipped.abis_by_library.get(name, set())):
            return ""
        if abis:
            return (
                f"The app has it for {', '.join(sorted(abis))}, but a phone takes this app's libraries from "
                f"{shipped.abi}. Add it for that ABI."
            )
        if name in shipped.unshipped_libraries:
            # A library of the tests, such as a mocking one, may load its own.
            cause = "Only a test or compileOnly dependency has it. Declare that one with implementation."
            return cause if self._is_in_app(caller) else ""
        doubt = next(shipped.doubts(), "")
        if doubt and name != _PROBED and (self._is_in_app(caller) or not shipped.modules):
            self.doubts[name] = doubt
            return ""
        nearest = difflib.get_close_matches(name, [*shipped.abis_by_library, *self._of_pytorch], cutoff=0.7)
        return (
            "The app's jniLibs, its C++ build and its dependencies do not have it, so a phone fails here too."
            + (f" They have {', '.join(nearest)}." if nearest else "")
            + " If another step of the build adds it, name it in pyjvm_native_libraries."
        )


def _name_of(file: str) -> str:
    return PurePosixPath(file.replace("\\", "/")).name


def _outermost(class_name: str) -> str:
    return class_name.partition("$")[0]


def _is_androidx(class_name: str) -> bool:
    return class_name.startswith("androidx.")
