"""The base model and the value types that all settings share."""

from importlib import import_module
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from lit_qd.errors import InputError


class Settings(BaseModel):
    """Immutable, and strict about unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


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
