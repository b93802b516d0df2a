"""Keeps what networks do while their observations are standardised in another way."""

import torch
from torch import Tensor

from lit_qd.networks.stacked import StackedMLP

Scale = tuple[Tensor, Tensor]
"""Each observation's mean and standard deviation."""
RAW: Scale = (torch.zeros(()), torch.ones(()))


@torch.no_grad()
def rescale(mlp: StackedMLP, weights: Tensor, old: Scale, new: Scale) -> None:
    """In place, on `[networks, parameters or more]`. Inputs after the observations stay as they are."""
    weight, bias = mlp.layers(weights[:, : mlp.parameter_count])[0]
    weight = weight[:, : len(new[0])]
    old_mean, old_std, mean, std = (each.to(weight.device, torch.float64).unsqueeze(-1) for each in (*old, *new))
    bias += (weight * ((mean - old_mean) / old_std)).sum(1, keepdim=True)
    weight *= std / old_std
