"""The losses of `loss.py` with their gradients worked out by hand, for the built-in MLP on the CPU.

They are compiled because each runs 20 times an iteration, on arrays too small for torch to pay.
"""

import numpy as np

from novelty_envs.compiling import compiled
from rllib_novelty.algorithm.loss import HUBER_DELTA


@compiled(error_model="numpy")
def policy_loss(
    log_p: np.ndarray,
    p: np.ndarray,
    ratios: np.ndarray,
    grouped: tuple[np.ndarray, np.ndarray, np.ndarray],
    clip: float,
    entropy_coef: float,
) -> tuple[float, float, np.ndarray]:
    """The clipped surrogate loss, the entropy, and the logits' gradient of `loss - entropy_coef * entropy`.

    `log_p`, `p` and `ratios` are [action, row]; the gradient is [row, action].
    """
    shares, positive, negative = grouped
    gradient, weighted = np.empty(positive.shape, np.float32), np.empty(len(p))
    loss = mean_entropy = 0.0
    for row in range(len(shares)):
        entropy = total_weighted = 0.0
        for action in range(len(p)):
            ratio, gain, cost = ratios[action, row], positive[row, action], negative[row, action]
            entropy -= p[action, row] * log_p[action, row]
            weighted[action] = 0.0
            if gain != 0 or cost != 0:
                loss -= gain * min(ratio, 1 + clip) + cost * max(ratio, 1 - clip)
                weighted[action] = ratio * (gain * (ratio < 1 + clip) + cost * (ratio > 1 - clip))
                total_weighted += weighted[action]
        mean_entropy += shares[row] * entropy
        for action in range(len(p)):
            spread = entropy_coef * shares[row] * (log_p[action, row] + entropy)
            gradient[row, action] = p[action, row] * (total_weighted + spread) - weighted[action]
    return loss, mean_entropy, gradient


@compiled
def sort_by_row(rows: np.ndarray, targets: np.ndarray, num_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Bounds [row + 1] and targets, such that `targets[bounds[row]:bounds[row + 1]]` are that row's."""
    bounds = np.zeros(num_rows + 2, np.int64)
    for row in rows:
        bounds[row + 2] += 1
    bounds, ordered = np.cumsum(bounds), np.empty_like(targets)
    for sample, row in enumerate(rows):
        ordered[bounds[row + 1]] = targets[sample]
        bounds[row + 1] += 1
    return bounds[:-1], ordered


@compiled(fastmath={"contract", "reassoc", "nsz"})
def value_loss(
    values: np.ndarray, old_values: np.ndarray, bounds: np.ndarray, targets: np.ndarray, clip: float
) -> tuple[float, np.ndarray]:
    """The mean of `max(h(V - R), h(V_old + clip(V - V_old) - R))` for Huber's h, and its gradient [row, 1]."""
    gradient, delta, half = np.empty((len(values), 1), np.float32), np.float32(HUBER_DELTA), np.float32(0.5)
    loss = 0.0
    for row in range(len(values)):
        value, moved = values[row], values[row] - old_values[row]
        held = value if abs(moved) <= clip else np.float32(old_values[row] + np.sign(moved) * clip)
        row_loss = slope = np.float32(0)
        for sample in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            error, held_error = value - targets[sample], held - targets[sample]
            free = abs(error) >= abs(held_error)  # h grows with the size of its argument
            size = abs(error) if free else abs(held_error)
            inner = size if size < delta else delta
            row_loss += inner * (size - half * inner)
            slope += np.copysign(inner, error) if free else np.float32(0)
        loss += float(row_loss)
        gradient[row, 0] = slope / len(targets)
    return loss / len(targets), gradient
