import torch
from torch.testing import assert_close

from lit_qd.collection import rollout
from tests.helpers import module_for


def test_playing_in_tiles_changes_no_episode(monkeypatch):
    module = module_for("algorithm=map_elites", "task=point_walls", "algorithm.hidden=[8]")
    weights, noise = module.actor.mlp.initial(10, gain=0.1), 0.1 * torch.randn(50, 10, 2, 2)
    noise[:, :4, :, 0] = 1  # The first tile runs into a wall, and stops before the others.
    together = module.play(weights, 2, noise)
    assert together.length[:4].max() < 20 and together.length[4:].max() == 50

    monkeypatch.setattr(rollout, "TILE_BYTES", 1)
    monkeypatch.setattr(rollout, "SMALLEST_TILE", 3)
    assert_close(module.play(weights, 2, noise).to_dict(), together.to_dict())
