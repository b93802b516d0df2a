import pytest
import torch

from lit_qd.collection.rollout import Rollout
from lit_qd.collection.ways import WAY_BYTES, as_bytes, count_ways, usual_ways
from lit_qd.networks.actor import Actor
from lit_qd.networks.stacked import StackedMLP
from lit_qd.population.distinct import distinct_rows, judge_members
from lit_qd.tasks.adapters.descriptors import way_name
from tests.helpers import TINY, fit
from tests.tasks.support import task_of

CORNERS = "tests.tasks.history_envs:Corners-v0"
EAST, SLOWLY_EAST, EAST_ASKEW, WEST, STILL = (3, 0), (0.6, 0), (3, 0.1), (-3, 0), (0, 0)


def heading(task, *directions):
    """Policies that hold one action."""
    play = Rollout(task, Actor(StackedMLP((task.observation_size, 2))))
    weights = torch.zeros(len(directions), play.actor.mlp.parameter_count)
    weights[:, -2:] = torch.tensor(directions)
    return play, weights


def verdict(task, *directions):
    play, weights = heading(task, *directions)
    return judge_members(play, weights, play.on_shared_seeds(weights, 8).fitness.mean(1), 6)


@pytest.mark.parametrize(("noise", "unit"), [(0, 1), (0.1, 1), (0.1, 1e-6), (0, 1e6)])
def test_members_count_once_for_each_good_way_in_any_units(noise, unit):
    task = task_of("gymnasium", id=CORNERS, kwargs={"noise": noise, "unit": unit})
    assert verdict(task, *[EAST] * 5)[:2] == ([0, 1, 2, 3, 4], [0])
    assert verdict(task, EAST, SLOWLY_EAST, STILL, WEST, EAST_ASKEW)[:2] == ([0, 1, 3, 4], [0, 3])


def test_near_copies_are_one_on_a_task_that_no_seed_repeats():
    task = task_of("gymnasium", id="tests.tasks.envs:Dot-v0", kwargs={"in_reset": "entropy", "in_step": "entropy"})
    play, weights = heading(task, *[(2 + row / 100, 2) for row in range(5)])
    assert judge_members(play, weights, torch.full((5,), 1e3), 8).distinct == [0]


def test_members_that_do_not_beat_random_actions_count_as_one():
    task = task_of("gymnasium", id=CORNERS)
    assert verdict(task, (0, 3), (0, -3), STILL).metrics["distinct_members"] == 1


def test_the_same_visits_in_another_order_differ():
    there_and_back = torch.cat([torch.linspace(0, 1, 6), torch.linspace(1, 0, 6)])
    left_first = torch.cat([-there_and_back, there_and_back])
    paths = torch.stack([left_first, -left_first, left_first.roll(1)]).view(3, 1, -1, 1)
    assert distinct_rows(paths, paths, paths) == [0, 1]


def test_circling_either_way_from_random_starts_differs():
    angle = 6.28 * torch.rand(16, 1) + torch.tensor([1, -1, 1.02]).view(3, 1, 1) * torch.linspace(0, 6.28, 50)
    paths = torch.stack([angle.cos(), angle.sin()], dim=-1)
    assert distinct_rows(paths, paths, paths) == [0, 1]


@pytest.mark.parametrize("workers", [0, 1])
def test_ways_are_named_by_the_info_key(workers):
    task = task_of("gymnasium", id=CORNERS, way="way", workers=workers, kwargs={"noise": 0.05, "names": ["←", 0]})
    play, weights = heading(task, EAST, STILL, WEST, EAST)
    assert usual_ways(task, play.on_shared_seeds(weights, 3)) == ["0", "", "←", "0"]
    assert count_ways(play, task, weights, 3) == {"ways": 2}
    task.close()


def test_what_names_a_way():
    values = (None, False, "", float("nan"), (), 0, 2.0, True, ("a", "b"), torch.tensor([3]).numpy())
    assert [way_name(value) for value in values] == ["", "", "", "", "", "0", "2", "True", "a, b", "3"]
    long = as_bytes(["x" * WAY_BYTES + end for end in "ab"])
    assert not torch.equal(*long)


def test_a_run_counts_its_ways_without_learning_from_them():
    overrides = (*TINY["independent_ppo"], "task=gymnasium", f"task.id={CORNERS}", "budget.iterations=15")
    overrides += ("learner.episodes=8", "learner.learning_rate=0.02", "task.episode_length=30")
    named, plain = fit(*overrides, "task.way=way"), fit(*overrides)
    assert torch.equal(named.policies().weights, plain.policies().weights)
    ends = [path[-1, 0] for path in named.policies().paths]
    expected = ["" if abs(end) < 1 else "east" if end > 0 else "west" for end in ends]
    assert [row["way"] for row in named.policies().table()] == expected
    assert named.metrics["ways"] == len(set(expected) - {""}) > 0
    assert named.final_metrics["good_members"] == sum(map(bool, expected))
    assert named.final_metrics == plain.final_metrics


def test_five_goals_in_a_row_are_five():
    paths = (torch.arange(5.0).view(5, 1) - 2) * torch.linspace(0, 4, 50).clamp(max=1)
    assert distinct_rows(*[paths.view(5, 1, 50, 1)] * 3) == [0, 1, 2, 3, 4]
