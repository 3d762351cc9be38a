"""The two-layer network, compiled for the CPU. `Mlp.forward` is its twin in torch.

At 64 units torch spends most of a pass between its operators. Here a block of rows stays in cache from input to
output, laid out [feature, row] so that tanh and LayerNorm vectorise along the rows. A row of ones under each
layer's input stands for its bias, and LayerNorm's gain and shift are folded into the next layer's weights.

numba's cache does not notice a change in another file: after changing a kernel that another file calls, delete
`__pycache__`.
"""

import numpy as np

from novelty_envs.compiling import compiled
from rllib_novelty.networks.products import add_dots, aligned, multiply, whole_tiles

BLOCK = 64
EPSILON = 1e-5
F = np.float32
Layers = tuple[np.ndarray, np.ndarray, np.ndarray]

# No flag that assumes finite numbers: a NaN has to reach the loss, where it is reported.
kernel = compiled(fastmath={"contract", "nsz"}, error_model="numpy")


@kernel
def tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction, cut after 17. Unlike libm's, it vectorises. Absolute error under 3e-6."""
    x = F(7.2) if x > F(7.2) else F(-7.2) if x < F(-7.2) else x
    s = x * x
    above = F(316234143225) + s * (
        F(45831035250) + s * (F(1571349780) + s * (F(18378360) + s * (F(75075) + s * F(78))))
    )
    below = F(316234143225) + s * (
        F(151242416325) + s * (F(9820936125) + s * (F(192972780) + s * (F(1351350) + s * (F(3003) + s))))
    )
    return x * above / below


@kernel
def encode(
    observations: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    positions: np.ndarray,
    squashed: np.ndarray,
    inputs: np.ndarray,
) -> None:
    """Write each observation's network input: scaled, then sin and cos of pi k position for k = 1, 2, 4.

    The `squashed` entries grow only logarithmically outside [-1, 1].
    """
    for row in range(len(observations)):
        for index in range(len(scale)):
            inputs[row, index] = scale[index] * observations[row, index] + shift[index]
        for index in squashed:
            value = inputs[row, index]
            if value > 1:
                inputs[row, index] = 1 + np.log(value)
            elif value < -1:
                inputs[row, index] = -1 - np.log(-value)
        column = len(scale)
        for index in positions:
            sin, cos = np.sin(np.pi * observations[row, index]), np.cos(np.pi * observations[row, index])
            for _ in range(3):
                inputs[row, column], inputs[row, column + 1] = sin, cos
                sin, cos, column = 2 * sin * cos, cos * cos - sin * sin, column + 2


@kernel
def split(flat: np.ndarray, inputs: int, hidden: int, outputs: int) -> tuple:
    """Views of three layers [out, in + 1], bias last, then of LayerNorm [layer, gain or shift, hidden]."""
    a = hidden * (inputs + 1)
    b = a + hidden * (hidden + 1)
    c = b + outputs * (hidden + 1)
    return (
        flat[:a].reshape(hidden, inputs + 1),
        flat[a:b].reshape(hidden, hidden + 1),
        flat[b:c].reshape(outputs, hidden + 1),
        flat[c:].reshape(2, 2, hidden),
    )


@kernel
def _absorb(layer: np.ndarray, norm: np.ndarray) -> np.ndarray:
    folded = layer.copy()
    for out in range(len(layer)):
        for unit in range(norm.shape[1]):
            folded[out, unit] *= norm[0, unit]
            folded[out, -1] += layer[out, unit] * norm[1, unit]
    return folded


@kernel
def _unabsorb(layer: np.ndarray, norm: np.ndarray, d_layer: np.ndarray, d_norm: np.ndarray) -> None:
    """Turn the gradient of a folded layer, in place, into those of the layer and of its LayerNorm."""
    for out in range(len(layer)):
        d_bias = d_layer[out, -1]
        for unit in range(norm.shape[1]):
            d_norm[0, unit] += d_layer[out, unit] * layer[out, unit]
            d_norm[1, unit] += d_bias * layer[out, unit]
            d_layer[out, unit] = d_layer[out, unit] * norm[0, unit] + d_bias * norm[1, unit]


@kernel
def fold(flat: np.ndarray, inputs: int, hidden: int, outputs: int, normalise: bool) -> Layers:
    first, second, head, norms = split(flat, inputs, hidden, outputs)
    if not normalise:
        return first.copy(), second.copy(), head.copy()
    return first.copy(), _absorb(second, norms[0]), _absorb(head, norms[1])


@kernel
def _activate(units: np.ndarray, moments: np.ndarray, normalise: bool) -> None:
    """tanh, then standardise each column of `units` [hidden, BLOCK]; `moments` keeps its mean and deviation."""
    mean, spread = np.zeros(BLOCK, F), np.zeros(BLOCK, F)
    for unit in range(len(units)):
        for row in range(BLOCK):
            units[unit, row] = tanh(units[unit, row])
            mean[row] += units[unit, row]
    if not normalise:
        moments[0], moments[1] = 0, 1
        return
    mean /= F(len(units))
    for unit in range(len(units)):
        for row in range(BLOCK):
            spread[row] += (units[unit, row] - mean[row]) ** 2
    for row in range(BLOCK):
        moments[0, row], moments[1, row] = mean[row], np.sqrt(spread[row] / F(len(units)) + F(EPSILON))
        spread[row] = F(1) / moments[1, row]
    for unit in range(len(units)):
        for row in range(BLOCK):
            units[unit, row] = (units[unit, row] - mean[row]) * spread[row]


@kernel
def _deactivate(units: np.ndarray, moments: np.ndarray, normalise: bool, gradient: np.ndarray) -> None:
    """Take `gradient` back through `_activate`, in place."""
    level, slope, scale = np.zeros(BLOCK, F), np.zeros(BLOCK, F), F(1) / moments[1]
    if normalise:
        for unit in range(len(gradient)):
            for row in range(BLOCK):
                level[row] += gradient[unit, row]
                slope[row] += gradient[unit, row] * units[unit, row]
        level /= F(len(gradient))
        slope /= F(len(gradient))
    for unit in range(len(gradient)):
        for row in range(BLOCK):
            squashed = units[unit, row] * moments[1, row] + moments[0, row]
            centred = gradient[unit, row] - level[row] - units[unit, row] * slope[row]
            gradient[unit, row] = centred * scale[row] * (F(1) - squashed * squashed)


@kernel
def to_blocks(rows: np.ndarray, spare: int) -> np.ndarray:
    """[row, size] as [block, size + spare, BLOCK], padded with zeros. The spare features are ones."""
    blocks = aligned((-(-len(rows) // BLOCK), rows.shape[1] + spare, BLOCK))
    blocks[-1:] = 0
    blocks[:, rows.shape[1] :] = 1
    for row in range(len(rows)):
        for feature in range(rows.shape[1]):
            blocks[row // BLOCK, feature, row % BLOCK] = rows[row, feature]
    return blocks


@kernel
def from_block(block: np.ndarray, rows: np.ndarray) -> None:
    for row in range(min(BLOCK, len(rows))):
        for feature in range(len(block)):
            rows[row, feature] = block[feature, row]


@kernel
def store(total: np.ndarray, d_layer: np.ndarray) -> None:
    """A layer's gradient is the corner of `total`."""
    for out in range(len(d_layer)):
        for unit in range(d_layer.shape[1]):
            d_layer[out, unit] = total[out, unit]


@kernel
def store_head(total: np.ndarray, d_outputs: np.ndarray, d_head: np.ndarray) -> None:
    """`total` lacks the bias, whose gradient is added up here."""
    store(total, d_head[:, :-1])
    for out in range(len(d_head)):
        d_head[out, -1] = d_outputs[:, out].sum()


@kernel
def forward(layers: Layers, inputs: np.ndarray, num_rows: int, normalise: bool) -> tuple:
    """From input blocks to outputs [row, out], then the units and moments that `backward` needs."""
    first, second, head = layers
    hidden = len(first)
    units = aligned((len(inputs), 2, hidden + 1, BLOCK))
    moments = np.empty((len(inputs), 2, 2, BLOCK), F)
    outputs, top = np.empty((num_rows, len(head)), F), aligned((len(head), BLOCK))
    for block in range(len(inputs)):
        below = inputs[block]
        for depth, layer in enumerate((first, second)):
            multiply(layer, below, units[block, depth, :hidden])
            _activate(units[block, depth, :hidden], moments[block, depth], normalise)
            units[block, depth, hidden] = 1
            below = units[block, depth]
        multiply(head, below, top)
        from_block(top, outputs[block * BLOCK :])
    return outputs, units, moments


@kernel
def backward(
    flat: np.ndarray,
    layers: Layers,
    inputs: np.ndarray,
    units: np.ndarray,
    moments: np.ndarray,
    d_outputs: np.ndarray,
    normalise: bool,
) -> np.ndarray:
    """The gradient of `flat`, given that of the outputs [row, out]."""
    hidden = len(layers[0])
    sizes = inputs.shape[1] - 1, hidden, len(layers[2])
    d_flat = np.zeros_like(flat)
    _, second, head, norms = split(flat, *sizes)
    d_first, d_second, d_head, d_norms = split(d_flat, *sizes)
    second_back, head_back = layers[1].T[:-1].copy(), layers[2].T[:-1].copy()
    d_top, upper, lower = to_blocks(d_outputs, 0), aligned((hidden, BLOCK)), aligned((hidden, BLOCK))
    # Each sum has the hidden units as its columns, which fill a tile, so the first two come out transposed.
    first_sum, second_sum = whole_tiles(inputs.shape[1], hidden), whole_tiles(hidden + 1, hidden)
    head_sum = whole_tiles(len(head), hidden)
    for block in range(len(inputs)):
        add_dots(d_top[block], units[block, 1, :hidden], head_sum)
        multiply(head_back, d_top[block], upper)
        _deactivate(units[block, 1], moments[block, 1], normalise, upper)
        add_dots(units[block, 0], upper, second_sum)
        multiply(second_back, upper, lower)
        _deactivate(units[block, 0], moments[block, 0], normalise, lower)
        add_dots(inputs[block], lower, first_sum)
    store(first_sum.T, d_first)
    store(second_sum.T, d_second)
    store_head(head_sum, d_outputs, d_head)
    if normalise:
        _unabsorb(second, norms[0], d_second, d_norms[0])
        _unabsorb(head, norms[1], d_head, d_norms[1])
    return d_flat


@kernel
def apply_layer(transposed: np.ndarray, below: np.ndarray, above: np.ndarray) -> None:
    for out in range(len(above)):
        above[out] = transposed[-1, out]
    for unit in range(len(below)):
        weight = below[unit]
        for out in range(len(above)):
            above[out] += weight * transposed[unit, out]


@kernel
def standardise(units: np.ndarray) -> None:
    """LayerNorm without its gain and shift.

    Each sum runs as two, so that an addition need not wait for the last.
    """
    half, odd = len(units) // 2, F(len(units) % 2)
    low, high = odd * units[-1], F(0)
    for unit in range(half):
        low, high = low + units[unit], high + units[half + unit]
    mean = (low + high) / F(len(units))
    for unit in range(len(units)):
        units[unit] -= mean
    low, high = odd * units[-1] * units[-1], F(0)
    for unit in range(half):
        low, high = low + units[unit] * units[unit], high + units[half + unit] * units[half + unit]
    scale = F(1) / np.sqrt((low + high) / F(len(units)) + F(EPSILON))
    for unit in range(len(units)):
        units[unit] *= scale


@kernel
def _activate_one(units: np.ndarray, normalise: bool) -> None:
    for unit in range(len(units)):
        units[unit] = tanh(units[unit])
    if normalise:
        standardise(units)


@kernel
def evaluate(network: tuple, observations: np.ndarray, start: int, stop: int, outputs: np.ndarray) -> None:
    """Outputs for rows `start:stop`, one at a time, as sampling meets them. `network` is `Mlp.frozen`'s."""
    first, second, head, normalise, scale, shift, positions, squashed = network
    inputs = np.empty((stop - start, len(first) - 1), F)
    encode(observations[start:stop], scale, shift, positions, squashed, inputs)
    lower, upper = np.empty(first.shape[1], F), np.empty(first.shape[1], F)
    for row in range(start, stop):
        apply_layer(first, inputs[row - start], lower)
        _activate_one(lower, normalise)
        apply_layer(second, lower, upper)
        _activate_one(upper, normalise)
        apply_layer(head, upper, outputs[row])
