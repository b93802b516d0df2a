"""Any Gymnasium environment as a task."""

import time
from collections.abc import Callable
from dataclasses import replace
from inspect import signature
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import Tensor

from lit_qd.errors import InputError
from lit_qd.settings.tasks import GymnasiumSettings
from lit_qd.tasks.adapters.adapter import Adapter, draw_seeds
from lit_qd.tasks.adapters.flatten import leaves_of
from lit_qd.tasks.adapters.gym_copy import GLOBAL_NAMES, Drawn
from lit_qd.tasks.adapters.gym_inspection import first_copy, inspect, maker_of
from lit_qd.tasks.adapters.gym_pool import Pool, Recipe
from lit_qd.tasks.adapters.gym_vector import VectorTask
from lit_qd.tasks.adapters.gym_workers import Workers

WORTH_SHARING = 1e-3
"""Seconds that a step of all environments must take before workers save more than their messages cost."""
WORTH_STARTING = 1.0
"""Seconds spent stepping in this process before a run is long enough to repay the start of workers."""


def gymnasium_task(settings: GymnasiumSettings, given: Any = None) -> Adapter:
    """`given`, a factory or a `VectorEnv`, stands in for the one that the config names."""
    lent = isinstance(given, VectorEnv)
    maker = maker_of(settings, (lambda **_: given) if lent else given)
    env = first_copy(maker)
    if isinstance(env, VectorEnv):
        return VectorTask(settings, env, maker, lent)
    return GymnasiumTask(settings, inspect(env, maker, settings), env.observation_space)


class GymnasiumTask(Adapter):
    """Each episode has its own seed from torch's stream, so results do not depend on which process plays it."""

    seeded_by_episode = True

    def __init__(self, settings: GymnasiumSettings, recipe: Recipe, space: gymnasium.Space) -> None:
        super().__init__(
            settings,
            recipe.make.time_limit,
            leaves_of(space),
            recipe.decode.actions,
            recipe.inputs,
            recipe.noted_shapes,
        )
        self.found_streams = []  # Each copy sees to its own.
        self.wanted_workers = settings.workers
        try:
            cloudpickle.dumps(recipe)
        except Exception as error:
            self.wanted_workers = 0
            self.findings += (f"Its factory cannot be sent to worker processes ({error}), so this one steps it.",)
        self.local = Pool(recipe)
        self.workers: Workers | None = None
        self.pool: Pool | Workers = self.local
        self.drawn_streams = Drawn([], [])
        self._local_seconds, self._local_rows = 0.0, 0

    def reset(self, count: int, where: Tensor | None = None) -> Tensor:
        return self.start_from(draw_seeds(count), where)

    def shared_starts(self, policies: int, episodes: int) -> Tensor:
        return self.start_from(np.tile(draw_seeds(episodes), policies))

    def start_from(self, seeds: np.ndarray, where: Tensor | None = None) -> Tensor:
        """As `reset`, with each episode's seed given: `[count]`."""
        if where is None or where.all():
            self.pool = self._pool_for(len(seeds))
        chosen = np.ones(len(seeds), bool) if where is None else where.numpy()
        return torch.from_numpy(self.pool.reset(seeds, chosen, self.drawn_streams))

    def with_seeded_luck[Played](self, count: int, play: Callable[[], Played]) -> Played:
        """Plays again if a copy drew from a stream that was not yet its own. The result is as if all always were."""
        before = torch.get_rng_state()
        while True:
            played, (at_all, in_steps) = play(), self.drawn_streams
            moved = self.pool.moved() - {*in_steps}
            if not moved:
                return played
            # A stream that moved although resets had their own was drawn from in a step.
            self.drawn_streams = Drawn(sorted(moved | {*at_all}), sorted(moved & {*at_all} | {*in_steps}))
            names = [name for number, name in enumerate(GLOBAL_NAMES) if number in moved - {*at_all}]
            self.findings += tuple(f"It draws from {name}, which is seeded for each episode." for name in names)
            torch.set_rng_state(before)

    def transition(self, state: Tensor, action: Tensor) -> Tensor:
        start = time.perf_counter()
        next_state = self.pool.step(action.numpy(force=True))
        if self.pool is self.local:
            self._local_seconds += time.perf_counter() - start
            self._local_rows += len(next_state)
        return torch.from_numpy(next_state)

    def ways_taken(self) -> list[str]:
        return list(self.pool.ways_taken())

    def _pool_for(self, count: int) -> Pool | Workers:
        processes = torch.get_num_threads()
        if self.being_probed:
            processes = 0
        elif self.wanted_workers != "auto":
            processes = min(processes, self.wanted_workers)
        elif (
            min(processes, count) < 2
            or self._local_seconds < WORTH_STARTING
            or count * self._local_seconds < WORTH_SHARING * self._local_rows
        ):
            processes = 0
        if not processes:
            self.local.grow(count)
            if count > 1 and self.local.copies[0].env.unwrapped is self.local.copies[1].env.unwrapped:
                raise InputError(
                    f"Every making of {self.local.recipe.make.name} gives the same object, and many episodes "
                    "are played at once. Give its class, or a function that builds a new environment each time."
                )
            return self.local
        if self.workers is None or not self.workers.close.alive:
            self.workers = Workers(self.local.recipe, processes)
        return self.workers

    def filmed(self) -> gymnasium.Env | None:
        """From now on it plays on one copy that draws itself, which this gives. None if it cannot draw."""
        self.local.grow(1)
        env, recipe = self.local.copies[0].env, self.local.recipe
        if env.render_mode != "rgb_array":
            if "rgb_array" not in env.metadata.get("render_modes", ()):
                return None
            kwargs = recipe.make.kwargs | {"render_mode": "rgb_array"}
            try:
                signature(recipe.make.factory).bind(**kwargs)
            except TypeError:
                return None
            recipe = replace(recipe, make=replace(recipe.make, kwargs=kwargs))
        self.close()
        self.local = Pool(recipe)
        self.local.grow(1)
        every = list(self.local.copies[0].streams)
        self.wanted_workers, self.drawn_streams = 0, Drawn(every, every)
        return self.local.copies[0].env

    def close(self) -> None:
        if self.workers:
            self.workers.close()
        self.local.close()
