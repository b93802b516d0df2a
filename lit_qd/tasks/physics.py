"""Damage to a compiled MuJoCo model, and changes to its world. No torch."""

from fnmatch import fnmatchcase

import mujoco
import numpy as np

from lit_qd.errors import InputError
from lit_qd.settings.mujoco import PhysicsSettings

_JOINT_DRIVES = (mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT)
_LINEAR_GAINS = tuple(getattr(mujoco.mjtGain, f"mjGAIN_{kind}") for kind in ("FIXED", "AFFINE", "SO3", "PID"))


def change_physics(model: mujoco.MjModel, changes: PhysicsSettings) -> None:
    """In place. Control ranges stay, so policies of the unchanged model still fit."""
    model.opt.gravity *= changes.gravity_scale
    for friction in (model.geom_friction, model.pair_friction, model.flex_friction, model.opt.o_friction):
        friction *= changes.friction_scale
    scales = np.ones(model.nactuator)
    for key, scale in changes.actuator_scale.items():
        scales[_actuators_named(model, key)] = scale
    for actuator in np.flatnonzero(scales != 1).tolist():
        _scale_force(model, actuator, scales[actuator])
    # A joint may limit the sum of its actuators' forces, and that limit is then their strength.
    joints = np.array([driven_joint(model, actuator) for actuator in range(model.nactuator)])
    for joint in set(joints) - {-1}:
        model.jnt_actfrcrange[joint] *= scales[joints == joint].max()


def driven_joint(model: mujoco.MjModel, actuator: int) -> int:
    """-1 if it drives something else."""
    return int(model.actuator_trnid[actuator, 0]) if int(model.actuator_trntype[actuator]) in _JOINT_DRIVES else -1


def actuator_names(model: mujoco.MjModel) -> list[str]:
    """One without a name goes by its joint's or tendon's, or else by its number."""
    return [model.actuator(each).name or _target_name(model, each) or str(each) for each in range(model.nactuator)]


def _target_name(model: mujoco.MjModel, actuator: int) -> str:
    if (joint := driven_joint(model, actuator)) >= 0:
        return str(model.joint(joint).name)
    on_tendon = model.actuator_trntype[actuator] == mujoco.mjtTrn.mjTRN_TENDON
    return str(model.tendon(model.actuator_trnid[actuator, 0]).name) if on_tendon else ""


def _actuators_named(model: mujoco.MjModel, key: str) -> list[int]:
    names, numbers = actuator_names(model), range(model.nactuator)
    targets = [_target_name(model, each) for each in numbers]
    for matches in (
        [name == key for name in names],
        [target == key != "" for target in targets],
        [str(each) == key for each in numbers],
        [fnmatchcase(name, key) for name in names],
    ):
        if any(matches):
            return [each for each in numbers if matches[each]]
    raise InputError(f"task.actuator_scale: no actuator is named {key!r}. The robot has {', '.join(names)}.")


def _scale_force(model: mujoco.MjModel, actuator: int, scale: float) -> None:
    """Not through the gear, which would also move a servo's target."""
    gain, bias = model.actuator_gainprm[actuator], model.actuator_biasprm[actuator]
    kind, is_plugin = int(model.actuator_gaintype[actuator]), model.actuator_plugin[actuator] >= 0
    model.actuator_forcerange[actuator] *= scale
    if scale == 0:
        model.actuator_forcelimited[actuator] = True
    if kind in _LINEAR_GAINS and not is_plugin:
        gain *= scale
        bias *= scale
    elif kind == mujoco.mjtGain.mjGAIN_MUSCLE:
        for curve in (gain, bias):
            curve[2 if curve[2] >= 0 else 3] *= scale  # the peak force, or what it is derived from
    elif not model.actuator_forcelimited[actuator]:
        raise InputError(
            f"task.actuator_scale: {actuator_names(model)[actuator]} is a DC motor or a plugin, which is weakened "
            "through its force limit, and it has none. Give it one in the XML, or the scale 0."
        )
