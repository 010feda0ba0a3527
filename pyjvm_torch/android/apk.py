"""Writes the APK that Robolectric installs: a manifest, resources and assets, but no code."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from pyjvm_torch.project.binary_manifest import MANIFEST, least_manifest
from pyjvm_torch.project.packing import ASSETS, Packing, copy_as_packed
from pyjvm_torch.project.walk import walk
from pyjvm_torch.toolchain import libraries


def write_empty(path: Path, package: str, sdk: int) -> None:
    """The least APK that Android accepts, for code that needs no resources."""
    with zipfile.ZipFile(path, "w") as apk:
        apk.writestr(MANIFEST, least_manifest(package, sdk))


def compress_raw_resources(path: Path, packing: Packing) -> None:
    """The build compresses these as it does assets, so that they have no file descriptor."""
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=0) as apk:
        for name in apk.namelist():
            if name.startswith("res/raw") and packing.is_compressed(name):
                content = apk.read(name)
                # The old entry leaves only the index, which is far quicker than repacking the rest.
                apk.filelist.remove(apk.NameToInfo.pop(name))
                apk.writestr(name, content)


def add_assets(path: Path, folder: Path | None, aars: Sequence[Path], packing: Packing) -> None:
    """Of two assets with one name, the folder's wins, and then the earlier library's."""
    # Android treats any level as compressed, and level 0 takes no time.
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=0) as apk:

        def add(name: str, source: IO[bytes], size: int) -> None:
            packed = packing.packed_name(name)
            if packed and ASSETS + packed not in apk.NameToInfo:
                apk.compression = (
                    zipfile.ZIP_DEFLATED if packing.is_compressed(packed) else zipfile.ZIP_STORED
                )
                with apk.open(ASSETS + packed, "w") as out:
                    copy_as_packed(name, source, size, out)

        for file in filter(Path.is_file, walk(folder, with_hidden=True)) if folder else ():
            with file.open("rb") as source:
                name = os.fsencode(file.relative_to(folder or "").as_posix()).decode(errors="replace")
                add(name, source, file.stat().st_size)
        for archive in aars:
            with libraries.opened(archive) as aar:
                for entry in aar.infolist():
                    if entry.filename.startswith(ASSETS) and not entry.is_dir():
                        with aar.open(entry) as member:
                            add(entry.filename.removeprefix(ASSETS), member, entry.file_size)
