"""The findings about native libraries, which the checks of an app and of an APK share."""

from __future__ import annotations

from collections.abc import Iterable

from pyjvm_torch.findings import Finding, Severity
from pyjvm_torch.targets import Family

# Google Play takes no app that targets less, and from this level on it asks for 16 KB pages.
PLAY_SDK = 35


def page_size(what: str, family: Family | None, target_sdk: int | None, doubt: str = "") -> Finding:
    """For libraries that are not aligned. Without ``target_sdk``, ``doubt`` says why it is not known."""
    if target_sdk and target_sdk < PLAY_SDK:
        doubt = f"Targeting {target_sdk} is no way round: it takes no app or update below {PLAY_SDK}."
    fixes = {
        None: "Get a newer build, or link with -Wl,-z,max-page-size=16384.",
        Family.EXECUTORCH: "Upgrade to ExecuTorch 1.0 or later, or build it with NDK r28 or later.",
    }
    migrate = (
        "Move to ExecuTorch: `pyjvm-torch migrate MODEL --out MODEL.pte --app APP` converts a model and "
        "lists the changes."
    )
    return Finding(
        "page-size",
        f"{what} are not aligned for 16 KB pages, so Google Play refuses an app that ships them and targets "
        f"API {PLAY_SDK} or later. {doubt}".strip(),
        f"{fixes.get(family, migrate)} If the app is not on Google Play, pass --ignore page-size.",
        "warning" if doubt else "error",
    )


def missing_library(cause: str, fix: str, severity: Severity = "error") -> Finding:
    cause += " Without it, the app crashes at its first load."
    return Finding("missing-library", cause, fix, severity, "load")


def missing_abi(what: str, has: Iterable[str], lacks: Iterable[str], fix: str) -> Finding:
    return Finding(
        "missing-abi",
        f"The app is built for {' and '.join(lacks)}, and {what} is there only for {' and '.join(has)}. "
        "On such a device the app installs, and crashes at its first load.",
        fix,
        fails_at="load",
        phone_text="java.lang.UnsatisfiedLinkError",
    )
