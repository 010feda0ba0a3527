"""Tensors made from nothing, from Python values, or from parts."""

import torch

from families import Family, Results, family, uniform


@family("tensor_creation_ops")
class TensorCreation(Family):
    def __init__(self):
        super().__init__(
            x=torch.randn(3, 4), positive=uniform(0.05, 0.2, 3, 4), zero_points=torch.tensor([3, 0, -5])
        )
        self.count = 5
        self.number = 2.5
        self.numbers = [[1.5, -2.0], [0.25, 8.0]]

    def forward(self) -> Results:
        x, count, number = self.x, self.count, self.number
        quantized = torch.quantize_per_tensor(x, 0.05, 128, torch.quint8)
        by_channel = torch.quantize_per_channel(x, self.positive[:, 0], self.zero_points, 0, torch.qint8)
        return {
            "tensor": torch.tensor(self.numbers),
            "tensor int": torch.tensor(count),
            "tensor float": torch.tensor(number),
            "tensor bool": torch.tensor(count > 2).int(),
            "as_tensor": torch.as_tensor(self.numbers, dtype=torch.float64),
            "scalar_tensor": torch.scalar_tensor(number),
            "zeros": torch.zeros(2, count),
            "zeros_like": torch.zeros_like(x),
            "ones": torch.ones(count, dtype=torch.int32),
            "ones_like": torch.ones_like(x),
            "full": torch.full([count], number),
            "full_like": torch.full_like(x, number),
            "empty": torch.empty(2, count).fill_(number),
            "empty_like": torch.empty_like(x).fill_(number),
            "empty_strided": torch.empty_strided([count, 2], [1, count]).stride(1),
            "eye": torch.eye(count),
            "eye oblong": torch.eye(2, count),
            "arange": torch.arange(count),
            "arange start": torch.arange(2, count),
            "arange step": torch.arange(-1.0, number, 0.5),
            "linspace": torch.linspace(-1.0, number, count),
            "logspace": torch.logspace(-1.0, number, count, base=2.0),
            "as_strided": torch.as_strided(x, [2, 3], [1, 2], 1),
            "complex": torch.view_as_real(torch.complex(x, self.positive)),
            "polar": torch.view_as_real(torch.polar(self.positive, x)),
            "quantize_per_tensor": quantized.int_repr(),
            "quantize_per_channel": by_channel.int_repr(),
            "dequantize": by_channel.dequantize(),
            "q_scale": quantized.q_scale(),
            "q_zero_point": quantized.q_zero_point(),
            "q_per_channel_scales": by_channel.q_per_channel_scales(),
            "q_per_channel_zero_points": by_channel.q_per_channel_zero_points(),
        }
