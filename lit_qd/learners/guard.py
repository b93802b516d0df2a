"""Keeps a member whose numbers blow up from spoiling the others or the saved policies."""

import warnings

import torch
from torch import Tensor

from lit_qd.errors import RunError
from lit_qd.learners.base import Learner

MAX_FAILURES_IN_A_ROW = 10


class DivergenceGuard:
    """Returns such a member, with its critics and optimiser, to its last finite state."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.last_good = [tensor.clone() for tensor in self._tensors()]
        self.failures_in_a_row = 0

    def _tensors(self) -> list[Tensor]:
        return list(self.learner.by_member().values())

    def __call__(self) -> int:
        """How many members it had to restore."""
        tensors = self._tensors()
        diverged = ~torch.stack([tensor.flatten(1).sum(1) for tensor in tensors]).isfinite().all(0)
        members = diverged.nonzero()[:, 0].tolist()
        self.failures_in_a_row = self.failures_in_a_row + 1 if members else 0
        if self.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            raise RunError(
                f"Members {members} diverged to NaN {MAX_FAILURES_IN_A_ROW} times in a row. "
                "Lower learner.learning_rate, or scale the task's rewards and observations."
            )
        if members:
            warnings.warn(f"Members {members} diverged to NaN, and go back to their last finite state.", stacklevel=1)
            for tensor, good in zip(tensors, self.last_good, strict=True):
                tensor[diverged] = good[diverged]
        torch._foreach_copy_(self.last_good, tensors)
        return len(members)
