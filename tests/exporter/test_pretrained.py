"""Pretrained models from Hugging Face, exported with no options."""

import pytest
import torch
from torch import nn
from torch.ao.quantization import quantize_dynamic

from pyjvm_torch import Module, export
from pyjvm_torch.engine.torchscript.interpreter import has_xnnpack
from pyjvm_torch.engine.torchscript.state import quantized_engine
from pyjvm_torch.golden import compare, verify
from pyjvm_torch.ptl import read_model
from pyjvm_torch.values.nested import map_tensors
from tests.exporter.executorch.models import quantized
from tests.exporter.helpers import need_release

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
large = pytest.mark.acceptance

SENTENCE = ["A quietly moving film, and a joy from start to end."]
OTHERS = ["Short.", "Two sentences of different lengths need padding, and so a mask with zeros."]


def pretrained(kind, name):
    import transformers

    return getattr(transformers, kind).from_pretrained(name).eval()


def tokens(name, texts):
    import transformers

    return transformers.AutoTokenizer.from_pretrained(name)(texts, padding=True, return_tensors="pt")


def assert_passes(model, inputs, path, target="lite:2.1.0", packed="prepacked::linear_clamp_run"):
    need_release(target)
    report = export(model, inputs, path, target=target)
    print(report)
    operators = read_model(path).operators
    assert not report.left_out and not any(stage.not_run for stage in report.stages)
    assert packed in operators and not {"aten::linear", "aten::batch_norm", "aten::_convolution"} & set(
        operators
    )
    assert report.layers > 10 and not (has_xnnpack() and report.not_checked)
    verify(path)
    return report


def test_resnet18(path):
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    assert_passes(model, (torch.randn(1, 3, 224, 224),), path, packed="prepacked::conv2d_clamp_run")
    unseen = torch.randn(2, 3, 96, 64)
    with Module.load(path) as file:
        torch.testing.assert_close(file(unseen), model(unseen), rtol=1e-3, atol=1e-3)


@large
@pytest.mark.parametrize("target", ["lite:2.1.0", "lite:1.10.0"])
def test_minilm(target, path):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = pretrained("AutoModel", name)
    report = assert_passes(model, tokens(name, SENTENCE), path, target)
    assert report.call == "forward(input_ids, attention_mask, token_type_ids)"
    unseen = tokens(name, OTHERS)
    with Module.load(path, target=target) as file:
        result = file(unseen["input_ids"], unseen["attention_mask"], unseen["token_type_ids"])
    torch.testing.assert_close(result, dict(model(**unseen)), rtol=1e-3, atol=1e-4)


class HiddenStates(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, mask):
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state


def assert_rejects_nonsense(path):
    for call in verify(path).calls:
        for wrong in (torch.zeros_like, torch.neg):
            assert not compare(map_tensors(wrong, call.expected), call.expected, call.tolerances)


@large
@pytest.mark.parametrize("kind", ["float", "dynamic int8", "static int8"])
def test_minilm_as_a_pte(kind, tmp_path):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model, given = HiddenStates(pretrained("AutoModel", name)), tokens(name, SENTENCE)
    inputs = (given["input_ids"], given["attention_mask"])
    if kind != "float":
        model = quantized(
            model, inputs, torch.ops.aten.linear.default, is_per_channel=True, is_dynamic="dynamic" in kind
        )
    print(report := export(model, inputs, tmp_path / "m.pte"))
    assert_rejects_nonsense(report.path)


@large
def test_minilm_in_int8(path):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    with quantized_engine():
        model = quantize_dynamic(pretrained("AutoModel", name), {nn.Linear})
    assert_passes(model, tokens(name, SENTENCE), path, packed="quantized::linear_dynamic")
    assert_rejects_nonsense(path)


@large
def test_whispers_encoder(path):
    encoder = pretrained("WhisperModel", "openai/whisper-tiny").encoder
    assert_passes(encoder, (torch.randn(1, 80, 3000),), path)


@large
def test_dynamically_quantised_distilbert(path):
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    with quantized_engine():
        model = quantize_dynamic(pretrained("AutoModelForSequenceClassification", name), {nn.Linear})
    assert_passes(model, tokens(name, SENTENCE), path, packed="quantized::linear_dynamic")


@large
def test_dinov2(path):
    assert_passes(pretrained("AutoModel", "facebook/dinov2-small"), (torch.randn(1, 3, 224, 224),), path)


@large
def test_t5s_encoder(path):
    name = "google-t5/t5-small"
    assert_passes(pretrained("T5EncoderModel", name), tokens(name, SENTENCE), path)


@large
def test_wav2vec2(path):
    model = pretrained("AutoModelForCTC", "facebook/wav2vec2-base-960h")
    assert_passes(model, (torch.randn(1, 16000),), path)
