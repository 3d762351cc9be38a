"""The ReLU networks of the learned estimators, compiled in the same blocks as the policy's. `plain` is the twin."""

import itertools
from typing import Any

import numpy as np
import torch
from torch import nn

from rllib_novelty.networks.blocks import BLOCK, Blocks, aligned, from_block, to_block
from rllib_novelty.networks.kernels import F, kernel
from rllib_novelty.networks.mlp import orthogonal
from rllib_novelty.networks.passes import Scratch
from rllib_novelty.networks.products import add_dots, multiply

HIDDEN, RELU_GAIN = 64, 2**0.5


class ReluNetwork(nn.Module):
    """`depth` hidden layers, with orthogonal weights and zero biases. No gradient flows back to its inputs."""

    def __init__(
        self, inputs: int, depth: int, outputs: int, rng: np.random.Generator, head_gain: float = RELU_GAIN
    ) -> None:
        super().__init__()
        self._sizes = inputs, *[HIDDEN] * depth, outputs
        layers = [
            np.pad(orthogonal(rng, above, below, gain), ((0, 0), (0, 1))).ravel()
            for (below, above), gain in zip(
                itertools.pairwise(self._sizes), [RELU_GAIN] * depth + [head_gain], strict=True
            )
        ]
        self.flat = nn.Parameter(torch.from_numpy(np.concatenate(layers)))  # each layer [out, in + 1], bias last
        self.scratch = Scratch.of(inputs, HIDDEN, outputs, depth)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return _Compiled.apply(self.flat, Blocks(rows.numpy()), self)

    def layers(self, flat: Any) -> list[Any]:
        """Views of a tensor or an array like `self.flat`."""
        layers, start = [], 0
        for below, above in itertools.pairwise(self._sizes):
            layers.append(flat[start : (start := start + above * (below + 1))].reshape(above, below + 1))
        return layers

    def plain(self, rows: torch.Tensor) -> torch.Tensor:
        for depth, layer in enumerate(self.layers(self.flat)):
            rows = nn.functional.linear(rows.relu() if depth else rows, layer[:, :-1], layer[:, -1])
        return rows


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, flat: torch.Tensor, inputs: Blocks, network: ReluNetwork) -> torch.Tensor:
        layers = tuple(network.layers(flat.data.numpy()))
        units = aligned(len(inputs.array), len(layers) - 1, HIDDEN + 1, BLOCK)
        ctx.network, ctx.kept = network, (layers, inputs.array, units)
        _forward(*ctx.kept, network.scratch.d_top, outputs := np.empty((inputs.num_rows, len(layers[-1])), F))
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple:
        network = ctx.network
        _backward(*ctx.kept, gradients[0].contiguous().numpy(), tuple(network.scratch))
        network.scratch.move_into(network.layers(d_flat := np.empty(len(network.flat), F)))
        return torch.from_numpy(d_flat), None, None


@kernel
def _forward(layers: tuple, inputs: np.ndarray, units: np.ndarray, top: np.ndarray, outputs: np.ndarray) -> None:
    """As `kernels.forward`."""
    for block in range(len(inputs)):
        below = inputs[block]
        for depth in range(len(layers) - 1):
            above = units[block, depth]
            multiply(layers[depth], below, above[:HIDDEN])
            for unit in range(HIDDEN):
                for row in range(BLOCK):
                    above[unit, row] = F(0) if above[unit, row] < 0 else above[unit, row]
            above[HIDDEN], below = 1, above
        multiply(layers[-1], below, top)
        from_block(top, outputs, block * BLOCK)


@kernel
def _backward(layers: tuple, inputs: np.ndarray, units: np.ndarray, d_outputs: np.ndarray, scratch: tuple) -> None:
    """As `kernels.backward`."""
    sums, d_head_bias, d_top, d_units, room = scratch
    for block in range(len(inputs)):
        to_block(d_outputs, block * BLOCK, d_top, d_head_bias)
        add_dots(d_top, units[block, -1][:HIDDEN], sums[-1], room)
        gradient = d_top
        for depth in range(len(layers) - 2, -1, -1):
            multiply(layers[depth + 1].T, gradient, d_units[depth % 2])
            gradient, own = d_units[depth % 2], units[block, depth]
            for unit in range(HIDDEN):
                for row in range(BLOCK):
                    gradient[unit, row] = F(0) if own[unit, row] <= 0 else gradient[unit, row]
            add_dots(units[block, depth - 1] if depth else inputs[block], gradient, sums[depth], room)
