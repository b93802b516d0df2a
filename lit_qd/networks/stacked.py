"""N networks of one shape, held as one `[networks, parameters]` tensor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from lit_qd.memory import require_memory

Layers = list[tuple[Tensor, Tensor]]
"""Per layer, a weight `[networks, inputs, outputs]` and a bias `[networks, 1, outputs]`."""

NARROW = 16
FEW_ROWS = 2


class _QuickTanh(torch.autograd.Function):
    """Within 2e-7. Torch takes tanh from MKL, which on an AMD processor is seven times slower than its own sigmoid."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        y = (2 * x).sigmoid_().mul_(2).sub_(1)
        context.save_for_backward(y)
        return y

    @staticmethod
    def backward(context: Any, slope: Tensor) -> Tensor:
        result: Tensor = torch.ops.aten.tanh_backward(slope, *context.saved_tensors)
        return result


def _tanh(x: Tensor) -> Tensor:
    learning = x.requires_grad and x.is_cpu and x.dtype == torch.float32
    return _QuickTanh.apply(x) if learning else x.tanh_()


# In place: each is applied to a fresh matrix product.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"relu": torch.relu_, "tanh": _tanh}


@dataclass(frozen=True)
class StackedMLP:
    """The shape of an MLP. It holds no weights: a genotype is one row of the tensor that it is called on."""

    sizes: tuple[int, ...]
    activation: Literal["relu", "tanh"] = "relu"
    output: Literal["tanh", "clip"] = "tanh"
    """How `bounded` makes actions of a policy's outputs."""
    layer_norm: bool = False
    """Whether each hidden layer's sums are standardised, row by row."""
    many: ClassVar[int] = 32
    """From so many networks with a row or two each, other kernels are faster. They round differently."""

    @cached_property
    def _chunks(self) -> list[int]:
        return [size for inputs, outputs in pairwise(self.sizes) for size in (inputs * outputs, outputs)]

    @property
    def parameter_count(self) -> int:
        return sum(self._chunks)

    def bounded(self, outputs: Tensor) -> Tensor:
        """Continuous actions in [-1, 1]."""
        return outputs.tanh() if self.output == "tanh" else outputs.clamp(-1, 1)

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
    def packed(layers: Layers) -> Layers:
        """Copies, each with its wide side contiguous, for a loop that reads them many times."""
        return [
            (weight.mT.contiguous().mT if weight.shape[2] < NARROW else weight.contiguous(), bias.contiguous())
            for weight, bias in layers
        ]

    @staticmethod
    def join(layers: Layers) -> Tensor:
        """The inverse of `layers`."""
        return torch.cat([part.flatten(1) for layer in layers for part in layer], dim=1)

    def with_last_inputs(self, weights: Tensor, values: Tensor) -> Layers:
        """Networks whose last inputs are fixed at `values`, `[networks, fixed]`, and folded into the first bias."""
        (weight, bias), *rest = self.layers(weights.detach().expand(len(values), -1))
        free, fixed = weight.tensor_split([self.sizes[0] - values.shape[1]], dim=1)
        return [(free, bias + (values.unsqueeze(-1) * fixed).sum(1, keepdim=True)), *rest]

    def __call__(self, weights: Tensor, inputs: Tensor) -> Tensor:
        """`[networks, parameters]`, `[networks, rows, inputs]` -> `[networks, rows, outputs]`."""
        return self.forward(self.layers(weights), inputs)

    def forward(self, layers: Layers, x: Tensor) -> Tensor:
        """The same on weights that are already split, for loops that reuse them."""
        for index, (weight, bias) in enumerate(layers):
            if index and self.layer_norm:
                x = torch.layer_norm(x, x.shape[-1:])
            x = _affine(ACTIVATIONS[self.activation](x) if index else x, weight, bias, self.many)
        return x.float()

    def input_slope(self, layers: Layers, x: Tensor) -> Tensor:
        """The gradient of a ReLU network's one output at `x`, in half of autograd's passes over memory."""
        assert self.activation == "relu" and self.sizes[-1] == 1 and not self.layer_norm
        *hidden, (last, _) = layers
        sums: list[Tensor] = []
        for weight, bias in hidden:
            sums.append(_affine(sums[-1].relu_() if sums else x, weight, bias))
        slope = last.mT.expand(-1, x.shape[1], -1)
        for (weight, _), total in zip(hidden[::-1], sums[::-1], strict=True):
            slope = total.gt_(0).mul_(slope) @ weight.mT
        return slope.float()


def _affine(x: Tensor, weight: Tensor, bias: Tensor, many: int = StackedMLP.many) -> Tensor:
    networks, inputs, outputs = weight.shape
    if x.shape[1] <= FEW_ROWS and networks >= many and not torch.is_grad_enabled():
        # A row or two for each of many networks: BLAS pays a call per network, and these kernels do not.
        if outputs < NARROW:
            return (x.unsqueeze(2) * weight.mT.unsqueeze(1)).sum(-1) + bias
        if torch.compiler.is_compiling() and (x.is_cuda or inputs < NARROW):
            return (x.unsqueeze(3) * weight.unsqueeze(1)).sum(2) + bias
        if x.is_cpu and weight.is_contiguous():
            return _weighted_rows(x, weight) + bias
    if x.is_cpu and outputs < NARROW <= x.shape[1]:
        if outputs == 1:
            return (x * weight.mT).sum(-1, keepdim=True) + bias
        return (_NarrowProduct.apply(x, weight) if x.requires_grad else _narrow_product(x, weight)) + bias
    return torch.baddbmm(bias, x, weight)


def _narrow_product(x: Tensor, weight: Tensor) -> Tensor:
    """BLAS is several times slower when the narrow side of a product comes last."""
    return torch.bmm(weight.mT, x.mT).mT.contiguous()


class _NarrowProduct(torch.autograd.Function):
    """Autograd would hand `x` a transposed gradient, which slows its activation's backward pass eightfold."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return _narrow_product(x, weight)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = (saved.to(slope.dtype) for saved in context.saved_tensors)
        return torch.bmm(slope, weight.mT), _narrow_product(x.mT, slope)


def _weighted_rows(x: Tensor, weight: Tensor) -> Tensor:
    """`[networks, rows, inputs]` times `[networks, inputs, outputs]`."""
    rows = torch.arange(len(x) * x.shape[2], dtype=torch.int32).view(len(x), 1, -1).expand(x.shape)
    if torch.compiler.is_compiling():
        # Reading the weights is the whole cost. Half of a ReLU's outputs are 0, so they read a row already in cache.
        rows = torch.where(x == 0, rows[..., :1], rows)
    sums = nn.functional.embedding_bag(
        rows.flatten(0, 1), weight.flatten(0, 1), mode="sum", per_sample_weights=x.flatten(0, 1)
    )
    return sums.unflatten(0, x.shape[:2])
