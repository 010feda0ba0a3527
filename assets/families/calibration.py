"""What the statically quantised families share."""

import torch
from torch import Tensor, nn
from torch.ao import quantization
from torch.ao.nn import quantized


class Quantized(nn.Module):
    """Layers that run on quantised values, with floats going in and coming out."""

    def __init__(self, example, *layers):
        super().__init__()
        self.register_buffer("example", example)
        self.layers = nn.Sequential(quantization.QuantStub(), *layers, quantization.DeQuantStub())
        self.layers.qconfig = quantization.QConfig(
            activation=quantization.MinMaxObserver, weight=quantization.default_weight_observer
        )
        # Calibrated on the example itself, so that results use the whole range and none is clipped.
        quantization.prepare(self.layers.eval(), inplace=True)
        with torch.no_grad():
            self.layers(example)
        quantization.convert(self.layers, inplace=True)
        # BatchNorm keeps these in 1-d tensors, which only eager PyTorch takes for numbers.
        for layer in self.layers:
            if isinstance(layer, (quantized.BatchNorm2d, quantized.BatchNorm3d)):
                layer.scale, layer.zero_point = layer.scale.squeeze(), layer.zero_point.squeeze()

    def forward(self) -> Tensor:
        return self.layers(self.example)


class Conv3d(nn.Module):
    """QNNPACK runs a 3-D convolution but cannot save one, so this one packs its weights at each call."""

    relu: torch.jit.Final[bool]

    def __init__(self, relu):
        super().__init__()
        self.register_buffer("example", torch.randn(1, 2, 4, 4, 4))
        self.register_buffer("weight", torch.randn(3, 2, 2, 2, 2) / 4)
        self.register_buffer("bias", torch.randn(3) / 4)
        self.relu = relu

    def forward(self) -> Tensor:
        x = torch.quantize_per_tensor(self.example, 0.03, 128, torch.quint8)
        weight = torch.quantize_per_tensor(self.weight, 0.01, 0, torch.qint8)
        packed = torch.ops.quantized.conv3d_prepack(weight, self.bias, [1, 1, 1], [0, 0, 0], [1, 1, 1], 1)
        if self.relu:
            return torch.ops.quantized.conv3d_relu(x, packed, 0.02, 0).dequantize()
        return torch.ops.quantized.conv3d(x, packed, 0.04, 128).dequantize()
