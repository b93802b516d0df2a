"""Settings of the tasks. Layouts are data: a config can give other walls or another map."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from lit_qd.settings.base import Count, ImportPath, Interval, Natural, Positive, Real, Settings
from lit_qd.settings.descriptor import SOURCES, DescriptorSettings, Name, RobotDescriptor
from lit_qd.settings.kwargs import Kwargs, resolved
from lit_qd.settings.mujoco import PhysicsSettings, RobotSettings
from lit_qd.settings.wrappers import Wrappers

Point = tuple[Real, Real]
Segment = tuple[Point, Point]


class TaskSettings(Settings):
    not_carried: ClassVar = frozenset({"offset"})  # measured on the old task
    descriptor_sources: ClassVar[tuple[str, ...]] = ("observation", "episode_function")

    name: str
    episode_length: Count | None = None
    offset: Real | None = None
    """Added to each step's reward in the QD-score. Left out, it is measured from random episodes."""
    reward_delay: Count = 1
    """The summed reward is paid every so many steps, and at the end."""
    episode_reward: ImportPath | None = None
    """Called as `episode_reward(episode)`. What it gives is the episode's whole return, paid on its last step."""
    memory: bool = False
    """Whether policies also see a summary of their episode so far."""
    descriptor: DescriptorSettings | None = None

    @field_validator("descriptor")
    @classmethod
    def _one_source(cls, descriptor: Any) -> Any:
        if isinstance(descriptor, DescriptorSettings):
            if descriptor.kind and not isinstance(cls.model_fields["descriptor"].default, str):
                raise ValueError(f"cannot be {descriptor.kind}, which is for MuJoCo robots")
            sources, own = descriptor.sources, not issubclass(cls, AdapterSettings)
            if len(sources) > 1 or not (sources or own) or {*sources} - {*cls.descriptor_sources}:
                raise ValueError(
                    f"should have {'at most' if own else 'exactly'} one of {', '.join(cls.descriptor_sources)}"
                )
        return descriptor

    @classmethod
    def shares_descriptors_with(cls, other: type[TaskSettings]) -> bool:
        """Whether a descriptor that was written for this task means something to the other."""
        mine, theirs = (
            (each.descriptor_sources, str(each.model_fields["descriptor"].annotation)) for each in (cls, other)
        )
        return mine == theirs

    @property
    def descriptor_keys(self) -> DescriptorSettings:
        """The descriptor as a mapping, however it was written."""
        return (
            self.descriptor
            if isinstance(self.descriptor, DescriptorSettings)
            else DescriptorSettings(kind=self.descriptor)
        )

    @property
    def discrete(self) -> bool | None:
        """Whether actions are discrete; None when only the built environment can tell."""
        return False

    @property
    def user_code(self) -> list[str]:
        """The names of code outside lit_qd and Gymnasium that building this task would run."""
        descriptor = self.descriptor_keys
        return [name for name in (descriptor.function, descriptor.episode_function, self.episode_reward) if name]


class PointMazeSettings(TaskSettings):
    name: Literal["point_maze"] = "point_maze"
    episode_length: Count = 250
    offset: Real | None = 2.3431
    random_start: bool = False
    goal: Point = (-0.5, 0.8)
    walls: tuple[tuple[Interval, Interval], ...] = (((-0.5, 1.0), (-0.5, -0.49)), ((-1.0, 0.5), (0.2, 0.21)))
    """Horizontal walls, each as its x range and its y range."""


def _u_shape(low: float, high: float) -> tuple[Segment, ...]:
    return ((5, low), (5, high)), ((4, low), (5, low)), ((4, high), (5, high))


class PointWallsSettings(TaskSettings):
    name: Literal["point_walls"] = "point_walls"
    episode_length: Count = 50
    arena: tuple[Interval, Interval] = ((-2.0, 12.0), (-7.0, 7.0))
    goal: Point = (10.0, 0.0)
    goal_reach: Positive = 0.75
    walls: tuple[Segment, ...] = Field(
        default=(*_u_shape(-1, 1), *_u_shape(2, 4), *_u_shape(-4, -2)), validate_default=True
    )
    """Segments that end the episode when touched."""
    route_x: Real = 5.0
    """A route is the gap between walls in which a path last crossed this x."""


class FrozenLakeSettings(TaskSettings):
    episode_length: Count = 100
    map: tuple[str, ...]
    """Rows from the top: S is the start, F is ice, H is a hole and G is a goal."""
    slippery: bool = False
    """Each move goes ahead, to the left or to the right with equal chance."""

    @property
    def discrete(self) -> bool:
        return True

    @field_validator("map", mode="before")
    @classmethod
    def _split_rows(cls, rows: Any) -> Any:
        return rows.split() if isinstance(rows, str) else rows

    @field_validator("map")
    @classmethod
    def _check_map(cls, rows: tuple[str, ...]) -> tuple[str, ...]:
        cells = "".join(rows)
        if strangers := sorted(set(cells) - set("SFHG")):
            raise ValueError(f"should hold only the letters S, F, H and G, not {strangers}")
        if len(set(map(len, rows))) > 1:
            raise ValueError(f"should have rows of one length, not {[len(row) for row in rows]}")
        if cells.count("S") != 1:
            raise ValueError(f"should have exactly one start (S), not {cells.count('S')}")
        if "G" not in cells:
            raise ValueError("should have a goal (G)")
        return rows


class FrozenLake4x4Settings(FrozenLakeSettings):
    name: Literal["frozen_lake_4x4"] = "frozen_lake_4x4"
    map: tuple[str, ...] = ("SFFF", "FHFH", "FFFH", "HFFG")


class FrozenLake5x5Settings(FrozenLakeSettings):
    name: Literal["frozen_lake_5x5"] = "frozen_lake_5x5"
    map: tuple[str, ...] = ("SFFHH", "FHFHH", "FFFFF", "HHFHF", "HHFFG")


class FrozenLake8x8Settings(FrozenLakeSettings):
    name: Literal["frozen_lake_8x8"] = "frozen_lake_8x8"
    map: tuple[str, ...] = (
        "SFFFHHHH",
        "FFFFFHHH",
        "FFHFFFHH",
        "HFFHFFFH",
        "HFFFHFFH",
        "HHFFFFFH",
        "HHHFFFFF",
        "HHHHHHFG",
    )


class MujocoSettings(RobotSettings, TaskSettings):
    descriptor_sources: ClassVar = SOURCES

    name: Literal["mujoco"] = "mujoco"
    episode_length: Count = 100
    descriptor: RobotDescriptor = "feet"  # type: ignore[assignment]
    """A robot without feet is described by its position."""

    @property
    def user_code(self) -> list[str]:
        return [*self.functions, *super().user_code]


class LocomotionSettings(PhysicsSettings, TaskSettings):
    episode_length: Count = 1000
    descriptor: RobotDescriptor = "feet"  # type: ignore[assignment]
    """Each foot's share of steps on the floor, or the final position."""
    reach: Positive = 30.0
    """The position descriptor spans this many metres each way from the start."""


class HalfCheetahSettings(LocomotionSettings):
    name: Literal["half_cheetah", "half_cheetah_two_mode"] = "half_cheetah"
    reach: Positive = 300.0


class AntSettings(LocomotionSettings):
    name: Literal["ant", "ant_two_mode"] = "ant"


class HumanoidSettings(LocomotionSettings):
    name: Literal["humanoid"] = "humanoid"


class HopperSettings(LocomotionSettings):
    name: Literal["hopper"] = "hopper"


class Walker2dSettings(LocomotionSettings):
    name: Literal["walker2d"] = "walker2d"


class AntArenaSettings(PhysicsSettings, TaskSettings):
    random_start: bool = False
    arena: tuple[Interval, Interval]
    """The descriptor's box, which also scales the observed x and y to [-1, 1]."""
    walls: tuple[Segment, ...]
    """Each wall's axis. A wall reaches half a metre beyond its axis on every side."""


class AntTrapSettings(AntArenaSettings):
    name: Literal["ant_trap"] = "ant_trap"
    episode_length: Count = 200
    offset: Real | None = 3.38
    arena: tuple[Interval, Interval] = ((0.0, 30.0), (-8.0, 8.0))
    walls: tuple[Segment, ...] = Field(
        default=(((12, -2), (12, 2)), ((7, 3), (12, 3)), ((7, -3), (12, -3))), validate_default=True
    )


class AntMazeSettings(AntArenaSettings):
    name: Literal["ant_maze"] = "ant_maze"
    episode_length: Count = 500
    offset: Real | None = 40.32
    goal: Point = (35.0, 0.0)
    arena: tuple[Interval, Interval] = ((-5.0, 40.0), (-5.0, 40.0))
    walls: tuple[Segment, ...] = Field(
        default=(
            ((-5, -5), (40, -5)),
            ((-5, 40), (40, 40)),
            ((-5, -4), (-5, 39)),
            ((40, -4), (40, 39)),
            ((20, -4), (20, 19)),
            ((11, 7.5), (19, 7.5)),
            ((10, 20.75), (10, 39.25)),
        ),
        validate_default=True,
    )


class UserTaskSettings(TaskSettings):
    kwargs: Kwargs = Field(default_factory=dict)
    """Passed on to the environment's maker, through `arguments`."""

    @property
    def arguments(self) -> dict[str, Any]:
        """They may hold secrets, so messages show `kwargs`."""
        return resolved(self.kwargs)

    @property
    def discrete(self) -> None:
        return None


class AdapterSettings(UserTaskSettings):
    descriptor_sources: ClassVar = SOURCES

    way: Name | None = None
    """The key of a step's info that names how the episode succeeded."""
    episode_info: tuple[Name, ...] = ()
    """Keys of a step's info that functions of a whole episode read."""


class GymnasiumSettings(PhysicsSettings, AdapterSettings):
    name: Literal["gymnasium"] = "gymnasium"
    id: str | None = None
    """As `gymnasium.make` takes it."""
    factory: ImportPath | None = None
    """In place of an id: called as `factory(**kwargs)`, it gives a new `Env`, or a `VectorEnv`."""
    given: str | None = None
    """What a run records in place of both, of an environment from Python that no config can name."""
    wrappers: Wrappers = ()
    """From the innermost out."""
    workers: Literal["auto"] | Natural = "auto"
    """Processes that step the environments, at most torch's thread count. With 0, this process steps them."""

    @model_validator(mode="after")
    def _one_maker(self) -> Self:
        if self.id and self.factory:
            raise ValueError("takes an id or a factory, not both")
        return self

    @field_validator("given")
    @classmethod
    def _unless_named(cls, given: str | None, info: ValidationInfo) -> str | None:
        return None if info.data.get("id") or info.data.get("factory") else given

    @property
    def user_code(self) -> list[str]:
        imports = self.id and ":" in self.id and self.id.rpartition(":")[0] != "lit_qd.tasks"
        makers = [self.id if imports else self.factory, *(each.name for each in self.wrappers if each.needs_trust)]
        # A stock environment may load a file or a module that an argument names, as MuJoCo's `xml_file` does.
        arguments = [self.kwargs, *(each.kwargs for each in self.wrappers)]
        named = [text for text in _strings(arguments) if not re.fullmatch(r"[\w -]*", text)]
        return [*filter(None, makers), *named, *super().user_code]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


class TorchRLSettings(AdapterSettings):
    name: Literal["torchrl"] = "torchrl"
    factory: ImportPath
    """Called as `factory(count, **kwargs)`; gives an `EnvBase` of batch size `[count]`."""
    observation_keys: tuple[str, ...] = Field(default=("observation",), min_length=1)
    """What policies see; `a.b` is a nested entry. The environment's other entries serve as the descriptor's info."""

    @field_validator("observation_keys", mode="before")
    @classmethod
    def _join_nested_keys(cls, keys: Any) -> Any:
        if not isinstance(keys, list | tuple):
            return keys
        return [".".join(map(str, key)) if isinstance(key, list | tuple) else key for key in keys]

    @property
    def user_code(self) -> list[str]:
        return [self.factory, *super().user_code]


class CustomSettings(UserTaskSettings):
    name: Literal["custom"] = "custom"
    factory: ImportPath
    """A `Task` subclass, called as `factory(settings, **kwargs)`."""

    @property
    def user_code(self) -> list[str]:
        return [self.factory, *super().user_code]


class PythonSettings(TaskSettings):
    """What a run records of a task object that it was given from Python. No config can build that again."""

    name: Literal["python"] = "python"
    given: str
    """The object's class."""

    @property
    def discrete(self) -> None:
        return None


AnyTask = Annotated[
    PointMazeSettings
    | PointWallsSettings
    | FrozenLake4x4Settings
    | FrozenLake5x5Settings
    | FrozenLake8x8Settings
    | MujocoSettings
    | HalfCheetahSettings
    | AntSettings
    | HumanoidSettings
    | HopperSettings
    | Walker2dSettings
    | AntTrapSettings
    | AntMazeSettings
    | GymnasiumSettings
    | TorchRLSettings
    | CustomSettings
    | PythonSettings,
    Field(discriminator="name"),
]
