"""A GRU after the two-layer network."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from rllib_novelty.networks import gru
from rllib_novelty.networks.mlp import Inputs, Mlp, Pass, autograd_pass, orthogonal


class Sequences(NamedTuple):
    inputs: Inputs  # of the distinct observations
    rows: np.ndarray  # [time, env]
    first: np.ndarray  # [time, env]: the state is zeroed before this step
    start: np.ndarray  # [env, hidden]: the state carried in from the batch before


class Recurrent(nn.Module):
    """`body`'s head is the GRU's input projection, so all that precedes the recurrence runs once for a row."""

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
        self.body = Mlp(inputs, hidden, 3 * hidden, head_gain=1.0, layer_norm=layer_norm, rng=rng)
        self.loop, self.head = nn.Linear(hidden, 3 * hidden), nn.Linear(hidden, outputs)
        self.norm = nn.LayerNorm(hidden) if layer_norm else nn.Identity()
        for layer, gain in ((self.loop, 1.0), (self.head, head_gain)):
            layer.weight.data.copy_(torch.from_numpy(orthogonal(rng, layer.out_features, hidden, gain)))
            nn.init.zeros_(layer.bias)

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
        if sequences.inputs.blocks is not None:
            return _Compiled.apply(projected, self.loop.weight, self.loop.bias, sequences)
        rows, first, start = (torch.tensor(array, device=projected.device) for array in sequences[1:])
        return self.unroll(projected[rows], first, start)

    def project(self, inputs: Inputs) -> tuple[torch.Tensor, Pass]:
        body = self.body(inputs)
        return torch.from_numpy(body.outputs).to(inputs.rows.device), body

    def forward(self, sequences: Sequences) -> Pass:
        """Outputs [time * env, out]. Gradients flow through the whole batch, as far as an episode's start."""
        projected, body = self.project(sequences.inputs)
        top = autograd_pass(self.read(self.states(projected.requires_grad_(), sequences)).flatten(0, 1))

        def backward(gradient: np.ndarray) -> None:
            top.backward(gradient)
            assert projected.grad is not None
            body.backward(projected.grad.cpu().numpy())

        return Pass(top.outputs, backward)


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
