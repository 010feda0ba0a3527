"""A tensor's properties, and the methods that make or fill one."""

import torch
from torch import Tensor

from families import Family, Results, family


@family("tensor_general_ops")
class TensorGeneral(Family):
    def __init__(self):
        super().__init__(
            x=torch.randn(3, 4),
            y=torch.randn(3, 4),
            count=torch.tensor([7]),
            rows=torch.tensor([2, 0]),
        )

    def forward(self) -> Results:
        x, y, rows = self.x, self.y, self.rows
        view = x[1:].t()
        values: list[list[float]] = x.double().tolist()
        return {
            "size": list(view.size()),
            "size dim": view.size(1),
            "stride": view.stride(1),
            "storage_offset": view.storage_offset(),
            "dim": view.dim(),
            "numel": view.numel(),
            "len": len(view),
            "element_size": rows.element_size(),
            "is_contiguous": (x.is_contiguous(), view.is_contiguous()),
            "is_floating_point": (x.is_floating_point(), rows.is_floating_point()),
            "is_complex": (x.is_complex(), torch.complex(x, y).is_complex()),
            "is_signed": (x.is_signed(), rows.to(torch.uint8).is_signed()),
            "is_nonzero": self.count.is_nonzero(),
            "is_same_size": (x.is_same_size(y), x.is_same_size(view)),
            "is_set_to": (x.is_set_to(x), x.is_set_to(y)),
            "is_cuda": x.is_cuda,
            "is_sparse": x.is_sparse,
            "is_quantized": x.is_quantized,
            "item": self.count.item(),
            "int": int(self.count),
            "float": float(x[0, 0]),
            "bool": bool(self.count),
            "tolist": values,
            "new_zeros": rows.new_zeros([2, 2]),
            "new_ones": x.new_ones([2, 2]),
            "new_full": rows.new_full([3], 7),
            "new_empty": x.new_empty([0, 2]),
            "clone": view.clone(),
            "contiguous": view.contiguous(),
            "copy_": x.clone().copy_(y[0]),
            "zero_": x.clone().zero_(),
            "fill_": x.clone().fill_(1.5),
            "fill_ tensor": x.clone().fill_(y[0, 0]),
            "fill_diagonal_": x.clone().fill_diagonal_(9.0),
            "resize_": x.clone().resize_([2, 3]),
            "resize_as_": x.clone().resize_as_(view),
            "index_put": x.index_put([rows], y[:2]),
            "index_put_": x.clone().index_put_([rows], y[:2], accumulate=True),
            "put_": x.clone().put_(rows, y[0, :2]),
            "repeat": x.repeat(2, 1),
        }

    @torch.jit.export
    def doubleInPlace(self, x: Tensor) -> None:
        x.mul_(2)
