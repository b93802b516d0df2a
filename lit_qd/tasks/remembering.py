"""`task.memory`: any task, with a summary of the episode so far in its state and its observation."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from lit_qd.networks.spaces import ObservationPart
from lit_qd.networks.summary import having_done, having_seen, summary_size
from lit_qd.tasks.base import Task
from lit_qd.tasks.frames import WorldFrame
from lit_qd.tasks.wrapper import Wrapper


def _on_inner_state(name: str) -> Callable[..., Any]:
    def call(self: Remembering, state: Tensor, *arguments: Any) -> Any:
        return getattr(self.inner, name)(state[..., : self.inner_size], *arguments)

    return call


class RememberingFrame(WorldFrame):
    """A surrogate reads the memory too, since the next reward may depend on it. It has no change to learn there."""

    def __init__(self, inner: WorldFrame, inner_size: int, observed: int) -> None:
        super().__init__(inner_size, inner.readouts)
        self.inner, self.inner_size, self.observed = inner, inner_size, observed

    def inputs(self, state: Tensor) -> Tensor:
        own = self.inner.inputs(state[..., : self.inner_size])
        return torch.cat([own, state[..., self.inner_size + self.observed :]], dim=-1)

    def change(self, state: Tensor, next_state: Tensor) -> Tensor:
        change = self.inner.change(state[..., : self.inner_size], next_state[..., : self.inner_size])
        return pad(change, (0, state.shape[-1] - self.inner_size))

    def moved(self, state: Tensor, change: Tensor) -> Tensor:
        moved = self.inner.moved(state[..., : self.inner_size], change[..., : self.inner_size])
        return torch.cat([moved, state[..., self.inner_size :]], dim=-1)


class Remembering(Wrapper):
    """The state is [the inner task's, the summary], and the summary is the observation."""

    readouts = 0

    def __init__(self, inner: Task) -> None:
        super().__init__(inner)
        self.inner_size, self.summary_size = inner.state_size, summary_size(inner.observation_size, inner.actions.size)
        self.state_size = self.inner_size + self.summary_size
        memory = ObservationPart((self.summary_size - inner.observation_size,), remembered=True)
        self.observations = (*inner.observations, memory)

    def reset(self, count: int, where: Tensor | None = None) -> Tensor:
        return self._begun(self.inner.reset(count, where))

    def shared_starts(self, policies: int, episodes: int) -> Tensor | None:
        start = self.inner.shared_starts(policies, episodes)
        return None if start is None else self._begun(start)

    def start_from(self, *arguments: Any) -> Tensor:
        """For a task that has this."""
        inner: Any = self.inner
        return self._begun(inner.start_from(*arguments))

    def _begun(self, start: Tensor) -> Tensor:
        empty = start.new_zeros(len(start), self.summary_size)
        return torch.cat([start, having_seen(empty, self.inner.observe(start))], dim=-1)

    def transition(self, state: Tensor, action: Tensor) -> Tensor:
        return self.completed(state, action, self.inner.transition(state[:, : self.inner_size], action))

    def completed(self, state: Tensor, action: Tensor, predicted: Tensor) -> Tensor:
        predicted = predicted[..., : self.inner_size]
        summary = having_done(self.observe(state), action).to(predicted.device)
        return torch.cat([predicted, having_seen(summary, self.inner.observe(predicted))], dim=-1)

    def observe(self, state: Tensor) -> Tensor:
        return state[..., self.inner_size :]

    def reward(self, state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
        return self.inner.reward(state[..., : self.inner_size], action, next_state[..., : self.inner_size])

    def constrain(self, state: Tensor) -> Tensor:
        return torch.cat([self.inner.constrain(state[..., : self.inner_size]), state[..., self.inner_size :]], dim=-1)

    def body_frame(self) -> WorldFrame:
        frame = self.inner.body_frame() or WorldFrame(self.inner_size, self.inner.readouts)
        return RememberingFrame(frame, self.inner_size, self.inner.observation_size)

    raw_observation = _on_inner_state("observe")
    terminated = _on_inner_state("terminated")
    ended = _on_inner_state("ended")
    describe = _on_inner_state("describe")
    position = _on_inner_state("position")
    info = _on_inner_state("info")
    at_goal = _on_inner_state("at_goal")
    routes = _on_inner_state("routes")
    member_scores = _on_inner_state("member_scores")
