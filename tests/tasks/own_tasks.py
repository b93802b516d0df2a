"""A TorchRL environment and a task, as users write them."""

import numpy as np
import torch
from tensordict import TensorDict
from torchrl.data import Binary, Bounded, Categorical, Composite, MultiCategorical, MultiOneHot, OneHot, Unbounded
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
            "multi": MultiCategorical([2, 4], (count, 2)),
            "multi_one_hot": MultiOneHot([2, 4], (count, 6)),
            "binary": Binary(3, (count, 3)),
        }[actions]

    def _observe(self, x):
        return TensorDict(observation=x, odd=x[:, 0].long() % 2, twice=2 * x.float(), batch_size=self.batch_size)

    def _reset(self, tensordict, **kwargs):
        return self._observe(self.spread * torch.rand(*self.batch_size, 1, generator=self.generator).double())

    def _step(self, tensordict):
        action = tensordict["action"]
        assert self.action_spec.is_in(action)
        move = (action.byte().argmax(-1) if type(self.action_spec) is OneHot else action).view(len(action), -1)
        move = move.sum(1, keepdim=True)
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


class Gusty(Slide):
    def __init__(self, settings, source="torch"):
        super().__init__(settings)
        self.source, self.generator = source, torch.Generator()

    def reset(self, count, where=None):
        self.drift = torch.randn(count, 2) * (self.source == "hidden drift")
        return torch.randn(count, 2) * (self.source == "start")

    def transition(self, state, action):
        gust = {
            "torch": lambda: torch.randn(state.shape),
            "numpy": lambda: torch.tensor(np.random.normal(size=state.shape)).float(),
            "own": lambda: torch.randn(state.shape, generator=self.generator),
            "hidden drift": lambda: self.drift,
        }.get(self.source, float)
        return state + action + gust()


class Careless(EnvBase):
    """Keeps its state on itself, restarts every row at any reset, and nests its observation."""

    def __init__(self, count, device="cpu"):
        super().__init__(batch_size=[count], device=device)
        parts = Composite(place=Unbounded((count, 1)), clock=Unbounded((count, 1)), shape=(count,))
        self.observation_spec = Composite(observation=parts, landed=Unbounded((count, 1)), shape=(count,))
        self.action_spec = Bounded(-1, 1, (count, 1))

    def _observe(self):
        clock = torch.full_like(self.place, self.clock)
        landed = torch.where((self.place > 1.5) | (clock == 5), self.place, torch.nan)
        return TensorDict(
            {"observation": {"place": self.place, "clock": clock}, "landed": landed}, self.batch_size, self.device
        )

    def _reset(self, tensordict, **kwargs):
        self.place, self.clock = torch.zeros(*self.batch_size, 1, device=self.device), 0
        return self._observe()

    def _step(self, tensordict):
        self.place, self.clock = self.place + tensordict["action"], self.clock + 1
        return self._observe().update({"reward": self.place, "done": self.place > 1.5})

    def _set_seed(self, seed):
        pass
