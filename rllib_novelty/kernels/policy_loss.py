"""The policy's part of the twin of `ppo_loss`, for every built-in distribution.

An action is some choices and then some reals, as `Distribution.choices` says. Samples with the same row and the
same choices have the same ratio. Unless they have reals too, they are summed into one *term* of the loss.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from novelty_envs.compiling import compiled, helper
from rllib_novelty.kernels.mlp import add_to_grad
from rllib_novelty.kernels.sorting import by_place
from rllib_novelty.learners.ppo.loss import Samples
from rllib_novelty.policies.distributions import LOG_ROOT_OF_TWO_PI, Distribution

F = np.float32
# A term's sums over its samples: of ones, of the positive advantages, for which the ratio is clipped from above,
# and of the negative ones. Each is divided by the number of the agent's samples.
SHARE, GAIN, COST, OLD_LOG_P = range(4)
METRICS = "policy_loss", "entropy", "kl", "clip_fraction"


class PolicyLoss:
    def __init__(
        self,
        samples: Sequence[Samples],
        rows: Sequence[np.ndarray],
        masks: np.ndarray,
        distribution: Distribution,
        clip: float,
    ) -> None:
        self._log_std, edges = distribution.log_std(), np.cumsum([0, *distribution.choices], dtype=np.uint32)
        actions, old_log_probs, advantages = map(np.concatenate, zip(*(own[:3] for own in samples), strict=True))
        if actions.ndim == 1:
            chosen, reals = actions[:, None].astype(np.uint32), np.zeros((len(actions), 0), F)
        else:
            one_hots = np.split(actions, edges[1:], axis=1)
            reals, chosen = np.ascontiguousarray(one_hots.pop()), np.empty((len(actions), len(one_hots)), np.uint32)
            for number, one_hot in enumerate(one_hots):
                chosen[:, number] = edges[number] + one_hot.argmax(axis=1)
        in_order = by_place(rows, len(masks))
        sums, examples = np.zeros((len(actions), 4), F), np.empty(len(actions), np.uint32)
        newest, bounds = np.full(edges[-1] if actions.ndim == 1 else 0, -1), np.zeros(len(masks) + 1, np.uint32)
        _sum_up(*in_order, chosen, advantages.astype(F), old_log_probs.astype(F), newest, sums, examples, bounds)
        settings = F(clip), np.array([own.entropy_coef for own in samples], F), np.empty((3, edges[-1]), F)
        self._fixed = (edges, masks, in_order.owners), (bounds, sums, examples, chosen, reals), settings

    @contextmanager
    def arguments(self, is_due: np.ndarray) -> Iterator[tuple]:
        """For one run of `policy_loss` over all the rows. Then the reals' deviations get their gradient."""
        log_std, self.metrics = self._log_std.detach().numpy(), np.zeros((len(is_due), len(METRICS)))
        yield (*self._fixed, (log_std, np.exp(-log_std), d_log_std := np.zeros(len(log_std))), self.metrics)
        if len(log_std):
            add_to_grad(self._log_std, torch.from_numpy(d_log_std.astype(F)))


@compiled(allocates=False)
def _sum_up(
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
        own, mask, slopes, entropy_coef = outputs[index], masks[row], gradient[index], entropy_coefs[owners[row]]
        loss = entropy = kl = clipped = F(0)
        slopes[:] = 0
        if bounds[row] == bounds[row + 1]:
            continue
        for choice in range(len(edges) - 1):
            entropies[choice] = _softmax(own, mask, edges[choice], edges[choice + 1], p, log_p)

        share = total_slope = F(0)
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

            # The loss's slope along the log-probability.
            slope = -ratio * ((gain if ratio < 1 + clip else F(0)) + (cost if ratio > 1 - clip else F(0)))
            share, total_slope = share + sums[term, SHARE], total_slope + slope
            for action in chosen[sample]:
                slopes[action] += slope if not len(mask) or mask[action] else F(0)
            for real in range(len(log_std)):
                if not len(mask) or mask[first_real + real]:
                    normal = (reals[sample, real] - own[first_real + real]) * inverse_std[real]
                    slopes[first_real + real] += slope * normal * inverse_std[real]
                    d_log_std[real] += slope * (normal * normal - 1)

        for choice in range(len(edges) - 1):
            entropy += share * entropies[choice]
            for action in range(edges[choice], edges[choice + 1]):
                spread = entropy_coef * share * (log_p[action] + entropies[choice])
                slopes[action] += p[action] * (spread - total_slope)
        for real in range(len(log_std)):
            if not len(mask) or mask[first_real + real]:
                entropy += share * (log_std[real] + F(LOG_ROOT_OF_TWO_PI + 0.5))
                d_log_std[real] -= entropy_coef * share
        for metric, value in enumerate((F(loss), F(entropy), F(kl), F(clipped))):
            metrics[owners[row], metric] += value
