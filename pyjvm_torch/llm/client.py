"""A language model for our own commands, on the Java class that is behind every ``LlmModule``."""

from __future__ import annotations

import json
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

from pyjvm_torch import jvm
from pyjvm_torch.errors import UsageError
from pyjvm_torch.llm.bundle import Bundle
from pyjvm_torch.targets import Family, Runtime, Target

_RUNNER = "pyjvm.executorch.TextRunner"


class Choice(NamedTuple):
    """One token of a greedy reply."""

    # None while a character is incomplete.
    text: str | None
    # How far its logit leads the second best, in standard deviations of all the logits.
    lead: float


class Client:
    """Each call starts a new conversation, at temperature 0."""

    def __init__(self, bundle: Bundle, target: Target, runtime: Runtime) -> None:
        if target.family is not Family.EXECUTORCH:
            raise UsageError(f"{target} has no LlmModule.", "Name a target such as executorch:1.3.1.")
        jvm.start_worker(target, runtime)
        settings = jvm.jclass("pyjvm.host.Settings")(str(target), str(runtime))
        # The worker stays in the folder that it started in.
        model, tokenizer, *weight_files = (str(path.absolute()) for path in bundle.paths)
        weights = jvm.jclass("java.util.ArrayList")(weight_files)
        with jvm.java_errors():
            self._java = jvm.jclass(_RUNNER).greedy(settings, model, tokenizer, weights)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        with jvm.java_errors():
            self._java.close()

    def generate(self, prompt: str, count: int, on_text: Callable[[str], object]) -> dict[str, Any]:
        """Streams a reply of at most ``count`` tokens, and returns the runner's statistics."""
        return self.generate_to(prompt, self.seq_len(prompt, count), on_text)

    def generate_to(self, prompt: str, seq_len: int, on_text: Callable[[str], object]) -> dict[str, Any]:
        """The same, given the ``seqLen`` that an app passes."""
        statistics: dict[str, Any] = {}
        pieces: queue.SimpleQueue[object] = queue.SimpleQueue()
        listener = jvm.jclass(f"{_RUNNER}$Listener")(
            pieces.put, lambda text: statistics.update(json.loads(str(text)))
        )
        # On this thread, Java would take Ctrl-C or a closed pipe for a callback's failure.
        with jvm.java_errors(), ThreadPoolExecutor(1) as background:
            self._java.reset()
            call = background.submit(self._java.generate, prompt, seq_len, listener, False, 0.0, 0, 0)
            call.add_done_callback(lambda _: pieces.put(None))
            try:
                while (piece := pieces.get()) is not None:
                    on_text(str(piece))
            finally:
                # Again and again, since a stop before the second token is forgotten.
                while wait([call], timeout=0.01).not_done:
                    self._java.stop()
            call.result()
        return statistics

    def seq_len(self, prompt: str, count: int) -> int:
        """What an app passes as ``seqLen`` for a reply of at most ``count`` tokens."""
        return int(self._ask("seq_len", prompt, count))

    def encode(self, text: str) -> list[int]:
        """Empty if the release's tokenizer fails on the text."""
        return list(self._ask("encode", text))

    def decode(self, tokens: Sequence[int]) -> str:
        """As an app gets them: each token is decoded alone."""
        return str(self._ask("decode", tokens))

    def ended_by(self) -> int | None:
        """The end-of-text id at which the last reply stopped, if it did."""
        token: int | None = self._ask("ended_by")
        return token

    def limits(self) -> tuple[int, list[int]]:
        """The length of the context, and the ids that end a reply."""
        context_length, end_ids = self._ask("limits")
        return context_length, end_ids

    def predictions(self, prompt: Sequence[int], reply: Sequence[int]) -> list[int]:
        """For each token of the reply, the one that the model would choose after all those before it."""
        return list(self._ask("predictions", prompt, reply))

    def choices(self, prompt: str, count: int) -> list[Choice]:
        return [Choice(*each) for each in self._ask("choices", prompt, count)]

    def _ask(self, question: str, *arguments: Any) -> Any:
        with jvm.java_errors():
            return json.loads(str(self._java.inspect(question, json.dumps(arguments))))
