"""What our own commands ask about a model, and no app can. ``pyjvm_torch.llm.client`` has the other end."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyjvm_torch.engine.executorch.faults import Fault
from pyjvm_torch.engine.llm.characters import Characters
from pyjvm_torch.engine.llm.runner import Request, TextRunner


def encode(runner: TextRunner, text: str) -> list[int]:
    try:
        return runner.encode(text)
    except Fault:
        return []


def decode(runner: TextRunner, tokens: Sequence[int]) -> str:
    """The text that an app gets for these tokens, with a remark in place of any that fails."""

    def piece(token: int) -> bytes:
        try:
            return runner.decode(token)
        except Fault:
            return f"<fails on {token}>".encode()

    return b"".join(map(piece, tokens)).decode(errors="replace")


def ended_by(runner: TextRunner) -> int | None:
    return runner.ended_by


def limits(runner: TextRunner) -> tuple[int, list[int]]:
    return runner.decoder.model.context_length, sorted(runner.end_ids)


def seq_len(runner: TextRunner, prompt: str, count: int) -> int:
    length = len(runner.encode(prompt))
    total = min(length + count, runner.decoder.model.context_length)
    return total - length if runner.has_sliding_window else total


def predictions(runner: TextRunner, prompt: Sequence[int], reply: Sequence[int]) -> list[int]:
    decoder = runner.decoder
    *_, start = decoder.prefill(prompt, 0)
    chosen = [int(decoder.logits.argmax())]
    for length in range(1, len(reply)):
        decoder.step([*prompt, *reply[:length]], start + length - 1)
        chosen.append(int(decoder.logits.argmax()))
    return chosen


def choices(runner: TextRunner, prompt: str, count: int) -> list[tuple[str | None, float]]:
    runner.reset()
    characters, found = Characters(), []
    for piece in runner.generate(Request(prompt, seq_len(runner, prompt, count), False, 0, 0, 0)):
        logits = runner.decoder.logits
        second, best = np.partition(logits, -2)[-2:]
        lead = float((best - second) / logits[np.isfinite(logits)].std()) if best > second else 0.0
        found.append((characters.add(piece), lead))
    return found
