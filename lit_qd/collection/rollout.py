"""The one loop that plays episodes, real or imagined."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import repeat
from typing import Any

import torch
from torch import Tensor

from lit_qd.accelerate import Graphed, fused, one_thread
from lit_qd.collection.episodes import Episodes, judged, padded, summarise
from lit_qd.collection.ways import as_bytes
from lit_qd.networks.actor import Actor
from lit_qd.networks.stacked import Layers
from lit_qd.seeding import draw_seed, seeded
from lit_qd.tasks.base import Task

Step = Callable[[Tensor, Tensor], Tensor]
"""State `[count, state_size]` and action `[count, action_size]` -> the next state."""

CHECK_EVERY = 10
FUSED_STEPS = 5
"""Calling a compiled function costs a third of a step, so each call takes several."""
TILE_BYTES = 2**24
"""Every step reads all the weights, so a CPU plays as many policies at a time as stay in its cache."""
SMALLEST_TILE = 256


class Rollout:
    """Plays whole episodes of many policies at once, through `step`: the task's own unless one is given."""

    def __init__(self, task: Task, actor: Actor, step: Step | None = None, fuse: bool = False) -> None:
        self.task = task
        self.actor = actor
        self.step = step or task.transition
        self.real = step is None
        self.tensorised = task.tensorised or not self.real
        fuse = fuse and self.tensorised
        self._advance: Callable[..., list[tuple[Tensor, Tensor]]] = fused(self._steps) if fuse else self._steps
        self.stride = FUSED_STEPS if fuse else 1
        self._graphed_play = Graphed(self._play)

    @torch.no_grad()
    def __call__(
        self, weights: Tensor, episodes: int = 1, noise: Tensor | None = None, start: Tensor | None = None
    ) -> Episodes:
        """`weights`: `[policies, parameters]`. `noise`: `[time, policies, episodes, actions]`.

        `start`, `[policies * episodes, state_size]`, replaces the task's reset.
        """
        count = len(weights) * episodes
        if self.real and count > (self.task.most_at_once or count):
            return self._in_turns(weights, episodes, noise)
        played = self._from(lambda: self.task.reset(count) if start is None else start, weights, episodes, noise)
        assert played is not None
        return played

    def _in_turns(self, weights: Tensor, episodes: int, noise: Tensor | None) -> Episodes:
        """For a task that has fewer environments than there are episodes to play."""
        noise = None if noise is None else noise.flatten(1, 2).unsqueeze(2)
        turns = torch.arange(len(weights) * episodes, device=weights.device).split(self.task.most_at_once)
        played = [self(weights[turn // episodes], 1, None if noise is None else noise[:, turn]) for turn in turns]
        joined: Episodes = _side_by_side(played).reshape(len(weights), episodes)
        return joined

    @torch.no_grad()
    def on_shared_seeds(self, weights: Tensor, episodes: int) -> Episodes:
        """Every policy meets the same luck in its n-th episode, so equal policies get equal scores.

        The luck follows from torch's stream, whatever the number of policies.
        """
        seed = draw_seed()
        with seeded(seed):
            played = self._from(lambda: self.task.shared_starts(len(weights), episodes), weights, episodes)
        if played is None:
            each = []
            for row in weights.split(1):
                with seeded(seed):
                    each.append(self(row, episodes))
            played = _side_by_side(each)
        # A kernel may round the last rows of a batch differently, and a chaotic task would magnify that.
        first = _first_equal_rows(weights)
        return played if first is None else played[first]

    def _from(
        self, starts: Callable[[], Tensor | None], weights: Tensor, episodes: int, noise: Tensor | None = None
    ) -> Episodes | None:
        def play() -> Episodes | None:
            state = starts()
            return None if state is None else self._episodes(weights, state.unflatten(0, (-1, episodes)), noise)

        played = self.task.with_seeded_luck(len(weights) * episodes, play) if self.real else play()
        if self.real and played is not None and self.task.flat_returns:
            self.task.flat_returns.note(played.fitness)
        return played

    def _episodes(self, weights: Tensor, state: Tensor, noise: Tensor | None) -> Episodes:
        device = weights.device
        play: Callable[..., dict[str, Tensor]] = self._graphed_play
        if not self.tensorised:
            # Acting beside the simulator saves two transfers a step.
            weights, noise = weights.to(state.device), None if noise is None else noise.to(state.device)
            play = self._play
        threads = one_thread() if self.task.threaded and not self.tensorised else nullcontext()
        with torch.autocast(weights.device.type, enabled=False), threads:
            fields = judged(self.task, play(weights.detach(), state, noise), self.real)
        if self.real and self.task.names_ways:
            fields["way"] = as_bytes(self.task.ways_taken()).unflatten(0, state.shape[:2])
        moved: dict[str, Any] = {key: value.to(device) for key, value in fields.items()}
        return Episodes(**moved, batch_size=state.shape[:2])

    def _play(self, weights: Tensor, state: Tensor, noise: Tensor | None) -> dict[str, Tensor]:
        tiles = 1
        if self.tensorised and state.is_cpu:
            tiles = max(1, min(math.ceil(weights.nbytes / TILE_BYTES), len(weights) // SMALLEST_TILE))
        parts = zip(weights.chunk(tiles), state.chunk(tiles), strict=True)
        noises = repeat(None) if noise is None else noise.chunk(tiles, 1)
        states, actions = zip(*(self._run(*part, own) for part, own in zip(parts, noises, strict=False)), strict=True)
        return summarise(self.task, _joined(states), _joined(actions))

    def _run(self, weights: Tensor, state: Tensor, noise: Tensor | None) -> tuple[list[Tensor], list[Tensor]]:
        """Each step's states and actions, until all episodes are over."""
        layers, limit = self.actor.playable(weights), self.task.episode_length
        stride = self.stride if state.is_cpu else 1
        states, actions, checked = [state], [], 0
        over = torch.zeros(state.shape[:2], dtype=torch.bool, device=state.device)
        for time in range(0, limit, stride):
            noises = [None if noise is None else noise[min(time + ahead, limit - 1)] for ahead in range(stride)]
            for action, state in self._advance(layers, states[-1], noises):
                states.append(state)
                actions.append(action)
            # Endings are masked afterwards. Looking for them now only saves work, and a graph cannot wait.
            if (state.is_cpu or not self.tensorised) and len(actions) >= checked + max(CHECK_EVERY, checked // 4):
                over |= self.task.ended(torch.stack(states[checked + 1 :])).any(0)
                checked = len(actions)
                if over.all():
                    break
        return states[: limit + 1], actions[:limit]

    def _steps(self, layers: Layers, state: Tensor, noises: list[Tensor | None]) -> list[tuple[Tensor, Tensor]]:
        """An action and the state after it, for each noise."""
        taken = []
        for noise in noises:
            action = self.actor.head(self.actor.mlp.forward(layers, self.task.observe(state)), noise)
            state = self.step(state.flatten(0, 1), action.flatten(0, 1)).view(state.shape)
            taken.append((action, state))
        return taken


def _joined(tiles: Sequence[list[Tensor]]) -> Tensor:
    """`[policies, episodes, time, size]`. A tile that ended early repeats its last step."""
    longest = max(map(len, tiles))
    stacks = [torch.stack(steps + steps[-1:] * (longest - len(steps))) for steps in tiles]
    return (stacks[0] if len(stacks) == 1 else torch.cat(stacks, dim=1)).permute(1, 2, 0, 3)


def _side_by_side(batches: list[Episodes]) -> Episodes:
    """Joins batches along the policy axis. Those that ended early are padded, as any episode is."""
    longest = max(batch.action.shape[2] for batch in batches)
    joined: Any = torch.cat([padded(batch, longest) for batch in batches])  # type: ignore[misc]
    return joined


def _first_equal_rows(weights: Tensor) -> Tensor | None:
    """`[policies]`: the first row that equals each. None if all differ."""
    bits = weights.view(torch.int32)
    if len(bits.sum(1, dtype=torch.int32).unique()) == len(bits):
        return None
    kind = bits.unique(dim=0, return_inverse=True)[1]
    return (kind.unsqueeze(1) == kind).byte().argmax(1)
