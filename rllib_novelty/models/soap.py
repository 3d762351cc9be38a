"""SOAP (Vyas et al., 2024): Adam, in the eigenbases of the covariances of each weight matrix's gradient.

Adam scales each weight's step by itself, and so is slow wherever inputs or units are correlated. In those bases
they are not. For a gradient G, the bases L and R are the eigenvectors of the moving averages of G G' and G' G:

    step = L (L' mean(G) R / sqrt(mean((L' G R) ** 2))) R'
"""

import math
from typing import Any

import torch
from torch import nn

from rllib_novelty.models.adam import Adam
from rllib_novelty.models.mlp import Mlp

BETAS = 0.9, 0.99  # of the mean, and of the squares and the covariances
STEPS_PER_BASIS = 20
LARGEST_SIDE = 256  # a longer side of a matrix keeps its own axes, since eigenvectors cost the cube of its length


class _Matrix:
    """What SOAP keeps for one. A side's covariance and basis are empty if it is too long."""

    def __init__(self, like: torch.Tensor) -> None:
        sides = [side * (side <= LARGEST_SIDE) for side in like.shape]
        self.mean, self.square = torch.zeros_like(like), torch.zeros_like(like)
        self.left_covariance, self.right_covariance = (like.new_zeros(side, side) for side in sides)
        self.left, self.right = (like.new_zeros(side, side) for side in sides)

    def direction(self, gradient: torch.Tensor, renews_bases: bool, epsilon: float) -> torch.Tensor:
        """Takes in a gradient. The result lacks Adam's correction for the bias of its moving averages."""
        for covariance, basis, own in (
            (self.left_covariance, self.left, gradient),
            (self.right_covariance, self.right, gradient.T),
        ):
            if len(basis):
                covariance.addmm_(own, own.T, beta=BETAS[1], alpha=1 - BETAS[1])
                if renews_bases:
                    basis.copy_(torch.linalg.eigh(covariance.double())[1])
        self.mean.lerp_(gradient, 1 - BETAS[0])
        self.square.lerp_(_turned(self.left.T, gradient, self.right).square(), 1 - BETAS[1])
        scaled = _turned(self.left.T, self.mean, self.right) / self.square.sqrt().add_(epsilon)
        return _turned(self.left, scaled, self.right.T)


def _turned(left: torch.Tensor, matrix: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    matrix = left @ matrix if len(left) else matrix
    return matrix @ right if len(right) else matrix


class Soap(Adam):
    """It is Adam until `start` is called.

    From then on its learning rate is `factor` times the one that is given.
    """

    def __init__(self, network: nn.Module, factor: float, epsilon: float, max_norm: float) -> None:
        super().__init__(network.parameters(), 0.0, epsilon, max_norm)
        self._factor, self._soap_steps = factor, 0
        self._mlps: dict[torch.Tensor, Mlp] = {
            module.flat: module for module in network.modules() if isinstance(module, Mlp)
        }
        self._matrices: list[list[_Matrix]] = []  # [parameter, matrix]

    def _as_matrices(self, parameter: torch.Tensor, values: torch.Tensor) -> list[torch.Tensor]:
        """Views of `values`, which have the shape of that parameter. The built-in network's has all its layers."""
        if parameter in self._mlps:
            return [part.view(-1, part.shape[-1]) for part in self._mlps[parameter]._parts(values)]
        return [values.view(len(values) if values.dim() > 1 else 1, -1)]

    def start(self) -> None:
        if not self._matrices:
            self._matrices = [list(map(_Matrix, self._as_matrices(own, own.detach()))) for own in self._parameters]

    @torch.no_grad()
    def step(self, lr: float | None = None) -> Any:
        of_each = zip(self._parameters, self._matrices, strict=False)  # empty until it has started
        if not (moving := [(own, own.grad, matrices) for own, matrices in of_each if own.grad is not None]):
            return super().step(lr)
        self._soap_steps += 1
        unbias = math.sqrt(1 - BETAS[1] ** self._soap_steps)
        rate = self._factor * (self._lr if lr is None else lr) * unbias / (1 - BETAS[0] ** self._soap_steps)
        norm = torch.stack([gradient.norm() for _, gradient, _ in moving]).norm()
        clipping, renews_bases = (
            (self._max_norm / (norm + 1e-6)).clamp(max=1.0),
            self._soap_steps % STEPS_PER_BASIS == 1,
        )
        for own, whole, matrices in moving:
            gradients, own.grad = self._as_matrices(own, (clipping * whole).contiguous()), None
            for weights, gradient, matrix in zip(self._as_matrices(own, own), gradients, matrices, strict=True):
                weights.sub_(matrix.direction(gradient, renews_bases, self._epsilon * unbias), alpha=rate)
        return norm

    def _tensors(self) -> list[torch.Tensor]:
        return [tensor for own in self._matrices for matrix in own for tensor in vars(matrix).values()]

    def get_state(self) -> dict[str, Any]:
        if not self._matrices:
            return super().get_state()
        flat = torch.cat([tensor.flatten() for tensor in self._tensors()]).cpu().numpy()
        return super().get_state() | {"soap_steps": self._soap_steps, "soap": flat}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self._matrices, self._soap_steps = [], int(state.get("soap_steps", 0))
        if "soap" in state:
            self.start()
            stored = torch.tensor(state["soap"]).split([tensor.numel() for tensor in self._tensors()])
            for tensor, part in zip(self._tensors(), stored, strict=True):
                tensor.copy_(part.view_as(tensor))
