"""The twin of `ppo_loss`, for a whole group of agents, over distinct observations and with a gradient by hand.

With the built-in network, each block of rows goes forward, through the loss and back while it is in the cache.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from novelty_envs.compiling import helper
from rllib_novelty.kernels import mlp
from rllib_novelty.kernels.blocks import BLOCK
from rllib_novelty.kernels.layers import climb, descend, kernel
from rllib_novelty.kernels.policy_loss import METRICS, PolicyLoss, policy_loss
from rllib_novelty.kernels.products import from_block, to_block
from rllib_novelty.kernels.value_loss import ValueLoss, value_loss
from rllib_novelty.learners.ppo.loss import Samples, value_metric
from rllib_novelty.networks.passes import Inputs
from rllib_novelty.policies.distributions import Distribution

Metrics = dict[str, float]


class Objectives:
    """For one group's part of a minibatch. Every list has an entry for each of its agents."""

    def __init__(
        self,
        samples: Sequence[Samples],
        places: dict[str, list[np.ndarray]],
        sizes: dict[str, int],
        masks: np.ndarray,
        distribution: Distribution,
        clip: float,
    ) -> None:
        """By network, `places` says where each sample stands among its `sizes` outputs. `masks` are the actor's."""
        self._samples, self._places, self._sizes, self._clip = samples, places, sizes, clip
        self._losses: dict[str, Any] = {"actor": PolicyLoss(samples, places["actor"], masks, distribution, clip)}

    def _loss_of(self, name: str) -> PolicyLoss | ValueLoss:
        if name not in self._losses:  # a critic may never train
            self._losses[name] = ValueLoss(self._samples, name, self._places[name], self._sizes[name], self._clip)
        return self._losses[name]

    def of_outputs(self, name: str, outputs: torch.Tensor, is_due: np.ndarray) -> torch.Tensor:
        """The gradient with respect to that network's outputs, of the loss of the agents for whom it `is_due`."""
        loss, gradient = self._loss_of(name), np.empty(outputs.shape, np.float32)
        with loss.arguments(is_due) as arguments:
            _of_outputs(outputs.contiguous().numpy(), gradient, _as_pair(name, arguments))
        return torch.from_numpy(gradient)

    def can_train(self, network: Any) -> bool:
        return bool(mlp.twin_of(network))

    def train(self, name: str, network: Any, inputs: Inputs, is_due: np.ndarray) -> None:
        """Adds that loss's gradient to the weights' `grad`."""
        loss = self._loss_of(name)
        with loss.arguments(is_due) as arguments:
            mlp.train(network, inputs, _there_and_back, _as_pair(name, arguments))

    def metrics(self, name: str, with_drift: bool) -> list[Metrics]:
        """Of that network's last loss."""
        names = METRICS[: None if with_drift else 2] if name == "actor" else [value_metric(name)]
        return [dict(zip(names, own, strict=False)) for own in self._losses[name].metrics.tolist()]


def _as_pair(name: str, arguments: tuple) -> tuple:
    return (arguments, None) if name == "actor" else (None, arguments)


@helper
def _loss(first: int, outputs: np.ndarray, gradient: np.ndarray, of_policy: Any, of_values: Any) -> None:
    """One of the last two is None, and its branch is left out when this is compiled."""
    if of_policy is not None:
        policy_loss(first, outputs, gradient, of_policy)
    if of_values is not None:
        value_loss(first, outputs, gradient, of_values)


@kernel
def _of_outputs(outputs: np.ndarray, gradient: np.ndarray, losses: tuple) -> None:
    _loss(0, outputs, gradient, losses[0], losses[1])


@kernel
def _there_and_back(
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
