"""A TorchRL environment and a task, as users write them."""

import torch
from tensordict import TensorDict
from torchrl.data import Bounded, Categorical, Composite, OneHot, Unbounded
from torchrl.envs import EnvBase

from lit_qd import Task
from lit_qd.networks.spaces import ActionSpace, ObservationPart


class Walk(EnvBase):
    """Adds each action to x, is paid that action, and ends at x >= 10."""

    def __init__(self, count, actions="bounded", spread=0.0):
        super().__init__(batch_size=[count])
        self.spread, self.generator = spread, torch.Generator()
        self.observation_spec = Composite(
            observation=Unbounded((count, 1), dtype=torch.float64),
            odd=Categorical(2, (count,)),
            twice=Unbounded((count, 1)),
            shape=(count,),
        )
        self.action_spec = {
            "bounded": Bounded(0, 5, (count, 1)),
            "unbounded": Unbounded((count, 1)),
            "categorical": Categorical(6, (count,)),
            "one_hot": OneHot(6, (count, 6)),
        }[actions]

    def _observe(self, x):
        return TensorDict(observation=x, odd=x[:, 0].long() % 2, twice=2 * x.float(), batch_size=self.batch_size)

    def _reset(self, tensordict, **kwargs):
        return self._observe(self.spread * torch.rand(*self.batch_size, 1, generator=self.generator).double())

    def _step(self, tensordict):
        action = tensordict["action"]
        assert self.action_spec.is_in(action)
        move = (action.byte().argmax(-1) if isinstance(self.action_spec, OneHot) else action).view(-1, 1)
        x = tensordict["observation"] + move
        return self._observe(x).update({"reward": move.float(), "done": x >= 10})

    def _set_seed(self, seed):
        self.generator.manual_seed(seed)


def summed(observation, info):
    return observation + info["twice"]


class Slide(Task):
    state_size = 2
    observations = (ObservationPart((2,)),)
    actions = ActionSpace(2)

    def __init__(self, settings, speed=1.0):
        super().__init__(settings, episode_length=10)
        self.speed = speed

    def reset(self, count, where=None):
        return torch.zeros(count, 2)

    def transition(self, state, action):
        return state + self.speed * action

    def reward(self, state, action, next_state):
        return next_state[..., 0]
