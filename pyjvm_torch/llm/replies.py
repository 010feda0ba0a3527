"""The file of prompts and greedy replies that ``record`` writes, and that a device test replays."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pyjvm_torch import files
from pyjvm_torch.errors import Error, UsageError
from pyjvm_torch.files import sha256, write_atomically
from pyjvm_torch.golden.paths import golden_path, locate
from pyjvm_torch.llm.bundle import Bundle, holds_language_model
from pyjvm_torch.targets import Target

FORMAT = "pyjvm-torch replies"
VERSION = 1


class Reply(NamedTuple):
    prompt: str
    # All that the model said.
    text: str
    # The start of it that no near-tie can change, and the seqLen at which a reply ends there.
    held: str
    seq_len: int


@dataclass(frozen=True)
class Replies:
    bundle: Bundle
    # Of the bundle's paths.
    digests: Sequence[str]
    target: Target
    replies: Sequence[Reply]

    @classmethod
    def of(cls, bundle: Bundle, target: Target, replies: Sequence[Reply]) -> Replies:
        return cls(bundle, list(map(sha256, bundle.paths)), target, replies)

    @classmethod
    def read(cls, path: Path) -> Replies:
        stored = _stored(path)
        try:
            entries = [stored["model"], stored["tokenizer"], *stored["weights"]]
            model, tokenizer, *weights = (
                Path(os.path.normpath(path.parent / each["path"])) for each in entries
            )
            replies = [Reply(**each) for each in stored["replies"]]
            if any(tuple(map(type, reply)) != (str, str, str, int) for reply in replies):
                raise TypeError("a reply has a field of the wrong type")
            digests = [str(each["sha256"]) for each in entries]
            return cls(Bundle(model, tokenizer, weights), digests, Target.parse(stored["target"]), replies)
        except (KeyError, TypeError, ValueError) as error:
            raise UsageError(f"{path} is damaged ({error!r}).", "Restore it, or record it again.") from None

    def write(self, path: Path) -> None:
        model, tokenizer, *weights = (
            {"path": files.relative(file, path.parent).as_posix(), "sha256": digest}
            for file, digest in zip(self.bundle.paths, self.digests, strict=True)
        )
        stored = {
            "format": FORMAT,
            "version": VERSION,
            "target": str(self.target),
            "model": model,
            "tokenizer": tokenizer,
            "weights": weights,
            "replies": [reply._asdict() for reply in self.replies],
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, f"{json.dumps(stored, indent=2, ensure_ascii=False)}\n".encode())

    def for_model(self, model: Path) -> Replies:
        """The same with the model at this path, having checked that no file has changed."""
        bundle = self.bundle._replace(model=model)
        for path, digest in zip(bundle.paths, self.digests, strict=True):
            if not path.is_file() or sha256(path) != digest:
                state = "has changed" if path.is_file() else "has gone"
                raise Error(f"{path} {state} since the replies were recorded.", "Record them again.")
        return replace(self, bundle=bundle)


def replies_path(model: Path, chosen: str | os.PathLike[str] | None = None) -> Path:
    """Where a golden would be."""
    return locate(files.as_model_file(model).with_name(f"{model.name}.replies.json"), chosen)


def recorded_replies(model: Path, chosen: str | Path | None, target: Target | None) -> Replies | None:
    """None for a model that Module runs, as a language model with only a golden is taken to be."""
    path = replies_path(model, chosen)
    has_replies = path.is_file() and path.suffix.lower() == ".json"
    if not has_replies and (golden_path(model, chosen).exists() or not holds_language_model(model)):
        return None
    record = f"Run: pyjvm-torch record {shlex.quote(str(model))} --prompts FILE"
    if target:
        record += f" --target {target}"
    if not has_replies:
        raise UsageError(f"{model} is a language model, and there are no replies at {path}.", record)
    replies = Replies.read(path).for_model(model)
    # Releases differ in their tokenizers, and in what seqLen counts.
    if target and replies.target.release != target.release:
        raise UsageError(f"{path} was recorded on {replies.target}, and not on {target}.", record)
    return replies


def check_replaceable(path: Path) -> None:
    if path.exists():
        _stored(path)


def _stored(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        stored = None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise UsageError(
            f"{path} is not a file of recorded replies.", "Move it, or name another with --golden."
        )
    if stored.get("version") != VERSION:
        raise UsageError(f"{path} is of version {stored.get('version')!r}.", "Upgrade pyjvm-torch.")
    return stored
