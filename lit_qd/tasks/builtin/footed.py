"""What Gymnasium's robots and a user's share: feet that sense the ground, and the two descriptors."""

from collections.abc import Sequence
from typing import ClassVar

import mujoco
import numpy as np
from torch import Tensor

from lit_qd.settings.tasks import TaskSettings
from lit_qd.tasks.builtin.simulated import Rows, Simulated


class Footed(Simulated):
    """The readouts end with [a flag for each foot, forward velocity]. A foot is a geom, or else a body."""

    fields: ClassVar[tuple[str, ...]] = ("sensordata",)
    feet: tuple[str, ...]
    base: str | None = None
    """The body from which the robot hangs, if its feet can touch bodies other than its own and the world's."""
    _by_position = False

    def __init__(self, settings: TaskSettings) -> None:
        super().__init__(settings)
        self.contacts = slice(self.state_size - 1 - len(self.feet), self.state_size - 1)

    def _edit(self, spec: mujoco.MjSpec) -> None:
        """Its sensors come last. Each costs 1% of a small robot's step, so a foot has two only where it must."""
        kinds, found = mujoco.mjtObj, 1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND)
        world = {"reftype": kinds.mjOBJ_BODY, "refname": "world"}
        anything: dict[str, object] = {}
        itself = {"reftype": kinds.mjOBJ_XBODY, "refname": self.base}
        for foot in self.feet:
            for other in (anything, itself) if self.base else (world,):
                spec.add_sensor(
                    type=mujoco.mjtSensor.mjSENS_CONTACT,
                    objtype=kinds.mjOBJ_GEOM if self._is_geom(foot) else kinds.mjOBJ_BODY,
                    objname=foot,
                    intprm=[found, 0, 1],  # field, no reduction, one slot
                    **other,
                )

    def _is_geom(self, foot: str) -> bool:
        return True

    def _readouts(self, rows: Rows) -> list[np.ndarray]:
        sensors = len(self.feet) * (2 if self.base else 1)
        counts = self.batch.bind("sensordata")[rows, self.model.nsensordata - sensors :]
        return [counts[:, ::2] > counts[:, 1::2] if self.base else counts > 0]

    def _describe_by_feet(self) -> None:
        self.descriptor_reduce, self.descriptor_bounds = "mean", ((0.0, 1.0),) * len(self.feet)
        self.descriptor_names = tuple(f"{foot} on the ground" for foot in self.feet)

    def _describe_by_position(self, axes: Sequence[int], bounds: Sequence[tuple[float, float]]) -> None:
        self.descriptor_reduce, self.descriptor_bounds = "final", tuple(bounds)
        self.descriptor_names = tuple(f"final {'xyz'[axis]} (m)" for axis in axes)
        self._by_position = True

    def _place(self, state: Tensor) -> Tensor:
        """`[..., axes]`: the inputs of the position descriptor."""
        raise NotImplementedError

    def describe(self, state: Tensor) -> Tensor:
        return self._place(state) if self._by_position else state[..., self.contacts].clamp(0, 1)
