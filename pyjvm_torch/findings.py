"""What a check reports, and the exception for a file that cannot be loaded."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from pyjvm_torch.errors import Error

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    """One fault. ``code`` is stable; ``cause`` and ``fix`` are sentences for people."""

    code: str
    cause: str
    fix: str
    severity: Severity = "error"
    # When the phone throws; None for a fault that shows in some other way.
    fails_at: Literal["load", "call"] | None = None
    # The start of the exception's text on the phone, where it is known.
    phone_text: str = ""
    method: str | None = None

    def message(self, name: str) -> str:
        """The text of an exception about the file ``name``, led by the phone's own."""
        sentences = f"{self.cause} {self.fix}".strip()
        return f"{self.phone_text}\n{name}: {sentences} [{self.code}]".lstrip("\n")

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return f"{self.severity} {self.code}: {self.cause} {self.fix}"


def listing(names: Iterable[str], limit: int = 12) -> str:
    """Distinct names, sorted, for a sentence."""
    return first_few(sorted(set(names)), limit)


def first_few(names: Sequence[str], limit: int) -> str:
    """Names in their own order, for a sentence, such as "a, b and 3 more"."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")


def and_more(count: int, shown: int, ending: str = "") -> list[str]:
    """The last line of a list that was cut short, or no line if it was not."""
    return [f"... and {count - shown} more{ending}"] if count > shown else []


def load_error(code: str, phone_text: str, cause: str, fix: str) -> Finding:
    return Finding(code, cause, fix, fails_at="load", phone_text=phone_text)


class Refusal(Error):
    """The target would not load this file, for the reasons in ``findings``."""

    def __init__(self, name: str, findings: list[Finding]) -> None:
        self.args = name, findings
        self.name = name
        self.findings = findings

    @property
    def cause(self) -> str:
        return " ".join(finding.cause for finding in self.findings)

    @property
    def fix(self) -> str:
        return " ".join(finding.fix for finding in self.findings)

    def described(self, with_fixes: bool = True) -> str:
        findings = self.findings if with_fixes else [replace(each, fix="") for each in self.findings]
        return "\n".join(finding.message(self.name) for finding in findings)

    def __str__(self) -> str:
        return self.described()


class Unreadable(Exception):
    """Raised by the readers, which do not know the file's name; ``read_model`` makes a Refusal of it."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding


FETCH_AGAIN = "Copy or download the file again, or export it again."


def malformed(what: str) -> Unreadable:
    return Unreadable(
        load_error("malformed", "", f"The file is not a well-formed model: {what}.", FETCH_AGAIN)
    )


def past_limit(what: str) -> Unreadable:
    return Unreadable(
        load_error(
            "past-limit",
            "",
            f"The file is past a limit that real models stay far below: {what}.",
            "Do not trust this file; export the model again.",
        )
    )
