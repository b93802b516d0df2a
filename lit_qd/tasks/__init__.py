"""Tasks: environments written as tensor functions, and adapters for other people's."""

from lit_qd.settings.tasks import PointMazeSettings, PointWallsSettings, TaskSettings
from lit_qd.tasks.base import Task
from lit_qd.tasks.point_maze import PointMaze
from lit_qd.tasks.point_walls import PointWalls


def make_task(settings: TaskSettings) -> Task:
    match settings:
        case PointMazeSettings():
            return PointMaze(settings)
        case PointWallsSettings():
            return PointWalls(settings)
    raise TypeError(f"no task is built from {type(settings).__name__}")
