"""DA-QD (Lim et al., 2022), as the GDA-QD paper extends it: children are screened in a learned model first."""

from lit_qd.algorithms.map_elites import MapElites
from lit_qd.qd.emitters.base import Emitter, Search
from lit_qd.qd.emitters.imagined import Imagined
from lit_qd.qd.emitters.mixture import OnTrial
from lit_qd.settings.qd import DaQdSettings


class DaQd(MapElites):
    Settings = DaQdSettings
    settings: DaQdSettings

    def wire(self, search: Search) -> Emitter:
        settings, plain = self.settings, self.mutation(search)
        imagined = Imagined(
            search, settings.imagination, settings.surrogate, self.mutation, self.batch_size, self.compiles
        )
        self.surrogate = imagined.surrogate
        return OnTrial(search, imagined, plain, settings.imagination.adaptive)
