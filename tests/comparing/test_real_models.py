"""Trained models pass after retraining or quantisation, and fail once a part is broken."""

import copy
import itertools

import pytest
import torch
from torch import nn

from pyjvm_torch.parity.isolation import isolated, seeded
from tests.comparing.support import results_of
from tests.comparing.test_resnet import photos, resnet  # noqa: F401

pytestmark = pytest.mark.acceptance


@pytest.fixture(scope="module")
def digits():
    """Five networks, each trained on its own sample of scikit-learn's digits, and 600 others with labels."""
    data = pytest.importorskip("sklearn.datasets").load_digits()
    x, y = torch.tensor(data.data).float() / 16, torch.tensor(data.target)
    networks = []
    for seed in range(5):
        with seeded(seed):
            network, rows = (
                nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10)),
                torch.randperm(1197)[:600],
            )
        optimizer = torch.optim.Adam(network.parameters(), 0.01)
        for _ in range(150):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(x[rows]), y[rows]).backward()
            optimizer.step()
        networks.append(network.requires_grad_(False))
    return networks, list(zip(x[1197:].split(50), y[1197:].split(50), strict=True))


@pytest.mark.parametrize("labels", [True, False])
def test_retrained_networks_pass(digits, labels):
    networks, data = digits
    for old, new in itertools.permutations(networks, 2):
        report = results_of(old, new, data, labels=labels, class_axis=1, min_agreement=0.9)
        assert report.failures == [] and report.agreement < 1
        assert results_of(old, new, data, labels=labels).failures == []


@pytest.mark.parametrize("digit", range(10))
def test_a_retrained_network_without_a_digit_fails(digits, digit):
    (old, new, *_), data = digits
    report = results_of(old, lambda x: new(x) - 99 * torch.eye(10)[digit], data, labels=False)
    assert report.failures[0].startswith(f"In result, class {digit} is lost")


def with_int8_weights(model):
    small = copy.deepcopy(model)
    for layer in (each for each in small.modules() if isinstance(each, (nn.Linear, nn.Conv2d))):
        rows = layer.weight.data.flatten(1)
        step = rows.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
        layer.weight.data = ((rows / step).round() * step).view_as(layer.weight)
    return small


def test_resnet_in_int8_passes_and_with_shifted_classes_fails(resnet, photos):  # noqa: F811
    with isolated():
        small = with_int8_weights(resnet)
        logits = [torch.cat([resnet(x), small(x)]) for x in photos]

    def failures(old, new, **options):
        return results_of(lambda both: old(both[:1]), lambda both: new(both[1:]), logits, **options).failures

    def probabilities(x):
        return x.softmax(1)

    assert failures(torch.clone, torch.clone, min_cosine=0.99, min_agreement=0.8) == []
    assert failures(probabilities, lambda x: (255 * probabilities(x)).round() / 255, min_agreement=0.8) == []
    assert "lost" in failures(torch.clone, lambda x: x.roll(1, 1))[0]


def test_minilm_in_int8_passes_and_with_a_dead_dimension_fails():
    transformers, name = pytest.importorskip("transformers"), "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(name),
        transformers.AutoModel.from_pretrained(name),
    )
    small = with_int8_weights(model)
    texts = itertools.product(
        ["The cat", "My doctor", "A train", "Inflation", "The compiler", "Our team"],
        ["is late.", "ate the fish.", "won the final.", "rose sharply.", "crashed again.", "needs rest."],
    )
    data = [tokenizer(" ".join(each), return_tensors="pt").input_ids for each in texts]

    def embedding(encoder, kept=1):
        return lambda ids: nn.functional.normalize(encoder(ids).last_hidden_state.mean(1)) * kept

    assert results_of(embedding(model), embedding(small), data, min_cosine=0.99).failures == []
    report = results_of(embedding(model), embedding(small, torch.arange(384) != 7), data, min_cosine=0.9)
    assert report.failures == ["In result, channel 7 of axis 1 used to vary and is now always 0."]
