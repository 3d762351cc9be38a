"""The built-in network: layers of (linear, tanh, LayerNorm), then a linear head."""

import itertools
import math
from typing import Any

import numpy as np
import torch
from torch import nn

TANH_GAIN = 5 / 3
NORM_EPSILON = 1e-5
LEAST_DEVIATION = 0.05  # so that an input which has hardly moved does not swamp the others once it does


def orthogonal(rng: np.random.Generator, rows: int, columns: int, gain: float) -> np.ndarray:
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= gain * np.sign(np.diag(r))
    return (q if rows >= columns else q.T).astype(np.float32)


def initialise(layer: Any, gain: float, rng: np.random.Generator) -> Any:
    """Gives a linear or convolutional layer orthogonal weights and a bias of zero, and returns it."""
    weights = orthogonal(rng, len(layer.weight), layer.weight[0].numel(), gain)
    layer.weight.data.copy_(torch.from_numpy(weights).reshape(layer.weight.shape))
    nn.init.zeros_(layer.bias)
    return layer


class InputStatistics(nn.Module):
    """`model.standardise`: the running mean and variance of a network's inputs, over all batches so far.

    They are kept with the weights, and so reach the sampler, evaluations and `play`.
    """

    batches: torch.Tensor
    mean: torch.Tensor
    variance: torch.Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("batches", torch.zeros(1))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))

    @property
    def factor(self) -> torch.Tensor:
        return self.variance.sqrt().clamp(min=LEAST_DEVIATION).reciprocal()

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return (rows - self.mean) * self.factor

    def add(self, rows: np.ndarray) -> None:
        """Takes in one batch's inputs [n, size]."""
        mean, variance = (
            torch.from_numpy(moment(rows, axis=0)).to(self.mean.device) for moment in (np.mean, np.var)
        )
        self.batches.add_(1)
        share, shift = 1 / self.batches, mean - self.mean
        self.variance.copy_((1 - share) * (self.variance + share * shift**2) + share * variance)
        self.mean.add_(share * shift)


class Mlp(nn.Module):
    """All weights lie in one vector, in the order of `_parts`, so an optimiser step is a few operators."""

    def __init__(
        self,
        inputs: int,
        hidden: int,
        outputs: int,
        *,
        head_gain: float,
        layer_norm: bool,
        rng: np.random.Generator,
        depth: int = 2,
        standardise: bool = False,
    ) -> None:
        super().__init__()
        self.sizes, self.layer_norm, self.depth = (inputs, hidden, outputs), layer_norm, depth
        widths = inputs, *[hidden] * depth, outputs
        self.shapes = [*((above, below + 1) for below, above in itertools.pairwise(widths)), (depth, 2, hidden)]
        self.flat = nn.Parameter(torch.zeros(sum(map(math.prod, self.shapes))))
        *layers, norms = (part.numpy() for part in self._parts(self.flat.detach()))
        for layer, gain in zip(layers, [TANH_GAIN] * depth + [head_gain], strict=True):
            layer[:, :-1] = orthogonal(rng, len(layer), layer.shape[1] - 1, gain)
        norms[:, 0] = 1
        self.statistics = InputStatistics(inputs) if standardise else None

    def _parts(self, flat: torch.Tensor) -> list[torch.Tensor]:
        """Views of each layer [out, in + 1], bias last, then of LayerNorm [layer, gain or shift, hidden]."""
        parts = flat.split([math.prod(shape) for shape in self.shapes])
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    @property
    def head(self) -> torch.Tensor:
        """A view of the last layer."""
        return self._parts(self.flat.detach())[-2]

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        *layers, head, norms = self._parts(self.flat)
        rows = self.statistics(rows) if self.statistics else rows
        for layer, (gain, shift) in zip(layers, norms, strict=True):
            rows = torch.tanh(nn.functional.linear(rows, layer[:, :-1], layer[:, -1]))
            if self.layer_norm:
                rows = nn.functional.layer_norm(rows, gain.shape, gain, shift, NORM_EPSILON)
        return nn.functional.linear(rows, head[:, :-1], head[:, -1])
