"""Plain Gymnasium environments, stepped one after another in one process. No torch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from lit_qd.errors import RunError
from lit_qd.networks.spaces import ObservationPart
from lit_qd.tasks.adapters.descriptors import Reader, attempt, descriptor_error
from lit_qd.tasks.adapters.flatten import OUTCOMES, ActionDecoder, flatten
from lit_qd.tasks.adapters.guards import close_env, failure, running
from lit_qd.tasks.adapters.gym_checks import check_reset, check_step
from lit_qd.tasks.adapters.gym_copy import GLOBAL_NAMES, Copy, Drawn, borrowed, make_env, process_streams


@dataclass(frozen=True)
class Recipe:
    """All that a process needs to make the environments and fill their rows of the state."""

    spec: EnvSpec
    kwargs: dict[str, Any]
    parts: tuple[ObservationPart, ...]
    decode: ActionDecoder
    read_inputs: Reader | None = None
    """Observation and info -> the descriptor's inputs."""
    inputs: int = 0
    final_at: int | None = None
    """The time limit, for a descriptor that is needed only by an episode's end."""
    least_steps: int | None = None
    exact_streams: bool = False
    """The environment gives `np.random` or `random` a fixed seed, and so counts on its very numbers."""


class Pool:
    """Keeps every environment it has made, since counts go up and down."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.copies: list[Copy] = []
        self.size = sum(part.size for part in recipe.parts)
        self.drawn, self.clock = Drawn([], []), 0
        self.at_rest: dict[int, Any] = {}
        self._allocate(0)

    def _allocate(self, count: int) -> None:
        self.state = np.zeros((count, self.size + self.recipe.inputs + OUTCOMES), np.float32)
        self.live, self.described = np.zeros(count, bool), np.zeros(count, bool)
        self.began = np.zeros(count, int)

    def grow(self, count: int) -> None:
        recipe = self.recipe
        with running(recipe.spec.id):
            while len(self.copies) < count:
                self.copies.append(Copy(make_env(recipe.spec, recipe.kwargs, recipe.least_steps), recipe.exact_streams))

    def reset(self, seeds: np.ndarray, where: np.ndarray, drawn: Drawn) -> np.ndarray:
        """`[count]` each -> `[count, state_size]`."""
        recipe, count, self.drawn = self.recipe, len(seeds), drawn
        if count != len(self.state):
            self._allocate(count)
        self.state[where], self.live[where], self.described[where], self.began[where] = 0, True, False, self.clock
        self.grow(count)
        self.at_rest = {number: stream.save() for number, stream in process_streams().items()}
        if rows := where.nonzero()[0].tolist():
            with running(recipe.spec.id):
                if drawn.at_all:
                    with borrowed(drawn.at_all):
                        results = [self.copies[row].reset(int(seeds[row]), drawn) for row in rows]
                    if max(drawn.at_all) >= len(GLOBAL_NAMES):
                        for copy in self.copies[:count]:
                            copy.settle(drawn.at_all)
                else:
                    results = [self.copies[row].env.reset(seed=int(seeds[row])) for row in rows]
            try:
                observations, infos = zip(*results, strict=True)
                self.state[where, : self.size] = np.hstack(flatten(recipe.parts, observations))
            except Exception as error:
                raise self._explained(check_reset, results) from error
            if recipe.read_inputs:
                for row, observation, info in zip(rows, observations, infos, strict=True):
                    # Many environments fill their info only on a step.
                    inputs = attempt(recipe.read_inputs, observation, info, recipe.inputs)
                    if isinstance(inputs, np.ndarray) and math.isfinite(inputs.sum()):
                        self.state[row, self.size : -OUTCOMES] = inputs
        return self.state.copy()

    def step(self, action: np.ndarray) -> np.ndarray:
        """`[count, action_size]` -> `[count, state_size]`. Rows that have ended stay as they were."""
        recipe, copies, live = self.recipe, self.copies, self.live
        self.clock += 1
        if not math.isfinite(action.sum()):
            failed = live & ~np.isfinite(action).all(1)
            self.state[failed], live[failed] = np.nan, False
        rows = live.nonzero()[0]
        if len(rows):
            stepped = slice(None) if len(rows) == len(live) else rows  # A slice indexes several times faster.
            decoded = recipe.decode(action[stepped])
            # A Discrete space checks a Python int faster than a NumPy one.
            choices = zip(rows.tolist(), decoded.tolist() if recipe.decode.actions.discrete else decoded, strict=True)
            try:
                if numbers := self.drawn.in_steps:
                    with borrowed(numbers):
                        steps = [copies[row].step(choice) for row, choice in choices]
                else:
                    steps = [copies[row].env.step(choice) for row, choice in choices]
            except (Exception, SystemExit) as error:
                raise failure(recipe.spec.id) from error
            try:
                observations, rewards, terminated, truncated, infos = zip(*steps, strict=True)
                blocks = flatten(recipe.parts, observations)
                outcomes = _numbers(rewards + terminated + truncated).reshape(OUTCOMES, len(rows)).T
            except Exception as error:
                raise self._explained(check_step, steps) from error
            if any(terminated) or any(truncated):
                live[rows] = ~outcomes[:, 1:].any(1)
            if recipe.read_inputs:
                blocks.append(self._inputs(recipe.read_inputs, rows, observations, infos))
            self.state[stepped] = np.concatenate([*blocks, outcomes], axis=1)
        return self.state.copy()

    def _inputs(self, read: Reader, rows: np.ndarray, observations: Sequence[Any], infos: Sequence[Any]) -> np.ndarray:
        """`[rows, inputs]`. A final descriptor keeps its last value through steps that give none."""
        recipe = self.recipe
        try:
            inputs = np.array(list(map(read, observations, infos)), float).reshape(len(rows), recipe.inputs)
            if not math.isnan(inputs.sum()):
                self.described[rows] = True
                return inputs
        except Exception:
            pass  # Each row is read again below, where the cause is kept.
        inputs = self.state[rows, self.size : -OUTCOMES]
        for index, (row, observation, info) in enumerate(zip(rows, observations, infos, strict=True)):
            found = attempt(read, observation, info, recipe.inputs)
            needed = recipe.final_at is None or not self.live[row] or self.clock - self.began[row] >= recipe.final_at
            if isinstance(found, np.ndarray):
                if needed or not np.isnan(found).any():
                    inputs[index], self.described[row] = found, True
            elif needed and not (recipe.final_at and self.described[row] and isinstance(found, KeyError)):
                raise descriptor_error(found, info) from found
        return inputs

    def _explained(self, check: Callable[[Sequence[ObservationPart], Any], None], results: list[Any]) -> RunError:
        """Raises an InputError if the check can name the cause."""
        for result in results:
            check(self.recipe.parts, result)
        return failure(self.recipe.spec.id)

    def moved(self) -> set[int]:
        """The streams that copies have drawn from, other than in a reset that seeded them. Global ones are put back."""
        moved = {number for copy in self.copies[: len(self.state)] for number in copy.moved()}
        for number, stream in process_streams().items():
            if number in self.at_rest and not stream.is_at(self.at_rest[number]):
                stream.load(self.at_rest[number])
                moved.add(number)
        return moved

    def close(self) -> None:
        while self.copies:
            close_env(self.copies.pop().env)


def _numbers(values: tuple[Any, ...]) -> np.ndarray:
    try:
        return np.array(values, np.float32)
    except ValueError:  # Some environments give a reward or a flag as an array of one number.
        return np.concatenate(values, axis=None)
