"""Classes, methods and native libraries that the code names and the app's release does not have."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pyjvm_torch.findings import Finding
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.executorch_members import MemberUse, Uses, judge_class, judge_member
from pyjvm_torch.lint.executorch_table import PACKAGE
from pyjvm_torch.lint.report import CheckReport, at
from pyjvm_torch.project.flow import SourcePlace
from pyjvm_torch.project.source import Source, line_of
from pyjvm_torch.targets import Family, Target, version_numbers

_MOBILE_CLASSES = {
    *("Device", "DType", "IValue", "LiteModuleLoader", "LitePyTorchAndroid", "MemoryFormat", "Module"),
    *("PyTorchAndroid", "Tensor", "torchvision"),
}
_LIBRARIES = {"pytorch_jni_lite": Family.LITE, "pytorch_jni": Family.FULL, "executorch": Family.EXECUTORCH}
# The first version that has each.
_ADDED = {
    "org.pytorch.LitePyTorchAndroid": "2.1.0",
    "org.pytorch.LiteModuleLoader.loadModuleFromAsset": "1.10.0",
}
_OTHER_LIBRARY = 'java.lang.UnsatisfiedLinkError: dlopen failed: library "lib{}.so" not found'


class Use(NamedTuple):
    # A qualified name, or a native library's.
    name: str
    line: int
    is_import: bool = False
    # False for a name that only a star import may bring.
    is_certain: bool = True
    # Its last byte in the file.
    offset: int | None = None


def check(app: Contents, variants: dict[str, list[Target]]) -> Iterator[CheckReport]:
    own_libraries = {file.name for folder in app.folders("jniLibs") for file in folder.glob("*/*.so")}
    for source in app.pytorch_sources:
        source_set = app.sources[source]
        builds = [variants[source_set]] if source_set in variants else variants.values()
        found: dict[str, CheckReport] = {}
        # An import is reported only where nothing else in the file is wrong for the same reason.
        uses: list[Use | MemberUse] = [*_member_uses(app, source)]
        uses += sorted(_uses(app, source), key=lambda use: use.is_import)
        for use in uses:
            is_import = isinstance(use, Use) and use.is_import
            for targets in builds if f"lib{use.name}.so" not in own_libraries else ():
                findings = [_judge(use, target) for target in targets]
                if all(findings) and (finding := findings[0]) and not (is_import and found):
                    key = finding.cause + ("" if finding.code == "missing-api" else str(use.line))
                    offset = use.offset if isinstance(use, Use) else None
                    found.setdefault(key, at(source.path, use.line, finding, offset=offset))
        yield from found.values()


def _uses(app: Contents, source: Source) -> Iterator[Use]:
    for mention in (each for each in source.mentioned if each.before not in (".", "?.", "package")):
        for name in source.meanings(mention.parts):
            # A star import brings in classes, and no packages.
            is_variable = mention.parts[0] in ("executorch", "torchvision")
            if name.startswith("org.pytorch.") and not is_variable and not _is_own(app, name):
                is_certain = name == ".".join(mention.parts) or mention.parts[0] in source.imported_names
                is_import = mention.before in ("import", "static")
                yield Use(name, mention.tokens[0].line, is_import, is_certain, mention.tokens[-1].end - 1)
    for call in app.flow.calls_in(source):
        if call.name == "loadLibrary" and call.arguments:
            names = app.flow.texts(SourcePlace(source, call.arguments[0]))
            # Code that can choose between libraries is taken to choose well.
            yield from (Use(name, line_of(call.node)) for name in names if len(names) == 1)


def _member_uses(app: Contents, source: Source) -> Iterator[MemberUse]:
    for use in Uses(source) if source.mentions(PACKAGE) else ():
        extension = re.compile(rf"\b(fun|val)\s+{use.owner}\??\.{use.name}\b")
        if not any(extension.search(each.text) for each in app.pytorch_sources if each.is_kotlin):
            yield use


def _is_own(app: Contents, name: str) -> bool:
    """PyTorch's demo apps, and copies of its helpers, live in its package."""
    return any(
        f"{name}.".startswith(f"{source.qualify(each)}.")
        for source in app.pytorch_sources
        for each in source.declared_types
    )


def _judge(use: Use | MemberUse, target: Target) -> Finding | None:
    if isinstance(use, MemberUse):
        return judge_member(use, target) if target.family is Family.EXECUTORCH else None
    if (name := use.name) in _LIBRARIES:
        return None if _LIBRARIES[name] is target.family else _wrong_library(name, target)
    member = name.removeprefix("org.pytorch.")
    first, _, method = member.partition(".")
    if first not in (*_MOBILE_CLASSES, "executorch") or member == name:
        return None
    if (first == "executorch") != (target.family is Family.EXECUTORCH):
        library = "ExecuTorch" if first == "executorch" else "PyTorch Mobile"
        cause = f"This uses the classes of {library}, and the app ships {target}."
        return Finding(
            "missing-api", cause, "Use one of the two. `pyjvm-torch migrate --app` lists what to change."
        )
    if first == "executorch":
        return judge_class(name, target, is_certain=use.is_certain)
    if first.startswith("Lite") and target.family is Family.FULL:
        cause = f"{member} is in the lite AAR only, and the app ships the full one."
        return Finding("wrong-loader", cause, "Call Module.load, or depend on pytorch_android_lite.")
    for added, version in _ADDED.items():
        if f"{name}.".startswith(f"{added}.") and _numbers(target.version) < _numbers(version):
            cause = f"{added.removeprefix('org.pytorch.')} came in {version}, and the app ships {target}."
            return Finding("missing-api", cause, f"Upgrade to {version}, or do without it.")
    if target.family is Family.LITE and member in ("Module.load", "PyTorchAndroid.loadModuleFromAsset"):
        return _wrong_loader(member, "pytorch_jni", target, f"Call LiteModuleLoader.{method}.")
    return _pytorch_android(member, target) if first == "PyTorchAndroid" and method else None


def _pytorch_android(member: str, target: Target) -> Finding | None:
    """In either AAR, it loads the lite library up to 1.13.1, and seems to load the full one in 2.1.0."""
    if target.family is Family.FULL and target.older_than("2.1.0"):
        fix = (
            "Load the model with Module.load, and leave the number of threads as it is; or upgrade to 2.1.0."
        )
        return _wrong_loader(member, "pytorch_jni_lite", target, fix)
    if target.family is Family.LITE and not target.older_than("2.1.0"):
        cause = f"In {target.release}, {member} probably loads libpytorch_jni.so, which the lite AAR lacks."
        return Finding("wrong-loader", cause, f"Call Lite{member}.", "warning", "load")
    return None


def _wrong_library(library: str, target: Target) -> Finding:
    own = next(name for name, family in _LIBRARIES.items() if family is target.family)
    return _wrong_loader("This call", library, target, f"Load {own}, or leave that to the AAR's own classes.")


def _wrong_loader(what: str, library: str, target: Target, fix: str) -> Finding:
    cause = f"{what} needs lib{library}.so, which {target.artifact} does not have."
    return Finding("wrong-loader", cause, fix, fails_at="load", phone_text=_OTHER_LIBRARY.format(library))


def _numbers(version: str) -> list[int]:
    return [*version_numbers(version), 0][:3]
