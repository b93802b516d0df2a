"""A W&B sweep file, and the points that a grid or a random search visits."""

import math
from collections.abc import Callable
from itertools import product
from pathlib import Path
from random import Random
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from lit_qd.errors import InputError
from lit_qd.settings.base import Count, NonNegative, Positive, Settings
from lit_qd.settings.checking import nearest, read_yaml

MOST_RUNS = 10_000
ARGUMENTS = "${args_no_hyphens}"
Point = dict[str, Any]

# By W&B's names. A `q_` before a name rounds its draws to multiples of `q`.
BETWEEN: dict[str, Callable[[Random, Any, Any], float]] = {
    "int_uniform": Random.randint,
    "uniform": Random.uniform,
    "log_uniform": lambda random, low, high: math.exp(random.uniform(low, high)),
    "log_uniform_values": lambda random, low, high: math.exp(random.uniform(math.log(low), math.log(high))),
}
AROUND: dict[str, Callable[[Random, float, float], float]] = {
    "normal": Random.normalvariate,
    "log_normal": Random.lognormvariate,
}


class Parameter(Settings):
    value: Any = None
    values: list[Any] | None = Field(default=None, min_length=1)
    probabilities: list[NonNegative] | None = None
    distribution: str | None = None
    min: int | float | None = None
    max: int | float | None = None
    q: int | Positive = Field(default=1, gt=0)
    mu: float = 0.0
    sigma: Positive = 1.0

    @property
    def listed(self) -> list[Any] | None:
        return [self.value] if "value" in self.model_fields_set else self.values

    @property
    def kind(self) -> str:
        whole = isinstance(self.min, int) and isinstance(self.max, int)
        return (self.distribution or ("int_uniform" if whole else "uniform")).removeprefix("q_")

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        if self.listed:
            if self.probabilities and (len(self.probabilities) != len(self.listed) or not any(self.probabilities)):
                raise ValueError("needs one probability for each value")
        elif self.kind in BETWEEN:
            if self.min is None or self.max is None or self.min > self.max:
                raise ValueError("needs `values`, or a `min` and a larger `max`")
            if self.kind == "log_uniform_values" and self.min <= 0:
                raise ValueError("needs a `min` above 0")
            if self.kind == "int_uniform" and not (isinstance(self.min, int) and isinstance(self.max, int)):
                raise ValueError("needs whole numbers for `min` and `max`")
        elif self.kind not in AROUND:
            raise ValueError(f"cannot draw from {self.distribution} here. {nearest(self.kind, [*BETWEEN, *AROUND])}")
        return self

    def draw(self, random: Random) -> Any:
        if self.listed:
            return random.choices(self.listed, self.probabilities or None)[0]
        if self.kind in BETWEEN:
            value = BETWEEN[self.kind](random, self.min, self.max)
        else:
            value = AROUND[self.kind](random, self.mu, self.sigma)
        if (self.distribution or "").startswith("q_"):
            value = round(value / self.q) * self.q
        return value if isinstance(value, int) else float(f"{value:.6g}")  # It becomes part of a folder's name.


class Metric(Settings):
    name: str
    goal: Literal["minimize", "maximize"] = "minimize"
    target: float | None = None


class SweepFile(Settings):
    method: Literal["grid", "random", "bayes"]
    parameters: dict[str, Parameter] = Field(min_length=1)
    command: list[str]
    metric: Metric | None = None
    run_cap: Count | None = None
    # Only W&B's server reads the rest.
    program: str | None = None
    name: str | None = None
    description: str | None = None
    project: str | None = None
    entity: str | None = None
    early_terminate: dict[str, Any] | None = None

    def fit_arguments(self) -> list[str]:
        """What the command passes to `fit`, with the mark where a point's arguments go."""
        words = self.command[self.command.index("fit") + 1 :] if "fit" in self.command else []
        if ARGUMENTS not in words:
            raise InputError(f"The sweep's command should end as: fit, --config, FILE_OR_PRESET, {ARGUMENTS}.")
        return words

    def points(self, pinned: set[str], count: int | None, seed: int) -> list[Point]:
        """Without the `pinned` parameters. A larger count only adds points at the end."""
        parameters = {key: parameter for key, parameter in self.parameters.items() if key not in pinned}
        count = count or self.run_cap
        if self.method == "bayes":
            raise InputError("A Bayesian search needs W&B's server. Use `wandb sweep`, or set `method: random`.")
        if self.method == "random":
            if count is None:
                raise InputError("A random search has no end. Add --count N, or `run_cap` to the file.")
            _require_few(count)
            random = Random(seed)
            return [{key: parameter.draw(random) for key, parameter in parameters.items()} for _ in range(count)]
        axes = [_axis(key, parameter) for key, parameter in parameters.items()]
        _require_few(math.prod(map(len, axes)))
        return [dict(zip(parameters, values, strict=True)) for values in product(*axes)][:count]


def _axis(key: str, parameter: Parameter) -> list[Any] | range:
    if parameter.listed:
        return parameter.listed
    if parameter.kind == "int_uniform" and isinstance(parameter.min, int) and isinstance(parameter.max, int):
        return range(parameter.min, parameter.max + 1)
    raise InputError(f"parameters.{key}: a grid needs `values`.")


def _require_few(runs: int) -> None:
    if runs > MOST_RUNS:
        raise InputError(f"This sweep has {runs:,} runs, and the limit is {MOST_RUNS:,}.")


def read_sweep(path: Path) -> SweepFile:
    try:
        return SweepFile.model_validate(read_yaml(path))
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "unknown key"
            if problem["loc"][1:][-1:] == ("parameters",):
                message = "nested parameters do not reach `fit`; use dotted keys, such as algorithm.beta"
        raise InputError(f"{path}: {'.'.join(map(str, problem['loc']))}: {message.rstrip('.')}.") from None
