"""Tries: a member is pushed away from the others, settles, and starts again unless it holds a way of its own."""

from typing import ClassVar

import torch
from torch import Tensor

from lit_qd.networks.stateful import Stateful
from lit_qd.population.outline import distances
from lit_qd.population.standing import Standing

PUSH, LONGEST_PUSH, PATIENCE = 0.08, 0.4, 0.03
"""Shares of the horizon: over which a full push fades, and for which a member may go without improving."""
FEW_ITERATIONS = 20
"""In fewer, neither a push nor a stall can show."""
WEAKEST = 0.3
APART = 0.5
"""In standard deviations. Paths that never part by more are one way."""
REVIEWS = 200


class Restarts(Stateful):
    """No gradient leads from one route to another across a wall, so a member has to go back to choose again.

    Tensors are `[members]`, on the CPU. Times are iterations.
    """

    saved: ClassVar = ["time", "horizon", "began", "settled", "height", "push", "due", "count"]

    def __init__(self, members: int, optimality: float) -> None:
        super().__init__()
        self.optimality, self.standing = optimality, Standing(members)
        self.time, self.horizon, self.count = 0, 1.0, 0
        self.began, self.settled = torch.zeros(members), torch.zeros(members)
        # The first member starts with no push, and shows what return can be had.
        self.height = self.push = torch.cat([torch.zeros(1), torch.linspace(1, (1 + WEAKEST) / 2, members - 1)])
        """Shares of the method's weight on diversity: at the start of each one's try, and now."""
        self.due = torch.zeros(members, dtype=torch.bool)

    @property
    def length(self) -> float:
        """How long a full push lasts."""
        return min(LONGEST_PUSH * self.horizon, max(PUSH * self.horizon, FEW_ITERATIONS))

    def advance(self, training: Tensor, greedy: Tensor, time: int, progress: float) -> bool:
        """Takes an iteration's mean returns, with exploration and without. Says whether it is time for a review."""
        standing, self.time = self.standing, time
        self.horizon = time / progress if progress else FEW_ITERATIONS / LONGEST_PUSH
        standing.update(training, greedy, time, rate=min(0.5, max(0.02, 100 / self.horizon)))
        # A push that does not keep a member from improving costs little, and a slow learner needs it for longer.
        rising = (time - standing.improved < self.length / 4) & (progress < 1 - PUSH)
        pushed, self.push = self.push > 0, (self.push - torch.where(rising, 0.25, 1) / self.length).clamp(min=0)
        self.settled = self.settled.masked_fill(pushed, time)
        standing.clear_records(pushed & (self.push == 0))
        return time % max(1, round(self.horizon / REVIEWS)) == 0

    def review(self, outlines: Tensor) -> None:
        """Says who is `due` to start again, from `[members, episodes, points, size]` in standard deviations."""
        ended = self._ended()
        if not ended.any():
            return
        returns, apart = self.standing.greedy.nan_to_num(-torch.inf), distances(outlines).cpu()
        free = self.push == 0
        # The best of them counts as good in any case, so that all is never given up at once.
        good = free & (returns >= min(self.standing.bar(self.optimality), float(returns[free].max())))
        holds, by_age = torch.zeros_like(good), self.began.argsort(stable=True)
        for member in by_age:
            holds[member] = good[member] & (apart[member, holds] > APART).all()
        if holds.all() and len(holds) > 1:
            # Someone always looks further. What it held stays on the shelf.
            rank = by_age.argsort()
            holds[apart.masked_fill(rank >= rank.unsqueeze(1), torch.inf).amin(1).argmin()] = False
        self.due = ended & ~holds

    def _ended(self) -> Tensor:
        """Whose try has shown what it can, with time left for another."""
        standing, time = self.standing, self.time
        patience = ((time - self.began) / 3).clamp(min=max(PATIENCE * self.horizon, FEW_ITERATIONS))
        stalled = time - standing.improved > patience
        as_good_as_any = (standing.greedy >= standing.bar(self.optimality)) & (time - standing.best_improved > time / 4)
        done = stalled | (as_good_as_any & (time - self.settled > 0.4 * self.length))
        # Another try would take as long as this one did, or as the best member's.
        took = standing.improved - self.began
        needed = took.clamp(min=max(1.3 * self.length, float(took[standing.greedy.nan_to_num(-torch.inf).argmax()])))
        return done & (self.push == 0) & (self.horizon - time > needed)

    def begin(self, random: torch.Generator) -> Tensor:
        """Starts the tries that are due, and gives whose they are."""
        who, self.due = self.due, torch.zeros_like(self.due)
        self.began, self.settled = (each.masked_fill(who, self.time) for each in (self.began, self.settled))
        self.standing.forget(who)
        self.count += int(who.sum())
        # A strong push finds only the outermost routes, and a weak one those between them.
        self.height = (WEAKEST + (1 - WEAKEST) * torch.rand(len(who), generator=random)).where(who, self.height)
        self.push = self.height.where(who, self.push)
        return who

    def ease(self, member: int, share: float) -> None:
        """Takes this share off the push of a try that has just begun."""
        self.height = self.height * (1 - min(1, max(0, share)) * (torch.arange(len(self.height)) == member))
        self.push = self.push.minimum(self.height)

    def ages(self, progress: float) -> Tensor:
        """How far each one's exploration has faded, as a share of the horizon. A weak push starts part way."""
        return ((self.time - self.began) / self.horizon + (1 - self.height) / 10).where(self.began > 0, progress)

    def short_of_time(self) -> Tensor:
        """Who is on its first try still, in a run that has gone on improving into its second half."""
        return (self.began == 0) & (self.standing.improved.clamp(min=self.standing.best_improved) >= self.time / 2)
