"""Makes `mj_step` end by computing `cfrc_ext`, which Gymnasium's ant and humanoid observe and pay for.

Gymnasium calls `mj_rnePostConstraint` after stepping, so its forces are those of the last Runge-Kutta stage.
A batch cannot make that call, and a sensor would trigger it at the first stage, which gives other forces.
A plugin's `advance` hook runs at the right moment and on the batch's threads, and it can be that very function.
"""

import ctypes
import sys
from functools import cache
from pathlib import Path

import mujoco

NAME = "lit_qd.contact_forces"
_NO_STATE = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 0)


class _Plugin(ctypes.Structure):
    """`mjpPlugin` of mjplugin.h, up to `advance`. The hooks after it stay null."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("nattribute", ctypes.c_int),
        ("attributes", ctypes.c_void_p),
        ("capabilityflags", ctypes.c_int),
        ("needstage", ctypes.c_int),
        *((hook, ctypes.c_void_p) for hook in ("nstate", "nsensordata", "init", "destroy", "copy", "reset")),
        ("compute", ctypes.c_void_p),
        ("advance", ctypes.c_void_p),
        ("later_hooks", ctypes.c_void_p * 32),
    )


@cache
def _register() -> None:
    # The bindings link the engine, so its symbols are found through them; Windows looks only in the file itself.
    bindings = Path(mujoco._functions.__file__)
    engine = ctypes.CDLL(str(bindings.with_name("mujoco.dll") if sys.platform == "win32" else bindings))
    plugin = _Plugin(
        name=NAME.encode(),
        nstate=ctypes.cast(_NO_STATE, ctypes.c_void_p),
        advance=ctypes.cast(engine.mj_rnePostConstraint, ctypes.c_void_p),
    )
    engine.mjp_registerPlugin(ctypes.byref(plugin))


def add_contact_forces(spec: mujoco.MjSpec) -> None:
    _register()
    spec.activate_plugin(NAME)
    spec.add_plugin(name=NAME, plugin_name=NAME, active=True)
