"""Builds the host runtime: what takes the place of the AAR on a desktop JVM."""

from __future__ import annotations

import sys
from pathlib import Path

from pyjvm_torch import files
from pyjvm_torch.toolchain import cache, jars, javac


def sources(*folders: str) -> list[Path]:
    """The Java files in these folders of ``java/``."""
    return [path for folder in folders for path in sorted((files.DATA / "java" / folder).rglob("*.java"))]


def classpath() -> list[Path]:
    """All that a JVM needs. Order matters: our ``NativePeer`` must come before the jar's."""
    api = jars.pinned("api")
    return [
        javac.compile_java(sources("frame", "host", "torchvision"), [*api, android_signatures()]),
        *api,
        _launch_settings(),
    ]


def android_signatures() -> Path:
    """The Android classes that our signatures name, for compilers and reflection only."""
    return javac.compile_java(sources("stubs"))


def _launch_settings() -> Path:
    """A resource that tells Java which Python starts workers."""
    settings = "\0".join([sys.executable, str(files.PACKAGE / "_boot.py"), str(cache.root())]).encode()

    def build(staging: Path) -> None:
        (staging / "pyjvm-torch.launch").write_bytes(settings)

    return cache.entry("launch", cache.key(settings), build)
