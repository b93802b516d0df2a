"""A run's policies as one TorchRL policy."""

from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torch import Tensor

from lit_qd.errors import InputError
from lit_qd.networks.actor import Actor
from lit_qd.runs.policies import Policies


class PopulationPolicy(TensorDictModuleBase):
    """Acts in a `TaskEnv` of `len(policies) * episodes` copies: the first policy plays the first `episodes` of them."""

    weights: Tensor  # [policies, parameters]

    def __init__(self, policies: Policies) -> None:
        super().__init__()
        self.in_keys, self.out_keys = ["observation"], ["action"]
        self.actor = Actor(policies.header.mlp, policies.header.actions.discrete)
        self.register_buffer("weights", policies.weights.detach().clone())

    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        observation, count, size = tensordict["observation"], len(self.weights), self.actor.mlp.sizes[0]
        if observation.ndim != 2 or len(observation) % count or observation.shape[1] != size:
            raise InputError(
                f"These {count} policies need observations [a multiple of {count}, {size}], "
                f"but the environment gives {list(observation.shape)}. Use TaskEnv(their task, {count} * episodes)."
            )
        output = self.actor.mlp(self.weights, observation.reshape(count, -1, size))
        return tensordict.set("action", self.actor.head(output).flatten(0, 1))
