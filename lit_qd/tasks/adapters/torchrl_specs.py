"""TorchRL specs as Gymnasium spaces, so that both adapters read spaces with one piece of code."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from torchrl.data import (
    Binary,
    Bounded,
    Categorical,
    Composite,
    MultiCategorical,
    MultiOneHot,
    NonTensor,
    OneHot,
    TensorSpec,
)
from torchrl.envs import EnvBase

from lit_qd.errors import InputError
from lit_qd.networks.spaces import ActionSpace
from lit_qd.tasks.adapters.flatten import Leaf, actions_of, leaves_of

Key = tuple[Any, ...]


def key_of(name: str, holder: Any) -> Key:
    """`a.b` is a nested entry, unless the spec or tensordict has one of that very name."""
    return (name,) if name in holder.keys() else tuple(name.split("."))  # noqa: SIM118


def observed(env: EnvBase, names: tuple[str, ...]) -> dict[Key, Leaf]:
    """Each leaf that policies see, by its key in a tensordict. With one name, a policy takes that entry alone."""
    specs = env.full_observation_spec_unbatched
    leaves: dict[Key, Leaf] = {}
    for name in names:
        key = key_of(name, specs)
        if key not in specs.keys(True):
            known = [each if isinstance(each, str) else ".".join(each) for each in specs.keys(True)]
            raise InputError(f"task.observation_keys: {name} is not among {known}.")
        outer, inner = (key, ()) if len(names) == 1 else ((), key)
        leaves |= {(*outer, *leaf.part.path): leaf for leaf in leaves_of(_space_of(specs[key]), inner)}
    return leaves


def actions_in(env: EnvBase) -> ActionSpace:
    if len(env.action_keys) != 1:
        raise InputError(f"The environment has the actions {env.action_keys}. Join them into one entry.")
    spec = env.full_action_spec_unbatched[env.action_key]
    dtype: Any = str(spec.dtype).removeprefix("torch.")
    if type(spec) is OneHot and spec.shape.numel() == spec.n:
        return ActionSpace(spec.n, discrete=True, one_hot=dtype, shape=tuple(spec.shape) if spec.ndim > 1 else None)
    if type(spec) is MultiOneHot and spec.ndim == 1:
        options = tuple(map(int, spec.nvec))
        return ActionSpace(sum(options), options, one_hot=dtype)
    if type(spec) is MultiCategorical:
        return actions_of(spaces.MultiDiscrete(spec.nvec.expand(spec.shape).numpy(force=True)))
    if type(spec) is Binary or (type(spec) is Categorical and spec.shape.numel() > 1):
        return actions_of(spaces.MultiDiscrete(np.full(spec.shape, 2 if type(spec) is Binary else spec.n)))
    space = _space_of(spec)
    if isinstance(space, spaces.Discrete):
        return replace(actions_of(space), shape=tuple(spec.shape) or None)
    if not spec.dtype.is_floating_point:
        raise InputError(
            f"Actions of {spec} are not supported. Use a Bounded, Categorical, OneHot, MultiCategorical, MultiOneHot "
            "or Binary spec."
        )
    return actions_of(space)


def _space_of(spec: TensorSpec) -> Space:
    if isinstance(spec, Composite):
        return spaces.Dict([(key, _space_of(inner)) for key, inner in spec.items()])
    if isinstance(spec, NonTensor):
        raise InputError(f"{spec} holds no numbers. Name the entries that policies see in task.observation_keys.")
    if type(spec) is Categorical and spec.shape.numel() == 1:
        return spaces.Discrete(spec.n)
    if isinstance(spec, Bounded):
        low, high = (bound.expand(spec.shape).to("cpu", torch.float64).numpy() for bound in (spec.low, spec.high))
        return spaces.Box(low, high, dtype=np.float64)
    return spaces.Box(-np.inf, np.inf, tuple(spec.shape))
