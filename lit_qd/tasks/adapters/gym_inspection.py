"""Makes a Gymnasium environment and steps it once, to learn how its copies are to be made and read."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from operator import eq
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorEnv
from gymnasium.wrappers import TimeLimit

from lit_qd.errors import InputError
from lit_qd.seeding import BUILD_SEED, seeded
from lit_qd.settings.base import import_object
from lit_qd.settings.mujoco import PhysicsSettings
from lit_qd.settings.tasks import GymnasiumSettings
from lit_qd.tasks.adapters.descriptors import Reader, attempt, descriptor_error, noted_error, read_info
from lit_qd.tasks.adapters.flatten import ActionDecoder, leaves_of
from lit_qd.tasks.adapters.guards import close_env, running
from lit_qd.tasks.adapters.gym_checks import check_reset, check_step, check_wrappers, spaces_of
from lit_qd.tasks.adapters.gym_maker import Maker, layers_of
from lit_qd.tasks.adapters.gym_pool import Recipe


def maker_of(settings: GymnasiumSettings, given: Callable[..., Any] | None) -> Maker:
    """`given` stands in for the config's id or factory."""
    physics = PhysicsSettings(**{key: getattr(settings, key) for key in PhysicsSettings.model_fields})
    maker = partial(
        Maker,
        wrappers=settings.wrappers,
        physics=physics if physics.changes_physics else None,
        least_steps=settings.episode_length,
    )
    if given is not None or settings.factory:
        name = settings.factory or settings.given or "given from Python"
        return maker(name, given or import_object(settings.factory or ""), {} if settings.id else settings.arguments)
    if not settings.id:
        raise InputError("task.id is required, such as task.id=Pendulum-v1, or else task.factory=my_module.make_env.")
    kwargs = settings.arguments | {"disable_env_checker": True}
    with _making(f"task.id {settings.id}"), seeded(BUILD_SEED):
        env = gymnasium.make(settings.id, **kwargs)
    close_env(env)
    assert env.unwrapped.spec is not None
    spec = replace(gymnasium.spec(env.unwrapped.spec.id), order_enforce=False)
    limit = settings.episode_length or (env.spec.max_episode_steps if env.spec else None)
    # The task counts steps and calls in order, so the wrappers that would do so only cost time. Others may need them.
    kwargs["max_episode_steps"] = limit if settings.wrappers and limit else -1
    return maker(spec.id, partial(gymnasium.make, spec), kwargs, spec, time_limit=None if settings.wrappers else limit)


@contextmanager
def _making(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot make {name}: {type(error).__name__}: {error}") from error


def first_copy(maker: Maker) -> Any:
    with _making(f"the environment {maker.name}"):
        return maker()


def recipe_for(env: Any, maker: Maker, settings: GymnasiumSettings) -> Recipe:
    """Without what only a step can tell. `env` may be a vector of them."""
    observations, actions = spaces_of(env)
    check_wrappers(env)
    limit = settings.episode_length or maker.time_limit or _time_limit(env)
    return Recipe(
        make=replace(maker, time_limit=limit),
        parts=tuple(leaf.part for leaf in leaves_of(observations)),
        decode=ActionDecoder(actions),
        read_inputs=(reader := _reader(settings)),
        final_at=limit if reader and settings.descriptor_keys.reduce == "final" else None,
        noted_keys=settings.episode_info,
        way=settings.way,
    )


def _time_limit(env: Any) -> int | None:
    if isinstance(env, VectorEnv):
        with suppress(AttributeError):
            specs = env.unwrapped.get_attr("spec")  # type: ignore[attr-defined]
            if all(limits := [spec and spec.max_episode_steps for spec in specs]):
                return int(max(limits))
        if isinstance(env.unwrapped, SyncVectorEnv) and all(limits := [*map(_time_limit, env.unwrapped.envs)]):
            return int(max(limits))
        return getattr(env.unwrapped, "max_episode_steps", None) or (env.spec.max_episode_steps if env.spec else None)
    return min((layer._max_episode_steps for layer in layers_of(env) if isinstance(layer, TimeLimit)), default=None)


def inspect(env: gymnasium.Env, maker: Maker, settings: GymnasiumSettings) -> Recipe:
    """Closes `env`."""
    try:
        if maker.spec is None and (made := env.unwrapped.spec):
            maker = replace(maker, spec=gymnasium.registry.get(made.id))
        recipe = recipe_for(env, maker, settings)
        with running(maker.name):
            exact = any(map(eq, _draws_after_reset(env, recipe, 1), _draws_after_reset(env, recipe, 0), strict=True))
            return with_sizes(
                replace(recipe, exact_streams=exact), lambda action: env.step(recipe.decode.each(action)[0])
            )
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


def with_sizes(recipe: Recipe, take: Callable[[np.ndarray], Any]) -> Recipe:
    """Plays on until a step gives the descriptor, which only the last one may. `take` steps by `[1, actions]`."""
    found: Any = np.zeros(0)
    for _ in range(recipe.final_at or 1):
        step = take(np.zeros((1, recipe.decode.actions.size), np.float32))
        check_step(recipe.parts, step)
        observation, _, terminated, truncated, info = step
        if recipe.read_inputs:
            found = attempt(recipe.read_inputs, observation, info)
        if terminated or truncated or (isinstance(found, np.ndarray) and not np.isnan(found).any()):
            break
    if isinstance(found, Exception):
        raise descriptor_error(found, info) from found
    try:
        shapes = tuple(np.array(info[key], float).shape for key in recipe.noted_keys)
    except Exception as error:
        raise noted_error(error, info) from error
    return replace(recipe, inputs=len(found), noted_shapes=shapes)
