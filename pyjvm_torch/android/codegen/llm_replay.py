"""The device test that replays a language model's recorded replies."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pyjvm_torch.android.codegen import text
from pyjvm_torch.errors import UsageError
from pyjvm_torch.javagen import java_string
from pyjvm_torch.llm.replies import Replies
from pyjvm_torch.targets import Target

# adb can write there, and apps can read.
DEVICE_FOLDER = "/data/local/tmp"


@dataclass(frozen=True)
class RepliesTest:
    replies: Replies
    folder: str

    def __post_init__(self) -> None:
        names = [path.name for path in self.replies.bundle.paths]
        if not self.folder.startswith("/"):
            raise UsageError(f"{self.folder!r} is no folder on a device.", f"Write it as in {DEVICE_FOLDER}.")
        if len(set(names)) < len(names):
            raise UsageError(f"The files {', '.join(names)} cannot share a folder.", "Rename one.")

    @property
    def pushes(self) -> dict[str, Path]:
        """Each path on the device, with the file that goes there."""
        return {str(PurePosixPath(self.folder, path.name)): path for path in self.replies.bundle.paths}

    def source(self, package: str, name: str, target: Target, *, kotlin: bool) -> str:
        literal = text.kotlin_string if kotlin else java_string
        model, tokenizer, *weights = map(literal, self.pushes)
        if len(weights) > 1:
            weights = [f"{'listOf' if kotlin else 'java.util.Arrays.asList'}({', '.join(weights)})"]
        checks = (
            f"check(module, {literal(each.prompt)}, {each.seq_len}, {literal(each.held)})"
            for each in self.replies.replies
            if each.held
        )
        return text.fill(
            "RepliesTest.kt" if kotlin else "RepliesTest.java",
            package=text.kotlin_package(package) if kotlin else package,
            name=name,
            arguments=", ".join([model, tokenizer, "0f", *weights]),
            checks="\n".join(f"{' ' * 12}{each}" if kotlin else f"{' ' * 6}{each};" for each in checks),
            close="resetNative" if target.older_than("1.3.1") else "close",
        )
