"""Gather and reduce across ranks. On one rank, each returns what it was given."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from lit_qd.errors import RunError


@contextmanager
def in_contact() -> Iterator[None]:
    """Goes round a collective, which fails when another rank has ended."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise RunError(
            f"Rank {rank()} lost contact with another rank, which may have failed or been killed. {cause}"
        ) from error


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def share(count: int, of: int | None = None) -> slice:
    """This rank's part of `count` items, or the rank `of`'s. Parts differ by one item at most."""
    own = rank() if of is None else of
    return slice(own * count // world_size(), (own + 1) * count // world_size())


def each(count: int) -> int:
    """How many every rank takes, so that together they take at least `count`."""
    return -(-count // world_size())


def join_shares(tensor: Tensor) -> None:
    """In place, each rank's `share` of the rows becomes that rank's."""
    with in_contact():
        for owner in range(world_size()):
            dist.broadcast(tensor[share(len(tensor), owner)], owner)


def joined(own: Tensor, count: int) -> Tensor:
    """All `count` rows, from each rank's `share` of them."""
    whole = own.new_empty(count, *own.shape[1:])
    whole[share(count)] = own
    join_shares(whole)
    return whole


def gather(tensor: Tensor, dim: int = 0) -> Tensor:
    """Every rank's tensor, all of one shape, joined along `dim` in rank order."""
    if world_size() == 1:
        return tensor
    tensor = tensor.contiguous()
    parts = [torch.empty_like(tensor) for _ in range(world_size())]
    with in_contact():
        dist.all_gather(parts, tensor)
    return torch.cat(parts, dim)


def total(tensor: Tensor) -> Tensor:
    if world_size() == 1:
        return tensor
    tensor = tensor.clone(memory_format=torch.contiguous_format)
    with in_contact():
        dist.all_reduce(tensor)
    return tensor


def mean(tensor: Tensor) -> Tensor:
    return tensor if world_size() == 1 else total(tensor) / world_size()


def means(tensors: list[Tensor]) -> list[Tensor]:
    """In one exchange, since each costs a wait however little it carries."""
    if world_size() == 1:
        return tensors
    parts = mean(torch.cat([each.flatten() for each in tensors])).split([each.numel() for each in tensors])
    return [part.view_as(each) for part, each in zip(parts, tensors, strict=True)]


def collect(item: Any) -> list[Any]:
    """Every rank's item on rank 0, and an empty list on the others."""
    if world_size() == 1:
        return [item]
    items: list[Any] = [None] * world_size() if rank() == 0 else []
    with in_contact():
        dist.gather_object(item, items or None)
    return items
