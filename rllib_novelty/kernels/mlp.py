"""The twins of a pass of the built-in network, and of its evaluation in sampling."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from rllib_novelty import fast_path
from rllib_novelty.kernels import layers as kernels
from rllib_novelty.kernels.blocks import BLOCK, Blocks, VaryingBlocks, aligned
from rllib_novelty.kernels.products import in_tiles, room_to_turn, whole_tiles
from rllib_novelty.networks.inputs import Encoding, InputLayout
from rllib_novelty.networks.mlp import Mlp
from rllib_novelty.networks.passes import Inputs, Pass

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


def twin_of(network: Any) -> CompiledMlp | None:
    if not (fast_path.is_on("mlp") and isinstance(network, Mlp) and network.flat.is_cpu):
        return None
    if not hasattr(network, "twin"):
        vars(network)["twin"] = CompiledMlp(network)
    return vars(network)["twin"]


def _weights(network: Any, twin: CompiledMlp) -> np.ndarray:
    """With the statistics of its inputs, if it has those, taken into the first layer."""
    if not network.statistics:
        return network.flat.data.numpy()
    first, *_ = twin.split(flat := network.flat.data.numpy().copy())
    first[:, :-1] *= network.statistics.factor.numpy()
    first[:, -1] -= first[:, :-1] @ network.statistics.mean.numpy()
    return flat


def _as_stored(network: Any, twin: CompiledMlp, d_flat: np.ndarray) -> torch.Tensor:
    """From the gradient of `_weights` to that of the network's `flat`."""
    if network.statistics:
        d_first, *_ = twin.split(d_flat)
        d_first[:, :-1] -= np.outer(d_first[:, -1], network.statistics.mean.numpy())
        d_first[:, :-1] *= network.statistics.factor.numpy()
    return torch.from_numpy(d_flat)


def _blocks_of(inputs: Inputs) -> Blocks:
    if VaryingBlocks not in inputs.copies:
        inputs.copies[VaryingBlocks] = VaryingBlocks(inputs)
    return inputs.copies[VaryingBlocks]


def add_to_grad(weights: torch.Tensor, gradient: torch.Tensor) -> None:
    weights.grad = gradient if weights.grad is None else weights.grad + gradient


def _pass(network: Any, twin: CompiledMlp, inputs: Inputs, with_gradient: bool) -> tuple[torch.Tensor, Callable]:
    """The outputs, and a function from their gradient to that of the network's `flat`."""
    outputs, gradient_of = twin.run(_weights(network, twin), _blocks_of(inputs), with_gradient)
    return torch.from_numpy(outputs), lambda own: _as_stored(network, twin, gradient_of(own.contiguous().numpy()))


def train(network: Any, inputs: Inputs, kernel: Callable, loss: tuple) -> None:
    """Adds to the `grad` of a network that has a twin, by `CompiledMlp.there_and_back`."""
    d_flat = network.twin.there_and_back(_weights(network, network.twin), _blocks_of(inputs), kernel, loss)
    add_to_grad(network.flat, _as_stored(network, network.twin, d_flat))


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, flat: torch.Tensor, network: Any, twin: CompiledMlp, inputs: Inputs) -> torch.Tensor:
        outputs, ctx.gradient_of = _pass(network, twin, inputs, True)
        return outputs

    @staticmethod
    def backward(ctx: Any, *d_outputs: torch.Tensor) -> tuple:
        return ctx.gradient_of(*d_outputs), None, None, None


def forward(network: Any, inputs: Inputs) -> torch.Tensor:
    twin = twin_of(network)
    return _Compiled.apply(network.flat, network, twin, inputs) if twin else NotImplemented


def run(network: Any, inputs: Inputs) -> Pass:
    """It goes around autograd, whose bookkeeping would add half as much again."""
    if not (twin := twin_of(network)):
        return NotImplemented
    outputs, gradient_of = _pass(network, twin, inputs, torch.is_grad_enabled())
    return Pass(outputs, lambda d_outputs: add_to_grad(network.flat, gradient_of(d_outputs)))


def evaluator(network: Any, layout: InputLayout, agent: int) -> Callable[..., None]:
    twin = twin_of(network)
    return evaluator_of(network, twin, layout.encoding, agent) if twin else NotImplemented


def evaluator_of(network: Any, twin: CompiledMlp, encoding: Encoding, agent: int) -> Callable[..., None]:
    first, *others = twin.fold(_weights(network, twin))
    size, hidden = encoding.size, network.sizes[1]
    if network.sizes[0] > size:  # the agent's index is an input, and for one agent that is a bias
        first = np.column_stack([first[:, :size], first[:, -1] + first[:, size + agent]])
    layers = tuple(in_tiles(layer.T) for layer in (first, *others))
    inputs, units = (np.ones((EVALUATED_TOGETHER, width + 1), np.float32) for width in (size, hidden))
    sums = tuple(whole_tiles(EVALUATED_TOGETHER, width) for width in network.sizes[1:])
    return partial(
        kernels.evaluate, (layers, others[-1].copy(), network.layer_norm, inputs, units, sums, *encoding)
    )
