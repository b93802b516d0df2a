"""Plain Gymnasium environments, stepped one after another in one process. No torch."""

import math
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from lit_qd.errors import RunError
from lit_qd.networks.spaces import ObservationPart
from lit_qd.tasks.adapters.flatten import OUTCOMES, ActionDecoder, flatten


@dataclass(frozen=True)
class Recipe:
    """All that a process needs to make the environments and fill their rows of the state."""

    spec: EnvSpec
    kwargs: dict[str, Any]
    parts: tuple[ObservationPart, ...]
    decode: ActionDecoder
    read_inputs: Callable[[Any, dict[str, Any]], Any] | None
    """Observation and info -> the descriptor's inputs."""
    inputs: int

    def failure(self) -> RunError:
        return RunError(f"The environment {self.spec.id} raised an error.\n{traceback.format_exc().rstrip()}")


class Pool:
    """Keeps every environment it has made, since counts go up and down."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.envs: list[gymnasium.Env] = []
        self.size = sum(part.size for part in recipe.parts)
        self.state = np.zeros((0, self.size + recipe.inputs + OUTCOMES), np.float32)
        self.live = np.zeros(0, bool)

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> np.ndarray:
        """`[count]` each -> `[count, state_size]`."""
        recipe, count = self.recipe, len(seeds)
        if count != len(self.state):
            self.state, self.live = np.zeros((count, self.state.shape[1]), np.float32), np.zeros(count, bool)
        self.state[where], self.live[where] = 0, True
        try:
            while len(self.envs) < count:
                self.envs.append(gymnasium.make(recipe.spec, **recipe.kwargs))
            if rows := where.nonzero()[0].tolist():
                observations, infos = zip(*[self.envs[row].reset(seed=int(seeds[row])) for row in rows], strict=True)
                self.state[where, : self.size] = np.hstack(flatten(recipe.parts, observations))
                self._start_inputs(rows, observations, infos)
        except Exception as error:
            raise recipe.failure() from error
        return self.state.copy()

    def _start_inputs(self, rows: list[int], observations: Sequence[Any], infos: Sequence[Any]) -> None:
        if self.recipe.read_inputs is None:
            return
        for row, observation, info in zip(rows, observations, infos, strict=True):
            try:
                self.state[row, self.size : -OUTCOMES] = np.ravel(self.recipe.read_inputs(observation, info))
            except KeyError:
                continue  # Many environments fill their info only on a step.

    def step(self, action: np.ndarray) -> np.ndarray:
        """`[count, action_size]` -> `[count, state_size]`. Rows that have ended stay as they were."""
        recipe, envs, live = self.recipe, self.envs, self.live
        if not math.isfinite(action.sum()):
            failed = live & ~np.isfinite(action).all(1)
            self.state[failed], live[failed] = np.nan, False
        rows = live.nonzero()[0]
        if len(rows):
            stepped = slice(None) if len(rows) == len(live) else rows  # A slice indexes several times faster.
            decoded = recipe.decode(action[stepped])
            # A Discrete space checks a Python int faster than a NumPy one.
            choices = decoded.tolist() if recipe.decode.actions.discrete else decoded
            try:
                steps = [envs[row].step(choice) for row, choice in zip(rows.tolist(), choices, strict=True)]
                observations, rewards, terminated, truncated, infos = zip(*steps, strict=True)
                blocks = flatten(recipe.parts, observations)
                if recipe.read_inputs:
                    inputs = list(map(recipe.read_inputs, observations, infos))
                    blocks.append(np.array(inputs, float).reshape(len(rows), recipe.inputs))
                blocks.append(_numbers(rewards + terminated + truncated).reshape(OUTCOMES, len(rows)).T)
                self.state[stepped] = np.concatenate(blocks, axis=1)
            except Exception as error:
                raise recipe.failure() from error
            if any(terminated) or any(truncated):
                live[rows] = ~blocks[-1][:, 1:].any(1)
        return self.state.copy()

    def close(self) -> None:
        while self.envs:
            self.envs.pop().close()


def _numbers(values: tuple[Any, ...]) -> np.ndarray:
    try:
        return np.array(values, np.float32)
    except ValueError:  # Some environments give a reward or a flag as an array of one number.
        return np.concatenate(values, axis=None)


def read_info(keys: tuple[str, ...], observation: Any, info: dict[str, Any]) -> np.ndarray:
    return np.concatenate([info[key] for key in keys], axis=None)
