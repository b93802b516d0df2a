"""Calls a user's functions of a whole episode, and checks what they give."""

import traceback
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lit_qd.errors import InputError
from lit_qd.networks.actor import in_env_terms
from lit_qd.settings.base import import_object
from lit_qd.tasks.base import Task


class Episode(NamedTuple):
    """One episode, as NumPy arrays with no padding."""

    observations: np.ndarray  # [steps + 1, observation_size]: flattened, from the reset's on, without the memory
    actions: np.ndarray  # [steps, ...], as the environment took them
    rewards: np.ndarray  # [steps]: the task's own
    states: np.ndarray  # [steps + 1, state_size]
    info: dict[str, np.ndarray]  # [steps, ...] each
    terminated: bool  # a true ending, not a time limit


class EpisodeFunction:
    def __init__(self, key: str, path: str, size: int | None = None) -> None:
        """Without a `size`, the first result sets it."""
        self.name, self.size = f"{key}: {path}", size
        self.function: Callable[[Episode], Any] = import_object(path)

    def __call__(self, episode: Episode) -> np.ndarray:
        """`[size]`."""
        try:
            result = self.function(episode)
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{self.name} raised an error on an episode of {len(episode.rewards)} steps. It is called with one "
                f"episode, which has {', '.join(Episode._fields)}; its info has the keys {list(episode.info)} "
                f"(see task.episode_info).\n{traceback.format_exc(limit=-3).rstrip()}"
            ) from error
        try:
            numbers = np.asarray(result)
        except ValueError, TypeError, RuntimeError:
            numbers = np.asarray(None)
        if numbers.dtype.kind not in "biuf":
            raise InputError(f"{self.name} gave {result!r:.80}, and should give {self._wanted}.")
        if not numbers.size or numbers.squeeze().ndim > 1 or self.size not in (None, numbers.size):
            raise InputError(
                f"{self.name} gave an array of shape {numbers.shape} for an episode of {len(episode.rewards)} steps, "
                f"and should give {self._wanted} for every episode."
            )
        self.size = numbers.size
        return numbers.ravel()

    @property
    def _wanted(self) -> str:
        return {None: "a flat list of numbers", 1: "one number"}.get(self.size, f"{self.size} numbers")

    def of_all(self, episodes: Iterator[Episode | None], real: bool = True) -> Tensor:
        """`[episodes, size]`, with NaN for those that failed. So has an imagined one that the function cannot take."""
        results: list[np.ndarray | None] = []
        for episode in episodes:
            try:
                results.append(None if episode is None else self(episode))
            except InputError:
                if real:
                    raise
                results.append(None)
        failed = np.full(self.size or 0, np.nan)
        with np.errstate(over="ignore"):
            return torch.from_numpy(np.array([failed if each is None else each for each in results], np.float32))


class EpisodeFunctions(NamedTuple):
    reward: EpisodeFunction | None
    descriptor: EpisodeFunction | None


def one_by_one(task: Task, state: Tensor, action: Tensor, length: Tensor) -> Iterator[Episode | None]:
    """Of `[episodes, time + 1, state_size]`, `[episodes, time, actions]` and `[episodes]`. None for one that failed.

    The arrays are copies, which a function is free to change.
    """
    scaling = [torch.from_numpy(values) for values in task.actions.scaling()]
    last = state[torch.arange(len(state), device=state.device), length]
    observations, actions, rewards, states = (
        each.to("cpu", copy=True, memory_format=torch.contiguous_format).numpy()
        for each in (
            task.raw_observation(state),
            in_env_terms(action.cpu(), task.actions, scaling),
            task.reward(state[:, :-1], action, state[:, 1:]),
            state[..., : task.unwrapped.state_size],
        )
    )
    info = {key: values.to("cpu", copy=True).numpy() for key, values in task.info(state[:, 1:]).items()}
    finite = (last.sum(1) + action.sum((1, 2))).isfinite()
    for row, (steps, ended, usable) in enumerate(
        zip(length.tolist(), task.terminated(last).tolist(), finite.tolist(), strict=True)
    ):
        if not usable:
            yield None
            continue
        noted = {key: values[row, :steps] for key, values in info.items()}
        yield Episode(
            observations[row, : steps + 1],
            actions[row, :steps],
            rewards[row, :steps],
            states[row, : steps + 1],
            noted,
            ended,
        )
