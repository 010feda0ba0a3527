"""Faults in which libraries and assets an app ships."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterator
from itertools import combinations

from pyjvm_torch.findings import Finding
from pyjvm_torch.lint.aars import FBJNI_ARTIFACT
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.native import missing_library
from pyjvm_torch.lint.report import CheckReport, at
from pyjvm_torch.project.dependencies import Dependency
from pyjvm_torch.project.frameworks import framework_of
from pyjvm_torch.project.native_libraries import FBJNI, LIBCXX, RUNTIMES
from pyjvm_torch.project.packing import Packing
from pyjvm_torch.project.runtimes import GROUP, Shipped
from pyjvm_torch.project.script import Statement
from pyjvm_torch.project.values import is_known
from pyjvm_torch.targets import Family, Target

# Libraries that are known to bring what PyTorch Mobile's AARs bring too. fbjni has Java classes as well.
_ALSO_BRING = {
    FBJNI_ARTIFACT: (FBJNI, LIBCXX),
    "com.facebook.react:react-android": (FBJNI, LIBCXX),
    "com.facebook.react:react-native": (FBJNI, LIBCXX),
    "org.pytorch:pytorch_android_fbjni": (FBJNI,),
    "org.pytorch:executorch-android*": (FBJNI, LIBCXX),
    "org.opencv:opencv": (LIBCXX,),
    "com.quickbirdstudios:opencv*": (LIBCXX,),
    "com.arthenica:ffmpeg-kit*": (LIBCXX,),
}
# None of their libraries brings fbjni.
_WITHOUT_FBJNI = (
    "androidx.",
    "com.android.",
    "com.google.",
    "org.jetbrains.",
    "com.facebook.soloader",
    GROUP,
)
# The release of PyTorch that each torchvision_ops was built against.
_OPERATOR_LIBRARIES = {"0.10": "1.9.0", "0.11": "1.10.0", "0.13": "1.12.2", "0.14": "1.13.1", "0.16": "2.1.0"}


def check(app: Contents, targets: list[Target]) -> Iterator[CheckReport]:
    mobile = [each for each in app.runtimes if each.family is not Family.EXECUTORCH]
    yield from _mixed_artifacts(mobile)
    yield from _mixed_flavours(app)
    if mobile:
        yield from _mixed_releases(app, mobile, targets)
        yield from _second_copies(app, [each.dependency for each in mobile], is_mobile=True)
    elif any(each.family is Family.EXECUTORCH for each in app.aars):
        # ExecuTorch has both libraries from fbjni's AAR, of which Gradle takes one version.
        sources = [each.dependency for each in app.runtimes if _brings_fbjni(app, each)]
        sources += [each for each in app.dependencies if f"{each.group}:{each.name}" == FBJNI_ARTIFACT]
        yield from _second_copies(app, sources, is_mobile=False) if sources else ()
    if app.runtimes:
        yield from _excluded_files(app)
    yield from _missing_fbjni(app)
    yield from _duplicate_assets(app)


def _together(first: Shipped | Dependency, second: Shipped | Dependency) -> bool:
    return len({first.variant, second.variant} - {""}) < 2


def _mixed_artifacts(runtimes: list[Shipped]) -> Iterator[CheckReport]:
    for full in (each for each in runtimes if each.family is Family.FULL):
        for lite in [each for each in runtimes if each.family is Family.LITE and _together(each, full)][:1]:
            cause = f"{full} brings the full runtime and {lite} the lite one, whose classes clash."
            fix = "Use artifacts that all end in _lite, or that all do not, at one version."
            yield _at(full.dependency, Finding("mixed-artifacts", cause, fix, phone_text="Duplicate class"))


def _mixed_flavours(app: Contents) -> Iterator[CheckReport]:
    builds = [each for each in app.aars if each.family is Family.EXECUTORCH]
    for first, second in combinations(builds, 2):
        is_same_artifact = first.flavour is second.flavour and first.path == second.path
        if not is_same_artifact and _together(first.dependency, second.dependency):
            cause = f"{first.name} and {second.name} have the same classes and the same native library."
            fix = "Keep one. Each flavour has XNNPACK too."
            yield _at(second.dependency, Finding("mixed-artifacts", cause, fix, phone_text="Duplicate class"))


def _mixed_releases(app: Contents, runtimes: list[Shipped], targets: list[Target]) -> Iterator[CheckReport]:
    for helpers in (each for each in runtimes if "torchvision" in each.dependency.name):
        others = (each for each in runtimes if each.family is helpers.family and _together(each, helpers))
        for other in [each for each in others if each.version != helpers.version][:1]:
            cause = f"{helpers} and {other} are of two releases, and Gradle ships one runtime for both."
            yield _at(
                helpers.dependency, Finding("mixed-releases", cause, "Give both one version.", "warning")
            )
    for each in (each for each in app.dependencies if (each.group, each.name) == (GROUP, "torchvision_ops")):
        release = _OPERATOR_LIBRARIES.get(each.written_version.rpartition(".")[0])
        if release and targets and release not in (target.release for target in targets):
            cause = f"{each.notation} is linked against PyTorch {release}, and the app ships {targets[0]}."
            yield _at(
                each, Finding("mixed-releases", cause, "Use the two from one release.", fails_at="load")
            )
    for file in (
        file for folder in app.folders("jniLibs") for file in sorted(folder.glob("*/libpytorch_jni*.so"))
    ):
        cause = (
            f"The app has a native PyTorch of its own beside {runtimes[0]}, so this check may judge another."
        )
        yield at(file, None, Finding("mixed-releases", cause, "Keep one of the two.", "warning"))


def _second_copies(app: Contents, sources: list[Dependency], *, is_mobile: bool) -> Iterator[CheckReport]:
    """``sources`` bring the first copy. PyTorch Mobile has fbjni's classes from an artifact of their own."""
    exclusions = [*app.app.excluded, *(rule for each in sources for rule in each.excludes)]
    has_classes = is_mobile and not any(
        "fbjni" in (name or group or "") and name != "fbjni" for group, name in exclusions
    )
    first = sources[0].notation.partition(":")[2]
    for each in app.dependencies:
        if each in sources or not any(_together(source, each) for source in sources):
            continue
        if not is_mobile and each.name.startswith("executorch-android"):
            continue
        known = [
            names for key, names in _ALSO_BRING.items() if fnmatch.fnmatch(f"{each.group}:{each.name}", key)
        ]
        libraries = {
            *(known[0] if known else ()),
            *(name for aar in app.aars if aar.path in each.files for name in aar.library_names),
        }
        if any("fbjni" in (name or group or "") for group, name in each.excludes):
            libraries.discard(FBJNI)
        name = each.notation if each.name else ", ".join(file.name for file in each.files)
        clashes = ["the classes of com.facebook.jni"] if known and FBJNI in libraries and has_classes else []
        clashes += [
            library for library in (FBJNI, LIBCXX) if library in libraries and not _is_settled(app, library)
        ]
        if clashes:
            yield _at(each, _second_copy(name, clashes, first, is_sure=True))
    for folder in app.folders("jniLibs"):
        for library in (FBJNI, LIBCXX):
            for file in sorted(folder.glob(f"*/{library}"))[: not _is_settled(app, library)]:
                # The build takes the app module's own copy, with a warning.
                is_sure = not file.is_relative_to(app.app.folder)
                yield at(file, None, _second_copy("This folder", [library], first, is_sure))


def _second_copy(what: str, clashes: list[str], first: str, is_sure: bool) -> Finding:
    steps = [
        f"add `**/{each}` to packaging.jniLibs.pickFirsts"
        if each.endswith(".so")
        else "exclude fbjni-java-only from PyTorch's dependencies"
        for each in clashes
    ]
    return Finding(
        "duplicate-library",
        f"{what} and {first} both bring {' and '.join(clashes)}, and an app can hold only one copy.",
        f"Remove one, or {' and '.join(steps)}. Then try it on a device, since both must work with one copy.",
        "error" if is_sure else "warning",
    )


def _is_settled(app: Contents, library: str) -> bool:
    """Whether the build says which copy to take."""
    # React Native's Gradle plugin says so itself.
    if framework_of(app.app) == "React Native" and "com.facebook.react" in app.app.plugins:
        return True
    rules = _rules(app, "pickFirst", "exclude")
    patterns = (str(value) for each in rules for value in app.app.evaluator.arguments(each.arguments)[0])
    paths = [library, *(f"lib/{abi}/{library}" for abi in ("arm64-v8a", "armeabi-v7a", "x86", "x86_64"))]
    return any(not is_known(each) or fnmatch.filter(paths, each.lstrip("/")) for each in patterns)


def _rules(app: Contents, *kinds: str) -> Iterator[Statement]:
    rules = (each for each in app.app.statements if {"packaging", "packagingOptions"} & set(each.names))
    return (each for each in rules if any(name.startswith(kinds) for name in each.names))


def _excluded_files(app: Contents) -> Iterator[CheckReport]:
    """An exclusion drops every copy. If the runtime goes too, the whole ABI is meant to go."""
    runtime = next(name for name, family in RUNTIMES.items() if family is app.runtimes[0].family)
    rules = [
        each
        for each in _rules(app, "exclude")
        if "resources" not in each.names and each.operator != "-=" and "remove" not in each.names[-1]
    ]

    def drops(rule: Statement, library: str) -> bool:
        patterns = app.app.listed("excludes", [rule])
        return any(fnmatch.fnmatch(f"lib/arm64-v8a/{library}", each.lstrip("/")) for each in patterns)

    for rule in () if any(drops(each, runtime) for each in rules) else rules:
        if lost := [library for library in (FBJNI, LIBCXX) if drops(rule, library)]:
            cause = f"This drops every copy of {' and '.join(lost)}, which {app.runtimes[0]} needs."
            yield at(
                rule.path, rule.line, missing_library(cause, "Use pickFirsts in place of the exclusion.")
            )


def _brings_fbjni(app: Contents, runtime: Shipped) -> bool:
    artifact = "fbjni" if runtime.family is Family.EXECUTORCH else "fbjni-java-only"
    rules = (*runtime.dependency.excludes, *app.app.excluded)
    is_excluded = any(
        group in ("com.facebook.fbjni", None) and name in (artifact, None) for group, name in rules
    )
    return runtime.dependency.transitive and not is_excluded


def _missing_fbjni(app: Contents) -> Iterator[CheckReport]:
    """A local AAR brings no dependencies, and an app may exclude fbjni for another library's copy."""
    needing = [each for each in app.aars if each.family and not each.problem]
    names = [f"{each.group}:{each.name}" for each in app.dependencies if each.group != GROUP]
    names += [file.name for each in app.dependencies for file in each.files]
    known = [key for key, libraries in _ALSO_BRING.items() if FBJNI in libraries]
    has_another = (
        any("fbjni" in name for name in names)
        or any(fnmatch.filter(names, key) for key in known)
        or any(FBJNI in each.library_names for each in app.aars)
    )
    if needing and not has_another and not any(_brings_fbjni(app, each) for each in app.runtimes):
        read = {each.path for each in app.aars if not each.problem}
        is_sure = all(
            each.group.startswith(_WITHOUT_FBJNI) if each.group else read.issuperset(each.files)
            for each in app.dependencies
        ) and not any(each.what == "dependency" for module in app.modules for each in module.unread)
        cause = f"{needing[0].name} needs fbjni. The build leaves it out, and has no other known copy."
        fix = "Take the AAR from Maven with its dependencies, or depend on fbjni yourself."
        yield _at(needing[0].dependency, missing_library(cause, fix, "error" if is_sure else "warning"))


def _duplicate_assets(app: Contents) -> Iterator[CheckReport]:
    for module in app.modules:
        packing = Packing.of(app.app, module)
        for folders in (module.folders("assets", [name]) for name in module.shipped_sets):
            for first, second, name in packing.duplicates_in(folders):
                finding = Finding(
                    "duplicate-asset",
                    f"This and {first} are both the asset {name} of one source set, which stops the build.",
                    "Rename or remove one.",
                    "warning" if module.has_conditional_assets and first.parent != second.parent else "error",
                    phone_text="Duplicate resources",
                )
                yield at(second, None, finding)


def _at(dependency: Dependency, finding: Finding) -> CheckReport:
    return at(dependency.path, dependency.line, finding)
