"""Any task with the reward, descriptor and memory that its config asks for."""

from typing import Literal

import torch
from torch import Tensor

from lit_qd.errors import InputError
from lit_qd.settings.descriptor import short_name
from lit_qd.settings.tasks import AdapterSettings, TaskSettings
from lit_qd.tasks.base import Task
from lit_qd.tasks.episode_functions import EpisodeFunction, EpisodeFunctions
from lit_qd.tasks.probe import probe_functions
from lit_qd.tasks.remembering import Remembering
from lit_qd.tasks.wrapper import Wrapper


def as_configured(task: Task, settings: TaskSettings) -> Task:
    """The task itself, if the config changes none of these."""
    descriptor = settings.descriptor_keys
    # A task reads its steps' info itself.
    read = descriptor.info or descriptor.function or (descriptor.observation and isinstance(settings, AdapterSettings))
    try:
        if settings.episode_reward or (not read and (descriptor.sources or descriptor.names or descriptor.bounds)):
            task = Redefined(task, settings)
    except BaseException:
        task.close()
        raise
    return Remembering(task) if settings.memory and not task.observations[-1].remembered else task


class Redefined(Wrapper):
    episode_functions: EpisodeFunctions | None = None
    descriptor_bounds: tuple[tuple[float, float], ...] | None = None
    descriptor_names: tuple[str, ...] = ()
    descriptor_reduce: Literal["final", "mean", "episode"] = "final"
    starts_on_bounds = False

    def __init__(self, inner: Task, settings: TaskSettings) -> None:
        super().__init__(inner)
        keys, reward = settings.descriptor_keys, settings.episode_reward
        self.columns = () if isinstance(settings, AdapterSettings) else keys.observation or ()
        keys.require_observed(inner.observation_size)
        functions = EpisodeFunctions(
            EpisodeFunction("task.episode_reward", reward, 1) if reward else None,
            EpisodeFunction("task.descriptor.episode_function", path) if (path := keys.episode_function) else None,
        )
        self.episode_functions = functions if any(functions) else inner.episode_functions
        if any(functions):
            probe_functions(inner, functions)
        if functions.descriptor and path:
            size, name = functions.descriptor.size or 0, short_name(path)
            self.descriptor_reduce = "episode"
            self.descriptor_names = (name,) if size == 1 else tuple(f"{name}[{axis}]" for axis in range(size))
        elif self.columns:
            size, self.descriptor_reduce = len(self.columns), keys.reduce
            self.descriptor_names = tuple(f"{keys.reduce} observation[{column}]" for column in self.columns)
        else:
            size = len(inner.descriptor_bounds or inner.describe(torch.zeros(1, inner.state_size))[0])
            self.descriptor_reduce, self.starts_on_bounds = inner.descriptor_reduce, inner.starts_on_bounds
            self.descriptor_bounds, self.descriptor_names = inner.descriptor_bounds, inner.descriptor_names
            if keys.reduce == "mean" != inner.descriptor_reduce:
                raise InputError("task.descriptor.reduce needs task.descriptor.observation, to say what is averaged.")
        keys.require_size(size)
        self.descriptor_bounds = keys.bounds or self.descriptor_bounds
        self.descriptor_names = keys.names or self.descriptor_names

    def describe(self, state: Tensor) -> Tensor:
        if self.descriptor_reduce == "episode":  # One state says nothing of it.
            return state.new_zeros(*state.shape[:-1], len(self.descriptor_names))
        if self.columns:
            observation = self.inner.observe(state)
            return torch.stack([observation[..., column] for column in self.columns], dim=-1)
        return self.inner.describe(state)

    def archive_metrics(self, descriptors: Tensor) -> dict[str, float]:
        return {} if self._replaced else self.inner.archive_metrics(descriptors)

    @property
    def descriptor_is_position(self) -> bool:
        return self.inner.descriptor_is_position and not self._replaced

    @property
    def _replaced(self) -> bool:
        return bool(self.columns) or self.descriptor_reduce == "episode"
