"""A network's pass over a minibatch, once for each distinct input. On GridWorld that is most of the speed."""

from collections.abc import Callable
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from rllib_novelty import fast
from rllib_novelty.data.numbering import drop_unused
from rllib_novelty.fast import gru, mingru, mlp
from rllib_novelty.fast.blocks import VaryingBlocks
from rllib_novelty.models.inputs import Inputs
from rllib_novelty.models.recurrent import Gru, MinGru


def kernels_of(memory: Any) -> Any:
    """The module that can run that recurrent network, if any."""
    for name, kind, module in (("gru", Gru, gru), ("mingru", MinGru, mingru)):
        if name in fast.enabled and mlp.is_unchanged(memory, kind):
            return module
    return None


class Grouped:
    """The rows that some `Inputs` use, and each step's number among those. It serves all epochs."""

    def __init__(self, inputs: Inputs) -> None:
        self._source, self._first = inputs.rows, inputs.first
        self.used, self.numbers = drop_unused(np.arange(len(inputs.rows), dtype=np.int32), inputs.steps)
        self._tensors: dict[torch.device, torch.Tensor] = {}

    @cached_property
    def blocks(self) -> VaryingBlocks:
        return VaryingBlocks(self._source, self.used)

    @cached_property
    def _side_by_side(self) -> list[np.ndarray]:
        return [np.hstack(list(array)) for array in (self.numbers, self._first)]

    def sequences(self, memory: np.ndarray) -> tuple[np.ndarray, ...]:
        """The members as further columns: each step's number, whether it opens an episode, and the first states."""
        return *self._side_by_side, np.ascontiguousarray(memory.reshape(-1, memory.shape[-1]))

    def forward(self, network: Any) -> torch.Tensor:
        """A feed-forward network's outputs for each row that is used."""
        if kernels := mlp.compiled_of(network):
            return mlp.forward(network, kernels, self.blocks)
        if (device := next(network.parameters()).device) not in self._tensors:
            self._tensors[device] = torch.from_numpy(self._source.take(self.used, axis=0)).to(device)
        return network(self._tensors[device])

    def recur(self, network: Any, memory: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """A recurrent network's outputs and states, [time, member * column, ...]."""
        projected, sequences, kernels = self.forward(network.body), self.sequences(memory), kernels_of(network)
        if kernels and (found := kernels.recur(network, projected, sequences)):
            return found
        rows, first, start = (torch.tensor(array, device=projected.device) for array in sequences)
        states = network.unroll(projected[rows], first, start)
        return network.read(states), states


_grouped = WeakKeyDictionary[Inputs, Grouped]()


def grouped(inputs: Inputs) -> Grouped:
    if inputs not in _grouped:
        _grouped[inputs] = Grouped(inputs)
    return _grouped[inputs]


def can_group(network: Any, memory: np.ndarray) -> bool:
    """A memory's `forward` is not called, and so must be ours."""
    return not memory.shape[-1] or mlp.is_unchanged(network, Gru) or mlp.is_unchanged(network, MinGru)


def run(inputs: Inputs, network: Any, memory: np.ndarray, reference: Callable) -> tuple[torch.Tensor, ...]:
    """In place of `Inputs.run`."""
    if not can_group(network, memory):
        return reference(inputs, network, memory)
    own, shape = grouped(inputs), inputs.steps.shape
    if memory.shape[-1]:
        return tuple(found.unflatten(1, (shape[0], -1)).transpose(0, 1) for found in own.recur(network, memory))
    outputs = own.forward(network)
    outputs = outputs.index_select(0, torch.from_numpy(own.numbers.reshape(-1)).to(outputs.device)).view(*shape, -1)
    return outputs, outputs[..., :0]
