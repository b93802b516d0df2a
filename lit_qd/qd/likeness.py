"""Coordinates in which policies that are near each other tend to fare alike when their task changes."""

import numpy as np
import torch
from torch import Tensor

from lit_qd.networks.actor import Actor
from lit_qd.runs.policies import Policies

RESPONSES = 288
"""About how many numbers describe how a policy acts."""
PROBES = (16, 64)
SAMPLED = 256
AT_ONCE = 256


class Coordinates:
    """Distances have no unit: 1 is the median between two policies."""

    def __init__(self, points: Tensor) -> None:
        """`[policies, size]`."""
        points = (points - points.nanmean(0)).nan_to_num(0, 0, 0)
        gaps = torch.pdist(_sample(points).double())
        self.points = points / (float(gaps[gaps > 0].median()) if gaps.any() else 1.0)
        self.squares = self.points.square().sum(1)

    def distances(self, index: int) -> np.ndarray:
        """From one policy to each, `[policies]`."""
        squared = self.squares + self.squares[index] - 2 * self.points @ self.points[index]
        squared[index] = 0
        return squared.clamp(min=0).double().sqrt().numpy()


def by_descriptor(policies: Policies) -> Coordinates:
    """Each axis counts by its bounds, or without any, by what the policies span."""
    descriptor, bounds = policies.descriptor.double(), policies.header.bounds
    known = descriptor.where(descriptor.isfinite(), descriptor.nanmean(0))
    low, high = torch.tensor(bounds).T if bounds else known.aminmax(dim=0)
    return Coordinates(torch.nn.functional.pad((descriptor - low) / (high - low).where(high > low, 1.0), (0, 1)))


@torch.no_grad()
def by_actions(policies: Policies) -> Coordinates:
    """By what they do on the same observations. Two gaits may share a descriptor, and need different legs."""
    header = policies.header
    actor = Actor(header.mlp, header.actions.discrete)
    probes = _usual_observations(policies, int(np.clip(RESPONSES // header.actions.size, *PROBES)))
    groups = policies.weights.split(AT_ONCE)
    responses = [actor.head(header.mlp(group, probes.expand(len(group), -1, -1))).flatten(1) for group in groups]
    return Coordinates(torch.cat(responses))


def _usual_observations(policies: Policies, count: int) -> Tensor:
    """`[count, observation_size]`, read from the first layers, so that no task has to be built or played.

    An input's weights are small where its range is wide, and the biases roughly cancel its mean.
    """
    weight, bias = policies.header.mlp.layers(_sample(policies.weights).double().nan_to_num(0, 0, 0))[0]
    size = weight.square().mean((0, 2)).sqrt()
    size = size.where(size > 0, 1.0)
    by_neuron = (weight / size.unsqueeze(1)).mT.flatten(0, 1)  # [neurons of all policies, observation_size]
    middle = -torch.linalg.lstsq(by_neuron, bias.reshape(-1, 1), driver="gelsd").solution[:, 0]
    spread = torch.randn(count, len(size), generator=torch.Generator().manual_seed(0)) / len(size) ** 0.5
    return ((middle + spread) / size).float()


def _sample(rows: Tensor) -> Tensor:
    return rows[:: -(-len(rows) // SAMPLED)]
