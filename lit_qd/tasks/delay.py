"""When a delayed reward is paid."""

import torch
from torch import Tensor


def payday(time: Tensor, length: Tensor, delay: int) -> Tensor:
    """The step that pays for step `time`, both from 0: every `delay`-th step pays, and so does an episode's last."""
    return torch.minimum((time // delay + 1) * delay, length) - 1


def delayed(reward: Tensor, length: Tensor, delay: int) -> Tensor:
    """Moves each reward `[..., time]` of episodes of `length` steps, `[...]`, to its payday."""
    if delay == 1:
        return reward
    time = torch.arange(reward.shape[-1], device=reward.device)
    return torch.zeros_like(reward).scatter_add_(-1, payday(time, length.unsqueeze(-1), delay), reward)
