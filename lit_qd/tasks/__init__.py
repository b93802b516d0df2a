"""Tasks: environments written as tensor functions, and adapters for other people's.

Importing this package registers the point and ant tasks with Gymnasium. It imports neither torch nor MuJoCo,
so that worker processes start fast.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import gymnasium

from lit_qd.errors import InputError
from lit_qd.seeding import BUILD_SEED, seeded
from lit_qd.settings import tasks as settings
from lit_qd.settings.base import import_object

if TYPE_CHECKING:
    from lit_qd.tasks.base import Task

_CLASSES = {
    settings.PointMazeSettings: "builtin.point_maze.PointMaze",
    settings.PointWallsSettings: "builtin.point_walls.PointWalls",
    settings.FrozenLakeSettings: "builtin.frozen_lake.FrozenLake",
    settings.MujocoSettings: "builtin.robot.Robot",
    settings.HalfCheetahSettings: "builtin.locomotion.HalfCheetah",
    settings.AntSettings: "builtin.locomotion.Ant",
    settings.HumanoidSettings: "builtin.locomotion.Humanoid",
    settings.HopperSettings: "builtin.locomotion.Hopper",
    settings.Walker2dSettings: "builtin.locomotion.Walker2d",
    settings.AntTrapSettings: "builtin.ant_arena.AntTrap",
    settings.AntMazeSettings: "builtin.ant_arena.AntMaze",
    settings.GymnasiumSettings: "adapters.gym_task.gymnasium_task",
    settings.TorchRLSettings: "adapters.torchrl_task.TorchRLTask",
}
_resuming = ContextVar("resuming", default=False)


def make_task(chosen: settings.TaskSettings) -> Task:
    """A user's task is probed: what can be made right is, and the rest is refused."""
    from lit_qd.tasks.redefined import as_configured

    task = make_unprobed(chosen)
    if isinstance(chosen, settings.UserTaskSettings):
        from lit_qd.tasks.probe import probe

        probe(task, lambda: make_unprobed(chosen), chosen.episode_length)
    return as_configured(task, chosen)


def make_unprobed(chosen: settings.TaskSettings) -> Task:
    if isinstance(chosen, settings.PythonSettings | settings.GymnasiumSettings) and chosen.given:
        raise InputError(
            f"This run's task was a {chosen.given} object given from Python, which a config cannot build again. "
            "Continue it with lit_qd.resume(run, task=...), and play its policies with lit_qd.load(run). "
            "For commands to rebuild a task, train with task=custom task.factory=my_module.MyTask, "
            "or task=gymnasium task.factory=my_module.make_env."
        )
    with seeded(BUILD_SEED):
        if isinstance(chosen, settings.CustomSettings):
            return _make_custom(chosen)
        for kind, path in _CLASSES.items():
            if isinstance(chosen, kind):
                return import_object(f"{__name__}.{path}")(chosen)
    raise TypeError(f"no task is built from {type(chosen).__name__}")


def open_task(chosen: settings.TaskSettings, given: Any = None) -> tuple[Task, settings.TaskSettings]:
    """The task that a run trains on, and the settings that the run records for it."""
    if given is None:
        return make_task(chosen), chosen

    from lit_qd.tasks.base import Task, is_built_in
    from lit_qd.tasks.given import probed_environment, settings_for_environment, settings_for_object
    from lit_qd.tasks.probe import copier, probe
    from lit_qd.tasks.redefined import as_configured

    used: settings.TaskSettings
    if isinstance(given, Task):
        if given.unwrapped is given and not is_built_in(given):
            _require_complete(given)
            probe(given, copier(given), None)
        # The default offset of the config's task says nothing of another.
        kind = type(given.unwrapped)
        own = f"{kind.__module__}.{kind.__qualname__}" == f"{__name__}.{_CLASSES.get(type(chosen))}"
        offset = chosen.offset if own or chosen.offset != type(chosen).model_fields["offset"].default else None
        task, used = given, settings_for_object(chosen, given, offset)
    else:
        used = environment = settings_for_environment(chosen, given)
        task = probed_environment(environment, given)
    stands_in = _resuming.get() and not isinstance(chosen, settings.PythonSettings)
    return as_configured(task, used), chosen if stands_in else used


@contextmanager
def resuming() -> Iterator[None]:
    """Inside, a given task stands in for the one that the run recorded, and the record stays as it is."""
    token = _resuming.set(True)
    try:
        yield
    finally:
        _resuming.reset(token)


def _make_custom(chosen: settings.CustomSettings) -> Task:
    from lit_qd.tasks.base import Task

    factory = import_object(chosen.factory)
    if not (isinstance(factory, type) and issubclass(factory, Task)):
        raise InputError(f"task.factory: {chosen.factory} is not a subclass of lit_qd.Task.")
    try:
        task = factory(chosen, **chosen.arguments)
    except TypeError as error:
        raise InputError(f"Cannot make {chosen.factory} with task.kwargs {chosen.kwargs}: {error}") from error
    _require_complete(task)
    return task


def _require_complete(task: Task) -> None:
    needed = ("state_size", "observations", "actions", "episode_length")
    if missing := [name for name in needed if not hasattr(task, name)]:
        raise InputError(f"The task {type(task).__qualname__} does not set {', '.join(missing)}.")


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
