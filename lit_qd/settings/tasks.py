"""Settings of the tasks. Layouts are data: a config can give other walls or another map."""

from typing import Annotated, Literal

from pydantic import Field

from lit_qd.settings.base import Count, Interval, Positive, Real, Settings

Point = tuple[Real, Real]
Segment = tuple[Point, Point]


class TaskSettings(Settings):
    name: str
    episode_length: Count | None = None
    offset: Real | None = None
    """Added to each step's reward in the QD-score. Left out, it is measured from random episodes."""
    reward_delay: Count = 1
    """The summed reward is paid every so many steps, and at the end."""

    @property
    def discrete(self) -> bool | None:
        """Whether actions are discrete; None when only the built environment can tell."""
        return False

    @property
    def user_code(self) -> list[str]:
        """The names of code outside lit_qd and Gymnasium that building this task would run."""
        return []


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


AnyTask = Annotated[PointMazeSettings | PointWallsSettings, Field(discriminator="name")]
