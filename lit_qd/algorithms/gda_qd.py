"""GDA-QD: Lim, Flageat and Cully, "Efficient Exploration using Model-Based Quality-Diversity with Gradients"."""

from lit_qd.algorithms.map_elites import MapElites
from lit_qd.qd.emitters.base import Emitter, Search
from lit_qd.qd.emitters.critic_gradient import CriticGradient
from lit_qd.qd.emitters.imagined import Imagined
from lit_qd.qd.emitters.mixture import Mixture, OnTrial
from lit_qd.settings.qd import GdaQdSettings


class GdaQd(MapElites):
    """The `surrogate` chooses the batch, and the `critic` improves a share of what it chose."""

    Settings = GdaQdSettings
    settings: GdaQdSettings

    def wire(self, search: Search) -> Emitter:
        settings, plain = self.settings, self.mutation(search)
        gradient = CriticGradient(search, settings.critic)
        imagined = Imagined(
            search, settings.imagination, settings.surrogate, self.mutation, self.batch_size, self.compiles
        )
        gradient.parents = imagined.sample
        self.surrogate, self.critic = imagined.surrogate, gradient.critic
        screened = OnTrial(search, imagined, plain, settings.imagination.adaptive)
        return Mixture(search, [screened, gradient], [settings.p_model])
