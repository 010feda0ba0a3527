"""Calls ``LlmModule`` as an app's code does."""

import json
import threading
import types

import jpype
import pytest

from pyjvm_torch import jclass
from tests.llm import models

FAILURE = "org.pytorch.executorch.ExecutorchRuntimeException"


def llm(name):
    return jclass(f"org.pytorch.executorch.extension.llm.{name}")


def throws(name, text):
    return pytest.raises(jclass(name if "." in name else f"java.lang.{name}"), match=f"(?s){text}")


def opened(model, *more, temperature=0.0, tokenizer=None):
    return llm("LlmModule")(1, str(model), str(tokenizer or models.tokenizer_file()), temperature, *more)


class Reply:
    def __init__(self, on_piece=lambda count: None):
        self.pieces, self.errors, self.stats, self.threads = [], [], None, set()
        self._on_piece = on_piece
        methods = types.SimpleNamespace(onResult=self._result, onStats=self._stats, onError=self._error)
        self.callback = jpype.JProxy(llm("LlmCallback"), inst=methods)

    def _result(self, text):
        self.pieces.append(str(text))
        self.threads.add(threading.get_ident())
        self._on_piece(len(self.pieces))

    def _stats(self, text):
        self.stats = json.loads(str(text))

    def _error(self, code, message):
        self.errors.append((code, str(message)))


def generate(module, prompt, seq_len=-1, reply=None):
    reply = reply or Reply()
    module.generate(prompt, seq_len, reply.callback, False)
    return reply
