"""Adam and RMSprop with gradient clipping, for small networks."""

import math
from collections.abc import Iterable
from typing import Any

import torch

Moving = tuple[torch.Tensor, torch.Tensor, torch.Tensor]  # weights, their flat gradient, and its two moments


class Adam:
    """`clip_grad_norm_`, `torch.optim.Adam.step` and `zero_grad` in one, to which a test holds it."""

    betas = 0.9, 0.999  # the decays of the gradient's moving mean, and of its square's

    def __init__(
        self, parameters: Iterable[torch.Tensor], lr: float, epsilon: float = 1e-8, max_norm: float = math.inf
    ) -> None:
        self._parameters = [weights for weights in parameters if weights.requires_grad]
        self._lr, self._epsilon, self._max_norm = lr, epsilon, max_norm
        self._moments = [weights.new_zeros((2, weights.numel())) for weights in self._parameters]
        self._steps = 0

    def step(self, lr: float | None = None) -> Any:
        """Returns the gradient's norm. `lr` takes the place of its own. Weights without a gradient stay put."""
        if all(weights.grad is None for weights in self._parameters):
            return 0.0
        self._steps += 1
        mean_bias, root_bias = self._biases()
        rate = (self._lr if lr is None else lr) * root_bias / mean_bias
        moving = [
            (weights.detach(), weights.grad.reshape(-1), moments)
            for weights, moments in zip(self._parameters, self._moments, strict=True)
            if weights.grad is not None
        ]
        for weights in self._parameters:
            weights.grad = None
        return self.move(moving, self._max_norm, rate, self._epsilon * root_bias)

    def _biases(self) -> tuple[float, float]:
        """The averages start at 0, so the mean and the root of the squares are too small by these factors."""
        return 1 - self.betas[0] ** self._steps, math.sqrt(1 - self.betas[1] ** self._steps)

    def move(self, moving: list[Moving], max_norm: float, rate: float, epsilon: float) -> Any:
        """Returns the norm of all the gradients, before it is clipped."""
        norm = torch.stack([gradient @ gradient for _, gradient, _ in moving]).sum().sqrt()
        factor = (max_norm / (norm + 1e-6)).clamp(max=1.0)
        for weights, gradient, (mean, square) in moving:
            clipped = factor * gradient
            mean.lerp_(clipped, 1 - self.betas[0])
            square.lerp_(clipped * clipped, 1 - self.betas[1])
            weights.sub_((rate * mean / (square.sqrt() + epsilon)).view_as(weights))
        return norm

    def get_state(self) -> dict[str, Any]:
        return {"steps": self._steps, "moments": torch.hstack(self._moments).cpu().numpy()}

    def set_state(self, state: dict[str, Any]) -> None:
        self._steps = int(state["steps"])
        stored = torch.tensor(state["moments"]).split([weights.numel() for weights in self._parameters], dim=1)
        for moments, part in zip(self._moments, stored, strict=True):
            moments.copy_(part)


class RmsProp(Adam):
    """`torch.optim.RMSprop`: Adam without momentum, with a shorter memory, and with no correction for the bias."""

    betas = 0.0, 0.99

    def _biases(self) -> tuple[float, float]:
        return 1.0, 1.0
