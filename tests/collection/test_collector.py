import pytest
import torch
from torch.testing import assert_close

from lit_qd.collection.collector import Collector, EpisodeCollector, Plan
from lit_qd.collection.population_policy import PopulationPolicy
from lit_qd.collection.rollout import Rollout
from lit_qd.errors import InputError
from lit_qd.networks.actor import Actor
from lit_qd.networks.stacked import StackedMLP
from lit_qd.runs.policies import LABEL_COLUMNS, Header, Policies
from lit_qd.tasks.env import TaskEnv
from tests.helpers import TINY, fit
from tests.tasks.support import task_of
from tests.toy_tasks import Corridor

MEMBERS, EPISODES = 6, 2
TASKS = {
    "early_endings": lambda: Corridor(12, [3, 14, 12, 1, 7]),
    "random_starts": lambda: task_of("point_maze", episode_length=15, random_start=True),
    "discrete": lambda: task_of("frozen_lake_4x4", episode_length=12),
    "mujoco": lambda: task_of("hopper", episode_length=30),
    "delayed_reward": lambda: task_of("hopper", episode_length=30, reward_delay=7),
}


def random_policies(task):
    mlp = StackedMLP((task.observation_size, 8, task.actions.size))
    header = Header(kind="members", mlp=mlp, observations=task.observations, actions=task.actions, basis="exact")
    labels = dict.fromkeys(LABEL_COLUMNS, torch.zeros(MEMBERS))
    return Policies(header, mlp.initial(MEMBERS), **labels, paths=torch.zeros(MEMBERS, 1, 2))


def stock_batch(task, policies, steps):
    """`[members, episodes, steps]`, from a full reset on seed 1."""
    count = len(policies) * EPISODES
    collector = Collector(
        TaskEnv(task, count),
        PopulationPolicy(policies),
        frames_per_batch=count * steps,
        reset_at_each_iter=True,
        auto_register_policy_transforms=False,
    )
    torch.manual_seed(1)
    return next(iter(collector)).unflatten(0, (len(policies), EPISODES))


def fused_episodes(task, policies):
    torch.manual_seed(1)
    return Rollout(task, Actor(policies.header.mlp, task.actions.discrete))(policies.weights, EPISODES)


@pytest.mark.parametrize("name", TASKS)
def test_a_stock_collector_plays_the_fused_loops_episodes(name):
    task = TASKS[name]()
    policies = random_policies(task)
    stock, fused = stock_batch(task, policies, task.episode_length), fused_episodes(task, policies)
    length = stock["next", "done"][..., 0].byte().argmax(-1) + 1
    assert torch.equal(length, fused.length)
    assert name in ("random_starts", "discrete") or length.unique().numel() > 1
    live = stock[:, :, : fused.alive.shape[-1]][fused.alive]
    assert_close(live["state"], fused.state[:, :, :-1][fused.alive])
    assert_close(live["action"], fused.action[fused.alive])
    assert_close(live["next", "state"], fused.state[:, :, 1:][fused.alive])
    assert_close(live["next", "reward"][:, 0], fused.reward[fused.alive])
    assert torch.equal(live["next", "terminated"][live["next", "done"]], fused.terminated.flatten())


def test_a_stock_collector_restarts_ended_episodes_and_leaves_no_reward_unpaid():
    task = Corridor(12, [3, 5])
    task.reward_delay = 2
    rewards = stock_batch(task, random_policies(task), 10)["next", "reward"][0, :, :, 0]
    assert rewards.tolist() == [[0, 2, 1, 0, 2, 1, 0, 2, 1, 0], [0, 2, 0, 2, 1, 0, 2, 0, 2, 1]]


def test_a_failed_simulation_ends_its_episode_in_both_loops():
    task = Corridor(4, [torch.nan, 9])
    policies = random_policies(task)
    truncated = stock_batch(task, policies, 4)["next", "truncated"][0, :, :, 0]
    assert (truncated.byte().argmax(-1) + 1).tolist() == fused_episodes(task, policies).length[0].tolist() == [1, 4]


def test_a_trained_population_scores_its_fitness_under_a_stock_collector():
    module = fit(*TINY["independent_ppo"], "task=point_maze", "task.episode_length=20", "budget.iterations=2")
    policies = module.policies()
    returns = stock_batch(module.task, policies, 20)["next", "reward"].sum((2, 3))
    assert_close(returns[:, 0], policies.fitness)


def test_copies_that_the_policies_do_not_divide_are_refused():
    task = Corridor(4, [9])
    with pytest.raises(InputError, match="a multiple of 6"):
        TaskEnv(task, 8).rollout(1, PopulationPolicy(random_policies(task)))


def test_the_episode_collector_resets_a_task_only_to_play(monkeypatch):
    task, resets = Corridor(4, [9]), []
    policies, reset = random_policies(task), task.reset
    monkeypatch.setattr(task, "reset", lambda count, where=None: resets.append(count) or reset(count))
    play = Rollout(task, Actor(policies.header.mlp))
    collector = EpisodeCollector(play, lambda: Plan(policies.weights), torch.device("cpu"))
    assert isinstance(collector, Collector) and not resets
    assert next(iter(collector)).fitness.flatten().tolist() == [4] * MEMBERS
    assert resets == [MEMBERS]
