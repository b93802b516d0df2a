"""What an emitter is, and what it is given."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import torch
from pydantic.alias_generators import to_snake
from torch import Tensor

from lit_qd import distributed
from lit_qd.collection.replay import Replay
from lit_qd.errors import InputError
from lit_qd.networks.actor import Actor
from lit_qd.networks.stateful import Stateful
from lit_qd.qd.archive import Archive
from lit_qd.seeding import seeded
from lit_qd.settings import base
from lit_qd.tasks.base import Task


@dataclass(frozen=True)
class Search:
    """The parts of a run that its emitters read. They change none of them."""

    archive: Archive
    actor: Actor
    """How a genotype acts."""
    task: Task
    replay: Replay | None = None
    """This rank's real transitions, in an algorithm that keeps them."""
    timed: Callable[[str], AbstractContextManager[Any]] = nullcontext
    shared_random: torch.Generator = field(default_factory=torch.Generator)


class Results(NamedTuple):
    """What became of an emitter's children, on all ranks, in the order in which it made them."""

    genotype: Tensor  # [children, parameters]
    fitness: Tensor  # [children]; NaN if the episode failed
    descriptor: Tensor  # [children, descriptor_size]
    cell: Tensor  # [children]
    added: Tensor  # [children]: it now holds its cell
    improvement: Tensor  # [children]: over its cell's earlier elite, or over the QD-score's zero in an empty cell


class Emitter(Stateful):
    """Makes children, and may learn from how they did. `ask` and `tell` take turns, once the archive has elites."""

    Settings: ClassVar[type[base.Settings]] = base.Settings
    """What `algorithm.emitter_settings` is checked against."""
    splits_work: ClassVar[bool] = False
    """Whether `ask` makes only this rank's children. Otherwise every rank makes the same ones, and plays its share."""
    may_fall_short: ClassVar[bool] = False
    """Whether `ask` may give fewer children than it is asked for, which a mixture then makes up."""
    name: str | None
    """In the metrics `children_<name>` and `added_<name>`."""

    def __init__(self, search: Search, settings: Any = None) -> None:
        super().__init__()
        self.search, self.settings = search, settings
        self.name = getattr(self, "name", to_snake(type(self).__name__))

    @property
    def archive(self) -> Archive:
        return self.search.archive

    def begin(self) -> dict[str, float]:
        """Called once, when the first, random policies are in the archive. Gives metrics to log."""
        return {}

    def ask(self, count: int) -> Tensor:
        """`[count, parameters]`, on the archive's device."""
        raise NotImplementedError

    def tell(self, results: Results) -> dict[str, float] | None:
        """May give metrics to log."""
        return None


def ask_share(emitter: Emitter, count: int) -> Tensor:
    """This rank's `count` children. Loops and mixtures ask through here."""
    wanted = count * (1 if emitter.splits_work else distributed.world_size())
    parameters = emitter.archive.parameters_each
    with _alike_on_ranks(emitter):
        children = emitter.ask(wanted)
    shape = tuple(children.shape) if isinstance(children, Tensor) else type(children).__name__
    if shape != (wanted, parameters) and not (
        emitter.may_fall_short and shape[1:] == (parameters,) and len(children) < wanted
    ):
        raise InputError(
            f"{type(emitter).__name__}.ask({wanted}) should give a tensor of shape {(wanted, parameters)}, not {shape}."
        )
    children = children.detach().to(emitter.archive.genotype)
    return children if emitter.splits_work else children[distributed.share(len(children))]


def tell_all(emitter: Emitter, results: Results) -> dict[str, Any]:
    """Loops and mixtures tell through here. Gives its metrics and its counts, which may still be on the device."""
    with _alike_on_ranks(emitter):
        metrics = dict(emitter.tell(results) or {})
    if emitter.name is None:
        return metrics
    return {f"children_{emitter.name}": len(results.added), f"added_{emitter.name}": results.added.sum()} | metrics


@contextmanager
def _alike_on_ranks(emitter: Emitter) -> Iterator[None]:
    """With one random stream for all ranks, an emitter's state stays equal on them without its knowing of them."""
    if emitter.splits_work or distributed.world_size() == 1:
        yield
        return
    seed, device = int(torch.randint(2**31, (), generator=emitter.search.shared_random)), emitter.archive.device
    with seeded(seed), torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield
