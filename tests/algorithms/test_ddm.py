"""DDM's parts, against known answers and against runs without them."""

import pytest
import torch

import lit_qd
from lit_qd.diversity.leads import imitating
from lit_qd.networks.spaces import ActionSpace, ObservationPart
from tests.helpers import LEARNERS, TINY, fit


class Pads(lit_qd.Task):
    """A point on a line with a pad at each end. The left one is further. A colour and a clock are observed too."""

    state_size, observations, actions = 3, (ObservationPart((3,)),), ActionSpace(2)

    def __init__(self, settings, unit=1.0):
        super().__init__(settings, episode_length=12)
        self.unit = unit

    def reset(self, count, where=None):
        return torch.zeros(count, 3)

    def transition(self, state, action):
        return state + torch.cat([0.3 * self.unit * action, torch.ones(len(state), 1)], dim=1)

    def reward(self, state, action, next_state):
        return self.terminated(next_state) * self.unit

    def terminated(self, next_state):
        return (next_state[..., 0] > 0.5 * self.unit) | (next_state[..., 0] < -self.unit)


class Slope(Pads):
    def reward(self, state, action, next_state):
        return action[..., 0] + 0.5

    def terminated(self, next_state):
        return next_state[..., 0] > 1e9


def on(task, *overrides, learner="ppo"):
    common = ("task=custom", f"task.factory={__name__}.{task}", "algorithm.members=3", "learner.hidden=[16]")
    return fit("algorithm=ddm", f"learner={learner}", *common, *overrides)


def sides(module):
    policies = module.policies()
    return set(policies.paths[policies.fitness > 0, -1, 0].sign().tolist())


@pytest.mark.parametrize("unit", [1, 1000])
@pytest.mark.learning
def test_it_finds_the_further_pad_in_any_unit_where_the_control_does_not(unit):
    overrides = (f"task.kwargs={{unit: {unit}}}", "budget.iterations=80")
    assert sides(on("Pads", *overrides)) == {-1, 1}
    assert sum(sides(on("Pads", *overrides, "algorithm=independent", f"seed={n}")) == {1} for n in range(3)) >= 2


@pytest.mark.learning
def test_the_encoder_learns_that_the_place_matters_and_the_colour_does_not():
    learned, off, told = (
        on("Pads", "budget.iterations=25", own).policies().extras["observation_weights"].tolist()
        for own in ("algorithm.encoder.steps=1", "algorithm.encoder.steps=0", "algorithm.observation_weights={1: 3}")
    )
    assert learned[0] > 2 * learned[1] and learned[2] == 0
    assert off == pytest.approx([0.5**0.5, 0.5**0.5, 0])
    assert told == [0, 1, 0]


@pytest.mark.learning
def test_a_late_reward_goes_to_the_steps_that_earned_it():
    module = on("Slope", "task.reward_delay=12", "budget.iterations=30")
    steps = module.replay.sample(500)
    with_credit, with_pay = torch.stack([steps.action[:, 0], module.learner.credit(steps), steps.reward]).corrcoef()[
        0, 1:
    ]
    assert with_credit > 0.5 > 0.25 > with_pay
    assert on("Slope", "budget.iterations=2").learner.credit is None


@pytest.mark.parametrize("target_steps", [1, 3])
def test_an_off_policy_learner_trains_on_the_credit(target_steps):
    module = on("Slope", "task.reward_delay=12", "budget.iterations=2", "learner.random_steps=100", learner="td3")
    windows = module.replay.windows(module.pool(), (1, 3, 50), target_steps, 1.0, credit=lambda s: 0 * s.reward + 2)
    assert torch.allclose(windows.transitions.reward, 2 * 12 * windows.share)


@pytest.mark.learning
def test_a_lead_is_a_good_episode_unlike_the_held_way_and_a_member_can_follow_it():
    module = on("Pads", "budget.iterations=3", "algorithm.beta=0", "learner.episodes=30")
    replay, learner, features = module.replay, module.learner, module.features
    outlines = features.stored_outlines(replay, module.replay.newest(9999), 12, 32)
    right = outlines[(outlines[:, -1, 0] > 0.5)].mean(0, keepdim=True)
    features.weigh(torch.tensor([1.0, 0, 0]))
    (lead,) = module.leads.find(1, replay, features, right, module.restarts.standing.quality(replay.stored.fitness))
    assert (outlines[lead.episodes, -1, 0] < -1).all()
    weights = imitating(learner, learner.weights[:1], replay, lead)
    assert module.play_greedy(learner.split(weights)[0]).state[0, 0, -1, 0] < -0.5


@pytest.mark.parametrize(("quality", "followed"), [(0.2, False), (0.9, True)])
def test_only_a_good_lead_is_followed(quality, followed, monkeypatch):
    module = on("Pads", "budget.iterations=3")
    monkeypatch.setattr(module.restarts.standing, "quality", lambda returns: torch.full_like(returns, quality))
    before = module.learner.weights.detach().clone()
    module.begin_tries(torch.arange(module.members) == 1)
    assert (module.learner.weights != before).any(1).nonzero().flatten().tolist() == [1] * followed


@pytest.mark.parametrize("learner", LEARNERS)
def test_at_beta_0_and_without_restarts_it_is_the_control_bit_for_bit(learner):
    def weights(*overrides):
        return fit(*overrides, *LEARNERS[learner], "algorithm.restarts=false", "budget.iterations=6").policies().weights

    control = weights("algorithm=independent")
    assert torch.equal(weights("algorithm=ddm", "algorithm.beta=0"), control)
    assert not torch.equal(weights("algorithm=ddm", "algorithm.beta=0.5"), control)


def test_a_short_episode_is_paid_its_bonus_no_faster_than_one_of_the_usual_length():
    module = fit(*TINY["independent_td3"], "task=hopper", "task.episode_length=100", "budget.iterations=4")
    pool, learner, rewards = module.pool(), module.learner, []
    length = module.replay.stored.length.float()
    assert length.min() < 0.7 * length.mean()
    learner.fit = lambda sample, updates: rewards.append(sample(20).reward)
    learner.learn(None, module.replay, lit_qd.Bonus(pool, torch.ones(5, len(pool)), torch.ones(5)), 0)
    unit = learner.bonus_unit(module.replay.stored.fitness)
    assert float(rewards[0].max()) == pytest.approx(float(unit / length.mean()))


def test_only_the_pseudo_task_trains_the_published_encoder():
    frozen, trained = (
        fit(*TINY["ddm_published"], f"algorithm.encoder.steps={n}", "budget.iterations=3") for n in (0, 1)
    )
    start = type(frozen)(frozen.config).encoder.embed.weight
    assert torch.equal(frozen.encoder.embed.weight, start)
    assert not torch.equal(trained.encoder.embed.weight, start)
