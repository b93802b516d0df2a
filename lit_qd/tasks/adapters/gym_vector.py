"""A Gymnasium `VectorEnv` as a task. It is played as it is, with its wrappers and whatever differs among its copies."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate
from gymnasium.wrappers.vector import DictInfoToList
from torch import Tensor

from lit_qd.errors import InputError
from lit_qd.settings.tasks import GymnasiumSettings
from lit_qd.tasks.adapters.adapter import Adapter, draw_seeds
from lit_qd.tasks.adapters.flatten import leaves_of
from lit_qd.tasks.adapters.guards import close_env, running
from lit_qd.tasks.adapters.gym_copy import Drawn
from lit_qd.tasks.adapters.gym_inspection import recipe_for, with_sizes
from lit_qd.tasks.adapters.gym_maker import Maker, layers_of
from lit_qd.tasks.adapters.gym_pool import Pool, Recipe
from lit_qd.tasks.streams import streams_in


class VectorPool(Pool):
    """Copies that no row uses, or whose episode has ended, play on unread."""

    def __init__(self, recipe: Recipe, envs: VectorEnv) -> None:
        super().__init__(recipe)
        self.envs = envs if any(isinstance(each, DictInfoToList) for each in layers_of(envs)) else DictInfoToList(envs)
        self.mode = AutoresetMode(
            getattr(envs.unwrapped, "autoreset_mode", envs.metadata.get("autoreset_mode", "NextStep"))
        )
        self.slots = np.arange(0)
        """Each row's copy."""

    def grow(self, count: int) -> None:
        pass

    def _reset_rows(self, rows: list[int], seeds: np.ndarray) -> list[Any]:
        # Copies may differ, and no policy should always get the same ones.
        self.slots = np.random.default_rng(seeds[0]).permutation(self.envs.num_envs)
        observations, infos = self.envs.reset(seed=int(seeds[0]))
        results = list(zip(iterate(self.envs.observation_space, observations), infos, strict=True))
        return [results[slot] for slot in self.slots[rows]]

    def _step_rows(self, rows: list[int], action: np.ndarray) -> list[Any]:
        envs, slots = self.envs, self.slots[rows]
        actions = np.zeros((envs.num_envs, action.shape[1]), np.float32)
        actions[slots] = action
        outcomes: list[Any]
        observations, *outcomes = envs.step(self.recipe.decode(actions))
        if self.mode == AutoresetMode.DISABLED and (done := np.logical_or(outcomes[1], outcomes[2])).any():
            observations, *outcomes = deepcopy([observations, *outcomes])
            envs.reset(options={"reset_mask": done})
        steps = list(zip(iterate(envs.observation_space, observations), *outcomes, strict=True))
        return [_as_it_ended(*steps[slot]) if self.mode == AutoresetMode.SAME_STEP else steps[slot] for slot in slots]


def _as_it_ended(observation: Any, reward: Any, terminated: Any, truncated: Any, info: dict[str, Any]) -> Any:
    """On a last step, the observation and info are already the next episode's."""
    if not (terminated or truncated):
        return observation, reward, terminated, truncated, info
    return info["final_obs"], reward, terminated, truncated, info.get("final_info", {})


class VectorTask(Adapter):
    """More episodes than it has copies are played in turns."""

    def __init__(self, settings: GymnasiumSettings, envs: VectorEnv, maker: Maker, lent: bool) -> None:
        """One that is `lent` is its owner's to close."""
        try:
            pool = VectorPool(recipe_for(envs, maker, settings), envs)
            with running(maker.name):
                pool._reset_rows([0], np.zeros(1, int))
                recipe = with_sizes(pool.recipe, lambda action: pool._step_rows([0], action)[0])
            leaves = leaves_of(envs.single_observation_space)
            super().__init__(
                settings, recipe.make.time_limit, leaves, recipe.decode.actions, recipe.inputs, recipe.noted_shapes
            )
        except BaseException:
            if not lent:
                close_env(envs)
            raise
        self.recipe, self.lent, self.most_at_once = recipe, lent, envs.num_envs
        self.pool: VectorPool | None = VectorPool(recipe, envs)
        self.found_streams = streams_in(envs)

    def _opened(self) -> VectorPool:
        if self.pool is None:
            with running(self.recipe.make.name):
                self.pool = VectorPool(self.recipe, self.recipe.make())
            self.found_streams = streams_in(self.pool.envs)
        return self.pool

    def with_seeded_luck[Played](self, count: int, play: Callable[[], Played]) -> Played:
        self._opened()
        return super().with_seeded_luck(count, play)

    def reset(self, count: int, where: Tensor | None = None) -> Tensor:
        """More starts than it has copies serve imagination, and cannot be stepped."""
        if where is not None and not where.all():
            raise InputError(
                "A VectorEnv's episodes all start together here. Give a function that makes one environment."
            )
        turns = map(len, torch.arange(count).split(self.most_at_once))
        starts = [self._opened().reset(draw_seeds(rows), np.ones(rows, bool), Drawn([], [])) for rows in turns]
        return torch.from_numpy(np.concatenate(starts))

    def shared_starts(self, policies: int, episodes: int) -> Tensor | None:
        return (
            super().shared_starts(policies, episodes) if policies * episodes <= self._opened().envs.num_envs else None
        )

    def transition(self, state: Tensor, action: Tensor) -> Tensor:
        if len(state) > self._opened().envs.num_envs:
            raise InputError(f"The VectorEnv has {self.most_at_once} copies, and cannot step {len(state)} at once.")
        return torch.from_numpy(self._opened().step(action.numpy(force=True)))

    def ways_taken(self) -> list[str]:
        return list(self._opened().ways_taken())

    def close(self) -> None:
        if self.pool and not self.lent:
            close_env(self.pool.envs)
            self.pool = None
