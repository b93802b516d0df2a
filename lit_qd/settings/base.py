"""The base model and the value types that all settings share."""

from importlib import import_module
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from lit_qd.errors import InputError


class Settings(BaseModel):
    """Immutable, and strict about unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    not_carried: ClassVar[frozenset[str]] = frozenset()
    """Keys that stay behind when a group changes from this choice to another, even one that has them too."""


class AlgorithmSettings(Settings):
    name: str

    def require_fit(self, learner: str | None, ranks: int) -> None:
        """Raises a ValueError unless it can train with this learner, on so many ranks."""

    def action_mismatch(self, discrete: bool) -> str | None:
        """Why it cannot train on a task with such actions, if it cannot."""
        return None

    @property
    def user_code(self) -> list[str]:
        """The names of the user's own code that it would run."""
        return []


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _ordered(interval: tuple[float, float]) -> tuple[float, float]:
    if interval[0] >= interval[1]:
        raise ValueError("should be [low, high] with low < high")
    return interval


_NUMBER = BeforeValidator(_not_boolean)
Count = Annotated[int, Field(ge=1), _NUMBER]
Natural = Annotated[int, Field(ge=0), _NUMBER]
Real = Annotated[float, _NUMBER]
Positive = Annotated[float, Field(gt=0), _NUMBER]
NonNegative = Annotated[float, Field(ge=0), _NUMBER]
Share = Annotated[float, Field(ge=0, le=1), _NUMBER]
Interval = Annotated[tuple[Real, Real], AfterValidator(_ordered)]
Widths = tuple[Count, ...]
ImportPath = Annotated[str, Field(pattern=r"^\w+(\.\w+)*[.:]\w+$")]


def import_object(path: str) -> Any:
    """The object that `my_module.name` or `my_module:name` names. This runs the module's code."""
    module, _, name = path.replace(":", ".").rpartition(".")
    try:
        return getattr(import_module(module), name)
    except (ModuleNotFoundError, AttributeError) as error:
        raise InputError(f"Cannot import {path}: {error}.") from error
