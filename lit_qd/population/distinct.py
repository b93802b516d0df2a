"""Did it work? How many members are good, and how many of those really do different things.

Members are compared by the observations along their episodes, on shared seeds. Two episodes are alike if they can
be walked side by side, each at any pace but never backward, without parting by more than a tolerance in any column
(the Fréchet distance). So pace does not tell them apart, and order does.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from lit_qd.collection.episodes import Episodes
from lit_qd.collection.rollout import Rollout
from lit_qd.networks.actor import random_actions
from lit_qd.population.outline import frechet
from lit_qd.seeding import seeded

OPTIMALITY = 0.9
POINTS = 50
"""Longer episodes are averaged down to this many, which also evens out a gait's cycle."""
RANDOM_EPISODES = 16
NUDGE = 1e-3
"""A twin's weights differ by this share. What a member and its twin do differently is chance, and tells nothing."""
NOISE_MARGIN = 4.0
TOLERANCE = 0.65
"""Of a column's standard deviation. Five goals in a row are 0.7 of it apart."""


class Verdict(NamedTuple):
    good: list[int]
    """Best first."""
    distinct: list[int]
    """Of those, each that differs from all the better ones in this list."""
    random_return: float

    @property
    def metrics(self) -> dict[str, float]:
        return {
            "distinct_members": len(self.distinct),
            "good_members": len(self.good),
            "return_random": self.random_return,
        }


def judge_members(
    play: Rollout, weights: Tensor, fitness: Tensor, episodes: int, optimality: float = OPTIMALITY
) -> Verdict:
    """`fitness`, `[members]`, holds mean returns. `episodes` is how many each plays if the task is noisy.

    Its luck is fixed, so every rank and every command comes to the same verdict.
    """
    play, task = Rollout(play.task, play.actor), play.task
    with seeded(0):
        chance = random_play(play, weights)
        returns = chance.fitness[0][chance.fitness[0].isfinite()]
        good = _good(fitness.cpu(), returns.cpu(), optimality)
        if len(good) < 2:
            return Verdict(good, good, float(returns.mean()))
        own = weights[good]
        both = torch.cat([own, own * (1 + NUDGE * torch.randn_like(own[:1]))])
        played = play.on_shared_seeds(both, episodes) if task.noisy else play(both)
    kept = distinct_rows(*_paths(play, played, chance))
    return Verdict(good, [good[row] for row in kept], float(returns.mean()))


def random_play(play: Rollout, weights: Tensor) -> Episodes:
    """Random actions, which are the floor of the returns; then held ones, which show how far observations can go."""
    task = play.task
    noise = random_actions((task.episode_length, 2, RANDOM_EPISODES // 2), task.actions, weights.device)
    noise[:, 1] = noise[:1, 1].sign()
    return play(weights.new_zeros(2, weights.shape[1]), RANDOM_EPISODES // 2, noise)


def _good(fitness: Tensor, random_returns: Tensor, optimality: float) -> list[int]:
    """Those that keep `optimality` of the best's lead over random actions. With no clear lead, only the best."""
    order = fitness.nan_to_num(-torch.inf).argsort(descending=True, stable=True)
    order = order[fitness[order].isfinite()]
    if not len(order) or not len(random_returns):
        return order[:1].tolist()
    floor = random_returns.mean()
    lead, doubt = fitness[order[0]] - floor, 2 * random_returns.std(correction=0) / math.sqrt(len(random_returns))
    if lead <= doubt + 1e-6 * floor.abs():
        return order[:1].tolist()
    return order[fitness[order] - floor >= optimality * lead].tolist()


def _paths(play: Rollout, played: Episodes, chance: Episodes) -> tuple[Tensor, Tensor, Tensor]:
    """The members', their twins' and random actions' paths, in the columns that behaviour bears on.

    Each is `[policies, episodes, points, columns]`. After its end, an episode stays where it was.
    """
    steps = int(played.length.max())
    seen, by_chance = (play.task.raw_observation(each.state[:, :, : steps + 1]) for each in (played, chance))
    # A clock, a cue or a distraction is the same for all who are still playing.
    playing = pad(played.alive[:, :, :steps], (1, 0), value=True).unsqueeze(-1) & seen.isfinite()
    steered = (seen.where(playing, -torch.inf).amax(0) > seen.where(playing, torch.inf).amin(0)).any(0).any(0)
    if steered.any():
        seen, by_chance = seen[..., steered], by_chance[..., steered]
    elif _shows_nothing(seen, by_chance, chance):
        seen, by_chance = played.action[:, :, :steps], chance.action[:, :, :steps]
    else:
        seen, by_chance = seen[..., :0], by_chance[..., :0]
    width = math.ceil(seen.shape[2] / POINTS)
    own, twins = _averaged(seen, width).chunk(2)
    return own, twins, _averaged(by_chance, width)


def _shows_nothing(seen: Tensor, by_chance: Tensor, chance: Episodes) -> bool:
    """Whether even random actions change no observation, as in a bandit. Then actions are all that can differ."""
    steps = min(seen.shape[2], int(chance.length.min()) + 1)
    return bool((by_chance[:, :, :steps] == by_chance[:1, :1, :steps]).all())


def _averaged(steps: Tensor, width: int) -> Tensor:
    """Means of `width` steps each, along the axis before last."""
    return torch.stack([part.double().mean(-2) for part in steps.cpu().split(width, dim=-2)], dim=-2)


def distinct_rows(paths: Tensor, twins: Tensor, by_chance: Tensor) -> list[int]:
    """Each policy that differs from all those kept before it. All three are `[policies, episodes, points, columns]`."""
    if not paths.shape[-1]:
        return [0]
    spread, reach = _spread(paths), _spread(by_chance)
    # A column that the members hardly use must not be magnified. Random play puts all columns in like units.
    used = (spread / reach).clamp(max=1)[reach > 0].mean().nan_to_num(0)
    size = TOLERANCE * torch.maximum(spread, used * reach) + 2**-20 * paths.nan_to_num(0, 0, 0).abs().amax((0, 1, 2))

    # Episode by episode, which sees ways that only show from a given start. Then on average, which sees through noise.
    chaos = (paths - twins).abs().amax(2).flatten(0, 1).nanmedian(0).values.nan_to_num(0)
    steps = paths.diff(dim=2)
    jitter = ((steps - steps.nanmean(1, keepdim=True)).square().nanmean((0, 1, 2)) / 2).sqrt().nan_to_num(0)
    means = paths.nanmean(1, keepdim=True)
    error = ((paths - means).square().nanmean(1) / max(1, paths.shape[1] - 1)).sqrt().nan_to_num(0).amax(1).mean(0)
    views = [paths / (size + 2 * chaos + NOISE_MARGIN * jitter)]
    if paths.shape[1] > 1:
        views.append(means / (size + NOISE_MARGIN * error))
    views = [view.sub(view.nanmean((0, 1, 2))).nan_to_num(0, 0, 0).float() for view in views]

    kept = [0]
    for row in range(1, len(paths)):
        differs = torch.stack([(~_alike(view[row], view[kept])).float().mean(1) >= 0.5 for view in views])
        if differs.any(0).all():
            kept.append(row)
    return kept


def _spread(paths: Tensor) -> Tensor:
    """`[columns]`: the standard deviation over all else."""
    return (paths - paths.nanmean((0, 1, 2))).square().nanmean((0, 1, 2)).sqrt().nan_to_num(0, 0, 0)


def _alike(path: Tensor, others: Tensor) -> Tensor:
    """`[episodes, points, columns]`, `[others, episodes, points, columns]` -> `[others, episodes]`: within 1."""
    return frechet(torch.cdist(path.expand_as(others), others, p=math.inf)) <= 1
