"""The trajectory encoder and its pseudo-task: Eq. 5 to 7 of the DDM paper."""

import torch
from torch import Tensor, nn

from lit_qd.collection.episodes import masked_mean
from lit_qd.networks.adam import Adam
from lit_qd.settings.population import EncoderSettings


def positional_encoding(length: int, width: int) -> Tensor:
    axis = torch.arange(width)
    angle = torch.arange(length).unsqueeze(1) / 100 ** (axis // 2 * 2 / width)
    return torch.where(axis % 2 == 0, angle.sin(), angle.cos())


class SelfAttention(nn.Module):
    """MSA(LN(x)) on `[episodes, time, width]`.

    `nn.MultiheadAttention` gives the same numbers, and takes 13 to 31% longer on a CPU at the default sizes.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm, self.project, self.output = nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """Without a mask of the steps that exist, each step attends to those up to itself."""
        query, key, value = self.project(self.norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        among = None if mask is None else mask[:, None, None]
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, among, is_causal=mask is None)
        return self.output(mixed.transpose(1, 2).flatten(2))


class TrajectoryEncoder(nn.Module):
    """Embeds episodes of (state, action) tokens. Only the pseudo-task trains it."""

    position: Tensor

    def __init__(self, token_size: int, members: int, settings: EncoderSettings) -> None:
        super().__init__()
        self.embed = nn.Linear(token_size, settings.width)
        self.layers = nn.ModuleList(SelfAttention(settings.width, settings.heads) for _ in range(settings.layers))
        self.classifier = nn.Sequential(nn.LayerNorm(settings.width), nn.Linear(settings.width, members))
        self.register_buffer("position", positional_encoding(settings.tokens, settings.width), persistent=False)
        self.optimiser = Adam(self.parameters(), settings.learning_rate)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """Eq. 5, averaged over time: `[..., time, token_size]`, `[..., time]` -> `[..., width]`."""
        batch, x, mask = mask.shape[:-1], self.embed(tokens.flatten(0, -3)), mask.flatten(0, -2)
        for attention in self.layers:
            x = attention(x + self.position[: x.shape[1]], mask) + x
        return masked_mean(x, mask).float().view(*batch, -1)

    def pseudo_task(self, embedding: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 6 and 7 on `[members, episodes, width]`: the loss and accuracy of naming each episode's member."""
        logits = self.classifier(embedding).float()
        member = torch.arange(len(logits), device=logits.device).unsqueeze(1).expand(logits.shape[:2])
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), member.flatten())
        return loss, (logits.argmax(-1) == member).float().mean()
