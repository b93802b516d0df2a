"""Each loss against TorchRL's, for the second of two members."""

import pytest
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torch import nn
from torch.testing import assert_close
from torchrl.data import OneHot
from torchrl.modules import (
    IndependentNormal,
    OneHotCategorical,
    ProbabilisticActor,
    QValueActor,
    TanhNormal,
    ValueOperator,
)
from torchrl.objectives import ClipPPOLoss, DQNLoss, SACLoss, TD3Loss
from torchrl.objectives.value import GAE

from lit_qd.learners.off_policy import Batch
from lit_qd.learners.ppo import Steps
from lit_qd.learners.sac import mean_and_log_std
from lit_qd.networks.actor import random_actions
from lit_qd.networks.label import Label
from lit_qd.networks.policy import Policy
from lit_qd.networks.spaces import ActionSpace
from tests.helpers import LEARNERS, module_for

pytestmark = pytest.mark.filterwarnings("ignore:No target network updater")
ROWS = 32


class Through(nn.Module):
    """A genotype as an ordinary network, with its inputs joined and `finish` applied to its output."""

    def __init__(self, mlp, genotype, finish=lambda output: output):
        super().__init__()
        self.network = Policy(mlp, genotype.detach(), (), ActionSpace(1), Label()).network.requires_grad_()
        self.finish = finish

    def forward(self, *inputs):
        return self.finish(self.network(torch.cat(inputs, dim=-1)))


def module_with(name, *overrides):
    return module_for("algorithm=independent", "algorithm.members=2", *LEARNERS[name], *overrides)


def off_policy_batch(module):
    size, ended = module.task.observation_size, torch.rand(2, ROWS) < 0.3
    action = random_actions((2, ROWS), module.task.actions, "cpu")
    batch = Batch(torch.randn(2, ROWS, size), action, torch.randn(2, ROWS), torch.randn(2, ROWS, size), 0.99 * ~ended)
    after = {"observation": batch.next_observation, "reward": batch.reward[..., None]}
    after |= {"done": ended[..., None], "terminated": ended[..., None]}
    return batch, TensorDict({"observation": batch.observation, "action": action, "next": after}, [2, ROWS])[1]


def twin_critics(learner):
    return [ValueOperator(Through(learner.critic, row), ["observation", "action"]) for row in learner.critics[1]]


@torch.no_grad()
def drift(learner, loss, *names):
    """Shrinks the online networks on both sides, so that mistaking them for the targets would show."""
    for parameter in (*(getattr(learner, name) for name in names), *loss.parameters()):
        parameter *= 0.7


def test_td3():
    module = module_with("td3", "learner.policy_noise=0")
    td3, (batch, data) = module.learner, off_policy_batch(module)
    actor = TensorDictModule(Through(td3.actor.mlp, td3.weights[1], torch.tanh), ["observation"], ["action"])
    loss = TD3Loss(actor, twin_critics(td3), bounds=(-1, 1), policy_noise=0, loss_function="l2")
    drift(td3, loss, "weights", "critics")
    expected = loss(data)
    assert_close(td3.critic_loss(batch)[1], expected["loss_qvalue"])
    assert_close(td3.actor_loss(batch)[1], expected["loss_actor"])


def test_dqn():
    module = module_with("dqn")
    dqn, (batch, data) = module.learner, off_policy_batch(module)
    values = QValueActor(Through(dqn.actor.mlp, dqn.weights[1]), spec=OneHot(4))
    loss = DQNLoss(values, double_dqn=True, action_space="one_hot")
    with torch.no_grad():
        for parameter in (dqn.weights, *loss.parameters()):
            parameter.neg_()  # the online network now picks other actions than the target would
    assert_close(dqn.loss(batch)[1], loss(data)["loss"])


def test_sac(monkeypatch):
    # Both sides draw the same noise.
    monkeypatch.setattr(torch, "randn_like", lambda like: torch.full_like(like, 0.4))
    monkeypatch.setattr("torch.distributions.normal._standard_normal", lambda shape, **_: torch.full(shape, 0.4))
    module = module_with("sac", "learner.initial_alpha=0.3")
    sac, (batch, data) = module.learner, off_policy_batch(module)

    def gaussian(output):
        mean, log_std = mean_and_log_std(output)
        return mean, log_std.exp()

    network = TensorDictModule(Through(sac.gaussian.mlp, sac.weights[1], gaussian), ["observation"], ["loc", "scale"])
    actor = ProbabilisticActor(network, ["loc", "scale"], distribution_class=TanhNormal)
    expected = SACLoss(actor, twin_critics(sac), alpha_init=0.3, target_entropy=-2, loss_function="l2")(data)
    ours = (sac.critic_loss(batch), *sac.actor_losses(batch))
    for loss, name in zip(ours, ("loss_qvalue", "loss_actor", "loss_alpha"), strict=True):
        assert_close(loss[1], expected[name], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("task", ["point_walls", "frozen_lake_4x4"])
def test_ppo(task):
    module = module_with("ppo", f"task={task}")
    ppo, discrete = module.learner, module.task.actions.discrete
    ppo.weights.data += 0.2 * torch.randn_like(ppo.weights)
    observation = torch.randn(2, ROWS, module.task.observation_size)
    action = random_actions((2, ROWS), module.task.actions, "cpu")
    old = ppo.log_probability(observation, action)[0].detach() + 0.3 * torch.randn(2, ROWS, 1)
    steps = Steps(observation, action, old, *torch.randn(3, 2, ROWS, 1))

    network, log_std = ppo.split(ppo.weights.detach())
    keys = ["logits"] if discrete else ["loc", "scale"]
    finish = (lambda out: out) if discrete else (lambda out: (out.tanh(), log_std[1].exp().expand_as(out)))
    actor = ProbabilisticActor(
        TensorDictModule(Through(ppo.actor.mlp, network[1], finish), ["observation"], keys),
        keys,
        distribution_class=OneHotCategorical if discrete else IndependentNormal,
        return_log_prob=True,
    )
    loss = ClipPPOLoss(actor, ValueOperator(Through(ppo.critic, ppo.critics[1]), ["timed"]), loss_critic_type="l2")
    names = ("observation", "action", "action_log_prob", "advantage", "value_target", "clock")
    data = TensorDict(dict(zip(names, steps._replace(log_probability=old[..., 0]), strict=True)), [2, ROWS])[1]
    expected = loss(data.set("timed", torch.cat([data["observation"], data["clock"]], dim=-1)))
    for ours, name in zip(ppo.losses(steps), ("loss_objective", "loss_critic", "entropy"), strict=True):
        assert_close(ours[1], expected[name])


def test_ppo_targets_are_torchrls_gae_on_each_episode_alone():
    module = module_with("ppo", "task=frozen_lake_4x4", "task.episode_length=5", "learner.episodes=8")
    ppo = module.learner
    episodes = module.play(*module.propose())
    assert 0 < episodes.terminated.sum() < 16
    value = ValueOperator(Through(ppo.critic, ppo.critics[1]))
    scaled = ppo.experience(episodes, episodes.alive, None).target
    targets = (scaled * ppo.returns.std + ppo.returns.mean).view(episodes.reward.shape)
    for episode, target in zip(episodes[1], targets[1], strict=True):
        length = int(episode.length)
        observation, done = module.task.observe(episode.state), (torch.arange(length) == length - 1).unsqueeze(1)
        observation = torch.cat([observation, torch.linspace(-1, 1, 6)[: len(observation), None]], dim=-1)
        after = {"observation": observation[1 : length + 1], "reward": episode.reward[:length, None]}
        after |= {"done": done, "terminated": done}
        data = TensorDict({"observation": observation[:length], "next": after}, [length])
        assert_close(target[:length], GAE(gamma=0.99, lmbda=0.95, value_network=value)(data)["value_target"][:, 0])
