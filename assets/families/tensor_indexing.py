"""Joining, splitting, selecting and scattering."""

import torch

from families import Family, Results, family


@family("tensor_indexing_ops")
class TensorIndexing(Family):
    def __init__(self):
        super().__init__(
            x=torch.randn(4, 4),
            y=torch.randn(4, 4),
            cube=torch.randn(2, 3, 4),
            rows=torch.tensor([3, 0]),
            # No column names a row twice, so the order of the writes does not matter.
            places=torch.tensor([[0, 3, 1, 2], [2, 1, 0, 3]]),
        )

    def forward(self) -> Results:
        x, y, cube, rows, places = self.x, self.y, self.cube, self.rows, self.places
        mask = y > 0
        return {
            "cat": torch.cat([x, y], 1),
            "stack": torch.stack([x, y], 1),
            "hstack": torch.hstack([x, y]),
            "vstack": torch.vstack([x, y]),
            "dstack": torch.dstack([x, y]),
            "column_stack": torch.column_stack([x, y[0]]),
            "tile": x.tile([2, 1]),
            "chunk": list(x.chunk(2)),
            "split": list(x.split(3)),
            "split sizes": list(x.split([1, 3], 1)),
            "split_with_sizes": list(x.split_with_sizes([3, 1])),
            "tensor_split": list(x.tensor_split(3)),
            "tensor_split indices": list(x.tensor_split([1, 2])),
            "hsplit": list(x.hsplit(2)),
            "vsplit": list(x.vsplit(2)),
            "dsplit": list(cube.dsplit(2)),
            "unbind": list(cube.unbind(1)),
            "index": x[rows, rows],
            "index mask": x[mask],
            "index_select": x.index_select(1, rows),
            "masked_select": x.masked_select(mask),
            "select": cube.select(2, -1),
            "narrow": x.narrow(1, 1, 2),
            "narrow_copy": x.narrow_copy(0, 1, 2),
            "gather": x.gather(0, places),
            "take": x.take(places),
            "take_along_dim": x.take_along_dim(places, 0),
            "nonzero": mask.nonzero(),
            "argwhere": mask.argwhere(),
            "where": torch.where(mask, x, y),
            "where scalar": torch.where(mask, x, 0.5),
            "where indices": list(torch.where(mask)),
            "scatter": x.scatter(0, places, y),
            "scatter value": x.scatter(0, places, 9.0),
            "scatter_": x.clone().scatter_(0, places, y),
            "scatter_ value": x.clone().scatter_(0, places, 9.0),
            "scatter_add": x.scatter_add(0, places, y),
            "scatter_add_": x.clone().scatter_add_(0, places, y),
            "scatter_reduce": x.scatter_reduce(0, places, y, "amax"),
            "select_scatter": x.select_scatter(y[0], 1, 2),
            "slice_scatter": x.slice_scatter(y[:2], 0, 1, 3),
            "diagonal_scatter": x.diagonal_scatter(y[0]),
            "index_add": x.index_add(0, rows, y[:2]),
            "index_add_": x.clone().index_add_(0, rows, y[:2]),
            "index_copy": x.index_copy(0, rows, y[:2]),
            "index_copy_": x.clone().index_copy_(0, rows, y[:2]),
            "index_fill": x.index_fill(1, rows, 9.0),
            "index_fill_": x.clone().index_fill_(1, rows, 9.0),
            "masked_fill": x.masked_fill(mask, 9.0),
            "masked_fill tensor": x.masked_fill(mask, y[0, 0]),
            "masked_fill_": x.clone().masked_fill_(mask, 9.0),
            "masked_scatter": x.masked_scatter(mask, y),
            "masked_scatter_": x.clone().masked_scatter_(mask, y),
            "movedim": cube.movedim(0, 2),
            "movedim several": cube.movedim([0, 1], [2, 0]),
            "swapaxes": cube.swapaxes(0, 2),
        }
