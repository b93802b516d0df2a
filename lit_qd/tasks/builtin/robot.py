"""`task=mujoco`: a user's MJCF file as a task."""

import math

import mujoco
import numpy as np
import torch
from torch import Tensor

from lit_qd.errors import InputError
from lit_qd.networks.spaces import ActionSpace, ObservationPart
from lit_qd.runs.model_file import quietly, read_model
from lit_qd.settings.descriptor import DescriptorSettings, short_name
from lit_qd.settings.tasks import MujocoSettings
from lit_qd.tasks.base import Layout
from lit_qd.tasks.builtin.anatomy import UNTURNED, Anatomy
from lit_qd.tasks.builtin.footed import Footed
from lit_qd.tasks.builtin.robot_state import QUANTITIES, Columns, RobotState, Sum
from lit_qd.tasks.builtin.robot_terms import TRIED_AXES, Ending, Reward, UserFunction, quantities
from lit_qd.tasks.builtin.scenery import add_daylight, add_floor
from lit_qd.tasks.builtin.simulated import Rows
from lit_qd.tasks.frames import HeadingFrame, SlidingFrame, WorldFrame, at_runs, column_runs
from lit_qd.tasks.physics import actuator_names

TRACKER = "lit_qd/tracker"
FASTEST_JOINT, FASTEST_TRAVEL = 1e4, 200.0
"""In rad/s and m/s. A simulation that is blowing up passes these long before MuJoCo notices, and would score well."""
BRISK_FROUDE = 0.5
"""A brisk gait's speed, as a share of sqrt(gravity * size)."""
WORKSPACE_MARGIN = 0.03
WORK_OF_AN_ENDING, MOST_ENDING_PERIOD = 300, 4
"""Below so many degrees of freedom times substeps, looking for endings costs more than it saves."""


class Robot(Footed):
    """The readouts are [the chosen sensors, the tracked pose, a flag for each foot, forward velocity].

    The pose leaves out what qpos already says: all of it for a free base, and the position for a sliding one.
    """

    def __init__(self, settings: MujocoSettings) -> None:
        self.settings, self.model_file = settings, settings.xml
        super().__init__(settings)
        self.start_noise, self.noisy = settings.start_noise, settings.start_noise > 0
        self.columns = self._columns()
        self.ending_period = min(MOST_ENDING_PERIOD, 1 + WORK_OF_AN_ENDING // (self.nv * self.substeps))
        samples = self._first_steps()
        self.ending = Ending(settings.ending, bool(self.anatomy.legs) and not self.tracked, samples[2])
        self.rewarding = Reward(settings.reward, self.ending, self.step_seconds, samples)
        self._choose_observation(samples[2])
        self._choose_descriptor(samples[2])
        self.findings = self._findings()

    # The model.

    def _load(self) -> mujoco.MjSpec:
        spec = read_model(self.model_file)
        spec.option.timestep = self.settings.timestep or spec.option.timestep
        self.anatomy = anatomy = Anatomy(spec, self.settings)
        model = anatomy.model
        self.substeps = max(1, round(self.settings.step_seconds / spec.option.timestep))
        self.keyframe, self.feet, self.tracked = anatomy.keyframe, anatomy.feet(), anatomy.tracked()
        self.root, self.floor_height = model.body(anatomy.bodies[0]).name, anatomy.floor_height()
        self.base = self.root if set(model.geom_bodyid[anatomy.solid]) - {0, *anatomy.bodies} else None
        self.persistent = bool(
            model.nplugin or model.flex_ipc.any() or model.opt.enableflags & mujoco.mjtEnableBit.mjENBL_SLEEP
        )
        if self.tracked:
            self.final_stage = mujoco.mjtStage.mjSTAGE_POS
        self._sensors = anatomy.sensor_columns()
        self._pose_size = 7 if self.tracked else 0 if anatomy.is_free else 4
        pose = range(model.nsensordata, model.nsensordata + self._pose_size)
        self._sensed = np.array([column for columns in (*self._sensors.values(), pose) for column in columns], int)
        self._point = self.tracked or (anatomy.base, np.zeros(3), UNTURNED)
        self._start = self._start_pose()
        return spec

    def _start_pose(self) -> tuple[np.ndarray, np.ndarray]:
        """The tracked point, and its frame's rotation `[3, 3]`."""
        body, point, turn = self._point
        own, rotation = np.zeros(9), self.anatomy.data.xmat[body].reshape(3, 3)
        mujoco.mju_quat2Mat(own, turn)
        return self.anatomy.data.xpos[body] + rotation @ point, rotation @ own.reshape(3, 3)

    def _edit(self, spec: mujoco.MjSpec) -> None:
        spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
        add_daylight(spec)
        if self.floor_height is not None:
            add_floor(spec, self.floor_height, self.anatomy.size)
        if self._pose_size:
            body, point, turn = self._point
            spec.body(self.anatomy.model.body(body).name).add_site(name=TRACKER, pos=point, quat=turn, group=5)
            kinds = mujoco.mjtSensor.mjSENS_FRAMEPOS, mujoco.mjtSensor.mjSENS_FRAMEQUAT
            for kind in kinds[not self.tracked :]:
                spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=TRACKER)
        super()._edit(spec)

    def _is_geom(self, foot: str) -> bool:
        return self.anatomy.is_geom(foot)

    def _action_space(self) -> ActionSpace:
        low, high = self.anatomy.control_ranges().T.tolist()
        return ActionSpace(self.model.nu, low=tuple(low), high=tuple(high))

    # The state.

    def _stepped(self, action: Tensor) -> Tensor:
        with quietly():  # Failed episodes are counted. MuJoCo would print a warning for each.
            return super()._stepped(action)

    def _readouts(self, rows: Rows) -> list[np.ndarray]:
        return [self.batch.bind("sensordata")[rows][:, self._sensed], *super()._readouts(rows)]

    def _forward_position(self, rows: Rows) -> np.ndarray:
        if self.tracked:
            return self.batch.bind("sensordata")[rows, self._sensed[-7]]
        qpos = self._qpos[rows]
        return sum((weight * qpos[:, column] for column, weight in self.columns.position[0][1]), np.zeros(len(qpos)))

    def _report(self, rows: Rows, velocity: np.ndarray) -> np.ndarray:
        report = super()._report(rows, velocity)
        if not (np.abs(report) < FASTEST_TRAVEL).all():  # Far quicker than looking row by row.
            joints = np.abs(report[:, self.columns.qvel]).max(1)
            report[(joints > FASTEST_JOINT) | (np.abs(velocity) > FASTEST_TRAVEL)] = np.nan
        return report

    def _columns(self) -> Columns:
        model, nq, nv, (place, rotation) = self.model, self.nq, self.nv, self._start
        sensors, start = {}, nq + nv + model.na
        for name, columns in self._sensors.items():
            sensors[name], start = slice(start, start + len(columns)), start + len(columns)
        self.sensor_columns = slice(nq + nv + model.na, start)

        def coordinate(axis: int) -> Sum:
            if self.tracked:
                return 0.0, ((start + axis, 1.0),)
            terms = tuple((column, float(along[axis])) for column, along in self.anatomy.slides.items() if along[axis])
            return float(place[axis] - sum(weight * self.start_qpos[column] for column, weight in terms)), terms

        turn = self.contacts.start - 4 if self._pose_size else min(self.anatomy.slides) + 3
        positions, velocities = [*model.jnt_qposadr.tolist(), nq], [*(nq + model.jnt_dofadr).tolist(), nq + nv]
        return Columns(
            qpos=slice(0, nq),
            qvel=slice(nq, nq + nv),
            act=slice(nq + nv, nq + nv + model.na),
            contacts=self.contacts,
            position=(coordinate(0), coordinate(1), coordinate(2)),
            orientation=slice(turn, turn + 4),
            up=tuple(rotation[2].tolist()),
            joints={
                name: (slice(*positions[each : each + 2]), slice(*velocities[each : each + 2]))
                for each in range(model.njnt)
                if (name := model.joint(each).name)
            },
            sensors=sensors,
        )

    def named(self, state: Tensor) -> RobotState:
        return RobotState(state, self.columns)

    def _first_steps(self) -> tuple[RobotState, Tensor, RobotState]:
        """A real step on which to try users' functions. A model that cannot take even that is refused."""
        action = torch.zeros(1, self.actions.size)
        state = self.start_from(self.start_qpos[None], self.start_qvel[None])
        after = self._stepped(action)
        if not after.isfinite().all():
            cause = self.batch.error(0) or (
                f"Try a task.timestep below {self.model.opt.timestep:g}, or give the joints damping or armature, "
                'or use integrator="implicitfast".'
            )
            raise InputError(f"The simulation of {self.model_file} blows up in its first step. {cause}")
        state, action, after = (each.repeat(*TRIED_AXES, 1).requires_grad_() for each in (state, action, after))
        return self.named(state), action, self.named(after)

    @property
    def _floor_columns(self) -> list[int]:
        """Of qpos: those that only say where on the floor the robot is."""
        return [column for column, along in self.anatomy.slides.items() if abs(along[2]) < 0.01]

    def body_frame(self) -> WorldFrame | None:
        """Only for a robot that travels alone. Another body's place matters beside its own."""
        if not self.anatomy.travels or self.model.ntree > 1 or self.tracked or self._sensors:
            return None
        if self.anatomy.is_free:
            return HeadingFrame(self.state_size, self.readouts, self.nq, self.step_seconds)
        return SlidingFrame(self.state_size, self.readouts, self._floor_columns)

    # Observation, reward, ending and descriptor.

    def _choose_observation(self, sample: RobotState) -> None:
        terms, columns, every = self.settings.observation, self.columns, range(self.state_size)
        parts = {
            "qpos": [column for column in range(self.nq) if column not in self._floor_columns],
            "qvel": every[columns.qvel],
            "act": every[columns.act],
            "position": [terms[0][0] for _, terms in columns.position] if self.tracked else self._floor_columns,
            "contacts": every[columns.contacts],
            "sensors": every[self.sensor_columns],
        }
        chosen = terms.parts or (() if terms.function else ("qpos", "qvel", "act", "sensors"))
        observed = [column for part in chosen for column in parts[part]]
        self.observed = column_runs(observed)
        self.observing = terms.function and UserFunction("task.observation", terms.function, (sample,), wide=True)
        if not (size := len(observed) + (self.observing.size if self.observing else 0)):
            raise InputError(f"task.observation: this robot has no {' or '.join(chosen)}, so policies would be blind.")
        self.observations = (ObservationPart((size,)),)

    def observe(self, state: Tensor) -> Tensor:
        if not self.observing:
            return at_runs(state, self.observed)
        return torch.cat([*(state[..., run] for run in self.observed), self.observing(self.named(state))], dim=-1)

    def reward(self, state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
        return self.rewarding(self.named(state), action, self.named(next_state))

    def terminated(self, next_state: Tensor) -> Tensor:
        return self.ending(self.named(next_state))

    def _choose_descriptor(self, sample: RobotState) -> None:
        chosen, bounds = self.settings.descriptor_keys, self._position_bounds()
        self.axes = list(bounds)
        self.drawn = [*self.axes, 2 if 2 not in self.axes else 0, 0][:2] if self.axes else [0, 2]
        self.own = chosen if chosen.function or chosen.info else None
        self.describing: UserFunction | None = None
        if self.own:
            self._describe_as_asked(self.own, sample)
        elif self.feet and chosen.kind != "position":
            self._describe_by_feet()
        elif bounds:
            self._describe_by_position(self.axes, list(bounds.values()))
        else:
            raise InputError(
                f"{self.model_file} gives no descriptor: no joint of the robot moves the point that is tracked. Choose "
                "another with task.body, or set task.reach, task.feet or task.descriptor.function."
            )

    def _position_bounds(self) -> dict[int, tuple[float, float]]:
        """For each axis along which the tracked point can go."""
        anatomy, reach, (start, _) = self.anatomy, self.settings.reach, self._start
        if anatomy.travels:
            distance = BRISK_FROUDE * math.sqrt(9.81 * anatomy.size) * self.episode_length * self.step_seconds
            axes, reach = anatomy.travels, reach or float(f"{distance:.2g}")
        else:
            assert self.tracked
            box = anatomy.workspace(*self.tracked[:2])
            spans = box[:, 1] - box[:, 0]
            axes = np.flatnonzero(spans > 0.01 * max(spans.max(), anatomy.size)).tolist() or [0, 1] * bool(reach)
            box += WORKSPACE_MARGIN * spans[:, None] * (-1, 1)
        if reach:
            box = start[:, None] + (-reach, reach)
        return {axis: (float(f"{box[axis, 0]:.4g}"), float(f"{box[axis, 1]:.4g}")) for axis in axes}

    def _describe_as_asked(self, asked: DescriptorSettings, sample: RobotState) -> None:
        if asked.function:
            self.describing = UserFunction("task.descriptor", asked.function, (sample,), wide=True)
            sizes = {short_name(asked.function): self.describing.size}
        else:
            sources = asked.info or ()
            sizes = {name: value.shape[-1] for name, value in zip(sources, quantities(sample, sources), strict=True)}
        names = [f"{asked.reduce} {name}{f'[{at}]' * (size > 1)}" for name, size in sizes.items() for at in range(size)]
        asked.require_size(len(names))
        if not asked.bounds:
            raise InputError(f"task.descriptor.bounds needs a [low, high] pair for each of: {', '.join(names)}.")
        self.descriptor_reduce, self.descriptor_bounds = asked.reduce, asked.bounds
        self.descriptor_names = asked.names or tuple(names)

    def describe(self, state: Tensor) -> Tensor:
        if self.describing:
            return self.describing(self.named(state))
        if self.own and self.own.info:
            return torch.cat(quantities(self.named(state), self.own.info), dim=-1)
        return super().describe(state)

    def info(self, state: Tensor) -> dict[str, Tensor]:
        return {name: getattr(self.named(state), name) for name in QUANTITIES}

    def _place(self, state: Tensor) -> Tensor:
        return torch.stack([self.named(state).coordinate(axis) for axis in self.axes], dim=-1)

    # What users are shown.

    @property
    def _draws_descriptor(self) -> bool:
        """Pictures lay the paths over an archive of two final numbers."""
        return bool(self.own) and self.descriptor_reduce == "final" and len(self.descriptor_names) == 2

    def position(self, state: Tensor) -> Tensor:
        if self._draws_descriptor:
            return self.describe(state)
        return torch.stack([self.named(state).coordinate(axis) for axis in self.drawn], dim=-1)

    def layout(self) -> Layout:
        x, y = self.descriptor_names if self._draws_descriptor else (f"{'xyz'[axis]} (m)" for axis in self.drawn)
        return {"x_label": x, "y_label": y}

    def aim(self, camera: mujoco.MjvCamera, data: mujoco.MjData) -> None:
        anatomy = self.anatomy
        camera.distance, camera.azimuth = 2.8 * anatomy.size, 90 if anatomy.travels == [0] else 115
        camera.elevation = -20 if anatomy.legs or 2 in self.drawn else -45
        if anatomy.travels:
            camera.lookat[:] = data.subtree_com[self.model.body(self.root).id]
            camera.lookat[2] = min(camera.lookat[2], self._start[0][2]) if anatomy.falls else camera.lookat[2]
        else:
            camera.lookat[:], camera.distance = anatomy.data.xpos[anatomy.bodies[0]], 3.5 * anatomy.size

    def _findings(self) -> tuple[str, ...]:
        model, anatomy = self.model, self.anatomy
        start = f"keyframe {model.key(self.keyframe).name or self.keyframe}" if self.keyframe >= 0 else "its own pose"
        findings = [
            f"The robot starts from {start}, and acts every {self.step_seconds:.3g} s ({self.substeps} simulator "
            f"steps), for {self.episode_length * self.step_seconds:.3g} s.",
            f"The descriptor is: {', '.join(self.descriptor_names)}.",
        ]
        if self.floor_height is not None:
            findings.append(f"The file has no floor, so one is added at z = {self.floor_height:.3g}.")
        if self.tracked:
            findings.append(f"Position and speed are measured on {anatomy.model.body(self.tracked[0]).name}.")
        if self.ending.tilt < 180:
            findings.append(f"An episode ends when the robot tilts by {self.ending.tilt:g} degrees.")
        narrowed = (model.actuator_ctrlrange != np.array([self.actions.low, self.actions.high]).T).any(1)
        if names := ", ".join(np.repeat(actuator_names(model), model.actuator_ctrlnum)[narrowed]):
            findings.append(f"These servos are kept near the start pose, which task.servo_reach changes: {names}.")
        return tuple(findings)
