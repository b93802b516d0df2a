"""MAP-Elites inside a model of the task, to choose which children deserve a real episode."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.accelerate import tensor_cores
from lit_qd.collection.rollout import Rollout
from lit_qd.qd.archive import Archive
from lit_qd.settings.qd import ImaginationSettings


class Imagined(NamedTuple):
    """The add buffer, most promising first, with the scores that the model gave."""

    genotype: Tensor
    fitness: Tensor
    descriptor: Tensor
    rounds: int


class Imagination(nn.Module):
    def __init__(
        self,
        real: Archive,
        play: Rollout,
        breed: Callable[[Archive, int], Tensor],
        batch_size: int,
        settings: ImaginationSettings,
    ) -> None:
        """`play` steps through the model. `breed` makes so many children of an archive's elites."""
        super().__init__()
        self.archive = _Scratch(real.cells, real.genotype.shape[1], real.offset)
        self.play, self.breed = play, breed
        self.batch_size, self.settings = batch_size, settings

    def forward(self, real: Archive, start: Tensor) -> Imagined:
        """`start` holds a start state for each of this rank's children. All ranks get the same result."""
        self.archive.copy_from(real)
        rounds, held = 0, 0
        while rounds < self.settings.rounds and held < (self.settings.add_buffer or self.batch_size):
            self.round(start)
            # The add buffer is the cells that imagined children hold, so one that was since beaten drops out.
            improved = self.archive.fitness[:-1] > real.fitness[:-1]
            rounds, held = rounds + 1, int(improved.sum())

        gain = self.archive.fitness[:-1] - torch.where(real.filled, real.fitness[:-1], -real.offset)
        cell = torch.where(improved, gain, -torch.inf).argsort(descending=True, stable=True)[:held]
        cell = cell[: self.batch_size]
        return Imagined(self.archive.genotype[cell], self.archive.fitness[cell], self.archive.descriptor[cell], rounds)

    def round(self, start: Tensor) -> None:
        children = self.breed(self.archive, len(start))
        with tensor_cores(start.device):
            episodes = self.play(children, start=start)
        self.archive.add(*map(distributed.gather, (children, episodes.fitness[:, 0], episodes.descriptor[:, 0])))


class _Scratch(Archive):
    """Every generation starts it afresh, so checkpoints leave it out."""

    def get_extra_state(self) -> dict[str, Tensor]:
        return {}

    def set_extra_state(self, state: dict[str, Tensor]) -> None:
        pass
