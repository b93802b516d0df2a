"""How every copy of a Gymnasium environment is made, in any process. No torch."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.utils import seeding
from gymnasium.vector import VectorEnv

from lit_qd.errors import InputError
from lit_qd.seeding import BUILD_SEED, seeded
from lit_qd.settings.base import import_object
from lit_qd.settings.mujoco import PhysicsSettings
from lit_qd.settings.wrappers import WrapperSettings


@dataclass(frozen=True)
class Maker:
    name: str
    factory: Callable[..., Any]
    kwargs: dict[str, Any] = field(default_factory=dict)
    spec: EnvSpec | None = None
    """What it makes, if that is registered. A worker has not run the script that registered it."""
    wrappers: tuple[WrapperSettings, ...] = ()
    physics: PhysicsSettings | None = None
    least_steps: int | None = None
    """Time limits inside a copy are raised to this."""
    time_limit: int | None = None
    """The most steps of an episode, once that is known. A copy need not enforce it."""

    def __call__(self) -> Any:
        """Every copy is built from the same random numbers."""
        if self.spec:
            if self.spec.id not in gymnasium.registry:
                gymnasium.registry[self.spec.id] = self.spec
            if isinstance(self.spec.entry_point, str):
                load_env_creator(self.spec.entry_point)  # It may import torch, which is then seeded too.
        wrappers = [_wrapper(each) for each in self.wrappers]
        with seeded(BUILD_SEED), _seeded_by_default():
            env = self.factory(**self.kwargs)
            if isinstance(env, VectorEnv):
                if self.wrappers or self.physics:
                    raise InputError(
                        "task.wrappers and changes of physics apply to single environments, and this is a VectorEnv. "
                        "Give a function that makes one environment in its place."
                    )
                return env
            if not isinstance(env, gymnasium.Env):
                raise InputError(f"{self.name} gave {env!r:.80}, and should give a gymnasium.Env or a VectorEnv.")
            if self.physics:
                _change_physics(env, self.physics)
            for settings, wrapper in zip(self.wrappers, wrappers, strict=True):
                env = _wrapped(env, wrapper, settings)
        for layer in layers_of(env):
            if self.least_steps and isinstance(layer, gymnasium.wrappers.TimeLimit):
                layer._max_episode_steps = max(layer._max_episode_steps, self.least_steps)
        return env


def layers_of(env: Any) -> list[Any]:
    """From the outermost wrapper in."""
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium.Wrapper | gymnasium.vector.VectorWrapper) else [env]


@contextmanager
def _seeded_by_default() -> Iterator[None]:
    """A space or an environment that draws before it is seeded would take its seed from the operating system."""
    make, seeds = seeding.np_random, iter(range(BUILD_SEED, sys.maxsize))
    seeding.np_random = lambda seed=None: make(next(seeds) if seed is None else seed)
    try:
        yield
    finally:
        seeding.np_random = make


def _change_physics(env: gymnasium.Env, changes: PhysicsSettings) -> None:
    import mujoco

    from lit_qd.tasks.physics import change_physics

    if not isinstance(model := getattr(env.unwrapped, "model", None), mujoco.MjModel):
        raise InputError(
            "task.actuator_scale, gravity_scale and friction_scale need a MuJoCo environment, whose `model` is an "
            "MjModel. Change another through task.kwargs."
        )
    change_physics(model, changes)


def _wrapper(settings: WrapperSettings) -> Callable[[gymnasium.Env], Any]:
    if (name := settings.stock_name) is None:
        return partial(import_object(settings.name), **deepcopy(settings.kwargs))
    if name not in (known := [each for each in gymnasium.wrappers.__all__ if each != "vector"]):
        from lit_qd.settings.checking import nearest

        raise InputError(
            f"task.wrappers: Gymnasium has no wrapper {name}. {nearest(name, known)} Name your own as my_module.{name}."
        )
    kind = getattr(gymnasium.wrappers, name)
    wanted = {key: str(each.annotation) for key, each in inspect.signature(kind).parameters.items()}
    # Transform wrappers insist on being told that the space stays as it is.
    spaces = {key: None for key in wanted if key.endswith("_space")}
    return partial(
        kind, **spaces | {key: _as_wanted(value, wanted.get(key, "")) for key, value in settings.kwargs.items()}
    )


def _as_wanted(value: Any, annotation: str) -> Any:
    """YAML has no functions, arrays or tuples, and Gymnasium's wrappers check for them."""
    if isinstance(value, str) and "Callable" in annotation:
        return import_object(value) if value.replace(":", ".").strip(".").count(".") else value
    if isinstance(value, list) and "ndarray" in annotation:
        return np.array(value, np.float32)
    return tuple(value) if isinstance(value, list) and "tuple" in annotation else value


def _wrapped(env: gymnasium.Env, wrapper: Callable[[gymnasium.Env], Any], settings: WrapperSettings) -> gymnasium.Env:
    try:
        wrapped = wrapper(env)
    except Exception as error:
        raise InputError(
            f"task.wrappers: cannot apply {settings.name} with {settings.kwargs}: {type(error).__name__}: {error}"
        ) from error
    if not isinstance(wrapped, gymnasium.Env):
        raise InputError(
            f"task.wrappers: {settings.name} gave {wrapped!r:.80}, and should give the wrapped environment."
        )
    return wrapped
