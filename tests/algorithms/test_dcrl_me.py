import pytest
import torch
from torch.testing import assert_close

from lit_qd.qd.emitters.conditioned import ConditionedActor, ConditionedGradient, centred
from tests.helpers import TINY, fit, part


def test_episodes_are_stored_with_the_descriptor_that_they_were_meant_to_have():
    module = fit(*TINY["dcrl_me"], "budget.iterations=2")
    assert [module.metrics[f"children_{name}"] for name in ("gradient", "actor", "iso_line")] == [4, 4, 8]
    reached, wanted = module.replay.stored.descriptor[-16:].chunk(2, dim=1)
    assert_close(wanted[:8], torch.cat([part(module, kind).wanted for kind in (ConditionedGradient, ConditionedActor)]))
    assert torch.equal(wanted[8:], reached[8:]) and not torch.equal(wanted[:8], reached[:8])


def test_a_reward_fades_as_its_episode_misses():
    module = fit(*TINY["dcrl_me"], "budget.iterations=1")
    gradient = part(module, ConditionedGradient)

    def rewards():
        torch.manual_seed(0)
        return gradient.minibatches(2).reward

    whole = rewards()
    module.replay.stored.descriptor[:, 2:] += torch.tensor([0.06, 0.08])
    assert whole.min() > 0
    assert_close(rewards(), whole / torch.e)


@pytest.mark.learning
def test_the_actor_learns_to_reach_what_is_asked():
    def miss(steps):
        field = ("task.walls=[]", "task.episode_length=8", "algorithm.hidden=[32]", "algorithm.batch_size=128")
        critic = f"{{hidden: [64, 64], steps: {steps}, child_steps: 1, learning_rate: 2e-3, discount: 0.8, tau: 0.05}}"
        sizes = (f"algorithm.critic={critic}", "algorithm.iso_sigma=0.3", "algorithm.length_scale=0.3")
        module = fit(*TINY["dcrl_me"], *field, *sizes, "budget.iterations=8")
        actor = part(module, ConditionedActor)
        reached = centred(module.archive.cells, module.play(actor.ask(100)).descriptor[:, 0])
        return (reached - actor.wanted).norm(dim=1).median()

    assert miss(steps=200) < 0.5 * miss(steps=0)
