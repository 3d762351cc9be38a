"""Adam's step. On a few thousand weights, torch spends far longer on bookkeeping than on arithmetic."""

import math
from collections.abc import Callable

import numpy as np

from novelty_envs.compiling import compiled
from rllib_novelty.models.adam import Adam, Moving

TINY = np.float32(1e-30)


def move(
    adam: Adam, moving: list[Moving], max_norm: float, rate: float, epsilon: float, reference: Callable
) -> float:
    if not all(weights.is_cpu and weights.is_contiguous() for weights, _, _ in moving):
        return reference(adam, moving, max_norm, rate, epsilon)
    arrays = [
        (weights.numpy().reshape(-1), gradient.numpy(), moments.numpy()) for weights, gradient, moments in moving
    ]
    norm = math.sqrt(sum(float(gradient @ gradient) for _, gradient, _ in arrays))
    for weights, gradient, moments in arrays:
        _move(weights, gradient, moments, adam.betas, min(max_norm / (norm + 1e-6), 1.0), rate, epsilon)
    return norm


@compiled(allocates=False, error_model="numpy")
def _move(
    weights: np.ndarray,
    gradient: np.ndarray,
    moments: np.ndarray,
    betas: tuple[float, float],
    scale: float,
    rate: float,
    epsilon: float,
) -> None:
    f = np.float32
    for index in range(len(weights)):
        clipped = f(scale) * gradient[index]
        mean = moments[0, index] + f(1 - betas[0]) * (clipped - moments[0, index])
        square = moments[1, index] + f(1 - betas[1]) * (clipped * clipped - moments[1, index])
        # The moments of a weight that gets no gradient would decay into denormal numbers, which are slow.
        moments[0, index] = f(0) if abs(mean) < TINY else mean
        moments[1, index] = f(0) if square < TINY else square
        weights[index] -= f(rate) * mean / (np.sqrt(square) + f(epsilon))
