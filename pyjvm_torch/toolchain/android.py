"""The Android framework and Robolectric, which are large and so fetched only when asked for."""

from __future__ import annotations

from pathlib import Path

from pyjvm_torch.errors import SetupError
from pyjvm_torch.toolchain import jars, kotlin, libraries


def sdks() -> list[int]:
    return sorted(int(pins.stem.removeprefix("android-")) for pins in jars.PINS.glob("android-*.txt"))


def framework(sdk: int) -> Path:
    """Android's classes, for compilers."""
    return jars.pinned(f"android-{sdk}")[0]


def instrumented_framework(sdk: int) -> Path:
    """The same, prepared for Robolectric's sandbox."""
    return jars.pinned(f"android-{sdk}")[1]


def androidx_test() -> list[Path]:
    try:
        archives = jars.pinned("androidx")
    except SetupError as error:
        raise SetupError(f"{error}\n{libraries.GOOGLE_HINT}") from None
    return [*(entry for archive in archives for entry in libraries.entries(archive)), *kotlin.libraries()]


def classpath(sdk: int) -> list[Path]:
    # androidx first: it is the download that may need a setting, and should fail before 600 MB arrive.
    return [*androidx_test(), *jars.pinned("robolectric"), framework(sdk)]
