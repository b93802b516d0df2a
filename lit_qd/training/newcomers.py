"""The policies of `init` that a run has yet to play. They travel with its checkpoints, so their source may go."""

from typing import ClassVar

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.networks.actor import Actor
from lit_qd.networks.rescaling import RAW, rescale
from lit_qd.networks.stateful import Stateful


class Newcomers(Stateful):
    saved: ClassVar = ["arrived", "batches"]

    def __init__(self) -> None:
        super().__init__()
        self.arrived = False
        """Whether `init` has been read."""
        self.batches: list[Tensor] = []
        """Each `[policies of all ranks, parameters]`, on raw observations."""

    def next_genotypes(self, actor: Actor, device: torch.device) -> Tensor:
        """This rank's share of the first batch."""
        batch = self.batches[0]
        genotype = batch[distributed.share(len(batch))].to(device, copy=True)
        if actor.scaled is not None:
            rescale(actor.mlp, genotype, RAW, (actor.scaled.mean, actor.scaled.std))
        return genotype
