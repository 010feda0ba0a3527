"""The model, and the preprocessing that it was built for."""

import numpy as np
import torch
from PIL import Image

from pyjvm_torch import asset

LABELS = ["sunset", "forest", "sea"]
SIZE = 64
MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def preprocess(path):
    """Crop the central square, resize it and normalise it."""
    image = torch.from_numpy(np.array(Image.open(path).convert("RGB"))).permute(2, 0, 1)[None] / 255
    height, width = image.shape[2:]
    side = min(height, width)
    square = image.narrow(2, (height - side) // 2, side).narrow(3, (width - side) // 2, side)
    # Android's scaling is bilinear with no antialiasing, unlike Pillow's and torchvision's.
    small = torch.nn.functional.interpolate(square, SIZE, mode="bilinear", antialias=False)
    return (small - MEAN[:, None, None]) / STD[:, None, None]


def build():
    """Scores each label by the strength of its colour, which needs no training and no download."""
    convolution = torch.nn.Conv2d(3, len(LABELS), 3, bias=False)
    convolution.weight.data = torch.eye(3)[:, :, None, None].repeat(1, 1, 3, 3) / 3
    layers = [
        convolution,
        torch.nn.ReLU(),
        torch.nn.AdaptiveAvgPool2d(1),
        torch.nn.Flatten(),
        torch.nn.Softmax(1),
    ]
    return torch.nn.Sequential(*layers).eval()


@asset(depends=[])
def scenes():
    return build(), (torch.randn(1, 3, SIZE, SIZE),)
