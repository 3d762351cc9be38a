"""From an actor's outputs to one `Discrete` action. Compiled: it runs at every step, on too little data for NumPy.

Indices are unsigned where it matters, or numba would check each for being negative.
"""

import math

import numpy as np

from novelty_envs.compiling import compiled
from rllib_novelty.models.distributions import GREEDY
from rllib_novelty.models.masks import MASKED


@compiled(allocates=False, error_model="numpy")
def softmax(mask_start: int, mask_stop: int, rows: np.ndarray, start: int, stop: int, table: np.ndarray) -> None:
    """Turn `table[start:stop]` from logits into probabilities, under the masks in `rows`."""
    for row in range(start, stop):
        for column in range(mask_start, mask_stop):
            if rows[row, column] == 0:
                table[row, column - mask_start] = MASKED
        largest, total = table[row, 0], np.float32(0)
        for action in range(table.shape[1]):
            largest = table[row, action] if table[row, action] > largest else largest
        for action in range(table.shape[1]):
            table[row, action] = math.exp(table[row, action] - largest)
            total += table[row, action]
        for action in range(table.shape[1]):
            table[row, action] /= total


@compiled(allocates=False, error_model="numpy")
def epsilon_greedy(
    epsilon: float, mask_start: int, mask_stop: int, rows: np.ndarray, start: int, stop: int, table: np.ndarray
) -> None:
    """Likewise from action values. Where nothing is allowed, the first action is taken."""
    for row in range(start, stop):
        best, allowed = -1, 0
        for action in range(table.shape[1]):
            if mask_start == mask_stop or rows[row, mask_start + action] != 0:
                allowed += 1
                if best < 0 or table[row, action] > table[row, best]:
                    best = action
        for action in range(table.shape[1]):
            is_allowed = mask_start == mask_stop or rows[row, mask_start + action] != 0
            table[row, action] = epsilon / allowed if is_allowed else 0
        table[row, max(best, 0)] += 1 - epsilon if allowed else 1


@compiled(allocates=False)
def draw(
    probabilities: np.ndarray, rows: np.ndarray, uniforms: np.ndarray, actions: np.ndarray, chances: np.ndarray
) -> None:
    """Samples an action for each of `rows` [agent, env], by inverting its distribution at `uniforms`."""
    for agent in range(len(rows)):
        for env in range(rows.shape[1]):
            row, uniform, below, chosen = np.uint32(rows[agent, env]), uniforms[agent, env], 0.0, 0
            for action in range(probabilities.shape[2] - 1):
                below += probabilities[agent, row, action]
                chosen += uniform >= below
            while chosen and probabilities[agent, row, chosen] == 0:  # rounding left the sum short of 1
                chosen -= 1
            for action in range(probabilities.shape[2] if uniform == GREEDY else 0):
                if probabilities[agent, row, action] > probabilities[agent, row, chosen]:
                    chosen = action
            actions[agent, env], chances[agent, env] = chosen, probabilities[agent, row, chosen]
