"""One agent's batch, made ready once for all the epochs of an update.

Each objective has a `backward`, which adds its gradient to the network's and returns its losses. The plain ones use
`loss.py` and serve any network. The compiled ones give the same gradient faster, for built-in networks on the CPU.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from rllib_novelty.algorithm import loss, loss_kernels
from rllib_novelty.networks.blocks import Blocks
from rllib_novelty.networks.masks import log_softmax
from rllib_novelty.networks.mlp import Mlp
from rllib_novelty.networks.recurrent import Recurrent


class PolicyData(NamedTuple):
    inputs: Any  # what the actor takes
    masks: np.ndarray  # [row, action]
    shares: np.ndarray  # [row]: of the samples
    gains: np.ndarray  # [row, action]: see `loss.policy_loss`
    costs: np.ndarray


class ValueData(NamedTuple):
    inputs: Any  # what the critic takes
    old_values: np.ndarray  # [row]
    rows: np.ndarray  # [sample]
    targets: np.ndarray  # [sample]


def _beside(network: nn.Module, *arrays: np.ndarray) -> list[torch.Tensor]:
    device = next(network.parameters()).device
    return [
        torch.as_tensor(array, device=device, dtype=torch.float32 if array.dtype.kind == "f" else None)
        for array in arrays
    ]


class PolicyObjective:
    def __init__(self, actor: nn.Module, data: PolicyData, clip: float, entropy_coef: float) -> None:
        self._actor, self._inputs, self._clip, self._entropy_coef = actor, data.inputs, clip, entropy_coef
        self._masks, self._shares, self._gains, self._costs = _beside(actor, *data[1:])
        self._old_log_p: torch.Tensor | None = None

    def backward(self) -> dict[str, Any]:
        log_p = loss.log_policy(self._actor(self._inputs), self._masks)
        if self._old_log_p is None:  # the first epoch still has the weights that sampled the batch
            self._old_log_p = log_p.detach()
        policy_loss = loss.policy_loss(log_p, self._old_log_p, self._gains, self._costs, self._clip)
        entropy = loss.entropy(log_p, self._shares)
        (policy_loss - self._entropy_coef * entropy).backward()
        return {"policy_loss": policy_loss.detach(), "entropy": entropy.detach()}


class ValueObjective:
    def __init__(self, critic: nn.Module, data: ValueData, clip: float, name: str) -> None:
        self._critic, self._inputs, self._clip, self._name = critic, data.inputs, clip, name
        self._rows, self._old_values, self._targets = _beside(
            critic, data.rows, data.old_values[data.rows], data.targets
        )

    def backward(self) -> dict[str, Any]:
        values = self._critic(self._inputs).squeeze(-1).index_select(0, self._rows)
        value_loss = loss.value_loss(values, self._old_values, self._targets, self._clip)
        value_loss.backward()
        return {self._name: value_loss.detach()}


class CompiledPolicyObjective:
    def __init__(self, actor: Any, data: PolicyData, clip: float, entropy_coef: float) -> None:
        self._actor, self._data, self._clip, self._entropy_coef = actor, data, clip, entropy_coef
        self._old_log_p: np.ndarray | None = None

    def backward(self) -> dict[str, Any]:
        logits, backward = self._actor.compiled_pass(self._data.inputs)
        log_p = log_softmax(logits, self._data.masks)
        if self._old_log_p is None:
            self._old_log_p = log_p
        ratios = np.exp(np.minimum(log_p - self._old_log_p, loss.LARGEST_LOG_RATIO))
        gradient = np.empty_like(logits)
        policy_loss, entropy = loss_kernels.policy_loss(
            log_p, np.exp(log_p), ratios, self._data[2:], self._clip, self._entropy_coef, gradient
        )
        backward(gradient)
        return {"policy_loss": policy_loss, "entropy": entropy}


class CompiledValueObjective:
    def __init__(self, critic: Any, data: ValueData, clip: float, name: str) -> None:
        self._critic, self._data, self._clip, self._name = critic, data, clip, name
        self._targets = loss_kernels.sort_by_row(data.rows, data.targets, len(data.old_values))
        self._is_unpaid = isinstance(critic, Mlp) and not data.targets.any()

    def backward(self) -> dict[str, Any]:
        if self._is_unpaid and not self._critic.head.any():
            # Values and targets are all 0, as with `ppo.normalise_values` until the task first pays.
            if self._critic.flat.grad is None:
                self._critic.flat.grad = torch.zeros_like(self._critic.flat)
            return {self._name: 0.0}
        values, backward = self._critic.compiled_pass(self._data.inputs)
        gradient = np.empty_like(values)
        value_loss = loss_kernels.value_loss(
            values.ravel(), self._data.old_values, *self._targets, self._clip, gradient
        )
        backward(gradient)
        return {self._name: value_loss}


def _is_compiled(network: nn.Module, inputs: Any) -> bool:
    return network.has_kernels if isinstance(network, Recurrent) else isinstance(inputs, Blocks)


def policy_objective(actor: nn.Module, data: PolicyData, clip: float, entropy_coef: float) -> Any:
    kind = CompiledPolicyObjective if _is_compiled(actor, data.inputs) else PolicyObjective
    return kind(actor, data, clip, entropy_coef)


def value_objective(critic: nn.Module, data: ValueData, clip: float, name: str) -> Any:
    kind = CompiledValueObjective if _is_compiled(critic, data.inputs) else ValueObjective
    return kind(critic, data, clip, name)
