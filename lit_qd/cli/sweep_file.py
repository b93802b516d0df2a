"""A W&B sweep file, and the points that a grid or a random search visits."""

import math
from collections.abc import Callable
from decimal import Decimal
from itertools import product
from pathlib import Path
from random import Random
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from lit_qd.errors import InputError
from lit_qd.settings.base import Count, NonNegative, Positive, Settings
from lit_qd.settings.checking import nearest
from lit_qd.settings.keys import TEXT_KEYS
from lit_qd.settings.yaml_text import read_yaml

MOST_RUNS = 10_000
MOST_PARAMETERS = 100
ARGUMENTS = "${args_no_hyphens}"
Point = dict[str, Any]

LARGEST_EXPONENT = 700


def _log_uniform(random: Random, low: float, high: float) -> float:
    return math.exp(random.uniform(low, high))


# By W&B's names. Without `_values`, the bounds of a logarithmic distribution are exponents of e.
BETWEEN: dict[str, Callable[[Random, Any, Any], float]] = {
    "int_uniform": Random.randint,
    "uniform": Random.uniform,
    "log_uniform": _log_uniform,
    "log_uniform_values": lambda random, low, high: _log_uniform(random, math.log(low), math.log(high)),
    "inv_log_uniform": lambda random, low, high: 1 / _log_uniform(random, low, high),
    "inv_log_uniform_values": lambda random, low, high: 1 / _log_uniform(random, -math.log(high), -math.log(low)),
}
UNBOUNDED: dict[str, Callable[[Random, Parameter], float]] = {
    "normal": lambda random, given: random.normalvariate(given.mu, given.sigma),
    "log_normal": lambda random, given: random.lognormvariate(given.mu, given.sigma),
    "beta": lambda random, given: random.betavariate(given.a, given.b),
}
ROUNDED = [f"q_{name}" for name in ("uniform", "log_uniform", "log_uniform_values", *UNBOUNDED)]
"""Their draws are rounded to multiples of `q`."""
LISTED = ("constant", "categorical", "categorical_w_probabilities")
Bound = Annotated[int, Field(ge=-(10**300), le=10**300)] | Annotated[float, Field(ge=-1e300, le=1e300)]


class Parameter(Settings):
    value: Any = None
    values: list[Any] | None = Field(default=None, min_length=1)
    probabilities: list[NonNegative] | None = None
    distribution: str | None = None
    min: Bound | None = None
    max: Bound | None = None
    q: int | Positive = Field(default=1, gt=0)
    mu: float = 0.0
    sigma: Positive = 1.0
    a: Positive = 1.0
    b: Positive = 1.0

    @property
    def listed(self) -> list[Any] | None:
        return [self.value] if "value" in self.model_fields_set else self.values

    @property
    def kind(self) -> str:
        whole = isinstance(self.min, int) and isinstance(self.max, int)
        return (self.distribution or ("int_uniform" if whole else "uniform")).removeprefix("q_")

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        known = [*BETWEEN, *UNBOUNDED, *ROUNDED, *LISTED]
        if self.distribution and self.distribution not in known:
            raise ValueError(f"W&B has no distribution {self.distribution}. {nearest(self.distribution, known)}")
        if self.distribution and bool(self.listed) != (self.distribution in LISTED):
            raise ValueError(f"{self.distribution} {'takes no' if self.listed else 'needs'} `value` or `values`")
        if self.listed:
            if self.probabilities and (len(self.probabilities) != len(self.listed) or not any(self.probabilities)):
                raise ValueError("needs one probability for each value")
        elif self.kind in BETWEEN:
            if self.min is None or self.max is None or self.min > self.max:
                raise ValueError("needs `values`, or a `min` and a larger `max`")
            if self.kind.endswith("_values") and self.min <= 0:
                raise ValueError("needs a `min` above 0")
            if self.kind.endswith("log_uniform") and max(-self.min, self.max) > LARGEST_EXPONENT:
                raise ValueError(
                    f"{self.distribution} takes exponents of e, and the limit is {LARGEST_EXPONENT}. "
                    f"To draw from {self.min} to {self.max}, use {self.distribution}_values"
                )
            if self.kind == "int_uniform" and not (isinstance(self.min, int) and isinstance(self.max, int)):
                raise ValueError("needs whole numbers for `min` and `max`")
        elif self.kind == "log_normal" and abs(self.mu) + 10 * self.sigma > LARGEST_EXPONENT:
            raise ValueError(f"`mu` and `sigma` are exponents of e, and the limit is {LARGEST_EXPONENT} at 10 sigma")
        return self

    def draw(self, random: Random) -> Any:
        if self.listed:
            return random.choices(self.listed, self.probabilities or None)[0]
        if self.kind in BETWEEN:
            value = BETWEEN[self.kind](random, self.min, self.max)
        else:
            value = UNBOUNDED[self.kind](random, self)
        if self.distribution in ROUNDED and math.isfinite(value):
            return _number(round(Decimal(value) / Decimal(str(self.q))) * Decimal(str(self.q)), self.q)
        return value if isinstance(value, int) else float(f"{value:.6g}")  # It becomes part of a folder's name.

    def axis(self, key: str) -> tuple[int, Callable[[int], Any]]:
        """How many values a grid visits, and the one at each place. There may be too many to list."""
        if self.probabilities:
            raise InputError(f"parameters.{key}: a grid takes no `probabilities`.")
        if self.listed:
            return len(self.listed), self.listed.__getitem__
        if self.kind != "int_uniform" and self.distribution != "q_uniform":
            raise InputError(f"parameters.{key}: a grid needs `values`, int_uniform or q_uniform.")
        low: Any = self.min
        high: Any = self.max
        if self.kind == "int_uniform":
            return high - low + 1, lambda place: low + place
        # As in W&B's own grid search, the steps stop short of `max`.
        start, step = Decimal(str(low)), Decimal(str(self.q))
        count = max(1, math.ceil((Decimal(str(high)) - start) / step))
        return count, lambda place: _number(start + place * step, low + self.q)


def _number(value: Decimal, like: float) -> float:
    """Decimals keep 3 x 0.1 at 0.3."""
    return int(value) if isinstance(like, int) else float(value)


class Metric(Settings):
    name: str
    goal: Literal["minimize", "maximize"] = "minimize"
    target: float | None = None


class SweepFile(Settings):
    method: Literal["grid", "random", "bayes"]
    parameters: dict[str, Parameter] = Field(min_length=1, max_length=MOST_PARAMETERS)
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
        axes = [parameter.axis(key) for key, parameter in parameters.items()]
        _require_few(math.prod(min(size, MOST_RUNS + 1) for size, _ in axes))
        grid = product(*(map(value_at, range(size)) for size, value_at in axes))
        return [dict(zip(parameters, values, strict=True)) for values in grid][:count]


def _require_few(runs: int) -> None:
    if runs > MOST_RUNS:
        raise InputError(f"This sweep has too many runs: the limit is {MOST_RUNS:,}.")


_TEXT_KEYS = {"command", "program", "name", "description", "project", "entity"} | {
    f"parameters.{key}.{field}" for key in TEXT_KEYS for field in ("value", "values")
}


def read_sweep(path: Path) -> SweepFile:
    try:
        return SweepFile.model_validate(read_yaml(path, _TEXT_KEYS))
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "unknown key"
            if problem["loc"][1:][-1:] == ("parameters",):
                message = "nested parameters do not reach `fit`; use dotted keys, such as algorithm.beta"
        raise InputError(f"{path}: {'.'.join(map(str, problem['loc']))}: {message.rstrip('.')}.") from None
