"""A GRU after a feed-forward network."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from rllib_novelty.networks.blocks import aligned
from rllib_novelty.networks.gru import Gru
from rllib_novelty.networks.mlp import initialise
from rllib_novelty.networks.passes import Pass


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
        """The next state, as in `torch.nn.GRUCell`."""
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

    def run(self, projected: torch.Tensor, sequences: Sequences) -> tuple[torch.Tensor, torch.Tensor]:
        """The outputs and the states [time, env, ...], from the body's outputs for each row."""
        if not self.has_kernels:
            rows, first, start = (torch.tensor(array, device=projected.device) for array in sequences[1:])
            return self.read(states := self.unroll(projected[rows], first, start)), states
        head, bias = self._folded_head()
        arguments = projected.contiguous(), self.loop.weight, self.loop.bias, head
        outputs, states = _Compiled.apply(*arguments, self._normalises, sequences[1:], torch.is_grad_enabled())
        return outputs + bias, states

    def forward(self, sequences: Sequences) -> torch.Tensor:
        """Outputs [time * env, out]. Gradients flow through the whole batch, as far as an episode's start."""
        return self.run(self.body(sequences.inputs), sequences)[0].flatten(0, 1)

    # The faster route.

    @property
    def has_kernels(self) -> bool:
        return self.uses_kernels and self.head.weight.is_cpu

    @property
    def _normalises(self) -> bool:
        return isinstance(self.norm, nn.LayerNorm)

    def _folded_head(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Its weight and bias, with LayerNorm's gain and shift taken in."""
        if isinstance(self.norm, nn.LayerNorm):
            return self.head.weight * self.norm.weight, self.head(self.norm.bias)
        return self.head.weight, self.head.bias

    def compiled_pass(self, sequences: Sequences) -> Pass:
        """For the compiled losses."""
        outputs = self(sequences)
        return Pass(outputs.detach().numpy(), lambda gradient: outputs.backward(torch.from_numpy(gradient)))

    def frozen(self) -> tuple[Gru, np.ndarray]:
        """All but the body, as the weights are now, and the bias that the outputs still need."""
        weight, bias, head, head_bias = (
            tensor.detach().numpy().copy() for tensor in (self.loop.weight, self.loop.bias, *self._folded_head())
        )
        return Gru(weight, bias, head, self._normalises), head_bias


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[torch.Tensor, torch.Tensor]:
        projected, weight, bias, head = (tensor.detach().numpy() for tensor in arguments[:4])
        normalise, steps, wants_gradient = arguments[4:]
        (length, num_envs), gru = steps[0].shape, Gru(weight, bias, head, normalise)
        states, outputs = aligned(length, num_envs, head.shape[1]), aligned(length, num_envs, len(head))
        gates = gru.room_for_gates(length if wants_gradient else 1, num_envs)
        ctx.gru, ctx.kept = gru, (projected, steps, states, gates)
        gru.run(projected, steps, states, gates, outputs)
        ctx.mark_non_differentiable(given := torch.from_numpy(states))
        ctx.set_materialize_grads(False)
        return torch.from_numpy(outputs), given

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple:
        d_arrays = ctx.gru.gradients(*ctx.kept, gradients[0].contiguous().numpy())
        del ctx.kept
        return *map(torch.from_numpy, d_arrays), None, None, None
