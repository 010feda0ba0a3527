"""Our loop over tokens against the text runner in each wheel that has one, which is also the AAR's."""

import json
import random
import subprocess
from pathlib import Path

import jpype
import pytest

from pyjvm_torch import jclass, jvm
from pyjvm_torch.targets import Runtime, Target
from pyjvm_torch.toolchain import runtimes
from tests.llm import models

PROMPTS = ["Hello there", "é?", "the dog", "x" * 20, "x" * 47, "x" * 48]
RELEASES = [
    "1.3.1",
    *(pytest.param(release, marks=pytest.mark.acceptance) for release in ("1.2.0", "1.4.1", "1.5.1")),
]


def conversation(target, length=200):
    """Each step is an action, a prompt, seqLen, echo, and the piece at which to stop."""
    choose = random.Random(0).choice
    # Before 1.3, Java does not reach the runner's prefill.
    actions = ["generate", "generate", "reset", *([] if target.older_than("1.3.1") else ["prefill"])]
    for action in (choose([*actions, "reset", "generate"]) for _ in range(length)):
        prompt = choose([*PROMPTS, ""] if action == "generate" else PROMPTS)
        seq_len, stop_at = choose([-1, -1, 128, 30, 12, 5, 0, -2]), choose([0, 0, 1, 2, 3])
        yield [action, prompt, seq_len, choose([True, False]), stop_at]


def by_the_wheel(target, tokenizer, conversations):
    script = Path(__file__).with_name("wheel_runner.py")
    done = subprocess.run(
        [runtimes.python_for(target), script, tokenizer, json.dumps(conversations)], capture_output=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return json.JSONDecoder().raw_decode(done.stdout.rpartition(b"RESULTS ")[2].decode(errors="replace"))[0]


def by_java(target, tokenizer, model, steps):
    jvm.start_worker(target, Runtime.RELEASE)
    settings, runner_class = (
        jclass("pyjvm.host.Settings")(str(target), "release"),
        "pyjvm.executorch.TextRunner",
    )
    runner = jclass(runner_class).greedy(settings, model, str(tokenizer), None)

    def take(action, prompt, seq_len, echo, stop_at):
        pieces, counts = [], []

        def on_piece(piece):
            pieces.append(str(piece))
            if len(pieces) == stop_at:
                runner.stop()

        def on_stats(text):
            counts.extend(json.loads(str(text))[name] for name in ("prompt_tokens", "generated_tokens"))

        try:
            if action == "generate":
                listener = jclass(f"{runner_class}$Listener")(on_piece, on_stats)
                runner.generate(prompt, seq_len, listener, echo, 0.0, 0, 0)
            else:
                runner.prefill(prompt) if action == "prefill" else runner.reset()
        except jpype.JException:
            counts = None
        return ["".join(pieces), counts]

    results = [take(*step) for step in steps]
    runner.close()
    return results


@pytest.mark.parametrize("release", RELEASES)
def test_random_conversations(release):
    target, tokenizer = Target.parse(f"executorch:{release}"), models.tokenizer_file()
    steps = list(conversation(target))
    kinds = [
        models.seeded(),
        models.seeded(chunk_length=16),
        models.with_all_positions(),
        models.without_cache(),
    ]
    kinds += [] if target.older_than("1.5.1") else [models.with_two_methods()]
    conversations = {str(model): steps for model in kinds}
    for model, expected in by_the_wheel(target, tokenizer, conversations).items():
        assert sum(bool(text) for text, _ in expected) > 10
        assert by_java(target, tokenizer, model, steps) == expected


@pytest.mark.acceptance
@pytest.mark.parametrize("release", ["1.2.0", "1.3.1", "1.5.1"])
def test_a_sentencepiece_tokenizer(release, tmp_path):
    import sentencepiece

    choose = random.Random(0).choice
    words = ["".join(choose("Hello thrdgx") for _ in range(40)) for _ in range(500)]
    settings = {"model_prefix": tmp_path / "words", "vocab_size": models.SIZE, "model_type": "bpe"}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(words), minloglevel=2, **settings)
    target, tokenizer, model = (
        Target.parse(f"executorch:{release}"),
        tmp_path / "words.model",
        str(models.seeded()),
    )
    steps = list(conversation(target))
    assert by_java(target, tokenizer, model, steps) == by_the_wheel(target, tokenizer, {model: steps})[model]
