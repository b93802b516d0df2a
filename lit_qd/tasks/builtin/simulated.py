"""The base of the MuJoCo tasks: many simulations of one model, stepped by `mujoco.batch`."""

import itertools
from contextlib import suppress
from importlib.resources import files
from typing import ClassVar

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError
from torch import Tensor

from lit_qd.networks.spaces import ActionSpace
from lit_qd.runs.model_file import loading
from lit_qd.settings.mujoco import PhysicsSettings
from lit_qd.settings.tasks import TaskSettings
from lit_qd.tasks.base import Layout, Task
from lit_qd.tasks.physics import change_physics

Rows = slice | np.ndarray
WORK_FOR_A_THREAD = 3000
QUATERNION_OFFSETS = {int(mujoco.mjtJoint.mjJNT_FREE): 3, int(mujoco.mjtJoint.mjJNT_BALL): 0}
"""Within a joint's qpos."""


class Simulated(Task):
    """The state is [qpos, qvel, act, readouts], and the last readout is the forward velocity over the step.

    It is a float32 report: the simulations keep their own float64 states, and `transition` goes on from those.
    Real episodes stay on the CPU while imagined ones may be on a GPU, so these tasks hold no tensors.
    """

    tensorised = False
    threaded = True
    model_file: str
    substeps: int
    keyframe = -1
    """Episodes start from this one, or from the model's own pose."""
    final_stage = mujoco.mjtStage.mjSTAGE_NONE
    """Derived fields are a substep old, but for those up to this stage."""
    ending_period = 1
    """Steps between looks for ended episodes. That only saves work: scores always stop at the first ending."""
    persistent = False
    """Whether each simulation needs an `MjData` of its own."""
    fields: ClassVar[tuple[str, ...]] = ()
    """The derived fields of `MjData` that `_readouts` and `_forward_position` read."""
    start_noise = 0.1
    normal_velocity_noise: ClassVar[bool] = True

    def __init__(self, settings: TaskSettings) -> None:
        super().__init__(settings)
        with loading(self.model_file):
            spec = self._load()
            self._edit(spec)
            self.model = model = spec.compile()
        if isinstance(settings, PhysicsSettings):
            change_physics(model, settings)
        self.nq, self.nv = model.nq, model.nv
        self.step_seconds = self.substeps * model.opt.timestep
        start = (model.key_qpos[self.keyframe], model.key_qvel[self.keyframe]) if self.keyframe >= 0 else None
        self.start_qpos, self.start_qvel = map(np.array, start or (model.qpos0, np.zeros(model.nv)))
        self.free_root = bool(model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE)
        self.quaternions = [
            int(address) + offset
            for kind, address in zip(model.jnt_type, model.jnt_qposadr, strict=True)
            if (offset := QUATERNION_OFFSETS.get(int(kind))) is not None
        ]
        self.actions = self._action_space()
        self._scaling = self.actions.scaling()
        self._allocate(1)
        self.readouts = sum(block.shape[1] for block in self._readouts(slice(1))) + 1
        self.state_size = self.nq + self.nv + model.na + self.readouts
        self._state = np.zeros((0, self.state_size), np.float32)
        self._live, self._clock = np.zeros(0, bool), itertools.count(1)

    def _load(self) -> mujoco.MjSpec:
        return mujoco.MjSpec.from_file(str(files("gymnasium") / "envs/mujoco/assets" / self.model_file))

    def _action_space(self) -> ActionSpace:
        """Gymnasium's, whose bounds are float32."""
        self.action_limit = float(np.float32(self.model.actuator_ctrlrange.max()))
        return ActionSpace(self.model.nu, low=(-self.action_limit,), high=(self.action_limit,))

    def _edit(self, spec: mujoco.MjSpec) -> None:
        """Changes the model before it is compiled."""

    def _readouts(self, rows: Rows) -> list[np.ndarray]:
        """Blocks `[rows, size]` for the columns between act and the forward velocity."""
        return []

    def _forward_position(self, rows: Rows) -> np.ndarray:
        """`[rows]`, float64: the x whose change is the forward velocity."""
        return self._qpos[rows, 0]

    def _allocate(self, count: int) -> None:
        # Waking a thread costs more than a few steps of a small model.
        threads = min(count, torch.get_num_threads(), 1 + count * self.nv**2 * self.substeps // WORK_FOR_A_THREAD)
        self.batch = Batch(self.model, count, threads, self.persistent)
        self._qpos, self._qvel, self._act, self._ctrl = map(self.batch.bind, ("qpos", "qvel", "act", "ctrl"))
        for field in self.fields:
            self.batch.bind(field)

    def reset(self, count: int, where: Tensor | None = None) -> Tensor:
        return self.start_from(*self._draw_starts(count), where)

    def shared_starts(self, policies: int, episodes: int) -> Tensor:
        qpos, qvel = (np.tile(part, (policies, 1)) for part in self._draw_starts(episodes))
        return self.start_from(qpos, qvel)

    def _draw_starts(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        position = 2 * torch.rand(count, self.nq, dtype=torch.float64).numpy() - 1
        draw = torch.randn if self.normal_velocity_noise else torch.rand
        velocity = draw(count, self.nv, dtype=torch.float64).numpy()
        if not self.normal_velocity_noise:
            velocity = 2 * velocity - 1
        return self.start_qpos + self.start_noise * position, self.start_qvel + self.start_noise * velocity

    def start_from(self, qpos: np.ndarray, qvel: np.ndarray, where: Tensor | None = None) -> Tensor:
        """As `reset`, but from given positions `[count, nq]` and velocities `[count, nv]`."""
        count = len(qpos)
        if count > self.batch.nsim:
            self._allocate(count)
        if count != len(self._state):
            self._state, self._live = np.zeros((count, self.state_size), np.float32), np.zeros(count, bool)
        ids = np.arange(count) if where is None else where.numpy().nonzero()[0]
        self.batch.reset(ids, self.keyframe, stage=mujoco.mjtStage.mjSTAGE_NONE)
        self._qpos[ids], self._qvel[ids] = qpos[ids], qvel[ids]
        self.batch.forward(ids)
        self._state[ids] = self._report(ids, np.zeros(len(ids)))
        self._live[ids], self._clock = True, itertools.count(1)
        return torch.from_numpy(self._state.copy())

    def transition(self, state: Tensor, action: Tensor) -> Tensor:
        """Rows that are known to have ended stay as they were."""
        next_state = self._stepped(action)
        if next(self._clock) % self.ending_period == 0 and type(self).terminated is not Task.terminated:
            self._live &= ~self.terminated(next_state).numpy()
        return next_state

    def _stepped(self, action: Tensor) -> Tensor:
        batch, count = self.batch, len(self._live)
        ids = self._live.nonzero()[0]
        rows: Rows = slice(count) if len(ids) == count else ids
        middle, half, least, most = self._scaling
        controls = middle + half * action.numpy(force=True)[rows]
        self._ctrl[rows] = np.fmin(np.fmax(controls, least), most)  # Never NaN, which MuJoCo would report.
        before = self._forward_position(rows).copy()
        with suppress(SimulationError):  # The batch's status says which rows.
            batch.step(None if len(ids) == batch.nsim else ids, self.substeps, self.final_stage)
        with np.errstate(over="ignore", invalid="ignore"):
            report = self._report(rows, (self._forward_position(rows) - before) / self.step_seconds)
            # MuJoCo answers an instability with a warning and a silent return to the start pose.
            faults = batch.status[rows, None], batch.warning[rows, :, 1]
            if not np.isfinite(report.sum() + controls.sum()) or any(map(np.count_nonzero, faults)):
                running = np.isfinite(report.sum(1) + controls.sum(1)) & ~np.hstack(faults).any(1)
                report[~running], self._live[rows] = np.nan, running
        self._state[rows] = report
        return torch.from_numpy(self._state.copy())

    def _report(self, rows: Rows, velocity: np.ndarray) -> np.ndarray:
        blocks = [self._qpos[rows], self._qvel[rows], self._act[rows], *self._readouts(rows), velocity[:, None]]
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    def qpos(self, state: Tensor) -> Tensor:
        """`[..., nq]`: with `model`, all that a renderer needs."""
        return state[..., : self.nq]

    def aim(self, camera: mujoco.MjvCamera, data: mujoco.MjData) -> None:
        """Points a video's camera at the robot."""
        camera.distance, camera.azimuth, camera.elevation = 5, 90, -25
        camera.lookat[:] = *data.xpos[1, :2], 0.7

    def ended(self, next_state: Tensor) -> Tensor:
        return self.terminated(next_state) | next_state[..., 0].isnan()

    def constrain(self, state: Tensor) -> Tensor:
        for at in self.quaternions:
            orientation = torch.nn.functional.normalize(state[..., at : at + 4], dim=-1)
            state = torch.cat([state[..., :at], orientation, state[..., at + 4 :]], dim=-1)
        return state

    def layout(self) -> Layout:
        return {"x_label": "x (m)", "y_label": "y (m)" if self.free_root else "z (m)"}

    def close(self) -> None:
        """Stops the batch's threads."""
        self._allocate(1)
