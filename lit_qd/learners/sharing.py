"""Ranks that each train some of the members, and so need not wait for each other at every step."""

import copy
from typing import TYPE_CHECKING

from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.networks.adam import Adam

if TYPE_CHECKING:
    from lit_qd.learners.off_policy import OffPolicy


class OwnMembers:
    """This rank's members as a learner of their own, whose tensors are views of the whole one's."""

    def __init__(self, whole: OffPolicy) -> None:
        self.rows = distributed.share(whole.members)
        self.tensors = [whole.waiting, *whole.by_member().values()]
        # What is in deepcopy's memo stands in for a copy.
        memo: dict[int, object] = {id(each): each for each in (whole.own_members, whole.observe, whole.credit)}
        for tensor in (*whole.parameters(), *whole.buffers()):
            memo[id(tensor)] = self._view(tensor) if tensor.ndim > 1 or tensor is whole.waiting else tensor
        self.learner = copy.deepcopy(whole, memo)
        self.learner.members = len(self.learner.weights)
        self.learner.graphed_update.collective = False
        for module in self.learner.modules():
            if isinstance(module, Adam):
                module.local = True

    def is_of(self, whole: OffPolicy) -> bool:
        """Not once that has moved to another device, as around each fit."""
        return self.tensors[0] is whole.waiting

    def _view(self, tensor: Tensor) -> Tensor:
        view = tensor.detach()[self.rows]
        return nn.Parameter(view) if isinstance(tensor, nn.Parameter) else view

    def exchange(self) -> None:
        """Every rank gets every member as its owner has trained it."""
        for tensor in self.tensors:
            distributed.join_shares(tensor)
