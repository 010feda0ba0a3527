"""Matrix products. Factorisations and solvers are left out, because phone builds have no LAPACK."""

import torch

from families import Family, Results, family


@family("blas_lapack_ops")
class BlasLapack(Family):
    def __init__(self):
        super().__init__(
            a=torch.randn(3, 4),
            b=torch.randn(4, 3),
            square=torch.randn(3, 3) / 2,
            left=torch.randn(2, 3, 4),
            right=torch.randn(2, 4, 3),
            u=torch.randn(3),
            v=torch.randn(4),
        )

    def forward(self) -> Results:
        a, b, square, left, right, u, v = self.a, self.b, self.square, self.left, self.right, self.u, self.v
        return {
            "dot": torch.dot(a[0], v),
            "vdot": torch.vdot(a[1], v),
            "vecdot": torch.linalg.vecdot(a, v),
            "inner": torch.inner(a, v),
            "outer": torch.outer(u, v),
            "addr": torch.addr(a, u, v, beta=0.5, alpha=2),
            "mv": torch.mv(a, v),
            "addmv": torch.addmv(u, a, v, alpha=2),
            "addmv_": u.clone().addmv_(a, v),
            "mm": torch.mm(a, b),
            "mm out": torch.mm(b, a, out=torch.empty(4, 4)),
            "addmm": torch.addmm(square, a, b, beta=0.5),
            "addmm_": square.clone().addmm_(a, b),
            "bmm": torch.bmm(left, right),
            "addbmm": torch.addbmm(square, left, right),
            "baddbmm": torch.baddbmm(square, left, right, alpha=0.5),
            "matmul": left @ b,
            "multi_dot": torch.linalg.multi_dot([a, b, square]),
            "matrix_power": torch.matrix_power(square, 3),
            "matrix_exp": torch.matrix_exp(square),
            "linalg_cross": torch.linalg.cross(square[0], u),
            "trapezoid": torch.trapezoid(a, v),
            "trapezoid dx": torch.trapezoid(a, dx=0.5),
            "cumulative_trapezoid": torch.cumulative_trapezoid(a, v),
            "cumulative_trapezoid dx": torch.cumulative_trapezoid(a, dx=0.5),
        }
