"""policies.safetensors: every elite or member of a run. Tensors and JSON only, so loading runs no code."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from lit_qd.errors import InputError
from lit_qd.networks.label import Label
from lit_qd.networks.policy import Policy
from lit_qd.networks.spaces import ActionSpace, ObservationPart
from lit_qd.networks.stacked import StackedMLP
from lit_qd.runs.files import replacing
from lit_qd.runs.folder import RunFolder

FORMAT_VERSION = 1


class Header(BaseModel):
    kind: Literal["elites", "members"]
    mlp: StackedMLP
    observations: tuple[ObservationPart, ...]
    actions: ActionSpace
    layout: dict[str, Any] = {}
    """`Task.layout()`."""
    bounds: tuple[tuple[float, float], ...] | None = None
    """The descriptor's."""
    descriptor_is_position: bool = False
    grid: tuple[int, ...] | None = None
    """Cells along each axis, numbered with the last axis fastest. A CVT has `centroids` in the extras instead."""
    routes: tuple[str, ...] = ()
    """On a goal task, each member's route; empty for one that missed the goal."""


@dataclass
class Policies:
    """A run's policies. An observation normaliser is folded into each one's first layer."""

    header: Header
    weights: Tensor  # [policies, parameters]
    fitness: Tensor  # [policies]
    descriptor: Tensor  # [policies, descriptor_size]
    paths: Tensor  # [policies, points, 2]: positions along the episode that was scored
    extras: dict[str, Tensor] = field(default_factory=dict)
    """For pictures. With an archive: `archive_cell` and `archive_fitness`, which for elites are in policy order."""

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, index: int) -> Policy:
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no policy {index}: the run has {len(self)}, numbered from 0.")
        header, fitness, descriptor = self.header, float(self.fitness[index]), self.descriptor[index].tolist()
        return Policy(
            header.mlp, self.weights[index], header.observations, header.actions, Label(fitness, (*descriptor,))
        )

    def __iter__(self) -> Iterator[Policy]:
        return (self[index] for index in range(len(self)))

    def best_index(self) -> int:
        if not self.fitness.isfinite().any():
            raise InputError("This run has no policy with a finite score.")
        return int(self.fitness.nan_to_num(-torch.inf).argmax())

    def nearest_index(self, descriptor: Sequence[float] | Tensor) -> int:
        target = torch.as_tensor(descriptor, dtype=torch.float32)
        size = self.descriptor.shape[1]
        if not size or not len(self):
            raise InputError("This run's policies have no descriptors.")
        if target.shape != (size,) or not target.isfinite().all():
            raise InputError(f"A descriptor of this run is {size} finite numbers; got {target.tolist()}.")
        return int((self.descriptor - target).norm(dim=1).nan_to_num(torch.inf).argmin())

    def best(self) -> Policy:
        return self[self.best_index()]

    def nearest(self, descriptor: Sequence[float] | Tensor) -> Policy:
        return self[self.nearest_index(descriptor)]

    def save(self, path: Path) -> None:
        tensors = {name: getattr(self, name) for name in _TENSORS} | self.extras
        tensors = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
        # One metadata entry: several would be written in a random order, and equal runs would differ in bytes.
        content = {"format_version": FORMAT_VERSION, **self.header.model_dump(mode="json")}
        with replacing(path) as file:
            file.write(save(tensors, {"lit_qd": json.dumps(content)}))


_TENSORS = ("weights", "fitness", "descriptor", "paths")


def require_version(found: Any, known: int, path: Path) -> None:
    if not isinstance(found, int):
        raise InputError(f"{path} was not written by lit_qd: it has no format version.")
    if found > known:
        raise InputError(f"{path} has format version {found}, newer than this lit_qd's {known}. Upgrade lit_qd.")


def load(run: str | Path) -> Policies:
    """The policies of a run folder, or of a policies file."""
    path = RunFolder(run).policies_file if Path(run).is_dir() else Path(run)
    if not path.is_file():
        raise InputError(f"{path} does not exist. A run writes its policies with each checkpoint.")
    try:
        with safe_open(path, "pt") as file:
            content = dict(json.loads((file.metadata() or {}).get("lit_qd", "{}")))
            require_version(content.get("format_version"), FORMAT_VERSION, path)
            tensors = file.get_tensors()
        columns = {name: tensors.pop(name) for name in _TENSORS}
        policies = Policies(Header(**content), **columns, extras=tensors)
    except InputError:
        raise
    except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is truncated, damaged or not a policies file: {error}") from None
    if not _consistent(policies):
        raise InputError(f"{path} is damaged: its tensors do not have the shapes that its header gives.")
    return policies


def _consistent(policies: Policies) -> bool:
    header, tensors = policies.header, [getattr(policies, name) for name in _TENSORS]
    sizes = header.mlp.sizes
    return (
        [tensor.ndim for tensor in tensors] == [2, 1, 2, 3]
        and all(len(tensor) == len(policies) and tensor.dtype == torch.float32 for tensor in tensors)
        and policies.weights.shape[1] == header.mlp.parameter_count
        and sizes[:1] + sizes[1:][-1:] == (sum(part.size for part in header.observations), header.actions.size)
    )
