"""The trajectory encoder and its pseudo-task: Eq. 5 to 7 of the DDM paper."""

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.collection.episodes import masked_mean
from lit_qd.networks.adam import Adam
from lit_qd.settings.population import EncoderSettings

ANCHOR_SLACK = 0.25
SPREAD_RATE = 0.05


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

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        query, key, value = self.project(self.norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        return self.output(mixed.transpose(1, 2).flatten(2))


class TrajectoryEncoder(nn.Module):
    """Embeds episodes of (state, action) tokens. Only the pseudo-task trains it.

    A free embedding lets the classifier tell members apart by tiny differences, after which nothing pushes them
    further. An anchored one keeps Eq. 5's residual unlearned, so only really different episodes are far apart.
    """

    position: Tensor
    spread: Tensor
    axes: Tensor

    def __init__(self, token_size: int, members: int, settings: EncoderSettings, size: int | None = None) -> None:
        """`size` is K."""
        super().__init__()
        self.settings = settings
        self.full_size = token_size if settings.anchored else settings.width
        self.size = min(self.full_size, size or (members - 1 if settings.anchored else settings.width))
        self.embed = nn.Linear(token_size, settings.width)
        self.layers = nn.ModuleList(SelfAttention(settings.width, settings.heads) for _ in range(settings.layers))
        self.adjust = nn.Linear(settings.width, token_size) if settings.anchored else None
        self.classifier = nn.Sequential(nn.LayerNorm(self.full_size), nn.Linear(self.full_size, members))
        self.register_buffer("position", positional_encoding(settings.tokens, settings.width), persistent=False)
        self.register_buffer("spread", torch.zeros(self.full_size, self.full_size))
        self.register_buffer("axes", torch.eye(self.full_size, self.size))
        self.optimiser = Adam(self.parameters(), settings.learning_rate)

    def forward(self, tokens: Tensor, mask: Tensor, anchor: Tensor | None = None) -> Tensor:
        """Eq. 5, averaged over time: `[..., time, token_size]`, `[..., time]` -> `[..., full_size]`.

        `anchor` is the mean token of all of an episode's steps. A gait aliases with a stride, so the mean of
        `tokens`, used otherwise, is mostly noise on a long episode.
        """
        anchor = masked_mean(tokens, mask) if anchor is None else anchor
        batch, tokens, mask = mask.shape[:-1], tokens.flatten(0, -3), mask.flatten(0, -2)
        x = embedded = self.embed(tokens)
        for attention in self.layers:
            x = attention(x + self.position[: x.shape[1]], mask) + x
        if self.adjust is None:
            return masked_mean(x, mask).float().view(*batch, -1)
        learned = ANCHOR_SLACK * self.adjust(masked_mean(x - embedded, mask)).tanh()
        return anchor + learned.view(anchor.shape)

    def pseudo_task(self, embedding: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 6 and 7 on `[members, episodes, full_size]`: the loss and accuracy of naming each episode's member."""
        logits = self.classifier(embedding).float()
        member = torch.arange(len(logits), device=logits.device).unsqueeze(1).expand(logits.shape[:2])
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), member.flatten())
        return loss, (logits.argmax(-1) == member).float().mean()

    def reduce(self, embedding: Tensor) -> Tensor:
        """`[..., full_size]` -> `[..., K]`, along the axes on which episodes differ most."""
        return (embedding.unsqueeze(-1) * self.axes).sum(-2)

    def track_axes(self, embedding: Tensor) -> None:
        """Updates those axes from `[episodes, full_size]`. They are principal components, not learned."""
        if self.size < self.full_size:
            self.spread.lerp_(distributed.mean(embedding.double().T.cov(correction=0).float()), SPREAD_RATE)
            self.axes.copy_(torch.linalg.eigh(self.spread.double()).eigenvectors.flip(1)[:, : self.size])
