"""What the tasks made from other people's environments share."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lit_qd.networks.spaces import ActionSpace
from lit_qd.seeding import SEEDS
from lit_qd.settings.descriptor import short_name
from lit_qd.settings.tasks import AdapterSettings
from lit_qd.tasks.adapters.flatten import OUTCOMES, Leaf
from lit_qd.tasks.base import Layout, Task


class Adapter(Task):
    """The state is [flat observation, `episode_info`, descriptor inputs from elsewhere, reward, terminated, truncated].

    Such an environment has no reward function to call. With the last three as readouts, a surrogate learns
    reward and ending as it learns any other column.
    """

    tensorised = False
    readouts = OUTCOMES
    noisy = True
    low: Tensor
    high: Tensor

    def __init__(
        self,
        settings: AdapterSettings,
        time_limit: int | None,
        leaves: Sequence[Leaf],
        actions: ActionSpace,
        inputs: int,
        noted: Sequence[tuple[int, ...]],
    ) -> None:
        """`inputs`: how many numbers the descriptor's info keys or function give. `noted`: `episode_info`'s shapes."""
        super().__init__(settings, time_limit)
        self.observations = tuple(leaf.part for leaf in leaves)
        self.actions, self.names_ways = actions, settings.way is not None
        size = self.observation_size
        self.noted = list(zip(settings.episode_info, noted, strict=True))
        first = size + sum(map(math.prod, noted))
        self.inputs = slice(first, first + inputs)
        self.state_size = self.inputs.stop + OUTCOMES
        free = np.full(self.inputs.stop - size + 1, np.inf)
        low = np.concatenate([*(leaf.low for leaf in leaves), -free, [0, 0]])
        high = np.concatenate([*(leaf.high for leaf in leaves), free, [1, 1]])
        self.register_buffer("low", torch.tensor(low).float(), persistent=False)
        self.register_buffer("high", torch.tensor(high).float(), persistent=False)

        descriptor = settings.descriptor_keys
        descriptor.require_observed(size)
        self.columns = descriptor.observation or tuple(range(first, first + inputs))
        names = {column: f"observation[{column}]" for column in range(size)}
        if descriptor.sources and not descriptor.episode_function:
            descriptor.require_size(len(self.columns))
            sources = descriptor.info or (short_name(descriptor.function or ""),)
            joined = sources[0] if len(sources) == 1 else f"({', '.join(sources)})"
            for index in range(inputs):
                names[first + index] = sources[index] if len(sources) == inputs else f"{joined}[{index}]"
            own = tuple(f"{descriptor.reduce} {names[column]}" for column in self.columns)
            self.descriptor_reduce, self.descriptor_bounds = descriptor.reduce, descriptor.bounds
            self.descriptor_names = descriptor.names or own
        names[self.inputs.stop] = "reward"
        # Pictures show the descriptor's inputs; other columns fill in when there are fewer than two.
        self.drawn = {column: names[column] for column in list(dict.fromkeys([*self.columns, *names]))[:2]}

    def info(self, state: Tensor) -> dict[str, Tensor]:
        blocks = state[..., self.observation_size : self.inputs.start].split(
            [math.prod(shape) for _, shape in self.noted], -1
        )
        return {
            key: block.reshape(*state.shape[:-1], *shape)
            for (key, shape), block in zip(self.noted, blocks, strict=True)
        }

    def reward(self, state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
        return next_state[..., -3]

    def terminated(self, next_state: Tensor) -> Tensor:
        return next_state[..., -2] > 0.5

    def ended(self, next_state: Tensor) -> Tensor:
        # Negated, so that a row of NaN has ended too.
        return ~(next_state[..., -2:].amax(-1) <= 0.5)

    def describe(self, state: Tensor) -> Tensor:
        return _pick(state, self.columns) if self.columns else super().describe(state)

    def position(self, state: Tensor) -> Tensor:
        return _pick(state, tuple(self.drawn))

    def constrain(self, state: Tensor) -> Tensor:
        return state.clamp(self.low, self.high)

    def layout(self) -> Layout:
        return dict(zip(("x_label", "y_label"), self.drawn.values(), strict=True))


def _pick(state: Tensor, columns: tuple[int, ...]) -> Tensor:
    # Indexing by a list would copy it from the host, which a CUDA graph cannot capture.
    return torch.stack([state[..., column] for column in columns], dim=-1)


def draw_seeds(count: int) -> np.ndarray:
    """`[count]` seeds from torch's global stream."""
    return torch.randint(SEEDS, (count,)).numpy()
