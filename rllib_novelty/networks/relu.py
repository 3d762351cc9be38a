"""The ReLU networks of the learned estimators."""

import itertools

import numpy as np
import torch
from torch import nn

from rllib_novelty.networks.mlp import orthogonal

HIDDEN = 64


def relu_network(inputs: int, depth: int, outputs: int, rng: np.random.Generator) -> nn.Sequential:
    """`depth` hidden layers, with orthogonal weights of gain sqrt(2) and zero biases."""
    layers: list[nn.Module] = []
    for below, above in itertools.pairwise([inputs, *[HIDDEN] * depth, outputs]):
        linear = nn.Linear(below, above)
        linear.weight.data = torch.from_numpy(np.ascontiguousarray(orthogonal(rng, above, below, 2**0.5)))
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


class PairNetwork(nn.Module):
    """One hidden layer over two embeddings side by side.

    Its first layer is a sum of one term for each side, so it runs once for an embedding and not once for a pair.
    """

    def __init__(self, size: int, outputs: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.first, _, self.last = relu_network(2 * size, 1, outputs, rng)

    def sides(self, embeddings: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        left, right = self.first.weight.chunk(2, dim=1)
        return nn.functional.linear(embeddings, left, self.first.bias), nn.functional.linear(embeddings, right)

    def forward(self, embeddings: torch.Tensor, lefts: torch.Tensor, rights: torch.Tensor) -> torch.Tensor:
        left, right = self.sides(embeddings)
        return self.last(left.index_select(0, lefts).add_(right.index_select(0, rights)).relu_())
