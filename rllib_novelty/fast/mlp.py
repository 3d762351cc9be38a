"""The built-in network's passes, by the kernels of `layers.py`: for training, and for sampling."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
import torch

from rllib_novelty import fast
from rllib_novelty.fast import layers as kernels
from rllib_novelty.fast.blocks import BLOCK, Blocks, aligned
from rllib_novelty.fast.products import in_tiles, room_to_turn, whole_tiles
from rllib_novelty.models.inputs import Encoding
from rllib_novelty.models.mlp import Mlp

EVALUATED_TOGETHER = 32  # rows
NOT_WANTED = np.zeros((0, 0), np.float32)


class Scratch(NamedTuple):
    """The arrays that a backward pass works in. Each sum has the hidden units as its columns, which fill a tile."""

    sums: tuple[np.ndarray, ...]  # of each layer's gradient. All but the head's are transposed
    d_head_bias: np.ndarray
    d_top: np.ndarray  # a block of the outputs' gradient
    d_units: np.ndarray  # two blocks of the hidden units' gradient
    room: np.ndarray

    @classmethod
    def of(cls, inputs: int, hidden: int, outputs: int, depth: int) -> Self:
        sums = tuple(whole_tiles(rows, hidden) for rows in (inputs + 1, *[hidden + 1] * (depth - 1), outputs))
        blocks = aligned(outputs, BLOCK), aligned(2, hidden, BLOCK)
        return cls(sums, np.zeros(outputs, np.float32), *blocks, room_to_turn(hidden))

    def move_into(self, d_layers: list[np.ndarray]) -> None:
        """Writes each layer's gradient [out, in + 1], and starts the sums again."""
        *d_hidden, d_head = d_layers
        for d_layer, total in zip(d_hidden, self.sums, strict=False):
            d_layer[:] = total[:, : len(d_layer)].T
        d_head[:, :-1], d_head[:, -1] = self.sums[-1][:, : d_head.shape[1] - 1], self.d_head_bias
        for total in (*self.sums, self.d_head_bias):
            total.fill(0)


class CompiledMlp:
    """Its methods take the network's weights as one vector."""

    def __init__(self, network: Mlp) -> None:
        self._sizes, self._depth, self._normalise = network.sizes, network.depth, network.layer_norm
        self._scratch = Scratch.of(*network.sizes, network.depth)
        ends = itertools.accumulate(map(math.prod, network.shapes), initial=0)
        self._parts = list(zip(itertools.starmap(slice, itertools.pairwise(ends)), network.shapes, strict=True))
        # For `there_and_back`, which runs too often to make them each time.
        self._one_block, self._outputs = self._room_for(1), tuple(aligned(2, BLOCK, network.sizes[2]))

    def split(self, flat: np.ndarray) -> list[np.ndarray]:
        """Views of each layer [out, in + 1], bias last, then of LayerNorm [layer, gain or shift, hidden]."""
        return [flat[part].reshape(shape) for part, shape in self._parts]

    def _room_for(self, blocks: int) -> tuple[np.ndarray, np.ndarray]:
        return aligned(blocks, self._depth, self._sizes[1] + 1, BLOCK), aligned(blocks, self._depth, 2, BLOCK)

    def fold(self, flat: np.ndarray) -> kernels.Layers:
        """The layers, with each LayerNorm's gain and shift taken into the layer after it."""
        first, *later, norms = self.split(flat)
        if not self._normalise:
            return first, *later
        folded = [np.empty_like(layer) for layer in later]
        for depth, layer in enumerate(later):
            kernels.absorb(layer, norms[depth], folded[depth])
        return first, *folded

    def _ready(self, flat: np.ndarray, inputs: Blocks, room: tuple) -> tuple[tuple, tuple]:
        """What the kernels keep and what they work in, as plain tuples, which they take far faster.

        The first has the folded layers, whether to normalise, the inputs [block, feature, BLOCK], the units
        [block, layer, hidden + 1, BLOCK] and their moments [block, layer, 2, BLOCK]. The second is a `Scratch`.
        """
        first, *others = self.fold(flat)
        sums = self._scratch.sums[0][: inputs.array.shape[1]], *self._scratch.sums[1:]
        kept = (inputs.narrowed(first), *others), self._normalise, inputs.array, *room
        return kept, (sums, *self._scratch[1:])

    def _gradient(self, flat: np.ndarray, inputs: Blocks) -> np.ndarray:
        """Of `flat`, from the sums that a backward pass has left."""
        inputs.widen(self._scratch.sums[0])
        *d_layers, d_norms = self.split(d_flat := np.zeros(len(flat), np.float32))
        self._scratch.move_into(d_layers)
        if self._normalise:
            _, *later, norms = self.split(flat)
            for depth, layer in enumerate(later):
                kernels.unabsorb(layer, norms[depth], d_layers[depth + 1], d_norms[depth])
        return d_flat

    def run(self, flat: np.ndarray, inputs: Blocks, with_gradient: bool) -> tuple[np.ndarray, Callable]:
        """The outputs [row, out], and a function from their gradient to that of `flat`."""
        room = self._room_for(len(inputs.array)) if with_gradient else self._one_block
        kept, scratch = self._ready(flat, inputs, room)
        kernels.forward(kept, self._scratch.d_top, outputs := aligned(inputs.num_rows, self._sizes[2]))

        def gradient_of(d_outputs: np.ndarray, d_inputs: np.ndarray = NOT_WANTED) -> np.ndarray:
            assert with_gradient
            kernels.backward(kept, d_outputs, d_inputs, scratch)
            return self._gradient(flat, inputs)

        return outputs, gradient_of

    def there_and_back(self, flat: np.ndarray, inputs: Blocks, kernel: Callable, loss: tuple) -> np.ndarray:
        """The gradient of `flat`, by a kernel that takes each block forward, through its loss, and back."""
        kernel(*self._ready(flat, inputs, self._one_block), inputs.num_rows, *self._outputs, loss)
        return self._gradient(flat, inputs)


_compiled = WeakKeyDictionary[Mlp, CompiledMlp]()


def is_unchanged(network: Any, kind: type) -> bool:
    """It is of that class and of no subclass, and nothing has been hooked onto it."""
    has_hooks = network._forward_hooks or network._forward_pre_hooks or network._backward_hooks
    return type(network) is kind and not has_hooks and "forward" not in vars(network)


def compiled_of(network: Any) -> CompiledMlp | None:
    """None for a network that the kernels cannot serve."""
    if not ("mlp" in fast.enabled and is_unchanged(network, Mlp) and network.flat.is_cpu):
        return None
    if network not in _compiled:
        _compiled[network] = CompiledMlp(network)
    return _compiled[network]


def _weights(network: Any, compiled: CompiledMlp) -> np.ndarray:
    """With the statistics of its inputs, if it has those, taken into the first layer."""
    if not network.statistics:
        return network.flat.data.numpy()
    first, *_ = compiled.split(flat := network.flat.data.numpy().copy())
    first[:, :-1] *= network.statistics.factor.numpy()
    first[:, -1] -= first[:, :-1] @ network.statistics.mean.numpy()
    return flat


def _as_stored(network: Any, compiled: CompiledMlp, d_flat: np.ndarray) -> torch.Tensor:
    """From the gradient of `_weights` to that of the network's `flat`."""
    if network.statistics:
        d_first, *_ = compiled.split(d_flat)
        d_first[:, :-1] -= np.outer(d_first[:, -1], network.statistics.mean.numpy())
        d_first[:, :-1] *= network.statistics.factor.numpy()
    return torch.from_numpy(d_flat)


def add_to_grad(weights: torch.Tensor, gradient: torch.Tensor) -> None:
    weights.grad = gradient if weights.grad is None else weights.grad + gradient


def train(network: Any, compiled: CompiledMlp, inputs: Blocks, kernel: Callable, loss: tuple) -> None:
    """Adds to the network's `grad`, by `CompiledMlp.there_and_back`."""
    d_flat = compiled.there_and_back(_weights(network, compiled), inputs, kernel, loss)
    add_to_grad(network.flat, _as_stored(network, compiled, d_flat))


class _Pass(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, flat: torch.Tensor, network: Any, compiled: CompiledMlp, inputs: Blocks) -> torch.Tensor:
        outputs, gradient_of = compiled.run(_weights(network, compiled), inputs, with_gradient=True)
        ctx.gradient_of = lambda d_outputs: _as_stored(
            network, compiled, gradient_of(d_outputs.contiguous().numpy())
        )
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(ctx: Any, *d_outputs: torch.Tensor) -> tuple:
        return ctx.gradient_of(*d_outputs), None, None, None


def forward(network: Any, compiled: CompiledMlp, inputs: Blocks) -> torch.Tensor:
    if torch.is_grad_enabled():
        return _Pass.apply(network.flat, network, compiled, inputs)
    return torch.from_numpy(compiled.run(_weights(network, compiled), inputs, with_gradient=False)[0])


def evaluator(network: Any, compiled: CompiledMlp, encoding: Encoding, agent: int) -> Callable[..., None]:
    first, *others = compiled.fold(_weights(network, compiled))
    size, hidden = encoding.size, network.sizes[1]
    if network.sizes[0] > size:  # the agent's index is an input, and for one agent that is a bias
        first = np.column_stack([first[:, :size], first[:, -1] + first[:, size + agent]])
    layers = tuple(in_tiles(layer.T) for layer in (first, *others))
    inputs, units = (np.ones((EVALUATED_TOGETHER, width + 1), np.float32) for width in (size, hidden))
    sums = tuple(whole_tiles(EVALUATED_TOGETHER, width) for width in network.sizes[1:])
    return partial(
        kernels.evaluate, (layers, others[-1].copy(), network.layer_norm, inputs, units, sums, *encoding)
    )
