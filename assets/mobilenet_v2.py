"""MobileNetV2 (Sandler et al., 2018) at width 1.0, with seeded weights in place of a download."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pyjvm_torch import asset

# Expansion, output channels, blocks, and the first block's stride.
STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


def convolution(inputs, outputs, size=1, stride=1, groups=1):
    return [
        nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    ]


class InvertedResidual(nn.Module):
    residual: torch.jit.Final[bool]

    def __init__(self, inputs, outputs, expansion, stride):
        super().__init__()
        wide = inputs * expansion
        expand = [*convolution(inputs, wide), nn.ReLU6()] if expansion > 1 else []
        depthwise = [*convolution(wide, wide, 3, stride, groups=wide), nn.ReLU6()]
        self.layers = nn.Sequential(*expand, *depthwise, *convolution(wide, outputs))
        self.residual = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x) if self.residual else self.layers(x)


class MobileNetV2(nn.Module):
    def __init__(self):
        super().__init__()
        channels = 32
        layers = [*convolution(3, channels, 3, stride=2), nn.ReLU6()]
        for expansion, outputs, blocks, stride in STAGES:
            for block in range(blocks):
                layers.append(InvertedResidual(channels, outputs, expansion, stride if block == 0 else 1))
                channels = outputs
        self.features = nn.Sequential(*layers, *convolution(channels, 1280), nn.ReLU6())
        self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(1280, 1000))

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(F.adaptive_avg_pool2d(self.features(x), 1).flatten(1))


def pictures(count):
    """Patches of colour under fine noise, which differ from each other at every scale."""
    patches = F.interpolate(torch.randn(count, 3, 7, 7), size=224, mode="bilinear")
    return patches + torch.randn(count, 3, 1, 1) + 0.3 * torch.randn(count, 3, 224, 224)


def calibrate(model):
    """Without real statistics the signal fades layer by layer, and every input gives the same logits."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.uniform_(layer.weight, 0.5, 1.0)
            nn.init.uniform_(layer.bias, 0.0, 1.0)
    with torch.no_grad():
        model.train()(pictures(8))
    return model.eval()


@asset(depends=[], how="script", bundled_inputs=(torch.zeros(1, 3, 224, 224),))
def mobilenet_v2():
    return calibrate(MobileNetV2()), [(pictures(1),), (torch.zeros(1, 3, 224, 224),)]
