"""N networks of one shape, held as one `[networks, parameters]` tensor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from lit_qd.memory import require_memory

Layers = list[tuple[Tensor, Tensor]]
"""Per layer, a weight `[networks, inputs, outputs]` and a bias `[networks, 1, outputs]`."""

# In place: each is applied to a fresh matrix product.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"relu": torch.relu_, "tanh": torch.tanh_}


@dataclass(frozen=True)
class StackedMLP:
    """The shape of an MLP. It holds no weights: a genotype is one row of the tensor that it is called on."""

    sizes: tuple[int, ...]
    activation: Literal["relu", "tanh"] = "relu"

    @cached_property
    def _chunks(self) -> list[int]:
        return [size for inputs, outputs in pairwise(self.sizes) for size in (inputs * outputs, outputs)]

    @property
    def parameter_count(self) -> int:
        return sum(self._chunks)

    def initial(self, networks: int, gain: float = 1.0, last_gain: float | None = None) -> Tensor:
        """LeCun-uniform weights times `gain`, and zero biases: `[networks, parameters]`."""
        require_memory(4 * networks * self.parameter_count, f"{networks:,} networks", "their number or `hidden`")
        weights = torch.zeros(networks, self.parameter_count)
        for index, (weight, _) in enumerate(self.layers(weights), start=2):
            scale = last_gain if last_gain is not None and index == len(self.sizes) else gain
            bound = scale * (3 / weight.shape[1]) ** 0.5
            weight.copy_(torch.empty(weight.shape).uniform_(-bound, bound))
        return weights

    def layers(self, weights: Tensor) -> Layers:
        """Views of `weights`, `[networks, parameters]`."""
        chunks = weights.split_with_sizes(self._chunks, dim=1)
        return [
            (weight.view(-1, inputs, outputs), bias.unsqueeze(1))
            for weight, bias, (inputs, outputs) in zip(chunks[::2], chunks[1::2], pairwise(self.sizes), strict=True)
        ]

    @staticmethod
    def join(layers: Layers) -> Tensor:
        """The inverse of `layers`."""
        return torch.cat([part.flatten(1) for layer in layers for part in layer], dim=1)

    def __call__(self, weights: Tensor, inputs: Tensor) -> Tensor:
        """`[networks, parameters]`, `[networks, rows, inputs]` -> `[networks, rows, outputs]`."""
        return self.forward(self.layers(weights), inputs)

    def forward(self, layers: Layers, x: Tensor) -> Tensor:
        """The same on weights that are already split, for loops that reuse them."""
        for index, (weight, bias) in enumerate(layers):
            x = _affine(ACTIVATIONS[self.activation](x) if index else x, weight, bias)
        return x.float()

    def with_input_scaling(self, weights: Tensor, mean: Tensor, std: Tensor) -> Tensor:
        """Weights that act on `x` as `weights` act on `(x - mean) / std`."""
        weights = weights.detach().clone()
        weight, bias = self.layers(weights)[0]
        weight /= std.unsqueeze(-1)
        bias -= (mean.unsqueeze(-1) * weight).sum(1, keepdim=True)
        return weights


def _affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    networks, inputs, outputs = weight.shape
    if x.shape[1] == 1 and networks >= 32 and not torch.is_grad_enabled():
        # One row for each of many networks: BLAS pays a call per network, and these kernels do not.
        if torch.compiler.is_compiling() or inputs < 8:
            return (x.mT * weight).sum(1, keepdim=True) + bias
        if x.is_cpu and weight.is_contiguous():
            rows = torch.arange(networks * inputs, dtype=torch.int32).view(networks, inputs)
            product = nn.functional.embedding_bag(
                rows, weight.view(-1, outputs), mode="sum", per_sample_weights=x.squeeze(1)
            )
            return product.unsqueeze(1) + bias
    if x.is_cpu and outputs < 16 <= x.shape[1]:
        # BLAS is several times slower when the narrow side of a product comes last.
        if outputs == 1:
            return (x * weight.mT).sum(-1, keepdim=True) + bias
        return torch.baddbmm(bias.mT, weight.mT, x.mT).mT.contiguous()
    return torch.baddbmm(bias, x, weight)
