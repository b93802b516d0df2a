import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from lit_qd.qd.archive import Archive
from lit_qd.qd.cells import Grid
from lit_qd.qd.replaying import DEPTH, ReplayingArchive
from tests.helpers import TINY, fit

CELLS = Grid(((0, 1),), (10,))


def offer(archive, *rows):
    """Each row is a name, which is also the genotype, a fitness and a descriptor."""
    name, fitness, descriptor = torch.tensor(rows, dtype=torch.float32).T
    return archive.add(name[:, None], fitness, descriptor[:, None])


def replay(archive, name, *episodes):
    slot = ((archive.pool_genotype[:, 0] == name) & (archive.rank < DEPTH)).nonzero()[:, 0]
    fitness, descriptor = torch.tensor(episodes, dtype=torch.float32).T
    archive.add_replays(slot.expand(len(episodes)), fitness, descriptor[:, None])


def elites(archive):
    found = archive.elites()
    return dict(zip(found["cell"].tolist(), found["genotype"][:, 0].tolist(), strict=True))


@given(st.integers(0, 10**6))
def test_until_a_replay_it_is_the_plain_archive(seed):
    torch.manual_seed(seed)
    plain, replaying = Archive(CELLS, 2, 3.0), ReplayingArchive(CELLS, 2, 3.0)
    for _ in range(6):
        fitness = torch.randn(12).round(decimals=1).where(torch.rand(12) > 0.1, torch.nan)
        batch = torch.randn(12, 2), fitness, torch.rand(12, 1), torch.randn(12, 51, 2)
        assert_close(replaying.add(*batch), plain.add(*batch))
    assert_close(replaying.elites(), plain.elites())


def test_a_lucky_elite_moves_to_where_it_belongs_and_the_next_steps_in():
    archive = ReplayingArchive(CELLS, 1)
    offer(archive, (1, 5, 0.15), (2, 9, 0.15))
    assert elites(archive) == {1: 2}
    replay(archive, 2, (3, 0.75), (torch.nan, 0.1), (3, 0.75))
    assert elites(archive) == {1: 1, 5: 2}
    assert archive.fitness[5] == 5
    assert archive.descriptor[5, 0] == pytest.approx(0.55)


def test_a_mean_of_many_episodes_outranks_one_that_is_a_little_higher():
    archive = ReplayingArchive(CELLS, 1, offset=-100)
    offer(archive, (1, 10, 0.15), (9, 99, 0.95))
    replay(archive, 1, *[(6, 0.15), (14, 0.15)] * 4)
    assert offer(archive, (2, 11, 0.15)).added.tolist() == [False]
    assert offer(archive, (3, 14, 0.15)).added.tolist() == [True]


@pytest.mark.parametrize(("other_fitness", "winner"), [(12, 1), (0, 2)])
def test_a_steady_policy_beats_a_slightly_better_one_unless_that_is_the_best_of_all(other_fitness, winner):
    archive = ReplayingArchive(CELLS, 1)
    offer(archive, (1, 10, 0.55), (2, 10.5, 0.55), (3, other_fitness, 0.05))
    replay(archive, 1, (10, 0.55), (10, 0.55))
    replay(archive, 2, (10.5, 0.25), (10.5, 0.85))
    assert elites(archive)[5] == winner


def test_where_every_policy_is_steady_a_better_newcomer_need_not_prove_it():
    archive = ReplayingArchive(CELLS, 1, offset=1000)
    offer(archive, (1, 10, 0.15), (9, 99, 0.95))
    replay(archive, 1, (10, 0.15), (10, 0.15))
    assert offer(archive, (2, 10.1, 0.15)).added.tolist() == [True]


def test_its_state_holds_the_whole_pool():
    archive, loaded = ReplayingArchive(CELLS, 1), ReplayingArchive(CELLS, 1)
    offer(archive, *[(name, name, 0.15) for name in range(1, DEPTH + 3)])
    replay(archive, DEPTH + 2, (DEPTH + 1, 0.16))
    loaded.load_state_dict(archive.state_dict())
    assert_close(loaded.merit[:-1], archive.merit[:-1])
    for each in (archive, loaded):
        replay(each, DEPTH + 2, (0, 0.9), (0, 0.9))
    assert elites(loaded) == elites(archive) == {1: DEPTH + 1, 5: DEPTH + 2}


@pytest.mark.parametrize("name", ["map_elites", "dcrl_me", "gda_qd", "cma_mae", "nsr_es"])
def test_every_archive_algorithm_replays_within_its_budget(name):
    metrics = fit(*TINY[name], "task.random_start=true", "budget.evaluations=160", "archive.shape=[8,8]").metrics
    assert 0 < metrics["replays"] <= 0.4 * metrics["evaluations"] < 0.4 * 180


@pytest.mark.learning
def test_replays_make_the_archives_claims_truer():
    def error(*overrides):
        run = ("algorithm=map_elites", "task=point_maze", "task.random_start=true", "task.episode_length=40")
        module = fit(*run, "algorithm.hidden=[16]", "budget.evaluations=20_000", "archive.replays=0", *overrides)
        claimed = module.archive.elites()
        return (module.play(claimed["genotype"], 8).descriptor.mean(1) - claimed["descriptor"]).norm(dim=1).median()

    assert error() < 0.75 * error("archive.replay_share=0")
