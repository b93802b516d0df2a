"""Any Gymnasium environment as a task."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

from lit_qd.errors import InputError
from lit_qd.settings.base import import_object
from lit_qd.settings.tasks import GymnasiumSettings
from lit_qd.tasks.adapters.adapter import Adapter, descriptor_error, draw_seeds
from lit_qd.tasks.adapters.flatten import ActionDecoder, leaves_of
from lit_qd.tasks.adapters.gym_pool import Pool, Recipe, read_info
from lit_qd.tasks.adapters.gym_workers import Workers

WORTH_SHARING = 1e-3
"""Seconds that a step of all environments must take before workers save more than their messages cost."""
WORTH_STARTING = 1.0
"""Seconds spent stepping in this process before a run is long enough to repay the start of workers."""


class GymnasiumTask(Adapter):
    """Each episode has its own seed from torch's stream, so results do not depend on which process plays it."""

    def __init__(self, settings: GymnasiumSettings) -> None:
        recipe, space, time_limit = _inspect(settings)
        super().__init__(settings, time_limit, leaves_of(space), recipe.decode.actions, recipe.inputs)
        self.wanted_workers = settings.workers
        self.local = Pool(recipe)
        self.workers: Workers | None = None
        self.pool: Pool | Workers = self.local
        self._local_seconds, self._local_rows = 0.0, 0

    def reset(self, count: int, where: Tensor | None = None) -> Tensor:
        if where is None or where.all():
            self.pool = self._pool_for(count)
        chosen = np.ones(count, bool) if where is None else where.numpy()
        return torch.from_numpy(self.pool.reset(draw_seeds(count), chosen))

    def shared_starts(self, policies: int, episodes: int) -> Tensor:
        self.pool = self._pool_for(policies * episodes)
        seeds = np.tile(draw_seeds(episodes), policies)
        return torch.from_numpy(self.pool.reset(seeds, np.ones(len(seeds), bool)))

    def transition(self, state: Tensor, action: Tensor) -> Tensor:
        start = time.perf_counter()
        next_state = self.pool.step(action.numpy(force=True))
        if self.pool is self.local:
            self._local_seconds += time.perf_counter() - start
            self._local_rows += len(next_state)
        return torch.from_numpy(next_state)

    def _pool_for(self, count: int) -> Pool | Workers:
        processes = torch.get_num_threads()
        if self.wanted_workers != "auto":
            processes = min(processes, self.wanted_workers)
        elif (
            min(processes, count) < 2
            or self._local_seconds < WORTH_STARTING
            or count * self._local_seconds < WORTH_SHARING * self._local_rows
        ):
            processes = 0
        if not processes:
            return self.local
        if self.workers is None or not self.workers.close.alive:
            self.workers = Workers(self.local.recipe, processes)
        return self.workers

    def close(self) -> None:
        if self.workers:
            self.workers.close()
        self.local.close()


def _inspect(settings: GymnasiumSettings) -> tuple[Recipe, gymnasium.Space, int | None]:
    """Makes one environment to find its recipe, its observation space and its own time limit."""
    try:
        env = gymnasium.make(settings.id, **settings.arguments | {"disable_env_checker": True})
    except Exception as error:
        raise InputError(f"Cannot make task.id {settings.id}: {type(error).__name__}: {error}") from error
    with closing(env):
        assert env.unwrapped.spec is not None
        recipe = Recipe(
            # The task counts steps and calls in order, so the wrappers that would do so only cost time.
            spec=replace(gymnasium.spec(env.unwrapped.spec.id), order_enforce=False),
            kwargs=settings.arguments | {"disable_env_checker": True, "max_episode_steps": -1},
            parts=tuple(leaf.part for leaf in leaves_of(env.observation_space)),
            decode=ActionDecoder(env.action_space),
            read_inputs=_reader(settings),
            inputs=0,
        )
        if recipe.read_inputs:
            recipe = replace(recipe, inputs=_count_inputs(env, recipe, recipe.read_inputs))
        return recipe, env.observation_space, env.spec.max_episode_steps if env.spec else None


def _reader(settings: GymnasiumSettings) -> Callable[[Any, dict[str, Any]], Any] | None:
    descriptor = settings.descriptor
    if descriptor and descriptor.info:
        return partial(read_info, descriptor.info)
    return import_object(descriptor.function) if descriptor and descriptor.function else None


def _count_inputs(env: gymnasium.Env, recipe: Recipe, read: Callable[[Any, dict[str, Any]], Any]) -> int:
    try:
        env.reset(seed=0)
        observation, *_, info = env.step(recipe.decode(np.zeros((1, recipe.decode.actions.size)))[0])
    except Exception as error:
        raise recipe.failure() from error
    try:
        return np.array(read(observation, info), float).size
    except Exception as error:
        raise descriptor_error(error, info) from error
