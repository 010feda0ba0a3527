"""A conversation with a model, by the rules of each release's text runner and JNI layer."""

from __future__ import annotations

import json
import time
from collections.abc import Generator
from typing import NamedTuple

from pyjvm_torch.engine.executorch.faults import Fault
from pyjvm_torch.engine.llm.decoder import Decoder
from pyjvm_torch.engine.llm.sampling import sample
from pyjvm_torch.engine.llm.tokenizer import Tokenizer
from pyjvm_torch.pte.errors import Code
from pyjvm_torch.pte.llm.model import missing_cache
from pyjvm_torch.targets import Target

_MAKE_ROOM = "Call resetContext, shorten the prompt, or export the model with a larger max_context_length."


class Request(NamedTuple):
    """The arguments of ``generate``."""

    prompt: str
    # The most tokens of prompt and reply together, or -1 for the whole context.
    seq_len: int
    echo: bool
    # If it is negative, the constructor's applies.
    temperature: float
    bos: int
    eos: int


class TextRunner:
    def __init__(
        self, decoder: Decoder, tokenizer: Tokenizer, target: Target, temperature: float, bos: int
    ) -> None:
        """``temperature`` and ``bos`` are the constructor's."""
        self.decoder, self._tokenizer, self._target = decoder, tokenizer, target
        self._temperature, self._bos = temperature, bos
        self._model = decoder.model
        end_ids = self._model.end_ids
        self.end_ids = {tokenizer.vocabulary(()).guessed_end_id} if end_ids is None else end_ids
        # Release 1.3 added prefill, and changed how a conversation's tokens are counted.
        self._is_old = target.older_than("1.3.1")
        self.load_times = (0, 0)
        self.reset()

    def reset(self) -> None:
        self._position = 0
        self._needs_bos = True
        self._token_after_prefill: int | None = None
        self._sampling_seconds = self.decoder.call_seconds = 0.0
        # The end-of-text id at which the last reply stopped, if it did.
        self.ended_by: int | None = None

    def prefill(self, prompt: str) -> None:
        if self._is_old:
            raise Fault(
                Code.NOT_SUPPORTED,
                f"For a text model, ExecuTorch {self._target.version} silently drops this prompt. Put it "
                "before the prompt of generate, or upgrade to 1.3.",
            )
        tokens = self.encode(prompt, self._bos if self._needs_bos else 0)
        self._token_after_prefill = self._feed(tokens)
        self._needs_bos = False

    def generate(self, request: Request) -> Generator[bytes, bool, str]:
        """Yields each piece, and is then sent whether ``stop`` was called. Returns the statistics."""
        start = now()
        tokens = self._prompt_tokens(request)
        prompt_length, position_before = len(tokens), self._position
        if self._target.older_than("1.2.0"):
            self._allowance(request.seq_len, position_before, prompt_length)
        if tokens and request.echo:
            yield request.prompt.encode()
        tokens.append(self._feed(tokens) if tokens else self._continuation())
        self._token_after_prefill = None
        allowance = self._allowance(request.seq_len, position_before, prompt_length)
        prefilled = now()
        # The first token is greedy, is not tested for the end, and a stop until here is forgotten.
        yield self.decode(tokens[-1])
        temperature = self._temperature_of(request)
        count = 0
        while count < allowance - 1:
            for finding in missing_cache(self._model, self._target):
                raise Fault.of(finding)
            self.decoder.step(tokens, self._position + count)
            before = time.perf_counter()
            tokens.append(sample(self.decoder.logits, temperature))
            self._sampling_seconds += time.perf_counter() - before
            count += 1
            is_stopped = yield self.decode(tokens[-1])
            if is_stopped or tokens[-1] in self.end_ids:
                break
        self.ended_by = tokens[-1] if count and tokens[-1] in self.end_ids else None
        self._position += count
        self._needs_bos = False
        return self._statistics(prompt_length or self._position, count, start, prefilled)

    def encode(self, text: str, bos: int = 0, eos: int = 0) -> list[int]:
        try:
            tokens = self._tokenizer.encode(text, bos, eos)
        except (RuntimeError, ValueError):
            tokens = []
        if not tokens:
            cause = f"The tokenizer gives no tokens for {text[:80]!r}. Pass text that it covers."
            raise Fault(Code.INVALID_ARGUMENT, cause)
        return tokens

    def _prompt_tokens(self, request: Request) -> list[int]:
        if not request.prompt:
            return []
        bos = request.bos if self._is_old else self._bos if self._needs_bos else 0
        tokens = self.encode(request.prompt, bos, request.eos)
        used = 0 if self.has_sliding_window else self._position
        if used + len(tokens) >= self._model.context_length:
            earlier = f", after {used} from earlier calls" if used else ""
            raise Fault(
                Code.INVALID_ARGUMENT,
                f"The prompt has {len(tokens)} tokens{earlier}, which leaves no room for a reply in the "
                f"model's context of {self._model.context_length}. {_MAKE_ROOM}",
            )
        return tokens

    @property
    def has_sliding_window(self) -> bool:
        """As the runner supposes, rightly or not, of any model that takes its context in chunks."""
        return not self._is_old and self._model.chunk_length < self._model.context_length

    def _feed(self, tokens: list[int]) -> int:
        # If a chunk fails, those before it have used up their positions.
        for position in self.decoder.prefill(tokens, self._position):
            self._position = position
        return sample(self.decoder.logits, 0)

    def _continuation(self) -> int:
        if self._token_after_prefill is None:
            advice = "Pass some text." if self._is_old else "Pass some text, or call prefillPrompt first."
            raise Fault(Code.INVALID_STATE, f"The prompt is empty. {advice}")
        return self._token_after_prefill

    def _allowance(self, seq_len: int, earlier: int, prompt_length: int) -> int:
        """How many tokens the reply may have."""
        if self._is_old:
            room, used = self._model.context_length - earlier, prompt_length
        else:
            room, used = self._model.context_length, 0 if self.has_sliding_window else self._position
        allowance = (room if seq_len == -1 else min(seq_len, room)) - used
        if allowance <= 0:
            counted = "the prompt" if self._is_old else "all text since the last resetContext"
            raise Fault(
                Code.INVALID_ARGUMENT,
                f"There is no room for a reply: seqLen is {seq_len}, the context holds {room} tokens, and "
                f"both count {counted}, which has {used}. Pass a larger seqLen, or call resetContext.",
            )
        return allowance

    def _temperature_of(self, request: Request) -> float:
        temperature = request.temperature if request.temperature >= 0 else self._temperature
        if not self._target.older_than("1.4.1") and not 0 <= temperature <= 1:
            cause = f"Temperature must be in [0, 1], got {temperature:g}. ExecuTorch takes no other from 1.4."
            raise Fault(Code.INVALID_ARGUMENT, cause)
        if not temperature >= 0:
            cause = f"At temperature {temperature:g}, a phone picks the least likely tokens. Pass 0 or more."
            raise Fault(Code.INVALID_ARGUMENT, cause)
        return temperature

    def decode(self, token: int) -> bytes:
        try:
            return self._tokenizer.decode(token)
        except RuntimeError:
            cause = f"The model chose the token {token}, which the tokenizer lacks. Use the model's own."
            raise Fault(Code.INVALID_ARGUMENT, cause) from None
        except (ValueError, IndexError) as error:
            raise Fault(
                Code.INTERNAL,
                f"The release's tokenizer throws for the token {token}: {error}. It decodes them one by "
                "one, and a decoder's Strip step fails on a byte of a character. Remove that step from the "
                "tokenizer's file.",
            ) from None

    def _statistics(self, prompt_length: int, generated: int, start: int, prefilled: int) -> str:
        end = now()
        spans = {"prefill": (prompt_length, prefilled - start), "decode": (generated, end - prefilled)}
        rates = {
            f"{name}_token_per_sec": float(f"{1000 * count / milliseconds:g}")
            for name, (count, milliseconds) in spans.items()
            if milliseconds > 0 and not self._is_old
        }
        counts = {
            "prompt_tokens": prompt_length,
            "generated_tokens": generated,
            "model_load_start_ms": self.load_times[0],
            "model_load_end_ms": self.load_times[1],
            "inference_start_ms": start,
            "inference_end_ms": end,
            "prompt_eval_end_ms": prefilled,
            "first_token_ms": prefilled,
            "aggregate_sampling_time_ms": round(1000 * self._sampling_seconds),
            "SCALING_FACTOR_UNITS_PER_SECOND": 1000,
        }
        if not self._target.older_than("1.5.1"):
            counts["model_execution_start_ms"] = int(1000 * self.decoder.last_call[0])
            counts["model_execution_end_ms"] = int(1000 * self.decoder.last_call[1])
            counts["aggregate_model_execution_time_ms"] = round(1000 * self.decoder.call_seconds)
        return json.dumps(rates | counts, separators=(",", ":"))


def now() -> int:
    """In milliseconds, as the statistics have it."""
    return time.time_ns() // 1_000_000
