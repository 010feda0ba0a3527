"""One method for each way in which a value crosses between Java and a model, under upstream's names."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pyjvm_torch import asset


class AndroidApi(nn.Module):
    def forward(self, input: Tensor) -> None:
        return None

    @torch.jit.export
    def eqBool(self, input: bool) -> bool:
        return input

    @torch.jit.export
    def eqInt(self, input: int) -> int:
        return input

    @torch.jit.export
    def eqFloat(self, input: float) -> float:
        return input

    @torch.jit.export
    def eqStr(self, input: str) -> str:
        return input

    @torch.jit.export
    def eqTensor(self, input: Tensor) -> Tensor:
        return input

    @torch.jit.export
    def eqDictStrKeyIntValue(self, input: dict[str, int]) -> dict[str, int]:
        return input

    @torch.jit.export
    def eqDictIntKeyIntValue(self, input: dict[int, int]) -> dict[int, int]:
        return input

    @torch.jit.export
    def eqDictFloatKeyIntValue(self, input: dict[float, int]) -> dict[float, int]:
        return input

    @torch.jit.export
    def listIntSumReturnTuple(self, input: list[int]) -> tuple[list[int], int]:
        # TorchScript's own sum() wraps at 32 bits.
        total = 0
        for value in input:
            total += value
        return input, total

    @torch.jit.export
    def tupleIntSumReturnTuple(self, input: tuple[int, int, int]) -> tuple[tuple[int, int, int], int]:
        first, second, third = input
        return input, first + second + third

    @torch.jit.export
    def listBoolConjunction(self, input: list[bool]) -> bool:
        return all(input)

    @torch.jit.export
    def listBoolDisjunction(self, input: list[bool]) -> bool:
        return any(input)

    @torch.jit.export
    def str3Concat(self, input: str) -> str:
        return input + input + input

    @torch.jit.export
    def optionalIntIsNone(self, input: int | None) -> bool:
        return input is None

    @torch.jit.export
    def intEq0None(self, input: int) -> int | None:
        return None if input == 0 else input

    @torch.jit.export
    def newEmptyShapeWithItem(self, input: Tensor) -> Tensor:
        return torch.tensor(int(input.item()))

    @torch.jit.export
    def testAliasWithOffset(self) -> list[Tensor]:
        return list(torch.tensor([100, 200]).unbind())

    @torch.jit.export
    def testNonContiguous(self) -> Tensor:
        return torch.tensor([100, 200, 300])[::2]

    @torch.jit.export
    def conv2d(self, x: Tensor, w: Tensor, toChannelsLast: bool) -> Tensor:
        result = F.conv2d(x, w)
        return self.contiguousChannelsLast(result) if toChannelsLast else result.contiguous()

    @torch.jit.export
    def conv3d(self, x: Tensor, w: Tensor, toChannelsLast: bool) -> Tensor:
        result = F.conv3d(x, w)
        return self.contiguousChannelsLast3d(result) if toChannelsLast else result.contiguous()

    @torch.jit.export
    def contiguous(self, x: Tensor) -> Tensor:
        return x.contiguous()

    @torch.jit.export
    def contiguousChannelsLast(self, x: Tensor) -> Tensor:
        return x.contiguous(memory_format=torch.channels_last)

    @torch.jit.export
    def contiguousChannelsLast3d(self, x: Tensor) -> Tensor:
        return x.contiguous(memory_format=torch.channels_last_3d)


def each(*values):
    """One call for each value."""
    return [(value,) for value in values]


@asset(depends=[], how="script", optimize=False, extra_files={"labels.txt": "cat\nnaïve\n"})
def android_api_module():
    image, volume = torch.randn(2, 3, 4, 5), torch.randn(2, 3, 4, 4, 5)
    nhwc = image.contiguous(memory_format=torch.channels_last)
    ndhwc = volume.contiguous(memory_format=torch.channels_last_3d)
    kernel2d, kernel3d = torch.randn(2, 3, 2, 2), torch.randn(2, 3, 2, 2, 2)
    dtypes = (torch.uint8, torch.int8, torch.int32, torch.int64, torch.float32, torch.float64)
    typed = [torch.randint(100, (2, 3)).to(dtype) for dtype in dtypes]
    texts = each("", "plain", "naïve 模型 \U0001f525")
    flags = each([], [True, True], [True, False], [False, False])
    # eqDictFloatKeyIntValue has no call: Java cannot build its argument.
    return AndroidApi(), {
        "forward": each(image),
        "eqBool": each(False, True),
        "eqInt": each(-(2**63), -1, 0, 2**63 - 1),
        "eqFloat": each(-math.pi, 0.0, 5e-324, 1e308, math.inf, math.nan),
        "eqStr": texts,
        "eqTensor": each(*typed, nhwc, ndhwc, torch.tensor(2.5), torch.empty(0, 3)),
        "eqDictStrKeyIntValue": each({"low": -(2**63), "": 0, "ключ": 1}),
        "eqDictIntKeyIntValue": each({-(2**63): 1, 0: 0, 2**63 - 1: -1}),
        "listIntSumReturnTuple": each([], [7], [3, -5, 2**40]),
        "tupleIntSumReturnTuple": each((1, 20, 300)),
        "listBoolConjunction": flags,
        "listBoolDisjunction": flags,
        "str3Concat": texts,
        "optionalIntIsNone": each(None, 0),
        "intEq0None": each(0, -3),
        "newEmptyShapeWithItem": each(torch.tensor(43), torch.tensor([[-7]], dtype=torch.int32)),
        "testAliasWithOffset": (),
        "testNonContiguous": (),
        "conv2d": [(image, kernel2d, True), (nhwc, kernel2d, False), (nhwc.long(), kernel2d.long(), True)],
        "conv3d": [(volume, kernel3d, True), (ndhwc, kernel3d, False), (ndhwc.long(), kernel3d.long(), True)],
        "contiguous": each(image, nhwc, ndhwc),
        "contiguousChannelsLast": each(image, nhwc),
        "contiguousChannelsLast3d": each(volume, ndhwc),
    }
