"""The kernels behind `ppo.py`: the gradient of `ppo_loss`, for every built-in distribution.

An action is some choices and then some reals, as `Distribution.choices` says. Samples with the same row and the
same choices have the same ratio. Unless they have reals too, they are summed into one *term* of the loss. With the
built-in network, each block of rows goes forward, through the loss and back while it is in the cache.
"""

import math
from typing import Any

import numpy as np

from novelty_envs.compiling import compiled, helper
from rllib_novelty.fast.blocks import BLOCK
from rllib_novelty.fast.layers import F, climb, descend, kernel, part
from rllib_novelty.fast.products import from_block, to_block
from rllib_novelty.models.distributions import LOG_ROOT_OF_TWO_PI

HUBER_DELTA = 10.0
# A term's sums over its samples: of ones, of the positive advantages, for which the ratio is clipped from above,
# and of the negative ones. Each is divided by the number of the agent's samples.
SHARE, GAIN, COST, OLD_LOG_P = range(4)
METRICS = "policy_loss", "entropy", "kl", "clip_fraction"


@compiled(allocates=False)
def sort(places: np.ndarray, counts: np.ndarray, order: np.ndarray, bounds: np.ndarray, owners: np.ndarray) -> None:
    """A counting sort of the samples by their places. `counts` has the number of each agent's."""
    for place in places:
        bounds[place + 2] += 1
    for place in range(2, len(bounds)):
        bounds[place] += bounds[place - 1]
    sample = 0
    for agent, count in enumerate(counts):
        for place in places[sample : sample + count]:
            order[bounds[place + 1]], owners[place] = sample, agent
            bounds[place + 1] += 1
            sample += 1


@compiled(allocates=False)
def sum_up(
    order: np.ndarray,
    bounds: np.ndarray,
    owners: np.ndarray,
    weights: np.ndarray,
    chosen: np.ndarray,
    advantages: np.ndarray,
    old_log_probs: np.ndarray,
    newest: np.ndarray,
    sums: np.ndarray,
    examples: np.ndarray,
    term_bounds: np.ndarray,
) -> None:
    """Writes each term's sums and one of its samples, and where each row's terms begin.

    `newest` has room for each action's latest term, or is empty where samples are not to be summed.
    """
    count = 0
    for row in range(len(owners)):
        weight = weights[owners[row]]
        for sample in order[bounds[row] : bounds[row + 1]]:
            term = newest[chosen[sample, 0]] if len(newest) else -1
            if term < term_bounds[row]:
                term, count = count, count + 1
                examples[term], sums[term, OLD_LOG_P] = sample, old_log_probs[sample]
                if len(newest):
                    newest[chosen[sample, 0]] = term
            sums[term, SHARE] += weight
            sums[term, GAIN] += weight * max(advantages[sample], F(0))
            sums[term, COST] += weight * min(advantages[sample], F(0))
        term_bounds[row + 1] = count


@helper(forceinline=True)
def _softmax(logits: np.ndarray, mask: np.ndarray, start: int, stop: int, p: np.ndarray, log_p: np.ndarray) -> F:
    """Of one choice, whose entropy it returns. What is not allowed gets 0 in both `p` and `log_p`."""
    largest, total, entropy = F(-np.inf), F(0), F(0)
    for action in range(start, stop):
        if not len(mask) or mask[action]:
            largest = max(largest, logits[action])
    for action in range(start, stop):
        p[action] = math.exp(logits[action] - largest) if not len(mask) or mask[action] else F(0)
        total += p[action]
    log_total = largest + F(math.log(total)) if total else F(0)
    for action in range(start, stop):
        log_p[action] = logits[action] - log_total if not len(mask) or mask[action] else F(0)
        p[action] = p[action] / total if total else F(0)
        entropy -= p[action] * log_p[action]
    return entropy


@helper
def policy_loss(first: int, outputs: np.ndarray, gradient: np.ndarray, arguments: tuple) -> None:
    """The gradient of `policy_loss - entropy_coef * entropy`, for the rows from `first` on."""
    (edges, masks, owners), (bounds, sums, examples, chosen, reals), settings, of_reals, metrics = arguments
    (clip, entropy_coefs, room), (log_std, inverse_std, d_log_std) = settings, of_reals
    p, log_p, entropies, first_real = room[0], room[1], room[2], edges[-1]
    for index in range(len(outputs)):
        row = np.uint32(first + index)
        own, mask, d_own, entropy_coef = outputs[index], masks[row], gradient[index], entropy_coefs[owners[row]]
        loss = entropy = kl = clipped = F(0)
        d_own[:] = 0
        if bounds[row] == bounds[row + 1]:
            continue
        for choice in range(len(edges) - 1):
            entropies[choice] = _softmax(own, mask, edges[choice], edges[choice + 1], p, log_p)

        share = d_total = F(0)
        for term in range(bounds[row], bounds[row + 1]):
            sample, log_ratio = examples[term], -sums[term, OLD_LOG_P]
            for action in chosen[sample]:
                log_ratio += log_p[action]
            for real in range(len(log_std)):
                if not len(mask) or mask[first_real + real]:
                    normal = (reals[sample, real] - own[first_real + real]) * inverse_std[real]
                    log_ratio -= F(0.5) * normal * normal + log_std[real] + F(LOG_ROOT_OF_TWO_PI)
            ratio, gain, cost = F(math.exp(log_ratio)), sums[term, GAIN], sums[term, COST]
            loss -= gain * min(ratio, 1 + clip) + cost * max(ratio, 1 - clip)
            kl += sums[term, SHARE] * (ratio - 1 - log_ratio)
            clipped += sums[term, SHARE] * (abs(ratio - 1) > clip)

            # The loss's gradient with respect to the log-probability.
            d_log_p = -ratio * ((gain if ratio < 1 + clip else F(0)) + (cost if ratio > 1 - clip else F(0)))
            share, d_total = share + sums[term, SHARE], d_total + d_log_p
            for action in chosen[sample]:
                d_own[action] += d_log_p if not len(mask) or mask[action] else F(0)
            for real in range(len(log_std)):
                if not len(mask) or mask[first_real + real]:
                    normal = (reals[sample, real] - own[first_real + real]) * inverse_std[real]
                    d_own[first_real + real] += d_log_p * normal * inverse_std[real]
                    d_log_std[real] += d_log_p * (normal * normal - 1)

        for choice in range(len(edges) - 1):
            entropy += share * entropies[choice]
            for action in range(edges[choice], edges[choice + 1]):
                spread = entropy_coef * share * (log_p[action] + entropies[choice])
                d_own[action] += p[action] * (spread - d_total)
        for real in range(len(log_std)):
            if not len(mask) or mask[first_real + real]:
                entropy += share * (log_std[real] + F(LOG_ROOT_OF_TWO_PI + 0.5))
                d_log_std[real] -= entropy_coef * share
        for metric, value in enumerate((F(loss), F(entropy), F(kl), F(clipped))):
            metrics[owners[row], metric] += value


@part
def value_loss(first: int, values: np.ndarray, gradient: np.ndarray, arguments: tuple) -> None:
    """The mean of `max(h(V - R), h(V_old + clip(V - V_old) - R))` for Huber's h, for the rows from `first` on."""
    bounds, owners, old_values, targets, clip, room, weights, metrics = arguments
    delta, half = F(HUBER_DELTA), F(0.5)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            place, value = np.uint64((first + row) * values.shape[1] + column), values[row, column]
            held = min(max(value, old_values[place] - clip), old_values[place] + clip)
            start, count = bounds[place], np.uint32(bounds[place + np.uint64(1)] - bounds[place])
            for sample in range(count):  # this loop vectorises, since the sums stand apart
                error, held_error = value - targets[start + sample], held - targets[start + sample]
                is_held = abs(error) < abs(held_error)  # h grows with the size of its argument
                size = abs(held_error) if is_held else abs(error)
                inner = delta if size > delta else size
                room[0, sample] = inner * (size - half * inner)
                room[1, sample] = F(0) if is_held else math.copysign(inner, error)
            loss = d_value = F(0)
            for sample in range(count):
                loss, d_value = loss + room[0, sample], d_value + room[1, sample]
            metrics[owners[place], 0] += weights[owners[place]] * loss
            gradient[row, column] = weights[owners[place]] * d_value


@helper
def _loss(first: int, outputs: np.ndarray, gradient: np.ndarray, of_policy: Any, of_values: Any) -> None:
    """One of the last two is None, and its branch is left out when this is compiled."""
    if of_policy is not None:
        policy_loss(first, outputs, gradient, of_policy)
    if of_values is not None:
        value_loss(first, outputs, gradient, of_values)


@kernel
def of_outputs(outputs: np.ndarray, gradient: np.ndarray, losses: tuple) -> None:
    _loss(0, outputs, gradient, losses[0], losses[1])


@kernel
def there_and_back(
    kept: tuple, scratch: tuple, num_rows: int, outputs: np.ndarray, gradient: np.ndarray, losses: tuple
) -> None:
    """As `CompiledMlp.there_and_back` calls it."""
    (layers, normalise, inputs, units, moments), (_, d_head_bias, top, _, _) = kept, scratch
    for block in range(len(inputs)):
        count = min(BLOCK, num_rows - block * BLOCK)
        climb(layers, normalise, inputs[block], units[0], moments[0], top)
        from_block(top, outputs, 0)
        _loss(block * BLOCK, outputs[:count], gradient, losses[0], losses[1])
        to_block(gradient[:count], 0, top, d_head_bias)
        descend(layers, normalise, inputs[block], units[0], moments[0], scratch)
