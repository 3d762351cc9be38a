"""The ReLU networks of the learned estimators."""

import itertools
from typing import Any

import numpy as np
import torch
from torch import nn

from rllib_novelty.models.mlp import orthogonal

HIDDEN, RELU_GAIN = 64, 2**0.5


class ReluNetwork(nn.Module):
    """`depth` hidden layers, with orthogonal weights and zero biases. No gradient flows back to its inputs."""

    def __init__(
        self, inputs: int, depth: int, outputs: int, rng: np.random.Generator, head_gain: float = RELU_GAIN
    ) -> None:
        super().__init__()
        self.sizes = inputs, *[HIDDEN] * depth, outputs
        layers = [
            np.pad(orthogonal(rng, above, below, gain), ((0, 0), (0, 1))).ravel()
            for (below, above), gain in zip(
                itertools.pairwise(self.sizes), [RELU_GAIN] * depth + [head_gain], strict=True
            )
        ]
        self.flat = nn.Parameter(torch.from_numpy(np.concatenate(layers)))  # each layer [out, in + 1], bias last

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        for depth, layer in enumerate(self.layers(self.flat)):
            rows = nn.functional.linear(rows.relu() if depth else rows, layer[:, :-1], layer[:, -1])
        return rows

    def layers(self, flat: Any) -> list[Any]:
        """Views of a tensor or an array like `self.flat`."""
        layers, start = [], 0
        for below, above in itertools.pairwise(self.sizes):
            layers.append(flat[start : (start := start + above * (below + 1))].reshape(above, below + 1))
        return layers
