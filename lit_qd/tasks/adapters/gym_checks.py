"""Names what is wrong with a Gymnasium environment, or with what it gave. No torch."""

from collections.abc import Sequence
from functools import reduce
from operator import getitem
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import NormalizeObservation, NormalizeReward, vector

from lit_qd.errors import InputError
from lit_qd.networks.spaces import ObservationPart
from lit_qd.tasks.adapters.flatten import flatten, name_of, reward_error, shape_error
from lit_qd.tasks.adapters.gym_maker import layers_of

NORMALISERS = (NormalizeObservation, NormalizeReward, vector.NormalizeObservation, vector.NormalizeReward)


def spaces_of(env: Any) -> tuple[gymnasium.Space, gymnasium.Space]:
    """Of one environment's observations and actions, even in a vector of them."""
    prefix = "single_" * isinstance(env, gymnasium.vector.VectorEnv)
    for name in (f"{prefix}observation_space", f"{prefix}action_space"):
        if not isinstance(getattr(env, name, None), gymnasium.Space):
            raise InputError(f"The environment has no {name}. Set it to one of gymnasium.spaces in __init__.")
    return getattr(env, f"{prefix}observation_space"), getattr(env, f"{prefix}action_space")


def check_wrappers(env: Any) -> None:
    for layer in layers_of(env):
        if isinstance(layer, NORMALISERS) and layer.update_running_mean:
            raise InputError(
                f"The wrapper {type(layer).__name__} carries running statistics between episodes, so a policy's "
                "score would not hold on a fresh copy. Remove it (lit_qd standardises observations itself), or "
                "freeze it with update_running_mean = False."
            )


def check_reset(parts: Sequence[ObservationPart], result: Any) -> None:
    if not (isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], dict | None)):
        raise InputError(
            f"The environment's reset() gave a {type(result).__name__}, as in the old Gym API. "
            "It should return (observation, info), where info is a dict."
        )
    _check_observation(parts, result[0])


def check_step(parts: Sequence[ObservationPart], result: Any) -> None:
    if not (isinstance(result, tuple | list) and len(result) == 5):
        found = f"{len(result)} values" if isinstance(result, tuple | list) else f"a {type(result).__name__}"
        raise InputError(
            f"The environment's step() gave {found}. It should return (observation, reward, terminated, truncated, "
            "info); the old Gym API's `done` is split in two."
        )
    observation, reward, *endings, _ = result
    _check_observation(parts, observation)
    if not _is_one_number(reward):
        raise reward_error(f"{reward!r:.80}")
    if not all(map(_is_one_number, endings)):
        raise InputError(f"The environment's terminated and truncated are {endings!r:.80}. Each should be one bool.")


def _is_one_number(value: Any) -> bool:
    try:
        return np.size(value) == 1 and np.asarray(value).dtype.kind in "biuf"
    except ValueError, TypeError, RuntimeError:
        return False


def _check_observation(parts: Sequence[ObservationPart], observation: Any) -> None:
    for part in parts:
        try:
            value = np.asarray(reduce(getitem, part.path, observation))
            numeric = value.dtype.kind in "biuf"
        except LookupError, TypeError, ValueError:
            numeric = False
        if not numeric:
            raise InputError(
                f"The environment's observation_space promises numbers at {name_of(part)}, but it gave "
                f"{observation!r:.200}. Make the observation and its space agree."
            )
        if value.shape != part.shape:
            raise shape_error(part, value.shape)
    flatten(parts, [observation])
