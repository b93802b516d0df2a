"""Plain Gymnasium environments, stepped one after another in one process. No torch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lit_qd.errors import RunError
from lit_qd.networks.spaces import ObservationPart
from lit_qd.tasks.adapters.descriptors import Reader, attempt, descriptor_error, noted_error, read_info, way_name
from lit_qd.tasks.adapters.flatten import OUTCOMES, ActionDecoder, flatten
from lit_qd.tasks.adapters.guards import close_env, failure, running
from lit_qd.tasks.adapters.gym_checks import check_reset, check_step
from lit_qd.tasks.adapters.gym_copy import GLOBAL_NAMES, Copy, Drawn, borrowed, process_streams
from lit_qd.tasks.adapters.gym_maker import Maker


@dataclass(frozen=True)
class Recipe:
    """All that a process needs to make the environments and fill their rows of the state."""

    make: Maker
    parts: tuple[ObservationPart, ...]
    decode: ActionDecoder
    read_inputs: Reader | None = None
    """Observation and info -> the descriptor's inputs."""
    inputs: int = 0
    final_at: int | None = None
    """The time limit, for a descriptor that is needed only by an episode's end."""
    noted_keys: tuple[str, ...] = ()
    noted_shapes: tuple[tuple[int, ...], ...] = ()
    way: str | None = None
    exact_streams: bool = False
    """The environment gives `np.random` or `random` a fixed seed, and so counts on its very numbers."""


class Pool:
    """Keeps every environment it has made, since counts go up and down."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.copies: list[Copy] = []
        self.observed = sum(part.size for part in recipe.parts)
        self.size = self.observed + sum(map(math.prod, recipe.noted_shapes))
        """The columns before the descriptor's inputs."""
        self.drawn, self.clock = Drawn([], []), 0
        self.at_rest: dict[int, Any] = {}
        self._allocate(0)

    def _allocate(self, count: int) -> None:
        self.state = np.zeros((count, self.size + self.recipe.inputs + OUTCOMES), np.float32)
        self.live, self.described = np.zeros(count, bool), np.zeros(count, bool)
        self.began, self.ways = np.zeros(count, int), np.full(count, "", object)

    def grow(self, count: int) -> None:
        recipe = self.recipe
        with running(recipe.make.name):
            while len(self.copies) < count:
                self.copies.append(Copy(recipe.make(), recipe.exact_streams))

    def reset(self, seeds: np.ndarray, where: np.ndarray, drawn: Drawn) -> np.ndarray:
        """`[count]` each -> `[count, state_size]`."""
        recipe, count, self.drawn = self.recipe, len(seeds), drawn
        if count != len(self.state):
            self._allocate(count)
        self.state[where], self.live[where], self.described[where], self.began[where] = 0, True, False, self.clock
        self.ways[where] = ""
        self.grow(count)
        self.at_rest = {number: stream.save() for number, stream in process_streams().items()}
        if rows := where.nonzero()[0].tolist():
            with running(recipe.make.name):
                results = self._reset_rows(rows, seeds)
            try:
                observations, infos = zip(*results, strict=True)
                self.state[where, : self.observed] = np.hstack(flatten(recipe.parts, observations))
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
        recipe, live = self.recipe, self.live
        self.clock += 1
        if not math.isfinite(action.sum()):
            failed = live & ~np.isfinite(action).all(1)
            self.state[failed], live[failed] = np.nan, False
        rows = live.nonzero()[0]
        if len(rows):
            stepped = slice(None) if len(rows) == len(live) else rows  # A slice indexes several times faster.
            try:
                steps = self._step_rows(rows.tolist(), action[stepped])
            except (Exception, SystemExit) as error:
                raise failure(recipe.make.name) from error
            try:
                observations, rewards, terminated, truncated, infos = zip(*steps, strict=True)
                blocks = flatten(recipe.parts, observations)
                outcomes = _numbers(rewards + terminated + truncated).reshape(OUTCOMES, len(rows)).T
            except Exception as error:
                raise self._explained(check_step, steps) from error
            if any(terminated) or any(truncated):
                live[rows] = ~outcomes[:, 1:].any(1)
            if recipe.way:
                for row, info in zip(rows, infos, strict=True):
                    if info and (value := info.get(recipe.way)) is not None:
                        self.ways[row] = way_name(value) or self.ways[row]
            if recipe.noted_keys:
                blocks.append(np.array([self._noted(info) for info in infos]))
            if recipe.read_inputs:
                blocks.append(self._inputs(recipe.read_inputs, rows, observations, infos))
            self.state[stepped] = np.concatenate([*blocks, outcomes], axis=1)
        return self.state.copy()

    def _reset_rows(self, rows: list[int], seeds: np.ndarray) -> list[Any]:
        """What each one's `reset` gave."""
        drawn = self.drawn
        if not drawn.at_all:
            return [self.copies[row].env.reset(seed=int(seeds[row])) for row in rows]
        with borrowed(drawn.at_all):
            results = [self.copies[row].reset(int(seeds[row]), drawn) for row in rows]
        if max(drawn.at_all) >= len(GLOBAL_NAMES):
            for copy in self.copies[: len(seeds)]:
                copy.settle(drawn.at_all)
        return results

    def _step_rows(self, rows: list[int], action: np.ndarray) -> list[Any]:
        """What each one's `step` gave."""
        copies, choices = self.copies, zip(rows, self.recipe.decode.each(action), strict=True)
        if numbers := self.drawn.in_steps:
            with borrowed(numbers):
                return [copies[row].step(choice) for row, choice in choices]
        return [copies[row].env.step(choice) for row, choice in choices]

    def ways_taken(self) -> np.ndarray:
        """`[count]` names."""
        return self.ways

    def _noted(self, info: Any) -> np.ndarray:
        try:
            return read_info(self.recipe.noted_keys, None, info).astype(float).reshape(self.size - self.observed)
        except Exception as error:
            raise noted_error(error, info) from error

    def _inputs(self, read: Reader, rows: np.ndarray, observations: Sequence[Any], infos: Sequence[Any]) -> np.ndarray:
        """`[rows, inputs]`. A final descriptor keeps its last value through steps that give none."""
        recipe = self.recipe
        try:
            each = list(map(read, observations, infos, strict=True))
            inputs = np.array(each, float).reshape(len(rows), recipe.inputs)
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
        return failure(self.recipe.make.name)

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
