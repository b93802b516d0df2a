"""The random generators that a user's environment may draw from, found and handled alike. No torch."""

import gc
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from gymnasium import Space

MOST_OBJECTS = 20_000
LONGEST_CONTAINER = 1000
_PLAIN = (str, bytes, int, float, type(None), np.ndarray, np.generic, np.dtype, type, ModuleType)
_LIBRARIES = {"gymnasium", "numpy", "torch", "torchrl", "tensordict", *sys.stdlib_module_names}


class Stream:
    """A generator of NumPy, Python or torch, a Gymnasium space, or the module `np.random` or `random`."""

    def __init__(self, source: Any) -> None:
        self.source = source

    @property
    def _generator(self) -> Any:
        # A space replaces its generator when it is seeded.
        return self.source.np_random if isinstance(self.source, Space) else self.source

    def save(self) -> Any:
        generator = self._generator
        if isinstance(generator, np.random.Generator):
            return generator.bit_generator.state
        if hasattr(generator, "getstate"):
            return generator.getstate()
        return generator.get_state() if hasattr(generator, "manual_seed") else generator.get_state(legacy=False)

    def load(self, state: Any) -> None:
        generator = self._generator
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = state
        elif hasattr(generator, "setstate"):
            generator.setstate(state)
        else:
            generator.set_state(state)

    def seed(self, seed: int, number: int) -> None:
        """Streams of different numbers give different draws from one seed."""
        generator, seed = self._generator, (seed + (number + 1) * 0x9E3779B9) % 2**32
        if isinstance(generator, np.random.Generator):
            self.load(type(generator.bit_generator)(seed).state)
        elif hasattr(generator, "manual_seed"):
            generator.manual_seed(seed)
        else:
            generator.seed(seed)

    def is_at(self, state: Any) -> bool:
        return equal_states(self.save(), state)


class SwappedNumpy(Stream):
    """`np.random`, saved and loaded by exchanging its bit generator, which is fifty times as fast as copying.

    An exchange drops the spare normal number that NumPy holds, so the draws are as random but not the same.
    """

    @cached_property
    def _own(self) -> np.random.MT19937:
        return np.random.MT19937(0)

    def save(self) -> Any:
        return np.random.get_bit_generator()  # type: ignore[attr-defined]

    def load(self, state: Any) -> None:
        np.random.set_bit_generator(state)  # type: ignore[attr-defined]

    def seed(self, seed: int, number: int) -> None:
        self.load(self._own)
        super().seed(seed, number)


class ChainedRandom(Stream):
    """Python's `random`, saved as the seed that it will go on from, which is twice as fast as copying."""

    def save(self) -> Any:
        return random.getrandbits(64)

    def load(self, state: Any) -> None:
        random.seed(state)


def equal_states(one: Any, other: Any) -> bool:
    try:
        return bool(one == other)
    except ValueError, RuntimeError:  # It is an array, or holds one.
        if isinstance(one, dict):
            return all(equal_states(value, other.get(key)) for key, value in one.items())
        return np.array_equal(one, other)


@contextmanager
def unmoved(streams: Sequence[Stream], seed: int | None = None) -> Iterator[None]:
    """The streams are put back afterwards. With a seed, what is inside starts from it."""
    before = [stream.save() for stream in streams]
    if seed is not None:
        for number, stream in enumerate(streams):
            stream.seed(seed, number)
    try:
        yield
    finally:
        for stream, state in zip(streams, before, strict=True):
            stream.load(state)


def global_streams() -> list[Stream]:
    """NumPy's and Python's."""
    return [Stream(np.random), Stream(random)]


def streams_in(root: Any) -> list[Stream]:
    """The generators and spaces that an object holds, or that its classes and their modules name, in a fixed order."""
    torch = sys.modules.get("torch")
    generators = (np.random.Generator, np.random.RandomState, random.Random, *([torch.Generator] if torch else []))
    skipped: tuple[type, ...] = (*_PLAIN, random.SystemRandom, *([torch.Tensor] if torch else []))
    # The global generators are reached through methods such as `np.random.normal`.
    seen = {id(np.random.normal.__self__), id(random.random.__self__), id(torch and torch.default_generator)}  # type: ignore[attr-defined]
    found, waiting = [], deque([root])
    while waiting and len(seen) < MOST_OBJECTS:
        item = waiting.popleft()
        if issubclass(type(item), skipped) or id(item) in seen:
            continue
        seen.add(id(item))
        if issubclass(type(item), generators):
            found.append(Stream(item))
        elif issubclass(type(item), Space):
            found.append(Stream(item))
            waiting.extend(value for value in _held_by(item) if not isinstance(value, generators))
        else:
            waiting.extend(_held_by(item))
            for scope, names in _scopes_of(item):
                if id(scope) not in seen:
                    seen.add(id(scope))
                    waiting.extend(value for value in names.values() if issubclass(type(value), (*generators, Space)))
    return found


def _held_by(item: Any) -> Iterable[Any]:
    if isinstance(item, dict | list | tuple):
        return () if len(item) > LONGEST_CONTAINER else item.values() if isinstance(item, dict) else item
    if isinstance(item, FunctionType):
        return [*gc.get_referents(*item.__closure__ or ()), *(item.__defaults__ or ())]
    if isinstance(item, partial):
        return item.func, item.args, item.keywords
    if isinstance(item, MethodType) or type(item) is type(np.random.normal):
        return (getattr(item, "__self__", None),)
    return getattr(item, "__dict__", {}).values() if type(item).__dictoffset__ else ()


def _scopes_of(item: Any) -> Iterator[tuple[Any, Any]]:
    """Classes and modules whose names the item's code can read, each with its names."""
    if isinstance(item, FunctionType):
        yield item.__globals__, item.__globals__
    for kind in type(item).__mro__:
        home = str(getattr(kind, "__module__", "builtins"))  # An extension's class may have none.
        if home.partition(".")[0] not in _LIBRARIES:
            yield kind, vars(kind)
            if module := sys.modules.get(home):
                yield vars(module), vars(module)
