"""The Hugging Face model that a ``.pte`` was exported from."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

import torch

from pyjvm_torch.errors import SetupError, UsageError
from pyjvm_torch.torch_internals.deprecations import ignoring_our_deprecations


class SourceModel:
    @ignoring_our_deprecations()
    def __init__(self, name: str) -> None:
        """``name`` is a folder, or a model's name on the hub. No code of its own is run."""
        try:
            transformers: Any = importlib.import_module("transformers")
        except ImportError:
            raise SetupError(
                "To compare with a Hugging Face model, transformers is needed.",
                "Run: pip install 'pyjvm-torch[transformers]'",
            ) from None
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model = transformers.AutoModelForCausalLM.from_pretrained(name, trust_remote_code=False)
        # Each of its libraries has errors of its own.
        except Exception as error:
            raise UsageError(
                f"transformers cannot load {name}: {error}",
                "Give a causal language model's folder, with its tokenizer, or its name on the hub.",
            ) from None
        self._model = model.float().eval()
        ends = model.generation_config.eos_token_id
        self.special_ids = set(self._tokenizer.all_special_ids)
        self._marker_ids = self.special_ids | set(self._tokenizer.get_added_vocab().values())
        self.end_ids = set(ends if isinstance(ends, list) else [ends]) - {None}
        # In place of the model's own settings, which may sample or penalise repeats.
        model.generation_config = transformers.GenerationConfig(
            do_sample=False,
            eos_token_id=ends,
            pad_token_id=0,
            output_logits=True,
            return_dict_in_generate=True,
        )

    def encode(self, text: str) -> list[int]:
        """As LlmModule does by default, it adds no special token."""
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False))

    def is_ordinary(self, token: int) -> bool:
        """Whether it is a piece of text, and no marker."""
        return 0 <= token < len(self._tokenizer) and token not in self._marker_ids

    def greedy_logits(self, prompt: Sequence[int], count: int) -> list[torch.Tensor]:
        """Those behind each token of the reply."""
        tokens = torch.tensor([prompt])
        output = self._model.generate(tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=count)
        return [each[0] for each in output.logits]
