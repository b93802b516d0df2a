"""Scores that hold on a noisy task: means over fresh episodes, which had no part in choosing what they describe."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.collection.episodes import paths
from lit_qd.collection.rollout import Rollout
from lit_qd.qd.archive import Archive
from lit_qd.qd.scoring import finite_mean
from lit_qd.tasks.base import Task

SHARE_OF_RUN = 0.185
"""Of a run's steps, what labelling may add."""
SHORT_RUN = 50_000
"""Evaluations. A shorter run's elites need no fewer episodes for that, so it may spend as this one would."""
EPISODES_EACH = (2, 8, 64)
"""For an elite, on average: the least, what is enough, and the most."""
NEIGHBOURS = 8
MOST_RIVALS = 64
SURVIVING = 4
"""One in so many rivals stays for the race's next heat."""
MEMBER_EPISODES = (16, 128)
AGREEMENT = 1e-5


class Labels(NamedTuple):
    """A row a policy. A failed episode counts toward nothing."""

    fitness: Tensor
    descriptor: Tensor
    fitness_std: Tensor
    descriptor_std: Tensor
    episodes: Tensor
    paths: Tensor  # [policies, points, 2], of one of those episodes


class Samples(NamedTuple):
    """A row an episode."""

    policy: Tensor
    scores: Tensor  # [episodes, 1 + descriptor_size]: fitness, then descriptor
    path: Tensor

    def __or__(self, other: Samples) -> Samples:
        return Samples(*map(torch.cat, zip(self, other, strict=True)))

    def of(self, kept: Tensor) -> Samples:
        return Samples(*(column[kept] for column in self))

    def labels(self, count: int) -> Labels:
        policy, scores, path = self.of(self.scores.isfinite().all(1))
        episodes = policy.bincount(minlength=count)

        def total(values: Tensor) -> Tensor:
            return values.new_zeros(count, values.shape[1]).index_add_(0, policy, values)

        mean = total(scores.double()) / episodes.unsqueeze(1)
        std = (total((scores - mean[policy]).square()) / (episodes - 1).clamp(min=0).unsqueeze(1)).sqrt().float()
        first = policy.new_full((count,), len(policy)).scatter_reduce_(0, policy, torch.arange(len(policy)), "amin")
        drawn = torch.cat([path, path.new_full((1, *path.shape[1:]), torch.nan)])[first]
        return Labels(mean[:, 0].float(), mean[:, 1:].float(), std[:, 0], std[:, 1:], episodes, drawn)


class Labeller:
    """Plays `weights` on every rank, about `batch_size` episodes at a time on each. Its results are on the CPU."""

    def __init__(self, play: Rollout, weights: Tensor, batch_size: int, on_progress: Callable[[float], None]) -> None:
        self.play, self.weights, self.batch_size, self.on_progress = play, weights, batch_size, on_progress
        self.eager = Rollout(play.task, play.actor)
        """For batches of other shapes, which would each be compiled anew."""
        self.played, self.steps, self.planned = 0, 0, 1

    def apart(self, policy: Tensor) -> Samples:
        """An episode of its own for each entry. The last batch is filled up from the first entries."""
        at_once = self.batch_size * distributed.world_size()
        policy = policy[torch.arange(len(policy) + -len(policy) % at_once) % max(1, len(policy))]
        parts = []
        for group in policy.view(-1, at_once):
            played = self.play(self.weights[group[distributed.share(at_once)]])
            scores = torch.cat([played.fitness, played.descriptor[:, 0]], dim=1)
            parts.append((group, *(distributed.gather(each).cpu() for each in (scores, paths(self.play.task, played)))))
            self._count(played.length)
        return Samples(*map(torch.cat, zip(*parts, strict=True)))

    def together(self, policy: Tensor, episodes: int) -> tuple[Samples, dict[str, Tensor]]:
        """So many episodes each, on shared seeds. Also gives the means of the task's own scores, by entry."""
        task, own = self.play.task, math.ceil(episodes / distributed.world_size())
        blocks = math.ceil(own * len(policy) / max(self.batch_size, len(policy)))
        parts = []
        for _ in range(blocks):
            with known_noisy(task):
                played = self.eager.on_shared_seeds(self.weights[policy], math.ceil(own / blocks))
            further = task.member_scores(played.state, played.action, played.alive)
            columns = {"scores": torch.cat([played.fitness.unsqueeze(-1), played.descriptor], dim=-1)} | further
            parts.append({name: distributed.gather(each, dim=1).cpu() for name, each in columns.items()})
            path = paths(task, played).cpu()
            self._count(played.length)
        joined = {name: torch.cat([part[name] for part in parts], dim=1) for name in parts[0]}
        scores = joined.pop("scores")  # [policies, episodes, 1 + descriptor_size]
        each = scores.shape[1]
        samples = Samples(policy.repeat_interleave(each), scores.flatten(0, 1), path.repeat_interleave(each, dim=0))
        return samples, {name: finite_mean(values, scores[..., 0]) for name, values in joined.items()}

    def race(self, rivals: Tensor, heat: int) -> int:
        """The best of `rivals`, by heats of about `heat` episodes in all, with the luck of each heat shared."""
        samples = None
        while len(rivals) > 1:
            new = self.together(rivals, max(2, heat // len(rivals)))[0]
            samples = new if samples is None else samples | new
            order = _best_first(samples.labels(len(self.weights)).fitness[rivals])
            rivals = rivals[order[: math.ceil(len(rivals) / SURVIVING)]]
        return int(rivals[0])

    def _count(self, length: Tensor) -> None:
        self.played += length.numel() * distributed.world_size()
        self.steps += int(distributed.total(length.sum()))
        self.on_progress(min(1.0, self.played / self.planned))


@contextmanager
def known_noisy(task: Task) -> Iterator[None]:
    """Seeds are shared only on a task known to be noisy. Training goes on as it would have without this knowledge."""
    before, task.noisy = task.noisy, True
    try:
        yield
    finally:
        task.noisy = before


def label_elites(
    labeller: Labeller, archive: Archive, noisy: bool, evaluations: int, env_steps: int, each: int | None
) -> tuple[Labels, int] | None:
    """The labels and the best elite; None if a task not known to be `noisy` gives every elite its stored scores again.

    `each` is the mean number of episodes an elite. Left out, it follows from the run's size.
    """
    elites = archive.elites()
    stored, count = torch.cat([elites["fitness"].unsqueeze(1), elites["descriptor"]], dim=1).cpu(), len(elites["cell"])
    everyone = torch.arange(count)

    def episodes_in_all(elites_length: float) -> int:
        least, enough, most = (count * number for number in EPISODES_EACH)
        allowed = SHARE_OF_RUN * max(evaluations, SHORT_RUN) * min(1, env_steps / evaluations / elites_length)
        return each * count if each else int(max(least, min(allowed, most, max(enough, SHARE_OF_RUN * evaluations))))

    labeller.planned = episodes_in_all(env_steps / evaluations)
    samples = labeller.apart(everyone.repeat(min(2, each or 2) if noisy else 1))
    if not noisy and _agree(samples.scores, stored[samples.policy]):
        return None
    total = episodes_in_all(labeller.steps / labeller.played)
    heat, final = min(512, max(32, total // 30)), min(256, max(32, total // 4))
    labeller.planned = max(total + (3 * heat + final) * bool(each), labeller.played + 3 * heat + final)

    batch = labeller.batch_size * distributed.world_size()
    if spare := (labeller.planned - labeller.played - 3 * heat - final) // batch * batch:
        if not noisy:
            samples |= labeller.apart(everyone)
            spare = max(batch, spare - count - -count % batch)
        unit = archive.cells.unit(elites["descriptor"]).cpu()
        samples |= labeller.apart(shared_out(spare, _spread_nearby(samples.labels(count), unit, archive)))

    rivals = _best_first(samples.labels(count).fitness)[: min(MOST_RIVALS, heat // 4)]
    best = labeller.race(rivals, heat)
    winner = labeller.together(torch.tensor([best]), final)[0]
    return (samples.of(samples.policy != best) | winner).labels(count), best


def label_members(labeller: Labeller, noisy: bool, evaluations: int) -> tuple[Labels, int, dict[str, Tensor]] | None:
    """The labels, the best member and the task's own scores; None if no member's episodes differ after all."""
    count, (least, most) = len(labeller.weights), MEMBER_EPISODES
    everyone, each = torch.arange(count), min(most, max(least, evaluations // count))
    labeller.planned = count * each * 3 // 2
    if not noisy:
        scores = labeller.together(everyone, least // 2)[0].scores.unflatten(0, (count, -1))
        if _agree(scores.flatten(0, 1), scores[:, :1].expand_as(scores).flatten(0, 1)):
            return None
    best = labeller.race(everyone, count * each // 4)
    samples, further = labeller.together(everyone, each)
    return samples.labels(count), best, further


def shared_out(total: int, weights: Tensor) -> Tensor:
    """`total` indices into `weights`, each about as often as its share of their sum."""
    edges = weights.double().cumsum(0)
    return torch.searchsorted(edges, (torch.arange(total) + 0.5) * (edges[-1] / total)).clamp(max=len(weights) - 1)


def _spread_nearby(pilot: Labels, unit: Tensor, archive: Archive) -> Tensor:
    """How widely the episodes of each elite's neighbours spread, in fitness and descriptor alike.

    Its own must not count: a policy that happened not to crash twice would get no more episodes, and stay flattered.
    """
    from scipy.spatial import KDTree

    span = (archive.cells.high - archive.cells.low).cpu()
    parts = torch.stack([pilot.fitness_std.square(), (pilot.descriptor_std / span).square().mean(1)]).nan_to_num(0)
    variance = (parts / parts.mean(1, keepdim=True)).nan_to_num(0).sum(0)
    if len(unit) < 2 or not variance.any():
        return torch.ones(len(unit))
    nearest = torch.from_numpy(KDTree(unit.numpy()).query(unit.numpy(), min(len(unit), NEIGHBOURS + 1))[1])
    others = nearest != torch.arange(len(unit)).unsqueeze(1)
    return ((variance[nearest] * others).sum(1) / others.sum(1)).sqrt()


def _agree(scores: Tensor, expected: Tensor) -> bool:
    """`[episodes, scores]` each, to within a tiny share of each score's range."""
    margin = AGREEMENT * (expected.amax(0) - expected.amin(0)) + 2**-22 * expected.abs()
    return bool(((scores - expected).abs() <= margin).all())


def _best_first(fitness: Tensor) -> Tensor:
    return fitness.nan_to_num(-torch.inf).argsort(descending=True, stable=True)
