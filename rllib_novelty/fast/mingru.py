"""A minimal GRU's pass over a batch and its step in sampling, compiled."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from rllib_novelty.fast.blocks import Blocks, aligned
from rllib_novelty.fast.layers import F, kernel, sigmoid
from rllib_novelty.fast.mlp import compiled_of, evaluator
from rllib_novelty.models.inputs import Encoding
from rllib_novelty.models.recurrent import MinGru


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[torch.Tensor, torch.Tensor]:
        projected, flat, leaning = (tensor.detach().numpy() for tensor in arguments[:3])
        top, (rows, first, start), with_gradient = arguments[3:]
        states = aligned(len(rows), *start.shape)
        _forward(projected, leaning, rows, first, start, states)
        outputs, ctx.gradient_of = top.run(flat, Blocks(states.reshape(rows.size, -1)), with_gradient)
        ctx.kept = projected, leaning, rows, first, states
        ctx.set_materialize_grads(False)
        ctx.output_shape = outputs.shape
        return torch.from_numpy(outputs.reshape(*rows.shape, -1)), torch.from_numpy(states)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple:
        projected, _, rows, _, states = ctx.kept
        d_projected, d_states = aligned(*projected.shape), aligned(*states.shape)
        d_outputs = torch.zeros(ctx.output_shape) if gradients[0] is None else gradients[0].flatten(0, 1)
        d_flat = ctx.gradient_of(d_outputs.contiguous().numpy(), d_states.reshape(rows.size, -1))
        if gradients[1] is not None:  # a loss has read the states too
            d_states += gradients[1].numpy()
        d_projected.fill(0)
        _backward(*ctx.kept, d_states, d_projected)
        del ctx.kept, ctx.gradient_of
        return torch.from_numpy(d_projected), torch.from_numpy(d_flat), *[None] * 4


def recur(network: MinGru, projected: torch.Tensor, sequences: tuple) -> tuple[torch.Tensor, torch.Tensor] | None:
    """As `gru.recur`."""
    if not (top := compiled_of(network.top)):
        return None
    tensors = projected.contiguous(), network.top.flat, network.leaning
    return _Compiled.apply(*tensors, top, sequences, torch.is_grad_enabled())


def stepper(network: MinGru, num_envs: int) -> Callable[..., None] | None:
    if not (top := compiled_of(network.top)):
        return None
    leaning, ones = network.leaning.numpy(), np.ones(network.top.sizes[0], F)
    as_they_are = Encoding(ones, 0 * ones, np.zeros(0, np.int64))
    read = evaluator(network.top, top, as_they_are, 0)

    def step(
        projected: np.ndarray, rows: np.ndarray, first: np.ndarray, states: np.ndarray, outputs: np.ndarray
    ) -> None:
        _forward(projected, leaning, rows[None], first[None], states.copy(), states[None])
        read(states, 0, num_envs, outputs)

    return step


@kernel
def _forward(
    projected: np.ndarray,
    leaning: np.ndarray,
    rows: np.ndarray,
    first: np.ndarray,
    start: np.ndarray,
    states: np.ndarray,
) -> None:
    """Writes `states` [time, env, hidden]."""
    half, hidden = np.uint64(len(leaning)), np.uint64(states.shape[2])
    for time in range(len(rows)):
        earlier = states[time - 1] if time else start
        for env in range(rows.shape[1]):
            row, opens = projected[np.uint64(rows[time, env])], first[time, env]
            for unit in range(half, hidden):
                states[time, env, unit] = row[unit]
            for unit in range(half):
                state = F(0) if opens else earlier[env, unit]
                states[time, env, unit] = state + sigmoid(row[hidden + unit] + leaning[unit]) * (row[unit] - state)


@kernel
def _backward(
    projected: np.ndarray,
    leaning: np.ndarray,
    rows: np.ndarray,
    first: np.ndarray,
    states: np.ndarray,
    d_states: np.ndarray,
    d_projected: np.ndarray,
) -> None:
    """Adds to `d_projected`. A step's `d_states` first gains what the next step has passed back.

    A gate's logit moves the state by `gate * (1 - gate) * (candidate - old)`, or `gate * (candidate - new)`.
    """
    half, hidden = np.uint64(len(leaning)), np.uint64(states.shape[2])
    for time in range(len(rows) - 1, -1, -1):
        for env in range(rows.shape[1]):
            number, d_state = np.uint64(rows[time, env]), d_states[time, env]
            row, d_row = projected[number], d_projected[number]
            if time + 1 < len(rows) and not first[time + 1, env]:
                for unit in range(half):
                    d_state[unit] += d_states[time + 1, env, unit]
            for unit in range(half, hidden):
                d_row[unit] += d_state[unit]
            for unit in range(half):
                taken = d_state[unit] * sigmoid(row[hidden + unit] + leaning[unit])
                d_row[unit] += taken
                d_row[hidden + unit] += taken * (row[unit] - states[time, env, unit])
                d_state[unit] -= taken
