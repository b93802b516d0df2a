"""Gives a member that adds nothing to the population another try from its first weights."""

import torch
from torch import Tensor, nn

from lit_qd.settings.population import RestartSettings

FORGETTING = 0.8
ESTABLISHED = 5.0
"""More than any member earns by succeeding in only every other iteration."""


class Restarts(nn.Module):
    """No gradient leads from one route to another across a wall, so a member has to go back to choose again."""

    first: Tensor  # [members, parameters]
    fallback: Tensor  # each member's last good weights
    has_fallback: Tensor
    tenure: Tensor  # [members]: about how many iterations each has been good
    beta_share: Tensor  # [members]: of beta, in each one's present try

    def __init__(self, weights: Tensor, settings: RestartSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("first", weights.detach().clone())
        self.register_buffer("fallback", weights.detach().clone())
        self.register_buffer("has_fallback", torch.zeros(len(weights), dtype=torch.bool))
        self.register_buffer("tenure", torch.zeros(len(weights)))
        self.register_buffer("beta_share", torch.ones(len(weights)))

    def record(self, good: Tensor) -> None:
        """`[members]`: who came near the best return in this iteration."""
        self.tenure.copy_(torch.where(good, self.tenure + 1, FORGETTING * self.tenure))

    def next_weights(
        self, weights: Tensor, paths: Tensor, iteration: int, progress: float, random: torch.Generator
    ) -> Tensor | None:
        """What the members should take up before this iteration, if anything is due."""
        if progress >= self.settings.restart_until:
            return self.finish(weights) if self.has_fallback.any() else None
        return self.restart(weights, paths, random) if iteration % (self.settings.restart_period or 1) == 0 else None

    def restart(self, weights: Tensor, paths: Tensor, random: torch.Generator) -> Tensor:
        """The next weights: the first ones, but for good members whose path is apart from their seniors'."""
        good, kept = self.tenure > ESTABLISHED, torch.zeros_like(self.has_fallback)
        apart = widest_gaps(paths.to(weights.device)) >= self.settings.min_separation
        for member in self.tenure.argsort(descending=True, stable=True):
            kept[member] = good[member] & apart[member, kept].all()
        self.fallback[good] = weights[good]
        self.has_fallback |= good
        # A strong push finds only the outermost routes, and a weak one those between them.
        drawn = torch.rand(len(weights), generator=random).to(weights.device)
        self.beta_share.copy_(torch.where(kept, self.beta_share, drawn))
        return self._replaced(weights, ~kept, self.first)

    def finish(self, weights: Tensor) -> Tensor:
        """A member whose last try has come to nothing takes back the good policy that it gave up."""
        failed = self.has_fallback & (self.tenure <= ESTABLISHED)
        self.has_fallback.zero_()
        return self._replaced(weights, failed, self.fallback)

    def _replaced(self, weights: Tensor, who: Tensor, others: Tensor) -> Tensor:
        self.tenure *= ~who
        return torch.where(who.unsqueeze(1), others, weights)


def widest_gaps(paths: Tensor) -> Tensor:
    """Hausdorff distances: `[members, points, 2]` -> `[members, members]`.

    Mean embeddings would not do: two routes round one wall share most of their length.
    """
    one_way = (
        torch.cdist(paths.unsqueeze(1), paths.unsqueeze(0), compute_mode="donot_use_mm_for_euclid_dist").amin(3).amax(2)
    )
    return torch.maximum(one_way, one_way.T)
