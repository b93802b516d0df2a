"""What Lightning iterates over: a batch is an iteration's episodes, and an epoch is a hundredth of the budget."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from lit_qd.collection.collector import EpisodeCollector
from lit_qd.seeding import seeded

if TYPE_CHECKING:
    from lit_qd.training.module import Algorithm

EPOCHS = 100
"""Monitoring callbacks act once an epoch. At every iteration they would chase noise, and save far too often."""


def epochs_in(budget_used: float) -> int:
    return int(EPOCHS * budget_used + 1e-9)


class Feed:
    """It has a length because Lightning would otherwise fetch one batch ahead, with stale policies."""

    def __init__(self, module: Algorithm) -> None:
        self.module = module
        with seeded(0):  # a collector may reset its environment
            self.batches = iter(EpisodeCollector(module.play, module.next_plan, module.device))

    def __len__(self) -> int:
        return 10**9

    def __iter__(self) -> Iterator[Any]:
        module = self.module
        epoch = epochs_in(module.budget_used)
        while module.budget_used < 1 and epochs_in(module.budget_used) <= epoch:
            with module.beginning_iteration():
                episodes = next(self.batches)
            yield episodes
        if module.budget_used >= 1:
            # The budget outranks the Trainer's minimums, which would have it loop over empty epochs.
            loop = module.trainer.fit_loop
            module.trainer.should_stop, loop.min_epochs, loop.epoch_loop.min_steps = True, 0, None
