"""The twins of the GRU's pass over a batch, and of its step in sampling."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from rllib_novelty.kernels.blocks import aligned
from rllib_novelty.kernels.gru_steps import Cell
from rllib_novelty.networks.recurrent import Gru, Sequences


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


def recur(network: Gru, projected: torch.Tensor, sequences: Sequences) -> tuple[torch.Tensor, torch.Tensor]:
    if not projected.is_cpu:
        return NotImplemented
    head, bias = _folded_head(network)
    tensors = projected.contiguous(), network.loop.weight, network.loop.bias, head
    normalise = isinstance(network.norm, nn.LayerNorm)
    outputs, states = _Compiled.apply(*tensors, normalise, tuple(sequences), torch.is_grad_enabled())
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
