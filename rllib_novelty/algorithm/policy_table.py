"""One agent's policy as a table that grows while a batch is sampled."""

from collections.abc import Callable

import numpy as np

from novelty_envs.compiling import compiled
from rllib_novelty.networks.masks import MASKED

Evaluate = Callable[[np.ndarray, int, int, np.ndarray], None]  # (observations, start, stop, outputs to write)
GREEDY = -1.0  # in place of a uniform number: take the likeliest action


class PolicyTable:
    """Numbers each observation when it is first met, and runs the actor on it then and never again.

    Only what is met is filled in, so the cost does not depend on how many cells or doors a map has.
    """

    def __init__(self, capacity: int, row_size: int, num_outputs: int, masks: slice | None) -> None:
        """With `masks`, the columns of a row that hold its mask if any, the outputs become probabilities."""
        self._masks = masks
        self._observations = np.empty((capacity, row_size), np.float32)
        self._bits = self._observations.view(np.uint32)
        self._slots = np.empty(1 << (2 * capacity).bit_length(), np.int32)
        self.outputs = np.empty((capacity, num_outputs), np.float32)
        self._size = 0

    def clear(self, evaluate: Evaluate) -> None:
        """Start again, for other weights."""
        self._evaluate, self._size = evaluate, 0
        self._slots.fill(-1)

    def look_up(self, bits: np.ndarray, rows: np.ndarray) -> None:
        """Write to `rows` [env] the numbers of observations [env, size], whose float32s come viewed as uint32."""
        size = _number(bits, self._bits, self._slots, self._size, rows)
        if size > self._size:
            self._evaluate(self._observations, self._size, size, self.outputs)
            if self._masks:
                softmax(self.outputs, self._observations, self._masks.start, self._masks.stop, self._size, size)
            self._size = size

    @property
    def observations(self) -> np.ndarray:
        return self._observations[: self._size]


# These three run for every agent at every step, on too little data for NumPy to pay.


@compiled
def _number(bits: np.ndarray, known: np.ndarray, slots: np.ndarray, size: int, rows: np.ndarray) -> int:
    """Find or append each of `bits` in `known[:size]`, through an open-addressed hash. Returns the new size."""
    width, mask = bits.shape[1], len(slots) - 1
    for env in range(len(bits)):
        digest = np.uint64(0)
        for index in range(width):
            digest = (digest ^ bits[env, index]) * np.uint64(0x9E3779B97F4A7C15)
            digest ^= digest >> np.uint64(32)
        slot = np.int64(digest >> np.uint64(20)) & mask
        row = slots[slot]
        while row >= 0:
            differs = False
            for index in range(width):
                differs |= known[row, index] != bits[env, index]
            if not differs:
                break
            slot = (slot + 1) & mask
            row = slots[slot]
        if row < 0:
            for index in range(width):
                known[size, index] = bits[env, index]
            slots[slot] = row = size
            size += 1
        rows[env] = row
    return size


@compiled(error_model="numpy")
def softmax(table: np.ndarray, rows: np.ndarray, mask_start: int, mask_stop: int, start: int, stop: int) -> None:
    """Turn `table[start:stop]` from logits into probabilities, under the masks in `rows`."""
    for row in range(start, stop):
        for column in range(mask_start, mask_stop):
            if rows[row, column] == 0:
                table[row, column - mask_start] = MASKED
        largest, total = table[row].max(), np.float32(0)
        for action in range(table.shape[1]):
            table[row, action] = np.exp(table[row, action] - largest)
            total += table[row, action]
        for action in range(table.shape[1]):
            table[row, action] /= total


@compiled
def draw(probabilities: np.ndarray, rows: np.ndarray, uniforms: np.ndarray, actions: np.ndarray) -> None:
    """Sample an action for each of `rows` [env], by inverting the distribution at `uniforms` [env]."""
    for env in range(len(rows)):
        if uniforms[env] == GREEDY:
            actions[env] = probabilities[rows[env]].argmax()
            continue
        below, chosen = 0.0, 0
        for action in range(probabilities.shape[1] - 1):
            below += probabilities[rows[env], action]
            chosen += uniforms[env] >= below
        while chosen and probabilities[rows[env], chosen] == 0:  # rounding left the sum short of 1
            chosen -= 1
        actions[env] = chosen
