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
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise RunError(
            f"Rank {rank()} lost contact with another rank, which may have failed or been killed. {cause}"
        ) from error


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def share(count: int) -> slice:
    """This rank's part of `count` items, which the number of ranks must divide."""
    size = count // world_size()
    return slice(rank() * size, (rank() + 1) * size)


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


def collect(item: Any) -> list[Any]:
    """Every rank's item on rank 0, and an empty list on the others."""
    if world_size() == 1:
        return [item]
    items: list[Any] = [None] * world_size() if rank() == 0 else []
    with in_contact():
        dist.gather_object(item, items or None)
    return items
