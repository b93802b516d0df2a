"""What an MJCF file's robot is like, read from its start pose: its base, feet, tip and controls. No torch."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

import mujoco
import numpy as np

from lit_qd.errors import InputError
from lit_qd.settings.mujoco import RobotSettings
from lit_qd.tasks.physics import actuator_names, driven_joint

FREE, BALL, SLIDE, HINGE = range(4)  # mjtJoint
UNTURNED = np.array([1.0, 0, 0, 0])
STANDING_KEYFRAMES = ("home", "stand", "standing", "start", "init")
GAUGE, GAUGE_DEPTH = "lit_qd/gauge", 1000.0
"""A plane far below, against which MuJoCo measures each geom's lowest point."""
FOOT_BAND = 0.15
"""Of the robot's size: a limb that ends this near the lowest one is a leg."""
LEVEL = 0.01
"""Of the robot's size: points this near in height touch the ground together."""
WIDE_SERVO, SERVO_REACH = 1.6, 0.8
"""Radians."""
POSES_SAMPLED = 2000


class Anatomy:
    """The robot is the tree of bodies that most actuators drive. The rest of the file is its world."""

    def __init__(self, spec: mujoco.MjSpec, settings: RobotSettings) -> None:
        """Gives names to the unnamed bodies, geoms and sites of `spec`."""
        self.settings, self.given_names = settings, {part.name for part in (*spec.geoms, *spec.bodies, *spec.sites)}
        _name_the_unnamed(spec)
        gauged = spec.copy()
        gauged.compiler.fusestatic = False
        plane = {"type": mujoco.mjtGeom.mjGEOM_PLANE, "size": [1, 1, 1], "contype": 1}
        gauged.worldbody.add_geom(name=GAUGE, pos=[0, 0, -GAUGE_DEPTH], **plane)
        self.model = model = gauged.compile()
        if not (model.nu and model.nv):
            raise InputError(f"{settings.xml} has no {'actuator' if model.nv else 'joint'}, so no policy can move it.")
        self.data = data = mujoco.MjData(model)
        self.keyframe = self._chosen_keyframe()
        if self.keyframe >= 0:
            mujoco.mj_resetDataKeyframe(model, data, self.keyframe)
        mujoco.mj_forward(model, data)

        driven = np.zeros(model.nv, bool)
        driven[data.moment_colind[: data.moment_rownnz.sum()]] = True
        tree = np.bincount(model.dof_treeid, 1 + model.nv * driven).argmax()
        self.bodies = np.flatnonzero(model.body_treeid == tree)
        self.joints = np.flatnonzero(np.isin(model.jnt_bodyid, self.bodies))
        self.geoms: list[int] = np.flatnonzero(np.isin(model.geom_bodyid, self.bodies)).tolist()
        self.solid = (model.geom_contype | model.geom_conaffinity).astype(bool)
        self.solid[[*model.pair_geom1, *model.pair_geom2]] = True
        self.solid[model.geom(GAUGE).id] = False
        centres = np.concatenate([data.geom_xpos[self.geoms], data.xpos[self.bodies]])
        radii = np.pad(model.geom_rbound[self.geoms], (0, len(self.bodies)))[:, None]
        self.size = float(((centres + radii).max(0) - (centres - radii).min(0)).max()) or 1.0
        """Metres, along the longest axis."""

        self.is_free = bool(model.jnt_type[self.joints[0]] == FREE)
        self.slides, self.base = self._base_joints(driven)
        """The qpos columns that carry the base about, each with its direction; and the base's body."""
        directions = np.array([*self.slides.values()]).reshape(-1, 3)
        self.travels = [axis for axis in (0, 1) if (np.abs(directions[:, axis]) > 0.01).any()]
        """The world's axes along which it can go, if any."""
        off = model.opt.disableflags & (mujoco.mjtDisableBit.mjDSBL_GRAVITY | mujoco.mjtDisableBit.mjDSBL_CONTACT)
        self.falls = bool(self.travels and (np.abs(directions[:, 2]) > 0.01).any() and model.opt.gravity[2] < 0)
        self.falls &= not off
        self.legs = self._legs() if self.falls else ()

    def _chosen_keyframe(self) -> int:
        wanted, names = self.settings.keyframe, [self.model.key(each).name for each in range(self.model.nkey)]
        if wanted in names:
            return names.index(wanted)
        if wanted is None or (wanted == "auto" and not names):
            return -1
        if wanted == "auto":
            lower = [name.lower() for name in names]
            return next((lower.index(name) for name in STANDING_KEYFRAMES if name in lower), 0)
        if wanted.isdecimal() and int(wanted) < len(names):
            return int(wanted)
        raise _unknown("keyframe", "keyframe", wanted, (name or str(each) for each, name in enumerate(names)))

    def _base_joints(self, driven: np.ndarray) -> tuple[dict[int, np.ndarray], int]:
        """A free joint, or the slides that begin the tree. A cart on a short driven rail goes nowhere."""
        model, first, base = self.model, self.joints[0], int(self.bodies[0])
        if self.is_free:
            return {int(model.jnt_qposadr[first]) + axis: np.eye(3)[axis] for axis in range(3)}, base
        slides: dict[int, np.ndarray] = {}
        for joint in self.joints:
            if model.jnt_type[joint] != SLIDE or (model.jnt_limited[joint] and driven[model.jnt_dofadr[joint]]):
                break
            slides[int(model.jnt_qposadr[joint])], base = self.data.xaxis[joint].copy(), int(model.jnt_bodyid[joint])
        # Some files give each of the base's joints an empty body of its own.
        return slides, int(next((body for body in self.bodies if body >= base and model.body_geomnum[body]), base))

    def lowest(self, geom: int) -> float:
        gauge = self.model.geom(GAUGE).id
        return float(mujoco.mj_geomDistance(self.model, self.data, gauge, geom, 2 * GAUGE_DEPTH, None)) - GAUGE_DEPTH

    def _legs(self) -> tuple[str, ...]:
        """The feet that it stands on. One that lies flat, as a snake does, has none."""
        model, heights = self.model, {geom: self.lowest(geom) for geom in self.geoms if self.solid[geom]}
        links: dict[int, list[int]] = {}  # bodies that are welded together are one link
        for geom in sorted(heights, key=heights.__getitem__):
            links.setdefault(model.body_weldid[model.geom_bodyid[geom]], []).append(geom)
        inner = {model.body_weldid[body] for link in links for body in self._ancestors(link)} | {self.base}
        ends = [geoms for link, geoms in sorted(links.items()) if link not in inner]
        ground = min((heights[geoms[0]] for geoms in ends), default=0.0)
        ends = [geoms for geoms in ends if heights[geoms[0]] < ground + FOOT_BAND * self.size]
        if len(ends) <= 2 and self.base in links and heights[links[self.base][0]] < ground + LEVEL * self.size:
            return ()
        feet = []
        for sole, *others in ends:
            geom, body = model.geom(sole).name, model.body(model.geom_bodyid[sole]).name
            shares_the_load = others and heights[others[0]] < heights[sole] + LEVEL * self.size
            feet.append(body if shares_the_load or not (others or geom in self.given_names) else geom)
        return tuple(feet)

    def _ancestors(self, body: int) -> list[int]:
        parent = int(self.model.body_parentid[body])
        return [parent, *self._ancestors(parent)] if parent else []

    def feet(self) -> tuple[str, ...]:
        """A name that both a geom and a body have means the geom."""
        model = self.model
        solid = [geom for geom in self.geoms if self.solid[geom]]
        geoms = [model.geom(geom).name for geom in solid]
        bodies = [model.body(body).name for body in np.unique(model.geom_bodyid[solid])]
        feet: list[str] = []
        for wanted in self.settings.feet or ():
            by_geom, by_body = ([name for name in names if fnmatchcase(name, wanted)] for names in (geoms, bodies))
            if not (found := [wanted] if wanted in geoms + bodies else by_geom or by_body):
                raise InputError(
                    f"task.feet: {wanted!r} is no part of the robot that can touch anything. "
                    f"Its geoms that can: {_listed(geoms)}. Its bodies: {_listed(bodies)}."
                )
            feet += found
        return tuple(dict.fromkeys(feet)) or self.legs

    def is_geom(self, foot: str) -> bool:
        geom = mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_GEOM, foot)
        return bool(geom >= 0 and self.solid[geom])

    def floor_height(self) -> float | None:
        """Where to add a floor, if the robot would otherwise fall for ever."""
        model, data = self.model, self.data
        for geom in np.flatnonzero(self.solid & (model.body_treeid[model.geom_bodyid] < 0)):
            x, y, z = data.geom_xpos[geom] - data.xpos[self.base]
            wide = int(model.geom_type[geom]) in (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_HFIELD)
            faces_up = data.geom_xmat[geom, 8] > 0.5
            if (wide and faces_up) or (z < 0 and np.hypot(x, y) < model.geom_rbound[geom]):
                return None
        return min([0.0, *(self.lowest(geom) for geom in self.geoms if self.solid[geom])]) if self.falls else None

    def tracked(self) -> tuple[int, np.ndarray, np.ndarray] | None:
        """A body, with a point and an orientation in its frame, whose motion counts. None for a travelling base."""
        model, wanted = self.model, self.settings.body
        sites = {model.site(each).name: model.site(each) for each in range(model.nsite)}
        bodies = {model.body(each).name: each for each in range(1, model.nbody)}
        if wanted is None and not self.travels:
            last = max(reversed(self.bodies), key=lambda body: len(self._ancestors(body)))
            wanted = next((name for name in reversed(sites) if sites[name].bodyid[0] == last), None)
            if wanted is None:  # A link ends about twice as far out as its centre of mass.
                return int(last), 2 * model.body_ipos[last], UNTURNED
        if wanted is None or (self.travels and bodies.get(wanted) == self.base):
            return None
        if wanted in sites:
            return int(sites[wanted].bodyid[0]), sites[wanted].pos, sites[wanted].quat
        if wanted in bodies:
            return bodies[wanted], np.zeros(3), UNTURNED
        raise _unknown("body", "body or site", wanted, [*bodies, *sites])

    def workspace(self, body: int, point: np.ndarray) -> np.ndarray:
        """`[3, 2]`: the box round where a fixed robot's joints can take a point."""
        model, data, random = self.model, mujoco.MjData(self.model), np.random.default_rng(0)
        data.qpos, data.mocap_pos, data.mocap_quat = self.data.qpos, self.data.mocap_pos, self.data.mocap_quat
        kinds, columns = model.jnt_type[self.joints], model.jnt_qposadr[self.joints]
        unlimited = np.where(kinds == HINGE, np.pi, self.size)[:, None] * (-1, 1)
        low, high = np.where(model.jnt_limited[self.joints, None], model.jnt_range[self.joints], unlimited).T
        places = []
        for _ in range(POSES_SAMPLED):
            data.qpos[columns] = random.uniform(low, high)
            for column in columns[kinds == BALL]:
                data.qpos[column : column + 4] = random.normal(size=4)
            mujoco.mj_kinematics(model, data)
            places.append(data.xpos[body] + data.xmat[body].reshape(3, 3) @ point)
        return np.stack([np.min(places, 0), np.max(places, 0)], axis=1)

    def control_ranges(self) -> np.ndarray:
        """`[controls, 2]`: the file's, but for some servos.

        A walker's servo often spans its joint's whole travel, whose middle is nowhere near standing, and then nearly
        every policy falls at once. One that reaches beyond WIDE_SERVO of the start pose is kept within SERVO_REACH.
        """
        model, ranges = self.model, self.model.actuator_ctrlrange.copy()
        owners = np.repeat(actuator_names(model), model.actuator_ctrlnum)
        if unbounded := list(dict.fromkeys(owners[~(np.isfinite(ranges).all(1) & (ranges[:, 0] < ranges[:, 1]))])):
            raise InputError(
                f"{self.settings.xml}: actions need bounds, and these actuators have no ctrlrange: "
                f'{_listed(unbounded)}. Give each one, such as ctrlrange="-1 1", or inheritrange="1" for a servo.'
            )
        for actuator in filter(self._is_hinge_servo, range(model.nactuator)):
            gain, (offset, stiffness) = model.actuator_gainprm[actuator, 0], model.actuator_biasprm[actuator, :2]
            output, bounds = model.actuator_outadr[actuator], ranges[model.actuator_ctrladr[actuator]]
            at_rest = np.clip(-(offset + stiffness * self.data.actuator_length[output]) / gain, *bounds)
            radian = abs(stiffness * model.actuator_gear[output, 0] / gain)
            too_wide = self.falls and np.abs(bounds - at_rest).max() > WIDE_SERVO * radian
            if reach := (self.settings.servo_reach or SERVO_REACH * too_wide) * radian:
                bounds[:] = np.clip([at_rest - reach, at_rest + reach], *bounds)
        return ranges

    def _is_hinge_servo(self, actuator: int) -> bool:
        model, joint = self.model, driven_joint(self.model, actuator)
        return bool(
            joint >= 0
            and model.jnt_type[joint] == HINGE
            and model.actuator_gaintype[actuator] == mujoco.mjtGain.mjGAIN_FIXED
            and model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_AFFINE
            and model.actuator_dyntype[actuator] != mujoco.mjtDyn.mjDYN_INTEGRATOR
            and model.actuator_gainprm[actuator, 0] > 0 > model.actuator_biasprm[actuator, 1]
        )

    def sensor_columns(self) -> dict[str, range]:
        """Of `sensordata`, for each chosen sensor."""
        model = self.model
        known = {
            model.sensor(each).name: range(start, start + size)
            for each, (start, size) in enumerate(zip(model.sensor_adr, model.sensor_dim, strict=True))
        }
        for wanted in self.settings.sensors:
            if wanted not in known:
                raise _unknown("sensors", "sensor", wanted, filter(None, known))
        return {name: known[name] for name in self.settings.sensors}


def _name_the_unnamed(spec: mujoco.MjSpec) -> None:
    """Sensors find their objects by name, and axes are labelled by it."""
    for number, body in enumerate(spec.bodies):
        body.name = body.name or f"body{number}"
        for kind, parts in (("geom", body.geoms), ("site", body.sites)):
            for index, part in enumerate(parts):
                part.name = part.name or f"{body.name}/{kind}{index}"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "none"


def _unknown(key: str, kind: str, wanted: str, names: Iterable[str]) -> InputError:
    return InputError(f"task.{key}: no {kind} is named {wanted!r}. The file has: {_listed(names)}.")
