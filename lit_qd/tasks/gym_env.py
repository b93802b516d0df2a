"""A task with continuous actions as one plain Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
import torch
from pydantic import TypeAdapter
from torch import Tensor

from lit_qd.errors import InputError
from lit_qd.settings.tasks import AnyTask
from lit_qd.tasks import make_task


class TaskAsGymnasium(gymnasium.Env):
    """Takes the task's settings as keywords. `gymnasium.make` adds the time limit."""

    def __init__(self, render_mode: None = None, **settings: Any) -> None:
        if refused := sorted(settings.keys() & {"episode_length", "reward_delay", "episode_reward"}):
            raise InputError(f"{refused} do not apply here: use max_episode_steps or a Gymnasium wrapper.")
        self.task = make_task(TypeAdapter(AnyTask).validate_python(settings))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (self.task.observation_size,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (self.task.actions.size,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        # Tasks draw from torch's global stream, which is the caller's to keep.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self.np_random.integers(2**32)))
            return self._arrive(self.task.reset(1))

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        taken = torch.from_numpy(np.array(action, np.float32).clip(-1, 1)).view(1, -1)
        next_state = self.task.transition(self.state, taken)
        reward = float(self.task.reward(self.state, taken, next_state))
        terminated, ended = bool(self.task.terminated(next_state)), bool(self.task.ended(next_state))
        observation, info = self._arrive(next_state)
        return observation, reward, terminated, ended and not terminated, info

    def _arrive(self, state: Tensor) -> tuple[np.ndarray, dict[str, Any]]:
        self.state = state
        x, y = self.task.position(state)[0].tolist()
        return self.task.observe(state)[0].numpy().copy(), {"x_position": x, "y_position": y}

    def close(self) -> None:
        self.task.close()
