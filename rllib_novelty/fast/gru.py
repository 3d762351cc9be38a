"""The GRU's pass over a batch and its step in sampling, by the kernels of `gru_steps.py`, or on a GPU by cuDNN."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from rllib_novelty.fast.blocks import aligned
from rllib_novelty.fast.gru_steps import Cell
from rllib_novelty.models.recurrent import Gru


def _folded_head(network: Gru) -> tuple[torch.Tensor, torch.Tensor]:
    """Its weight and bias, with LayerNorm's gain and shift taken in."""
    if isinstance(network.norm, nn.LayerNorm):
        return network.head.weight * network.norm.weight, network.head(network.norm.bias)
    return network.head.weight, network.head.bias


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[torch.Tensor, torch.Tensor]:
        projected, weight, bias, head = (tensor.detach().numpy() for tensor in arguments[:4])
        normalise, steps, wants_gradient = arguments[4:]
        (length, num_envs), gru = steps[0].shape, Cell(weight, bias, head, normalise)
        states, outputs = aligned(length, num_envs, head.shape[1]), aligned(length, num_envs, len(head))
        gates = gru.room_for_gates(length if wants_gradient else 1, num_envs)
        ctx.gru, ctx.kept = gru, (projected, steps, states, gates)
        gru.run(projected, steps, states, gates, outputs)
        ctx.set_materialize_grads(False)
        ctx.output_shape = outputs.shape
        return torch.from_numpy(outputs), torch.from_numpy(states)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple:
        d_outputs, d_states = (
            torch.zeros(shape) if gradient is None else gradient.contiguous()
            for gradient, shape in zip(gradients, (ctx.output_shape, (0, 0, 0)), strict=True)
        )
        d_arrays = ctx.gru.gradients(*ctx.kept, d_outputs.numpy(), d_states.numpy())
        del ctx.kept
        return *map(torch.from_numpy, d_arrays), None, None, None


def _by_cudnn(network: Gru, projected: torch.Tensor, sequences: tuple) -> tuple[torch.Tensor, torch.Tensor]:
    """For columns in which no episode opens midway. cuDNN's input layer is the identity, since ours has run."""
    rows, first, start = (torch.tensor(array, device=projected.device) for array in sequences)
    size = projected.shape[1]
    weights = torch.eye(size).to(projected), network.loop.weight, projected.new_zeros(size), network.loop.bias
    with warnings.catch_warnings(action="ignore"):  # that it copies the weights into one block
        state = (start * ~first[0, :, None])[None]
        states, _ = torch.gru(projected[rows], state, weights, True, 1, 0.0, torch.is_grad_enabled(), False, False)
    return network.read(states), states


def recur(network: Gru, projected: torch.Tensor, sequences: tuple) -> tuple[torch.Tensor, torch.Tensor] | None:
    """The outputs and the states [time, column, ...] for `Grouped.sequences`, or None if it cannot serve them."""
    if not projected.is_cpu:
        return (
            _by_cudnn(network, projected, sequences) if projected.is_cuda and not sequences[1][1:].any() else None
        )
    head, bias = _folded_head(network)
    tensors = projected.contiguous(), network.loop.weight, network.loop.bias, head
    normalise = isinstance(network.norm, nn.LayerNorm)
    outputs, states = _Compiled.apply(*tensors, normalise, sequences, torch.is_grad_enabled())
    return outputs + bias, states


def stepper(network: Gru, num_envs: int) -> Callable[..., None]:
    tensors = network.loop.weight, network.loop.bias, *_folded_head(network)
    weight, bias, head, head_bias = (tensor.detach().numpy().copy() for tensor in tensors)
    gru = Cell(weight, bias, head, isinstance(network.norm, nn.LayerNorm))
    gates = gru.room_for_gates(1, num_envs)

    def step(
        projected: np.ndarray, rows: np.ndarray, first: np.ndarray, states: np.ndarray, outputs: np.ndarray
    ) -> None:
        gru.run(projected, (rows[None], first[None], states), states[None], gates, outputs[None])
        outputs += head_bias

    return step
