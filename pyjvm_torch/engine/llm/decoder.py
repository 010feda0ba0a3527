"""Feeds tokens to a model, in the shapes that the text runner uses."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pyjvm_torch.engine.executorch.faults import Fault
from pyjvm_torch.pte.errors import Code
from pyjvm_torch.pte.llm.model import LanguageModel, takes_all_positions
from pyjvm_torch.pte.program import Method


class Decoder:
    def __init__(self, model: LanguageModel, call: Callable[[str, list[Any]], Any], choices: int) -> None:
        """Only the first ``choices`` tokens can be chosen."""
        self.model = model
        self._call = call
        self._choices = choices
        # For the token after those fed so far. They may lie in memory that the next call overwrites.
        self.logits: Any = None
        # When the last call started and ended, and how long all have taken, in seconds.
        self.last_call, self.call_seconds = (0.0, 0.0), 0.0

    def prefill(self, tokens: Sequence[int], position: int) -> Iterator[int]:
        """Feeds a prompt that starts at this position, and yields the position after each chunk."""
        if strangers := [token for token in tokens if token >= self.model.vocabulary_size]:
            raise Fault(
                Code.INVALID_ARGUMENT,
                f"The prompt has the token {strangers[0]}, and the model has only "
                f"{self.model.vocabulary_size:,}. Use the tokenizer that the model was trained with.",
            )
        length = self.model.chunk_length if self.model.takes_whole_prompts else 1
        for start in range(0, len(tokens), length):
            chunk = tokens[start : start + length]
            self._run(self.model.prefill, chunk, position + start)
            yield position + start + len(chunk)

    def step(self, tokens: Sequence[int], position: int) -> None:
        """Feeds the last of a call's tokens so far, which is at this position."""
        self._run(self.model.decode, tokens[-1:] if self.model.has_cache else tokens, position)

    def _run(self, method: Method, tokens: Sequence[int], position: int) -> None:
        model = self.model
        if len(tokens) > model.input_length:
            raise Fault(
                Code.NOT_SUPPORTED,
                f"The runner passes {len(tokens)} tokens at once, and {method.name} takes at most "
                f"{model.input_length}. Use a shorter text, or export it with a larger max_seq_length.",
            )
        inputs = [np.array([tokens], np.int64)]
        if model.has_cache:
            count = len(tokens) if takes_all_positions(method) else 1
            inputs.append(np.arange(position, position + count, dtype=np.int64))
        start = time.time()
        try:
            output = self._call(method.name, inputs)
        except Fault as fault:
            # Only now, since a model with a sliding window does go on past its context.
            if position + len(tokens) <= model.context_length:
                raise
            raise Fault(
                fault.code,
                f"The text has run past the model's context of {model.context_length} tokens. Call "
                f"resetContext, pass a smaller seqLen, or export it with a longer context.\n{fault}",
            ) from None
        self.last_call = start, time.time()
        self.call_seconds += self.last_call[1] - start
        # NumPy has no bfloat16. Of several tokens' logits the runner takes the last, if they have rank 3.
        logits = np.asarray(output.float().numpy() if hasattr(output, "float") else output, np.float32)
        logits = logits.reshape(-1, model.vocabulary_size)[logits.shape[1] - 1 if logits.ndim == 3 else 0]
        if not np.isfinite(logits.max()):
            raise Fault(
                Code.INTERNAL,
                f"The model's logits at position {position} are not finite, so a phone's reply is nonsense. "
                "Export it in float32, and check its weights.",
            )
        self.logits = logits[: self._choices]
