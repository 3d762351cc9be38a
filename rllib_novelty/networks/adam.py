"""Adam with gradient clipping, for small networks."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from novelty_envs.compiling import compiled

BETAS = 0.9, 0.999
TINY = np.float32(1e-30)


@compiled(allocates=False, error_model="numpy")
def _move(
    weights: np.ndarray, gradient: np.ndarray, moments: np.ndarray, scale: float, rate: float, epsilon: float
) -> None:
    f = np.float32
    for index in range(len(weights)):
        slope = f(scale) * gradient[index]
        mean = moments[0, index] + f(1 - BETAS[0]) * (slope - moments[0, index])
        square = moments[1, index] + f(1 - BETAS[1]) * (slope * slope - moments[1, index])
        # The moments of a weight that gets no gradient would decay into denormal numbers, which are slow.
        moments[0, index] = f(0) if abs(mean) < TINY else mean
        moments[1, index] = f(0) if square < TINY else square
        weights[index] -= f(rate) * mean / (np.sqrt(square) + f(epsilon))


def _move_on_device(
    weights: torch.Tensor, gradient: torch.Tensor, moments: torch.Tensor, scale: Any, rate: float, epsilon: float
) -> None:
    """The plain twin of `_move`, for weights on any device."""
    slope = scale * gradient
    moments[0].lerp_(slope, 1 - BETAS[0])
    moments[1].lerp_(slope * slope, 1 - BETAS[1])
    weights.sub_((rate * moments[0] / (moments[1].sqrt() + epsilon)).view_as(weights))


class Adam:
    """`clip_grad_norm_`, `torch.optim.Adam.step` and `zero_grad` in one, to which a test holds it.

    On a few thousand weights those three spend far longer on bookkeeping than on arithmetic.
    """

    def __init__(
        self, parameters: Iterable[torch.Tensor], lr: float, epsilon: float = 1e-8, max_norm: float = math.inf
    ) -> None:
        self._parameters = [weights for weights in parameters if weights.requires_grad]
        self._lr, self._epsilon, self._max_norm = lr, epsilon, max_norm
        self._moments = [weights.new_zeros((2, weights.numel())) for weights in self._parameters]
        self.uses_kernel = all(weights.is_cpu and weights.is_contiguous() for weights in self._parameters)
        self._steps = 0

    def step(self, lr: float | None = None) -> None:
        """`lr` takes the place of the one that it was made with. Weights without a gradient stay as they are."""
        self._steps += 1
        unbias = math.sqrt(1 - BETAS[1] ** self._steps)
        rate = (self._lr if lr is None else lr) * unbias / (1 - BETAS[0] ** self._steps)
        moving: list[Any] = [
            (weights.detach(), weights.grad.reshape(-1), moments)
            for weights, moments in zip(self._parameters, self._moments, strict=True)
            if weights.grad is not None
        ]
        norm: Any
        if self.uses_kernel:
            moving = [
                (weights.numpy().reshape(-1), own.numpy(), moments.numpy()) for weights, own, moments in moving
            ]
            norm = math.sqrt(sum(float(gradient @ gradient) for _, gradient, _ in moving))
            move, scale = _move, min(self._max_norm / (norm + 1e-6), 1.0)
        else:
            norm = torch.stack([gradient @ gradient for _, gradient, _ in moving]).sum().sqrt()
            move, scale = _move_on_device, (self._max_norm / (norm + 1e-6)).clamp(max=1.0)
        for arrays in moving:
            move(*arrays, scale, rate, self._epsilon * unbias)
        for weights in self._parameters:
            weights.grad = None

    def get_state(self) -> dict[str, Any]:
        return {"steps": self._steps, "moments": torch.hstack(self._moments).cpu().numpy()}

    def set_state(self, state: dict[str, Any]) -> None:
        self._steps = int(state["steps"])
        stored = torch.tensor(state["moments"]).split([weights.numel() for weights in self._parameters], dim=1)
        for moments, part in zip(self._moments, stored, strict=True):
            moments.copy_(part)
