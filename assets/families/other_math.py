"""Broadcasting, scans, diagonals, histograms, complex views and the rest of torch's mathematics."""

import torch

from families import Family, Results, family


@family("other_math_ops")
class OtherMath(Family):
    def __init__(self):
        super().__init__(
            x=torch.randn(3, 4),
            square=torch.randn(3, 3),
            u=torch.randn(3),
            v=torch.randn(3),
            pairs=torch.randn(3, 2),
            i=torch.tensor([12, 18, 7, 2]),
            j=torch.tensor([2, 3, 1, 3]),
            edges=torch.tensor([-1.0, -0.2, 0.3, 1.0]),
        )

    def forward(self) -> Results:
        x, square, u, v, i, j = self.x, self.square, self.u, self.v, self.i, self.j
        z = torch.view_as_complex(self.pairs)
        return {
            "atleast_1d": torch.atleast_1d(u[0]),
            "atleast_2d": torch.atleast_2d(u),
            "atleast_3d": torch.atleast_3d(x),
            "broadcast_tensors": torch.broadcast_tensors(u, square),
            "broadcast_to": u.broadcast_to([2, 3]),
            "meshgrid": torch.meshgrid(u, v, indexing="xy"),
            "cartesian_prod": torch.cartesian_prod(i, j),
            "combinations": torch.combinations(i, 2),
            "repeat_interleave": i.repeat_interleave(j),
            "repeat_interleave int": x.repeat_interleave(2, 0),
            "cumsum": x.cumsum(1),
            "cumsum_": x.clone().cumsum_(0),
            "cumprod": x.cumprod(1),
            "cummax": x.cummax(1),
            "cummin": x.cummin(1),
            "logcumsumexp": x.logcumsumexp(1),
            "diff": x.diff(),
            "gradient": torch.gradient(x),
            "diag": u.diag(1),
            "diag_embed": x.diag_embed(),
            "diagflat": u.diagflat(),
            "diagonal": x.diagonal(1),
            "block_diag": torch.block_diag(x, square),
            "trace": square.trace(),
            "tril": x.tril(),
            "tril_": x.clone().tril_(-1),
            "triu": x.triu(),
            "triu_": x.clone().triu_(1),
            "tril_indices": torch.tril_indices(x.size(0), 4),
            "triu_indices": torch.triu_indices(x.size(0), 4),
            "vander": torch.vander(u),
            "flip": x.flip([0, 1]),
            "fliplr": x.fliplr(),
            "flipud": x.flipud(),
            "roll": x.roll([1], [1]),
            "rot90": x.rot90(),
            "ravel": x.t().ravel(),
            "einsum": torch.einsum("ij,jk->ki", square, x),
            "tensordot": torch.tensordot(square, x, ([0], [0])),
            "kron": torch.kron(u, v),
            "cross": torch.cross(u, v, 0),
            "renorm": x.renorm(2, 0, 1.0),
            "cov": x.cov(),
            "corrcoef": x.corrcoef(),
            "bincount": j.bincount(),
            "bucketize": torch.bucketize(x, self.edges),
            "searchsorted": torch.searchsorted(self.edges, u),
            "histc": x.histc(4, -2, 2),
            "histogram": torch.histogram(x, self.edges),
            "gcd": torch.gcd(i, j),
            "lcm": torch.lcm(i, j),
            "real": torch.real(z),
            "imag": torch.imag(z),
            "angle": z.angle(),
            "conj": torch.view_as_real(z.conj().resolve_conj()),
            "conj_physical": torch.view_as_real(z.conj_physical()),
        }
