"""What `init` names, read and ordered: a run's policies and models, or networks that were trained elsewhere."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from lit_qd.errors import InputError
from lit_qd.networks import foreign
from lit_qd.networks.stacked import Layers, StackedMLP
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.policies import Policies, load
from lit_qd.settings.checking import check
from lit_qd.settings.config import Config
from lit_qd.tasks.base import Task
from lit_qd.training.checkpoints import read_checkpoint
from lit_qd.training.resuming import as_plain, first_difference

Init = str | Path | Policies | nn.Module | Sequence[nn.Module]

FROM_PYTHON = "policies given from Python"
"""What a config records in place of a path."""
FINEST_SPLIT = 6
NOT_LENT = ("optimiser", "walls.")
"""These start afresh, as counters do. A place that was once crossed could never again be learned as a wall."""
NO_PART_OF_A_TASK = {"offset", "workers", "xml"}
"""A run's copy of a model has another path than the original."""


@dataclass(frozen=True)
class Source:
    name: str
    sizes: tuple[int, ...]
    weights: Tensor  # [policies, parameters], on raw observations
    form: dict[str, str]
    """What is known of the config's `network`."""
    run: Policies | None = None
    checkpoint: Path | None = None
    unsaid: list[str] = field(default_factory=list)
    """The keys of `network` that matter, and that the file does not give."""

    def recorded_in(self, config: Config) -> Config:
        """With this source's name, and the form of its networks."""
        chosen = config.network.model_dump(exclude_none=True)
        for key, own in self.form.items():
            if chosen.setdefault(key, own) != own:
                raise InputError(
                    f"init={self.name} has the {key} {own}, but the config has network.{key}={chosen[key]}. "
                    f"Give network.{key}={own}."
                )
        return config.model_copy(
            update={"init": self.name, "network": check(config.plain() | {"network": chosen}).network}
        )

    def fitted(self, mlp: StackedMLP, task: Task, config: Config) -> Tensor:
        """The weights, as those of a run with such policies."""
        actions, layers = task.actions, self._layers_for(task, mlp)
        sizes = (layers[0][0].shape[1], *(bias.shape[2] for _, bias in layers))
        if sizes != mlp.sizes:
            same_ends = (sizes[0], sizes[-1]) == (mlp.sizes[0], mlp.sizes[-1])
            key = "learner.hidden" if config.learner else "algorithm.hidden"
            remedy = f"Give '{key}={list(sizes[1:-1])}'." if same_ends else "It was made for another task."
            raise InputError(
                f"init={self.name} does not fit: its layers, from observations to actions, have the sizes "
                f"{list(self.sizes)}, and this run's have {list(mlp.sizes)}. {remedy}"
            )
        if self.run is not None and (theirs := self.run.header.actions.discrete) != actions.discrete:
            old, new = ({False: "continuous", True: "discrete"}.get(each, each) for each in (theirs, actions.discrete))  # type: ignore[arg-type]
            raise InputError(f"init={self.name} does not fit: its actions are {old}, and the task's are {new}.")
        unsaid = [key for key in self.unsaid if getattr(config.network, key) is None]
        if unsaid := [key for key in unsaid if key != "output" or not actions.discrete]:
            taken = " ".join(f"network.{key}={getattr(mlp, key)}" for key in unsaid)
            warnings.warn(
                f"{self.name} holds weights alone, and is taken to have {taken}. If it has not, give those keys.",
                stacklevel=1,
            )
        if self.run is None and not actions.discrete and mlp.output == "clip":
            # Its outputs are in the environment's units, and a policy's span [-1, 1].
            (weight, bias), (middle, half, *_) = layers[-1], map(torch.from_numpy, actions.scaling())
            half = half.where(half > 0, 1.0)
            layers[-1] = weight / half, (bias - middle) / half
        return mlp.join(layers)

    def _layers_for(self, task: Task, mlp: StackedMLP) -> Layers:
        """With the inputs and outputs that only lit_qd's form of this task has."""
        layers = StackedMLP(self.sizes).layers(self.weights)
        if self.sizes[0] == sum(part.size for part in task.observations if not part.remembered):
            weight, bias = layers[0]  # It ignores the memory, at first.
            layers[0] = nn.functional.pad(weight, (0, 0, 0, mlp.sizes[0] - self.sizes[0])), bias
        if self.run is None and task.actions.discrete == (2,) * self.sizes[-1]:
            weight, bias = (torch.stack([0 * part, part], dim=-1).flatten(-2) for part in layers[-1])  # off, on
            layers[-1] = weight, bias
        return layers

    def order(self) -> Tensor:
        """However few of the first are taken, they are good and far apart.

        The best leads. Then come the best of each half of the descriptors' range, of each quarter, and so on.
        """
        run = self.run
        if run is None:
            return torch.arange(len(self.weights))
        fitness = run.fitness.nan_to_num(-torch.inf)
        if run.has_best:
            fitness[run.best_index()] = torch.inf
        ranked = fitness.argsort(descending=True, stable=True)
        if run.header.kind == "members":
            return ranked
        places = run.descriptor[ranked].nan_to_num(0, 0, 0)
        low, high = places.aminmax(dim=0)
        places, rank = (places - low) / (high - low).where(high > low, 1.0), torch.arange(len(ranked))
        leads_at = torch.full_like(rank, FINEST_SPLIT + 1)
        for split in range(FINEST_SPLIT, -1, -1):
            region = (places * 2**split).long().clamp(max=2**split - 1).unique(dim=0, return_inverse=True)[1]
            leader = torch.full_like(rank, len(rank)).scatter_reduce(0, region, rank, "amin")
            leads_at[leader[region] == rank] = split
        return ranked[leads_at.argsort(stable=True)]

    @cached_property
    def _saved(self) -> dict[str, Any] | None:
        if self.checkpoint is None or not self.checkpoint.is_file():
            return None
        try:
            return read_checkpoint(self.checkpoint)
        except InputError as error:
            warnings.warn(f"{error} The run starts from the policies beside it alone.", stacklevel=1)
            return None

    def had_another_task(self, config: Config) -> bool:
        """As far as its checkpoint tells."""
        if self._saved is None:
            return False
        tasks = as_plain([self._saved["lit_qd"]["config"].get("task", {}), config.plain()["task"]])
        then, now = ({key: task[key] for key in task.keys() - NO_PART_OF_A_TASK} for task in tasks)
        return first_difference(then, now, exact=True) is not None

    def lend(self, models: dict[str, nn.Module], config: Config) -> list[str]:
        """Gives each model the state that the source run's had under its name, if that fits. Names those that did."""
        if (checkpoint := self._saved) is None:
            return []
        if checkpoint["lit_qd"]["config"].get("standardise_observations") != config.standardise_observations:
            return []
        lent, saved = [], checkpoint.get("state_dict", {})
        for name, model in models.items():
            own = {key: each for key, each in model.state_dict().items() if isinstance(each, Tensor)}
            own = {key: each for key, each in own.items() if not any(part in key for part in NOT_LENT)}
            theirs = {key: saved.get(f"{name}.{key}") for key in own}
            if all(getattr(theirs[key], "shape", None) == own[key].shape for key in own):
                model.load_state_dict(theirs, strict=False)
                lent.append(name)
        return lent


def read_source(init: Init) -> Source:
    if isinstance(init, Policies):
        return _of_run(FROM_PYTHON, init)
    if not isinstance(init, str | Path):
        networks: list[Any] = list(init) if isinstance(init, list | tuple) else [init]
        if not networks or not all(isinstance(network, nn.Module) for network in networks):
            raise InputError(
                f"init= takes a path, a run's policies, an nn.Sequential or a list of those; not {init!r:.80}."
            )
        with _naming("The network given as init"):
            return _of_networks(FROM_PYTHON, [foreign.from_module(network) for network in networks])

    name, path = str(init), Path(init).expanduser()
    if name == FROM_PYTHON:
        raise InputError(f"This run started from {name}. Give them again as lit_qd.build(init=...), or set init=null.")
    if not path.exists():
        raise InputError(f"init={name} does not exist. Give a run folder, a policy file or a saved network.")
    if not (path.is_dir() or path.suffix == ".ckpt" or _is_policy_file(path)):
        with _naming(f"init={name}"):
            return _of_networks(name, [foreign.from_file(path)])
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # its labels only set the order
        run = load(path)
    checkpoint = RunFolder(path).checkpoint_file if path.is_dir() else path if path.suffix == ".ckpt" else None
    return replace(_of_run(name, run), checkpoint=checkpoint)


def _is_policy_file(path: Path) -> bool:
    with suppress(SafetensorError, OSError), safe_open(path, "pt") as file:
        return "lit_qd" in (file.metadata() or {})
    return False


@contextmanager
def _naming(what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{what} cannot be used. {error}") from None


def _of_run(name: str, run: Policies) -> Source:
    if not len(run):
        raise InputError(f"init={name} holds no policies.")
    mlp = run.header.mlp
    return Source(name, mlp.sizes, run.weights, {"activation": mlp.activation, "output": mlp.output}, run)


def _of_networks(name: str, networks: list[foreign.ForeignMLP]) -> Source:
    first = networks[0]
    for other in networks:
        if (other.sizes, other.activation, other.output) != (first.sizes, first.activation, first.output):
            about = (f"{list(each.sizes)} with {each.activation} and {each.output}" for each in (first, other))
            raise InputError(f"The networks should be alike, but one is {' and another '.join(about)}.")
    rows = [torch.cat([part.flatten() for layer in network.layers for part in layer]) for network in networks]
    weights = torch.stack(rows).float()
    if not weights.isfinite().all():
        raise InputError("Some of its weights are NaN or infinite.")
    form: dict[str, Any] = {"output": first.output} | ({"activation": first.activation} if first.sizes[2:] else {})
    known = {key: value for key, value in form.items() if value}
    return Source(name, first.sizes, weights, known, unsaid=sorted(form.keys() - known.keys()))
