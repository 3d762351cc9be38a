"""A GRU after a feed-forward network."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from rllib_novelty.networks import gru
from rllib_novelty.networks.mlp import initialise


class Sequences(NamedTuple):
    inputs: torch.Tensor  # [row, size]: of the distinct observations
    rows: np.ndarray  # [time, env]
    first: np.ndarray  # [time, env]: the state is zeroed before this step
    start: np.ndarray  # [env, hidden]: the state carried in from the batch before


class Recurrent(nn.Module):
    """`body`'s outputs are the GRU's input projection, so all that precedes the recurrence runs once for a row."""

    def __init__(
        self,
        body: nn.Module,
        hidden: int,
        outputs: int,
        *,
        head_gain: float,
        layer_norm: bool,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self.body = body
        self.loop = initialise(nn.Linear(hidden, 3 * hidden), 1.0, rng)
        self.head = initialise(nn.Linear(hidden, outputs), head_gain, rng)
        self.norm = nn.LayerNorm(hidden) if layer_norm else nn.Identity()
        self.uses_kernels = True  # where it is on the CPU

    def step(self, projected: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        """The next state, as in `torch.nn.GRUCell`. `gru.forward` is its compiled twin."""
        (in_reset, in_keep, in_new), (reset, keep, new) = projected.chunk(3, -1), self.loop(state).chunk(3, -1)
        candidate = torch.tanh(in_new + torch.sigmoid(in_reset + reset) * new)
        return torch.lerp(candidate, state, torch.sigmoid(in_keep + keep))

    def read(self, states: torch.Tensor) -> torch.Tensor:
        return self.head(self.norm(states))

    def unroll(self, projected: torch.Tensor, first: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        """The states [time, env, hidden] after each of `projected` [time, env, 3 hidden], in plain torch."""
        states = []
        for now, opens in zip(projected, first, strict=True):
            states.append(state := self.step(now, state * ~opens[:, None]))
        return torch.stack(states)

    def states(self, projected: torch.Tensor, sequences: Sequences) -> torch.Tensor:
        """`unroll`, from the body's outputs for each row."""
        if projected.is_cpu and self.uses_kernels:
            return _Compiled.apply(projected.contiguous(), self.loop.weight, self.loop.bias, sequences)
        rows, first, start = (torch.tensor(array, device=projected.device) for array in sequences[1:])
        return self.unroll(projected[rows], first, start)

    def forward(self, sequences: Sequences) -> torch.Tensor:
        """Outputs [time * env, out]. Gradients flow through the whole batch, as far as an episode's start."""
        return self.read(self.states(self.body(sequences.inputs), sequences)).flatten(0, 1)

    def frozen(self) -> tuple:
        """All but the body, as the weights are now, in the form that `gru.act` takes."""
        weight, bias, normalise = self.head.weight, self.head.bias, isinstance(self.norm, nn.LayerNorm)
        if isinstance(self.norm, nn.LayerNorm):
            weight, bias = weight * self.norm.weight, self.head(self.norm.bias)
        arrays = self.loop.weight.T, self.loop.bias, torch.cat([weight.T, bias[None]])
        return *(array.detach().numpy().copy() for array in arrays), normalise


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, projected: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, sequences: Sequences
    ) -> Any:
        ctx.arrays = (*(tensor.detach().numpy() for tensor in (projected, weight, bias)), *sequences[1:])
        ctx.states = gru.forward(*ctx.arrays)
        return torch.from_numpy(ctx.states)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple:
        d_arrays = gru.backward(*ctx.arrays, ctx.states, gradients[0].contiguous().numpy())
        return *map(torch.from_numpy, d_arrays), None
