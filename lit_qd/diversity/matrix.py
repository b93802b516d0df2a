"""The diversity matrix S of the DDM paper's section 3.3, and the diversity that it measures."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor


def covariance(rows: Tensor) -> Tensor:
    """`[..., members, K]` -> `[..., K, K]`."""
    centred = rows - rows.mean(-2, keepdim=True)
    return centred.mT @ centred / (rows.shape[-2] - 1)


def gershgorin_repair(matrix: Tensor) -> Tensor:
    """Adds to each diagonal entry the sizes of the others in its row."""
    return matrix + torch.diag_embed(matrix.abs().sum(-1) - matrix.diagonal(dim1=-2, dim2=-1).abs())


def log_det(matrix: Tensor) -> Tensor:
    """Of positive-definite matrices. Unlike `logdet`, it never waits for the device."""
    return 2 * torch.linalg.cholesky_ex(matrix).L.diagonal(dim1=-2, dim2=-1).log().sum(-1)


@dataclass(frozen=True)
class Diversity:
    """Div of the members' embeddings, `[..., members, K]` -> `[...]`, in float64."""

    epsilon: float
    repair: bool = False
    objective: Literal["log_det", "det"] = "log_det"

    def matrix(self, rows: Tensor) -> Tensor:
        matrix, (members, size) = covariance(rows.double()), rows.shape[-2:]
        # S has rank M - 1 at most, so this is when the paper's "det S = 0" holds; a float's never quite is.
        if self.repair and size >= members:
            matrix = gershgorin_repair(matrix)
        return matrix + self.epsilon * torch.eye(size, dtype=matrix.dtype, device=matrix.device)

    def __call__(self, rows: Tensor) -> Tensor:
        value = log_det(self.matrix(rows))
        return value if self.objective == "log_det" else value.exp()

    def with_each(self, rows: Tensor, candidates: Tensor) -> Tensor:
        """Div with each candidate `[candidates, K]` in each member's row: `[members, candidates]`."""
        place = torch.eye(len(rows), dtype=torch.bool, device=rows.device)[:, None, :, None]
        return self(torch.where(place, candidates[None, :, None], rows))

    @torch.enable_grad()
    def slope_toward(self, rows: Tensor, candidates: Tensor) -> Tensor:
        """`with_each` to first order, up to a constant for each member: it never favours the far side of the others."""
        rows = rows.detach().double().requires_grad_()
        return torch.autograd.grad(self(rows), rows)[0] @ candidates.double().T

    def metrics(self, rows: Tensor) -> dict[str, float]:
        matrix = self.matrix(rows)
        logarithm = log_det(matrix)
        return {"det_s": float(logarithm.exp()), "log_det_s": float(logarithm), "lambda": float(matrix.diag().prod())}


def objective(returns: Tensor, diversity: Tensor, beta: Tensor | float) -> Tensor:
    """Eq. 8."""
    return (1 - beta) * returns + beta * diversity


def rbf_kernel(left: Tensor, right: Tensor, length: float) -> Tensor:
    """`[left, size]`, `[right, size]` -> `[left, right]`."""
    return (-(left.unsqueeze(1) - right).square().sum(-1) / (2 * length**2)).exp()


def kernel_gain(candidates: Tensor, known: Tensor, length: float, jitter: float = 0.01) -> Tensor:
    """How much each candidate would add to the log det of the known embeddings' RBF kernel: `[candidates]`."""
    candidates, known = candidates.double(), known.double()
    kernel = rbf_kernel(known, known, length) + jitter * torch.eye(len(known), device=known.device)
    root = torch.linalg.cholesky_ex(kernel).L
    explained = torch.linalg.solve_triangular(root, rbf_kernel(known, candidates, length), upper=False)
    return (1 + jitter - explained.square().sum(0)).log()
