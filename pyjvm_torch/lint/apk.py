"""Checks a built APK: its models, native libraries and API levels. It does not read the code."""

from __future__ import annotations

import contextlib
import struct
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pyjvm_torch.errors import UsageError
from pyjvm_torch.findings import Finding, listing
from pyjvm_torch.lint import choice, models, native
from pyjvm_torch.lint.aars import EXECUTORCH_MIN_SDK, MOBILE_MIN_SDK
from pyjvm_torch.lint.report import CheckReport, at, unread
from pyjvm_torch.lint.requirements import too_low
from pyjvm_torch.llm.bundle import is_tokenizer, is_weights
from pyjvm_torch.project import native_libraries
from pyjvm_torch.project.binary_manifest import MANIFEST, Levels, levels_in
from pyjvm_torch.project.choice import is_stand_in, newest
from pyjvm_torch.project.native_libraries import ZIP_ERRORS, Library
from pyjvm_torch.project.packing import ASSETS, Damaged, check_unpacked_size
from pyjvm_torch.targets import Family, Target

# The lengths of the name and of the extra field, which lie between an entry's header and its data.
_LOCAL_HEADER = struct.Struct("<26xHH")
# Only the last release of PyTorch Mobile has this class.
_IN_LITE_2_1 = b"Lorg/pytorch/LitePyTorchAndroid;"
_CODE_NOT_READ = Finding(
    "code-not-read",
    "An APK's code is not read, so which models it loads, how it loads them, and what minifying removed "
    "went unchecked.",
    "Check the app's Gradle folder too, or pass --ignore code-not-read.",
    "warning",
)


def is_package(path: Path) -> bool:
    """By its name, or by its manifest."""
    with contextlib.suppress(OSError, *ZIP_ERRORS):
        if path.is_file() and path.suffix.lower() != ".aar" and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if MANIFEST in archive.NameToInfo:
                    return True
    return path.suffix.lower() in (".apk", ".aab")


def check_apk(path: Path, target: Target | str | None = None) -> list[CheckReport]:
    """``target`` overrides what the native libraries tell."""
    if path.suffix.lower() == ".aab":
        raise UsageError(
            f"{path} is an app bundle.",
            "Check an APK of it: `bundletool build-apks --mode=universal` makes one.",
        )
    chosen = Target.parse(target) if target else None
    try:
        with zipfile.ZipFile(path) as archive:
            check_unpacked_size(
                str(path), sum(each.file_size for each in archive.infolist()), path.stat().st_size
            )
            levels = levels_in(archive.read(MANIFEST))
            return list(_check(path, archive, levels, chosen))
    except Damaged as error:
        return [at(path, None, Finding("past-limit", error.cause, error.fix))]
    except (*ZIP_ERRORS, KeyError, struct.error) as error:
        raise UsageError(f"{path} is not a whole APK ({error}).", "Build or copy it again.") from None


def _check(
    path: Path, archive: zipfile.ZipFile, levels: Levels, chosen: Target | None
) -> Iterator[CheckReport]:
    libraries = native_libraries.libraries_in(archive, "lib")
    targets = [chosen] if chosen else list(_targets(archive, libraries))
    if not targets:
        cause = "It has no native library of PyTorch's or ExecuTorch's, which may be in a split APK."
        yield choice.unknown_target(path, None, cause)
    findings = [
        *(
            choice.stand_in(f"An APK does not say which release of {each.artifact} it has", each)
            for each in targets
            if is_stand_in(each)
        ),
        *_runtime(libraries, levels, chosen),
        *_missing_libraries(archive, libraries),
        *_pages(path, libraries, levels),
        _CODE_NOT_READ,
    ]
    yield CheckReport(path, findings)
    for each in libraries:
        if each.abi in native_libraries.ABIS_OF_64_BITS and each.alignment is None:
            cause = "This is no ELF library of 64 bits, so its alignment went unchecked."
            yield unread(_inside(path, each.entry), None, cause, "Check that it is in the right folder.")
    yield from _files(path, archive, targets)


def _inside(path: Path, entry: zipfile.ZipInfo) -> Path:
    return Path(f"{path}!/{entry.filename}")


def _targets(archive: zipfile.ZipFile, libraries: list[Library]) -> Iterator[Target]:
    code = [each for each in archive.infolist() if each.filename.endswith(".dex")]
    for family in sorted({each.family for each in libraries if each.family}):
        own = libraries if family is Family.EXECUTORCH else []
        is_told = family is Family.LITE and any(
            native_libraries.holds(archive, each, _IN_LITE_2_1) for each in code
        )
        yield newest(family, native_libraries.flavour_of(archive, own), "" if is_told else "unknown")


def _runtime(libraries: list[Library], levels: Levels, chosen: Target | None) -> Iterator[Finding]:
    runtimes = {each.family: each.name for each in libraries if each.family}
    if chosen and runtimes and chosen.family not in runtimes:
        cause = f"The APK has {listing(runtimes.values())}, which is not the library of {chosen}."
        yield Finding("mixed-artifacts", cause, "Name the target that the app ships, or leave --target out.")
    for family, name in runtimes.items():
        has = sorted({each.abi for each in libraries if each.name == name})
        if lacks := sorted(
            {each.abi for each in libraries}.intersection(native_libraries.ABIS).difference(has)
        ):
            yield native.missing_abi(name, has, lacks, f"List only {' and '.join(has)} in ndk.abiFilters.")
        needed = EXECUTORCH_MIN_SDK if family is Family.EXECUTORCH else MOBILE_MIN_SDK
        if levels.min_sdk < needed:
            yield too_low("minSdk", levels.min_sdk, name, needed)


def _missing_libraries(archive: zipfile.ZipFile, libraries: list[Library]) -> Iterator[Finding]:
    for runtime in (each for each in libraries if each.family):
        present = {each.name for each in libraries if each.abi == runtime.abi}
        for name in (
            each for each in (native_libraries.FBJNI, native_libraries.LIBCXX) if each not in present
        ):
            # A library holds the names of those that it is linked against.
            if native_libraries.holds(archive, runtime.entry, f"{name}\0".encode()):
                fix = "Depend on com.facebook.fbjni:fbjni, and exclude neither it nor its libraries."
                yield native.missing_library(f"{runtime} needs {name}, which the APK lacks.", fix)


def _pages(path: Path, libraries: list[Library], levels: Levels) -> Iterator[Finding]:
    misaligned = [each for each in libraries if each.is_misaligned]
    if misaligned:
        family = next((each.family for each in misaligned if each.family), None)
        yield native.page_size(f"The libraries {listing(map(str, misaligned))}", family, levels.target_sdk)
    elif levels.target_sdk < native.PLAY_SDK:
        cause = (
            f"The app targets API {levels.target_sdk}, and Google Play takes none below {native.PLAY_SDK}."
        )
        yield Finding("target-sdk", cause, "Raise targetSdk, or pass --ignore target-sdk.", "warning")
    # Android maps a library that is not compressed straight from the APK.
    mapped = (
        each for each in libraries if each.abi in native_libraries.ABIS_OF_64_BITS and _is_stored(each.entry)
    )
    if misplaced := listing(
        str(each) for each in mapped if _offset(path, each.entry) % native_libraries.PAGE_SIZE
    ):
        finding = native.page_size(f"Within the APK, the places of {misplaced}", None, levels.target_sdk)
        yield replace(
            finding, fix="Build with Android Gradle plugin 8.5.1 or later, or run `zipalign -P 16`."
        )


def _is_stored(entry: zipfile.ZipInfo) -> bool:
    return entry.compress_type == zipfile.ZIP_STORED


def _offset(path: Path, entry: zipfile.ZipInfo) -> int:
    with path.open("rb") as file:
        file.seek(entry.header_offset)
        lengths: tuple[int, int] = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    return entry.header_offset + _LOCAL_HEADER.size + sum(lengths)


def _files(path: Path, archive: zipfile.ZipFile, targets: list[Target]) -> Iterator[CheckReport]:
    with tempfile.TemporaryDirectory(prefix="pyjvm-") as folder:
        copies = {}
        # A release build gives resources short names, in no folder of their own.
        for entry in (each for each in archive.infolist() if each.filename.startswith((ASSETS, "res/"))):
            with archive.open(entry) as file:
                place, start = _inside(path, entry), file.read(models.START_BYTES)
            if models.is_golden(place, start):
                yield models.golden_in_apk(place)
            elif models.may_be_model(place, start) or is_tokenizer(place) or is_weights(place):
                copies[entry] = Path(archive.extract(entry, folder))
        for entry, copy in copies.items():
            more = [] if _is_stored(entry) else [_compressed(copy)]
            for report in models.judge(copy, targets, models.check_file) if models.is_model(copy) else ():
                yield replace(report, path=_inside(path, entry), findings=[*report.findings, *more])


def _compressed(model: Path) -> Finding:
    return Finding(
        "compressed-asset",
        "This model is compressed, so openFd throws for it. Code that copies it from `open` works.",
        f'If the code calls openFd, add "{model.suffix or model.name}" to androidResources.noCompress.',
        "warning",
    )
