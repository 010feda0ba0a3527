"""``LlmModule`` as an app's code uses it."""

import os
import subprocess
import threading
from collections import Counter
from pathlib import Path

import jpype
import pytest
import torch

from pyjvm_torch import jclass
from pyjvm_torch.targets import Target
from pyjvm_torch.toolchain import host, java, javac
from tests.llm import models
from tests.llm.java_api import FAILURE, Reply, generate, llm, opened, throws
from tests.plugin.projects import QUICK_JAVA
from tests.pte.releases import TARGETS

pytestmark = pytest.mark.usefixtures("app_target")


def test_a_reply_is_eager_pytorchs_and_streams_on_the_callers_thread():
    with opened(models.seeded()) as module:
        reply = Reply()
        module.generate("Hello there", 20, reply.callback)
    assert reply.pieces == ["Hello there", *models.greedy("Hello there", 17)]
    assert reply.threads == {threading.get_ident()}
    assert (reply.stats["prompt_tokens"], reply.stats["generated_tokens"]) == (3, 16)
    times = ("model_load_start", "model_load_end", "inference_start", "first_token", "inference_end")
    stamps = [reply.stats[f"{name}_ms"] for name in times]
    assert stamps[0] > 0 and stamps == sorted(stamps)


def test_a_conversation_goes_on_until_it_is_reset():
    with opened(models.seeded()) as module:
        first = generate(module, "Hello", 6).pieces
        # A reply's last token never enters the cache.
        earlier = [token for piece in ["Hello", *first[:-1]] for token in models.ids(piece)]
        tokens = [*earlier, *models.ids(" dog")]
        assert generate(module, " dog", len(tokens) + 5).pieces == models.greedy(tokens, 5)
        module.resetContext()
        assert generate(module, "Hello", 6).pieces == first


def test_prefill_is_continued():
    with opened(models.seeded()) as module:
        with throws(FAILURE, "0x2.*prompt is empty"):
            generate(module, "")
        module.prefillPrompt("Hello")
        module.prefillPrompt(" there")
        assert generate(module, "", 9).pieces == models.greedy("Hello there", 6)
        with throws(FAILURE, "Prefill failed.*past the model's context of 48"):
            module.prefillPrompt("x" * 45)


def test_the_constructors_start_token_comes_once_in_a_conversation(tmp_path):
    no_files = jclass("java.util.ArrayList")()
    with opened(models.seeded(), no_files, 1, 0, tokenizer=models.tokenizer_with_start(tmp_path)) as module:
        for _ in range(2):
            assert generate(module, "Hello there", 8).pieces == models.greedy(models.START + "Hello there", 4)
            assert generate(module, "Hello there", 20).stats["prompt_tokens"] == 3
            module.resetContext()


def test_logits_that_are_no_numbers_throw():
    with opened(models.scripted()) as module, throws(FAILURE, "position 0 are not finite"):
        generate(module, models.BEFORE_NAN)


def test_a_prompt_that_overflows_is_reported_and_then_thrown():
    with opened(models.seeded()) as module:
        reply = Reply()
        with throws(f"{FAILURE}$ExecutorchInvalidArgumentException", "48 tokens.*context of 48"):
            generate(module, "x" * 48, reply=reply)
        [(code, message)] = reply.errors
        assert code == 0x12 and message.startswith("generate() failed with error code 18\n")
        assert reply.stats is None
        assert generate(module, "x" * 47).pieces == models.greedy("x" * 47, 1)


def test_characters_come_whole_and_a_stray_byte_throws():
    with opened(models.scripted()) as module:
        assert generate(module, "?").pieces == [*"OK €😀", models.END]
        module.resetContext()
        assert "".join(generate(module, "?", 5).pieces) == "OK "
        with throws(FAILURE, "no character.*silently drops"):
            generate(module, models.BEFORE_STRAY_BYTE)


def test_stop_from_another_thread_ends_the_reply_and_an_early_one_is_forgotten():
    def stop_at(count):
        if count in (1, 5):
            (thread := threading.Thread(target=module.stop)).start()
            thread.join()

    with opened(models.scripted()) as module:
        module.stop()
        reply = generate(module, "z", reply=Reply(stop_at))
    assert (reply.pieces, reply.errors, reply.stats["generated_tokens"]) == (5 * ["z"], [], 4)


def test_calls_from_a_callback_and_after_close():
    module = opened(models.scripted())
    for misuse, text in [(module.resetContext, "within a callback"), (module.close, "Cannot close")]:
        reply = Reply(lambda _, misuse=misuse: misuse())
        with throws(FAILURE, "0x1.*callback threw") as caught:
            generate(module, "?", reply=reply)
        assert text in str(caught.value.getCause().getMessage()) and reply.errors[0][0] == 1
    with opened(models.scripted()) as other:
        inner = []
        generate(module, "#", 12, Reply(lambda count: inner.append(generate(other, "?").pieces[0])))
        assert set(inner) == {"O"}
    module.close()
    module.resetNative()
    module.stop()
    with throws("IllegalStateException", "destroyed"):
        module.load()


def test_weights_in_ptd_files_and_bfloat16_logits():
    model, *weights = models.with_weights_apart()
    with opened(model, jclass("java.util.ArrayList")(list(map(str, weights)))) as module:
        assert generate(module, "?").pieces == [*"OK €😀", models.END]
    with opened(model, str(weights[0])) as module, throws(FAILURE, "0x24.*lacks"):
        module.load()


def test_a_model_without_a_cache_or_an_end_runs_on():
    with opened(models.without_cache()) as module:
        assert "".join(generate(module, "Hello?", 16).pieces).startswith(f"OK €😀{models.END}zz")


def test_bad_files_fail_where_a_phone_fails(tmp_path):
    with throws("IllegalArgumentException", "Cannot load tokenizer path"):
        opened(models.scripted(), tokenizer=tmp_path)
    for model, tokenizer, cause in [
        (models.scripted(), models.scripted(), "no tokenizer"),
        (models.tokenizer_file(), None, "not a model file"),
    ]:
        with opened(model, tokenizer=tokenizer) as module:
            with throws(FAILURE, f"0x2.*Model runner was not created.*{cause}"):
                module.load()
            with throws(FAILURE, f"0x2.*{cause}"):
                generate(module, "?")


def test_a_tokenizer_of_another_size_throws(tmp_path):
    bpe = type(models.tokenizer()).from_str(models.tokenizer().to_str())
    bpe.add_special_tokens(["<|image|>"])
    bpe.save(str(path := tmp_path / "tokenizer.json"))
    with opened(models.scripted(), tokenizer=path) as module, throws(FAILURE, "321 tokens.*has 320"):
        generate(module, "?")


def test_configs():
    builder = llm("LlmModuleConfig").create().modulePath(str(models.scripted()))
    builder.tokenizerPath(str(models.tokenizer_file()))
    with llm("LlmModule")(builder.build()) as module, throws(FAILURE, r"dataPath\(null\)"):
        module.load()
    config = llm("LlmGenerationConfig").create().seqLen(6).maxNewTokens(1).temperature(0).build()
    with llm("LlmModule")(builder.dataPath(None).build()) as module:
        reply = Reply()
        module.generate("z", config, reply.callback)
    assert reply.pieces == 6 * ["z"]


def test_a_temperature_samples_the_likeliest_nine_tenths():
    tokens = models.ids("Hello") + models.ids(models.greedy("Hello", 1)[0])
    chances, order = (models.logits_of(torch.tensor(tokens))[-1] / 0.4).softmax(0).sort(descending=True)
    kept = int((chances.cumsum(0) <= 0.9).sum()) + 1
    expected = {models.tokenizer().decode([order[n]]): chances[n] / chances[:kept].sum() for n in range(kept)}
    seen = Counter()
    with opened(models.seeded(), temperature=0.4) as module:
        for _ in range(300):
            module.resetContext()
            seen[generate(module, "Hello", len(tokens) + 1).pieces[1]] += 1 / 300
    assert len(seen) > 1 and seen.keys() <= expected.keys()
    # Six standard deviations.
    assert all(abs(seen[piece] - chance) < 0.18 for piece, chance in expected.items())


def test_what_we_lack_is_said_to_be_ours():
    with opened(models.scripted()) as module:
        for call in (
            lambda: module.prefillImages(jpype.JInt[3], 1, 1, 3),
            lambda: module.prefillAudio(jpype.JFloat[3], 1, 1, 3),
            lambda: module.generate(jpype.JInt[3], 1, 1, 3, "?", 9, Reply().callback, False),
            lambda: llm("LlmModule")(2, str(models.scripted()), str(models.tokenizer_file()), 0.0),
            lambda: jclass("org.pytorch.executorch.extension.asr.AsrModule")("a", "b", None, None),
            lambda: jclass("org.pytorch.executorch.training.TrainingModule").load("a"),
        ):
            with throws("UnsupportedOperationException", "pyjvm-torch lacks"):
                call()


@pytest.mark.parametrize("target", TARGETS)
def test_each_release_from_a_plain_jvm(target):
    classpath = host.classpath(target)
    program = javac.compile_java([Path(__file__).with_name("Releases.java")], classpath)
    folder = f"-Dpyjvm.deviceFolders=/data/local/tmp={models.scripted().parent}"
    command = [java.find().executable, folder, "-cp", os.pathsep.join(map(str, [*classpath, program]))]
    done = subprocess.run([*command, "Releases"], capture_output=True, text=True, env=os.environ | QUICK_JAVA)
    assert done.returncode == 0, done.stderr
    seen = dict(line.split(": ", 1) for line in done.stdout.splitlines())
    before = Target.parse(target).older_than
    expected = {
        "returns": "int" if before("1.3.1") else "void",
        "characters": "true",
        "short overload": "Prefill failed with error code: 3" if before("1.1.0") else "zzzz",
        "same seqLen again": "zzz" if before("1.3.1") else "no room for a reply",
        "overflow": "leaves no room",
        "prefill": "silently drops" if before("1.3.1") else "Paris.",
        "after half a character": "no character" if before("1.2.0") else "zzz",
        "hot": "z" if before("1.4.1") else "Temperature must be in [0, 1]",
        "missing file": f"{'Runtime' if before('1.3.1') else 'IllegalArgument'}Exception: Cannot load model",
        "released": "NullPointerException" if before("1.3.1") else "IllegalStateException",
        "data path": "empty" if before("1.5.1") else "none",
        "Module": "3",
    }
    assert [name for name, text in expected.items() if text not in seen[name]] == [], seen
    assert ("Exception" in seen["hot"]) != before("1.4.1")
