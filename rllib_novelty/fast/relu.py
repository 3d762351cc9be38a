"""The estimators' ReLU networks, compiled, in the same blocks as the policy's."""

from typing import Any

import numpy as np
import torch

from rllib_novelty.fast.blocks import BLOCK, Blocks, aligned
from rllib_novelty.fast.layers import F, kernel
from rllib_novelty.fast.mlp import Scratch
from rllib_novelty.fast.products import add_dots, from_block, multiply, to_block
from rllib_novelty.models.relu import HIDDEN


def forward(network: Any, rows: torch.Tensor, reference: Any) -> torch.Tensor:
    if not hasattr(network, "scratch"):
        network.scratch = Scratch.of(rows.shape[1], HIDDEN, network.sizes[-1], len(network.sizes) - 2)
    return _Compiled.apply(network.flat, Blocks(rows.numpy()), network)


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, flat: torch.Tensor, inputs: Blocks, network: Any) -> torch.Tensor:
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
    """As `layers.forward`."""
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
    """As `layers.backward`."""
    sums, d_head_bias, d_top, d_units, room = scratch
    for block in range(len(inputs)):
        to_block(d_outputs, block * BLOCK, d_top, d_head_bias)
        add_dots(d_top, units[block, -1][:HIDDEN], sums[-1], room)
        gradient = d_top
        for depth in range(len(layers) - 2, -1, -1):
            multiply(layers[depth + 1].T, gradient, d_units[depth % 2])
            gradient, activations = d_units[depth % 2], units[block, depth]
            for unit in range(HIDDEN):
                for row in range(BLOCK):
                    gradient[unit, row] = F(0) if activations[unit, row] <= 0 else gradient[unit, row]
            add_dots(units[block, depth - 1] if depth else inputs[block], gradient, sums[depth], room)
