"""A language model in the engine. ``pyjvm.executorch.TextRunner`` is its client.

As for ``Module``, every answer is a pair: 0 and the value, or an error code and its cause.
"""

from __future__ import annotations

import json
import platform
import sys
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any

from pyjvm_torch.engine.executorch.binding import binding
from pyjvm_torch.engine.executorch.desktop import require_desktop_support
from pyjvm_torch.engine.executorch.faults import Fault
from pyjvm_torch.engine.llm import analysis
from pyjvm_torch.engine.llm.characters import Characters
from pyjvm_torch.engine.llm.decoder import Decoder
from pyjvm_torch.engine.llm.merging import as_one_file
from pyjvm_torch.engine.llm.runner import Request, TextRunner, now
from pyjvm_torch.engine.llm.tokenizer import Tokenizer
from pyjvm_torch.engine.protocol import LoadRequest
from pyjvm_torch.findings import Finding, Refusal
from pyjvm_torch.pte import read_program
from pyjvm_torch.pte.errors import Code
from pyjvm_torch.pte.llm import vocabulary, weights
from pyjvm_torch.pte.llm.model import program_findings, read_language_model
from pyjvm_torch.values.containers import Tree

LOADER = "executorch.LlmModule"
# Before 1.2, all modules share one buffer, which outlives a call.
_SHARED_CHARACTERS = Characters()


class Session:
    """Java calls the public methods by name, ``open`` first."""

    def __init__(self, request: LoadRequest) -> None:
        self._target, self._path = request.target, Path(request.name)
        self._build_native = request.build_native
        self._module: Any = None

    def call(self, name: str, arguments: Sequence[Tree], as_forward: bool = False) -> Tree:
        try:
            return 0, getattr(self, name)(*arguments)
        except Fault as fault:
            return fault.code, str(fault)
        except Refusal as refusal:
            return int(Code.INVALID_STATE), f"{refusal.name}: {Fault.of(refusal.findings[0])}"

    def describe(self, topic: str, names: Sequence[str]) -> Tree:
        return self.call(topic, names)

    def open(self, tokenizer: str, temperature: float, bos: int, *data_files: str) -> None:
        """What the constructor does. If it fails, a phone is left with no runner."""
        self._tokenizer = Tokenizer(self._build_native(_tokenizer_library()), Path(tokenizer))
        self._program = read_program(self._path)
        model = read_language_model(self._program, str(self._path), self._target)
        if "" in data_files:
            raise Fault(
                Code.INVALID_STATE,
                'The data path is "", which is opened as a file. Before 1.5, it is the default of '
                ""
                "LlmModuleConfig. Call dataPath(null), or name the model's .ptd file.",
            )
        self._data_files = [weights.read_weights(Path(each)) for each in data_files]
        choices = model.vocabulary_size if self._target.older_than("1.3.1") else self._tokenizer.size
        decoder = Decoder(model, self._call, choices)
        self._runner = TextRunner(decoder, self._tokenizer, self._target, temperature, bos)

    def load(self) -> None:
        if self._module is not None:
            return
        model = self._runner.decoder.model
        _raise_errors(program_findings(self._program, self._target))
        _raise_errors(vocabulary.faults(model, self._tokenizer.vocabulary(()), self._target))
        for method in model.methods:
            _raise_errors(weights.missing(method, self._data_files))
            require_desktop_support(method)
        with as_one_file(self._data_files) as data_file:
            module = binding().load(str(self._path), data_file)
            for method in model.methods:
                _load_method(module, method.name)
        self._module = module

    def start(self, *arguments: Any) -> Tree:
        """Begin a ``generate``, and answer as ``resume`` does."""
        if self._module is None:
            before = now()
            self.load()
            self._runner.load_times = before, now()
        self._characters = _SHARED_CHARACTERS if self._target.older_than("1.2.0") else Characters()
        self._pieces: Generator[bytes, Any, str] = self._runner.generate(Request(*arguments))
        return self.resume(None)

    def resume(self, is_stopped: bool | None) -> Tree:
        """The next text; None while a character is incomplete; or at the end the statistics, in a tuple."""
        try:
            return self._characters.add(self._pieces.send(is_stopped))
        except StopIteration as end:
            return (end.value,)

    def prefill(self, prompt: str) -> None:
        self.load()
        self._runner.prefill(prompt)

    def reset(self) -> None:
        self._runner.reset()

    def inspect(self, question: str, arguments: str) -> str:
        """Call a function of ``analysis``, with JSON both ways. It may overwrite the conversation."""
        self.load()
        return json.dumps(getattr(analysis, question)(self._runner, *json.loads(arguments)))

    def _call(self, method: str, inputs: list[Any]) -> Any:
        return binding().run(self._module, method, inputs)[0]


def _load_method(module: Any, name: str) -> None:
    """The binding loads a method only for a call, so this makes one that must then be refused."""
    try:
        binding().run(module, name, [])
    except Fault as fault:
        # From 1.6 that refusal has no code, which counts as an internal error.
        if fault.code not in (Code.INVALID_ARGUMENT, Code.INTERNAL):
            raise


def _raise_errors(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.severity == "error":
            raise Fault.of(finding)


def _tokenizer_library() -> str:
    """That of this wheel's release, so that a process never holds two."""
    return "tokenizers {}.{} {}.{} {}".format(*binding().release, *sys.version_info[:2], platform.machine())
