import pytest
import torch
from torch.testing import assert_close

from lit_qd.collection import rollout
from tests.helpers import module_for
from tests.tasks.support import player, task_of


def test_playing_in_tiles_changes_no_episode(monkeypatch):
    module = module_for("algorithm=map_elites", "task=point_walls", "algorithm.hidden=[8]")
    weights, noise = module.actor.mlp.initial(10, gain=0.1), 0.1 * torch.randn(50, 10, 2, 2)
    noise[:, :4, :, 0] = 1  # The first tile runs into a wall, and stops before the others.
    together = module.play(weights, 2, noise)
    assert together.length[:4].max() < 20 and together.length[4:].max() == 50

    monkeypatch.setattr(rollout, "TILE_BYTES", 1)
    monkeypatch.setattr(rollout, "SMALLEST_TILE", 3)
    assert_close(module.play(weights, 2, noise).to_dict(), together.to_dict())


NOISY = {
    "random start": {"name": "point_maze", "random_start": True, "episode_length": 20},
    "slippery": {"name": "frozen_lake_4x4", "slippery": True},
    "chaotic": {"name": "half_cheetah"},
    "gymnasium": {"name": "gymnasium", "id": "Pendulum-v1", "episode_length": 20},
    "np.random": {"name": "gymnasium", "id": "tests.tasks.envs:Dot-v0", "kwargs": {"in_step": "numpy"}},
    "custom": {"name": "custom", "factory": "tests.tasks.own_tasks.Gusty", "kwargs": {"source": "numpy"}},
    "torchrl": {
        "name": "torchrl",
        "factory": "tests.tasks.own_tasks.Walk",
        "episode_length": 9,
        "kwargs": {"spread": 9},
    },
}


@pytest.mark.parametrize("kind", NOISY)
def test_policies_that_act_alike_score_alike_on_shared_seeds(kind):
    play = player(task_of(**NOISY[kind]))
    weights = play.actor.mlp.initial(1).repeat(5, 1)
    # One hidden unit is never read, so the rows differ and their actions do not.
    (_, bias), (last, _) = play.actor.mlp.layers(weights)
    last[:, 0], bias[:, 0, 0] = 0, torch.arange(5.0)
    played = play.on_shared_seeds(weights, 3)
    early = played.state[:, :, :5]  # Later, rounding tells even these apart.
    assert_close(early, early[:1].expand_as(early), atol=1e-3, rtol=1e-3)
    assert not torch.equal(played.state[0, 0], played.state[0, 1])
    copies = play.on_shared_seeds(weights[:1].repeat(5, 1), 3).fitness
    assert (copies == copies[0]).all()


@pytest.mark.parametrize("kind", ["random start", "slippery", "gymnasium", "np.random", "custom", "torchrl"])
def test_a_policys_luck_on_shared_seeds_does_not_depend_on_the_others(kind):
    play = player(task_of(**NOISY[kind]))
    weights = play.actor.mlp.initial(4, gain=3)
    torch.manual_seed(1)
    together = play.on_shared_seeds(weights, 3)
    later = play.on_shared_seeds(weights, 3)
    for row in range(4):
        torch.manual_seed(1)
        alone = play.on_shared_seeds(weights[row : row + 1], 3)[0]
        assert_close(together[row].fitness, alone.fitness, atol=1e-3, rtol=1e-3)
        assert torch.equal(together[row].alive.sum(-1), alone.length)
        assert_close(together[row].state[:, -1], alone.state[:, -1], atol=1e-3, rtol=1e-3)
    assert not torch.equal(later.state[:, :, :9], together.state[:, :, :9])
