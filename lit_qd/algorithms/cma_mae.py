"""CMA-MAE: Fontaine and Nikolaidis, "Covariance Matrix Adaptation MAP-Annealing", with diagonal covariances."""

from lit_qd.algorithms.map_elites import EmitterLoop
from lit_qd.qd.emitters.base import Emitter, Search
from lit_qd.qd.emitters.cma import Cma
from lit_qd.settings.qd import CmaMaeSettings


class CmaMae(EmitterLoop):
    """The emitter keeps the annealed thresholds. The loop's own, elitist archive holds the results."""

    Settings = CmaMaeSettings
    settings: CmaMaeSettings

    def wire(self, search: Search) -> Emitter:
        return Cma(search, self.settings, self.settings.batch_size)
