"""Tasks: environments written as tensor functions, and adapters for other people's.

Importing this package registers the point and ant tasks with Gymnasium. It imports neither torch nor MuJoCo,
so that worker processes start fast.
"""

from typing import TYPE_CHECKING

import gymnasium

from lit_qd.errors import InputError
from lit_qd.settings import tasks as settings
from lit_qd.settings.base import import_object

if TYPE_CHECKING:
    from lit_qd.tasks.base import Task

_CLASSES = {
    settings.PointMazeSettings: "builtin.point_maze.PointMaze",
    settings.PointWallsSettings: "builtin.point_walls.PointWalls",
    settings.FrozenLakeSettings: "builtin.frozen_lake.FrozenLake",
    settings.HalfCheetahSettings: "builtin.locomotion.HalfCheetah",
    settings.AntSettings: "builtin.locomotion.Ant",
    settings.HumanoidSettings: "builtin.locomotion.Humanoid",
    settings.HopperSettings: "builtin.locomotion.Hopper",
    settings.Walker2dSettings: "builtin.locomotion.Walker2d",
    settings.AntTrapSettings: "builtin.ant_arena.AntTrap",
    settings.AntMazeSettings: "builtin.ant_arena.AntMaze",
    settings.GymnasiumSettings: "adapters.gym_task.GymnasiumTask",
    settings.TorchRLSettings: "adapters.torchrl_task.TorchRLTask",
}


def make_task(chosen: settings.TaskSettings) -> "Task":
    if isinstance(chosen, settings.CustomSettings):
        return _make_custom(chosen)
    for kind, path in _CLASSES.items():
        if isinstance(chosen, kind):
            return import_object(f"{__name__}.{path}")(chosen)
    raise TypeError(f"no task is built from {type(chosen).__name__}")


def open_task(chosen: settings.TaskSettings, given: "Task | None" = None) -> tuple["Task", settings.TaskSettings]:
    """The task that a run trains on, and the settings that the run records for it."""
    return given or make_task(chosen), chosen


def _make_custom(chosen: settings.CustomSettings) -> "Task":
    from lit_qd.tasks.base import Task

    factory = import_object(chosen.factory)
    if not (isinstance(factory, type) and issubclass(factory, Task)):
        raise InputError(f"task.factory: {chosen.factory} is not a subclass of lit_qd.Task.")
    try:
        task = factory(chosen, **chosen.arguments)
    except TypeError as error:
        raise InputError(f"Cannot make {chosen.factory} with task.kwargs {chosen.kwargs}: {error}") from error
    if missing := [name for name in ("state_size", "observations", "actions") if not hasattr(task, name)]:
        raise InputError(f"task.factory: {chosen.factory} does not set {', '.join(missing)}.")
    return task


for _kind in (
    settings.PointMazeSettings,
    settings.PointWallsSettings,
    settings.AntTrapSettings,
    settings.AntMazeSettings,
):
    gymnasium.register(
        f"lit_qd/{_kind.__name__.removesuffix('Settings')}-v0",
        entry_point="lit_qd.tasks.gym_env:TaskAsGymnasium",
        max_episode_steps=_kind.model_fields["episode_length"].default,
        kwargs={"name": _kind.model_fields["name"].default},
    )
