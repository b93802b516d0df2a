"""Plays a few episodes of a user's task before it is used, to test what training assumes of it.

Seeds and actions are fixed, so the verdict is the same for every run.
"""

import copy
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lit_qd.errors import InputError
from lit_qd.networks.actor import by_choice, highest
from lit_qd.seeding import SEEDS, seeded
from lit_qd.tasks.adapters.flatten import require_usable_bounds
from lit_qd.tasks.adapters.guards import running
from lit_qd.tasks.base import Task, is_built_in
from lit_qd.tasks.contract import check_functions, checked_start, checked_step
from lit_qd.tasks.episode_functions import EpisodeFunctions, one_by_one
from lit_qd.tasks.flat_returns import FlatReturns
from lit_qd.tasks.streams import Stream, equal_states, global_streams, streams_in

EXTRA_SEEDS = 4
"""A start may be one of only two, so a task that looks free of noise begins some more episodes."""
EXTRA_STEPS = 3
CLEAR_SHARE = 1e-3
CLEAR_STEPS = 5
"""A difference is more than rounding if it reaches that share of a column's range within so many steps."""

CARRIED = (
    "The environment carries state between episodes: the same seed and actions gave another episode once it had been "
    "used, so a policy's score would not hold on a fresh copy. Remove running normalisers (lit_qd standardises "
    "observations itself), and have reset() restore all else, a simulator's own random seed included."
)
SHARED = (
    "Copies of the environment share state: an episode changed with what was played beside it, and many are played at "
    "once. Give each copy, or each row of a batch, its own state, not a global, a class attribute, one shared "
    "simulator or a statistic of the batch."
)


class Trial(NamedTuple):
    episodes: list[Tensor]  # each [length + 1, state_size + 1]: a state, and the reward for reaching it
    cut_off: list[int]  # the lengths of episodes that ended, but not truly
    drew: bool  # whether any step drew a random number
    streams: list[Any]  # the random streams' states at the end


def probe(task: Task, remake: Callable[[], Task | None], wanted_length: int | None) -> None:
    """Measures `noisy` and fills in `findings`, or refuses. `remake` gives a copy that has played nothing."""
    try:
        with seeded(), torch.no_grad(), running(type(task).__qualname__):
            _probe(task, remake, wanted_length)
    except BaseException:
        task.close()
        raise


def probe_functions(task: Task, functions: EpisodeFunctions) -> None:
    """Refuses one that raises, gives the wrong shape, or does not repeat itself."""
    actions = probe_actions(task, min(task.episode_length, task.probed_steps), 2)
    # Held extreme actions end an episode sooner, or take it further.
    actions[1] = actions[1, 0].sign()
    with seeded(), torch.no_grad(), running(type(task).__qualname__):
        played = trial(task, 0, list(actions)).episodes
    device = next(task.buffers(), actions).device

    def results(seed: int) -> list[Tensor]:
        """For each function and episode."""
        batches = [
            [
                each.to(device)
                for each in (episode[None, :, :-1], taken[None, : len(episode) - 1], torch.tensor([len(episode) - 1]))
            ]
            for episode, taken in zip(played, actions, strict=True)
        ]
        with seeded(seed):
            return [
                function.of_all(one_by_one(task, *batch)) for function in functions if function for batch in batches
            ]

    first = results(0)
    if functions.descriptor and functions.descriptor.size is None:
        raise InputError("Every episode tried gave NaN or infinity, so task.descriptor.episode_function got none.")
    if not all(map(equal, first, results(1), strict=True)):
        raise InputError(
            "A function of a whole episode gave two results for the same episode. It should depend on the episode "
            "alone: keep no state between calls, and put any noise in the environment."
        )


def copier(task: Task) -> Callable[[], Task | None]:
    """For a task that was built elsewhere. One that holds a simulator may not copy."""
    unused = None
    if task.tensorised:
        with suppress(Exception):
            unused = copy.deepcopy(task)
    return lambda: unused


def _probe(task: Task, remake: Callable[[], Task | None], wanted_length: int | None) -> None:
    require_usable_bounds(task.actions)
    steps = min(task.episode_length, task.probed_steps)
    own, other, third = probe_actions(task, steps, 3)
    # With one seed for a whole batch, only a batch of the same size has the same luck.
    company = [own] if task.seeded_by_episode else [own, third]
    control, beside = trial(task, 0, company), trial(task, 0, [own, other])
    lucky = trial(task, 1, [own, own])
    first = control.episodes[0]
    task.noisy = not equal(first, lucky.episodes[0]) or clearly_differ(first, lucky.episodes[1])
    for seed in range(2, 2 + EXTRA_SEEDS):
        if not task.noisy:
            starts = trial(task, seed, [own[:EXTRA_STEPS]] * 2).episodes
            task.noisy = any(clearly_differ(first[: EXTRA_STEPS + 1], start) for start in starts)

    repeatable = equal(first, beside.episodes[0]) or _is_repeatable(task, remake(), company, control, beside)
    if not repeatable:
        task.noisy = True
        task.findings += ("One seed does not give one episode, so runs will not repeat or resume exactly.",)
    task.noisy_steps = not task.tensorised or not repeatable or control.drew or lucky.drew
    if task.noisy and not task.noisy_steps:
        task.noisy_steps = not _follows_its_start(task, own)

    trials = (control, beside, lucky)
    episodes = [episode for each in trials for episode in each.episodes]
    rewards = torch.cat([episode[1:, -1] for episode in episodes])
    if len(rewards[rewards.isfinite()].unique()) == 1:
        task.flat_returns = FlatReturns()
    cut_off = [length for each in trials for length in each.cut_off]
    if wanted_length and len(cut_off) == len(episodes) and len(set(cut_off)) == 1 and cut_off[0] < wanted_length:
        warnings.warn(
            f"The environment cuts its episodes off after {cut_off[0]} steps, so task.episode_length={wanted_length} "
            "is never reached. Raise the environment's own limit.",
            stacklevel=1,
        )


def _is_repeatable(task: Task, fresh: Task | None, company: list[Tensor], control: Trial, beside: Trial) -> bool:
    """Finds out why the same seed and actions gave two episodes, and refuses if it was not chance."""
    first = control.episodes[0]
    if fresh is None:
        if not equal(first, trial(task, 0, company).episodes[0]):
            return False
    else:
        with closing(fresh):
            if not equal(first, trial(fresh, 0, company).episodes[0]):
                return False
            again = trial(fresh, 0, company).episodes[0]
        if clearly_differ(first, again):
            raise InputError(CARRIED)
        if not equal(first, again):
            return False
    if task.noisy and not task.seeded_by_episode:
        # Rows that draw from one stream shift each other's luck, which harms nothing.
        both_running = min(len(each.episodes[1]) for each in (control, beside))
        drew_alike = all(map(equal_states, control.streams, beside.streams, strict=True))
        if not drew_alike or equal(first[:both_running], beside.episodes[0][:both_running]):
            return True
    if clearly_differ(first, beside.episodes[0]):
        raise InputError(SHARED)
    return False


def _follows_its_start(task: Task, actions: Tensor) -> bool:
    """Whether rows given one start state play one episode. They do not if the task keeps more on itself."""
    try:
        episodes = trial(task, 0, [actions] * 4, lambda count: task.reset(2).repeat(2, 1)).episodes
    except RuntimeError, IndexError, ValueError:
        return False
    return not any(clearly_differ(episodes[row], episodes[row + 2]) for row in range(2))


def probe_actions(task: Task, steps: int, count: int) -> Tensor:
    """`[count, steps, actions]`."""
    noise = torch.rand(count, steps, task.actions.size, generator=torch.Generator().manual_seed(0))
    return by_choice(highest, noise, task.actions.discrete).float() if task.actions.discrete else 2 * noise - 1


def trial(task: Task, seed: int, actions: list[Tensor], start: Callable[[int], Tensor] | None = None) -> Trial:
    """One episode for each `[steps, actions]`, side by side."""
    if len(actions) > (task.most_at_once or len(actions)):
        first, rest = trial(task, seed, actions[:1]), trial(task, seed + SEEDS // 2, actions[1:])
        return Trial(first.episodes + rest.episodes, first.cut_off + rest.cut_off, first.drew, first.streams)
    if task.found_streams is None and not is_built_in(task):
        task.found_streams = streams_in(task)

    def play() -> Trial:
        states = [checked_start(task, (start or task.reset)(len(actions)), len(actions))]
        streams = [Stream(torch.default_generator), *global_streams(), *(task.found_streams or ())]
        if states[0].is_cuda:
            streams.append(Stream(torch.cuda.default_generators[states[0].device.index]))
        before = [stream.save() for stream in streams]
        taken = torch.stack(actions, dim=1).to(states[0].device)  # [steps, count, actions]
        check_functions(task, states[0], taken[0])
        over = torch.zeros_like(states[0][:, 0], dtype=torch.bool)
        for action in taken:
            states.append((partial(checked_step, task) if len(states) < 3 else task.transition)(states[-1], action))
            over |= task.ended(states[-1]) | states[-1].isnan().any(1)
            if over.all():
                break
        state = torch.stack(states, dim=1)  # [count, time + 1, state_size]
        reward = task.reward(state[:, :-1], taken[: len(states) - 1].transpose(0, 1), state[:, 1:])
        columns = torch.cat([state, torch.nn.functional.pad(reward.float(), (1, 0)).unsqueeze(-1)], dim=-1).cpu()
        ended = task.ended(state[:, 1:]) | state[:, 1:].isnan().any(-1)
        lengths = torch.where(over, ended.byte().argmax(1) + 1, len(states) - 1).tolist()
        last = state[range(len(state)), lengths]
        cut = (over & ~task.terminated(last) & last.isfinite().all(1)).tolist()
        return Trial(
            episodes=[row[: length + 1] for row, length in zip(columns, lengths, strict=True)],
            cut_off=[length for length, was_cut in zip(lengths, cut, strict=True) if was_cut],
            drew=not all(map(Stream.is_at, streams, before, strict=True)),
            streams=[stream.save() for stream in streams],
        )

    task.being_probed = True
    try:
        with seeded(seed):
            return task.with_seeded_luck(len(actions), play)
    finally:
        task.being_probed = False


def equal(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and torch.allclose(one, other, rtol=0, atol=0, equal_nan=True)


def clearly_differ(one: Tensor, other: Tensor) -> bool:
    """Whether two episodes part by more than rounding, which a chaotic simulator magnifies only later."""
    length = min(len(one), len(other))
    pair = torch.stack([one[:length], other[:length]]).double().nan_to_num(0, 0, 0)  # [2, time, columns]
    gap = (pair[0] - pair[1]).abs()
    if not gap.any():
        return not equal(one, other)
    since = int(gap.any(1).byte().argmax())
    rounding = CLEAR_SHARE * (pair.amax((0, 1)) - pair.amin((0, 1))) + 2**-22 * pair.abs().amax((0, 1))
    return bool((gap[since : since + CLEAR_STEPS] > rounding).any())
