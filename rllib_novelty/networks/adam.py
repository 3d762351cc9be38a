"""Adam with gradient clipping, for small networks."""

import math
from collections.abc import Iterable
from typing import Any, cast

import numpy as np
import torch
from numba import njit

BETAS = 0.9, 0.999
TINY = np.float32(1e-30)


@njit(cache=True, error_model="numpy")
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


class Adam:
    """`clip_grad_norm_`, `torch.optim.Adam.step` and `zero_grad` in one, to which a test holds it.

    On a few thousand weights those three spend far longer on bookkeeping than on arithmetic. The step is taken on
    the CPU, wherever the weights are.
    """

    def __init__(
        self, parameters: Iterable[torch.Tensor], lr: float, epsilon: float = 1e-8, max_norm: float = math.inf
    ) -> None:
        self._parameters = list(parameters)
        self._lr, self._epsilon, self._max_norm = lr, epsilon, max_norm
        self._moments = [np.zeros((2, weights.numel()), np.float32) for weights in self._parameters]
        self._steps = 0

    def step(self) -> None:
        self._steps += 1
        gradients = [cast(torch.Tensor, weights.grad).cpu().numpy().ravel() for weights in self._parameters]
        norm = math.sqrt(sum(float(gradient @ gradient) for gradient in gradients))
        scale, unbias = min(self._max_norm / (norm + 1e-6), 1.0), math.sqrt(1 - BETAS[1] ** self._steps)
        rate = self._lr * unbias / (1 - BETAS[0] ** self._steps)
        for weights, gradient, moments in zip(self._parameters, gradients, self._moments, strict=True):
            moved = weights.detach().cpu()  # on the CPU, the weights themselves
            _move(moved.numpy().reshape(-1), gradient, moments, scale, rate, self._epsilon * unbias)
            if not weights.is_cpu:
                weights.detach().copy_(moved)
            weights.grad = None

    def get_state(self) -> dict[str, Any]:
        return {"steps": self._steps, "moments": np.hstack(self._moments)}

    def set_state(self, state: dict[str, Any]) -> None:
        self._steps = int(state["steps"])
        bounds = np.cumsum([weights.numel() for weights in self._parameters])[:-1]
        self._moments = [part.copy() for part in np.hsplit(state["moments"], bounds)]
