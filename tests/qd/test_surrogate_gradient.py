import gymnasium
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from lit_qd.qd.emitters.imagined import Imagined
from lit_qd.qd.emitters.surrogate_gradient import SurrogateGradient, _lambda_returns
from tests.algorithms.envs import WALK
from tests.helpers import TINY, fit, module_for, part, train

FIELD = ("task=point_maze", "task.walls=[]", "task.episode_length=25", "algorithm.hidden=[32,32]")
SMALL = ("algorithm=gda_qd", "algorithm.batch_size=64", "algorithm.imagination.rounds=2")
MODEL = "algorithm.surrogate={hidden: [32], max_steps: 150, frequencies: 0, learning_rate: 0.01}"


def misses(module, gradient):
    """How far from their targets the most insistent children end, as shares of the bounds."""
    requests = torch.cat([0.2 + 0.6 * torch.rand(64, 2), torch.ones(64, 1)], dim=1)
    gradient.requests = lambda count: requests
    ends = module.archive.cells.unit(module.play(gradient.ask(64)).descriptor[:, 0])
    del gradient.requests
    return (ends - requests[:, :2]).norm(dim=1).median()


@pytest.mark.parametrize("task", [FIELD, (*WALK, "task.episode_length=12")], ids=["own reward", "learned reward"])
@pytest.mark.learning
def test_its_children_go_where_they_are_sent(task):
    actor = (
        "algorithm.actor={count: 2, steps: 70, rollout_steps: 4, batch_size: 32, learning_rate: 0.005, discount: 0.5}"
    )
    module = module_for(*SMALL, MODEL, actor, *task, "budget.iterations=3")
    untrained = misses(module, part(module, SurrogateGradient))
    assert misses(train(module), part(module, SurrogateGradient)) < min(0.1, untrained / 3)


class Bait(gymnasium.Env):
    """Pushing right pays now, and winds a spring that costs three times as much, later."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.spring = 0.0
        return np.float32([0]), {}

    def step(self, action):
        reward, self.spring = action[0] - 0.6 * self.spring, 0.8 * self.spring + action[0]
        return np.float32([self.spring]), reward, False, False, {"place": 0.0}


gymnasium.register("Bait-v0", Bait, max_episode_steps=20)


@pytest.mark.learning
def test_the_critic_sees_past_the_rollouts():
    def fitness(critic_steps):
        task = ("task=gymnasium", "task.id=Bait-v0", "task.descriptor={info: [place], reduce: mean, bounds: [[-1, 1]]}")
        actor = "algorithm.actor={count: 1, steps: 250, rollout_steps: 1, batch_size: 64, discount: 0.9}"
        critic = f"algorithm.critic={{steps: {critic_steps}, hidden: [16], learning_rate: 0.01}}"
        module = fit(*SMALL, MODEL, actor, critic, *task, "algorithm.hidden=[8]", "budget.iterations=3")
        return module.play(part(module, SurrogateGradient).ask(8)).fitness.mean()

    assert fitness(critic_steps=1) > 15 > -15 > fitness(critic_steps=0)


def test_lambda_returns_of_a_true_value_are_that_value():
    """Reward 1 and discount 0.8. The second row ends with its second step."""
    discount, value = torch.tensor([[0.8, 0.8], [0.8, 0], [0.8, 0]]), torch.tensor([[5.0, 1], [5, 9], [5, 9]])
    assert_close(_lambda_returns(torch.ones(3, 2), value, discount), torch.tensor([[5, 1.8], [5, 1], [5, 1]]))


@pytest.mark.learning
def test_a_gradient_that_adds_nothing_loses_its_share_and_its_training():
    module = module_for(*SMALL, MODEL, *FIELD, "algorithm.actor={steps: 10, rollout_steps: 1}", "budget.iterations=2")
    gradient = part(train(module), SurrogateGradient)
    gradient.ask = lambda count: torch.zeros(count, module.archive.parameters_each)
    part(module, Imagined).generation = 60
    module.config = module_for(*SMALL, *FIELD, "budget.iterations=12").config
    assert module.metrics["actor_steps"] == 10
    assert train(module).metrics["children_gradient"] <= 2 and module.metrics["actor_steps"] <= 2


def test_with_discrete_actions_gda_qd_is_da_qd():
    lake = ("task=frozen_lake_4x4", "budget.iterations=3")
    assert torch.equal(*(fit(*TINY[name], *lake).policies().weights for name in ("gda_qd", "da_qd")))


@pytest.mark.parametrize("rate", [1e3, 1e30])
def test_a_surrogate_that_diverges_harms_nothing(rate):
    module = fit(*TINY["gda_qd"], "task=hopper", f"algorithm.surrogate.learning_rate={rate}", "budget.iterations=6")
    assert module.policies().weights.isfinite().all() and module.surrogate.weights.isfinite().all()
    assert (module.metrics["failed_episodes"], module.metrics["dropped"]) == (0, 0)


@pytest.mark.learning
def test_imagined_contacts_stay_in_bounds_and_beat_a_constant_guess():
    walker = ("task=gymnasium", "task.id=Hopper-v5", "task.episode_length=25", "archive.replays=0")
    contact = f"task.descriptor={{function: {__name__}.low, reduce: mean, bounds: [[0, 1]]}}"
    model = "algorithm.surrogate={hidden: [64, 64], max_steps: 400}"
    module = fit(*SMALL, "algorithm=da_qd", model, *walker, contact, "algorithm.hidden=[8]", "budget.iterations=4")
    policies = module.archive.sample(64).genotype
    real = module.play(policies).descriptor
    imagined = part(module, Imagined).play(policies, start=module.task.reset(64)).descriptor
    assert 0 <= imagined.min() <= imagined.max() <= 1
    assert (imagined - real).abs().mean() < 0.7 * (real - real.median()).abs().mean()


def low(observation, info):
    return [observation[0] < 1.215]
