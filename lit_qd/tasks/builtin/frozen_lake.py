"""A walk over a grid of ice and holes, by Gymnasium's rules."""

import torch
from torch import Tensor

from lit_qd.networks.spaces import ActionSpace, ObservationPart
from lit_qd.settings.tasks import FrozenLakeSettings, Segment
from lit_qd.tasks.base import Layout, Task

MOVES = ((0.0, -1.0), (1.0, 0.0), (0.0, 1.0), (-1.0, 0.0))  # left, down, right, up


class FrozenLake(Task):
    """The state is (row, column), and the observation is the cell, one-hot. The descriptor is (column, row)."""

    state_size = 2
    actions = ActionSpace(len(MOVES), discrete=True)
    has_goal = True
    start: Tensor
    moves: Tensor
    first: Tensor
    last: Tensor
    cells: Tensor
    is_goal: Tensor
    is_end: Tensor

    def __init__(self, settings: FrozenLakeSettings) -> None:
        super().__init__(settings)
        self.letters = "".join(settings.map)
        self.height, self.width = len(settings.map), len(settings.map[0])
        self.noisy = settings.slippery
        self.observations = (ObservationPart(classes=len(self.letters)),)
        self.descriptor_bounds = ((-0.5, self.width - 0.5), (-0.5, self.height - 0.5))
        self.descriptor_names = ("final column", "final row")
        buffers = {
            "start": torch.tensor(divmod(self.letters.index("S"), self.width)).float(),
            "moves": torch.tensor(MOVES),
            "first": torch.zeros(2),
            "last": torch.tensor([self.height - 1.0, self.width - 1.0]),
            "cells": torch.arange(len(self.letters)).float(),
            "is_goal": torch.tensor([letter == "G" for letter in self.letters]),
            "is_end": torch.tensor([letter in "GH" for letter in self.letters]),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def reset(self, count: int, where: Tensor | None = None) -> Tensor:
        return self.start.repeat(count, 1)

    def transition(self, state: Tensor, action: Tensor) -> Tensor:
        move = action @ self.moves
        if self.noisy:
            slip = torch.randint(-1, 2, (len(state), 1), device=state.device)
            move = torch.where(slip == 0, move, slip * move.flip(-1))
        return (state + move).clamp(self.first, self.last)

    def _cell(self, state: Tensor) -> Tensor:
        """`[..., 1]`: the cell's number, counted along the rows."""
        return torch.add(state[..., 1:], state[..., :1], alpha=self.width)

    def _look_up(self, table: Tensor, state: Tensor) -> Tensor:
        return table[self._cell(self.constrain(state)).nan_to_num().long()].squeeze(-1)

    def observe(self, state: Tensor) -> Tensor:
        return (self._cell(state) == self.cells).float()

    def reward(self, state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
        return self.at_goal(next_state).float()

    def terminated(self, next_state: Tensor) -> Tensor:
        return self._look_up(self.is_end, next_state)

    def at_goal(self, state: Tensor) -> Tensor:
        return self._look_up(self.is_goal, state)

    def describe(self, state: Tensor) -> Tensor:
        return self.position(state)

    def position(self, state: Tensor) -> Tensor:
        return state.flip(-1)

    def constrain(self, state: Tensor) -> Tensor:
        return state.round().clamp(self.first, self.last)

    def routes(self, states: Tensor) -> list[str]:
        """The numbers of the cells visited, with loops erased."""
        walks = self._cell(states).squeeze(-1).nan_to_num().long().tolist()
        return ["-".join(map(str, _without_loops(walk))) for walk in walks]

    def layout(self) -> Layout:
        return {
            "arena": [((-0.5, -0.5), (self.width - 0.5, self.height - 0.5))],
            "holes": self._boxes("H"),
            "goals": self._boxes("G"),
            "y_axis": "down",
            "x_label": "column",
            "y_label": "row",
        }

    def _boxes(self, wanted: str) -> list[Segment]:
        places = [divmod(cell, self.width) for cell, letter in enumerate(self.letters) if letter == wanted]
        return [((x - 0.5, y - 0.5), (x + 0.5, y + 0.5)) for y, x in places]


def _without_loops(walk: list[int]) -> list[int]:
    route: list[int] = []
    for cell in walk:
        if cell in route:
            del route[route.index(cell) :]
        route.append(cell)
    return route
