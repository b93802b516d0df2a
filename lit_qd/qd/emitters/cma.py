"""CMA-MAE (Fontaine and Nikolaidis, 2023): evolution strategies that climb what each cell's threshold still allows."""

import math

import torch
from torch import Tensor, nn

from lit_qd.qd.emitters.base import Emitter, Results, Search
from lit_qd.qd.noise import NoiseTable
from lit_qd.settings.qd import CmaSettings

RESOLUTION = 1e-6
"""A strategy has converged once its steps, or its children's scores, differ by less than this share."""


class Thresholds(nn.Module):
    """What a child must beat in each cell. It rises toward the children that do, at the archive's learning rate."""

    value: Tensor  # [cells]

    def __init__(self, cells: int, least: float, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.register_buffer("value", torch.full((cells,), least, dtype=torch.float64))

    def forward(self, cell: Tensor, fitness: Tensor) -> Tensor:
        """Offers a batch, `[children]` each. Gives each child's lead over its cell's threshold before the batch."""
        lead = fitness.double() - self.value[cell]
        taken = lead > 0
        # Sums over the batch's own cells cost the same whatever the number of cells.
        _, group = cell.unique(return_inverse=True)
        count, total = (
            torch.zeros_like(lead).index_add_(0, group, each)[group] for each in (taken.double(), lead.where(taken, 0))
        )
        self.value[cell] += (1 - (1 - self.rate) ** count) * total / count.clamp(min=1)
        return lead


class DiagonalCma(nn.Module):
    """Several separable CMA-ES (Ros and Hansen, 2008) side by side, along the first axis."""

    mean: Tensor  # [strategies, parameters], as are the next three
    variance: Tensor
    sigma_path: Tensor
    variance_path: Tensor
    sigma: Tensor  # [strategies, 1]
    age: Tensor  # [strategies, 1]: generations since its start
    weights: Tensor  # [parents]

    def __init__(self, strategies: int, size: int, population: int, sigma: float) -> None:
        super().__init__()
        self.population, self.initial_sigma = population, sigma
        for name in ("mean", "variance", "sigma_path", "variance_path"):
            self.register_buffer(name, torch.zeros(strategies, size))
        for name in ("sigma", "age"):
            self.register_buffer(name, torch.zeros(strategies, 1))
        parents = population // 2
        weights = math.log(parents + 0.5) - torch.arange(1, parents + 1).log()
        self.register_buffer("weights", weights / weights.sum(), persistent=False)
        self.noise = NoiseTable(size)

        self.mu = mu = float(1 / self.weights.square().sum())
        self.sigma_path_rate = (mu + 2) / (size + mu + 5)
        self.damping = 1 + self.sigma_path_rate + 2 * max(0, math.sqrt((mu - 1) / (size + 1)) - 1)
        self.variance_path_rate = (4 + mu / size) / (size + 4 + 2 * mu / size)
        # A diagonal has `size` entries to learn in place of `size` squared, so it can learn that much faster.
        faster = (size + 2) / 3
        self.rank_one_rate = faster * 2 / ((size + 1.3) ** 2 + mu)
        self.rank_mu_rate = min(1 - self.rank_one_rate, faster * 2 * (mu - 2 + 1 / mu) / ((size + 2) ** 2 + mu))

    def start(self, who: Tensor, mean: Tensor) -> None:
        """`who`: `[strategies]` booleans. `mean`: a row for each of those."""
        self.mean[who], self.variance[who], self.sigma[who] = mean, 1, self.initial_sigma
        self.sigma_path[who], self.variance_path[who], self.age[who] = 0, 0, 0

    def sample(self) -> Tensor:
        """`[strategies, population, parameters]`."""
        noise = self.noise(len(self.mean) * self.population).unflatten(0, (-1, self.population))
        return noise.mul_((self.sigma * self.variance.sqrt()).unsqueeze(1)).add_(self.mean.unsqueeze(1))

    def update(self, samples: Tensor, scores: Tensor) -> Tensor:
        """Moves toward the samples with the highest `scores`, `[strategies, population]`. Gives who has converged."""
        ranked = scores.sort(dim=1, descending=True, stable=True)
        first = torch.arange(0, scores.numel(), self.population, device=scores.device).unsqueeze(1)
        parents = samples.flatten(0, 1).index_select(0, (first + ranked.indices[:, : len(self.weights)]).flatten())
        steps = parents.view(len(scores), len(self.weights), -1).sub_(self.mean.unsqueeze(1))
        step = (self.weights @ steps).float() / self.sigma
        square = (self.weights @ steps.square_()).float() / self.sigma.square()
        self.mean += self.sigma * step
        self.age += 1

        rate, size = self.sigma_path_rate, self.mean.shape[1]
        self.sigma_path.mul_(1 - rate).add_(step * self.variance.rsqrt(), alpha=math.sqrt(rate * (2 - rate) * self.mu))
        length = self.sigma_path.square().mean(1, keepdim=True)  # 1 if selection were random
        self.sigma *= (rate / self.damping * (length - 1) / 2).clamp(max=1).exp()
        # While sigma is far too small, its growth should take up the steps, and not the variances'.
        steady = length / (1 - (1 - rate) ** (2 * self.age)) < 2 + 4 / (size + 1)

        rate = self.variance_path_rate
        self.variance_path.mul_(1 - rate).add_(steady * step, alpha=math.sqrt(rate * (2 - rate) * self.mu))
        rank_one = self.variance_path.square() + ~steady * (rate * (2 - rate)) * self.variance
        self.variance += self.rank_one_rate * (rank_one - self.variance) + self.rank_mu_rate * (square - self.variance)

        least, most = (self.sigma[:, 0] * each.sqrt() for each in self.variance.aminmax(dim=1))
        best, worst = ranked.values[:, 0], ranked.values[:, -1]
        moving = most > RESOLUTION * self.mean.abs().amax(1).clamp(min=self.initial_sigma)
        return ~(moving & (least > RESOLUTION * most) & (best - worst > RESOLUTION * best.abs()))


class Cma(Emitter):
    """Each strategy ranks its children by their lead over the thresholds, and restarts from an elite when done."""

    settings: CmaSettings
    idle: Tensor  # [strategies]: waiting for a start

    def __init__(self, search: Search, settings: CmaSettings, batch_size: int) -> None:
        super().__init__(search, settings)
        archive, count = self.archive, settings.strategies_for(batch_size)
        self.thresholds = Thresholds(archive.cells.count, -archive.offset, settings.archive_rate)
        self.strategies = DiagonalCma(count, archive.parameters_each, batch_size // count, settings.sigma)
        self.register_buffer("idle", torch.ones(count, dtype=torch.bool))

    def ask(self, count: int) -> Tensor:
        if starting := int(self.idle.sum()):
            self.strategies.start(self.idle, self.archive.sample(starting).genotype)
        return self.strategies.sample().flatten(0, 1)

    def tell(self, results: Results) -> dict[str, float]:
        # A failed child's improvement is -inf.
        lead = self.thresholds(results.cell, results.fitness.where(results.improvement > -torch.inf, -torch.inf))
        by_strategy = (each.unflatten(0, (len(self.idle), -1)) for each in (results.genotype, lead))
        self.idle.copy_(self.strategies.update(*by_strategy))
        return {"cma_sigma": float(self.strategies.sigma.median()), "cma_restarts": int(self.idle.sum())}
