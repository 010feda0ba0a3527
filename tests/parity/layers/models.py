"""Small models with the layers that optimisers fold, pack and remove."""

import copy

import torch
from torch import nn
from torch.ao import quantization
from torch.nn import functional as F
from torch.utils.mobile_optimizer import optimize_for_mobile

from pyjvm_torch import torch_internals
from pyjvm_torch.parity.layers import compare_layers


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.norm1, self.norm2 = nn.BatchNorm2d(width), nn.BatchNorm2d(width)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        y = self.norm2(self.conv2(self.relu(self.norm1(self.conv1(x)))))
        y += x
        return self.relu(y)


class Classifier(nn.Module):
    def __init__(self, width=8, depth=2):
        super().__init__()
        self.stem = nn.Conv2d(3, width, 3)
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))
        self.dropout = nn.Dropout()
        self.head = nn.Linear(width, 10)
        for part in self.modules():
            if isinstance(part, nn.BatchNorm2d):
                nn.init.normal_(part.bias, std=0.2)
                nn.init.normal_(part.running_mean, std=0.2)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.stem(x)), 2)
        for block in self.blocks:
            x = block(x)
        return self.head(self.dropout(x.mean((2, 3))))


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.positions = nn.Embedding(50, 16), nn.Embedding(12, 16)
        self.mix = nn.Conv1d(16, 16, 1)
        self.query, self.key, self.value, self.up = (nn.Linear(16, 16) for _ in range(4))
        self.norm = nn.LayerNorm(16)
        self.head = nn.Linear(16, 5)

    def forward(self, ids):
        x = self.words(ids) + self.positions(torch.arange(ids.shape[1]))
        x = self.mix(x.transpose(1, 2)).transpose(1, 2)
        x = self.norm(x + F.scaled_dot_product_attention(self.query(x), self.key(x), self.value(x)))
        return self.head(F.gelu(self.up(x)))


class Then(nn.Module):
    def __init__(self, body, step):
        super().__init__()
        self.body, self.step = body, step

    def forward(self, x):
        return self.step(self.body(x))


def packed(module, inputs):
    return optimize_for_mobile(torch_internals.trace(module.eval(), inputs, check_trace=False))


def with_fault(module, name, factor=1.01):
    faulty = copy.deepcopy(module)
    faulty.get_submodule(name).weight.data *= factor
    return faulty


def layers_with_weights(module):
    return [name for name, part in module.named_modules() if getattr(part, "weight", None) is not None]


def drift_of(reference, other, inputs):
    return compare_layers(reference.eval(), other, [("forward", inputs)])


def quantized(module, batches):
    from torch.ao.quantization import quantize_fx

    mapping = quantization.get_default_qconfig_mapping("qnnpack")
    prepared = quantize_fx.prepare_fx(copy.deepcopy(module).eval(), mapping, (batches[0],))
    for batch in batches:
        prepared(batch)
    return quantize_fx.convert_fx(prepared)
