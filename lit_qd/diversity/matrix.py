"""The diversity matrix S of the DDM paper's section 3.3, and the diversity that it measures."""

from dataclasses import dataclass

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
    """The paper's det S of the members' embeddings, `[..., members, K]` -> `[...]`, in float64."""

    epsilon: float

    def matrix(self, rows: Tensor) -> Tensor:
        matrix, (members, size) = covariance(rows.double()), rows.shape[-2:]
        # S has rank M - 1 at most, so this is when the paper's "det S = 0" holds; a float's never quite is.
        if size >= members:
            matrix = gershgorin_repair(matrix)
        return matrix + self.epsilon * torch.eye(size, dtype=matrix.dtype, device=matrix.device)

    def __call__(self, rows: Tensor) -> Tensor:
        return log_det(self.matrix(rows)).exp()

    def with_each(self, rows: Tensor, candidates: Tensor) -> Tensor:
        """Div with each candidate `[candidates, K]` in each member's row: `[members, candidates]`."""
        place = torch.eye(len(rows), dtype=torch.bool, device=rows.device)[:, None, :, None]
        return self(torch.where(place, candidates[None, :, None], rows))

    def metrics(self, rows: Tensor) -> dict[str, float]:
        matrix = self.matrix(rows)
        logarithm = log_det(matrix)
        return {"det_s": float(logarithm.exp()), "log_det_s": float(logarithm), "lambda": float(matrix.diag().prod())}


def log_det_slope(rows: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """log det(I + S / epsilon), and its gradient in the `[members, K]` rows.

    The members' Gram matrix has the same eigenvalues as S, so K may be large.
    """
    centred = (rows - rows.mean(0)).double()
    unit = epsilon * (len(rows) - 1)
    gram = torch.eye(len(rows), device=rows.device) + centred @ centred.T / unit
    return log_det(gram), 2 / unit * torch.linalg.solve_ex(gram, centred).result


def rbf_kernel(left: Tensor, right: Tensor, length: float) -> Tensor:
    """`[left, size]`, `[right, size]` -> `[left, right]`."""
    return (-(left.square().sum(1, keepdim=True) + right.square().sum(1) - 2 * left @ right.T) / (2 * length**2)).exp()


def kernel_gain(candidates: Tensor, known: Tensor, length: float, jitter: float = 0.01) -> Tensor:
    """How much each candidate would add to the log det of the known embeddings' RBF kernel: `[candidates]`."""
    candidates, known = candidates.double(), known.double()
    kernel = rbf_kernel(known, known, length) + jitter * torch.eye(len(known), device=known.device)
    root = torch.linalg.cholesky_ex(kernel).L
    explained = torch.linalg.solve_triangular(root, rbf_kernel(known, candidates, length), upper=False)
    return (1 + jitter - explained.square().sum(0)).log()
