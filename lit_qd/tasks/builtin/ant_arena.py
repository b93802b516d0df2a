"""A heavy, damped ant among walls: the trap and the maze."""

import math

import mujoco
import torch
from torch import Tensor

from lit_qd.networks.spaces import ObservationPart
from lit_qd.settings.tasks import AntArenaSettings, AntMazeSettings
from lit_qd.tasks.base import Layout
from lit_qd.tasks.builtin.locomotion import ant_has_fallen
from lit_qd.tasks.builtin.simulated import Simulated
from lit_qd.tasks.frames import HeadingFrame

STEP_SECONDS = 0.05
GEAR = 250.0
TORSO_MASS = 10.0
LINK_MASS = 1.0
JOINT_DAMPING = 20.0
WALL_WIDTH = 1.0
WALL_HEIGHT = 5.0
GOAL_MARK = 0.5


class AntArena(Simulated):
    """Gymnasium's ant with the masses and damping of Brax's, whose walk a surrogate predicts far better."""

    model_file = "ant.xml"
    substeps = 2

    def __init__(self, settings: AntArenaSettings) -> None:
        self.settings = settings
        super().__init__(settings)
        self.observations = (ObservationPart((self.nq + self.nv,)),)
        self.descriptor_bounds = settings.arena
        self.descriptor_names = ("final x (m)", "final y (m)")
        self.noisy = settings.random_start
        self.start_noise *= settings.random_start
        # Standing. The model's default pose has the ankles outside their limits.
        self.start_qpos = self.model.numeric("init_qpos").data.copy()

    def _edit(self, spec: mujoco.MjSpec) -> None:
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.timestep = STEP_SECONDS / self.substeps
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
        spec.compiler.fusestatic = True
        for joint in spec.joints:
            body, is_root = joint.parent, joint.type == mujoco.mjtJoint.mjJNT_FREE
            body.explicitinertial = True
            body.mass, body.inertia = TORSO_MASS if is_root else LINK_MASS, [1, 1, 1]
            body.ipos = [0, 0, 0] if is_root else body.geoms[0].fromto[3:] / 2
            joint.damping[0] = 0 if is_root else JOINT_DAMPING
        for actuator in spec.actuators:
            actuator.gear[0] = GEAR
        for (x0, y0), (x1, y1) in self.settings.walls:
            half_turn = math.atan2(y1 - y0, x1 - x0) / 2
            spec.worldbody.add_geom(
                type=mujoco.mjtGeom.mjGEOM_BOX,
                pos=[(x0 + x1) / 2, (y0 + y1) / 2, WALL_HEIGHT / 2],
                quat=[math.cos(half_turn), 0, 0, math.sin(half_turn)],
                size=[(math.hypot(x1 - x0, y1 - y0) + WALL_WIDTH) / 2, WALL_WIDTH / 2, WALL_HEIGHT / 2],
                conaffinity=1,
                rgba=[0.5, 0.55, 0.65, 0.35],
            )

    def observe(self, state: Tensor) -> Tensor:
        scaled = [
            (state[..., axis : axis + 1] - (low + high) / 2) * (2 / (high - low))
            for axis, (low, high) in enumerate(self.settings.arena)
        ]
        return torch.cat([*scaled, state[..., 2:-1]], dim=-1)

    def describe(self, state: Tensor) -> Tensor:
        return state[..., :2]

    def body_frame(self) -> HeadingFrame:
        return HeadingFrame(self.state_size, self.readouts, self.nq, self.step_seconds)

    def layout(self) -> Layout:
        (left, right), (bottom, top) = self.settings.arena
        return super().layout() | {
            "arena": [((left, bottom), (right, top))],
            "walls": list(self.settings.walls),
            "wall_width": WALL_WIDTH,
        }


class AntTrap(AntArena):
    starts_on_bounds = True

    def reward(self, state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
        return next_state[..., -1] + 1 - 0.5 * action.square().sum(-1)

    def terminated(self, next_state: Tensor) -> Tensor:
        return ant_has_fallen(next_state)


class AntMaze(AntArena):
    """It never ends early: every reward is negative, so dying would pay."""

    settings: AntMazeSettings

    def goal_distance(self, position: Tensor) -> Tensor:
        """States or descriptors, `[..., 2 or more]` -> `[...]`."""
        return torch.hypot(position[..., 0] - self.settings.goal[0], position[..., 1] - self.settings.goal[1])

    def reward(self, state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
        return -self.goal_distance(next_state)

    def archive_metrics(self, descriptors: Tensor) -> dict[str, float]:
        """Solving the maze can lower the return, so the return alone would hide it."""
        return {"min_goal_distance": min(self.goal_distance(descriptors).tolist(), default=math.nan)}

    def layout(self) -> Layout:
        x, y = self.settings.goal
        return super().layout() | {"goals": [((x - GOAL_MARK, y - GOAL_MARK), (x + GOAL_MARK, y + GOAL_MARK))]}
