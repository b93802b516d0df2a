"""How hard each member is pushed toward diversity in this iteration."""

from torch import Tensor

from lit_qd.settings.population import ScheduleSettings


class Schedule:
    """Called with a method's own weight on diversity, it gives each member's, `[members]`. It needs no saving."""

    def __init__(self, settings: ScheduleSettings) -> None:
        self.settings = settings

    def update(self, iteration: int, progress: float, good: Tensor, own_share: Tensor | float = 1.0) -> None:
        """`good`, `[members]`: who came near the best return. `own_share`: what each one's present try drew."""
        settings = self.settings
        self.fade = 1 - iteration % settings.beta_period / settings.beta_period if settings.beta_period else 1.0
        if settings.beta_until is not None and progress >= settings.beta_until:
            self.fade = 0.0
        self.shares = own_share * ~(good & settings.spare_best)

    def __call__(self, weight: float) -> Tensor:
        return weight * self.fade * self.shares
