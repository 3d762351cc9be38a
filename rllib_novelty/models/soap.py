"""SOAP (Vyas et al., 2024): Adam, in the eigenbases of the covariances of each weight matrix's gradient.

Adam scales each weight's step by itself, and so is slow wherever inputs or units are correlated. In those bases
they are not. For a gradient G, the bases L and R are the eigenvectors of decaying sums of G G' and G' G:

    step = L (L' mean(G) R / sqrt(mean((L' G R) ** 2))) R'
"""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from rllib_novelty.models.adam import Adam
from rllib_novelty.models.mlp import Mlp

BETAS = 0.9, 0.99  # of the mean, and of the squares and the covariances
STEPS_PER_BASIS = 20
LARGEST_SIDE = 256  # a longer side of a matrix keeps its own axes, since eigenvectors cost the cube of its length
TINY = np.float32(1e-18)  # a moving average that decayed further would come to denormal numbers, which are slow


class _Matrix:
    """What SOAP keeps for one, in NumPy, which takes less time than torch for each small operation.

    The mean is in the weights' axes, and the squares are in the bases. A side that is too long has an empty basis.
    """

    def __init__(self, rows: int, columns: int) -> None:
        sides = [side * (side <= LARGEST_SIDE) for side in (rows, columns)]
        self.mean, self.square = np.zeros((2, rows, columns), np.float32)
        self.left, self.right, self.left_sum, self.right_sum = (
            np.zeros((side, side), np.float32) for side in 2 * sides
        )

    def direction(self, gradient: np.ndarray, renews_bases: bool, epsilon: float) -> np.ndarray:
        """Takes in a gradient. The result lacks Adam's correction for the bias of its moving averages."""
        for total, basis, own in ((self.left_sum, self.left, gradient), (self.right_sum, self.right, gradient.T)):
            if len(basis):
                total += own @ own.T.copy()  # of a matrix and its own transpose, BLAS's product is slower
                if renews_bases:
                    basis[:] = np.linalg.eigh(total)[1]
                    total *= BETAS[1] ** STEPS_PER_BASIS
        self.mean += (1 - BETAS[0]) * (gradient + TINY - self.mean)
        self.square += (1 - BETAS[1]) * (np.square(_turned(self.left.T, gradient, self.right)) + TINY - self.square)
        scaled = _turned(self.left.T, self.mean, self.right) / (np.sqrt(self.square) + epsilon)
        return _turned(self.left, scaled, self.right.T)


def _turned(left: np.ndarray, matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    matrix = left @ matrix if len(left) else matrix
    return matrix @ right if len(right) else matrix


def _shapes(weights: torch.Tensor, network: nn.Module) -> list[tuple[int, int]]:
    """Of the matrices that one parameter holds. The built-in network's has all its layers."""
    for module in network.modules():
        if isinstance(module, Mlp) and module.flat is weights:
            return [(math.prod(shape[:-1]), shape[-1]) for shape in module.shapes]
    rows = len(weights) if weights.dim() > 1 else 1
    return [(rows, weights.numel() // rows)]


class Soap(Adam):
    """It is Adam until `start` is called."""

    def __init__(self, network: nn.Module, epsilon: float, max_norm: float) -> None:
        super().__init__(network.parameters(), 0.0, epsilon, max_norm)
        self._shapes = [_shapes(weights, network) for weights in self._parameters]
        self._factor, self._soap_steps = 1.0, 0
        self._matrices: list[list[_Matrix]] = []  # [parameter, matrix], and empty until it has started

    def start(self, factor: float) -> None:
        """From now on, its learning rate is `factor` times the one that is given. It may be called again."""
        self._factor = factor
        self._matrices = self._matrices or [[_Matrix(*shape) for shape in own] for own in self._shapes]

    def step(self, lr: float | None = None) -> Any:
        moving = [
            (weights, weights.grad.cpu().numpy().ravel(), matrices)
            for weights, matrices in zip(self._parameters, self._matrices, strict=False)
            if weights.grad is not None
        ]
        if not moving:
            return super().step(lr)
        self._soap_steps += 1
        unbias, renews_bases = math.sqrt(1 - BETAS[1] ** self._soap_steps), self._soap_steps % STEPS_PER_BASIS == 1
        rate = self._factor * (self._lr if lr is None else lr) * unbias / (1 - BETAS[0] ** self._soap_steps)
        norm = math.sqrt(sum(float(gradient @ gradient) for _, gradient, _ in moving))
        for weights, gradient, matrices in moving:
            flat, start, weights.grad = gradient * min(self._max_norm / (norm + 1e-6), 1.0), 0, None
            for matrix in matrices:
                part = flat[start : (start := start + matrix.mean.size)].reshape(matrix.mean.shape)
                part[:] = matrix.direction(part, renews_bases and math.isfinite(norm), self._epsilon * unbias)
            weights.detach().sub_(torch.from_numpy(flat).view(weights.shape).to(weights.device), alpha=rate)
        return norm

    def _arrays(self) -> list[np.ndarray]:
        return [array for own in self._matrices for matrix in own for array in vars(matrix).values()]

    def get_state(self) -> dict[str, Any]:
        if not self._matrices:
            return super().get_state()
        return super().get_state() | {
            "soap_steps": self._soap_steps,
            "soap_factor": self._factor,
            "soap": np.concatenate(self._arrays(), None),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self._matrices, self._soap_steps, start = [], int(state.get("soap_steps", 0)), 0
        if "soap" in state:
            self.start(float(state["soap_factor"]))
        for array in self._arrays():
            array[:] = state["soap"][start : (start := start + array.size)].reshape(array.shape)
