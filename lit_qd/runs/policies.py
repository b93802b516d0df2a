"""policies.safetensors: every elite or member of a run. Tensors and JSON only, so loading runs no code."""

import json
import pickle
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from lit_qd.errors import InputError
from lit_qd.migrations import FORMAT_VERSION, upgraded_policies
from lit_qd.networks.label import Basis, Label
from lit_qd.networks.policy import Policy
from lit_qd.networks.spaces import ActionSpace, ObservationPart
from lit_qd.networks.stacked import StackedMLP
from lit_qd.runs.files import replacing
from lit_qd.runs.folder import RunFolder


class Header(BaseModel):
    kind: Literal["elites", "members"]
    mlp: StackedMLP
    observations: tuple[ObservationPart, ...]
    actions: ActionSpace
    layout: dict[str, Any] = {}
    """`Task.layout()`."""
    bounds: tuple[tuple[float, float], ...] | None = None
    """The descriptor's."""
    descriptor_names: tuple[str, ...] = ()
    """As the task gave them, if it did. `Policies.descriptor_names` always has one an axis."""
    descriptor_is_position: bool = False
    grid: tuple[int, ...] | None = None
    """Cells along each axis, numbered with the last axis fastest. A CVT has `centroids` in the extras instead."""
    routes: tuple[str, ...] = ()
    """On a goal task, each member's route; empty for one that missed the goal."""
    basis: Basis
    """What the policies' labels rest on."""
    best: int | None = None
    """The winner of a race among the leading policies. Without one, the best has the highest fitness."""

    @property
    def memory(self) -> bool:
        return self.observations[-1].remembered


@dataclass(repr=False)
class Policies:
    """A run's policies. An observation normaliser is folded into each one's first layer."""

    header: Header
    weights: Tensor  # [policies, parameters]
    fitness: Tensor  # [policies]
    descriptor: Tensor  # [policies, descriptor_size]
    fitness_std: Tensor  # one episode's standard deviation; NaN where it is unknown
    descriptor_std: Tensor
    episodes: Tensor  # [policies]: how many the label is a mean of
    paths: Tensor  # [policies, points, 2]: positions along one of them
    extras: dict[str, Tensor] = field(default_factory=dict)
    """For pictures. With an archive: `archive_cell` and `archive_fitness`, which for elites are in policy order."""

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, index: int) -> Policy:
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no policy {index}: the run has {len(self)}, numbered from 0.")
        header = self.header
        return Policy(header.mlp, self.weights[index], header.observations, header.actions, self.label(index))

    def __repr__(self) -> str:
        best = f"; the best, {self.best_index()}, has {self.label(self.best_index())}" if self.has_best else ""
        return f"<{len(self):,} {self.header.kind}{best}>"

    @property
    def descriptor_names(self) -> tuple[str, ...]:
        """A label for each axis of the descriptor."""
        names, size = self.header.descriptor_names, self.descriptor.shape[1]
        return names if len(names) == size else tuple(f"descriptor {axis}" for axis in range(size))

    def table(self) -> list[dict[str, Any]]:
        """A row a policy, as `pandas.DataFrame` and `csv.DictWriter` take them. `member` is its index here."""
        columns: dict[str, Any] = {"member": range(len(self)), "fitness": self.fitness.tolist()}
        later: dict[str, Any] = {"fitness_std": self.fitness_std.tolist()}
        last = {"episodes": self.episodes.tolist()} | ({"way": self.header.routes} if self.header.routes else {})
        for axis, name in enumerate(self.descriptor_names):
            while {name, f"{name} std"} & {*columns, *later, *last}:
                name = f"{name} (descriptor {axis})"
            columns[name], later[f"{name} std"] = (
                self.descriptor[:, axis].tolist(),
                self.descriptor_std[:, axis].tolist(),
            )
        columns |= later | last
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def label(self, index: int) -> Label:
        return next(self.labels(slice(index, index + 1 or None)))

    def labels(self, rows: slice | list[int]) -> Iterator[Label]:
        fitness, descriptor, fitness_std, descriptor_std, episodes = (
            getattr(self, name)[rows].tolist() for name in LABEL_COLUMNS
        )
        columns = fitness, map(tuple, descriptor), fitness_std, map(tuple, descriptor_std), episodes
        return map(Label, *columns, repeat(self.header.basis))

    @property
    def has_best(self) -> bool:
        return bool(self.fitness.isfinite().any())

    def __iter__(self) -> Iterator[Policy]:
        return (self[index] for index in range(len(self)))

    def best_index(self) -> int:
        if not self.has_best:
            raise InputError("This run has no policy with a finite score.")
        raced = self.header.best
        return int(self.fitness.nan_to_num(-torch.inf).argmax()) if raced is None else raced

    def nearest_index(self, descriptor: Sequence[float] | Tensor) -> int:
        """Distances are in shares of each axis's range: its bounds, or without any, what the policies span."""
        target = torch.as_tensor(descriptor, dtype=torch.float32)
        size = self.descriptor.shape[1]
        if not size or not len(self):
            raise InputError("This run's policies have no descriptors.")
        if target.shape != (size,) or not target.isfinite().all():
            raise InputError(f"A descriptor of this run is {size} finite numbers; got {target.tolist()}.")
        known = self.descriptor.where(self.descriptor.isfinite(), self.descriptor.nanmean(0))
        low, high = torch.tensor(self.header.bounds).T if self.header.bounds else known.aminmax(dim=0)
        gaps = (self.descriptor - target) / (high - low).where(high > low, 1.0)
        return int(gaps.norm(dim=1).nan_to_num(torch.inf).argmin())

    def best(self) -> Policy:
        return self[self.best_index()]

    def nearest(self, descriptor: Sequence[float] | Tensor) -> Policy:
        return self[self.nearest_index(descriptor)]

    def as_state(self) -> dict[str, Any]:
        """Tensors and plain data, as a file or a checkpoint holds them."""
        tensors = {name: getattr(self, name) for name in _TENSORS} | self.extras
        return {
            "header": {"format_version": FORMAT_VERSION, **self.header.model_dump(mode="json")},
            "tensors": {name: each.detach().to("cpu", copy=True).contiguous() for name, each in tensors.items()},
        }

    def save(self, path: Path) -> None:
        state = self.as_state()
        # One metadata entry: several would be written in a random order, and equal runs would differ in bytes.
        with replacing(path) as file:
            file.write(save(state["tensors"], {"lit_qd": json.dumps(state["header"])}))


LABEL_COLUMNS = ("fitness", "descriptor", "fitness_std", "descriptor_std", "episodes")
_TENSORS = ("weights", *LABEL_COLUMNS, "paths")


def require_version(found: Any, known: int, path: Path) -> None:
    if not isinstance(found, int):
        raise InputError(f"{path} was not written by lit_qd: it has no format version.")
    if found > known:
        raise InputError(f"{path} has format version {found}, newer than this lit_qd's {known}. Upgrade lit_qd.")


def load(run: str | Path) -> Policies:
    """The policies of a run folder, of a policies file, or of a checkpoint."""
    path = RunFolder(run).policies_file if Path(run).is_dir() else Path(run)
    if not path.is_file():
        raise InputError(f"{path} does not exist. A run writes its policies with each checkpoint.")
    try:
        content, tensors = _from_checkpoint(path) if path.suffix == ".ckpt" else _from_file(path)
        require_version(content.get("format_version"), FORMAT_VERSION, path)
        content, tensors = upgraded_policies(content, tensors)
        columns = {name: tensors.pop(name) for name in _TENSORS}
        policies = Policies(Header(**content), **columns, extras=tensors)
    except InputError:
        raise
    except (
        SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        OSError,
        ValueError,
        LookupError,
        TypeError,
    ) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is truncated, damaged or not a policies file: {cause}") from None
    if not _consistent(policies):
        raise InputError(f"{path} is damaged: its tensors do not have the shapes that its header gives.")
    if policies.header.basis == "provisional" and len(policies):
        warnings.warn(
            f"The task is noisy, and each label in {path} is {policies.label(0).evidence}. "
            "A run labels its policies on fresh episodes when it ends.",
            stacklevel=2,
        )
    return policies


def _from_file(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    with safe_open(path, "pt") as file:
        return dict(json.loads((file.metadata() or {}).get("lit_qd", "{}"))), file.get_tensors()


def _from_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """A run folder's own checkpoint holds no second copy of the policies file beside it."""
    own = torch.load(path, map_location="cpu", weights_only=True, mmap=True)["lit_qd"]
    if state := own.get("policies"):
        return dict(state["header"]), {name: tensor.clone() for name, tensor in dict(state["tensors"]).items()}
    folder = RunFolder(path.resolve().parent.parent)
    if path.resolve() != folder.checkpoint_file or not folder.policies_file.is_file():
        raise InputError(f"{path} is a checkpoint without policies. Load the run folder that it came from.")
    return _from_file(folder.policies_file)


def _consistent(policies: Policies) -> bool:
    header, tensors = policies.header, [getattr(policies, name) for name in _TENSORS]
    sizes = header.mlp.sizes
    return (
        [tensor.ndim for tensor in tensors] == [2, 1, 2, 1, 2, 1, 3]
        and all(len(tensor) == len(policies) for tensor in tensors)
        and all(each.dtype == (torch.int64 if each is policies.episodes else torch.float32) for each in tensors)
        and policies.descriptor.shape == policies.descriptor_std.shape
        and (header.best is None or 0 <= header.best < len(policies))
        and policies.weights.shape[1] == header.mlp.parameter_count
        and sizes[:1] + sizes[1:][-1:] == (sum(part.size for part in header.observations), header.actions.size)
    )
