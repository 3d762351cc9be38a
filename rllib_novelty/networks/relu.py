"""The ReLU networks of the learned estimators, compiled in the same blocks as the policy's. `plain` is the twin."""

import itertools
from typing import Any

import numpy as np
import torch
from torch import nn

from rllib_novelty.networks.kernels import BLOCK, F, from_block, kernel, store, store_head, to_blocks
from rllib_novelty.networks.mlp import orthogonal
from rllib_novelty.networks.products import add_dots, aligned, multiply, whole_tiles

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

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return _Compiled.apply(self.flat, to_blocks(rows.contiguous().numpy(), 1), len(rows), self._sizes[-1])

    def plain(self, rows: torch.Tensor) -> torch.Tensor:
        shapes = [(above, below + 1) for below, above in itertools.pairwise(self._sizes)]
        for depth, (part, shape) in enumerate(
            zip(self.flat.split([a * b for a, b in shapes]), shapes, strict=True)
        ):
            layer = part.view(shape)
            rows = nn.functional.linear(rows.relu() if depth else rows, layer[:, :-1], layer[:, -1])
        return rows


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, flat: torch.Tensor, inputs: np.ndarray, num_rows: int, size: int) -> torch.Tensor:
        outputs, units = _forward(flat.detach().numpy(), inputs, num_rows, size)
        ctx.kept = flat.detach().numpy(), inputs, units
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple:
        return torch.from_numpy(_backward(*ctx.kept, gradients[0].contiguous().numpy())), None, None, None


@kernel
def _split(flat: np.ndarray, below: int, outputs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Views of the first layer, the middle ones and the last."""
    start, stop = HIDDEN * below, len(flat) - outputs * (HIDDEN + 1)
    middle = flat[start:stop].reshape((stop - start) // (HIDDEN * (HIDDEN + 1)), HIDDEN, HIDDEN + 1)
    return flat[:start].reshape(HIDDEN, below), middle, flat[stop:].reshape(outputs, HIDDEN + 1)


@kernel
def _gate(units: np.ndarray, passed: np.ndarray) -> None:
    """Zero `passed` where `units` are not positive."""
    for unit in range(HIDDEN):
        for row in range(BLOCK):
            passed[unit, row] = F(0) if units[unit, row] <= 0 else passed[unit, row]


@kernel
def _forward(flat: np.ndarray, inputs: np.ndarray, num_rows: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    first, middle, last = _split(flat, inputs.shape[1], size)
    units = aligned((len(inputs), len(middle) + 1, HIDDEN + 1, BLOCK))
    outputs, top = np.empty((num_rows, size), F), aligned((size, BLOCK))
    for block in range(len(inputs)):
        below = inputs[block]
        for depth in range(len(middle) + 1):
            above = units[block, depth]
            multiply(middle[depth - 1] if depth else first, below, above[:HIDDEN])
            for unit in range(HIDDEN):
                for row in range(BLOCK):
                    above[unit, row] = F(0) if above[unit, row] < 0 else above[unit, row]
            above[HIDDEN], below = 1, above
        multiply(last, below, top)
        from_block(top, outputs[block * BLOCK :])
    return outputs, units


@kernel
def _backward(flat: np.ndarray, inputs: np.ndarray, units: np.ndarray, d_outputs: np.ndarray) -> np.ndarray:
    d_flat, d_top, d_units = np.empty_like(flat), to_blocks(d_outputs, 0), aligned((2, HIDDEN, BLOCK))
    _, middle, last = _split(flat, inputs.shape[1], d_outputs.shape[1])
    d_first, d_middle, d_last = _split(d_flat, inputs.shape[1], d_outputs.shape[1])
    first_sum, last_sum = whole_tiles(inputs.shape[1], HIDDEN), whole_tiles(len(last), HIDDEN)
    middle_sums = [whole_tiles(HIDDEN + 1, HIDDEN) for _ in range(len(middle))]
    for block in range(len(inputs)):
        gradient, layer = d_top[block], last
        add_dots(gradient, units[block, -1, :HIDDEN], last_sum)
        for depth in range(len(middle), -1, -1):
            multiply(layer.T, gradient, d_units[depth % 2])  # the bias's row is past the product's last
            gradient = d_units[depth % 2]
            _gate(units[block, depth], gradient)
            if depth:
                layer = middle[depth - 1]
                add_dots(units[block, depth - 1], gradient, middle_sums[depth - 1])
        add_dots(inputs[block], gradient, first_sum)
    store(first_sum.T, d_first)
    for depth in range(len(middle)):
        store(middle_sums[depth].T, d_middle[depth])
    store_head(last_sum, d_outputs, d_last)
    return d_flat
