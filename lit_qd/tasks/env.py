"""Any task as a batched TorchRL environment."""

from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor
from torchrl.data import Bounded, Categorical, Composite, MultiOneHot, OneHot, Unbounded
from torchrl.envs import EnvBase

from lit_qd.tasks.base import Task
from lit_qd.tasks.delay import payday
from lit_qd.tasks.episode_functions import EpisodeFunction, one_by_one


class TaskEnv(EnvBase):
    """`count` copies of a task. Actions are one-hot, or in [-1, 1]. A failed simulation truncates its episode."""

    def __init__(self, task: Task, count: int, device: torch.device | str = "cpu") -> None:
        super().__init__(device=device if task.tensorised else "cpu", batch_size=torch.Size([count]))
        self.task = task
        self.observation_spec = Composite(
            observation=Unbounded((count, task.observation_size)),
            state=Unbounded((count, task.state_size)),
            step_count=Unbounded((count, 1), dtype=torch.int64),
            unpaid=Unbounded((count, 1)),
            shape=(count,),
        )
        carried = {key: self.observation_spec[key].clone() for key in ("state", "step_count", "unpaid")}
        self.state_spec = Composite(carried, shape=(count,))
        size = task.actions.size
        if isinstance(discrete := task.actions.discrete, tuple):
            self.action_spec = MultiOneHot(discrete, (count, size), dtype=torch.float32)
        else:
            self.action_spec = (
                OneHot(size, (count, size), dtype=torch.float32) if discrete else Bounded(-1, 1, (count, size))
            )
        self.taken: list[Tensor] = []
        """Each row's states and actions so far, `[count, episode_length + 1, size]`, for a reward of whole episodes."""
        self.reward_spec = Unbounded((count, 1))
        flags = {key: Categorical(2, (count, 1), dtype=torch.bool) for key in ("done", "terminated", "truncated")}
        self.done_spec = Composite(flags, shape=(count,))

    def _reset(self, tensordict: TensorDictBase | None, **kwargs: Any) -> TensorDictBase:
        where = None if tensordict is None else tensordict.get("_reset", None)
        state = self.task.reset(self.batch_size[0], None if where is None else where.flatten()).to(self.device)
        start = self.observation_spec.zero().update(self.full_done_spec.zero())
        return start.update({"observation": self.task.observe(state).clone(), "state": state})

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        task, state, action = self.task, tensordict["state"], tensordict["action"].clamp(-1, 1)
        next_state = task.transition(state, action).to(self.device)
        step_count = tensordict["step_count"] + 1
        terminated = task.terminated(next_state).unsqueeze(1)
        out_of_time = step_count >= task.episode_length
        failed = ~next_state.sum(1).isfinite()
        done = (task.ended(next_state) | failed).unsqueeze(1) | out_of_time
        earned = tensordict["unpaid"] + task.reward(state, action, next_state).unsqueeze(1)
        time, length = tensordict["step_count"], torch.where(done, step_count, task.episode_length)
        pays = payday(time, length, task.reward_delay) == time
        if task.episode_functions and (function := task.episode_functions.reward):
            earned, pays = self._episode_reward(function, state, action, next_state, time[:, 0], done[:, 0]), done
            terminated = done & ~failed.unsqueeze(1)
        step = {
            "observation": task.observe(next_state).clone(),
            "state": next_state,
            "step_count": step_count,
            "unpaid": torch.where(pays, 0.0, earned),
            "reward": torch.where(pays, earned, 0.0),
            "terminated": terminated,
            "truncated": out_of_time | (done & ~terminated),
            "done": done,
        }
        return TensorDict(step, batch_size=self.batch_size, device=self.device)

    def _episode_reward(
        self, function: EpisodeFunction, state: Tensor, action: Tensor, next_state: Tensor, time: Tensor, done: Tensor
    ) -> Tensor:
        """`[count, 1]`: 0 for a row that is not `done`. `time` counts the steps before this one."""
        count, limit = len(state), self.task.episode_length
        self.taken = self.taken or [each.new_zeros(count, limit + 1, each.shape[1]) for each in (state, action)]
        (states, actions), rows, time = self.taken, torch.arange(count, device=state.device), time.clamp(max=limit - 1)
        actions[time == 0] = 0
        states[rows, time], states[rows, time + 1], actions[rows, time] = state, next_state, action.float()
        earned = state.new_zeros(count, 1)
        if done.any():
            episodes = one_by_one(self.task, states[done], actions[done, :-1], time[done] + 1)
            earned[done] = function.of_all(episodes).to(earned)
        return earned

    def _set_seed(self, seed: int | None) -> None:
        if seed is not None:
            torch.manual_seed(seed)
