"""The names of the ways in which episodes succeeded."""

import zlib
from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.collection.episodes import Episodes
from lit_qd.tasks.base import Task

WAY_BYTES = 128


def as_bytes(names: list[str]) -> Tensor:
    """`[names, WAY_BYTES]`. As a tensor, names are indexed, joined and gathered with the rest of their episodes."""
    rows = []
    for name in names:
        text = name.encode(errors="replace")
        if len(text) > WAY_BYTES:
            text = text[: WAY_BYTES - 11] + f"...{zlib.crc32(text):08x}".encode()
        rows.append(text.ljust(WAY_BYTES, b"\0"))
    return torch.frombuffer(bytearray().join(rows), dtype=torch.uint8).view(-1, WAY_BYTES)


def has_ways(task: Task) -> bool:
    return task.has_goal or task.names_ways


def usual_ways(task: Task, played: Episodes) -> list[str]:
    """Each policy's commonest way, over all ranks' episodes. It is empty unless half of them succeeded."""
    if played.way is not None:
        way = distributed.gather(played.way * played.fitness.isfinite().unsqueeze(-1), dim=1)
        names = [row.tobytes().rstrip(b"\0").decode(errors="ignore") for row in way.flatten(0, 1).numpy(force=True)]
    else:
        # Ranks' episodes may have stopped at different times, so each is held at its last state to the limit.
        steps = torch.arange(task.episode_length + 1, device=played.state.device).clamp(max=played.state.shape[2] - 1)
        states = distributed.gather(played.state[:, :, steps], dim=1).flatten(0, 1)
        arrived = task.at_goal(states[:, -1]).tolist()
        names = [name if hit else "" for name, hit in zip(task.routes(states.cpu()), arrived, strict=True)]
    count = len(names) // len(played)
    hits = [[name for name in names[first : first + count] if name] for first in range(0, len(names), count)]
    return [Counter(own).most_common(1)[0][0] if 2 * len(own) >= count else "" for own in hits]


def count_ways(play: Callable[[Tensor], Episodes], task: Task, weights: Tensor, batch_size: int) -> dict[str, float]:
    """The metric `ways` of an archive's elites, from one more episode each."""
    if not has_ways(task) or not len(weights):
        return {}
    return {"ways": len({way for batch in weights.split(batch_size) for way in usual_ways(task, play(batch))} - {""})}
