"""Adam as a module: it moves, saves and replays from a CUDA graph with the weights that it trains."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from lit_qd import distributed


class Adam(nn.Module):
    """Steps `parameters` down a loss, with gradients averaged over ranks unless `local`.

    With `max_norm`, every parameter's first axis is the member, and each member's gradient is clipped alone.
    """

    rate: Tensor

    def __init__(
        self,
        parameters: Iterable[Tensor],
        rate: float,
        max_norm: float | None = None,
        local: bool = False,
        betas: tuple[float, float] = (0.9, 0.999),
    ) -> None:
        super().__init__()
        self.trained = list(parameters)
        self.base_rate, self.max_norm, self.local, self.betas = rate, max_norm, local, betas
        self.register_buffer("rate", self.trained[0].new_full((), rate), persistent=False)
        for index, parameter in enumerate(self.trained):
            self.register_buffer(f"mean{index}", torch.zeros_like(parameter))
            self.register_buffer(f"square{index}", torch.zeros_like(parameter))
            self.register_buffer(f"steps{index}", parameter.new_zeros(()))

    def scale_rate(self, share: float) -> None:
        self.rate.fill_(share * self.base_rate)

    def forget(self) -> None:
        """As if it had taken no step."""
        for buffer in self.state_dict().values():
            buffer.zero_()

    def step(self, loss: Tensor) -> None:
        self.descend(torch.autograd.grad(loss, self.trained))

    @torch.no_grad()
    def descend(self, gradients: Iterable[Tensor]) -> None:
        gradients = [each.contiguous() for each in gradients]
        if not self.local:
            gradients = distributed.means(gradients)
        if self.max_norm is not None:
            norm = torch.cat([each.flatten(1) for each in gradients], dim=1).norm(dim=1, keepdim=True)
            scale = (self.max_norm / norm).clamp(max=1)
            gradients = [each * scale for each in gradients]
        mean, square, steps = (
            [getattr(self, f"{name}{index}") for index in range(len(self.trained))]
            for name in ("mean", "square", "steps")
        )
        adam(
            self.trained, gradients, mean, square, [], steps, fused=True, amsgrad=False, maximize=False,
            beta1=self.betas[0], beta2=self.betas[1], lr=self.rate, weight_decay=0.0, eps=1e-8,
        )  # fmt: skip
