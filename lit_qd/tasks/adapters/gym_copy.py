"""One copy of a Gymnasium environment, with random streams of its own. No torch."""

import random
import sys
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from lit_qd.tasks.streams import ChainedRandom, Stream, SwappedNumpy, global_streams, streams_in, unmoved

GLOBAL_NAMES = ("np.random", "random", "torch")
"""Streams are numbered: these first, then those that a copy holds."""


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
