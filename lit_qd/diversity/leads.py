"""Where a try begins: from stored episodes that did well, and that are unlike every way found so far."""

from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.collection.episode_replay import EpisodeReplay
from lit_qd.learners.base import Learner
from lit_qd.networks.adam import Adam
from lit_qd.networks.stateful import Stateful
from lit_qd.population.features import Features
from lit_qd.population.outline import frechet

POINTS, STEPS = 16, 64
"""An episode is compared in so many points, and read in so many steps."""
SEARCHED_FLOATS, SEARCHED, SHORTLIST = 2**23, 4096, 192
REACH = 0.6
"""In standard deviations: the length of the kernel."""
QUALITY = 1.5
"""What the best return is worth over a random one, in log det."""
TRIED, REMEMBERED = 0.6, 32
"""An earlier lead counts for less than a way that is held, since its try may have failed by chance."""
FOLLOWED, IMITATION_STEPS = 4, 60


class Lead(NamedTuple):
    episodes: Tensor  # the best, and a few like it
    quality: float
    share: Tensor  # how near this rank's episodes come to the best of all ranks'


def likeness(left: Tensor, right: Tensor, any_pace: bool = True) -> Tensor:
    """`[left, points, size]`, `[right, points, size]` -> `[left, right]`, from 0 to 1."""
    if any_pace:
        gaps = torch.cdist(left.flatten(0, 1), right.flatten(0, 1)).view(len(left), POINTS, len(right), POINTS)
        apart = frechet(gaps.transpose(1, 2))
    else:
        apart = torch.cdist(left.flatten(1), right.flatten(1)) / POINTS**0.5
    return (-0.5 * (apart / REACH).square()).exp()


class Leads(Stateful):
    """A gradient needs many episodes to find what one lucky episode already shows."""

    saved: ClassVar = ["tried"]

    def __init__(self) -> None:
        super().__init__()
        self.tried = torch.empty(0)

    def find(self, count: int, replay: EpisodeReplay, features: Features, held: Tensor, quality: Tensor) -> list[Lead]:
        """`held`: raw outlines of the ways to avoid. `quality`: of each stored episode, 1 at most."""
        steps = min(STEPS, int(replay.stored.length.max()))
        pool = replay.some(max(SHORTLIST, min(SEARCHED, SEARCHED_FLOATS // (steps * features.size))))
        raw = features.stored_outlines(replay, pool, STEPS, POINTS)
        held = features(held.unflatten(1, (POINTS, -1)).mean(2))
        return [self._next(pool, raw, features, held, quality) for _ in range(count)]

    def _next(self, pool: Tensor, raw: Tensor, features: Features, held: Tensor, quality: Tensor) -> Lead:
        paths, tried = features(raw), features(self.tried.to(raw.device).view(-1, *raw.shape[1:]))

        def worth(among: Tensor, any_pace: bool) -> Tensor:
            unheld = 1.01 - likeness(paths[among], held, any_pace).amax(1)
            untried = 1 - TRIED * likeness(paths[among], tried, any_pace)
            return QUALITY * quality[pool[among]] + unheld.log() + untried.log().sum(1)

        short = worth(torch.arange(len(pool), device=pool.device), False).topk(min(SHORTLIST, len(pool))).indices
        value = worth(short, True)
        own = short[value.argmax(), None]
        values, outlines, qualities = map(distributed.gather, (value.max().view(1), raw[own], quality[pool[own]]))
        best = outlines[values.argmax(), None]
        self.tried = torch.cat([best.cpu(), self.tried])[:REMEMBERED]
        near, index = (value + likeness(paths[short], features(best))[:, 0].log()).topk(min(FOLLOWED, len(short)))
        followed = pool[short[index[near >= near[0] - 1]]]
        return Lead(followed, float(qualities[values.argmax()]), (near[0] - values.max()).exp())


def imitating(learner: Learner, weights: Tensor, replay: EpisodeReplay, lead: Lead) -> Tensor:
    """`weights`, `[1, parameters]`, fitted to act as the lead's episodes did."""
    steps, mask = replay.strided(lead.episodes, STEPS)
    seen, taken = learner.inputs(steps.state[mask]).unsqueeze(0), steps.action[mask].unsqueeze(0)
    weights = weights.detach().clone().requires_grad_()
    optimiser = Adam([weights], 0.3 / max([32, *learner.settings.hidden]))
    with torch.enable_grad():
        for _ in range(IMITATION_STEPS):
            optimiser.step(lead.share * (learner.act(seen, weights) - taken).square().mean())
    return weights.detach()
