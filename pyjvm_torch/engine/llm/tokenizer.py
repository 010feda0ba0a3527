"""Loads a tokenizer's file with the release's own library. It needs only the standard library."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import re
import struct
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pyjvm_torch import platforms
from pyjvm_torch.files import LFS_FIX, LFS_POINTER
from pyjvm_torch.findings import FETCH_AGAIN, Refusal, load_error
from pyjvm_torch.pte.llm.vocabulary import ACCENTS, TURN_ENDS, WORDS, Vocabulary

_FORMATS = "tokenizer.json, tekken.json, a SentencePiece or tiktoken tokenizer.model, or a tokenizer.bin"
# A llama2.c file starts with its number of tokens, its two special ids, and the longest token's length.
_LLAMA2C_HEADER = struct.Struct("<I8xI")


class Tokenizer:
    def __init__(self, library: Path, path: Path) -> None:
        """Raises Refusal if the release cannot load the file."""
        for kind in _kinds(path):
            with _native_log() as log, contextlib.suppress(RuntimeError, ValueError, MemoryError):
                self._native = getattr(_extension(library), kind)()
                with platforms.for_native_code(path) as readable:
                    self._native.load(readable)
                self.size: int = self._native.vocab_size()
                return
        # Its last line is the one about the failure, after a prefix that names a source file.
        reason = re.sub(r"^\w tokenizers:\S+ ", "", log[-1] if log else "it gives no reason")
        fix = "If the file is whole, use the model's tokenizer.model, or a release that loads this one."
        if "key 'added_tokens' not found" in reason:
            fix = f"Use the model's {_FORMATS}. Its other JSON files are no tokenizers."
        raise _refusal(path, f"This release's tokenizer cannot load the file: {reason[:300]}.", fix)

    def encode(self, text: str, bos: int = 0, eos: int = 0) -> list[int]:
        """Raises RuntimeError or ValueError if the tokenizer has no tokens for the text."""
        tokens: list[int] = self._native.encode(text, bos, eos)
        return tokens

    def decode(self, token: int) -> bytes:
        try:
            return str(self._native.decode(token)).encode()
        except UnicodeDecodeError as part_of_a_character:
            return bytes(part_of_a_character.object)

    def vocabulary(self, end_ids: Iterable[int]) -> Vocabulary:
        guess, texts = self._native.eos_tok(), {}
        for token in (each for each in (guess, *end_ids) if 0 <= each < self.size):
            if (text := self._text_of([token])) is not None:
                texts[token] = text
        return Vocabulary(self.size, guess, texts, {}, {})

    def tried_out(self, end_ids: Iterable[int]) -> Vocabulary:
        """The vocabulary, with what only ``check`` needs to know."""
        encoded = {}
        for text in (WORDS, ACCENTS, *TURN_ENDS):
            with contextlib.suppress(RuntimeError, ValueError):
                encoded[text] = self.encode(text)
        decoded = {text: self._text_of(encoded[text]) for text in (WORDS, ACCENTS) if text in encoded}
        turn_ends = {
            token: text
            for text in TURN_ENDS
            for token in encoded.get(text, ())
            if self._text_of([token]) == text
        }
        return self.vocabulary(end_ids)._replace(decoded=decoded, turn_ends=turn_ends)

    def _text_of(self, tokens: Iterable[int]) -> str | None:
        """None if the library throws."""
        try:
            return b"".join(map(self.decode, tokens)).decode(errors="replace")
        except (RuntimeError, ValueError, IndexError):
            return None


def _kinds(path: Path) -> list[str]:
    """The classes that may load the file. A phone tries all, but old ones exhaust memory on a wrong one."""
    with path.open("rb") as file:
        start = file.read(256)
    if start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
        return ["Tekken", "HFTokenizer"] if path.name.endswith("tekken.json") else ["HFTokenizer"]
    if re.match(rb"[A-Za-z0-9+/=]+ \d+\r?\n", start):
        return ["Tiktoken"]
    if start[4:6] in (b"ET", b"FT"):
        raise _refusal(path, "This is a model's file, and no tokenizer.", "Pass the model first.")
    if len(start) >= _LLAMA2C_HEADER.size:
        count, longest = _LLAMA2C_HEADER.unpack_from(start)
        if 0 < count < path.stat().st_size // 8 and 0 < longest < 1 << 16:
            return ["Llama2cTokenizer"]
    if start.startswith(b"\n"):
        return ["SPTokenizer"]
    if LFS_POINTER.match(start):
        raise _refusal(path, "This is a Git LFS pointer, and not the tokenizer.", LFS_FIX)
    if not start:
        raise _refusal(path, "The tokenizer's file is empty.", FETCH_AGAIN)
    raise _refusal(
        path, f"This is no tokenizer: it starts with {start[:16]!r}.", f"Use the model's {_FORMATS}."
    )


def _refusal(path: Path, cause: str, fix: str) -> Refusal:
    return Refusal(str(path), [load_error("bad-tokenizer", "", cause, fix)])


@functools.cache
def _extension(library: Path) -> Any:
    """By its file, since its package imports Python tokenizers that a runtime lacks."""
    spec = importlib.util.spec_from_file_location(library.name.partition(".")[0], library)
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@contextlib.contextmanager
def _native_log() -> Iterator[list[str]]:
    """Yields a list that afterwards has the lines which C++ wrote to standard error."""
    lines: list[str] = []
    original = os.dup(2)
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), 2)
        try:
            yield lines
        finally:
            os.dup2(original, 2)
            os.close(original)
            file.seek(0)
            lines += filter(str.strip, file.read().decode(errors="replace").splitlines())


def vocabulary_of(library: Path, path: Path, end_ids: list[int]) -> Vocabulary:
    """``check`` calls this in a process of its own, since a bad file can crash the library."""
    return Tokenizer(library, path).tried_out(end_ids)
