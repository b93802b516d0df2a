"""Where a descriptor's numbers come from, and what they are called."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator, field_validator

from lit_qd.errors import InputError
from lit_qd.settings.base import ImportPath, Interval, Natural, Settings

Name = Annotated[str, Field(pattern=r"\S", coerce_numbers_to_str=True)]
SOURCES = ("observation", "info", "function", "episode_function")


class DescriptorSettings(Settings):
    """With no source, it bounds or names the task's own descriptor."""

    kind: Literal["feet", "position"] | None = None
    """Which of its own a robot has. `task.descriptor=position` is short for this."""
    observation: tuple[Natural, ...] | None = Field(default=None, min_length=1)
    """Indices into the flattened observation."""
    info: tuple[str, ...] | None = Field(default=None, min_length=1)
    """Keys of a step's info."""
    function: ImportPath | None = None
    """Called as `function(observation, info)` after each step."""
    episode_function: ImportPath | None = None
    """Called as `episode_function(episode)` after each episode."""
    reduce: Literal["final", "mean"] = "final"
    bounds: tuple[Interval, ...] | None = Field(default=None, min_length=1)
    names: tuple[Name, ...] | None = Field(default=None, min_length=1)
    """A label for each axis."""

    @field_validator("names")
    @classmethod
    def _distinct(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if names and len(set(names)) < len(names):
            raise ValueError("should all differ")
        return names

    @property
    def sources(self) -> list[str]:
        return [name for name in SOURCES if getattr(self, name) is not None]

    def require_size(self, size: int) -> None:
        for key, unit, given in (("bounds", "[low, high] pairs", self.bounds), ("names", "names", self.names)):
            if given and len(given) != size:
                raise InputError(
                    f"task.descriptor.{key} has {len(given)} {unit}, but the descriptor has {size} numbers."
                )

    def require_observed(self, size: int) -> None:
        if self.observation and max(self.observation) >= size:
            raise InputError(
                f"task.descriptor.observation: index {max(self.observation)} is out of range. "
                f"The flattened observation has {size} numbers, 0 to {size - 1}."
            )


def _mapping_or_name(value: Any, either: ValidatorFunctionWrapHandler) -> Any:
    """A faulty mapping is told of its own fault, and not that it is no name."""
    return DescriptorSettings.model_validate(value) if isinstance(value, dict) else either(value)


RobotDescriptor = Annotated[Literal["feet", "position"] | DescriptorSettings, WrapValidator(_mapping_or_name)]


def short_name(path: str) -> str:
    """Of `my_module.function`."""
    return path.replace(":", ".").rpartition(".")[2]
