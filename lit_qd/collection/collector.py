"""A TorchRL collector whose batches are whole episodes of a population."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from lit_qd.collection.episodes import Episodes
from lit_qd.collection.rollout import Rollout
from lit_qd.tasks.env import TaskEnv

with warnings.catch_warnings():
    # As it is imported, TorchRL warns of its own classes, which nothing here uses.
    warnings.filterwarnings("ignore", "Creating .* which inherits from WeightUpdaterBase", DeprecationWarning)
    from torchrl.collectors import Collector


class Plan(NamedTuple):
    """What to play next."""

    weights: Tensor  # [policies, parameters]
    episodes: int = 1
    noise: Tensor | None = None  # [time, policies, episodes, actions]


class EpisodeCollector(Collector):
    """Asks for a plan, and plays it through the fused loop in place of the stock step-by-step one.

    Every batch starts from a full reset, so there is no simulator state to save between iterations.
    """

    def __init__(self, play: Rollout, plan: Callable[[], Plan], device: torch.device) -> None:
        super().__init__(
            TaskEnv(play.task, 1, device),
            policy=None,  # only the unused stock loop would call it
            frames_per_batch=play.task.episode_length,
            trust_policy=True,
            use_buffers=False,
            return_same_td=True,
            no_cuda_sync=True,
            track_traj_ids=False,
            auto_register_policy_transforms=False,
        )
        self.play, self.plan = play, plan

    def _make_carrier(self) -> None:
        """In place of the stock loop's first reset: a user's simulator may be slow to reset, or count its episodes."""
        self._carrier = self.env.observation_spec.zero()

    def rollout(self) -> Episodes:
        return self.play(*self.plan())

    def _postproc(self, episodes: Episodes) -> Episodes:
        return episodes
