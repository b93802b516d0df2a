"""One copy of a Gymnasium environment, with random streams of its own. No torch."""

import random
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.utils import seeding

from lit_qd.seeding import BUILD_SEED, seeded
from lit_qd.tasks.streams import ChainedRandom, Stream, SwappedNumpy, global_streams, streams_in, unmoved

GLOBAL_NAMES = ("np.random", "random", "torch")
"""Streams are numbered: these first, then those that a copy holds."""


def make_env(spec: EnvSpec, kwargs: dict[str, Any], least_steps: int | None = None) -> gymnasium.Env:
    """Every copy is built from the same random numbers. Time limits inside it are raised to `least_steps`."""
    if isinstance(spec.entry_point, str):
        load_env_creator(spec.entry_point)  # It may import torch, which is then seeded too.
    with seeded(BUILD_SEED), _seeded_by_default():
        env = gymnasium.make(spec, **kwargs)
    for layer in layers_of(env):
        if least_steps and isinstance(layer, gymnasium.wrappers.TimeLimit):
            layer._max_episode_steps = max(layer._max_episode_steps, least_steps)
    return env


@contextmanager
def _seeded_by_default() -> Iterator[None]:
    """A space or an environment that draws before it is seeded would take its seed from the operating system."""
    make, seeds = seeding.np_random, iter(range(BUILD_SEED, sys.maxsize))
    seeding.np_random = lambda seed=None: make(next(seeds) if seed is None else seed)
    try:
        yield
    finally:
        seeding.np_random = make


def layers_of(env: gymnasium.Env) -> list[gymnasium.Env]:
    """From the outermost wrapper in."""
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def process_streams() -> dict[int, Stream]:
    torch = sys.modules.get("torch")
    return dict(enumerate([*global_streams(), *([Stream(torch.default_generator)] if torch else [])]))


class Drawn(NamedTuple):
    """The numbers of the streams that copies draw from. Keeping each copy's own costs time, so only these are kept."""

    at_all: list[int]
    in_steps: list[int]


def borrowed(numbers: list[int]) -> AbstractContextManager[None]:
    """Puts these global streams back after copies have used them."""
    streams = process_streams() | {0: SwappedNumpy(np.random)}
    return unmoved([streams[number] for number in numbers if number in streams])


class Copy:
    """Plays as if it were alone in a process in which every random stream was seeded at each reset."""

    def __init__(self, env: gymnasium.Env, exact_streams: bool) -> None:
        self.env = env
        # Made now, so that it is found even if reset() does not pass its seed on.
        env.unwrapped.np_random  # noqa: B018
        held = dict(enumerate(streams_in(env), len(GLOBAL_NAMES)))
        faster = {} if exact_streams else {0: SwappedNumpy(np.random), 1: ChainedRandom(random)}
        self.streams = process_streams() | held | faster
        self.at_rest = [(number, stream, stream.save()) for number, stream in held.items()]
        self.kept: list[tuple[Stream, Any]] = []

    def reset(self, seed: int, drawn: Drawn) -> Any:
        streams = {number: self.streams[number] for number in drawn.at_all if number in self.streams}
        for number, stream in streams.items():
            stream.seed(seed, number)
        result = self.env.reset(seed=seed)
        self.kept = [(stream, stream.save()) for number, stream in streams.items() if number in drawn.in_steps]
        return result

    def step(self, action: Any) -> Any:
        for stream, state in self.kept:
            stream.load(state)
        result = self.env.step(action)
        self.kept = [(stream, stream.save()) for stream, _ in self.kept]
        return result

    def settle(self, numbers: list[int]) -> None:
        self.at_rest = [(each, stream, stream.save() if each in numbers else old) for each, stream, old in self.at_rest]

    def moved(self) -> list[int]:
        """The streams that it holds and that have been drawn from since it settled."""
        return [number for number, stream, state in self.at_rest if not stream.is_at(state)]
