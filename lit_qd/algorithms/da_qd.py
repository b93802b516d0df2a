"""DA-QD (Lim et al., 2022), as the GDA-QD paper extends it: children are screened in a learned model first."""

from collections.abc import Callable
from typing import Any, ClassVar

from lit_qd.algorithms.map_elites import MapElites
from lit_qd.qd.emitters.base import Emitter, Search
from lit_qd.qd.emitters.imagined import Imagined
from lit_qd.qd.emitters.mixture import Mixture
from lit_qd.settings.qd import DaQdSettings, WithSurrogate

PLAIN_SHARE = 0.1
"""Of the batch, when plain children do as well as imagined ones. A poor model is worse than none."""


class DaQd(MapElites):
    Settings: ClassVar[Any] = DaQdSettings
    settings: WithSurrogate

    def wire(self, search: Search) -> Emitter:
        plain = self.mutation(search)
        return self.screened(search, self.imagination(search, self.mutation), plain)

    def imagination(self, search: Search, make_inner: Callable[[Search], Emitter]) -> Imagined:
        rounds, model = self.settings.imagination, self.settings.surrogate
        # Most rounds are cut short, and a model takes longer to compile than a task.
        compiles = self.repays_compiling(self.settings.batch_size, repeats=max(1, rounds.rounds // 3))
        imagined = Imagined(search, rounds, model, make_inner, self.batch_size, compiles)
        self.surrogate = imagined.surrogate
        return imagined

    def screened(self, search: Search, imagined: Imagined, plain: Emitter) -> Mixture:
        """Imagined children, made up with plain ones."""
        adaptive = self.settings.imagination.adaptive
        return Mixture(search, [(imagined, 1 - PLAIN_SHARE * adaptive), (plain, PLAIN_SHARE * adaptive)], adaptive)
