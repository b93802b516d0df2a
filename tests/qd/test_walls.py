import pytest
import torch

from lit_qd.qd.walls import DWELL, LEAKS, Walls
from tests.helpers import fit, module_for

BOUNDS = ((0.0, 10.0), (-1.0, 1.0))


def going(axis, *places):
    """One path of states `[1, time, 3]`: along one of the descriptor's axes, at the middle of the other."""
    states = torch.tensor([7.0, 5.0, 0.01]).repeat(1, len(places), 1)
    low, high = BOUNDS[axis]
    states[0, :, 1 + axis] = low + (high - low) * torch.tensor(places)
    return states


def stepped(walls, path):
    return walls(path[:, 0], path[:, 1])


def after(real, imagined, times=LEAKS, episode_length=1):
    walls = Walls(torch.tensor([1, 2]), BOUNDS, episode_length)
    for _ in range(DWELL):
        walls.see_real(real[0, :-1], real[0, 1:])
    walls.see_imagined(imagined.expand(times, -1, -1))
    walls.see_real(real[0, :-1], real[0, 1:])
    return walls


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("way", [1, -1])
def test_a_wall_stands_where_imagination_went_on_and_nothing_real_did(axis, way):
    def path(*places):
        return going(axis, *(0.5 + way * place for place in places))

    walls, span = after(path(-0.3, -0.1, 0.1), path(-0.3, 0.0, 0.2, 0.4)), BOUNDS[axis][1] - BOUNDS[axis][0]
    stopped = stepped(walls, path(0.0, 0.3))
    assert (stopped - path(0.1)[0]).abs().max() < 0.003 * span
    assert torch.equal(walls(stopped, path(0.3)[0]), stopped)
    for free in (path(0.05, -0.2), path(0.3, 0.45)):
        assert torch.equal(stepped(walls, free), free[:, 1])

    through = path(0.0, 0.3)
    walls.see_real(through[:, 0], through[:, 1])
    assert torch.equal(stepped(walls, through), through[:, 1])


@pytest.mark.parametrize("evidence", [{"times": LEAKS - 1}, {"episode_length": 10}])
def test_ground_that_is_only_unexplored_stays_open(evidence):
    walls, step = after(going(0, 0.2, 0.6), going(0, 0.2, 0.9), **evidence), going(0, 0.5, 0.9)
    assert torch.equal(stepped(walls, step), step[:, 1])


@pytest.mark.parametrize(("task", "columns"), [("point_maze", [0, 1]), ("ant_trap", [0, 1]), ("walker2d", None)])
def test_walls_are_for_a_final_place(task, columns):
    walls = Walls.of(module_for("algorithm=map_elites", f"task={task}", "task.episode_length=2").task)
    assert (walls and walls.columns.tolist()) == columns


@pytest.mark.learning
def test_fewer_imagined_episodes_pass_through_the_mazes_wall():
    module = fit(
        *("algorithm=da_qd", "task=point_maze", "task.episode_length=40", "budget.iterations=12"),
        *(
            "algorithm.batch_size=128",
            "algorithm.hidden=[16]",
            "algorithm.iso_sigma=0.1",
            "algorithm.imagination.rounds=8",
        ),
        "algorithm.surrogate={hidden: [32, 32], max_steps: 100}",
    )
    children = module.archive.sample(1000).genotype
    (left, _), (height, _) = module.task.settings.walls[0]

    def leaks():
        state = module.emitter.emitters[0].play(children).state[:, 0]
        before, later = state[:, :-1], state[:, 1:]
        right_of_its_end = torch.minimum(before, later)[..., 0] > left
        return (right_of_its_end & (before[..., 1] < height + 0.01) & (later[..., 1] >= height + 0.01)).any(1).sum()

    with_walls, module.surrogate.walls = leaks(), None
    assert with_walls < leaks()
