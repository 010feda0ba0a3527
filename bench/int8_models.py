"""The models on which ``int8=`` is measured, each with its inputs.

The pictures are crops of the photos that scikit-image ships, and the texts are the paragraphs of Python's own
documentation or reviews made from a template. The sounds are synthetic vowels. The unseen pictures come from
other photos than the samples.
"""

from __future__ import annotations

import importlib.util
import itertools
import random
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

SAMPLES, UNSEEN = 48, 56
_PHOTOS = "astronaut.png chelsea.png brick.png motorcycle_left.png ihc.png coins.png hubble_deep_field.jpg"
_OTHER_PHOTOS = "coffee.png rocket.jpg camera.png grass.png retina.jpg gravel.png clock_motion.png"
_TOKENS = 32
_RATE, _SECONDS = 16_000, 4


class Case(NamedTuple):
    model: nn.Module
    samples: list[tuple[Tensor, ...]]
    # ``export`` never gets these.
    unseen: list[tuple[Tensor, ...]]
    # What the model's one output holds: "classes", "embedding", or else the axis of its channels.
    output: str | int


class Picked(nn.Module):
    """A model of which the app uses one output."""

    def __init__(self, model: nn.Module, pick: Callable[..., Tensor]) -> None:
        super().__init__()
        self.net, self.pick = model, pick

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.pick(self.net(*inputs), *inputs)


def _crops(names: str, count: int, side: int) -> list[tuple[Tensor, ...]]:
    spec = importlib.util.find_spec("skimage")
    assert spec and spec.origin, "Install the dependency group acceptance."
    photos = [Image.open(Path(spec.origin).with_name("data") / name).convert("RGB") for name in names.split()]
    draw, crops = random.Random(0), []
    for photo in itertools.islice(itertools.cycle(photos), count):
        size = int(min(photo.size) * draw.uniform(0.5, 1))
        left, top = (draw.randint(0, each - size) for each in photo.size)
        pixels = np.array(photo.crop((left, top, left + size, top + size)).resize((side, side))) / 255
        normalised = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        crops.append((torch.from_numpy(normalised).float().permute(2, 0, 1)[None].contiguous(),))
    return crops


def _on_photos(model: nn.Module, output: str | int, side: int = 224) -> Case:
    return Case(model.eval(), _crops(_PHOTOS, SAMPLES, side), _crops(_OTHER_PHOTOS, UNSEEN, side), output)


def _on_texts(name: str, model: nn.Module, texts: Sequence[str], output: str) -> Case:
    from transformers import AutoTokenizer

    chosen = random.Random(0).sample(sorted(set(texts)), SAMPLES + UNSEEN)
    tokens = AutoTokenizer.from_pretrained(name)(
        chosen, padding="max_length", truncation=True, max_length=_TOKENS, return_tensors="pt"
    )
    calls: list[Any] = list(zip(tokens["input_ids"].split(1), tokens["attention_mask"].split(1), strict=True))
    return Case(model.eval(), calls[:SAMPLES], calls[SAMPLES:], output)


def _from_timm(name: str) -> nn.Module:
    import timm

    model: nn.Module = timm.create_model(name, pretrained=True)
    return model


def resnet18() -> Case:
    return _on_photos(_from_timm("resnet18.a1_in1k"), "classes")


def mobilenet_v3() -> Case:
    return _on_photos(_from_timm("mobilenetv3_small_100.lamb_in1k"), "classes")


def minilm() -> Case:
    from transformers import AutoModel

    def pooled(result: Any, _: Tensor, mask: Tensor) -> Tensor:
        return F.normalize((result.last_hidden_state * mask.unsqueeze(-1)).sum(1))

    name = "sentence-transformers/all-MiniLM-L6-v2"
    texts = [each for text in topics.values() for each in re.findall(r"\n\n([A-Z][a-z]+ [^.]{40,}\.)", text)]
    return _on_texts(name, Picked(AutoModel.from_pretrained(name), pooled), texts, "embedding")


def distilbert() -> Case:
    from transformers import AutoModelForSequenceClassification

    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    parts = ["plot", "acting", "music", "ending", "dialogue", "photography"]
    verdicts = ["superb", "dull", "fine", "a mess", "moving", "too long", "not bad", "ordinary", "clever"]
    texts = [
        f"The {one} was {first}, {link} the {other} was {second}."
        for one, other in itertools.permutations(parts, 2)
        for first, second in itertools.permutations(verdicts, 2)
        for link in ("and", "but")
    ]
    model = Picked(AutoModelForSequenceClassification.from_pretrained(name), lambda result, *_: result.logits)
    return _on_texts(name, model, texts, "classes")


def _unit(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


class _Stage(nn.Module):
    """Half of the channels go through residual blocks, and every step's result is kept."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.split, self.join = _unit(inputs, outputs, 1), _unit((depth + 2) * half, outputs, 1)
        self.blocks = nn.ModuleList(nn.Sequential(_unit(half, half), _unit(half, half)) for _ in range(depth))

    def forward(self, x: Tensor) -> Any:
        parts = list(self.split(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]))
        return self.join(torch.cat(parts, 1))


class Detector(nn.Module):
    """Shaped as a small YOLO is, with three scales and one output of 4 rows of pixels and 80 of scores."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(_unit(3, 16, 3, 2), _unit(16, 32, 3, 2), _Stage(32, 32))
        self.down = nn.ModuleList(
            nn.Sequential(_unit(width // 2, width, 3, 2), _Stage(width, width, depth))
            for width, depth in [(64, 2), (128, 2), (256, 1)]
        )
        self.up = nn.ModuleList([_Stage(384, 128), _Stage(192, 64)])
        self.boxes, self.scores = (
            nn.ModuleList(
                nn.Sequential(_unit(width, 64), _unit(64, 64), nn.Conv2d(64, outputs, 1))
                for width in (256, 128, 64)
            )
            for outputs in (4, 80)
        )

    def forward(self, picture: Tensor) -> Tensor:
        maps = list(itertools.accumulate(self.down, lambda x, stage: stage(x), initial=self.stem(picture)))
        levels = [maps.pop()]
        for stage in self.up:
            levels.append(stage(torch.cat([F.interpolate(levels[-1], scale_factor=2.0), maps.pop()], 1)))
        boxes, scores = (
            torch.cat([head(level).flatten(2) for head, level in zip(heads, levels, strict=True)], 2)
            for heads in (self.boxes, self.scores)
        )
        return torch.cat([boxes.sigmoid() * 640, (scores - 3).sigmoid()], 1)


def _seeded(make: Callable[[], nn.Module], output: int) -> Case:
    """With random weights. A BatchNorm gets the samples' statistics, and damps noise as if trained."""
    torch.manual_seed(0)
    case = _on_photos(make(), output)
    for norm in case.model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = 1.0
            nn.init.constant_(norm.weight, 0.5)
            nn.init.constant_(norm.bias, 1.0)
    with torch.no_grad():
        case.model.train()(torch.cat([each[0] for each in case.samples[:7]]))
    case.model.eval()
    return case


def detector() -> Case:
    return _seeded(Detector, 1)


def segmenter() -> Case:
    from torchvision.models.segmentation import lraspp_mobilenet_v3_large

    return _seeded(
        lambda: Picked(lraspp_mobilenet_v3_large(weights_backbone=None), lambda out, _: out["out"]), 1
    )


def dinov2() -> Case:
    from transformers import AutoModel

    model = Picked(AutoModel.from_pretrained("facebook/dinov2-small"), lambda result, _: result.pooler_output)
    return _on_photos(model, "embedding")


def _syllables(draw: np.random.Generator) -> Any:
    """Vowels of a random pitch and timbre, with pauses and some hiss."""
    time, sound = np.arange(_RATE // 4) / _RATE, []
    for _ in range(4 * _SECONDS):
        tones = draw.uniform(90, 260) * np.arange(1, 30)[:, None]
        formants = draw.uniform([250, 900, 2300], [850, 2300, 3200])
        loudness = np.exp(-(((tones - formants) / 150) ** 2)).sum(1, keepdims=True) + 0.02
        vowel = (loudness * np.sin(2 * np.pi * tones * time * (1 + draw.uniform(-0.3, 0.3) * time))).sum(0)
        sound.append(vowel * np.hanning(len(time)) * draw.choice([0, 0.05, 0.1, 0.2]))
    return np.concatenate(sound) + draw.normal(0, 10 ** draw.uniform(-3.5, -2), _SECONDS * _RATE)


def whisper() -> Case:
    """Its encoder, cut to a few seconds of sound."""
    from transformers import WhisperFeatureExtractor, WhisperModel

    encoder: Any = WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    encoder.config.max_source_positions = positions = 50 * _SECONDS
    encoder.embed_positions = nn.Embedding.from_pretrained(encoder.embed_positions.weight[:positions].clone())  # type: ignore[no-untyped-call]
    draw, extract = np.random.default_rng(0), WhisperFeatureExtractor(chunk_length=_SECONDS)  # type: ignore[no-untyped-call]
    sounds = [_syllables(draw) for _ in range(SAMPLES + UNSEEN)]
    spectra = extract(sounds, sampling_rate=_RATE, return_tensors="pt")["input_features"]
    calls = [(each,) for each in spectra.split(1)]
    model = Picked(encoder, lambda result, _: result.last_hidden_state).eval()
    return Case(model, calls[:SAMPLES], calls[SAMPLES:], 2)


CASES = {
    each.__name__: each
    for each in (resnet18, mobilenet_v3, minilm, distilbert, detector, whisper, segmenter, dinov2)
}


def agreement(case: Case, file: Callable[..., Any]) -> float:
    """On the unseen inputs: the fraction of equal top classes, the lowest cosine, or the worst channel error.

    It is worked out here from its definition, and not by the code that ``export`` uses.
    """
    with torch.no_grad():
        pairs = ((file(*inputs).double(), case.model(*inputs).double()) for inputs in case.unseen)
        if case.output == "classes":
            return float(np.mean([got.argmax() == right.argmax() for got, right in pairs]))
        if case.output == "embedding":
            return min(float(torch.cosine_similarity(got, right)) for got, right in pairs)
        moments = [
            torch.stack([(got - right) ** 2, right, right**2])
            .movedim(int(case.output) + 1, 1)
            .flatten(2)
            .mean(2)
            for got, right in pairs
        ]
    error, mean, square = torch.stack(moments).mean(0)
    return float((error / (square - mean**2)).sqrt().max())
