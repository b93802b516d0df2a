"""Makes a Gymnasium environment and steps it once, to learn how its copies are to be made and read."""

import random
from dataclasses import replace
from functools import partial
from operator import eq
from typing import Any

import gymnasium
import numpy as np

from lit_qd.errors import InputError
from lit_qd.seeding import BUILD_SEED, seeded
from lit_qd.settings.base import import_object
from lit_qd.settings.tasks import GymnasiumSettings
from lit_qd.tasks.adapters.descriptors import Reader, attempt, descriptor_error, read_info
from lit_qd.tasks.adapters.flatten import ActionDecoder, leaves_of
from lit_qd.tasks.adapters.guards import close_env, running
from lit_qd.tasks.adapters.gym_checks import check_env, check_reset, check_step
from lit_qd.tasks.adapters.gym_copy import make_env
from lit_qd.tasks.adapters.gym_pool import Recipe


def inspect(settings: GymnasiumSettings) -> tuple[Recipe, gymnasium.Space, int | None]:
    """Its recipe, its observation space and its time limit."""
    kwargs = settings.arguments | {"disable_env_checker": True}
    try:
        with seeded(BUILD_SEED):
            env = gymnasium.make(settings.id, **kwargs)
    except Exception as error:
        raise InputError(f"Cannot make task.id {settings.id}: {type(error).__name__}: {error}") from error
    try:
        check_env(env)
        assert env.unwrapped.spec is not None
        limit = settings.episode_length or (env.spec.max_episode_steps if env.spec else None)
        recipe = Recipe(
            # The task counts steps and calls in order, so the wrappers that would do so only cost time.
            spec=replace(gymnasium.spec(env.unwrapped.spec.id), order_enforce=False),
            kwargs=kwargs | {"max_episode_steps": -1},
            parts=tuple(leaf.part for leaf in leaves_of(env.observation_space)),
            decode=ActionDecoder(env.action_space),
            read_inputs=_reader(settings),
            final_at=limit if settings.descriptor and settings.descriptor.reduce == "final" else None,
            least_steps=settings.episode_length,
        )
        space = env.observation_space
    finally:
        close_env(env)
    env = make_env(recipe.spec, recipe.kwargs, recipe.least_steps)
    try:
        with running(recipe.spec.id):
            exact = any(map(eq, _draws_after_reset(env, recipe, 1), _draws_after_reset(env, recipe, 0)))
            return replace(recipe, exact_streams=exact, inputs=_count_inputs(env, recipe)), space, limit
    finally:
        close_env(env)


def _reader(settings: GymnasiumSettings) -> Reader | None:
    descriptor = settings.descriptor
    if descriptor and descriptor.info:
        return partial(read_info, descriptor.info)
    return import_object(descriptor.function) if descriptor and descriptor.function else None


def _draws_after_reset(env: gymnasium.Env, recipe: Recipe, seed: int) -> tuple[float, float]:
    with seeded(seed):
        try:
            result = env.reset(seed=seed)
        except TypeError as error:
            if "keyword argument" not in str(error):
                raise
            raise InputError(
                f"The environment follows the old Gym API ({error}). "
                "Define reset(self, *, seed=None, options=None), and return (observation, info)."
            ) from error
        check_reset(recipe.parts, result)
        return np.random.random(), random.random()


def _count_inputs(env: gymnasium.Env, recipe: Recipe) -> int:
    """Plays on until a step gives the descriptor, which only the last one may."""
    found: Any = np.zeros(0)
    for _ in range(recipe.final_at or 1):
        action = recipe.decode(np.zeros((1, recipe.decode.actions.size), np.float32))[0]
        step = env.step(int(action) if recipe.decode.actions.discrete else action)
        check_step(recipe.parts, step)
        observation, _, terminated, truncated, info = step
        if recipe.read_inputs:
            found = attempt(recipe.read_inputs, observation, info)
        if terminated or truncated or (isinstance(found, np.ndarray) and not np.isnan(found).any()):
            break
    if isinstance(found, Exception):
        raise descriptor_error(found, info) from found
    return len(found)
