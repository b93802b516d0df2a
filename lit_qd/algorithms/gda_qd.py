"""GDA-QD: Lim, Flageat and Cully, "Efficient Exploration using Model-Based Quality-Diversity with Gradients"."""

from torch import Tensor, nn

from lit_qd.algorithms.da_qd import PLAIN_SHARE, DaQd
from lit_qd.qd.emitters.base import Emitter, Search
from lit_qd.qd.emitters.critic_gradient import CriticGradient
from lit_qd.qd.emitters.mixture import LEAST_SHARE, Mixture
from lit_qd.qd.emitters.surrogate_gradient import SurrogateGradient
from lit_qd.settings.qd import GdaQdSettings

USUAL_SHARE = 0.1
"""The gradient's, of a real batch and of an imagined one, when its children do as well as the others."""
PAYING_SHARE = 0.02
"""What it earns, above the least, while its children add nearly half as much as the others."""
GRACE = 12
"""Generations for which the actors train fully whatever their children add, since they must learn before they can."""


class GdaQd(DaQd):
    """The `surrogate` chooses most of the batch. Gradients through it, or up the `critic`, make the rest."""

    Settings = GdaQdSettings
    settings: GdaQdSettings
    critic: nn.Module | None

    def wire(self, search: Search) -> Emitter:
        settings = self.settings
        if settings.gradient == "critic":
            return self.up_the_critic(search)
        if self.task.actions.discrete or self.task.episode_functions or settings.p_model == 1:
            return super().wire(search)
        return self.through_the_model(search)

    def up_the_critic(self, search: Search) -> Emitter:
        """The paper's operator, on the children that imagination chose."""
        plain, gradient = self.mutation(search), CriticGradient(search, self.settings.critic)
        imagined = self.imagination(search, self.mutation)
        self.critic, gradient.parents = gradient.critic, imagined.sample
        return self.beside(search, self.screened(search, imagined, plain), gradient)

    def through_the_model(self, search: Search) -> Emitter:
        """The actors' children are imagined too, where mutation spreads the best of them over the cells nearby."""
        gradient, plain = SurrogateGradient(search, self.settings.actor, self.settings.critic), self.mutation(search)
        imagined = self.imagination(
            search, lambda scratch: Mixture(scratch, [(gradient, 0), (self.mutation(scratch), 1)])
        )
        if self.settings.p_model is None:
            usual = [(imagined, 1 - USUAL_SHARE - PLAIN_SHARE), (gradient, USUAL_SHARE), (plain, PLAIN_SHARE)]
            batch = Mixture(search, usual, adaptive=True)
        else:
            batch = self.beside(search, self.screened(search, imagined, plain), gradient)

        def train(start: Tensor) -> dict[str, float]:
            """Their real children's gains also buy the actors their training time, and their place in imagination."""
            earned = (batch.shares[1] - batch.least[1] * batch.adaptive) / PAYING_SHARE
            effort = min(1, max(earned, GRACE / imagined.generation))
            batch.least[1] = max(LEAST_SHARE, USUAL_SHARE * min(1, GRACE / imagined.generation) ** 2)
            assert isinstance(imagined.inner, Mixture)
            imagined.inner.usual = [effort * USUAL_SHARE, 1 - effort * USUAL_SHARE]
            with self.timed("gradient"):
                return gradient.fit(imagined.surrogate, start, effort)

        self.critic, imagined.before_imagining = gradient.critic, train
        return batch

    def beside(self, search: Search, screened: Emitter, gradient: Emitter) -> Mixture:
        p_model = self.settings.p_model
        share = USUAL_SHARE if p_model is None else 1 - p_model
        return Mixture(search, [(screened, 1 - share), (gradient, share)], adaptive=p_model is None)
