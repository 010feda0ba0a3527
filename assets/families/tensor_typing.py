"""Casts. A dtype that Java lacks is cast back, which shows what it kept."""

import torch
from torch import Tensor

from families import Family, Results, family, uniform


@family("tensor_typing_ops")
class TensorTyping(Family):
    def __init__(self):
        super().__init__(x=uniform(0, 120, 2, 3, 2, 2), wide=torch.tensor([0, 300, -70_000, 2**40 + 5]))

    def forward(self) -> Results:
        x, wide = self.x, self.wide
        return {
            "uint8": x.to(torch.uint8),
            "int8": wide.to(torch.int8),
            "int16": wide.to(torch.int16).long(),
            "int32": wide.int(),
            "int64": x.long(),
            "bool": wide.to(torch.bool).int(),
            # What rounding took away, which a tolerance on the value would swallow.
            "float16": x.half().float() - x,
            "bfloat16": x.to(torch.bfloat16).float() - x,
            "float32": wide.float(),
            "float64": wide.double(),
            "complex64": torch.view_as_real(x.to(torch.complex64)),
            "complex128": torch.view_as_real(x.to(torch.complex128)),
            "to other": x.to(wide),
            "to device": x.to(wide.device, wide.dtype),
            "to its own device": x.to(x.device),
            "to channels-last": x.to(torch.float64, memory_format=torch.channels_last).stride(3),
            "cpu": x.cpu(),
            "type_as": x.type_as(wide),
            "promotion": wide.int()[:2] * x,
            "promote_types": x.to(torch.promote_types(wide.dtype, torch.int8)),
            "result_type": wide.to(torch.result_type(wide, x)),
            "can_cast": (torch.can_cast(wide.dtype, x.dtype), torch.can_cast(x.dtype, wide.dtype)),
        }

    @torch.jit.export
    def toBool(self, x: Tensor) -> Tensor:
        return x.to(torch.bool)
