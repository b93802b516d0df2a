"""A task, a factory or a `VectorEnv` from Python, in place of the one that a config names."""

import sys
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv

from lit_qd.errors import InputError
from lit_qd.seeding import BUILD_SEED, seeded
from lit_qd.settings.tasks import AdapterSettings, GymnasiumSettings, PythonSettings, TaskSettings
from lit_qd.tasks.adapters.gym_task import gymnasium_task
from lit_qd.tasks.base import Task
from lit_qd.tasks.probe import probe


def importable_name(given: Any) -> str | None:
    """The name by which another process would find this class or function, if there is one."""
    module, name = getattr(given, "__module__", "__main__"), getattr(given, "__qualname__", "")
    found = module != "__main__" and getattr(sys.modules.get(module), name, None) is given
    return f"{module}.{name}" if found else None


def settings_for_environment(chosen: TaskSettings, given: Any) -> GymnasiumSettings:
    """The config's keys that still apply, with the environment's name in place of the config's."""
    if isinstance(given, gymnasium.Env):
        raise InputError(
            "task= got one environment, and a run plays many at once. Give a function that makes a new one each time, "
            "such as task=lambda: gymnasium.make('Pendulum-v1'), or its class, or a VectorEnv."
        )
    if (isinstance(given, type) and issubclass(given, Task)) or not (callable(given) or isinstance(given, VectorEnv)):
        raise InputError(
            f"task= takes a lit_qd.Task object, a function that makes a Gymnasium environment, or a VectorEnv; not "
            f"{given!r:.80}. For a TorchRL environment, use task=torchrl task.factory=my_module.make."
        )
    if isinstance(chosen, GymnasiumSettings):
        keys: dict[str, Any] = dict(chosen) | ({"kwargs": {}} if chosen.id else {})
    else:
        keys = {key: getattr(chosen, key) for key in chosen.model_fields_set & AdapterSettings.model_fields.keys()}
        keys = {key: value for key, value in keys.items() if key not in ("name", "kwargs", "descriptor")}
        keys["descriptor"] = chosen.descriptor if chosen.descriptor_keys.sources else None
    if isinstance(given, VectorEnv) and keys.get("kwargs"):
        raise InputError("task.kwargs go to a factory, and task= got a VectorEnv that is already made.")
    factory = importable_name(given)
    kind = None if factory else getattr(given, "__qualname__", type(given).__qualname__)
    return GymnasiumSettings(**keys | {"id": None, "factory": factory, "given": kind})


def probed_environment(settings: GymnasiumSettings, given: Any) -> Task:
    def make() -> Task:
        with seeded(BUILD_SEED):
            return gymnasium_task(settings, given)

    task = make()
    probe(task, lambda: None if isinstance(given, VectorEnv) else make(), settings.episode_length)
    return task


def settings_for_object(chosen: TaskSettings, given: Task, offset: float | None) -> PythonSettings:
    """The object has its own episode length and reward delay. The config adds what it could add to any task."""
    kind, descriptor = type(given.unwrapped), chosen.descriptor_keys
    adds_descriptor = descriptor is chosen.descriptor and not (descriptor.info or descriptor.function)
    return PythonSettings(
        given=f"{kind.__module__}.{kind.__qualname__}",
        episode_length=given.episode_length,
        reward_delay=given.reward_delay,
        offset=offset,
        memory=chosen.memory,
        episode_reward=chosen.episode_reward,
        descriptor=descriptor if adds_descriptor else None,
    )
