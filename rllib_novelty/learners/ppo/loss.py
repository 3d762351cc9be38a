"""PPO's loss over single samples, in ordinary autograd. To change what is learned, change `ppo_loss`.

On the CPU, a policy is trained by kernels that give the same gradient faster. They are set against this
function whenever a learner is built. If you have changed it, they no longer agree, and it runs in their place.
"""

from typing import Any, NamedTuple

import torch
from torch import nn

HUBER_DELTA = 10.0


class Samples(NamedTuple):
    """One agent's part of a minibatch. Each array is [sample]. A critic also has the steps of a dead agent."""

    actions: Any
    old_log_probs: Any  # under the policy that took them
    advantages: Any
    old_values: dict[str, Any]  # by critic
    targets: dict[str, Any]  # likewise
    entropy_coef: float


def ppo_loss(
    samples: Samples, log_probs: torch.Tensor, entropies: torch.Tensor, values: dict[str, torch.Tensor], clip: float
) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
    """The loss, and the metrics to log. `values` are by critic, of those that train in this epoch."""
    ratio = (log_probs - samples.old_log_probs).exp()
    clipped_ratio = ratio.clamp(1 - clip, 1 + clip)
    policy_loss = -torch.min(ratio * samples.advantages, clipped_ratio * samples.advantages).mean()
    entropy = entropies.mean()
    loss, metrics = policy_loss - samples.entropy_coef * entropy, {"policy_loss": policy_loss, "entropy": entropy}

    for critic, value in values.items():
        old, target = samples.old_values[critic], samples.targets[critic]
        clipped_value = value.clamp(old - clip, old + clip)
        value_loss = torch.max(huber(value, target), huber(clipped_value, target)).mean()
        loss, metrics[value_metric(critic)] = loss + value_loss, value_loss
    return loss, metrics


def huber(values: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return nn.functional.huber_loss(values, targets, reduction="none", delta=HUBER_DELTA)


def value_metric(critic: str) -> str:
    return critic.replace("critic", "value_loss")


def drift(samples: Samples, log_probs: torch.Tensor, clip: float) -> dict[str, torch.Tensor]:
    """How far the policy is from the one that sampled: `ratio - 1 - log(ratio)`, and the share past the clip."""
    log_ratio = log_probs.detach() - samples.old_log_probs
    change = log_ratio.expm1()
    return {"kl": (change - log_ratio).mean(), "clip_fraction": (change.abs() > clip).float().mean()}
