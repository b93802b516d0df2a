import torch
from torch.testing import assert_close

from lit_qd import distributed
from lit_qd.learners.off_policy import Batch
from lit_qd.learners.sharing import OwnMembers
from tests.helpers import TINY, module_for


def test_a_ranks_members_learn_as_they_do_among_all(monkeypatch):
    whole, shared = (module_for(*TINY["independent_td3"], "learner.policy_noise=0").learner for _ in range(2))
    before = {name: tensor.clone() for name, tensor in whole.by_member().items()}
    seen, later = torch.randn(2, 5, 8, len(whole.scaled.mean))
    batch = Batch(seen, torch.randn(5, 8, whole.actions.size), torch.randn(5, 8), later, torch.rand(5, 8))
    whole.update(batch, with_actor=True)

    monkeypatch.setattr(distributed, "world_size", lambda: 2)
    monkeypatch.setattr(distributed, "rank", lambda: 1)
    OwnMembers(shared).learner.update(Batch(*(field[2:] for field in batch)), with_actor=True)
    for name, tensor in shared.by_member().items():
        assert torch.equal(tensor[:2], before[name][:2])
        assert not torch.equal(tensor[2:], before[name][2:])
        assert_close(tensor[2:], whole.by_member()[name][2:])
