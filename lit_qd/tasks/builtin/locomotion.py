"""Gymnasium's v5 locomotion tasks, equal to them in observation, reward and ending."""

from typing import ClassVar

import mujoco
import numpy as np
import torch
from torch import Tensor

from lit_qd.networks.spaces import ObservationPart
from lit_qd.settings.tasks import LocomotionSettings
from lit_qd.tasks.builtin.contact_forces import add_contact_forces
from lit_qd.tasks.builtin.footed import Footed
from lit_qd.tasks.builtin.simulated import Rows


class Locomotion(Footed):
    """The readouts are [the rest of the observation, feet on the floor, forward velocity]."""

    noisy = True
    forward_weight: ClassVar[float] = 1.0
    control_weight: ClassVar[float]
    healthy_reward: ClassVar[float] = 1.0

    def __init__(self, settings: LocomotionSettings) -> None:
        super().__init__(settings)
        self.two_mode = settings.name.endswith("_two_mode")
        self.hidden = 2 if self.free_root else 1  # Policies do not see where on the floor they are.
        self.observed = slice(self.hidden, self.contacts.start)
        self.observations = (ObservationPart((self.contacts.start - self.hidden,)),)
        if settings.descriptor_keys.kind == "position":
            self._describe_by_position(range(self.hidden), [(-settings.reach, settings.reach)] * self.hidden)
        else:
            self._describe_by_feet()

    def _edit(self, spec: mujoco.MjSpec) -> None:
        super()._edit(spec)
        if "cfrc_ext" in self.fields:
            add_contact_forces(spec)

    def _readouts(self, rows: Rows) -> list[np.ndarray]:
        return [*self._more_observations(rows), *super()._readouts(rows)]

    def _more_observations(self, rows: Rows) -> list[np.ndarray]:
        return []

    def _of_bodies(self, field: str, rows: Rows) -> np.ndarray:
        """`[rows, bodies * size]`, without the world."""
        values = self.batch.bind(field)[rows, 1:]
        return values.reshape(len(values), values.shape[1] * values.shape[2])

    def _contact_forces(self, rows: Rows) -> np.ndarray:
        # Only a step computes them. Before the first, the batch holds another simulation's, and Gymnasium zeros.
        return np.where(self.batch.bind("time")[rows, None] > 0, self._of_bodies("cfrc_ext", rows), 0.0)

    def observe(self, state: Tensor) -> Tensor:
        return state[..., self.observed]

    def reward(self, state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
        velocity = next_state[..., -1].abs() if self.two_mode else next_state[..., -1]
        return self.forward_weight * velocity + self._upkeep(action, next_state)

    def _upkeep(self, action: Tensor, next_state: Tensor) -> Tensor:
        """All of the reward but its velocity term."""
        control_cost = self.control_weight * self.action_limit**2 * action.square().sum(-1)
        return self.healthy_reward * ~self.terminated(next_state) - control_cost - self._contact_cost(next_state)

    def _contact_cost(self, next_state: Tensor) -> Tensor | float:
        return 0.0

    def _squared_forces(self, state: Tensor) -> Tensor:
        """The contact forces end the observation: six numbers for each of the ant's or humanoid's 13 bodies."""
        return state[..., self.observed.stop - 6 * 13 : self.observed.stop].square().sum(-1)

    def _place(self, state: Tensor) -> Tensor:
        return state[..., : self.hidden]

    def member_scores(self, states: Tensor, actions: Tensor, alive: Tensor) -> dict[str, Tensor]:
        if not self.two_mode:
            return {}
        after = states[:, :, 1:]
        run = torch.where(alive, self.forward_weight * after[..., -1], 0.0).sum(-1)
        upkeep = torch.where(alive, self._upkeep(actions, after), 0.0).sum(-1)
        return {"return_forward": upkeep + run, "return_backward": upkeep - run}


class HalfCheetah(Locomotion):
    model_file = "half_cheetah.xml"
    substeps = 5
    feet = ("bfoot", "ffoot")
    control_weight = 0.1
    healthy_reward = 0.0


class Ant(Locomotion):
    model_file = "ant.xml"
    substeps = 5
    fields = ("sensordata", "xpos", "cfrc_ext")
    feet = ("left_ankle_geom", "right_ankle_geom", "third_ankle_geom", "fourth_ankle_geom")
    control_weight = 0.5

    def _forward_position(self, rows: Rows) -> np.ndarray:
        return self.batch.bind("xpos")[rows, 1, 0]

    def _more_observations(self, rows: Rows) -> list[np.ndarray]:
        return [self._contact_forces(rows).clip(-1, 1)]

    def _contact_cost(self, next_state: Tensor) -> Tensor:
        return 5e-4 * self._squared_forces(next_state)

    def terminated(self, next_state: Tensor) -> Tensor:
        return ant_has_fallen(next_state)


def ant_has_fallen(state: Tensor) -> Tensor:
    return (state[..., 2] < 0.2) | (state[..., 2] > 1.0)


class Humanoid(Locomotion):
    model_file = "humanoid.xml"
    substeps = 5
    fields = ("sensordata", "subtree_com", "cinert", "cvel", "qfrc_actuator", "cfrc_ext")
    feet = ("right_foot", "left_foot")
    start_noise = 0.01
    normal_velocity_noise = False
    forward_weight = 1.25
    control_weight = 0.1
    healthy_reward = 5.0

    def _forward_position(self, rows: Rows) -> np.ndarray:
        return self.batch.bind("subtree_com")[rows, 1, 0]

    def _more_observations(self, rows: Rows) -> list[np.ndarray]:
        return [
            self._of_bodies("cinert", rows),
            self._of_bodies("cvel", rows),
            self.batch.bind("qfrc_actuator")[rows, 6:],
            self._contact_forces(rows),
        ]

    def _contact_cost(self, next_state: Tensor) -> Tensor:
        return (5e-7 * self._squared_forces(next_state)).clamp(max=10)

    def terminated(self, next_state: Tensor) -> Tensor:
        return (next_state[..., 2] <= 1.0) | (next_state[..., 2] >= 2.0)


class _Upright(Locomotion):
    """Legs in a vertical plane: qpos starts with x, height and lean. Observed velocities are clipped."""

    substeps = 4
    start_noise = 5e-3
    normal_velocity_noise = False
    control_weight = 1e-3

    def observe(self, state: Tensor) -> Tensor:
        return torch.cat([state[..., 1 : self.nq], state[..., self.nq : self.nq + self.nv].clamp(-10, 10)], dim=-1)


class Hopper(_Upright):
    model_file = "hopper.xml"
    feet = ("foot_geom",)

    def terminated(self, next_state: Tensor) -> Tensor:
        wild = next_state[..., 2 : self.nq + self.nv].abs().amax(-1) >= 100
        return (next_state[..., 1] <= 0.7) | (next_state[..., 2].abs() >= 0.2) | wild


class Walker2d(_Upright):
    model_file = "walker2d_v5.xml"
    feet = ("foot_geom", "foot_left_geom")

    def terminated(self, next_state: Tensor) -> Tensor:
        return (next_state[..., 1] <= 0.8) | (next_state[..., 1] >= 2.0) | (next_state[..., 2].abs() >= 1.0)
