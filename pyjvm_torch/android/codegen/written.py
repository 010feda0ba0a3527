"""Remembers what we wrote into an app, so that only our own unedited files are ever replaced or removed."""

from __future__ import annotations

import enum
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from pyjvm_torch.errors import UsageError
from pyjvm_torch.files import sha256, write_atomically

FILE_NAME = "pyjvm-torch.json"
_VERSION = 1


class Output(NamedTuple):
    """A file that the app should have."""

    name: str
    # Text, or a file to copy.
    content: str | bytes | Path
    # What it is written for: a model's asset name, or one of the generator's own parts.
    owner: str
    # A starting point for the user's own work, which is never called stale.
    is_scaffold: bool = False


class Action(enum.Enum):
    NONE = "unchanged"
    CREATE = "created"
    UPDATE = "updated"
    REMOVE = "removed"
    KEEP = "kept your edits"
    CONFLICT = "not replaced"


class Change(NamedTuple):
    action: Action
    name: str


@dataclass
class WrittenFiles:
    app: Path
    # The choices of earlier runs.
    options: dict[str, Any] = field(default_factory=dict)
    # Each file's "owner", and the "sha256" with which we wrote it.
    files: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def read(cls, app: Path) -> WrittenFiles:
        path = app / FILE_NAME
        if not path.exists():
            return cls(app)
        try:
            stored = json.loads(path.read_bytes())
            if stored["version"] != _VERSION:
                raise UsageError(f"{path} is of version {stored['version']}.", "Upgrade pyjvm-torch.")
            written = {
                _inside(name): {key: str(entry[key]) for key in ("owner", "sha256")}
                for name, entry in stored["files"].items()
            }
            options = stored["options"]
            options["models"] = {name: dict(chosen) for name, chosen in options["models"].items()}
        except UsageError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise UsageError(
                f"{path} is damaged ({error!r}).",
                "Restore it from version control, or delete it: "
                "files that differ from new output then count as your own.",
            ) from None
        return cls(app, options, written)

    def compare(self, outputs: Sequence[Output], in_use: set[str]) -> list[Change]:
        """What would bring the app up to date. Files ``in_use`` are inputs of this run, and must stay."""
        changes = [Change(self._action(output), output.name) for output in outputs]
        owners, names = {output.owner for output in outputs}, {output.name for output in outputs} | in_use
        for name, entry in self.files.items():
            if entry["owner"] in owners and name not in names and (path := self.app / name).is_file():
                changes.append(
                    Change(Action.REMOVE if entry["sha256"] in _digests(path) else Action.KEEP, name)
                )
        return changes

    def _action(self, output: Output) -> Action:
        path = self.app / output.name
        if not path.exists():
            return Action.CREATE
        present, wanted = _digests(path), _digest(output.content)
        last = self.files.get(output.name, {}).get("sha256")
        if wanted in present:
            return Action.NONE
        if last in present:
            return Action.UPDATE
        # Edited code is still current if we would write the same again. A swapped asset never is.
        is_current = last == wanted and isinstance(output.content, str)
        return Action.KEEP if is_current or output.is_scaffold else Action.CONFLICT

    def apply(self, outputs: Sequence[Output], changes: Sequence[Change]) -> None:
        by_name = {output.name: output for output in outputs}
        try:
            for action, name in changes:
                if action is Action.REMOVE:
                    (self.app / name).unlink()
                    del self.files[name]
                elif action not in (Action.KEEP, Action.CONFLICT):
                    output = by_name[name]
                    if action is not Action.NONE:
                        _write(self.app / name, output.content)
                    self.files[name] = {"owner": output.owner, "sha256": _digest(output.content)}
        finally:
            stored = {"version": _VERSION, "options": self.options, "files": self.files}
            text, path = json.dumps(stored, indent=2, sort_keys=True) + "\n", self.app / FILE_NAME
            if not path.exists() or _digest(text) not in _digests(path):
                _write(path, text)


def _inside(name: str) -> str:
    path = PureWindowsPath(name)
    if path.anchor or ".." in path.parts:
        raise ValueError(f"{name} is outside the app")
    return name


def _write(path: Path, content: str | bytes | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content.read_bytes() if isinstance(content, Path) else _encoded(content))


def _digest(content: str | bytes | Path) -> str:
    return sha256(content) if isinstance(content, Path) else hashlib.sha256(_encoded(content)).hexdigest()


def _encoded(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _digests(path: Path) -> set[str]:
    """As it is, and as it was before git gave it Windows line ends, which is no edit."""
    content = path.read_bytes()
    return {hashlib.sha256(form).hexdigest() for form in (content, content.replace(b"\r\n", b"\n"))}
