"""The GRU with its LayerNorm and head, compiled: in torch each of a batch's 300 steps costs some thirty operators.

`Recurrent.unroll` and `Recurrent.read` are the reference. Gates lie side by side in the order reset, keep, new.
A few environments at a time go through all their steps, so that their states stay in the processor's cache.
"""

import math

import numpy as np

from novelty_envs.compiling import compiled
from rllib_novelty.fast.blocks import aligned
from rllib_novelty.fast.layers import NORM_EPSILON, F, part, sigmoid, tanh
from rllib_novelty.fast.products import add_product, in_tiles, multiply, whole_tiles

TOGETHER = 32  # environments
RESET, KEEP, NEW, INNER = range(4)  # what is kept of a step. INNER is the state's term in NEW, before the reset

# Sums over the units vectorise only if they may be reordered.
summing_kernel = compiled(allocates=False, fastmath={"contract", "nsz", "reassoc"}, error_model="numpy")

# The gates of the last pass. The system takes a third as long to clear new memory for them as the pass takes.
_spare: dict[tuple[int, ...], np.ndarray] = {}


class Cell:
    """For fixed weights: the state's layer, and a `head` [out, hidden] that has taken in LayerNorm's gain."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray, head: np.ndarray, normalise: bool) -> None:
        self._weight, self._head, self._normalise = weight, in_tiles(head), normalise
        self._hidden = hidden = weight.shape[1]
        self._loop = in_tiles(np.vstack([weight.T, bias]))
        self._entering = np.ones((TOGETHER, hidden + 1), F)  # the last column stands for the bias
        self._looped = whole_tiles(TOGETHER, 3 * hidden)

    def run(
        self, projected: np.ndarray, steps: tuple, states: np.ndarray, gates: np.ndarray, outputs: np.ndarray
    ) -> None:
        """Writes `states` and `outputs` [time, env, ...], for `steps` as `Grouped.sequences` gives them.

        `gates` comes from `room_for_gates`.
        """
        weights = self._loop, self._head, self._normalise
        _forward(*weights, projected, *steps, states, gates, outputs, self._entering, self._looped)

    def room_for_gates(self, length: int, num_envs: int) -> np.ndarray:
        """A length of 1 is enough where no gradient is wanted."""
        shape = length, num_envs, 4, self._hidden
        return _spare.pop(shape) if shape in _spare else aligned(*shape)

    def gradients(
        self,
        projected: np.ndarray,
        steps: tuple,
        states: np.ndarray,
        gates: np.ndarray,
        d_outputs: np.ndarray,
        d_states: np.ndarray,
    ) -> tuple[np.ndarray, ...]:
        """Of `projected`, `weight`, `bias` and `head`, after `run`. It keeps `gates` for the next pass.

        `d_states` is empty unless a loss has read the states.
        """
        hidden = self._hidden
        sums = np.zeros_like(projected), whole_tiles(hidden + 1, 3 * hidden), whole_tiles(len(self._head), hidden)
        weights = in_tiles(self._weight, self._looped.shape[1]), self._head, self._normalise
        scratch = (
            self._entering,
            whole_tiles(TOGETHER, 3 * hidden),
            *(whole_tiles(TOGETHER, hidden) for _ in range(3)),
        )
        _backward(*weights, *steps, states, gates, d_outputs, d_states, sums, scratch)
        _spare.clear()
        _spare[gates.shape] = gates
        d_projected, d_loop, d_head = sums
        return d_projected, d_loop[:-1, : 3 * hidden].T, d_loop[-1, : 3 * hidden], d_head[:, :hidden]


@part
def _enter(earlier: np.ndarray, first: np.ndarray, offset: int, entering: np.ndarray) -> None:
    """The states that a step starts from, for the environments from `offset` on."""
    for own in range(len(entering)):
        env = np.uint64(offset + own)
        for unit in range(earlier.shape[1]):
            entering[own, unit] = F(0) if first[env] else earlier[env, unit]


@summing_kernel
def _forward(
    loop: np.ndarray,
    head: np.ndarray,
    normalise: bool,
    projected: np.ndarray,
    rows: np.ndarray,
    first: np.ndarray,
    start: np.ndarray,
    states: np.ndarray,
    gates: np.ndarray,
    outputs: np.ndarray,
    entering: np.ndarray,
    looped: np.ndarray,
) -> None:
    """An environment's result does not depend on how many are stepped beside it, as it would in torch."""
    hidden = np.uint64(start.shape[1])
    for offset in range(0, len(start), TOGETHER):
        count = min(TOGETHER, len(start) - offset)
        for time in range(len(rows)):
            _enter(states[time - 1] if time else start, first[time], offset, entering[:count])
            multiply(entering, loop, looped[:count])
            kept = np.uint64(time if len(gates) > 1 else 0)
            for own in range(count):
                env = np.uint64(offset + own)
                row, mean, spread = np.uint64(rows[time, env]), F(0), F(0)
                for unit in range(hidden):
                    gates[kept, env, RESET, unit] = sigmoid(projected[row, unit] + looped[own, unit])
                for unit in range(hidden):
                    column = hidden + unit
                    gates[kept, env, KEEP, unit] = sigmoid(projected[row, column] + looped[own, column])
                for unit in range(hidden):
                    gates[kept, env, INNER, unit] = looped[own, hidden + hidden + unit]
                for unit in range(hidden):
                    inner = gates[kept, env, RESET, unit] * gates[kept, env, INNER, unit]
                    gates[kept, env, NEW, unit] = tanh(projected[row, hidden + hidden + unit] + inner)
                for unit in range(hidden):
                    new = gates[kept, env, NEW, unit]
                    states[time, env, unit] = state = new + gates[kept, env, KEEP, unit] * (
                        entering[own, unit] - new
                    )
                    mean += state
                mean = mean / F(hidden) if normalise else F(0)
                for unit in range(hidden):
                    spread += (states[time, env, unit] - mean) * (states[time, env, unit] - mean)
                scale = F(1) / math.sqrt(spread / F(hidden) + F(NORM_EPSILON)) if normalise else F(1)
                for out in range(len(head)):
                    total = F(0)
                    for unit in range(hidden):
                        total += head[out, unit] * (states[time, env, unit] - mean)
                    outputs[time, env, out] = scale * total


@summing_kernel
def _backward(
    weight: np.ndarray,
    head: np.ndarray,
    normalise: bool,
    rows: np.ndarray,
    first: np.ndarray,
    start: np.ndarray,
    states: np.ndarray,
    gates: np.ndarray,
    d_outputs: np.ndarray,
    d_states: np.ndarray,
    sums: tuple,
    scratch: tuple,
) -> None:
    """`d_state` carries the gradient of a step's state back to the step before."""
    (d_projected, d_loop, d_head), (entering, d_looped, d_state, units, d_units) = sums, scratch
    hidden = np.uint64(start.shape[1])
    for offset in range(0, len(start), TOGETHER):
        count = min(TOGETHER, len(start) - offset)
        for time in range(len(rows) - 1, -1, -1):
            d_top = d_outputs[time, offset : offset + count]
            multiply(d_top, head, d_units[:count])
            _enter(states[time - 1] if time else start, first[time], offset, entering[:count])
            for own in range(count):
                env = np.uint64(offset + own)
                # Back through LayerNorm.
                mean = spread = level = along = F(0)
                for unit in range(hidden if normalise else np.uint64(0)):
                    mean += states[time, env, unit]
                    level += d_units[own, unit]
                mean, level = mean / F(hidden), level / F(hidden)
                for unit in range(hidden if normalise else np.uint64(0)):
                    spread += (states[time, env, unit] - mean) * (states[time, env, unit] - mean)
                    along += d_units[own, unit] * (states[time, env, unit] - mean)
                scale = F(1) / math.sqrt(spread / F(hidden) + F(NORM_EPSILON)) if normalise else F(1)
                along *= scale / F(hidden)
                goes_on = time + 1 < len(rows) and not first[time + 1, env]
                for unit in range(hidden):
                    units[own, unit] = standard = (states[time, env, unit] - mean) * scale
                    later = d_state[own, unit] if goes_on else F(0)
                    d_state[own, unit] = later + scale * (d_units[own, unit] - level - standard * along)
                for unit in range(hidden if len(d_states) else np.uint64(0)):
                    d_state[own, unit] += d_states[time, env, unit]
                # Back through the gates. `d_units` is free again, and takes the gradient of NEW's sum.
                for unit in range(hidden):
                    new, keep = gates[time, env, NEW, unit], gates[time, env, KEEP, unit]
                    passed = d_state[own, unit] * (F(1) - keep)
                    d_looped[own, hidden + unit] = passed * keep * (entering[own, unit] - new)
                    d_units[own, unit] = passed * (F(1) - new * new)
                for unit in range(hidden):
                    d_state[own, unit] *= gates[time, env, KEEP, unit]
                for unit in range(hidden):
                    reset = gates[time, env, RESET, unit]
                    d_looped[own, hidden + hidden + unit] = d_inner = d_units[own, unit] * reset
                    d_looped[own, unit] = d_inner * gates[time, env, INNER, unit] * (F(1) - reset)
                row = np.uint64(rows[time, env])
                for column in range(hidden + hidden):
                    d_projected[row, column] += d_looped[own, column]
                for unit in range(hidden):
                    d_projected[row, hidden + hidden + unit] += d_units[own, unit]
            add_product(d_top.T, units, d_head)
            add_product(entering[:count].T, d_looped, d_loop)
            add_product(d_looped, weight, d_state[:count])
