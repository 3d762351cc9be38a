"""PPO's loss in plain torch, for any network on any device.

A network runs once for each distinct observation, a row. The policy's loss is linear in the advantages, so those of
a row are summed for each action beforehand. That gives the gradient of the textbook's loss over single samples.
"""

import torch
from torch import nn

from rllib_novelty.networks.masks import masked_logits

HUBER_DELTA = 10.0
LARGEST_LOG_RATIO = 50.0  # it bounds the ratio of an action that no sample took


def log_policy(logits: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    return masked_logits(logits, masks).log_softmax(dim=-1)


def policy_loss(
    log_p: torch.Tensor, old_log_p: torch.Tensor, gains: torch.Tensor, costs: torch.Tensor, clip: float
) -> torch.Tensor:
    """The mean over samples of `-min(ratio * A, clip(ratio) * A)`. All four tensors are [row, action].

    `gains` sums the positive advantages and `costs` the negative ones, each over the number of samples. They are
    kept apart because the `min` clips the ratio from above for the one, and from below for the other.
    """
    ratio = (log_p - old_log_p).clamp(max=LARGEST_LOG_RATIO).exp()
    return -(gains * ratio.clamp(max=1 + clip) + costs * ratio.clamp(min=1 - clip)).sum()


def entropy(log_p: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
    """The mean over samples, of which `shares` [row] gives each row's part."""
    return -shares @ (log_p.exp() * log_p).sum(dim=-1)


def value_loss(values: torch.Tensor, old_values: torch.Tensor, targets: torch.Tensor, clip: float) -> torch.Tensor:
    """The larger of the Huber losses of the value, and of the value held near its old one. All are [sample]."""
    clipped = values.clamp(old_values - clip, old_values + clip)
    free_loss = nn.functional.huber_loss(values, targets, reduction="none", delta=HUBER_DELTA)
    clipped_loss = nn.functional.huber_loss(clipped, targets, reduction="none", delta=HUBER_DELTA)
    return torch.maximum(free_loss, clipped_loss).mean()
