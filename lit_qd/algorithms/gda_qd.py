"""GDA-QD: Lim, Flageat and Cully, "Efficient Exploration using Model-Based Quality-Diversity with Gradients"."""

import torch

from lit_qd.algorithms.da_qd import DaQd
from lit_qd.algorithms.map_elites import Offspring
from lit_qd.algorithms.pga_me import CriticGuided
from lit_qd.settings.qd import GdaQdSettings


class GdaQd(DaQd, CriticGuided):
    """DA-QD's `surrogate` chooses the batch, and PGA-ME's `critic` improves a share of it."""

    settings: GdaQdSettings

    def offspring(self) -> Offspring:
        unchanged = round(self.settings.p_model * self.batch_size)
        children = self.screened(unchanged)

        assert self._imagined is not None
        pool = self._imagined.genotype if len(self._imagined.genotype) else self.archive.sample(self.batch_size)
        parents = pool[torch.randint(len(pool), (self.batch_size - unchanged,), device=self.device)]
        return children | {"gradient": self.improve(parents)}
