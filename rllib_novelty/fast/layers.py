"""The built-in network, compiled for the CPU. `Mlp.forward` is its reference in torch.

At 64 units torch spends most of a pass between its operators. Here a block of rows stays in cache from input to
output, laid out [feature, row] so that tanh and LayerNorm vectorise along the rows. A row of ones under each
layer's input stands for its bias, and LayerNorm's gain and shift are folded into the next layer's weights.
"""

import math

import numpy as np

from novelty_envs.compiling import compiled, helper
from rllib_novelty.fast.blocks import BLOCK
from rllib_novelty.fast.products import LANES, add_dots, from_block, multiply, to_block, zeros_for_block
from rllib_novelty.models.mlp import NORM_EPSILON

F = np.float32
Layers = tuple[np.ndarray, ...]  # the hidden ones, and then the head. Each depth is compiled apart

# No flag that assumes finite numbers: a NaN has to reach the loss, where it is reported.
kernel = compiled(allocates=False, fastmath={"contract", "nsz"}, error_model="numpy")
part = helper(fastmath={"contract", "nsz"})


@part
def tanh(x: np.float32) -> np.float32:
    """The ratio of two cubics that fits best. Unlike libm's, it vectorises. Absolute error under 4e-6."""
    x = F(6.6) if x > F(6.6) else F(-6.6) if x < F(-6.6) else x
    s = x * x
    above = F(0.999997227) + s * (F(0.123533368) + s * (F(0.00232317792) + s * F(4.1541885e-06)))
    below = F(1) + s * (F(0.456856783) + s * (F(0.0212858762) + s * F(0.000147428911)))
    return x * above / below


@part
def sigmoid(x: np.float32) -> np.float32:
    return F(0.5) + F(0.5) * tanh(F(0.5) * x)


@part
def _encode_one(
    observation: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    positions: np.ndarray,
    squashed: np.ndarray,
    inputs: np.ndarray,
) -> None:
    """`Encoding`, for one observation."""
    for index in range(len(scale)):
        inputs[index] = scale[index] * observation[index] + shift[index]
    for index in squashed:
        if abs(inputs[index]) > 1:
            inputs[index] = math.copysign(1 + math.log(abs(inputs[index])), inputs[index])
    column = len(scale)
    for index in positions:
        sin, cos = math.sin(math.pi * observation[index]), math.cos(math.pi * observation[index])
        for _ in range(3):
            inputs[column], inputs[column + 1] = sin, cos
            sin, cos, column = 2 * sin * cos, cos * cos - sin * sin, column + 2


@kernel
def absorb(layer: np.ndarray, norm: np.ndarray, folded: np.ndarray) -> None:
    """Writes the layer [out, in + 1] that does the work of LayerNorm's gain and shift and then of `layer`."""
    for out in range(len(layer)):
        for unit in range(norm.shape[1]):
            folded[out, unit] = layer[out, unit] * norm[0, unit]
        folded[out, norm.shape[1]] = layer[out, norm.shape[1]]
    for unit in range(norm.shape[1]):
        for out in range(len(layer)):
            folded[out, norm.shape[1]] += layer[out, unit] * norm[1, unit]


@kernel
def unabsorb(layer: np.ndarray, norm: np.ndarray, d_layer: np.ndarray, d_norm: np.ndarray) -> None:
    """Turns the gradient of a folded layer, in place, into those of the layer and of its LayerNorm."""
    for out in range(len(layer)):
        d_bias = d_layer[out, norm.shape[1]]
        for unit in range(norm.shape[1]):
            d_norm[0, unit] += d_layer[out, unit] * layer[out, unit]
            d_norm[1, unit] += d_bias * layer[out, unit]
            d_layer[out, unit] = d_layer[out, unit] * norm[0, unit] + d_bias * norm[1, unit]


@part
def _activate(units: np.ndarray, moments: np.ndarray, normalise: bool) -> None:
    """tanh, then standardise each column of `units` [hidden + 1, BLOCK], whose last row becomes the ones.

    `moments` keeps each column's mean and deviation.
    """
    hidden, mean, spread = len(units) - 1, zeros_for_block(), zeros_for_block()
    for unit in range(hidden):
        for row in range(BLOCK):
            units[unit, row] = value = tanh(units[unit, row])
            mean[row] += value
            spread[row] += value * value
    for row in range(BLOCK):
        units[hidden, row], moments[0, row], moments[1, row] = 1, 0, 1
        mean[row] /= F(hidden)
    if not normalise:
        return
    for row in range(BLOCK):
        variance = abs(spread[row] / F(hidden) - mean[row] * mean[row])  # rounding may take it just under 0
        moments[0, row], moments[1, row] = mean[row], math.sqrt(variance + F(NORM_EPSILON))
        spread[row] = F(1) / moments[1, row]
    for unit in range(hidden):
        for row in range(BLOCK):
            units[unit, row] = (units[unit, row] - mean[row]) * spread[row]


@part
def _deactivate(units: np.ndarray, moments: np.ndarray, normalise: bool, gradient: np.ndarray) -> None:
    """Takes `gradient` back through `_activate`, in place."""
    level, along = zeros_for_block(), zeros_for_block()
    mean, deviation, scale = zeros_for_block(), zeros_for_block(), zeros_for_block()
    for unit in range(len(gradient) if normalise else 0):
        for row in range(BLOCK):
            level[row] += gradient[unit, row]
            along[row] += gradient[unit, row] * units[unit, row]
    for row in range(BLOCK):
        level[row], along[row] = level[row] / F(len(gradient)), along[row] / F(len(gradient))
        mean[row], deviation[row], scale[row] = moments[0, row], moments[1, row], F(1) / moments[1, row]
    for unit in range(len(gradient)):
        for row in range(BLOCK):
            squashed = units[unit, row] * deviation[row] + mean[row]
            centred = gradient[unit, row] - level[row] - units[unit, row] * along[row]
            gradient[unit, row] = centred * scale[row] * (F(1) - squashed * squashed)


@part
def climb(
    layers: Layers, normalise: bool, below: np.ndarray, units: np.ndarray, moments: np.ndarray, top: np.ndarray
) -> None:
    """From a block of inputs to the block `top` of outputs.

    `units` [layer, hidden + 1, BLOCK] and `moments` [layer, 2, BLOCK] are written for `descend`.
    """
    for depth in range(len(layers) - 1):
        above = units[depth]
        multiply(layers[depth], below, above[:-1])
        _activate(above, moments[depth], normalise)
        below = above
    multiply(layers[-1], below, top)


@part
def descend(
    layers: Layers, normalise: bool, inputs: np.ndarray, units: np.ndarray, moments: np.ndarray, scratch: tuple
) -> None:
    """From `d_top` in `scratch`, an `mlp.Scratch`, back to the inputs. The layers' gradients join its sums."""
    sums, _, gradient, d_units, room = scratch
    add_dots(gradient, units[len(layers) - 2][:-1], sums[-1], room)
    for depth in range(len(layers) - 2, -1, -1):
        multiply(layers[depth + 1].T, gradient, d_units[depth % 2])  # the bias's row is past the product's last
        gradient = d_units[depth % 2]
        _deactivate(units[depth], moments[depth], normalise, gradient)
        add_dots(units[depth - 1] if depth else inputs, gradient, sums[depth], room)


@kernel
def forward(kept: tuple, top: np.ndarray, outputs: np.ndarray) -> None:
    """Writes `outputs` [row, out]. `kept` is an `mlp.Kept`, with room for one block unless `backward` follows."""
    layers, normalise, inputs, units, moments = kept
    for block in range(len(inputs)):
        climb(layers, normalise, inputs[block], units[block % len(units)], moments[block % len(units)], top)
        from_block(top, outputs, block * BLOCK)


@kernel
def backward(kept: tuple, d_outputs: np.ndarray, d_inputs: np.ndarray, scratch: tuple) -> None:
    """It also writes `d_inputs` [row, input] if that has rows, for a network with no more inputs than units."""
    (layers, normalise, inputs, units, moments), (_, d_head_bias, d_top, d_units, _) = kept, scratch
    for block in range(len(inputs)):
        to_block(d_outputs, block * BLOCK, d_top, d_head_bias)
        descend(layers, normalise, inputs[block], units[block], moments[block], scratch)
        if len(d_inputs):
            d_block = d_units[1][: d_inputs.shape[1]]
            multiply(layers[0].T, d_units[0], d_block)
            from_block(d_block, d_inputs, block * BLOCK)


@compiled(allocates=False, fastmath={"contract", "nsz", "reassoc"}, error_model="numpy")
def evaluate(network: tuple, observations: np.ndarray, start: int, stop: int, outputs: np.ndarray) -> None:
    """Outputs for rows `start:stop`, a few at a time, as sampling meets them. `mlp.evaluator` makes `network`.

    Here units are [row, unit], and each row's result is the same whichever rows are beside it.
    """
    layers, head, normalise, inputs, units, sums, scale, shift, positions, squashed = network
    hidden = np.uint64(units.shape[1] - 1)
    for first in range(start, stop, len(inputs)):
        count = min(len(inputs), stop - first)
        for row in range(count):
            _encode_one(observations[first + row], scale, shift, positions, squashed, inputs[row])
        for depth in range(len(layers) - 1):
            multiply(units if depth else inputs, layers[depth], sums[0][:count])
            for row in range(count):
                mean = spread = F(0)
                for unit in range(hidden):
                    units[row, unit] = value = tanh(sums[0][row, unit])
                    mean += value
                mean /= F(hidden)
                for unit in range(hidden if normalise else np.uint64(0)):
                    spread += (units[row, unit] - mean) * (units[row, unit] - mean)
                factor = F(1) / math.sqrt(spread / F(hidden) + F(NORM_EPSILON))
                for unit in range(hidden if normalise else np.uint64(0)):
                    units[row, unit] = (units[row, unit] - mean) * factor
        if outputs.shape[1] >= LANES:
            multiply(units, layers[-1], sums[1][:count])
        for row in range(count):
            for out in range(outputs.shape[1] if outputs.shape[1] < LANES else 0):  # a tile would be mostly idle
                total = head[out, hidden]
                for unit in range(hidden):
                    total += head[out, unit] * units[row, unit]
                sums[1][row, out] = total
            for out in range(outputs.shape[1]):
                outputs[first + row, out] = sums[1][row, out]
