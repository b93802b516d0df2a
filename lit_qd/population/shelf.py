"""Keeps the good policies that members have had, so that a way once found is not lost, and chooses among them."""

from typing import ClassVar

import torch
from torch import Tensor

from lit_qd.networks.actor import Actor
from lit_qd.networks.rescaling import RAW, rescale
from lit_qd.networks.stateful import Stateful
from lit_qd.population.features import Features
from lit_qd.population.outline import widest_gaps
from lit_qd.population.restarts import APART

LEAST_SIZE = 48
SUPPORT = 0.3


class Shelf(Stateful):
    """On the CPU. Its policies and their outlines are in raw observations, since the scale goes on changing."""

    saved: ClassVar = ["weights", "fitness", "outlines"]

    def __init__(self, members: int) -> None:
        super().__init__()
        self.size = max(LEAST_SIZE, 2 * members)
        self.weights, self.fitness, self.outlines = torch.empty(0), torch.empty(0), torch.empty(0)

    def add(self, weights: Tensor, fitness: Tensor, outlines: Tensor, least: float, features: Features) -> None:
        """Those under `least` go. So does the worse of the two nearest, for as long as there are too many."""
        columns = zip((self.weights, self.fitness, self.outlines), (weights, fitness, outlines), strict=True)
        weights, fitness, outlines = (torch.cat(pair) for pair in columns)
        order = fitness.argsort(descending=True, stable=True)
        order = order[fitness[order] >= least]
        if len(order) > self.size:
            places = features(outlines[order].to(features.weights.device)).flatten(1).cpu()
            to_better = torch.cdist(places, places) + torch.full((len(order),) * 2, torch.inf).triu()
            kept = torch.ones(len(order), dtype=torch.bool)
            for _ in range(len(order) - self.size):
                worse = to_better.amin(1).argmin()
                to_better[worse], to_better[:, worse], kept[worse] = torch.inf, torch.inf, False
            order = order[kept]
        self.weights, self.fitness, self.outlines = weights[order], fitness[order], outlines[order]

    def genotypes(self, actor: Actor, members: Tensor) -> Tensor:
        """`[policies, parameters]`, in the present scale, without those that are the `members` as they stand."""
        weights = self.weights.view(-1, members.shape[1]).to(members.device)
        weights = weights[torch.cdist(weights, actor.on_raw(members), p=0).all(1)]
        if actor.scaled is not None and len(weights):
            rescale(actor.mlp, weights, RAW, (actor.scaled.mean, actor.scaled.std))
        return weights


def choose(apart: Tensor, fitness: Tensor, floor: float, optimality: float, short_of_time: Tensor) -> list[int]:
    """One for each member, of `[policies]` that begin with the members. `apart` is `[policies, policies]`.

    Where too few are good, the best of the other members fill up. A member that is chosen keeps its place.
    """
    members, fitness = len(short_of_time), fitness.nan_to_num(-torch.inf, -torch.inf, -torch.inf)
    best = float(fitness.max())
    lead, by_return = max(0.0, best - floor), fitness[:members].argsort(descending=True, stable=True).tolist()
    good = fitness >= best - (1 - optimality) * lead
    for member in by_return:
        # A way that is harder to learn may not have caught up yet.
        plainly_another = (apart[member, good] > 2 * APART).all()
        good[member] |= short_of_time[member] & plainly_another & (fitness[member] >= best - lead / 2)
    order = fitness.argsort(descending=True, stable=True)
    order = order[good[order]]
    chosen = order[most_different(apart[order][:, order], members)].tolist()
    chosen = [*chosen, *(member for member in by_return if member not in chosen)][:members]
    shelved = iter([each for each in chosen if each >= members])
    return [member if member in chosen else next(shelved) for member in range(members)]


def most_different(apart: Tensor, count: int) -> list[int]:
    """Of policies that come best first: the best, then the best of each further way, the clearest first."""
    gaps, chosen = widest_gaps(apart), [0]
    while len(chosen) < min(count, len(apart)):
        to_chosen = gaps[chosen].amin(0)
        # A way is played by many policies. A lone one is more likely a stray from another's.
        clear = to_chosen * (gaps < to_chosen.unsqueeze(1)).sum(1) ** SUPPORT
        clear[chosen] = -1
        chosen.append(int(clear.argmax()))
    return chosen
