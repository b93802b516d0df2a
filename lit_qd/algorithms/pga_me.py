"""PGA-MAP-Elites (Nilsson and Cully, 2021): some children climb a TD3 critic in place of mutating."""

from lit_qd.algorithms.map_elites import MapElites
from lit_qd.qd.emitters.base import Emitter, Search
from lit_qd.qd.emitters.critic_gradient import CriticGradient
from lit_qd.qd.emitters.mixture import Mixture
from lit_qd.settings.qd import PgaMeSettings


class PgaMe(MapElites):
    Settings = PgaMeSettings
    settings: PgaMeSettings

    def wire(self, search: Search) -> Emitter:
        mutation, gradient = self.mutation(search), CriticGradient(search, self.settings.critic)
        self.critic = gradient.critic
        return Mixture(search, [(mutation, self.settings.p_mutation), (gradient, 1 - self.settings.p_mutation)])
