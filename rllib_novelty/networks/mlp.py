"""Twice (linear, tanh, LayerNorm), then a linear head."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from novelty_envs.batched import Description
from rllib_novelty.networks import kernels

TANH_GAIN = 5 / 3
MASKED = np.float32(-1e9)  # as a logit: its probability is exactly 0, and `p * log p` stays finite


class Encoding(NamedTuple):
    """How observations become a network's inputs: see `kernels.encode`."""

    scale: np.ndarray
    shift: np.ndarray
    positions: np.ndarray

    @classmethod
    def of(cls, env: Description, sines: bool) -> "Encoding":
        return cls(env.scale, env.shift, np.array(env.positions if sines else (), np.int64))

    @property
    def size(self) -> int:
        return len(self.scale) + 6 * len(self.positions)

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        inputs = np.empty((len(observations), self.size), np.float32)
        kernels.encode(np.ascontiguousarray(observations, np.float32), *self, inputs)
        return inputs


class Inputs:
    """Encoded rows, laid out once for the many passes of an update."""

    def __init__(self, rows: np.ndarray, device: torch.device) -> None:
        self.rows = torch.from_numpy(rows).to(device)
        self.blocks = kernels.to_blocks(rows, 1) if device.type == "cpu" else None

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs(self.rows.cpu().numpy()[rows], self.rows.device)


class Pass(NamedTuple):
    outputs: np.ndarray  # [row, out]
    backward: Callable[[np.ndarray], None]  # takes the outputs' gradient, and leaves the weights' in their `grad`


def autograd_pass(outputs: torch.Tensor) -> Pass:
    return Pass(
        outputs.detach().cpu().numpy(), lambda gradient: outputs.backward(torch.from_numpy(gradient).to(outputs))
    )


def masked(logits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Both are [row, action], but `masks` has no columns where a task has none."""
    return np.where(masks, logits, MASKED) if masks.size else logits


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Of [row, action], returned as [action, row], along which NumPy vectorises."""
    shifted = np.ascontiguousarray(logits.T)
    shifted = shifted - shifted.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))


def orthogonal(rng: np.random.Generator, rows: int, columns: int, gain: float) -> np.ndarray:
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= gain * np.sign(np.diag(r))
    return (q if rows >= columns else q.T).astype(np.float32)


class Mlp(nn.Module):
    """All weights lie in one vector, in the order of `kernels.split`, so an optimiser step is a few operators."""

    def __init__(
        self,
        inputs: int,
        hidden: int,
        outputs: int,
        *,
        head_gain: float,
        layer_norm: bool,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self.sizes, self.layer_norm = (inputs, hidden, outputs), layer_norm
        self._shapes = [(hidden, inputs + 1), (hidden, hidden + 1), (outputs, hidden + 1), (2, 2, hidden)]
        flat = np.zeros(sum(np.prod(shape) for shape in self._shapes), np.float32)
        *layers, norms = kernels.split(flat, *self.sizes)
        for layer, gain in zip(layers, (TANH_GAIN, TANH_GAIN, head_gain), strict=True):
            layer[:, :-1] = orthogonal(rng, len(layer), layer.shape[1] - 1, gain)
        norms[:, 0] = 1
        self.flat = nn.Parameter(torch.from_numpy(flat))

    def forward(self, inputs: Inputs) -> Pass:
        """On the CPU this goes around autograd, whose bookkeeping would add half as much again."""
        if inputs.blocks is None:
            return autograd_pass(self.plain(inputs.rows))
        weights = self.flat.detach().numpy()
        layers = kernels.fold(weights, *self.sizes, self.layer_norm)
        outputs, *kept = kernels.forward(layers, inputs.blocks, len(inputs.rows), self.layer_norm)

        def backward(gradient: np.ndarray) -> None:
            d_flat = kernels.backward(weights, layers, inputs.blocks, *kept, gradient, self.layer_norm)
            self.flat.grad = torch.from_numpy(d_flat)

        return Pass(outputs, backward)

    def plain(self, rows: torch.Tensor) -> torch.Tensor:
        """The same function in torch's own operators, for any device."""
        parts = self.flat.split([int(np.prod(shape)) for shape in self._shapes])
        *layers, head, norms = (part.view(shape) for part, shape in zip(parts, self._shapes, strict=True))
        for layer, (gain, shift) in zip(layers, norms, strict=True):
            rows = torch.tanh(nn.functional.linear(rows, layer[:, :-1], layer[:, -1]))
            if self.layer_norm:
                rows = nn.functional.layer_norm(rows, gain.shape, gain, shift, kernels.EPSILON)
        return nn.functional.linear(rows, head[:, :-1], head[:, -1])

    def frozen(self, encoding: Encoding) -> tuple:
        """The weights as they are now, in the form that `kernels.evaluate` takes."""
        layers = kernels.fold(self.flat.detach().cpu().numpy(), *self.sizes, self.layer_norm)
        return *(np.ascontiguousarray(layer.T) for layer in layers), self.layer_norm, *encoding
