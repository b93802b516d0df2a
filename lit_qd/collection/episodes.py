"""Whole episodes, and the scores read off them."""

from functools import partial
from typing import cast

import torch
from tensordict import TensorClass
from torch import Tensor
from torch.nn.functional import pad

from lit_qd import distributed
from lit_qd.tasks.base import Task
from lit_qd.tasks.delay import delayed
from lit_qd.tasks.episode_functions import EpisodeFunction, one_by_one

PATH_POINTS = 51


class Episodes(TensorClass):
    """A batch `[policies, episodes]`. After an episode's end its state repeats, and action and reward are 0."""

    state: Tensor  # [policies, episodes, time + 1, state_size]
    action: Tensor  # [policies, episodes, time, action_size], as the task took it
    reward: Tensor  # [policies, episodes, time]
    alive: Tensor  # [policies, episodes, time]: up to and including the last step
    length: Tensor  # [policies, episodes]
    terminated: Tensor  # [policies, episodes]: a true ending, not a time limit
    fitness: Tensor  # [policies, episodes]: the undiscounted return; NaN if the simulation failed
    descriptor: Tensor  # [policies, episodes, descriptor_size]
    way: Tensor | None = None  # [policies, episodes, WAY_BYTES], if they are real and the task names its ways


def summarise(task: Task, state: Tensor, action: Tensor) -> dict[str, Tensor]:
    """The fields of `Episodes`, from raw states and actions that may run on past each episode's end."""
    time = torch.arange(action.shape[2] + 1, device=state.device)
    failed = ~state[:, :, 1:].sum(-1).isfinite()
    ended = task.ended(state[:, :, 1:]) | failed
    ended[:, :, -1] = True
    length = ended.byte().argmax(-1) + 1
    alive = time[:-1] < length.unsqueeze(-1)

    state = at_steps(state, torch.minimum(time, length.unsqueeze(-1)))
    action = torch.where(alive.unsqueeze(-1), action, 0.0)
    reward = torch.where(alive, task.reward(state[:, :, :-1], action, state[:, :, 1:]), 0.0)
    last = state[:, :, -1]
    if task.descriptor_reduce != "mean":
        descriptor = task.describe(last)
    else:
        descriptor = masked_mean(task.describe(state[:, :, 1:]), alive)
    finite = (last.sum(-1) + action.sum((2, 3))).isfinite()
    return {
        "state": state,
        "action": action,
        "reward": delayed(reward, length, task.reward_delay),
        "alive": alive,
        "length": length,
        "terminated": task.terminated(last),
        "fitness": torch.where(finite, reward.sum(-1), torch.nan),
        "descriptor": descriptor,
    }


def judged(task: Task, fields: dict[str, Tensor], real: bool = True) -> dict[str, Tensor]:
    """What `summarise` gave, with the user's functions of whole episodes applied. It waits for the device."""
    if task.episode_functions is None:
        return fields
    (reward, descriptor), fields = task.episode_functions, dict(fields)
    state, action, length = (fields[name].flatten(0, 1) for name in ("state", "action", "length"))

    def applied(function: EpisodeFunction) -> Tensor:
        values = function.of_all(one_by_one(task, state, action, length), real)
        return values.to(state.device).unflatten(0, fields["length"].shape)

    if reward:
        fitness = applied(reward).nan_to_num(torch.nan, torch.nan, torch.nan)
        fields["reward"] = torch.zeros_like(fields["reward"]).scatter_(-1, fields["length"].unsqueeze(-1) - 1, fitness)
        # The whole return has been paid, so no value follows even a time limit.
        fields["fitness"], fields["terminated"] = fitness[..., 0], torch.ones_like(fields["terminated"])
    if descriptor:
        fields["descriptor"] = applied(descriptor)
        fields["fitness"] = fields["fitness"].where(fields["descriptor"].isfinite().all(-1), torch.nan)
    return fields


def padded(episodes: Episodes, time: int) -> Episodes:
    """To so many steps, as any episode is after its end."""
    missing, longer = time - episodes.action.shape[2], episodes.clone(recurse=False)
    longer.state = torch.cat([episodes.state, episodes.state[:, :, -1:].expand(-1, -1, missing, -1)], dim=2)
    longer.action = pad(episodes.action, (0, 0, 0, missing))
    longer.reward, longer.alive = pad(episodes.reward, (0, missing)), pad(episodes.alive, (0, missing))
    return cast(Episodes, longer)


def of_all_ranks(episodes: Episodes, policies: int) -> Episodes:
    """Every rank's episodes of so many policies. Each rank has played them all, or its `share` of them."""
    if (ranks := distributed.world_size()) == 1:
        return episodes
    time = distributed.gather(episodes.length.new_tensor([episodes.action.shape[2]])).max()
    episodes, (own, each) = padded(episodes, int(time)), episodes.length.shape
    if own == policies:
        return cast(Episodes, episodes.apply(partial(distributed.gather, dim=1), batch_size=[policies, each * ranks]))
    return cast(Episodes, episodes.apply(partial(distributed.joined, count=policies), batch_size=[policies, each]))


def usable_steps(episodes: Episodes) -> Tensor:
    """`[policies, episodes, time]`: the live steps of episodes that did not fail."""
    return episodes.alive & episodes.fitness.isfinite().unsqueeze(-1)


def usable_states(episodes: Episodes) -> Tensor:
    """`[rows, state_size]`: the state before each usable step."""
    return episodes.state[:, :, :-1][usable_steps(episodes)]


def done_steps(episodes: Episodes) -> Tensor:
    """`[policies, episodes, time]`: each episode's last step, and all after it."""
    return episodes.alive.cumsum(-1) == episodes.length.unsqueeze(-1)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """`[..., time, size]`, `[..., time]` -> `[..., size]`."""
    return (values * mask.unsqueeze(-1)).sum(-2) / mask.sum(-1, keepdim=True)


def at_steps(sequence: Tensor, steps: Tensor) -> Tensor:
    """`[..., time, size]`, `[..., picks]` -> `[..., picks, size]`."""
    return sequence.gather(-2, steps.unsqueeze(-1).expand(*steps.shape, sequence.shape[-1]))


def paths(task: Task, episodes: Episodes) -> Tensor:
    """Positions at evenly spaced steps of each policy's first episode: `[policies, PATH_POINTS, 2]`."""
    share = torch.linspace(0, 1, PATH_POINTS, device=episodes.state.device)
    return task.position(at_steps(episodes.state[:, 0], (share * episodes.length[:, :1]).round().long()))
