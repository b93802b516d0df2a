import math

import pytest
import torch
from torch.testing import assert_close

from lit_qd.collection.replay import Replay
from lit_qd.collection.rollout import Rollout
from lit_qd.qd.emitters.imagined import Imagined
from lit_qd.qd.emitters.iso_line import IsoLine
from lit_qd.qd.surrogate import Surrogate
from lit_qd.settings.qd import SurrogateSettings
from lit_qd.settings.tasks import PointWallsSettings
from lit_qd.tasks import make_task
from tests.helpers import fit, module_for, part
from tests.toy_tasks import random_episodes


@pytest.fixture
def open_field():
    task = make_task(PointWallsSettings(walls=(((50, 50), (51, 51)),)))
    replay = Replay(task, 10_000)
    replay.add(random_episodes(task, 100))
    return task, replay


@pytest.mark.parametrize("loss", ["l1", "mse", "nll"])
@pytest.mark.learning
def test_learns_the_dynamics(open_field, loss):
    task, replay = open_field
    surrogate = Surrogate(
        task, SurrogateSettings(hidden=(32,), members=3, loss=loss, max_steps=300, learning_rate=0.01)
    )
    steps = replay.sample(500)  # not a multiple of the members

    def error():
        return (surrogate(steps.state, steps.action) - steps.next_state)[:, :2].abs().mean()

    untrained = error()
    surrogate.fit(replay)
    assert error() < 0.02 < 0.2 < untrained


def test_each_block_of_rows_goes_through_one_member(open_field):
    task, replay = open_field
    surrogate, steps = Surrogate(task, SurrogateSettings(members=2)), replay.sample(6)
    before = surrogate(steps.state, steps.action)
    surrogate.weights.data[1] *= 2
    assert (surrogate(steps.state, steps.action) != before).any(1).tolist() == [False] * 3 + [True] * 3


def test_a_refit_stops_when_validation_stalls(open_field):
    task, replay = open_field
    stalled = Surrogate(task, SurrogateSettings(hidden=(8,), learning_rate=1e-9, patience=3, max_steps=2000))
    assert stalled.fit(replay)["surrogate_steps"] == 200


@pytest.mark.parametrize("task", ["point_maze", "point_walls"])
def test_with_the_true_dynamics_imagined_scores_are_the_real_ones(task):
    module = fit(
        *(
            "algorithm=da_qd",
            f"task={task}",
            "algorithm.batch_size=64",
            "budget.iterations=1",
            "task.episode_length=40",
        ),
        "algorithm.surrogate.max_steps=0",
    )
    part(module, Imagined).play = Rollout(module.task, module.actor, step=module.task.transition)
    real_before = module.archive.fitness[:-1].clone()
    imagined = part(module, Imagined).imagine(module.task.reset(64))
    real = module.play(imagined.genotype)

    assert len(imagined.genotype) == len(imagined.genotype.unique(dim=0)) == 64
    assert_close(imagined.fitness, real.fitness[:, 0], atol=1e-3, rtol=1e-4)
    assert_close(imagined.descriptor, real.descriptor[:, 0], atol=1e-3, rtol=1e-4)
    assert torch.equal(module.archive.fitness[:-1], real_before)
    assert module.archive.add(imagined.genotype, real.fitness[:, 0], real.descriptor[:, 0]).added.float().mean() > 0.9


def test_iso_line_has_the_stated_spreads():
    parents, partners = torch.zeros(4000, 50), torch.zeros(4000, 50).index_fill(1, torch.tensor([0, 1]), 10)
    children = IsoLine(50, iso_sigma=0.01, line_sigma=0.1)(parents, partners)
    assert children[:, 2:].std() == pytest.approx(0.01, rel=0.02)
    assert children[:, 0].std() == pytest.approx(1.0, rel=0.05)
    assert children[:, :2].T.corrcoef()[0, 1] > 0.999  # one step along the line for the whole child
    assert children[:, 2:].T.corrcoef().fill_diagonal_(0).abs().max() < 0.08


def test_the_heading_frame_is_lossless_and_blind_to_place_and_heading():
    task = module_for("algorithm=map_elites", "task=ant_trap", "task.walls=[]").task
    frame, action, changes = task.body_frame(), torch.linspace(-1, 1, 8).expand(2, 8), []
    qpos = task.start_qpos[None].repeat(2, 0)
    qpos[1, :2], qpos[1, 3:7] = (3, -4), (math.cos(1), 0, 0, math.sin(1))
    state = task.start_from(qpos, torch.zeros(2, task.nv).numpy())
    for _ in range(5):
        before, state = state, task.transition(state, action)
        changes.append(frame.change(before, state))
        assert_close(frame.moved(before, changes[-1]), state, atol=1e-4, rtol=0)
    assert_close(*torch.stack(changes, dim=1), atol=1e-3, rtol=0)
    assert_close(*frame.inputs(state)[:, :-2], atol=1e-3, rtol=0)
    assert not torch.allclose(*(state - before)[:, :2], atol=1e-3)
